//! Applies a border rule to the cells of a buffer that lie outside the image: first the columns, then the rows.

use std::ops::Range;

use ir::{Axis, Folding, Storage};
use kernel::graph::{Addressing, BorderRule, Counted, KernelBuilder, Node, View, WORD_BYTES};
use lir::{Builder, Place, Val};
use plan::{Point, Span};

use super::buffers::TileBuffer;
use super::running::Summed;
use super::{Tile, TilePass, copies};

/// More columns than this are filled by a loop.
const MOST_UNROLLED: usize = 4;

/// A buffer, and the rule for it.
#[derive(Clone, Copy)]
pub(super) struct BorderedBuffer {
    pub layout: Addressing,
    pub base: Val,
    pub storage: Storage,
    pub border: BorderRule,
}

impl TilePass<'_, '_, '_> {
    pub(super) fn apply_borders(&mut self, tile: Tile, buffer: &TileBuffer, view: View, padded: Node) {
        let graph = &self.builder.graph;
        let (_, border, reach) = graph.unpadded(padded);
        let base = self.builder.views[view].base.expect("a buffer has a base");
        let margins =
            BorderedBuffer { layout: self.builder.layout(view), base, storage: buffer.storage, border };
        let (outer_origin, outer_lanes) = (self.builder.lir.origin(), self.builder.lir.lanes());
        self.builder.lir.set_origin(graph[padded].origin);
        let within = |span: Span, halo: i32| Span { low: span.low.max(-halo), high: span.high.min(halo) };
        self.fill_columns(tile, margins, within(reach.x, buffer.halo.x), buffer.halo.y);
        // An image that wraps round and is cut into strips comes in with the rows of the other edge.
        if margins.border != BorderRule::Wrap || self.shape.strips() == 1 {
            let (Span { low, high }, height) = (within(reach.y, buffer.halo.y), self.shape.image.y);
            self.fill_rows(tile, margins, [low..0, height..height + high], buffer.halo);
        }
        self.builder.lir.set_origin(outer_origin);
        self.builder.lir.set_lanes(outer_lanes);
    }

    /// Fills the rows above those that the border rule defines with a value in the image's range.
    pub(super) fn clear_above(&mut self, tile: Tile, buffer: &TileBuffer, Summed { range, rows }: Summed) {
        // Unless a later stage has added to the halo, no sum starts there.
        if buffer.halo.y <= rows.high.max(-rows.low) {
            return;
        }
        let (layout, base) = (self.shape.layout(buffer), self.slot_start(buffer, tile));
        let (border, outer_lanes) =
            (BorderRule::Constant(self.builder.lir.int(range.min)), self.builder.lir.lanes());
        let margins = BorderedBuffer { layout, base, storage: buffer.storage, border };
        self.fill_rows(tile, margins, std::iter::once(-buffer.halo.y..rows.low), buffer.halo);
        self.builder.lir.set_lanes(outer_lanes);
    }

    fn fill_columns(&mut self, tile: Tile, margins: BorderedBuffer, span: Span, halo: i32) {
        let (band, width) = (tile.band, self.shape.image.x);
        let sides =
            [(span.low..0, band.start == 0), (width..width + span.high, band.start + band.width == width)];
        let sides = sides.map(|(side, is_edge)| if is_edge { side } else { 0..0 });
        let offset = margins.layout.place(Point::new(-band.start, -halo), None).offset;
        let margins = BorderedBuffer { layout: Addressing { offset, ..margins.layout }, ..margins };
        margins.fill_columns(self.builder, &sides, width, self.shape.tile.y + 2 * halo);
    }

    /// Fills the rows above or below the image, as far as the buffer holds them.
    fn fill_rows(
        &mut self,
        tile: Tile,
        margins: BorderedBuffer,
        runs: impl IntoIterator<Item = Range<i32>>,
        halo: Point,
    ) {
        let (height, top) = (self.shape.image.y, tile.corner.y);
        let columns = -halo.x..tile.band.width + halo.x;
        let costs = self.builder.costs;
        let lanes = (costs.lanes() / margins.storage.bytes()).max(costs.word_lanes());
        let (strides, lir) = (margins.layout.strides, &mut self.builder.lir);
        lir.set_lanes(lanes);
        let outwards = |rows: Range<i32>| match rows.start {
            ..0 => (rows.end - 1, -1, lir.sub(i64::from(halo.y + rows.end), top), rows.len()),
            start => (start, 1, lir.add(top, i64::from(self.shape.tile.y + halo.y - start)), rows.len()),
        };
        for (first, step, room, most) in runs.into_iter().map(outwards).collect::<Vec<_>>() {
            let count = lir.max(room, 0);
            let count = lir.min(count, most as i64);
            Counted::new(count).from(first, step).each(lir, |lir, row| {
                let start = |lir: &mut Builder, row: Val| {
                    let row = lir.sub(row, top);
                    let bytes = lir.mul(row, i64::from(strides.y));
                    lir.add(bytes, margins.base)
                };
                let (from, to) =
                    (margins.source(lir, row, height).map(|row| start(lir, row)), start(lir, row));
                let vectors = lir.int((columns.len() as u32).div_ceil(lanes).into());
                let last_start = (columns.len() as i64 - i64::from(lanes)).max(0);
                let lane = lir.each_lane(|lane| lane);
                let inside = lir.lt(lane, columns.len() as i64);
                Counted::new(vectors).from(0, lanes as i32).independent(true).each(lir, |lir, column| {
                    let column = lir.min(column, last_start);
                    let along = lir.mul(column, i64::from(strides.x));
                    let place = |lir: &mut Builder, start: Val| -> Place {
                        margins
                            .layout
                            .place(Point::along(Axis::X, columns.start), Some(lir.add(start, along)))
                    };
                    let source = from.map(|from| place(lir, from));
                    let value = margins.read(lir, source);
                    let place = place(lir, to);
                    lir.store(place, margins.storage, value, Some(inside));
                });
            });
        }
    }
}

