//! Chooses the loops of a nest by cost, and runs it.

use ir::{Axis, Pass};

use super::survey::{Outside, Survey};
use super::{Derived, Expr, Nest, Nests, Node, Point, Reach, Region, Sink, WORD_BYTES, storage_for};
use crate::Work;
use crate::lir::Unit;
use crate::lir::Val;

/// Larger blocks and tables always loop, so that code does not grow with the image.
pub(super) const LARGEST_UNROLLED_BLOCK: i64 = 100;
const LARGEST_UNROLLED_TABLE: i64 = 8;
/// The most operations in a nest that is written out.
const UNROLLED_OPERATIONS: f64 = 2600.0;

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
    /// The line that comes first. Those before it come last.
    pub first_line: i32,
    /// The pairs of so many lines, from the first on, are parted in memory.
    pub rows_parted_in_memory: i32,
    /// The least initiation interval that the slots allow a strip's loop.
    pub interval: f64,
}

impl Tiling {
    pub fn line_by_line(along: Axis) -> Self {
        let (backward, carries, unrolled, first_line, rows_parted_in_memory, interval) = Default::default();
        Self {
            along,
            backward,
            width: 1,
            step: 1,
            carries,
            unrolled,
            first_line,
            rows_parted_in_memory,
            interval,
        }
    }

    pub fn parts_in_memory(self, row: i32) -> bool {
        (row - self.first_line).rem_euclid(self.step) < self.rows_parted_in_memory
    }
}

/// One way to run a nest.
struct Candidate {
    nest: Nest,
    survey: Survey,
    tiling: Tiling,
    cycles: f64,
}

