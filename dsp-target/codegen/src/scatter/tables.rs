//! The copies of a scatter's bins on the chip.

use std::collections::BTreeSet;

use ir::{Axis, Elem, Kind, Range, Storage};
use kernel::graph::{Addressing, Counted, KernelBuilder, Node, View, confine, when_expected};
use lir::{Builder, Expected, Object, Unit, Val};
use plan::{Point, Samples};

use super::Scatter;
use super::layout::TableLayout;
use crate::stream::{Strip, copies};
use crate::walk::{Order, for_each_column};

pub(super) struct Tables {
    layout: TableLayout,
    value: Node,
    elem: Elem,
    /// The range and the size of a bin.
    range: Range,
    bytes: i64,
    sets: Vec<View>,
    /// Where the merged bins go.
    totals: View,
    keys: Option<Samples>,
}

impl Tables {
    pub fn new(
        builder: &mut KernelBuilder,
        layout: TableLayout,
        scatter: Scatter,
        range: Range,
        keys: Option<Samples>,
    ) -> Self {
        let (TableLayout { bins, tables, storage, .. }, total) =
            (layout, builder.views[scatter.target].storage);
        let mut table = |entries: i64, storage: Storage| {
            let object = copies::resident_object(builder, entries as u64 * u64::from(storage.bytes()));
            builder.view_of(Addressing::dense(object, 0, storage.bytes() as i32), storage)
        };
        let sets: Vec<View> = (0..layout.sets).map(|_| table((bins + 1) * tables, storage)).collect();
        let totals = if layout.is_final { sets[0] } else { table(bins, total) };
        if let Some(keys) = &keys {
            let lanes = keys.coordinate(Axis::X).map(|x| x % tables);
            let offsets =
                keys.zip(&lanes, |key, table| (key % bins * tables + table) * i64::from(storage.bytes()));
            sets.iter().for_each(|&set| builder.expect_accesses(set, &offsets));
        }
        let (elem, bytes) = (scatter.combine.elem(Kind::Int), storage.bytes().into());
        Self { layout, value: scatter.value, elem, range, bytes, sets, totals, keys }
    }

    pub fn clear(&self, builder: &mut KernelBuilder) {
        let TableLayout { bins, tables, lanes, .. } = self.layout;
        builder.lir.set_lanes(lanes as u32);
        let (count, zero) = (builder.lir.int(bins * tables / lanes), builder.lir.int(0));
        Counted::new(count).independent(true).each(builder, |builder, vector| {
            let at = builder.lir.mul(vector, lanes * self.bytes);
            self.sets.iter().for_each(|&set| builder.write_cell(set, Point::ZERO, Some(at), zero, None));
        });
        builder.lir.set_lanes(0);
    }

    /// Takes in the pixels of a strip that fall in the bins from `first` on.
    pub fn update(&self, builder: &mut KernelBuilder, strip: &Strip, first: Val) {
        builder.lir.set_lanes(self.layout.lanes as u32);
        let is_wanted = match self.layout.passes {
            1 => builder.lir.bool(true),
            _ => self.has_pixels(builder, strip, first),
        };
        when_expected(builder, is_wanted, self.share_of_passes(strip), |builder| {
            for_each_column(builder, strip.width, self.sets.len() as i32, false, |builder, column| {
                column.for_each_row(builder, strip, &strip.sources, Order::Dependent, |builder, at| {
                    for (vector, &set) in column.vectors.iter().zip(&self.sets) {
                        let key = builder.read_cell(strip.sources[0], vector.cell, at[0]);
                        let value = builder.as_uniform(self.value).unwrap_or_else(|| {
                            let value = builder.read_cell(strip.sources[1], vector.cell, at[1]);
                            builder.lir.assume(value, builder.graph[self.value].range)
                        });
                        let bin = self.bin(&mut builder.lir, key, first, vector.inside);
                        self.update_bins(builder, set, bin, value);
                    }
                });
            });
        });
        builder.lir.set_lanes(0);
    }

    /// The share of the passes in which a strip is likely to have pixels.
    fn share_of_passes(&self, strip: &Strip) -> Option<Expected> {
        let (TableLayout { bins, passes, .. }, keys) =
            (self.layout, self.keys.as_ref().filter(|_| self.layout.passes > 1)?);
        let touched = |keys: &[i64]| BTreeSet::from_iter(keys.iter().map(|key| key / bins)).len() as f64;
        let touched = keys.over_tiles(Point::new(strip.width, strip.height), touched);
        let share = touched.iter().sum::<f64>() / (touched.len() as i64 * passes) as f64;
        Some(Expected::new(share.min(1.0), keys.depend_on_data))
    }

