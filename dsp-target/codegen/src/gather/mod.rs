//! Gathers: reads at computed positions anywhere in the image. Each strip finds which rows of the source it needs, and
//! transfers them in, as many at a time as fit. A source with long rows comes in by `blocks`.

mod blocks;

use ir::{Axis, Combine, Kind, Range, Storage};
use kernel::graph::{Addressing, Counted, KernelBuilder, Node, View, confine};
use lir::{Expected, TransferInfo, TransferRows, Unit, Val};
use plan::{PerAxis, Point, Samples};

use self::blocks::ResidentBlock;
use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork, copies};
use crate::walk::{Order, for_each_column};

/// Rows of the source take at most `1 / MEMORY_SHARE` of the vector memory.
const MEMORY_SHARE: u64 = 2;
/// Keeps every element of the window aligned.
const ROW_ALIGNMENT: u32 = 8;
/// With fewer whole rows than this on the chip, a turn of the image would fetch most of the source for every strip.
const FEWEST_ROWS: i64 = 128;

/// Some rows of the source, on the chip. A pixel's key is its offset from row 0, as if all rows were there.
#[derive(Clone, Copy)]
struct ResidentRows {
    source: Addressing,
    view: View,
    row_bytes: i32,
    pitch: i64,
    rows: i64,
    /// The height of the source.
    height: i32,
    keys: Range,
}

impl Dsp {
    /// Reads `source`, an image of `size`, for each pixel.
    pub fn gather_pixels(
        self,
        builder: &mut KernelBuilder,
        source: Node,
        size: Point,
        at: PerAxis<Node>,
    ) -> Node {
        let (grid, kind, range) = (self.grid(), builder.graph[source].kind, builder.graph[source].range);
        let external = copies::external_view(builder, self.sized(size).grid(), source);
        builder.flush();
        let (source, storage, resident) =
            (builder.layout(external), builder.views[external].storage, builder.resident_bytes);
        let row_bytes = (size.x - 1) * source.strides.x + storage.bytes() as i32;
        let samples = builder.samples(at.x).zip(builder.samples(at.y)).map(|(x, y)| PerAxis::new(x, y));
        let pitch = pitch_for(builder, row_bytes, source.strides.x, samples.as_ref());
        let rows = ((builder.costs.memory / MEMORY_SHARE) as i64 / i64::from(row_bytes).max(pitch * 16 / 17))
            .clamp(1, size.y.into());
        let at = PerAxis::from_fn(|axis| builder.confine(at[axis], i64::from(size[axis]) - 1));
        let target = builder.allocate(grid, Storage::holding(kind, range));
        let run = |builder: &mut KernelBuilder,
                   sources: &[Node],
                   widest: i32,
                   body: &mut dyn FnMut(&mut KernelBuilder, &Strip)| {
            let work = StripWork {
                sources,
                targets: &[target],
                backward: PerAxis::default(),
                widest: Some(widest),
                column_lanes: None,
                needs_planes: false,
                cycles_per_pixel: 6.0 / f64::from(builder.costs.word_lanes()),
                loops_per_strip: 0.0,
                body,
            };
            self.for_each_strip(builder, grid, work);
        };
        if rows < FEWEST_ROWS.min(size.y.into())
            && let Some(block) = ResidentBlock::new(builder, external, size)
        {
            builder.note(block.to_string());
            run(builder, &[at.x, at.y], block.widest_band(), &mut |builder, strip| {
                block.serve(builder, strip, samples.as_ref())
            });
        } else {
            let object = copies::resident_object(builder, (rows * pitch) as u64);
            let view = builder.view_of(Addressing { object, offset: 0, strides: Point::ZERO }, storage);
            let key =
                builder.weighted_sum(&[(source.strides.x.into(), at.x.into()), (pitch, at.y.into())]).node;
            let keys = builder.graph[key].range;
            let window = ResidentRows { source, view, row_bytes, pitch, rows, height: size.y, keys };
            builder.note(format!("a gather: each strip fetches the rows that it wants, {rows} at a time"));
            run(builder, &[key], self.size.x, &mut |builder, strip| {
                window.serve(builder, strip, samples.as_ref())
            });
        }
        builder.lir.keep(source.object);
        builder.resident_bytes = resident;
        builder.load(grid, target, range)
    }
}

