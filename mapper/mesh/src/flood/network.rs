//! Floods one value for each PE through the array, at one hop a cycle.

use ir::{Axis, Elem, Kind, Pass, Range};
use kernel::graph::KernelBuilder;
use lir::{Builder, Unit, Val};

use super::{Heading, is_any};
use crate::geometry::Geometry;

/// The cycles that each test for a change adds to the hops.
const TEST_CYCLES: f64 = 4.0;
/// The search for open lines takes about as long as this many global ORs. A flood across few PEs ends sooner.
const SEARCH_LATENCIES: u32 = 4;
/// Bounds the code of a machine with a very slow global OR.
const MOST_HIDING_STEPS: u32 = 16;

/// The PEs, and which of their links are open.
pub(super) struct Network {
    /// For each direction, whether a PE takes the value from upstream.
    links: Vec<(Heading, Val)>,
    /// If values move diagonally too, whether a PE takes them.
    diagonal: Option<Val>,
    /// The width plus the height, in PEs.
    span: u32,
    hops_per_global_or: u32,
}

/// How two values combine when they meet.
#[derive(Clone, Copy)]
pub(super) struct Meet {
    pub elem: Elem,
    pub neutral: i64,
    pub range: Range,
}

impl Meet {
    pub const FLAGS: Self = Self { elem: Elem::Or, neutral: 0, range: Range::BOOL };

    fn apply(self, lir: &mut Builder, own: Val, arrived: Val, link: Val) -> Val {
        let met = lir.elem(self.elem, &[own, arrived]);
        lir.select(link, met, own)
    }
}

/// A flood in progress. Each hop starts before the previous one's value is combined, so that no cycle is idle.
struct Front<'n> {
    network: &'n Network,
    meet: Meet,
    value: Val,
    /// What the last hop brought, and by which link.
    arriving: Option<(Val, Val)>,
}

impl Front<'_> {
    /// Each step hops once in every direction.
    fn advance(&mut self, lir: &mut Builder, steps: u32) {
        let edge = lir.int(self.meet.neutral);
        for _ in 0..steps {
            match self.network.diagonal {
                Some(is_open) => self.step_with_diagonals(lir, is_open, edge),
                None => {
                    for &(direction, link) in &self.network.links {
                        let arrived = direction.hop(lir, self.value, edge);
                        self.land(lir);
                        self.arriving = Some((arrived, link));
                    }
                }
            }
        }
    }

    /// A closed PE passes on what it gets from its row, but does not keep it.
    fn step_with_diagonals(&mut self, lir: &mut Builder, is_open: Val, edge: Val) {
        let mut around = self.value;
        for axis in Axis::BOTH {
            let sides = [false, true].map(|backward| Heading { axis, backward }.hop(lir, around, edge));
            around = sides.iter().fold(around, |all, &side| lir.elem(self.meet.elem, &[all, side]));
        }
        self.value = lir.select(is_open, around, self.value);
    }

    fn land(&mut self, lir: &mut Builder) -> Val {
        if let Some((arrived, link)) = self.arriving.take() {
            self.value = self.meet.apply(lir, self.value, arrived, link);
        }
        self.value
    }
}

impl Network {
    /// `link` tells whether each PE takes the values that travel one way.
    pub fn new(geometry: &Geometry, mut link: impl FnMut(Heading) -> Val) -> Self {
        let directions = [Heading::EAST, Heading::WEST, Heading::SOUTH, Heading::NORTH];
        let directions = directions.into_iter().filter(|direction| geometry.used(direction.axis) > 1);
        let links = directions.map(|direction| (direction, link(direction))).collect();
        let span = (geometry.used(Axis::X) + geometry.used(Axis::Y)) as u32;
        Self { links, diagonal: None, span, hops_per_global_or: geometry.hops_per_global_or }
    }

    /// One pixel a PE. A closed one must hold the neutral value.
    pub fn of_pixels(geometry: &Geometry, is_open: Val, diagonal: bool) -> Self {
        Self { diagonal: diagonal.then_some(is_open), ..Self::new(geometry, |_| is_open) }
    }

