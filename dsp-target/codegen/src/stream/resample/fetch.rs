//! Brings a tile's footprint in.
//!
//! Under any border rule, the rows in and around an image are *runs* that go down it, go up it or stay on one row. So
//! each run is one transfer, whose pitch is positive, negative or zero.

use std::ops::Range;

use ir::{Axis, Folding};
use kernel::graph::{Addressing, BorderRule, Counted, KernelBuilder, when};
use lir::{Builder, TransferInfo, TransferRows, Val};
use plan::Point;

use super::footprint::{Footprint, NARROW_MARGIN, Piece};
use crate::stream::borders::{self, BorderedBuffer};
use crate::stream::buffers::TileBuffer;
use crate::stream::shape::{TileShape, divide_up};
use crate::stream::{Tile, TilePass, copies};

/// Each run has code of its own. If there are more, the rows come in one at a time.
const MOST_RUNS: usize = 6;

/// Some of a footprint's rows. Row `i` is a copy of the source's row `first + i * step`.
struct Run {
    rows: Range<i64>,
    first: i64,
    step: i64,
}

impl Footprint {
    /// The runs of all the rows that the pass reads, if there are few.
    fn runs(&self) -> Option<Vec<Run>> {
        let (height, [mut row, last]) = (i64::from(self.size.y), self.rows.extent);
        let mut runs = Vec::new();
        while row <= last {
            let position = self.first_row + row * self.row_step;
            // The positions over which the source's row is `constant + slope * position`.
            let (stretch, line) = match (self.border.folding(height), self.border.constant()) {
                _ if (0..height).contains(&position) => (0..height, Some((0, 1))),
                (Some(Folding { period, turn }), _) => {
                    let start = position.div_euclid(period) * period;
                    match position - start < height {
                        true => (start..start + height.min(period), Some((-start, 1))),
                        false => (start + height..start + period, Some((start + turn, -1))),
                    }
                }
                (None, fill) if position < 0 => (i64::MIN / 2..0, fill.is_none().then_some((0, 0))),
                (None, fill) => (height..i64::MAX / 2, fill.is_none().then_some((height - 1, 0))),
            };
            let furthest = if self.row_step > 0 { stretch.end - 1 } else { stretch.start };
            let end = (row + (furthest - position) / self.row_step).min(last) + 1;
            runs.extend(line.map(|(constant, slope)| Run {
                rows: row..end,
                first: constant + slope * self.first_row,
                step: slope * self.row_step,
            }));
            if runs.len() > MOST_RUNS {
                return None;
            }
            row = end;
        }
        Some(runs)
    }

    /// The source's row for one of the footprint's, before the border rule.
    pub(super) fn source_row(&self, lir: &mut Builder, row: Val) -> Val {
        let down = lir.mul(row, self.row_step);
        lir.add(down, self.first_row)
    }

    /// The position at which a footprint starts, if it is not continued. It is a column of the source, unless the
    /// footprint is doubled.
    pub(super) fn first_column(&self, lir: &mut Builder, tile: Tile, extent: Point) -> Val {
        let (width, length) = (self.width(extent), i64::from(self.size.x));
        let first = self.columns.start(lir, tile.corner, extent);
        if self.is_doubled(extent) {
            let copy = lir.div(first, length);
            let start = lir.mul(copy, length);
            let latest = lir.add(start, length - width / 2);
            return lir.min(first, latest);
        }
        let lowest = match self.border.folding(length).filter(|_| self.overhang(Axis::X) > 0) {
            // A mirrored line is lowest at one of its ends, unless it passes the source's first column.
            Some(Folding { period, .. }) => {
                let ends = [first, lir.add(first, width - 1)];
                let [a, b] = ends.map(|end| borders::folded(lir, self.border, end, self.size.x));
                let [before, after] = ends.map(|end| lir.div(end, period));
                let (lower, stays) = (lir.min(a, b), lir.eq(before, after));
                lir.select(stays, lower, 0)
            }
            None => lir.max(first, 0),
        };
        lir.min(lowest, length - width)
    }

