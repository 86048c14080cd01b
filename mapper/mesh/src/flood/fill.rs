//! Fills: a set of pixels runs straight on through the allowed ones, to the far side of its block.
//!
//! Each lane of a bit plane's words is a strip of the block. So a fill runs along the words, then from lane
//! to lane in the last one, and along the words again with what has entered each lane.

use ir::{Axis, Kind, Range, Storage};
use kernel::lir::Unit;
use kernel::lir::{Builder, Val};
use kernel::nest::{Grid, Nests, Node, Plane, Point, storage_for};

use super::Direction;
use crate::geometry::{lane_mask, lane_step};

/// Longer runs of words are loops.
const LONGEST_UNROLLED: i32 = 8;
/// A set of up to so many words is kept in registers.
const MOST_IN_REGISTERS: i64 = 8;

/// The allowed pixels. Each cell is an integer with one bit for each lane, even if there is only one.
#[derive(Clone, Copy)]
pub(super) struct Mask {
    pub grid: Grid,
    pub allowed: Plane,
}

/// A cell of any plane that `Mask::plane` made: `index` bytes on from `cell`.
#[derive(Clone, Copy)]
struct Cursor {
    cell: Point,
    index: Option<Val>,
}

impl Cursor {
    fn moved(self, axis: Axis, distance: i32) -> Self {
        Self { cell: self.cell + Point::along(axis, distance), ..self }
    }

    fn read(self, nests: &mut Nests, plane: Plane) -> Val {
        nests.read_cell(plane, self.cell, self.index)
    }

    fn write(self, nests: &mut Nests, plane: Plane, word: Val) {
        nests.write_cell(plane, self.cell, self.index, word, None);
    }
}

impl Mask {
    pub fn new(nests: &mut Nests, grid: Grid, allowed: Node) -> Self {
        Self { grid, allowed: Self::plane(nests, grid, allowed) }
    }

    /// A copy of a set, for fills to change.
    pub fn plane(nests: &mut Nests, grid: Grid, set: Node) -> Plane {
        let (storage, words) = (storage_for(Kind::Int, Range::new(0, grid.all_lanes())), grid.extent.area());
        let plane = match words <= MOST_IN_REGISTERS && !nests.style.compact {
            true => nests.plane_of_values(grid, storage, vec![None; words as usize]),
            false => nests.plane(grid, storage),
        };
        nests.copy(grid, set, plane);
        nests.flush();
        plane
    }

    pub fn range(self) -> Range {
        Range::new(0, self.grid.all_lanes())
    }

    pub fn load(self, nests: &mut Nests, set: Plane) -> Node {
        nests.load(self.grid, set, self.range())
    }

    pub fn is_in_memory(self, nests: &Nests) -> bool {
        nests.planes[self.allowed].layout().is_some()
    }

    /// Fills one way. If `from_upstream`, the set also comes in from the block before.
    pub fn fill(self, nests: &mut Nests, set: Plane, direction: Direction, from_upstream: bool) {
        let length = self.grid.extent[direction.axis];
        self.each_line(nests, direction, [], |nests, [first, last], []| {
            let entering =
                if from_upstream { self.entering(nests, set, direction, last) } else { nests.lir.int(0) };
            let [ends, through] = self.run_along(nests, set, direction, first, length, entering);
            if self.grid.lanes[direction.axis] > 1 {
                let ends = self.cross_lanes(&mut nests.lir, direction, ends, through);
                last.write(nests, set, ends);
                let entering = self.shifted(&mut nests.lir, direction, ends, 1);
                let entering = self.without_first_lane(&mut nests.lir, direction, entering);
                self.run_along(nests, set, direction, first, length - 1, entering);
            }
            []
        });
    }

    /// Whether a set touches its part in the block upstream.
    pub fn touches_upstream(self, nests: &mut Nests, set: Plane, direction: Direction) -> Val {
        let none = nests.lir.int(0);
        let [touching] = self.each_line(nests, direction, [none], |nests, [first, last], [touching]| {
            let (entering, own) = (self.entering(nests, set, direction, last), first.read(nests, set));
            let both = nests.lir.and(entering, own);
            [nests.lir.or(touching, both)]
        });
        nests.lir.ne(touching, 0)
    }

    /// The last pixels of a line in the block upstream, moved to the first lane.
    fn entering(self, nests: &mut Nests, set: Plane, direction: Direction, last: Cursor) -> Val {
        let (word, lir) = (last.read(nests, set), &mut nests.lir);
        let (word, none) = (lir.assume(word, self.range()), lir.int(0));
        let word = direction.hop(lir, word, none);
        let word = self.shifted(lir, direction, word, 1 - self.grid.lanes[direction.axis]);
        if self.shifts_mix_rows(direction) { lir.and(word, self.first_lane(direction)) } else { word }
    }

