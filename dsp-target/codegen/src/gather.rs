//! Reading pixels anywhere in the image. Each strip finds which rows of the source it wants, and has them
//! brought in, as many at a time as fit.

use ir::{Axis, Combine, Kind, Range};
use kernel::lir::Unit;
use kernel::lir::{Rows, TransferInfo, Val};
use kernel::nest::{
    Counted, Layout, Nests, Node, PerAxis, Plane, Point, Strip, StripWork, confine, storage_for,
};

use crate::mapping::Dsp;
use crate::walk::{Order, for_each_column};

/// The part of the vector memory that rows of the source may take.
const MEMORY_SHARE: u64 = 2;
/// Keeps every element of the window aligned.
const ROW_ALIGNMENT: u32 = 8;

/// Some rows of the source, on the chip. A pixel's key is its offset from row 0, as if all rows were there.
#[derive(Clone, Copy)]
struct Window {
    source: Layout,
    plane: Plane,
    row_bytes: i32,
    pitch: i64,
    rows: i64,
    size: Point,
    keys: Range,
}

impl Dsp {
    pub fn gather_pixels(self, nests: &mut Nests, source: Node, at: PerAxis<Node>) -> Node {
        let (grid, kind, range) = (self.grid(), nests.graph[source].kind, nests.graph[source].range);
        let external = nests.in_memory(grid, source);
        let (source, storage, resident) =
            (nests.layout(external), nests.planes[external].storage, nests.resident_bytes);
        let row_bytes = (self.size.x - 1) * source.strides.x + storage.bytes() as i32;
        let pitch = i64::from((row_bytes as u32).next_multiple_of(ROW_ALIGNMENT));
        let rows = ((nests.costs.memory / MEMORY_SHARE) as i64 / pitch).clamp(1, self.size.y.into());
        let object = nests.resident_object((rows * pitch) as u64);
        let plane = nests.view(Layout { object, offset: 0, strides: Point::ZERO }, storage);

        let [x, y] = Axis::BOTH.map(|axis| nests.confine(at[axis], i64::from(self.size[axis]) - 1));
        let key = nests.weighted_sum(&[(source.strides.x.into(), x.into()), (pitch, y.into())]).node;
        let window =
            Window { source, plane, row_bytes, pitch, rows, size: self.size, keys: nests.graph[key].range };
        let target = nests.plane(grid, storage_for(kind, range));
        let mut body = |nests: &mut Nests, strip: &Strip| window.serve(nests, strip);
        let cycles_per_pixel = 6.0 / f64::from(nests.streaming().indexed_lanes());
        nests.note(format!("a gather: each strip fetches the rows that it wants, {rows} at a time"));
        nests.for_each_strip(
            grid,
            StripWork {
                sources: &[key],
                targets: &[target],
                backward: false,
                by_columns: false,
                cycles_per_pixel,
                body: &mut body,
            },
        );
        nests.lir.keep(source.object);
        nests.resident_bytes = resident;
        nests.load(grid, target, range)
    }
}

impl Window {
    fn serve(self, nests: &mut Nests, strip: &Strip) {
        nests.lir.set_lanes(nests.streaming().indexed_lanes());
        let [first, last] = self.wanted_rows(nests, strip);
        let further = nests.lir.sub(last, first);
        let further = nests.lir.assume(further, Range::new(0, i64::from(self.size.y) - 1));
        let refills = nests.lir.div(further, self.rows);
        let turns = nests.lir.add(refills, 1);
        Counted::new(turns).each(nests, |nests, turn| {
            let object = nests.layout(self.plane).object;
            let lir = &mut nests.lir;
            let passed = lir.mul(turn, self.rows);
            let (top, left) = (lir.add(first, passed), lir.sub(further, passed));
            let left = lir.add(left, 1);
            let (rows, start, zero) =
                (lir.min(left, self.rows), lir.mul(top, i64::from(self.source.strides.y)), lir.int(0));
            let from =
                Rows { object: self.source.object, offset: self.source.offset, pitch: self.source.strides.y };
            let to = Rows { object, offset: 0, pitch: self.pitch as i32 };
            lir.transfer(TransferInfo { from, to, row_bytes: self.row_bytes }, start, zero, rows);
            lir.await_transfers(0);
            let lowest_key = lir.mul(top, self.pitch);
            self.pick(nests, strip, lowest_key);
        });
        nests.lir.set_lanes(0);
    }

    fn wanted_rows(self, nests: &mut Nests, strip: &Strip) -> [Val; 2] {
        let (keys, lir) = (strip.sources[0], &mut nests.lir);
        let extremes =
            [(Combine::Min, self.keys.max), (Combine::Max, self.keys.min)].map(|(combine, neutral)| {
                let (extreme, start) = (lir.variable(Kind::Int, Unit::Vector, self.keys), lir.int(neutral));
                lir.set(extreme, start);
                (combine, extreme, start)
            });
        for_each_column(nests, self.size.x, 1, false, |nests, column| {
            column.for_each_row(nests, strip, [keys], Order::Downward, |nests, [at]| {
                let key = nests.read_cell(keys, Point::ZERO, at);
                let lir = &mut nests.lir;
                for (combine, extreme, neutral) in extremes {
                    let key = column.vectors[0].inside.map_or(key, |inside| lir.select(inside, key, neutral));
                    let so_far = lir.get(extreme);
                    let combined = lir.elem(combine.elem(Kind::Int), &[so_far, key]);
                    lir.set(extreme, combined);
                }
            });
        });
        extremes.map(|(combine, extreme, _)| {
            let keys = nests.lir.get(extreme);
            let key = nests.lir.across_lanes(combine, keys, self.keys);
            nests.lir.div(key, self.pitch)
        })
    }

    /// Gives each pixel whose source lies in the window its value.
    fn pick(self, nests: &mut Nests, strip: &Strip, lowest_key: Val) {
        let planes @ [keys, target] = [strip.sources[0], strip.targets[0]];
        let last = self.rows * self.pitch - i64::from(nests.planes[self.plane].storage.bytes());
        for_each_column(nests, self.size.x, 1, false, |nests, column| {
            column.for_each_row(nests, strip, planes, Order::Downward, |nests, [from, to]| {
                let key = nests.read_cell(keys, Point::ZERO, from);
                let offset = nests.lir.sub(key, lowest_key);
                let offset = nests.lir.forget(offset);
                let confined = confine(&mut nests.lir, offset, last);
                let (value, is_here) = (
                    nests.read_cell(self.plane, Point::ZERO, Some(confined)),
                    nests.lir.eq(confined, offset),
                );
                nests.write_cell(target, Point::ZERO, to, value, Some(is_here));
            });
        });
    }
}
