//! Directional fills: a set of pixels spreads in a straight line through the allowed ones, to the far side of its
//! block.
//!
//! Each lane of a bit plane's words is a strip of the block. So a fill runs along the words, then from lane to lane in
//! the last one, and along the words again with what has entered each lane.

use ir::{Axis, Kind, Range, Storage};
use kernel::graph::{Grid, KernelBuilder, Node, View};
use lir::{Builder, Unit, Val};
use plan::Point;

use super::Heading;
use crate::geometry::{lane_mask, lane_step};

/// Longer runs of words are loops.
const LONGEST_UNROLLED: i32 = 8;
/// A set of at most this many words is kept in registers.
const MOST_IN_REGISTERS: i64 = 8;

/// The allowed pixels. Each cell is an integer with one bit for each lane, even if there is only one.
#[derive(Clone, Copy)]
pub(super) struct Mask {
    pub grid: Grid,
    pub allowed: View,
}

/// A position in any view that `Mask::view` made: `index` bytes after `cell`.
#[derive(Clone, Copy)]
struct MaskCursor {
    cell: Point,
    index: Option<Val>,
}

impl MaskCursor {
    fn moved(self, axis: Axis, distance: i32) -> Self {
        Self { cell: self.cell + Point::along(axis, distance), ..self }
    }

    fn read(self, builder: &mut KernelBuilder, view: View) -> Val {
        builder.read_cell(view, self.cell, self.index)
    }

    fn write(self, builder: &mut KernelBuilder, view: View, word: Val) {
        builder.write_cell(view, self.cell, self.index, word, None);
    }
}

impl Mask {
    pub fn new(builder: &mut KernelBuilder, grid: Grid, allowed: Node) -> Self {
        Self { grid, allowed: Self::view(builder, grid, allowed) }
    }

    /// A copy of a set, for fills to change.
    pub fn view(builder: &mut KernelBuilder, grid: Grid, set: Node) -> View {
        let (storage, words) =
            (Storage::holding(Kind::Int, Range::new(0, grid.all_lanes())), grid.extent.area());
        let view = match words <= MOST_IN_REGISTERS && !builder.style.compact {
            true => builder.view_of_values(grid, storage, vec![None; words as usize]),
            false => builder.allocate(grid, storage),
        };
        builder.copy(grid, set, view);
        builder.flush();
        view
    }

    pub fn range(self) -> Range {
        Range::new(0, self.grid.all_lanes())
    }

    pub fn load(self, builder: &mut KernelBuilder, set: View) -> Node {
        builder.load(self.grid, set, self.range())
    }

    pub fn is_in_memory(self, builder: &KernelBuilder) -> bool {
        builder.views[self.allowed].layout().is_some()
    }

    /// Fills in one direction. If `from_upstream`, the set also enters from the previous block.
    pub fn fill(self, builder: &mut KernelBuilder, set: View, direction: Heading, from_upstream: bool) {
        let length = self.grid.extent[direction.axis];
        self.each_line(builder, direction, [], |builder, [first, last], []| {
            let entering =
                if from_upstream { self.entering(builder, set, direction, last) } else { builder.lir.int(0) };
            let [ends, through] = self.run_along(builder, set, direction, first, length, entering);
            if self.grid.lanes[direction.axis] > 1 {
                let ends = self.cross_lanes(&mut builder.lir, direction, ends, through);
                last.write(builder, set, ends);
                let entering = self.shifted(&mut builder.lir, direction, ends, 1);
                let entering = self.without_first_lane(&mut builder.lir, direction, entering);
                self.run_along(builder, set, direction, first, length - 1, entering);
            }
            []
        });
    }

    /// Whether a set touches its part in the block upstream.
    pub fn touches_upstream(self, builder: &mut KernelBuilder, set: View, direction: Heading) -> Val {
        let none = builder.lir.int(0);
        let [touching] = self.each_line(builder, direction, [none], |builder, [first, last], [touching]| {
            let (entering, own) = (self.entering(builder, set, direction, last), first.read(builder, set));
            let both = builder.lir.and(entering, own);
            [builder.lir.or(touching, both)]
        });
        builder.lir.ne(touching, 0)
    }

    /// The last pixels of a line in the block upstream, moved to the first lane.
    fn entering(self, builder: &mut KernelBuilder, set: View, direction: Heading, last: MaskCursor) -> Val {
        let (word, lir) = (last.read(builder, set), &mut builder.lir);
        let (word, none) = (lir.assume(word, self.range()), lir.int(0));
        let word = direction.hop(lir, word, none);
        let word = self.shifted(lir, direction, word, 1 - self.grid.lanes[direction.axis]);
        if self.shifts_mix_rows(direction) { lir.and(word, self.first_lane(direction)) } else { word }
    }

    /// Fills each lane through `length` words. Returns the last word, and the lanes that are allowed in all of them.
    fn run_along(
        self,
        builder: &mut KernelBuilder,
        set: View,
        direction: Heading,
        first: MaskCursor,
        length: i32,
        entering: Val,
    ) -> [Val; 2] {
        let all = builder.lir.int(self.grid.all_lanes());
        self.walk(builder, first, direction, length, [entering, all], |builder, at, [before, through]| {
            let (own, allowed, lir) =
                (at.read(builder, set), at.read(builder, self.allowed), &mut builder.lir);
            let [own, allowed] = [own, allowed].map(|word| lir.assume(word, self.range()));
            let gained = lir.and(before, allowed);
            let (word, through) = (lir.or(own, gained), lir.and(through, allowed));
            at.write(builder, set, word);
            [word, through]
        })
    }