    /// Whether any pixel of a strip falls in the bins of this pass. Near pixels tend to go to near bins.
    fn has_pixels(&self, builder: &mut KernelBuilder, strip: &Strip, first: Val) -> Val {
        let (keys, bins, lir) = (strip.sources[0], self.layout.bins, &mut builder.lir);
        let (lowest, spare) = (lir.variable(Kind::Int, Unit::Vector, Range::new(0, bins)), lir.int(bins));
        lir.set(lowest, spare);
        for_each_column(builder, strip.width, 1, false, |builder, column| {
            column.for_each_row(builder, strip, &[keys], Order::Downward, |builder, at| {
                let (key, lir) = (builder.read_cell(keys, Point::ZERO, at[0]), &mut builder.lir);
                let (bin, so_far) = (self.bin(lir, key, first, column.vectors[0].inside), lir.get(lowest));
                let lower = lir.min(so_far, bin);
                lir.set(lowest, lower);
            });
        });
        let lowest = builder.lir.get(lowest);
        let is_found = builder.lir.lt(lowest, bins);
        builder.lir.any_lane(is_found, None)
    }

    /// A key's bin in this pass, or the spare one.
    fn bin(&self, lir: &mut Builder, key: Val, first: Val, inside: Option<Val>) -> Val {
        let (mut bin, spare) = (key, self.layout.bins);
        if !Range::of(Storage::I32).contains(lir.range(bin))
            && !Range::of(Storage::U32).contains(lir.range(bin))
        {
            bin = lir.max(bin, -1);
            bin = lir.min(bin, i64::from(i32::MAX));
        }
        bin = lir.sub(bin, first);
        if !Range::new(0, spare).contains(lir.range(bin)) {
            bin = confine(lir, bin, spare);
        }
        inside.map_or(bin, |inside| lir.select(inside, bin, spare))
    }

    /// Lanes with the same table and bin all get the same total, so it does not matter whose store wins.
    fn update_bins(&self, builder: &mut KernelBuilder, set: View, bin: Val, value: Val) {
        let (TableLayout { tables, lanes, storage, .. }, lir) = (self.layout, &mut builder.lir);
        let total = (tables..lanes).step_by(tables as usize).fold(value, |total, distance| {
            let [other_bin, other] =
                [bin, value].map(|own| lir.shuffle([own; 2], |lane| (lane + distance) % lanes));
            let (is_same, combined) = (lir.eq(bin, other_bin), lir.elem(self.elem, &[total, other]));
            lir.select(is_same, combined, total)
        });
        let (row, own) =
            (lir.mul(bin, tables * self.bytes), lir.each_lane(|lane| lane % tables * self.bytes));
        let at = lir.add(row, own);
        // Lanes that all have one address must not be taken for a run of bins.
        let table = builder.view_of(Addressing { strides: Point::ZERO, ..builder.layout(set) }, storage);
        let before = builder.read_cell(table, Point::ZERO, Some(at));
        let after = builder.lir.elem(self.elem, &[before, total]);
        builder.write_cell(table, Point::ZERO, Some(at), after, None);
    }

    /// Combines the tables, and returns the object that has the bins. Each lane takes a bin, and the lanes start at
    /// different tables to avoid bank conflicts.
    pub fn merge(&self, builder: &mut KernelBuilder) -> Object {
        let TableLayout { bins, tables, lanes, is_final, .. } = self.layout;
        builder.lir.set_lanes(lanes as u32);
        let groups = builder.lir.int(if is_final { 0 } else { bins / lanes });
        Counted::new(groups).independent(tables == 1).each(builder, |builder, group| {
            let lir = &mut builder.lir;
            let (lowest, lane, zero) = (lir.mul(group, lanes), lir.each_lane(|lane| lane), lir.int(0));
            let bin = if tables == 1 { lowest } else { lir.add(lane, lowest) };
            let (row, first) = (lir.mul(bin, tables * self.bytes), lir.div(lane, lanes / tables));
            let (total, turns) = (lir.variable(Kind::Int, Unit::Vector, self.range), lir.int(tables));
            lir.set(total, zero);
            Counted::new(turns).independent(true).each(builder, |builder, turn| {
                let lir = &mut builder.lir;
                let table = lir.add(first, turn);
                let table = lir.rem(table, tables);
                let own = lir.mul(table, self.bytes);
                let (at, so_far) = (lir.add(row, own), lir.get(total));
                let parts = self.sets.iter().map(|&set| builder.read_cell(set, Point::ZERO, Some(at)));
                let parts: Vec<Val> = parts.chain([so_far]).collect();
                let all = parts.into_iter().reduce(|a, b| builder.lir.elem(self.elem, &[a, b]));
                builder.lir.set(total, all.expect("there is a set"));
            });
            let at = builder.lir.mul(lowest, i64::from(builder.layout(self.totals).strides.x));
            let total = builder.lir.get(total);
            builder.write_cell(self.totals, Point::ZERO, Some(at), total, None);
        });
        builder.lir.set_lanes(0);
        builder.layout(self.totals).object
    }
}
