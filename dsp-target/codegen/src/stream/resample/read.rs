//! Gives a tile the pixels of its resampled images, once their footprint has come in.

use ir::{Axis, Range};
use kernel::graph::{Addressing, BorderRule, Counted, KernelBuilder, View};
use lir::{Builder, Object, Val};
use plan::{PerAxis, Point, Reach};

use super::footprint::{Footprint, Read};
use crate::stream::buffers::{Content, TileBuffer};
use crate::stream::{Tile, TilePass, borders};

/// The most reads that one loop copies, which bounds its length.
const READS_PER_LOOP: usize = 16;
/// A loop with more reads than this has vectors of one register.
const FEW_READS: usize = 3;

/// A loop copies several columns of vectors, up to this many registers, which share its scalar work.
const REGISTERS_PER_LOOP: u32 = 8;

/// A footprint that has come in.
pub(super) struct Resident<'f> {
    pub footprint: &'f Footprint,
    pub object: Object,
    pub slot: Val,
    pub tile: Point,
    pub corner: PerAxis<Val>,
    /// Its first column, unless it is continued, and its first row.
    pub first: PerAxis<Val>,
}

impl TilePass<'_, '_, '_> {
    pub(in crate::stream) fn read_footprint(
        &mut self,
        tile: Tile,
        buffer: &TileBuffer,
        footprint: &Footprint,
    ) {
        let (outer_origin, outer_lanes) = (self.builder.lir.origin(), self.builder.lir.lanes());
        self.builder.lir.set_origin(self.builder.graph[footprint.reads[0].node].origin);
        self.fill_margins(tile, buffer, footprint);
        let (slot, lir) = (self.slot_start(buffer, tile), &mut self.builder.lir);
        let first = PerAxis::new(
            footprint.first_column(lir, tile, self.shape.tile),
            footprint.rows.start(lir, tile.corner, self.shape.tile),
        );
        let (object, corner) = (buffer.object(), tile.corner);
        let resident = Resident { footprint, object, slot, tile: self.shape.tile, corner, first };
        for reads in footprint.reads.chunks(READS_PER_LOOP) {
            let view = |read: &Read| match footprint.staged {
                None => resident.view(self.builder, read),
                Some(_) => {
                    let holds = |it: &&TileBuffer| matches!(it.content, Content::Resampled(node) if node == read.node);
                    let target =
                        self.buffers.all.iter().find(holds).expect("a staged read has a buffer").clone();
                    self.view(&target, tile, 0)
                }
            };
            let views: Vec<(Read, View)> = reads.iter().copied().zip(reads.iter().map(view)).collect();
            if let Some(reach) = footprint.staged {
                resident.copy(self.builder, &views, tile.band.width, reach);
            }
            views.into_iter().for_each(|(read, view)| self.stand_for(read.node, view));
        }
        self.builder.lir.set_origin(outer_origin);
        self.builder.lir.set_lanes(outer_lanes);
    }
}

