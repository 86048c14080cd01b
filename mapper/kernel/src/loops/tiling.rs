//! Chooses between unrolling a kernel and looping over strips, by cost, and emits it.

use ir::{Axis, Pass};
use lir::{Unit, Val};
use plan::Point;

use super::survey::{Outside, Survey};
use super::{emit, lanes, strips, survey, work};
use crate::Work;
use crate::graph::{Action, Grid, Kernel, KernelBuilder, Node, NodeExpr, Region, WORD_BYTES};

/// Larger blocks and tables always loop, so that code does not grow with the image. The limits are not derived.
pub const LARGEST_UNROLLED_BLOCK: i64 = 100;
const LARGEST_UNROLLED_TABLE: i64 = 8;
/// The most operations in an unrolled kernel. It bounds code size and scheduling time, and is not derived.
const UNROLLED_OPERATIONS: f64 = 2600.0;

/// The domain is cut into strips. A loop slides along each, `step` lines at a time.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub along: Axis,
    pub backward: bool,
    pub width: i32,
    pub step: i32,
    /// Whether an iteration uses values from the one before.
    pub carries: bool,
    /// Whether the kernel is fully unrolled. Cells outside the block then come over the links.
    pub unrolled: bool,
    /// The line that is computed first. Those before it come last.
    pub first_line: i32,
    /// The pairs of this many lines, counted from the first, are unpacked through memory.
    pub rows_unpacked_in_memory: i32,
    /// The least initiation interval that the slots allow a strip's loop.
    pub interval: f64,
}

impl Tiling {
    pub fn line_by_line(along: Axis) -> Self {
        let (backward, carries, unrolled, first_line, rows_unpacked_in_memory, interval) = Default::default();
        Self {
            along,
            backward,
            width: 1,
            step: 1,
            carries,
            unrolled,
            first_line,
            rows_unpacked_in_memory,
            interval,
        }
    }

    pub fn unpacks_in_memory(self, row: i32) -> bool {
        (row - self.first_line).rem_euclid(self.step) < self.rows_unpacked_in_memory
    }
}

/// One way to run a kernel.
pub struct Candidate {
    kernel: Kernel,
    survey: Survey,
    tiling: Tiling,
    pub cycles: f64,
}

impl Candidate {
    /// Emits the loops, and returns the result of the fold.
    pub fn emit(self, builder: &mut KernelBuilder) -> Option<Val> {
        builder.unrolled_words += if self.tiling.unrolled { self.cycles } else { 0.0 };
        emit::loops(builder, &self.kernel, &self.survey, self.tiling)
    }
}