    /// The columns that come in for a tile, each with what its position adds to the source's column.
    fn pieces(&self, lir: &mut Builder, tile: Tile, shape: TileShape) -> Vec<(Val, Piece)> {
        if self.is_continued {
            let left = self.columns.position(lir, tile.corner.x, 0);
            return self
                .band_columns(shape, tile.band)
                .pieces
                .into_iter()
                .map(|piece| (left, piece))
                .collect();
        }
        let (left, width) = (self.first_column(lir, tile, shape.tile), self.width(shape.tile));
        if !self.is_doubled(shape.tile) {
            return vec![(left, Piece { to: 0, from: 0, count: width })];
        }
        let [first, second] = [0, width / 2].map(|to| Piece { to, from: 0, count: width / 2 });
        vec![(lir.rem(left, i64::from(self.size.x)), first), (lir.int(0), second)]
    }
}

impl TilePass<'_, '_, '_> {
    /// Starts the transfers of a footprint, and returns how many of them every tile has. Where there are more, a wait
    /// covers more than it must, which is safe.
    pub(in crate::stream) fn fetch_footprint(
        &mut self,
        tile: Tile,
        buffer: &TileBuffer,
        footprint: &Footprint,
        is_first: bool,
    ) -> u32 {
        let (slot, shape, is_backward) = (self.slot_start(buffer, tile), self.shape, self.is_backward());
        let (lir, &Footprint { source, rows, .. }) = (&mut self.builder.lir, footprint);
        let pieces = footprint.pieces(lir, tile, shape);
        let (top, pitch) = (rows.start(lir, tile.corner, shape.tile), footprint.pitch(shape.tile));
        let (count, shared) =
            (rows.count(shape.tile), if is_first { 0 } else { footprint.shared_rows(shape.tile) });
        let first = lir.add(top, if is_backward { 0 } else { shared });
        // Prefetching runs on past the last tile.
        let exists = match is_backward {
            true => lir.le(0, tile.corner.y),
            false => lir.lt(tile.corner.y, i64::from(shape.image.y)),
        };
        let count = lir.select(exists, count - shared, 0);
        let end = lir.add(first, count);

        let transfer = |lir: &mut Builder, [row, source_row, count]: [Val; 3], step: i64| {
            let pixel_bytes = i64::from(source.strides.x);
            let (down, below_top) = (lir.mul(source_row, i64::from(source.strides.y)), lir.sub(row, top));
            let below_top = lir.mul(below_top, pitch);
            for &(left, piece) in &pieces {
                let along = lir.mul(left, pixel_bytes);
                let ends = [lir.add(down, along), lir.add(slot, below_top)];
                let from = TransferRows {
                    object: source.object,
                    offset: source.offset.wrapping_add((piece.from * pixel_bytes) as i32),
                    pitch: source.strides.y.wrapping_mul(step as i32),
                };
                let offset = (footprint.padding() + piece.to * pixel_bytes) as i32;
                let to = TransferRows { object: buffer.object(), offset, pitch: pitch as i32 };
                let row_bytes = (piece.count * pixel_bytes) as i32;
                lir.transfer(TransferInfo { from, to, row_bytes }, ends[0], ends[1], count);
            }
        };
        let Some(runs) = footprint.runs() else {
            Counted::new(count).each(lir, |lir, number| {
                let (row, one) = (lir.add(first, number), lir.int(1));
                let position = footprint.source_row(lir, row);
                let source_row = borders::folded(lir, footprint.border, position, footprint.size.y);
                transfer(lir, [row, source_row, one], 0);
            });
            return 0;
        };
        let longest = runs.iter().map(|run| run.rows.end - run.rows.start).zip(0..).max();
        for (run, place) in runs.iter().zip(0..) {
            let (first, end) = (lir.max(first, run.rows.start), lir.min(end, run.rows.end));
            let (count, down) = (lir.sub(end, first), lir.mul(first, run.step));
            let source_row = lir.add(down, run.first);
            if longest.is_some_and(|(_, longest)| place == longest) {
                let count = lir.max(count, 0);
                transfer(lir, [first, source_row, count], run.step);
            } else {
                let has_rows = lir.lt(0, count);
                when(lir, has_rows, |lir| transfer(lir, [first, source_row, count], run.step));
            }
        }
        longest.map_or(0, |_| pieces.len() as u32)
    }

    /// Applies the border rule to the columns of a continued footprint that lie past the source's sides.
    pub(super) fn fill_margins(&mut self, tile: Tile, buffer: &TileBuffer, footprint: &Footprint) {
        let Some((sides, origin)) = footprint.band_columns(self.shape, tile.band).margins else { return };
        debug_assert!(footprint.border != BorderRule::Wrap, "the DMA wraps a row round");
        let (base, extent) = (self.slot_start(buffer, tile), self.shape.tile);
        let strides = Point::new(footprint.source.strides.x, footprint.pitch(extent) as i32);
        let mut channels: Vec<i32> = footprint.reads.iter().map(|read| read.channel).collect();
        channels.sort_unstable();
        channels.dedup();
        let (width, rows) = (footprint.size.x, footprint.rows.count(extent) as i32);
        let (narrow, wide): (Vec<_>, Vec<_>) =
            sides.into_iter().partition(|side| side.len() as i64 <= NARROW_MARGIN);
        for channel in channels {
            let offset = footprint.padding() as i32 + channel - origin * strides.x;
            let layout = Addressing { object: buffer.object(), offset, strides };
            let margins =
                BorderedBuffer { layout, base, storage: footprint.storage, border: footprint.border };
            margins.fill_columns(self.builder, &narrow, width, rows);
            wide.iter().for_each(|side| fill_by_rows(self.builder, margins, side.clone(), width, rows));
        }
    }
}

