//! Moves tables between the controller and the PEs, a word at a time where entries are narrower.

use ir::{Axis, Range, Storage};
use kernel::graph::{Addressing, Grid, KernelBuilder, Node, View, WORD_BYTES};
use kernel::lower::Call;
use lir::{Place, Unit, Val};
use plan::{Point, Reach};

use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// An image and a table that have the same entries in reading order, and the same storage.
#[derive(Clone, Copy)]
struct Exchange {
    image: Addressing,
    table: Addressing,
    /// Whether the entries go from the image to the table.
    collects: bool,
}

impl Geometry {
    /// Turns an image into a table, or a table into an image. These are the image's blocks.
    pub fn reshape(&self, builder: &mut KernelBuilder, call: &Call) -> Node {
        let (source, result) = (call.operands[0], call.result_grid());
        if result.unit == Unit::Scalar {
            let table = call.home(builder);
            self.collect(builder, source, table, result.extent.x);
            return builder.load(result, table, call.range);
        }
        let table = stored_as(builder, call.grid, source, call.storage());
        let image = builder.allocate_in_memory(result, call.storage(), Reach::default());
        self.exchange(builder, [image, table], call.grid.extent.x, false);
        builder.note(format!("a table of {} elements is shared out among the PEs", call.grid.extent.x));
        builder.load(result, image, call.range)
    }

    /// Moves the first `length` pixels of an image to a table in the controller.
    pub fn collect(&self, builder: &mut KernelBuilder, image: Node, table: View, length: i32) {
        let image = stored_as(builder, self.pixels(), image, builder.views[table].storage);
        self.exchange(builder, [image, table], length, true);
        builder.note(format!("a table of {length} elements is read from the PEs by the global OR"));
    }

    fn exchange(&self, builder: &mut KernelBuilder, views: [View; 2], length: i32, collects: bool) {
        let [image, table] = views.map(|view| builder.layout(view));
        let (exchange, rows) = (Exchange { image, table, collects }, length / self.size.x);
        if rows > 0 {
            let each_row = Repetition::new(rows, i32::MAX).in_order();
            each_row.each(builder, |builder, y| self.move_row(builder, exchange, y, self.size.x));
        }
        let last = builder.lir.int(rows.into());
        self.move_row(builder, exchange, last, length % self.size.x);
    }

    /// Moves the first `cells` of a row. Each PE that has some takes its turn for one word, and then for the next.
    fn move_row(&self, builder: &mut KernelBuilder, exchange: Exchange, y: Val, cells: i32) {
        let Exchange { image, table, collects } = exchange;
        let (bytes, whole) = (image.strides.x, cells / self.block.x);
        let (run, row) = (self.block.x * bytes, self.size.x * bytes);
        for (first, holders, cells) in [(0, whole, self.block.x), (whole, 1, cells % self.block.x)] {
            if holders * cells == 0 {
                continue;
            }
            let in_words = [cells * bytes, run, row, image.strides.y, image.offset, table.offset]
                .iter()
                .all(|it| it % WORD_BYTES == 0);
            let piece = if in_words { Storage::U32 } else { unsigned(bytes) };
            let lir = &mut builder.lir;
            let (holder_row, line) =
                (lir.div(y, i64::from(self.block.y)), lir.rem(y, i64::from(self.block.y)));
            let [column, own_row] = Axis::BOTH.map(|axis| self.index(lir, axis));
            let (is_in_row, column) = (lir.eq(own_row, holder_row), lir.sub(column, i64::from(first)));
            // A PE's turn comes when the controller is at this offset into the row.
            let turn = lir.mul(column, i64::from(run));
            let turn = lir.select(is_in_row, turn, -1);
            let (line, start) = (lir.mul(line, i64::from(image.strides.y)), lir.mul(y, i64::from(row)));
            let turns = Repetition::new(holders, 3).step(run);
            let pieces = Repetition::new(cells * bytes / piece.bytes() as i32, i32::MAX);
            pieces.step(piece.bytes() as i32).in_order().each(builder, |builder, within| {
                let lir = &mut builder.lir;
                let (own, start) =
                    (image.place(Point::ZERO, Some(lir.add(line, within))), lir.add(start, within));
                let held = [lir.load(own, piece)];
                let [held] = turns.fold(builder, held, Range::of(piece), |builder, offset, [held]| {
                    let lir = &mut builder.lir;
                    let is_due = lir.eq(turn, offset);
                    let entry =
                        table.place(Point::new(first * self.block.x, 0), Some(lir.add(start, offset)));
                    if collects {
                        let word = lir.any_lane(*held, Some(is_due));
                        lir.store(entry, piece, word, None);
                    } else {
                        let word = lir.load(entry, piece);
                        *held = lir.select(is_due, word, *held);
                    }
                });
                if !collects {
                    builder.lir.store(own, piece, held, None);
                }
            });
        }
    }
}

fn unsigned(bytes: i32) -> Storage {
    if bytes == 1 { Storage::U8 } else { Storage::U16 }
}

/// A view in memory that holds a node in this storage, ready to be read.
fn stored_as(builder: &mut KernelBuilder, grid: Grid, node: Node, storage: Storage) -> View {
    let suits = |view: &View| {
        let info = &builder.views[*view];
        info.storage == storage && info.layout().is_some_and(|it| it.strides.x == storage.bytes() as i32)
    };
    let view = builder.stored_view(node).filter(suits).unwrap_or_else(|| {
        let view = builder.allocate_in_memory(grid, storage, Reach::default());
        builder.copy(grid, node, view);
        view
    });
    builder.flush();
    view
}

/// Copies a table to every PE.
pub fn broadcast(builder: &mut KernelBuilder, grid: Grid, table: Node) -> Node {
    /// Shorter tables are not worth a second loop.
    const SHORTEST_IN_PARTS: i32 = 64;
    builder.note(format!("a table of {} elements is copied to the vector unit", grid.extent.x));
    let range = builder.graph[table].range;
    let storage = Storage::holding(builder.graph[table].kind, range);
    let view = builder.allocate_in_memory(Grid { unit: Unit::Vector, ..grid }, storage, Reach::default());
    let (cell, length) = (storage.bytes() as i32, grid.extent.x);
    let source = builder.stored_view(table).filter(|&it| builder.views[it].storage == storage);
    // A kernel copies words only if they hold the whole table.
    let Some(source) = source.filter(|_| length >= SHORTEST_IN_PARTS && cell * length % WORD_BYTES != 0)
    else {
        return builder.copy(grid, table, view);
    };
    builder.flush();
    let [from, to] = [source, view].map(|view| builder.layout(view).place(Point::ZERO, None));
    let (words, left) = (cell * length / WORD_BYTES, cell * length % WORD_BYTES / cell);
    for (start, count, piece) in [(0, words, Storage::U32), (words * WORD_BYTES, left, unsigned(cell))] {
        Repetition::new(count, 2).brief().step(piece.bytes() as i32).each(builder, |builder, index| {
            let [from, to] =
                [from, to].map(|it| Place { index: Some(index), offset: it.offset + start, ..it });
            let word = builder.lir.load(from, piece);
            builder.lir.store(to, piece, word, None);
        });
    }
    builder.load(grid, view, range)
}