    /// Floods until nothing changes.
    pub fn settle(&self, builder: &mut KernelBuilder, meet: Meet, start: Val) -> Val {
        let (before_test, after_test) = self.steps_round_test(builder);
        let lir = &mut builder.lir;
        let variable = lir.variable(Kind::Int, Unit::Vector, meet.range);
        lir.set(variable, start);
        lir.begin_loop();
        let mut front = Front { network: self, meet, value: lir.get(variable), arriving: None };
        front.advance(lir, before_test);
        let before = front.value;
        front.advance(lir, 1);
        let after = front.land(lir);
        let difference = lir.xor(before, after);
        let changed = is_any(lir, difference);
        front.advance(lir, after_test);
        let value = front.land(lir);
        lir.set(variable, value);
        let settled = lir.not(changed);
        lir.break_if(settled);
        lir.end();
        lir.get(variable)
    }

    /// A test for convergence costs cycles, and so does overshooting the end by half the tests' period. This balances
    /// the two for a flood from the middle of the array to its edges.
    fn steps_round_test(&self, builder: &KernelBuilder) -> (u32, u32) {
        if !may_unroll(builder) {
            return (0, 0);
        }
        let expected_steps = f64::from(self.span) / 4.0;
        let steps = (TEST_CYCLES * expected_steps / f64::from(self.step_hops())).sqrt().round() as u32;
        (steps.saturating_sub(1 + self.hiding_steps()), self.hiding_steps())
    }

    /// The time of a step, in hops. With diagonals, the hops wait for the arithmetic between them.
    fn step_hops(&self) -> u32 {
        if self.diagonal.is_some() { 8 } else { self.links.len().max(1) as u32 }
    }

    /// The steps that run while a global OR is under way.
    fn hiding_steps(&self) -> u32 {
        self.hops_per_global_or.div_ceil(self.step_hops()).min(MOST_HIDING_STEPS)
    }

    /// A shortcut for flags at one pixel a PE. Rows and columns that are open from edge to edge form a connected
    /// lattice, as is usual in a background. The global OR finds it, and floods all of it at once.
    pub fn cross_open_lines(
        &self,
        builder: &mut KernelBuilder,
        geometry: &Geometry,
        is_open: Val,
        start: Val,
    ) -> Val {
        if self.span < SEARCH_LATENCIES * self.hops_per_global_or || !may_unroll(builder) {
            return start;
        }
        let lir = &mut builder.lir;
        let (mut is_blocker, mut is_connected, mut open_lines) =
            (lir.not(is_open), lir.bool(true), lir.int(0));
        for axis in Axis::BOTH {
            let index = geometry.index(lir, axis);
            let is_inside = lir.lt(index, i64::from(geometry.used(axis)));
            is_blocker = lir.and(is_blocker, is_inside);
        }
        for axis in Axis::BOTH {
            // Where a word has too few bits, neighbouring lines share one.
            let last = i64::from(geometry.used(axis) - 1);
            let sharing = i64::from((last as u32 / u32::BITS + 1).next_power_of_two());
            let index = geometry.index(lir, axis);
            let place = lir.div(index, sharing);
            let place = lir.min(place, last / sharing);
            let bit = lir.shl(1, place);
            let blocked = lir.any_lane(bit, Some(is_blocker));
            let open = lir.xor(blocked, (2 << (last / sharing)) - 1);
            let (has_open_line, own) = (lir.ne(open, 0), lir.and(bit, open));
            (is_connected, open_lines) = (lir.and(is_connected, has_open_line), lir.or(open_lines, own));
        }
        let mut is_on_lattice = lir.ne(open_lines, 0);
        if Axis::BOTH.into_iter().any(|axis| geometry.is_ragged(axis)) {
            is_on_lattice = lir.and(is_on_lattice, is_open);
        }
        let mut front = Front { network: self, meet: Meet::FLAGS, value: start, arriving: None };
        front.advance(lir, self.hiding_steps());
        let value = front.land(lir);
        let touched = lir.any_lane(value, Some(is_on_lattice));
        let touched = lir.select(is_connected, touched, 0);
        front.advance(lir, self.hiding_steps());
        let value = front.land(lir);
        Meet::FLAGS.apply(lir, value, touched, is_on_lattice)
    }
}

fn may_unroll(builder: &KernelBuilder) -> bool {
    !builder.style.compact && builder.passes.enabled(Pass::SparseTests)
}
