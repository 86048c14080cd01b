//! Scatters and histograms: each pixel adds its value to a *bin*, or raises the bin to it. Bins start at 0.
//!
//! The bins lie on the chip, and the pixels stream past. If they do not all fit, each pass takes some of them.
//!
//! | Step | Module |
//! |---|---|
//! | Choose how many copies of the bins there are | `layout` |
//! | Clear, update and merge those copies | `tables` |

mod layout;
mod tables;

use ir::{Axis, Combine, Range};
use kernel::graph::{Addressing, Counted, KernelBuilder, Node, View};
use kernel::lower::Histogram;
use lir::{Role, TransferInfo, TransferRows, Unit};
use plan::{PerAxis, Point};

use self::layout::TableLayout;
use self::tables::Tables;
use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork, copies};

#[derive(Clone, Copy)]
struct Scatter {
    combine: Combine,
    /// Each pixel's bin. Those outside `0..bins` are left out.
    key: Node,
    value: Node,
    bins: u64,
    /// A view in external memory, with no gaps.
    target: View,
}

impl Dsp {
    pub fn histogram(self, builder: &mut KernelBuilder, histogram: Histogram) {
        let Histogram { combine, source, weight, bins, table } = histogram;
        let (layout, storage) = (builder.layout(table), builder.views[table].storage);
        let own = &builder.lir.function().objects[layout.object];
        let (bytes, is_external) = (own.bytes, own.unit == Unit::External);
        let object = if is_external {
            layout.object
        } else {
            builder.lir.object(Unit::External, bytes, Role::Scratch)
        };
        let target = builder.view_of(Addressing { object, ..layout }, storage);
        let value = weight.unwrap_or_else(|| builder.term(1));
        self.fill_bins(builder, Scatter { combine, key: source, value, bins: bins.into(), target });
        copies::copy_objects(builder, (!is_external).then_some([object, layout.object]));
    }

    /// Sends values to the pixels of an image of `size`, which is left in `home` if that has no gaps.
    pub fn scatter(
        self,
        builder: &mut KernelBuilder,
        combine: Combine,
        value: Node,
        at: PerAxis<Node>,
        size: Point,
        home: View,
    ) -> View {
        let (storage, layout) = (builder.views[home].storage, builder.layout(home));
        let is_dense = layout == Addressing::dense(layout.object, size.x, storage.bytes() as i32);
        let target = if is_dense { home } else { builder.allocate(self.sized(size).grid(), storage) };
        let [x, y] = Axis::BOTH.map(|axis| builder.crop(at[axis], Range::new(0, i64::from(size[axis]) - 1)));
        let row_start = builder.mul(y, i64::from(size.x));
        let key = builder.add(row_start, x);
        let samples = builder.samples(at.x).zip(builder.samples(at.y));
        builder.sampled(key, samples.map(|(x, y)| x.zip(&y, |x, y| y * i64::from(size.x) + x)));
        self.fill_bins(builder, Scatter { combine, key, value, bins: size.area() as u64, target });
        target
    }

    fn fill_bins(self, builder: &mut KernelBuilder, mut scatter: Scatter) {
        let (grid, resident, target) = (self.grid(), builder.resident_bytes, builder.layout(scatter.target));
        let each = builder.graph[scatter.value].range;
        let range = each.sum_of(0, if scatter.combine == Combine::Sum { self.size.area() as u64 } else { 1 });
        let layout = TableLayout::fastest(builder, self, scatter, range);
        builder.note(layout.to_string());
        let keys = builder.samples(scatter.key).map(|keys| keys.map(|key| key.clamp(0, scatter.bins as i64)));
        let varies = builder.as_uniform(scatter.value).is_none();
        let scope = (layout.passes > 1).then(|| {
            scatter.key = builder.store(grid, scatter.key);
            scatter.value = if varies { builder.store(grid, scatter.value) } else { scatter.value };
            builder.flush();
            builder.lir.keep(target.object);
            builder.enter_scope()
        });
        let sources = &[scatter.key, scatter.value][..1 + usize::from(varies)];
        let (tables, passes) =
            (Tables::new(builder, layout, scatter, range, keys), builder.lir.int(layout.passes));
        Counted::new(passes).each(builder, |builder, pass| {
            let first = builder.lir.mul(pass, layout.bins);
            tables.clear(builder);
            let work = StripWork {
                sources,
                targets: &[],
                backward: PerAxis::default(),
                widest: Some(self.size.x),
                column_lanes: None,
                needs_planes: false,
                loops_per_strip: (f64::from(self.size.x) / (layout.lanes * layout.sets) as f64).ceil(),
                cycles_per_pixel: layout.cycles_per_vector / layout.lanes as f64,
                body: &mut |builder: &mut KernelBuilder, strip: &Strip| tables.update(builder, strip, first),
            };
            self.for_each_strip(builder, grid, work);

            let (totals, lir) = (tables.merge(builder), &mut builder.lir);
            let left = lir.sub(scatter.bins as i64, first);
            let bins = lir.min(left, layout.bins);
            let [start, bytes] = [first, bins].map(|bins| lir.mul(bins, i64::from(target.strides.x)));
            let [from, to] =
                [totals, target.object].map(|object| TransferRows { object, offset: 0, pitch: 1 });
            let zero = lir.int(0);
            lir.transfer(TransferInfo { from, to, row_bytes: 1 }, zero, start, bytes);
            copies::finish_copies(builder, &[totals]);
        });
        scope.into_iter().for_each(|scope| builder.leave_scope(scope));
        builder.resident_bytes = resident;
    }
}