/// Runs a kernel that reads nothing outside its grid, such as one over a table.
pub fn run_locally(builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val> {
    let kernel = copy_in_words(builder, &kernel).unwrap_or(kernel);
    let best = unrolled(builder, &kernel).unwrap_or_else(|| {
        let kernel = as_one_row(builder, kernel);
        in_strips(builder, &kernel, &[])
    });
    best.emit(builder)
}

/// Computes one vector in each of `rows` rows, which share their partial results. The caller emits the loop.
pub fn run_rows(builder: &mut KernelBuilder, grid: Grid, rows: i32, actions: Vec<Action>) {
    let kernel = Kernel { grid, domain: Region::of(Point::new(1, rows)), actions };
    let (survey, noted) = (survey::of(builder, &kernel, Outside::Loaded(&[])), builder.notes.len());
    emit::loops(builder, &kernel, &survey, Tiling { step: rows, ..Tiling::line_by_line(Axis::Y) });
    builder.notes.truncate(noted);
}

/// The fully unrolled kernel, if that is short enough.
pub fn unrolled(builder: &mut KernelBuilder, kernel: &Kernel) -> Option<Candidate> {
    best(builder, kernel, Outside::Linked, unrolled_tiling)
}

/// The kernel in its best strips, given that the `cuts` are stored already.
pub fn in_strips(builder: &mut KernelBuilder, kernel: &Kernel, cuts: &[Node]) -> Candidate {
    self::best(builder, kernel, Outside::Loaded(cuts), strips::best).expect("a strip can be one cell wide")
}

/// The faster of the kernel as it is and with its sums in pairs.
fn best(
    builder: &mut KernelBuilder,
    kernel: &Kernel,
    outside: Outside,
    tile: impl Fn(&KernelBuilder, &Kernel, &Survey) -> Option<(Tiling, f64)>,
) -> Option<Candidate> {
    let forms = [
        Some((kernel.clone(), survey::of(builder, kernel, outside))),
        lanes::in_lanes(builder, kernel, outside),
    ];
    let candidates = forms.into_iter().flatten().filter_map(|(kernel, survey)| {
        let (tiling, cycles) = tile(builder, &kernel, &survey)?;
        Some(Candidate { kernel, survey, tiling, cycles })
    });
    candidates.min_by(|a, b| a.cycles.total_cmp(&b.cycles))
}

/// The tiling that unrolls the whole kernel, if that is short enough.
fn unrolled_tiling(builder: &KernelBuilder, kernel: &Kernel, survey: &Survey) -> Option<(Tiling, f64)> {
    let extent = kernel.domain.extent;
    let mut work = work::of_actions(builder, kernel) * extent.area() as f64;
    for used in &survey.uses {
        let [read, computed] =
            [used.reach, used.computed].map(|reach| work::cells(builder, used.node, extent, reach));
        work +=
            work::planned(builder, used, computed) + Work::links(read.x * read.y - computed.x * computed.y);
    }
    let (work, in_memory) =
        lanes::with_unpacking(builder, work, work::unpacked_words(kernel, survey, extent));
    let largest = match kernel.grid.unit {
        Unit::Vector | Unit::External => LARGEST_UNROLLED_BLOCK,
        Unit::Scalar => LARGEST_UNROLLED_TABLE,
    };
    let room = UNROLLED_OPERATIONS.min(builder.room_to_unroll());
    let wanted = builder.passes.enabled(Pass::Unroll) && !builder.style.compact;
    let short = wanted && extent.area() <= largest && work.operations() <= room;
    let in_registers = survey.views(builder, kernel).any(|view| builder.views[view].layout().is_none());
    if !short && !in_registers && !kernel.grid.fits_registers() {
        return None;
    }
    let sweep = survey.sweep(builder);
    let along = match builder.style {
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
        interval: builder.costs.interval(work),
        first_line: if sweep.is_some() { 0 } else { survey.first_line(builder, along) % extent[along] },
        rows_unpacked_in_memory: if in_memory < 1.0 {
            (in_memory * f64::from(extent.y)) as i32
        } else {
            i32::MAX
        },
    };
    Some((tiling, builder.costs.cycles(work)))
}

/// The same kernel over one long row, if the rows of every view follow one another.
pub fn as_one_row(builder: &KernelBuilder, mut kernel: Kernel) -> Kernel {
    let (Region { start, extent }, survey) =
        (kernel.domain, survey::of(builder, &kernel, Outside::Loaded(&[])));
    let is_one_run = start == Point::ZERO
        && survey.uses.iter().all(|used| used.reach.growth() == Point::ZERO)
        && survey.uses.iter().all(|used| !builder.graph[used.node].is_one_line())
        && survey.exprs(builder).all(|expr| !matches!(expr, NodeExpr::Position(..) | NodeExpr::Sweep(..)))
        && survey.views(builder, &kernel).all(|view| {
            let strides = builder.layout(view).strides;
            i64::from(strides.y) == i64::from(strides.x) * i64::from(extent.x)
        });
    if is_one_run {
        kernel.domain.extent = Point::new(extent.area() as i32, 1);
    }
    kernel
}

/// Rewrites a kernel that only copies narrow cells to copy whole words.
pub fn copy_in_words(builder: &mut KernelBuilder, kernel: &Kernel) -> Option<Kernel> {
    let [Action::Store { view: to, offset: Point::ZERO, value, guard: None }] = kernel.actions[..] else {
        return None;
    };
    let NodeExpr::Load(from) = builder.graph[builder.resolve(value.node)].expr else { return None };
    let (storage, Region { start, extent }) = (builder.views[to].storage, kernel.domain);
    let row_bytes = extent.x * storage.bytes() as i32;
    let alike = builder.views[from].storage == storage && value.offset == Point::ZERO;
    if !alike || start.x != 0 || row_bytes % WORD_BYTES != 0 || !builder.passes.enabled(Pass::PackLanes) {
        return None;
    }
    let (from, to) = (builder.as_words(from)?, builder.as_words(to)?);
    let words = builder.load(kernel.grid, from, ir::Range::FULL);
    let domain = Region { start, extent: extent.with(Axis::X, row_bytes / WORD_BYTES) };
    Some(Kernel { grid: kernel.grid, domain, actions: vec![Action::store(to, words)] })
}
