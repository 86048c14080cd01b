//! Sums, minima and maxima over rectangles, and far shifts, which are rectangles of one cell.
//!
//! A rectangle is a *run* along each axis. A line of a block is loaded, its runs are made in registers from partial
//! results that come over the links, and they are stored. So there is no halo, and the code is a loop over the lines.
//!
//! | Part | Module |
//! |---|---|
//! | The steps for one line | `recipe`, and for f32 sums `halves` |
//! | Their code | `line` |
//! | Several lines in one word | `lanes` |
//! | Shifts of rows in whole words | `words` |
//! | Runs in bit planes | `doubling` |

mod doubling;
mod halves;
mod lanes;
mod line;
mod recipe;
mod words;

use ir::{Axis, Combine, Kind, Pass, Range, Storage};
use kernel::graph::{BorderRule, Grid, KernelBuilder, Node, Padding, View, WORD_BYTES};
use kernel::loops::tiling::LARGEST_UNROLLED_BLOCK;
use lir::Val;
use plan::{Reach, Span};

use self::lanes::{Bundle, Cells, Lanes};
use self::line::Sweep;
use self::recipe::{Demand, Recipe};
use self::words::WordShift;
use crate::blocks::halo;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// Shorter runs are better in the kernel that uses them, since their loads and stores would take longer than they do.
const SHORTEST_RUN: i32 = 5;
/// A shorter run in a bit plane gains nothing by doubling.
const SHORTEST_RUN_OF_BITS: i32 = 7;
/// The code for a line grows with its hops, so a shift by more bytes is resampled.
const FURTHEST_SHIFT: i32 = 256;
/// A longer line is read in pieces from a halo, which bounds the code size.
const LONGEST_LINE: i32 = 64;

/// A call of the routine.
#[derive(Clone, Copy)]
pub struct Rectangle {
    pub grid: Grid,
    pub combine: Combine,
    pub reach: Reach,
    pub border: BorderRule,
}

/// An image in memory, on its way through the runs.
#[derive(Clone, Copy)]
struct Stage {
    view: View,
    range: Range,
    /// The range that holds outside a mask too.
    certain: Range,
    border: BorderRule,
}

impl Geometry {
    /// Whether the routine beats a kernel that reads its neighbours, for cells of this storage.
    pub fn suits_rectangle(&self, reach: Reach, storage: Storage, turns_round: bool) -> bool {
        let (longest, is_bits) =
            (reach.growth().x.max(reach.growth().y) + 1, storage == Storage::Bool && self.words().is_some());
        if self.pixels().fits_registers() || longest > 1 {
            return !self.pixels().fits_registers()
                && longest >= if is_bits { SHORTEST_RUN_OF_BITS } else { SHORTEST_RUN };
        }
        let blocks = reach.low().map(i32::abs);
        let hops = Axis::BOTH.map(|axis| f64::from(blocks[axis]) / f64::from(self.block[axis]));
        let (is_narrow, is_looped) = (storage.bytes() < 4, self.block.area() > LARGEST_UNROLLED_BLOCK);
        let pays = match reach.x.is_near() && reach.y.is_near() {
            true => (is_narrow || is_looped) && hops[0] + hops[1] >= if is_looped { 1.0 } else { 2.0 },
            false => !turns_round && blocks.x.max(blocks.y) <= FURTHEST_SHIFT / storage.bytes() as i32,
        };
        pays && storage != Storage::Bool && self.block.x.max(self.block.y) <= LONGEST_LINE
    }

    /// Returns a load of the result, which lies in `home` unless it is a bit plane.
    pub fn rectangle(
        &self,
        builder: &mut KernelBuilder,
        rectangle: Rectangle,
        source: Node,
        home: View,
    ) -> Node {
        let Rectangle { grid, combine, reach, border } = rectangle;
        let (kind, range) = (builder.graph[source].kind, builder.range_with_border(source, border));
        let is_certain = builder.graph[source].is_certain;
        let view = builder.in_memory(grid, source);
        let certain = match border.constant() {
            Some(fill) if builder.lir.literal(fill).is_none() => Range::FULL,
            _ if is_certain => range,
            _ => builder.views[view].certain_range().union(range),
        };
        let in_memory = |builder: &mut KernelBuilder, storage| {
            builder.allocate_in_memory(grid, storage, Reach::default())
        };
        let home = if grid.is_packed() { in_memory(builder, Storage::U32) } else { home };
        let mut stage = Stage { view, range, certain, border };
        let axes = self.order(builder, rectangle, certain);
        for (place, &axis) in axes.iter().enumerate() {
            let cells = if combine == Combine::Sum { reach[axis].growth() as u64 + 1 } else { 1 };
            let range = stage.range.sum_of(cells, cells);
            let view = match axes.get(place + 1) {
                None => home,
                Some(&next) if grid.extent[next] > LONGEST_LINE => {
                    let margins = Reach::default().with(next, reach[next]).union(Reach::default());
                    builder.allocate_with_room(grid, Storage::holding(kind, range), margins)
                }
                Some(_) => in_memory(builder, Storage::holding(kind, range)),
            };
            let border =
                stage.border.map(|fill| if cells > 1 { builder.lir.mul(fill, cells as i64) } else { fill });
            let next = Stage { view, range, certain: stage.certain.sum_of(cells, cells), border };
            self.sweep(builder, rectangle, axis, [stage, next]);
            stage = next;
        }
        builder.load(grid, home, stage.range)
    }