impl BorderedBuffer {
    /// Fills some columns on each side of an image, in the first `rows` rows of the layout.
    pub fn fill_columns(self, builder: &mut KernelBuilder, sides: &[Range<i32>], width: i32, rows: i32) {
        let sides: Vec<Range<i32>> = sides.iter().filter(|side| !side.is_empty()).cloned().collect();
        if sides.is_empty() {
            return;
        }
        let (lanes, batch) = (builder.costs.word_lanes(), copies::longest_batch(builder));
        let (strides, lir) = (self.layout.strides, &mut builder.lir);
        lir.set_lanes(lanes);
        // Rows that lie an odd number of words apart are in different banks.
        let is_spread = |&spacing: &i32| {
            spacing * strides.y % (2 * WORD_BYTES) == WORD_BYTES && spacing * lanes as i32 <= rows
        };
        let spacing = [1, 2, 4].into_iter().find(is_spread).unwrap_or(1);
        let down =
            lir.each_lane(|lane| (lane * i64::from(spacing)).min((rows - 1).into()) * i64::from(strides.y));
        // With one row the index is a scalar, whose lanes would run along that row.
        let first_lane = (rows == 1).then(|| {
            let lane = lir.each_lane(|lane| lane);
            lir.eq(lane, 0)
        });
        let together = spacing * lanes as i32;
        let (vectors, last_start) = ((rows + together - 1) / together, (rows - together).max(0));
        let fill = |lir: &mut Builder, columns: &[Val]| {
            let is_short = columns.len() as i32 * spacing * vectors <= batch;
            let starts = (0..if is_short { vectors } else { 1 }).map(|it| (it * together).min(last_start));
            let rows: Vec<i32> = starts.flat_map(|start| start..start + spacing).collect();
            let cells: Vec<(Val, i32)> =
                columns.iter().flat_map(|&column| rows.iter().map(move |&row| (column, row))).collect();
            let vectors = lir.int(if is_short { 1 } else { vectors.into() });
            Counted::new(vectors).from(0, together).independent(true).each(lir, |lir, row| {
                // The last vector overlaps the one before, and so stays inside the buffer.
                let row = lir.min(row, i64::from(last_start));
                let start = lir.mul(row, i64::from(strides.y));
                let start = lir.add(start, self.base);
                let start = lir.add(down, start);
                let place = |lir: &mut Builder, (column, row): (Val, i32)| {
                    let along = lir.mul(column, i64::from(strides.x));
                    self.layout.place(Point::new(0, row), Some(lir.add(start, along)))
                };
                let read = |&(column, row): &(Val, i32)| {
                    let source = self.source(lir, column, width).map(|source| place(lir, (source, row)));
                    self.read(lir, source)
                };
                for (&cell, value) in cells.iter().zip(cells.iter().map(read).collect::<Vec<_>>()) {
                    let place = place(lir, cell);
                    lir.store(place, self.storage, value, first_lane);
                }
            });
        };
        if sides.iter().map(Range::len).sum::<usize>() <= 2 * MOST_UNROLLED {
            let columns: Vec<Val> = sides.into_iter().flatten().map(|x| lir.int(x.into())).collect();
            return fill(lir, &columns);
        }
        for side in sides {
            let count = lir.int(side.len() as i64);
            Counted::new(count).from(side.start, 1).each(lir, |lir, column| fill(lir, &[column]));
        }
    }

    fn read(self, lir: &mut Builder, source: Result<Place, Val>) -> Val {
        source.map_or_else(|fill| fill, |place| lir.load(place, self.storage))
    }

    /// Maps a position outside a line to one inside it, or to the fill value.
    fn source(self, lir: &mut Builder, position: Val, length: i32) -> Result<Val, Val> {
        self.border.constant().map_or_else(|| Ok(folded(lir, self.border, position, length)), Err)
    }
}

/// The position inside a line that stands for any other. Under a constant border it is the nearest.
pub(super) fn folded(lir: &mut Builder, border: BorderRule, position: Val, length: i32) -> Val {
    let length = i64::from(length);
    let Folding { period, turn } = match (border, border.folding(length)) {
        (BorderRule::Wrap, _) => return lir.rem(position, length),
        (_, Some(folding)) => folding,
        (_, None) => {
            let raised = lir.max(position, 0);
            return lir.min(raised, length - 1);
        }
    };
    let range = lir.range(position);
    let position = match range {
        _ if range.min >= 0 && range.max < period => position,
        _ if range.max < 0 && range.min >= -period => lir.add(position, period),
        _ => lir.rem(position, period),
    };
    let returning = lir.sub(turn, position);
    lir.min(position, returning)
}
