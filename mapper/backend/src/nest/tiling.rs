//! Chooses the loops of a nest by cost, and runs it.

use ir::{Axis, Pass};

use super::survey::{Outside, Survey};
use super::{Derived, Expr, Nest, Nests, Node, Point, Reach, Region, Sink, WORD_BYTES, storage_for};
use crate::Work;
use crate::lir::Val;
use crate::mir::Unit;

/// Larger blocks and tables always loop, so that code does not grow with the image.
const LARGEST_UNROLLED_BLOCK: i64 = 100;
const LARGEST_UNROLLED_TABLE: i64 = 8;
/// The most operations in a nest that is written out, and in the body of one that is not.
const UNROLLED_OPERATIONS: f64 = 2600.0;
const BODY_OPERATIONS: f64 = 400.0;
/// A shorter body is repeated, so that its slots can be filled evenly.
const SHORT_BODY_OPERATIONS: f64 = 12.0;
/// Registers left for addresses, constants and the values of the cell in hand.
const WORKING_REGISTERS: f64 = 9.0;
const STRIP_WIDTHS: [i32; 7] = [1, 2, 3, 4, 6, 8, 16];

/// The domain is cut into strips. A loop slides along each, `step` lines at a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub along: Axis,
    pub backward: bool,
    pub width: i32,
    pub step: i32,
    /// Whether an iteration uses values from the one before.
    pub carries: bool,
    /// Whether every cell is written out, and cells outside the block come over the links.
    pub unrolled: bool,
}