    /// The axes that have a run. Lanes are cheapest to fill and to empty down the columns. So those come first if only
    /// the first sums fit lanes, and last if all do.
    fn order(
        &self,
        builder: &KernelBuilder,
        Rectangle { combine, reach, .. }: Rectangle,
        range: Range,
    ) -> Vec<Axis> {
        let cells = reach.growth().map(|growth| growth as u64 + 1);
        let fits = |cells: u64| Range::of(Storage::U16).contains(range.sum_of(cells, cells));
        let is_late = combine == Combine::Sum && !fits(cells.x * cells.y) && 3 * cells.y > 2 * cells.x;
        let first = if is_late { builder.style.first_axis.other() } else { builder.style.first_axis };
        [first, first.other()].into_iter().filter(|&axis| reach[axis] != Span::default()).collect()
    }

    fn sweep(
        &self,
        builder: &mut KernelBuilder,
        rectangle: Rectangle,
        axis: Axis,
        [source, result]: [Stage; 2],
    ) {
        let Rectangle { grid, combine, reach, .. } = rectangle;
        let (span, kind) = (reach[axis], builder.views[source.view].storage.kind());
        let border = simplest_border(builder, rectangle, span, source, kind);
        let mut padding = Padding { axis, border, span: span.union(Span::default()) };
        let pieces = (grid.extent[axis] + LONGEST_LINE - 1) / LONGEST_LINE;
        let (length, has_margins) = ((grid.extent[axis] + pieces - 1) / pieces, pieces > 1);
        let mut view = source.view;
        if has_margins {
            let load = builder.load(grid, view, source.range);
            let padded = builder.padded(load, border, Reach::default().with(axis, padding.span));
            view = halo::with_halo(builder, padded);
        }
        let [from, to] = [view, result.view]
            .map(|view| Cells { layout: builder.layout(view), storage: builder.views[view].storage });
        let (name, lines) = (if axis == Axis::X { "row" } else { "column" }, grid.extent[axis.other()]);
        let packs = builder.passes.enabled(Pass::PackLanes)
            && builder.style.lanes
            && kind == Kind::Int
            && !grid.is_packed();
        let moves_bits = span.growth() == 0 && from.storage == to.storage && from.storage.holds(source.range);

        let shift = WordShift { from, to, width: length, offset: span.low, border };
        if packs
            && moves_bits
            && axis == Axis::X
            && !has_margins
            && !self.is_ragged(axis)
            && shift.is_possible()
        {
            builder.note(format!("rows shift by {} in whole words", span.low));
            let hops = span.low.abs().max(2 * length) / shift.cells_in_a_word();
            return each_line(builder, grid, (lines, 1), hops, |builder, row| {
                shift.emit(&mut builder.lir, row)
            });
        }
        let count = match span.growth() {
            _ if !packs => 1,
            0 if moves_bits => (WORD_BYTES / from.storage.bytes() as i32).max(1),
            1.. if combine == Combine::Sum && result.certain.min >= 0 => {
                (WORD_BYTES / result.certain.storage().bytes() as i32).max(1)
            }
            _ => 1,
        };
        let lanes = Lanes { axis, count, lines };
        padding.border = border.map(|fill| lanes.spread(&mut builder.lir, fill));

        let is_ordered = combine == Combine::Sum && kind == Kind::Float;
        let shares = match border {
            BorderRule::Nearest | BorderRule::Constant(_) => !has_margins,
            BorderRule::Wrap => !has_margins && !self.is_ragged(axis),
            BorderRule::Mirror | BorderRule::Reflect => {
                // In a block of one cell, a stretch and its mirror image would wait for each other.
                is_ordered
                    && length > 1
                    && !has_margins
                    && !self.is_ragged(axis)
                    && 2 * span.growth() < self.size[axis]
            }
        };
        let can_subtract = combine == Combine::Sum && !is_ordered;
        let pays_at_edge = can_subtract && border == BorderRule::Nearest;
        let demand =
            Demand { length, span, can_subtract, is_ragged: self.is_ragged(axis), shares, pays_at_edge };
        let recipe = match border {
            _ if !is_ordered => Recipe::best(demand),
            BorderRule::Mirror => Recipe::by_halves(demand, Some(1)),
            BorderRule::Reflect => Recipe::by_halves(demand, Some(0)),
            _ => Recipe::by_halves(demand, None),
        };
        let doubles = !has_margins && padding.span == span && self.can_double(grid, padding);
        let in_lanes = if count > 1 { format!(", {count} {name}s in a word") } else { String::new() };
        builder.note(match (span.growth(), shares) {
            (0, _) => format!("{name}s shift by {}{in_lanes}", span.low),
            (growth, _) if doubles => format!("a {name} of {} by doubling", growth + 1),
            (growth, true) => format!(
                "a {name} of {} by {}, with partial results from other PEs{in_lanes}",
                growth + 1,
                recipe.method
            ),
            (growth, false) => format!(
                "a {name} of {} by {}, with cells from other PEs{in_lanes}",
                growth + 1,
                recipe.method
            ),
        });

        let accesses = length * (lanes.accesses(from) + lanes.accesses(to));
        let cycles = accesses.max(recipe.operations() as i32).max(padding.span.growth());
        let sweep = Sweep {
            geometry: self,
            grid,
            combine,
            elem: combine.elem(if grid.is_packed() { Kind::Bool } else { kind }),
            padding,
            lanes,
            from,
            to,
            has_margins,
            swaps_in_memory: is_unrolled(builder, grid, cycles * lanes.bundles()),
            ranges: [source.range, result.range],
        };
        let makes_squares = lanes.makes_squares(to) && grid.extent[axis] % 2 == 0 && length % 2 == 0;
        Repetition::new(pieces, i32::MAX).step(length).in_order().each(builder, |builder, start| {
            // The last piece may overlap the one before.
            let start = builder.lir.min(start, i64::from(grid.extent[axis] - length));
            each_line(builder, grid, (lanes.bundles(), count), cycles, |builder, line| {
                let bundle = Bundle { line, start };
                match doubles {
                    true => sweep.emit_doubled(&mut builder.lir, bundle),
                    false => sweep.emit(&mut builder.lir, &recipe, bundle, makes_squares),
                }
            });
        });
    }
}