/// Fills a margin that repeats one column, or is one reflection of several.
fn fill_by_rows(
    builder: &mut KernelBuilder,
    margins: BorderedBuffer,
    side: Range<i32>,
    width: i32,
    rows: i32,
) {
    let BorderedBuffer { layout, base, storage, border } = margins;
    let (lanes, columns) = ((builder.costs.lanes() / storage.bytes()) as i32, side.len() as i32);
    let first = border.source(side.start, width).expect("it is no constant");
    let slope = if border == BorderRule::Nearest { 0 } else { -1 };
    let [from, to] = [slope, 1].map(|slope| {
        let strides = layout.strides.with(Axis::X, slope * layout.strides.x);
        builder.view_of(Addressing { strides, ..layout }, storage)
    });
    let batches = divide_up(rows, copies::longest_batch(builder).max(1));
    let (batch, lir) = (divide_up(rows, batches), &mut builder.lir);
    lir.set_lanes(lanes as u32);
    let (vectors, batches) = (lir.int(divide_up(columns, lanes).into()), lir.int(batches.into()));
    let lane = lir.each_lane(|lane| lane);
    let is_inside = lir.lt(lane, i64::from(columns));
    // The last batch and the last vector overlap those before.
    Counted::new(batches).from(0, batch).each(builder, |builder, top| {
        let top = builder.lir.min(top, i64::from(rows - batch));
        let down = builder.lir.mul(top, i64::from(layout.strides.y));
        let row_start = builder.lir.add(base, down);
        Counted::new(vectors).from(0, lanes).independent(true).each(builder, |builder, start| {
            let lir = &mut builder.lir;
            let start = lir.min(start, i64::from((columns - lanes).max(0)));
            let [source, target] = [(first, slope), (side.start, 1)].map(|(first, slope)| {
                let along = lir.mul(start, i64::from(slope * layout.strides.x));
                let along = lir.add(along, i64::from(first * layout.strides.x));
                Some(lir.add(row_start, along))
            });
            let cells = (0..batch).map(|row| Point::new(0, row));
            for (cell, pixels) in
                Vec::from_iter(cells.map(|cell| (cell, builder.read_cell(from, cell, source))))
            {
                builder.write_cell(to, cell, target, pixels, Some(is_inside));
            }
        });
    });
}