    /// Propagates the bits of `ends` through the lanes of `through`.
    fn cross_lanes(self, lir: &mut Builder, direction: Heading, mut ends: Val, through: Val) -> Val {
        let lanes = self.grid.lanes[direction.axis];
        let mut open = self.without_first_lane(lir, direction, through);
        if !direction.backward && lane_step(self.grid, direction.axis) == 1 && lanes > 2 {
            // A carry runs from each set bit to the end of its run of ones.
            let passable = lir.shr(open, 1);
            let starts = lir.and(ends, passable);
            let sum = lir.add(starts, passable);
            let carried = lir.xor(sum, passable);
            let filled = lir.or(ends, carried);
            return lir.assume(filled, self.range());
        }
        for distance in
            std::iter::successors(Some(1), |distance| Some(2 * distance)).take_while(|&d| d < lanes)
        {
            let [moved, open_before] = [ends, open].map(|word| self.shifted(lir, direction, word, distance));
            let gained = lir.and(moved, open);
            (ends, open) = (lir.or(ends, gained), lir.and(open, open_before));
        }
        ends
    }

    /// Shifts a word downstream by `lanes` lanes. Bits may be left above the last lane.
    fn shifted(self, lir: &mut Builder, direction: Heading, word: Val, lanes: i32) -> Val {
        let bits =
            i64::from(if direction.backward { -lanes } else { lanes }) * lane_step(self.grid, direction.axis);
        if bits < 0 {
            return lir.shr(word, -bits);
        }
        let moved = lir.shl(word, bits);
        lir.and(moved, i64::from(u32::MAX))
    }

    /// Clears the most upstream lane of a word, unless the shifts have already put zeros there.
    fn without_first_lane(self, lir: &mut Builder, direction: Heading, word: Val) -> Val {
        let others = self.grid.all_lanes() ^ self.first_lane(direction);
        if self.shifts_mix_rows(direction) { lir.and(word, others) } else { word }
    }

    fn shifts_mix_rows(self, direction: Heading) -> bool {
        direction.axis == Axis::X && self.grid.lanes.x > 1 && self.grid.lanes.y > 1
    }

    fn first_lane(self, Heading { axis, backward }: Heading) -> i64 {
        lane_mask(self.grid, axis, if backward { self.grid.lanes[axis] - 1 } else { 0 })
    }

    /// Visits the first and the last word of each line that runs one way.
    fn each_line<const N: usize>(
        self,
        builder: &mut KernelBuilder,
        Heading { axis, backward }: Heading,
        state: [Val; N],
        mut visit: impl FnMut(&mut KernelBuilder, [MaskCursor; 2], [Val; N]) -> [Val; N],
    ) -> [Val; N] {
        let (corner, across) = (MaskCursor { cell: Point::ZERO, index: None }, axis.other());
        let direction = Heading { axis: across, backward: false };
        let (lines, length) = (self.grid.extent[across], self.grid.extent[axis]);
        let visit = |builder: &mut KernelBuilder, low: MaskCursor, state| {
            let high = low.moved(axis, length - 1);
            visit(builder, if backward { [high, low] } else { [low, high] }, state)
        };
        if lines > 1 && self.is_in_memory(builder) {
            self.walk_in_loop(builder, corner, direction, lines, state, visit)
        } else {
            self.walk(builder, corner, direction, lines, state, visit)
        }
    }

    /// Visits `count` cells, and carries some words from each visit to the next.
    fn walk<const N: usize>(
        self,
        builder: &mut KernelBuilder,
        first: MaskCursor,
        direction: Heading,
        count: i32,
        state: [Val; N],
        mut visit: impl FnMut(&mut KernelBuilder, MaskCursor, [Val; N]) -> [Val; N],
    ) -> [Val; N] {
        if self.is_in_memory(builder) && count > if builder.style.compact { 1 } else { LONGEST_UNROLLED } {
            return self.walk_in_loop(builder, first, direction, count, state, visit);
        }
        let step = if direction.backward { -1 } else { 1 };
        (0..count)
            .fold(state, |state, index| visit(builder, first.moved(direction.axis, index * step), state))
    }

    fn walk_in_loop<const N: usize>(
        self,
        builder: &mut KernelBuilder,
        first: MaskCursor,
        direction: Heading,
        count: i32,
        state: [Val; N],
        mut visit: impl FnMut(&mut KernelBuilder, MaskCursor, [Val; N]) -> [Val; N],
    ) -> [Val; N] {
        let (stride, lir) = (builder.layout(self.allowed).strides[direction.axis], &mut builder.lir);
        let variables = [(); N].map(|()| lir.variable(Kind::Int, Unit::Vector, Range::of(Storage::U32)));
        let set = |lir: &mut Builder, state: [Val; N]| (0..N).for_each(|i| lir.set(variables[i], state[i]));
        set(lir, state);
        let (count, start) = (lir.int(count.into()), first.index.unwrap_or_else(|| lir.int(0)));
        lir.begin_repeat(count, true);
        let index =
            lir.induction(start, if direction.backward { -stride } else { stride }, Range::of(Storage::I32));
        let state = variables.map(|variable| lir.get(variable));
        let state = visit(builder, MaskCursor { index: Some(index), ..first }, state);
        set(&mut builder.lir, state);
        builder.lir.end();
        variables.map(|variable| builder.lir.get(variable))
    }
}