/// A minimum or a maximum gains nothing from cells outside the image that copy cells of its own run, so any cell that
/// cannot win may stand for them.
fn simplest_border(
    builder: &mut KernelBuilder,
    rectangle: Rectangle,
    span: Span,
    source: Stage,
    kind: Kind,
) -> BorderRule {
    let Rectangle { grid, combine, .. } = rectangle;
    let lopsided = (span.low + span.high).abs();
    let adds_nothing = match source.border {
        BorderRule::Nearest => true,
        BorderRule::Mirror => lopsided == 0,
        BorderRule::Reflect => lopsided <= 1,
        BorderRule::Wrap | BorderRule::Constant(_) => false,
    };
    if combine == Combine::Sum || span.low > 0 || span.high < 0 || !adds_nothing {
        return source.border;
    }
    let range = if grid.is_packed() { Range::new(0, grid.all_lanes()) } else { source.range };
    BorderRule::Constant(builder.lir.constant(combine.identity(kind, range)))
}

fn is_unrolled(builder: &KernelBuilder, grid: Grid, words: i32) -> bool {
    grid.extent.area() <= LARGEST_UNROLLED_BLOCK
        && f64::from(words) <= builder.room_to_unroll()
        && Repetition::new(words, 1).is_unrolled(builder)
}

/// Runs `body`, which takes about so many `cycles`, for `count` lines that are `step` apart.
fn each_line(
    builder: &mut KernelBuilder,
    grid: Grid,
    (count, step): (i32, i32),
    cycles: i32,
    body: impl FnMut(&mut KernelBuilder, Val),
) {
    let is_unrolled = is_unrolled(builder, grid, count * cycles);
    builder.unrolled_words += f64::from(if is_unrolled { count * cycles } else { cycles });
    Repetition::new(count, if is_unrolled { 0 } else { i32::MAX }).step(step).each(builder, body);
}