impl ResidentRows {
    fn serve(self, builder: &mut KernelBuilder, strip: &Strip, samples: Option<&PerAxis<Samples>>) {
        let (strides, extent) =
            (Point::new(self.source.strides.x, self.pitch as i32), Point::new(i32::MAX, self.rows as i32));
        let expected = samples.map(|at| expect_turns(builder, strip, at, (self.view, strides, extent)).y);
        builder.lir.set_lanes(builder.costs.word_lanes());
        let [first, last] =
            extremes(builder, strip, strip.sources[0], self.keys).map(|key| builder.lir.div(key, self.pitch));
        let further = builder.lir.sub(last, first);
        let further = builder.lir.assume(further, Range::new(0, i64::from(self.height) - 1));
        let refills = builder.lir.div(further, self.rows);
        let turns = builder.lir.add(refills, 1);
        Counted::new(turns).expected(expected).each(builder, |builder, turn| {
            let object = builder.layout(self.view).object;
            let lir = &mut builder.lir;
            let passed = lir.mul(turn, self.rows);
            let (top, left) = (lir.add(first, passed), lir.sub(further, passed));
            let left = lir.add(left, 1);
            let (rows, start, zero) =
                (lir.min(left, self.rows), lir.mul(top, i64::from(self.source.strides.y)), lir.int(0));
            let from = TransferRows {
                object: self.source.object,
                offset: self.source.offset,
                pitch: self.source.strides.y,
            };
            let to = TransferRows { object, offset: 0, pitch: self.pitch as i32 };
            lir.transfer(TransferInfo { from, to, row_bytes: self.row_bytes }, start, zero, rows);
            lir.await_transfers(0);
            let lowest_key = lir.mul(top, self.pitch);
            self.pick(builder, strip, lowest_key);
        });
        builder.lir.set_lanes(0);
    }

    /// Gives each pixel whose source lies in the window its value.
    fn pick(self, builder: &mut KernelBuilder, strip: &Strip, lowest_key: Val) {
        let views @ [keys, target] = [strip.sources[0], strip.targets[0]];
        let last = self.rows * self.pitch - i64::from(builder.views[self.view].storage.bytes());
        for_each_column(builder, strip.width, 1, false, |builder, column| {
            column.for_each_row(builder, strip, &views, Order::Downward, |builder, at| {
                let key = builder.read_cell(keys, Point::ZERO, at[0]);
                let offset = builder.lir.sub(key, lowest_key);
                let offset = builder.lir.forget(offset);
                let confined = confine(&mut builder.lir, offset, last);
                let (value, is_here) = (
                    builder.read_cell(self.view, Point::ZERO, Some(confined)),
                    builder.lir.eq(confined, offset),
                );
                builder.write_cell(target, Point::ZERO, at[1], value, Some(is_here));
            });
        });
    }
}

/// The least and the greatest value of a view in a strip.
fn extremes(builder: &mut KernelBuilder, strip: &Strip, keys: View, range: Range) -> [Val; 2] {
    let lir = &mut builder.lir;
    let extremes = [(Combine::Min, range.max), (Combine::Max, range.min)].map(|(combine, neutral)| {
        let (extreme, start) = (lir.variable(Kind::Int, Unit::Vector, range), lir.int(neutral));
        lir.set(extreme, start);
        (combine, extreme, start)
    });
    for_each_column(builder, strip.width, 1, false, |builder, column| {
        column.for_each_row(builder, strip, &[keys], Order::Downward, |builder, at| {
            let key = builder.read_cell(keys, Point::ZERO, at[0]);
            let lir = &mut builder.lir;
            for (combine, extreme, neutral) in extremes {
                let key = column.vectors[0].inside.map_or(key, |inside| lir.select(inside, key, neutral));
                let so_far = lir.get(extreme);
                let combined = lir.elem(combine.elem(Kind::Int), &[so_far, key]);
                lir.set(extreme, combined);
            }
        });
    });
    extremes.map(|(combine, extreme, _)| {
        let keys = builder.lir.get(extreme);
        builder.lir.across_lanes(combine, keys, range)
    })
}

/// Notes the likely accesses to a window of the source, which has these strides and this extent, and the rows that a
/// turn fetches into it. Gives the likely turns along each axis.
fn expect_turns(
    builder: &mut KernelBuilder,
    strip: &Strip,
    at: &PerAxis<Samples>,
    (view, strides, extent): (View, Point, Point),
) -> PerAxis<Expected> {
    builder
        .expect_accesses(view, &at.x.zip(&at.y, |x, y| x * i64::from(strides.x) + y * i64::from(strides.y)));
    PerAxis::from_fn(|axis| {
        let spans = at[axis].spans(Point::new(strip.width, strip.height));
        let turns: f64 = spans.iter().map(|span| (span / f64::from(extent[axis])).ceil()).sum();
        if axis == Axis::Y {
            let (object, rows) = (builder.layout(view).object, spans.iter().sum::<f64>() / turns);
            builder.lir.traffic(object).rows = Some(Expected::new(rows, at.y.depend_on_data));
        }
        Expected::new(turns / spans.len() as f64, at[axis].depend_on_data)
    })
}

/// The pitch of the window's rows at which the lanes meet least in a bank. Padding adds a sixteenth at most.
fn pitch_for(
    builder: &KernelBuilder,
    row_bytes: i32,
    stride: i32,
    samples: Option<&PerAxis<Samples>>,
) -> i64 {
    let least = i64::from((row_bytes as u32).next_multiple_of(ROW_ALIGNMENT));
    let Some(at) = samples else { return least };
    let pitches =
        (0..4).map(|more| least + more * i64::from(ROW_ALIGNMENT)).filter(|&it| it <= least + least / 16);
    let cycles = |pitch: i64| builder.bank_cycles(&at.x.zip(&at.y, |x, y| x * i64::from(stride) + y * pitch));
    pitches
        .map(|pitch| (cycles(pitch), pitch))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(least, |best| best.1)
}