impl Nests<'_> {
    /// Makes the code of a nest, and gives the result of its fold.
    pub fn run(&mut self, nest: Nest) -> Option<Val> {
        let nest = self.copy_in_words(&nest).unwrap_or(nest);
        let linked = self.survey(&nest, Outside::Linked);
        if let Some(tiling) = self.unrolled(&nest, &linked) {
            return self.emit(&nest, &linked, tiling);
        }
        for used in self.survey(&nest, Outside::Loaded(&[])).uses {
            if matches!(self.graph[used.node].expr, Expr::Pad(..)) {
                self.with_halo(used.node);
            }
        }
        self.run_in_strips(nest)
    }

    fn run_in_strips(&mut self, mut nest: Nest) -> Option<Val> {
        let scope = self.enter_scope();
        let mut survey = self.survey(&nest, Outside::Loaded(&[]));
        if self.is_one_run(&nest, &survey) {
            nest.domain.extent = Point::new(nest.domain.extent.area() as i32, 1);
        }
        let (mut tiling, cycles) = self.best_strips(&nest, &survey);
        if self.split_if_faster(&nest, &survey, cycles) {
            survey = self.survey(&nest, Outside::Loaded(&[]));
            tiling = self.best_strips(&nest, &survey).0;
        }
        let folded = self.emit(&nest, &survey, tiling);
        self.leave_scope(scope);
        folded
    }

    /// The tiling that writes the whole nest out, if that is short enough.
    fn unrolled(&mut self, nest: &Nest, survey: &Survey) -> Option<Tiling> {
        let extent = nest.domain.extent;
        let mut work = self.sink_work(nest) * extent.area() as f64;
        for used in &survey.uses {
            let [read, computed] =
                [used.reach, used.computed].map(|reach| self.cells(used.node, extent, reach));
            work += self.work(used.node, computed) + Work::links(read.x * read.y - computed.x * computed.y);
        }
        let largest = match nest.grid.unit {
            Unit::Vector => LARGEST_UNROLLED_BLOCK,
            Unit::Scalar => LARGEST_UNROLLED_TABLE,
        };
        let room = UNROLLED_OPERATIONS.min(self.costs.instruction_words as f64 / 2.0 - self.unrolled);
        let wanted = self.passes.enabled(Pass::Unroll) && !self.style.compact;
        let short = wanted && extent.area() <= largest && work.operations() <= room;
        let in_registers = survey.planes(self, nest).any(|plane| self.planes[plane].layout().is_none());
        if !short && !in_registers && !nest.grid.fits_registers() {
            return None;
        }
        self.unrolled += self.costs.cycles(work);
        let sweep = survey.sweep(self);
        let along = sweep.map_or(self.style.first_axis.other(), |sweep| sweep.axis);
        Some(Tiling {
            along,
            backward: sweep.is_some_and(|sweep| sweep.backward),
            width: extent[along.other()],
            step: extent[along],
            carries: false,
            unrolled: true,
        })
    }

    fn best_strips(&self, nest: &Nest, survey: &Survey) -> (Tiling, f64) {
        let sweep = survey.sweep(self);
        let unroll = self.passes.enabled(Pass::Unroll) && !self.style.compact;
        let widths = if unroll { &STRIP_WIDTHS[..] } else { &[1] };
        [Axis::X, Axis::Y]
            .into_iter()
            .filter(|&along| sweep.is_none_or(|sweep| sweep.axis == along))
            .flat_map(|along| widths.iter().map(move |&width| (along, width)))
            .filter(|&(along, width)| width <= nest.domain.extent[along.other()])
            .map(|(along, width)| self.strips(nest, survey, along, width, unroll))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("a strip can be one cell wide")
    }

    /// Strips of the given direction and width, and the cycles that they take.
    fn strips(&self, nest: &Nest, survey: &Survey, along: Axis, width: i32, unroll: bool) -> (Tiling, f64) {
        let (across, length) = (along.other(), nest.domain.extent[along]);
        let sweep = survey.sweep(self);
        let computed =
            || survey.uses.iter().filter(|used| !used.loaded && self.graph[used.node].varies[along]);
        let own_history = |node: Node| match self.graph[node].expr {
            Expr::Window(window, _) if window.axis == along => window.history(),
            Expr::Sweep(..) => 1,
            _ => 0,
        };
        let history =
            computed().map(|used| used.history[along].max(own_history(used.node))).max().unwrap_or(0);
        let registers: f64 = computed()
            .map(|used| {
                let lines = used.history[along] + own_history(used.node);
                f64::from(lines * (width + used.reach[across].growth())) * self.words(used.node)
            })
            .sum();
        let spilled = (registers + WORKING_REGISTERS - f64::from(self.costs.registers)).clamp(0.0, registers);

        let strip = Point::oriented(along, length, width);
        let mut work = self.sink_work(nest) * strip.area() as f64;
        for used in survey.uses.iter().filter(|used| !used.loaded) {
            work += self.work(used.node, self.cells(used.node, strip, used.reach));
        }
        let line = work.operations() / f64::from(length);
        let step = if unroll { step_for(line, history, survey.period(self, along), length) } else { 1 };
        for used in survey.uses.iter().filter(|used| used.loaded) {
            // Each iteration loads what it needs again.
            let cells = self.cells(used.node, Point::oriented(along, step, width), used.reach);
            let lines = cells[along].min(f64::from(step * used.readers));
            work += Work::memory(
                self.words(used.node) * lines * cells[across] * f64::from(length) / f64::from(step),
            );
        }
        work += Work::memory(3.0 * spilled * f64::from(length));
        let bloat = (line * f64::from(step) / BODY_OPERATIONS).max(1.0);
        let strips = (nest.domain.extent[across] as u32).div_ceil(width as u32);
        let cycles = (self.costs.cycles(work) + self.costs.loop_overhead) * f64::from(strips) * bloat;
        let backward = sweep.is_some_and(|sweep| sweep.backward);
        (Tiling { along, backward, width, step, carries: history > 0, unrolled: false }, cycles)
    }

    /// Stores the first stages of a nest's templates in planes of their own, if then each stage can slide
    /// along its own axis to more profit than the stores cost.
    fn split_if_faster(&mut self, nest: &Nest, survey: &Survey, fused_cycles: f64) -> bool {
        let is_stage = |node: Node| matches!(self.graph[node].expr, Expr::Window(..) | Expr::Sum(_));
        let spread = |reach: Reach| reach.growth() != Point::ZERO;
        let stages: Vec<Node> = survey
            .uses
            .iter()
            .filter(|used| is_stage(used.node) && spread(used.reach))
            .map(|used| used.node)
            .collect();
        if stages.is_empty() || !self.passes.enabled(Pass::PlanTemplates) {
            return false;
        }
        let rest = self.survey(nest, Outside::Loaded(&stages));
        let cuts: Vec<(Node, Reach)> = rest
            .uses
            .iter()
            .filter(|used| stages.contains(&used.node))
            .map(|used| (used.node, used.reach))
            .collect();
        let first = |value: Node, reach: Reach, sink: Sink| {
            debug_assert_eq!(sink.reads()[0].node, value);
            Nest { grid: nest.grid, domain: nest.domain.widened(reach), sinks: vec![sink] }
        };
        let mut cycles = self.best_strips(nest, &rest).1;
        let mut bytes = 0.0;
        for &(value, reach) in &cuts {
            let trial = first(value, reach, Sink::Fold { combine: ir::Combine::Sum, value });
            cycles += self.best_strips(&trial, &self.survey(&trial, Outside::Loaded(&[]))).1;
            bytes += trial.domain.extent.area() as f64 * self.words(value) * f64::from(WORD_BYTES);
        }
        if cycles >= fused_cycles || bytes > self.costs.memory as f64 / 2.0 {
            return false;
        }
        for &(value, reach) in cuts.iter().rev() {
            let (kind, range) = (self.graph[value].kind, self.graph[value].range);
            let needed = nest.domain.widened(reach);
            let margins = Reach::around([needed.start, needed.start + needed.extent - nest.grid.extent]);
            let plane = self.plane_in_memory(nest.grid, storage_for(kind, range), margins);
            self.run_in_strips(first(value, reach, Sink::store(plane, value)));
            let load = self.load(nest.grid, plane, range);
            self.remember(value, Derived::Stored, load);
        }
        true
    }

    /// Whether the rows of every plane follow one another, so that one loop can run through them all.
    fn is_one_run(&self, nest: &Nest, survey: &Survey) -> bool {
        let Region { start, extent } = nest.domain;
        start == Point::ZERO
            && survey.uses.iter().all(|used| used.reach.growth() == Point::ZERO)
            && survey.exprs(self).all(|expr| !matches!(expr, Expr::Position(..) | Expr::Sweep(..)))
            && survey.planes(self, nest).all(|plane| {
                let strides = self.layout(plane).strides;
                i64::from(strides.y) == i64::from(strides.x) * i64::from(extent.x)
            })
    }

    /// A nest that only copies narrow cells, as one that copies words.
    fn copy_in_words(&mut self, nest: &Nest) -> Option<Nest> {
        let [Sink::Store { plane: to, offset: Point::ZERO, value, guard: None }] = nest.sinks[..] else {
            return None;
        };
        let Expr::Load(from) = self.graph[self.resolve(value.node)].expr else { return None };
        let (storage, Region { start, extent }) = (self.planes[to].storage, nest.domain);
        let row_bytes = extent.x * storage.bytes() as i32;
        let alike = self.planes[from].storage == storage && value.offset == Point::ZERO;
        if !alike || start.x != 0 || row_bytes % WORD_BYTES != 0 || !self.passes.enabled(Pass::PackLanes) {
            return None;
        }
        let (from, to) = (self.as_words(from)?, self.as_words(to)?);
        let words = self.load(nest.grid, from, ir::Range::FULL);
        let domain = Region { start, extent: extent.with(Axis::X, row_bytes / WORD_BYTES) };
        Some(Nest { grid: nest.grid, domain, sinks: vec![Sink::store(to, words)] })
    }
}

/// The lines in an iteration: enough that carried values change registers without moves and windows repeat
/// their pattern, and that the body is not tiny.
fn step_for(line_operations: f64, history: i32, period: i32, length: i32) -> i32 {
    let affordable = (BODY_OPERATIONS / line_operations) as i32;
    let least =
        history.min(affordable).max((SHORT_BODY_OPERATIONS / line_operations).ceil().min(8.0) as i32).max(1);
    let least = (least as u32).next_multiple_of(period as u32) as i32;
    let even = (least..=least + least / 2).step_by(period as usize).find(|step| length % step == 0);
    even.unwrap_or(least).min(length)
}