    /// Fills each lane through `length` words. Gives the last of them, and the lanes allowed in all.
    fn run_along(
        self,
        nests: &mut Nests,
        set: Plane,
        direction: Direction,
        first: Cursor,
        length: i32,
        entering: Val,
    ) -> [Val; 2] {
        let all = nests.lir.int(self.grid.all_lanes());
        self.walk(nests, first, direction, length, [entering, all], |nests, at, [before, through]| {
            let (own, allowed, lir) = (at.read(nests, set), at.read(nests, self.allowed), &mut nests.lir);
            let [own, allowed] = [own, allowed].map(|word| lir.assume(word, self.range()));
            let gained = lir.and(before, allowed);
            let (word, through) = (lir.or(own, gained), lir.and(through, allowed));
            at.write(nests, set, word);
            [word, through]
        })
    }

    /// Carries the bits of `ends` on through the lanes of `through`.
    fn cross_lanes(self, lir: &mut Builder, direction: Direction, mut ends: Val, through: Val) -> Val {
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

    /// A word moved so many lanes downstream. Bits may be left above the last lane.
    fn shifted(self, lir: &mut Builder, direction: Direction, word: Val, lanes: i32) -> Val {
        let bits =
            i64::from(if direction.backward { -lanes } else { lanes }) * lane_step(self.grid, direction.axis);
        if bits < 0 {
            return lir.shr(word, -bits);
        }
        let moved = lir.shl(word, bits);
        lir.and(moved, i64::from(u32::MAX))
    }

    /// Clears the lane that nothing in the word lies upstream of, unless shifts bring only zeros there.
    fn without_first_lane(self, lir: &mut Builder, direction: Direction, word: Val) -> Val {
        let others = self.grid.all_lanes() ^ self.first_lane(direction);
        if self.shifts_mix_rows(direction) { lir.and(word, others) } else { word }
    }

    fn shifts_mix_rows(self, direction: Direction) -> bool {
        direction.axis == Axis::X && self.grid.lanes.x > 1 && self.grid.lanes.y > 1
    }

    fn first_lane(self, Direction { axis, backward }: Direction) -> i64 {
        lane_mask(self.grid, axis, if backward { self.grid.lanes[axis] - 1 } else { 0 })
    }

    /// Visits the first and the last word of each line that runs one way.
    fn each_line<const N: usize>(
        self,
        nests: &mut Nests,
        Direction { axis, backward }: Direction,
        state: [Val; N],
        mut visit: impl FnMut(&mut Nests, [Cursor; 2], [Val; N]) -> [Val; N],
    ) -> [Val; N] {
        let (corner, across) = (Cursor { cell: Point::ZERO, index: None }, axis.other());
        let direction = Direction { axis: across, backward: false };
        let (lines, length) = (self.grid.extent[across], self.grid.extent[axis]);
        let visit = |nests: &mut Nests, low: Cursor, state| {
            let high = low.moved(axis, length - 1);
            visit(nests, if backward { [high, low] } else { [low, high] }, state)
        };
        if lines > 1 && self.is_in_memory(nests) {
            self.walk_in_loop(nests, corner, direction, lines, state, visit)
        } else {
            self.walk(nests, corner, direction, lines, state, visit)
        }
    }

    /// Visits `count` cells, and hands some words from each visit to the next.
    fn walk<const N: usize>(
        self,
        nests: &mut Nests,
        first: Cursor,
        direction: Direction,
        count: i32,
        state: [Val; N],
        mut visit: impl FnMut(&mut Nests, Cursor, [Val; N]) -> [Val; N],
    ) -> [Val; N] {
        if self.is_in_memory(nests) && count > if nests.style.compact { 1 } else { LONGEST_UNROLLED } {
            return self.walk_in_loop(nests, first, direction, count, state, visit);
        }
        let step = if direction.backward { -1 } else { 1 };
        (0..count).fold(state, |state, index| visit(nests, first.moved(direction.axis, index * step), state))
    }

    fn walk_in_loop<const N: usize>(
        self,
        nests: &mut Nests,
        first: Cursor,
        direction: Direction,
        count: i32,
        state: [Val; N],
        mut visit: impl FnMut(&mut Nests, Cursor, [Val; N]) -> [Val; N],
    ) -> [Val; N] {
        let (stride, lir) = (nests.layout(self.allowed).strides[direction.axis], &mut nests.lir);
        let variables = [(); N].map(|()| lir.variable(Kind::Int, Unit::Vector, Range::of(Storage::U32)));
        let set = |lir: &mut Builder, state: [Val; N]| (0..N).for_each(|i| lir.set(variables[i], state[i]));
        set(lir, state);
        let (count, start) = (lir.int(count.into()), first.index.unwrap_or_else(|| lir.int(0)));
        lir.begin_repeat(count, true);
        let index =
            lir.induction(start, if direction.backward { -stride } else { stride }, Range::of(Storage::I32));
        let state = variables.map(|variable| lir.get(variable));
        let state = visit(nests, Cursor { index: Some(index), ..first }, state);
        set(&mut nests.lir, state);
        nests.lir.end();
        variables.map(|variable| nests.lir.get(variable))
    }
}