impl Nests<'_> {
    /// Makes the code of a nest, and gives the result of its fold.
    pub fn run(&mut self, nest: Nest) -> Option<Val> {
        if nest.grid.unit == Unit::External {
            return self.stream(&nest, None);
        }
        if self.threshold_in_words(&nest) {
            return None;
        }
        let nest = self.copy_in_words(&nest).unwrap_or(nest);
        if let Some(best) = self.best(&nest, Outside::Linked, Self::unrolled) {
            self.unrolled += best.cycles;
            return self.emit(&best.nest, &best.survey, best.tiling);
        }
        if let Some(parts) = self.distributed(&nest) {
            self.note_at(
                self.origin_of(&nest),
                format!("a nest is faster as {} that are written out", parts.len()),
            );
            return parts.into_iter().fold(None, |folded, part| self.run(part).or(folded));
        }
        for used in self.survey(&nest, Outside::Loaded(&[])).uses {
            if matches!(self.graph[used.node].expr, Expr::Pad(..)) {
                self.with_halo(used.node);
            }
        }
        self.run_in_strips(nest)
    }

    pub(super) fn run_in_strips(&mut self, mut nest: Nest) -> Option<Val> {
        let scope = self.enter_scope();
        let survey = self.survey(&nest, Outside::Loaded(&[]));
        if self.is_one_run(&nest, &survey) {
            nest.domain.extent = Point::new(nest.domain.extent.area() as i32, 1);
        }
        let mut best = self.in_strips(&nest, &[]);
        if self.split_if_faster(&nest, &survey, best.cycles) {
            best = self.in_strips(&nest, &[]);
        }
        let folded = self.emit(&best.nest, &best.survey, best.tiling);
        self.leave_scope(scope);
        folded
    }

    pub(super) fn written_out_cycles(&mut self, nest: &Nest) -> Option<f64> {
        Some(self.best(nest, Outside::Linked, Self::unrolled)?.cycles)
    }

    pub(super) fn strip_cycles(&mut self, nest: &Nest) -> f64 {
        self.in_strips(nest, &[]).cycles
    }

    /// The words that code which could be shorter may still take.
    pub(super) fn room_to_write_out(&self) -> f64 {
        self.costs.instruction_words as f64 / 2.0 - self.unrolled
    }

    fn in_strips(&mut self, nest: &Nest, cuts: &[Node]) -> Candidate {
        self.best(nest, Outside::Loaded(cuts), Self::best_strips).expect("a strip can be one cell wide")
    }

    /// The faster of the nest as it is and in lanes.
    fn best(
        &mut self,
        nest: &Nest,
        outside: Outside,
        tile: impl Fn(&Self, &Nest, &Survey) -> Option<(Tiling, f64)>,
    ) -> Option<Candidate> {
        let forms = [Some((nest.clone(), self.survey(nest, outside))), self.in_lanes(nest, outside)];
        let candidates = forms.into_iter().flatten().filter_map(|(nest, survey)| {
            let (tiling, cycles) = tile(self, &nest, &survey)?;
            Some(Candidate { nest, survey, tiling, cycles })
        });
        candidates.min_by(|a, b| a.cycles.total_cmp(&b.cycles))
    }

    /// The tiling that writes the whole nest out, if that is short enough.
    fn unrolled(&self, nest: &Nest, survey: &Survey) -> Option<(Tiling, f64)> {
        let extent = nest.domain.extent;
        let mut work = self.sink_work(nest) * extent.area() as f64;
        for used in &survey.uses {
            let [read, computed] =
                [used.reach, used.computed].map(|reach| self.cells(used.node, extent, reach));
            work +=
                self.planned_work(used, computed) + Work::links(read.x * read.y - computed.x * computed.y);
        }
        let (work, in_memory) = self.with_parting(work, self.parted_words(nest, survey, extent));
        let largest = match nest.grid.unit {
            Unit::Vector | Unit::External => LARGEST_UNROLLED_BLOCK,
            Unit::Scalar => LARGEST_UNROLLED_TABLE,
        };
        let room = UNROLLED_OPERATIONS.min(self.room_to_write_out());
        let wanted = self.passes.enabled(Pass::Unroll) && !self.style.compact;
        let short = wanted && extent.area() <= largest && work.operations() <= room;
        let in_registers = survey.planes(self, nest).any(|plane| self.planes[plane].layout().is_none());
        if !short && !in_registers && !nest.grid.fits_registers() {
            return None;
        }
        let sweep = survey.sweep(self);
        let along = match self.style {
            _ if survey.has_pairs() => Axis::Y,
            style if style.keeps_to_axis => style.first_axis,
            style => style.first_axis.other(),
        };
        let along = sweep.map_or(along, |sweep| sweep.axis);
        let tiling = Tiling {
            along,
            backward: sweep.is_some_and(|sweep| sweep.backward),
            width: extent[along.other()],
            step: extent[along],
            carries: false,
            unrolled: true,
            interval: self.costs.interval(work),
            first_line: if sweep.is_some() { 0 } else { survey.first_line(self, along) % extent[along] },
            rows_parted_in_memory: if in_memory < 1.0 {
                (in_memory * f64::from(extent.y)) as i32
            } else {
                i32::MAX
            },
        };
        Some((tiling, self.costs.cycles(work)))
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
        // A stage that another one reads too must cover that one's cells, which only the whole survey sees.
        let cuts: Vec<(Node, Reach)> = (rest.uses.iter())
            .filter(|used| stages.contains(&used.node))
            .map(|used| (used.node, survey.find(used.node).map_or(used.reach, |whole| whole.reach)))
            .collect();
        let first = |value: Node, reach: Reach, sink: Sink| {
            debug_assert_eq!(sink.reads()[0].node, value);
            Nest { grid: nest.grid, domain: nest.domain.widened(reach), sinks: vec![sink] }
        };
        let mut cycles = self.in_strips(nest, &stages).cycles;
        let mut bytes = 0.0;
        for &(value, reach) in &cuts {
            let trial = first(value, reach, Sink::Fold { combine: ir::Combine::Sum, value });
            cycles += self.in_strips(&trial, &[]).cycles;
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
