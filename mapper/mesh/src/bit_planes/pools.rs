//! Pooled bit planes: four PEs of a row trade bytes, so that each word is 32 pixels of one row.
//!
//! A word of 8 × 4 pixels needs four operations to shift along its rows, and two to shift down. A pooled word needs two
//! and none. Its neighbours are further away, but the links have the time.
//!
//! ```text
//! PEs of an even row:  rows 0-1 │ rows 2-3 │ rows 4-5 │ rows 6-7
//! PEs of an odd row:   rows 6-7 │ rows 4-5 │ rows 2-3 │ rows 0-1     so that the next rows are always one hop away
//! ```

use ir::{Axis, Range, Storage};
use kernel::graph::{Grid, KernelBuilder, Node, WORD_BYTES};
use lir::{Builder, Place, Role, Unit, Val};
use plan::Point;

use crate::geometry::Geometry;

/// The PEs in a pool: one for each byte of a word.
const POOL: i32 = WORD_BYTES;

impl Geometry {
    /// The grid of a pooled bit plane, if the blocks and the array suit one.
    pub fn pooled_words(&self) -> Option<Grid> {
        let words = self
            .words()
            .filter(|it| it.lanes == Point::new(8, POOL) && it.extent.x == 1 && it.fits_registers())?;
        let fits = self.array.x % POOL == 0
            && self.array.y % 2 == 0
            && !self.is_ragged(Axis::X)
            && !self.is_ragged(Axis::Y);
        fits.then_some(Grid { lanes: Point::new(8 * POOL, 1), pool: POOL, ..words })
    }
}

/// A bit plane on another grid, of which at most one is pooled.
pub fn regrid(builder: &mut KernelBuilder, bits: Node, [from, to]: [Grid; 2]) -> Node {
    let is_plain =
        |word: Val| builder.lir.function().integer(word).is_some_and(|it| it == 0 || it == to.all_lanes());
    if from == to || builder.as_uniform(bits).is_some_and(is_plain) {
        return bits;
    }
    builder.note(format!("{POOL} PEs trade bytes, so that a word of a bit plane is part of one row"));
    let stored = builder.store(from, bits);
    builder.flush();
    let (view, seat) = (
        builder.graph[stored].expr.view().expect("a stored node is a load"),
        Seat::new(&mut builder.lir, if to.pool > 1 { to } else { from }),
    );
    let trade = |cell: Point| {
        let word = builder.read_cell(view, cell, None);
        Some(seat.trade(&mut builder.lir, word, to.pool > 1))
    };
    let words = from.extent.points().map(trade).collect();
    let view = builder.view_of_values(to, Storage::U32, words);
    builder.load(to, view, Range::new(0, to.all_lanes()))
}

/// The value in the PE that holds the next higher or lower words along an axis. The last takes `edge`, or wraps round.
pub fn hop(lir: &mut Builder, grid: Grid, value: Val, axis: Axis, higher: bool, edge: Option<Val>) -> Val {
    if grid.pool == 1 {
        return lir.neighbour(value, axis, higher, edge);
    }
    let seat = Seat::new(lir, grid);
    if axis == Axis::X {
        let shared = edge.filter(|&edge| lir.unit(edge) == Unit::Scalar);
        let columns = i64::from(grid.image.x / 8);
        let is_inner = edge.filter(|_| shared.is_none()).map(|_| match higher {
            true => lir.lt(seat.column, columns - i64::from(POOL)),
            false => lir.le(i64::from(POOL), seat.column),
        });
        let moved = (0..POOL).fold(value, |value, _| lir.neighbour(value, axis, higher, shared));
        return is_inner.zip(edge).map_or(moved, |(is_inner, edge)| lir.select(is_inner, moved, edge));
    }
    let beyond_the_pool = lir.neighbour(value, axis, higher, edge);
    [true, false].into_iter().fold(beyond_the_pool, |other, is_east| {
        // The seats of the even rows count from 0, and those of the odd rows from `POOL`.
        let first = i64::from(if is_east == higher { 0 } else { POOL } + i32::from(!is_east));
        let further = lir.sub(seat.in_two_rows, first);
        let further = lir.and(further, i64::from(u32::MAX));
        let is_beside = lir.lt(further, i64::from(POOL) - 1);
        let beside = lir.neighbour(value, Axis::X, is_east, None);
        lir.select(is_beside, beside, other)
    })
}

/// Where each PE sits.
#[derive(Clone, Copy)]
struct Seat {
    column: Val,
    in_pool: Val,
    /// 1 in the odd rows.
    parity: Val,
    in_two_rows: Val,
}

impl Seat {
    fn new(lir: &mut Builder, grid: Grid) -> Self {
        let column = lir.lane_index(Axis::X, (grid.image.x / 8) as u32);
        let row = lir.lane_index(Axis::Y, (grid.image.y / (grid.extent.y * POOL)) as u32);
        let (in_pool, parity) = (lir.rem(column, i64::from(POOL)), lir.rem(row, 2));
        let skipped = lir.mul(parity, i64::from(POOL));
        Self { column, in_pool, parity, in_two_rows: lir.add(skipped, in_pool) }
    }

    /// Transposes the pool's words as a square of bytes. Each PE stores the words of all its neighbours that can be
    /// in its pool, and loads a byte from each that is.
    fn trade(self, lir: &mut Builder, word: Val, is_pooling: bool) -> Val {
        let object = lir.object(Unit::Vector, ((2 * POOL - 1) * WORD_BYTES) as u64, Role::Scratch);
        let slot = |distance: i32, index| Place { object, index, offset: (POOL - 1 + distance) * WORD_BYTES };
        lir.store(slot(0, None), Storage::U32, word, None);
        for sign in [1, -1] {
            (1..POOL).fold(word, |word, distance| {
                let word = lir.neighbour(word, Axis::X, sign > 0, None);
                lir.store(slot(sign * distance, None), Storage::U32, word, None);
                word
            });
        }
        let (back, zero) = (lir.mul(self.in_pool, -i64::from(WORD_BYTES)), lir.int(0));
        let turn = lir.mul(self.parity, i64::from(POOL) - 1);
        let own_rows = lir.xor(self.in_pool, turn);
        let start = lir.add(back, if is_pooling { own_rows } else { self.in_pool });
        (0..POOL).fold(zero, |word, byte| {
            // The rows of this byte went to the seat at the other end, if the row of PEs is odd.
            let further = if is_pooling { 0 } else { (POOL - 1 - 2 * byte) * WORD_BYTES };
            let further = lir.mul(self.parity, i64::from(further));
            let index = lir.add(further, start);
            let part = lir.load(slot(byte, Some(index)), Storage::U8);
            let part = lir.mul(part, 1 << (8 * byte));
            lir.add(word, part)
        })
    }
}
