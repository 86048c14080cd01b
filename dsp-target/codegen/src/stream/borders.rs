//! Applies a border rule to the cells of a buffer that lie outside the image: first the columns, then the rows.

use std::ops::Range;

use ir::{Axis, Folding, Storage};
use kernel::graph::{Addressing, BorderRule, Counted, Grid, KernelBuilder, Node, OFFSETS, View, WORD_BYTES};
use kernel::layer::stepping;
use lir::{Builder, Place, Val};
use plan::{Point, Span};
use rustc_hash::FxHashMap;

use super::buffers::TileBuffer;
use super::lines::{self, Lines};
use super::running::Summed;
use super::shape::divide_up;
use super::{Tile, TilePass, copies};

/// Up to this many columns are filled down the rows, by indexed accesses. More are filled along each row.
const FEW_COLUMNS: usize = 16;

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
        let sides = BorderedBuffer {
            border: buffer.neutral.map_or(border, |it| BorderRule::Constant(self.builder.lir.constant(it))),
            ..margins
        };
        // No transfer touches the margins of an input, so a constant stays there.
        let is_alone =
            buffer.lines.map_or(buffer.halo.y == 0 && buffer.start.is_none(), |lines| lines.history == 0);
        let stays = sides.border.constant().is_some() && buffer.comes_in() && is_alone;
        let tiles = Span { low: 0, high: if stays { self.shape.ahead } else { i32::MAX } };
        self.in_tiles(tile, tiles, |pass| {
            pass.fill_columns(
                tile,
                sides,
                within(reach.x, buffer.halo.x),
                buffer.fresh_rows(pass.shape.tile.y),
            );
        });
        let (Span { low, high }, height) = (within(reach.y, buffer.halo.y), self.shape.image.y);
        if let Some(lines) = buffer.lines {
            self.fill_lines(tile, buffer, margins, lines);
        } else if margins.border != BorderRule::Wrap || self.shape.strips() == 1 {
            // An image that wraps round and is cut into strips comes in with the rows of the other edge.
            self.fill_halo(tile, buffer, margins, [low..0, height..height + high]);
        }
        self.builder.lir.set_origin(outer_origin);
        self.builder.lir.set_lanes(outer_lanes);
    }

    /// Fills the rows above those that the border rule defines with a value in the image's range.
    pub(super) fn clear_above(&mut self, tile: Tile, buffer: &TileBuffer, Summed { range, rows }: Summed) {
        // Unless a later stage has added to the halo, no sum starts there.
        if buffer.lines.is_none() && buffer.halo.y <= rows.high.max(-rows.low) {
            return;
        }
        let (layout, base) = (self.shape.layout(buffer), self.slot_start(buffer, tile));
        let (border, outer_lanes) =
            (BorderRule::Constant(self.builder.lir.int(range.min)), self.builder.lir.lanes());
        let margins = BorderedBuffer { layout, base, storage: buffer.storage, border };
        if let Some(lines) = buffer.lines {
            let defined = lines.border.low.min(buffer.outside.y.low);
            let number = self.shape.arrival(lines, self.last_for_top(buffer, lines));
            let oldest = (number - self.shape.early_tiles()) * self.shape.tile.y + lines.lead - lines.history;
            self.fill_once(tile, buffer, margins, number, oldest..defined);
        } else {
            self.fill_halo(tile, buffer, margins, std::iter::once(-buffer.halo.y..rows.low));
        }
        self.builder.lir.set_lanes(outer_lanes);
    }

    fn fill_columns(&mut self, tile: Tile, margins: BorderedBuffer, span: Span, rows: Range<i32>) {
        let (band, width) = (tile.band, self.shape.image.x);
        let sides =
            [(span.low..0, band.start == 0), (width..width + span.high, band.start + band.width == width)];
        let sides = sides.map(|(side, is_edge)| if is_edge { side } else { 0..0 });
        let offset = margins.layout.place(Point::new(-band.start, rows.start), None).offset;
        let margins = BorderedBuffer { layout: Addressing { offset, ..margins.layout }, ..margins };
        let is_dense = margins.layout.strides.x == margins.storage.bytes() as i32;
        if self.kernel.grid.channels > 1 {
            let row = band.start - self.shape.margin..band.start - self.shape.margin + self.shape.pitch;
            margins.fill_pixels(self.builder, &sides, self.kernel.grid, row, rows.len() as i32);
        } else if sides.iter().map(Range::len).sum::<usize>() > FEW_COLUMNS
            && is_dense
            && margins.border != BorderRule::Wrap
        {
            margins.fill_along_rows(self.builder, &sides, band.start..width, rows.len() as i32);
        } else {
            margins.fill_columns(self.builder, &sides, width, rows.len() as i32);
        }
    }

    /// The last row that a line buffer must have before the rows above the image are filled.
    fn last_for_top(&self, buffer: &TileBuffer, lines: Lines) -> i32 {
        let rule = buffer.padded.map(|padded| self.builder.graph.unpadded(padded).1);
        rule.map_or(buffer.outside.y.low, |rule| lines::reflected(rule, -lines.border.low))
    }

    /// Fills each row of a line buffer outside the image once.
    fn fill_lines(&mut self, tile: Tile, buffer: &TileBuffer, margins: BorderedBuffer, lines: Lines) {
        let number = self.shape.arrival(lines, self.last_for_top(buffer, lines));
        self.fill_once(tile, buffer, margins, number, lines.border.low..0);
        let (height, fresh) = (self.shape.image.y, buffer.fresh_rows(self.shape.tile.y));
        let below = height..height + lines.border.high;
        if below.is_empty() {
            return;
        }
        let [low, high] = [below.start, below.end - 1].map(|row| self.shape.arrival(lines, row));
        if low == high {
            return self.fill_once(tile, buffer, margins, low, below);
        }
        self.in_tiles(tile, Span { low, high }, |pass| {
            let lir = &mut pass.builder.lir;
            let [first, end] = [fresh.start, fresh.end].map(|row| {
                let row = lir.add(tile.corner.y, i64::from(row));
                let row = lir.max(row, i64::from(below.start));
                lir.min(row, i64::from(below.end))
            });
            let count = lir.sub(end, first);
            let count = lir.max(count, 0);
            pass.fill_rows(tile, buffer, margins, (first, 1), count);
        });
    }

    fn fill_once(
        &mut self,
        tile: Tile,
        buffer: &TileBuffer,
        margins: BorderedBuffer,
        number: i32,
        rows: Range<i32>,
    ) {
        if !rows.is_empty() {
            let [first, count] = [rows.start, rows.len() as i32].map(|it| self.builder.lir.int(it.into()));
            self.in_tiles(tile, Span::at(number), |pass| {
                pass.fill_rows(tile, buffer, margins, (first, 1), count)
            });
        }
    }

    /// Fills the rows above or below the image, as far as a buffer with a halo holds them.
    fn fill_halo(
        &mut self,
        tile: Tile,
        buffer: &TileBuffer,
        margins: BorderedBuffer,
        runs: impl IntoIterator<Item = Range<i32>>,
    ) {
        let (top, halo, lir) = (tile.corner.y, buffer.halo.y, &mut self.builder.lir);
        let outwards = |rows: Range<i32>| match rows.start {
            ..0 => (rows.end - 1, -1, lir.sub(i64::from(halo + rows.end), top), rows.len()),
            start => (start, 1, lir.add(top, i64::from(self.shape.tile.y + halo - start)), rows.len()),
        };
        for (first, step, room, most) in runs.into_iter().map(outwards).collect::<Vec<_>>() {
            let lir = &mut self.builder.lir;
            let (first, count) = (lir.int(first.into()), lir.max(room, 0));
            let count = lir.min(count, most as i64);
            self.fill_rows(tile, buffer, margins, (first, step), count);
        }
    }

    /// Fills `count` rows of the image, each a step after the one before.
    fn fill_rows(
        &mut self,
        tile: Tile,
        buffer: &TileBuffer,
        margins: BorderedBuffer,
        (first, step): (Val, i32),
        count: Val,
    ) {
        let (columns, costs) = (-buffer.halo.x..tile.band.width + buffer.halo.x, self.builder.costs);
        let lanes = (costs.lanes() / margins.storage.bytes()).max(costs.word_lanes());
        let (length, batch) = (columns.len() as i32, copies::longest_batch(self.builder));
        let (vectors, last_start) = (divide_up(length, lanes as i32), (length - lanes as i32).max(0));
        self.builder.lir.set_lanes(lanes);
        Counted::new(count).from(0, step).independent(true).each(self, |pass, passed| {
            let row = pass.builder.lir.add(first, passed);
            let source = margins.source(&mut pass.builder.lir, row, pass.shape.image.y);
            let mut start = |row: Val| {
                let row = pass.builder.lir.sub(row, tile.corner.y);
                pass.row_start(buffer, tile, row)
            };
            let (from, to, lir) = (source.map(&mut start), start(row), &mut pass.builder.lir);
            let lane = lir.each_lane(|lane| lane);
            let (inside, stride) = (lir.lt(lane, i64::from(length)), margins.layout.strides.x);
            let copy = |lir: &mut Builder, along: Val, starts: &[i32]| {
                let place = |lir: &mut Builder, row: Val, start: i32| -> Place {
                    margins
                        .layout
                        .place(Point::along(Axis::X, columns.start + start), Some(lir.add(row, along)))
                };
                let read = |&start: &i32| {
                    let source = from.map(|from| place(lir, from, start));
                    margins.read(lir, source)
                };
                for (&start, value) in starts.iter().zip(starts.iter().map(read).collect::<Vec<_>>()) {
                    let place = place(lir, to, start);
                    lir.store(place, margins.storage, value, Some(inside));
                }
            };
            let looped = if vectors > batch { vectors - 1 } else { 0 };
            let (turns, zero) = (lir.int(looped.into()), lir.int(0));
            Counted::new(turns)
                .from(0, lanes as i32 * stride)
                .independent(true)
                .each(lir, |lir, along| copy(lir, along, &[0]));
            // The last vector overlaps the one before.
            copy(
                lir,
                zero,
                &Vec::from_iter((looped..vectors).map(|vector| (vector * lanes as i32).min(last_start))),
            );
        });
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
        // With one row the index would be a scalar, and a whole vector along that row could meet the next one's transfer.
        let down = lir.each_lane(|lane| match rows {
            1 => lane.min(1) * i64::from(strides.x),
            _ => (lane * i64::from(spacing)).min((rows - 1).into()) * i64::from(strides.y),
        });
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
                let mut loaded = FxHashMap::default();
                let read = |&(column, row): &(Val, i32)| {
                    let source = self.source(lir, column, width);
                    *loaded.entry((source, row)).or_insert_with(|| {
                        let source = source.map(|source| place(lir, (source, row)));
                        self.read(lir, source)
                    })
                };
                for (&cell, value) in cells.iter().zip(cells.iter().map(read).collect::<Vec<_>>()) {
                    let place = place(lir, cell);
                    lir.store(place, self.storage, value, first_lane);
                }
            });
        };
        if sides.iter().map(Range::len).sum::<usize>() <= FEW_COLUMNS {
            let columns: Vec<Val> = sides.into_iter().flatten().map(|x| lir.int(x.into())).collect();
            return fill(lir, &columns);
        }
        for side in sides {
            let count = lir.int(side.len() as i64);
            Counted::new(count).from(side.start, 1).each(lir, |lir, column| fill(lir, &[column]));
        }
    }

    /// The same by a shuffle for each vector of a row. The layout has the columns `inside` of the image, up to its last.
    fn fill_along_rows(
        self,
        builder: &mut KernelBuilder,
        sides: &[Range<i32>],
        inside: Range<i32>,
        rows: i32,
    ) {
        let lanes = (builder.costs.lanes() / self.storage.bytes()).max(builder.costs.word_lanes()) as i32;
        let (lir, border) = (&mut builder.lir, self.border);
        let pieces = |side: &Range<i32>| {
            let end = side.end;
            side.clone().step_by(lanes as usize).map(move |start| start..end.min(start + lanes))
        };
        let count = lir.int(rows.into());
        lir.set_lanes(lanes as u32);
        lir.begin_repeat(count, true);
        let row = Some(lir.induction(self.base, self.layout.strides.y, OFFSETS));
        let mut loaded = FxHashMap::default();
        let mut value = |lir: &mut Builder, columns: &Range<i32>| {
            let sources: Vec<i32> = match columns.clone().map(|x| border.source(x, inside.end)).collect() {
                Ok(sources) => sources,
                Err(fill) => return fill,
            };
            let first = sources.iter().map(|source| source + 1 - lanes).fold(inside.start, i32::max);
            let place = self.layout.place(Point::new(first, 0), row);
            let pixels = *loaded.entry(first).or_insert_with(|| lir.load(place, self.storage));
            lir.shuffle([pixels; 2], |lane| (sources[(lane as usize).min(sources.len() - 1)] - first).into())
        };
        let values =
            Vec::from_iter(sides.iter().flat_map(pieces).map(|columns| (value(lir, &columns), columns)));
        for (value, columns) in values {
            let lane = lir.each_lane(|lane| lane);
            let is_wanted = lir.lt(lane, columns.len() as i64);
            lir.store(
                self.layout.place(Point::new(columns.start, 0), row),
                self.storage,
                value,
                Some(is_wanted),
            );
        }
        lir.end();
    }

    /// The same in long rows, where the channels of a pixel are neighbouring lanes. The layout has the cells of `row`.
    fn fill_pixels(
        self,
        builder: &mut KernelBuilder,
        sides: &[Range<i32>],
        grid: Grid,
        row: Range<i32>,
        rows: i32,
    ) {
        let lanes = (builder.costs.lanes() / self.storage.bytes()).max(builder.costs.word_lanes()) as i32;
        let cells = sides.iter().flat_map(Range::clone);
        let source = |cell: i32| grid.source(self.border, Axis::X, cell, grid.extent.x);
        // The first cell and the length of each run that one vector can fill.
        let mut runs: Vec<(i32, i32)> = Vec::new();
        for cell in cells {
            match runs.last_mut() {
                Some((first, length))
                    if *first + *length == cell
                        && *length < lanes
                        && source(*first).map(|it| it + *length) == source(cell) =>
                {
                    *length += 1
                }
                _ => runs.push((cell, 1)),
            }
        }
        let (batch, lir) = (copies::longest_batch(builder).max(1) as usize, &mut builder.lir);
        lir.set_lanes(lanes as u32);
        // A vector that would pass the end of its row starts earlier, since a transfer may be filling the next.
        let early = |first: i32| {
            source(first).map_or(0, |from| (from + lanes - row.end).min(from - row.start).max(0))
        };
        for runs in runs.chunks(batch) {
            stepping(lir, rows, [(self.base, self.layout.strides.y)], |lir, [start]| {
                let place = |cell: i32, first| {
                    self.layout.place(Point::along(Axis::X, cell - early(first)), Some(start))
                };
                let load =
                    |&(first, _): &(i32, i32)| self.read(lir, source(first).map(|from| place(from, first)));
                for (&(first, length), value) in runs.iter().zip(Vec::from_iter(runs.iter().map(load))) {
                    let lane =
                        lir.each_lane(|lane| (lane - i64::from(early(first))).rem_euclid(lanes.into()));
                    let is_in_run = lir.lt(lane, i64::from(length));
                    lir.store(place(first, first), self.storage, value, Some(is_in_run));
                }
            });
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
pub fn folded(lir: &mut Builder, border: BorderRule, position: Val, length: i32) -> Val {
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