impl Resident<'_> {
    /// The first row of a continued footprint, as a view of the cells `phases * x + phase` of a read.
    fn row(&self, read: &Read, phase: i32) -> Addressing {
        let Footprint { source, columns, .. } = *self.footprint;
        let column = (columns.scale * i64::from(phase) + read.offsets.x).div_euclid(columns.divisor);
        let bytes = (column - self.footprint.origin(self.tile)) * i64::from(source.strides.x);
        Addressing {
            object: self.object,
            offset: (self.footprint.padding() + bytes) as i32 + read.channel,
            strides: Point::new(columns.scale as i32 * source.strides.x, 0),
        }
    }

    /// A read whose map has whole steps.
    fn view(&self, builder: &mut KernelBuilder, read: &Read) -> View {
        let (row, rows, pitch) = (self.row(read, 0), self.footprint.rows, self.footprint.pitch(self.tile));
        let layout = Addressing {
            offset: row.offset + ((read.offsets.y - rows.low) * pitch) as i32,
            strides: row.strides.with(Axis::Y, (rows.scale * pitch) as i32),
            ..row
        };
        let view = builder.view_of(layout, self.footprint.storage);
        builder.views[view].base = Some(self.slot);
        view
    }

    /// Copies reads to their buffers. The inner loop runs down, so that what depends on the lanes is computed once.
    fn copy(&self, builder: &mut KernelBuilder, reads: &[(Read, View)], width: i32, reach: Reach) {
        let (phases, costs) = (self.footprint.phases(), builder.costs);
        let first = reach.x.low.div_euclid(phases);
        let groups = (width - 1 + reach.x.high).div_euclid(phases) + 1 - first;
        let bytes = if reads.len() > FEW_READS { self.footprint.storage.bytes().min(4) } else { 1 };
        let lanes =
            (groups as u32).next_power_of_two().clamp(costs.word_lanes(), costs.lanes() / bytes) as i32;
        let lir = &mut builder.lir;
        lir.set_lanes(lanes as u32);
        let own = lir.each_lane(|lane| lane);
        let occupied = (groups < lanes).then(|| lir.lt(own, i64::from(groups)));
        let lane = lir.min(own, i64::from(groups - 1));
        let vectors = (groups as u32).div_ceil(lanes as u32);
        // The offsets of a gather take a word for each lane.
        let bytes = if self.footprint.is_continued { self.footprint.storage.bytes() } else { 4 };
        let registers = (reads.len() as u32 * phases as u32 * bytes * lanes as u32).div_ceil(costs.lanes());
        let loops = vectors.div_ceil((REGISTERS_PER_LOOP / registers).max(1));
        let (together, loops) = (vectors.div_ceil(loops) as i32, lir.int(loops.into()));
        let rows = lir.int((self.tile.y + reach.y.growth()).into());
        Counted::new(loops).from(first, together * lanes).each(builder, |builder, start| {
            // The last vectors overlap those before, and so stay inside the buffers.
            let (lir, span) = (&mut builder.lir, (together * lanes).min(groups.max(lanes)));
            let start = lir.min(start, i64::from(first + (groups - span).max(0)));
            let column = |vector: i32| {
                let group = lir.add(start, i64::from((vector * lanes).min(span - lanes)));
                let groups = lir.add(lane, group);
                let cells = lir.mul(groups, i64::from(phases));
                (group, lir.add(cells, self.corner.x))
            };
            let columns: Vec<(Val, Val)> = (0..together).map(column).collect();
            let fills_words = |&pixels: &i32| self.footprint.width(self.tile) % i64::from(pixels) == 0;
            if let Some(pixels) = self.footprint.pixels_in_words().filter(fills_words) {
                return self.copy_words(builder, reads, &columns, pixels, occupied);
            }
            Counted::new(rows).from(reach.y.low, 1).independent(true).each(builder, |builder, row| {
                for &(group, x) in &columns {
                    for (read, target) in reads {
                        // Neighbouring phases often have the same source.
                        let mut loaded = None;
                        for phase in 0..phases {
                            let lir = &mut builder.lir;
                            let at = PerAxis::new(lir.add(x, i64::from(phase)), lir.add(row, self.corner.y));
                            let value = self.pixel(builder, read, at, (group, phase), &mut loaded);
                            self.store(builder, *target, PerAxis::new(group, row), phase, value, occupied);
                        }
                    }
                }
            });
        });
    }

    /// Stores one phase of the groups from `at` on.
    fn store(
        &self,
        builder: &mut KernelBuilder,
        target: View,
        at: PerAxis<Val>,
        phase: i32,
        value: Val,
        guard: Option<Val>,
    ) {
        let (phases, layout, info) =
            (self.footprint.phases(), builder.layout(target), &builder.views[target]);
        let lir = &mut builder.lir;
        let along = lir.mul(at.x, i64::from(phases * layout.strides.x));
        let start = lir.add(along, info.base.expect("a buffer has a base"));
        let down = lir.mul(at.y, i64::from(layout.strides.y));
        let place = layout.place(Point::new(phase, 0), Some(lir.add(start, down)));
        lir.store_strided(place, info.storage, phases as u32, value, guard);
    }

    /// A read's value at some cells of the image. They are one phase of the groups from `group` on.
    fn pixel(
        &self,
        builder: &mut KernelBuilder,
        read: &Read,
        at: PerAxis<Val>,
        (group, phase): (Val, i32),
        loaded: &mut Option<(Addressing, Val)>,
    ) -> Val {
        let (footprint, lir) = (self.footprint, &mut builder.lir);
        let Footprint { source, size, columns, rows, .. } = *footprint;
        let column = columns.position(lir, at[columns.along], read.offsets.x);
        let row = rows.position(lir, at[rows.along], read.offsets.y);
        let down = bytes_from(lir, row, self.first.y, rows.count(self.tile), footprint.pitch(self.tile));
        let (layout, along) = if footprint.is_continued {
            let layout = self.row(read, phase);
            (layout, lir.mul(group, i64::from(layout.strides.x)))
        } else {
            let border = if footprint.overhang(Axis::X) > 0 { read.border } else { BorderRule::Nearest };
            let is_doubled = footprint.is_doubled(self.tile);
            let inside = if is_doubled { column } else { borders::folded(lir, border, column, size.x) };
            let offset = footprint.padding() as i32 + read.channel;
            let along =
                bytes_from(lir, inside, self.first.x, footprint.width(self.tile), source.strides.x.into());
            (Addressing { object: self.object, offset, strides: Point::ZERO }, along)
        };
        // The scalar terms come first, since a gather takes one scalar and one vector.
        let (first, second) =
            if footprint.is_continued || footprint.is_swapped() { (along, down) } else { (down, along) };
        let start = lir.add(self.slot, first);
        let index = lir.add(start, second);
        let pixel = loaded.filter(|&(known, _)| known == layout).map_or_else(
            || {
                let view = builder.view_of(layout, footprint.storage);
                builder.read_cell(view, Point::ZERO, Some(index))
            },
            |(_, pixel)| pixel,
        );
        *loaded = Some((layout, pixel));

        let (Some(fill), lir) = (read.border.constant(), &mut builder.lir) else { return pixel };
        let position = PerAxis::new(column, footprint.source_row(lir, row));
        Axis::BOTH.into_iter().filter(|&axis| footprint.overhang(axis) > 0).fold(pixel, |pixel, axis| {
            let nearest = borders::folded(lir, BorderRule::Nearest, position[axis], size[axis]);
            let is_inside = lir.eq(nearest, position[axis]);
            lir.select(is_inside, pixel, fill)
        })
    }
}

/// The byte offset of a position among the `count` from `first` on.
pub(super) fn bytes_from(lir: &mut Builder, position: Val, first: Val, count: i64, stride: i64) -> Val {
    let place = lir.sub(position, first);
    let place = lir.assume(place, Range::new(0, count - 1));
    lir.mul(place, stride)
}
