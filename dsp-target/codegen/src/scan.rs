//! Prefix scans. No lane ever needs another's value: down the image, the lanes are neighbouring columns, and
//! across it they are neighbouring rows, reached by indexed accesses. One pass does both.

use ir::{Axis, Combine, Kind, Range, Storage};
use kernel::graph::{Counted, KernelBuilder, Node, OFFSETS, View};
use kernel::lower::Scan;
use lir::{Unit, Val, Var};
use plan::Point;

use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork};
use crate::walk::{Order, Vector, for_each_column, row_of};

/// How many vectors go down a strip side by side.
const GROUP: i32 = 2;

/// Scans with the same operator, at most one along each axis.
pub struct Scans<'s> {
    pub scans: &'s [Scan],
    pub source: Node,
    /// Where the result may be left.
    pub home: Option<View>,
    /// Whether a zero pixel stays zero and restarts the scan (a segmented scan).
    pub stops_at_zero: bool,
}

#[derive(Clone, Copy)]
struct Scanner {
    combine: Combine,
    kind: Kind,
    /// The range of every partial result.
    range: Range,
    neutral: Val,
    width: i32,
    stops_at_zero: bool,
}

impl Dsp {
    pub fn scan(self, builder: &mut KernelBuilder, scans: &[Scan], source: Node, home: Option<View>) -> Node {
        self.scans(builder, Scans { scans, source, home, stops_at_zero: false })
    }

    pub fn scans(
        self,
        builder: &mut KernelBuilder,
        Scans { scans, source, home, stops_at_zero }: Scans,
    ) -> Node {
        let resident = builder.resident_bytes;
        let (grid, combine, kind) = (self.grid(), scans[0].combine, builder.graph[source].kind);
        let each = builder.graph[source].range;
        let pixels: u64 = scans.iter().map(|scan| self.size[scan.axis] as u64).product();
        let range = if combine == Combine::Sum { each.sum_of(0, pixels) } else { each };
        let neutral = builder.lir.constant(combine.identity(kind, range));
        let scanner = Scanner { combine, kind, range, neutral, width: self.size.x, stops_at_zero };
        let home = home.filter(|&home| builder.views[home].holds(kind, range));
        let target = home.unwrap_or_else(|| builder.allocate(grid, Storage::holding(kind, range)));

        let [across, down] =
            Axis::BOTH.map(|axis| scans.iter().find(|scan| scan.axis == axis).map(|scan| scan.backward));
        let carries = down.map(|backward| (scanner.start_carries(builder), backward));
        let mut body = |builder: &mut KernelBuilder, strip: &Strip| {
            scanner.down(builder, strip, each, carries);
            if let Some(backward) = across {
                scanner.across(builder, strip, backward);
            }
        };
        let words = builder.costs.words(kind, range);
        let cycles_per_pixel =
            words * if across.is_some() { 3.0 } else { 1.0 } / f64::from(builder.costs.word_lanes());
        let (backward, by_columns) = (down == Some(true), across.is_some());
        builder.note(if by_columns {
            "a scan with a row in each lane"
        } else {
            "a scan with a column in each lane"
        });
        self.for_each_strip(
            builder,
            grid,
            StripWork {
                sources: &[source],
                targets: &[target],
                backward,
                by_columns,
                cycles_per_pixel,
                body: &mut body,
            },
        );
        builder.resident_bytes = resident;
        builder.load(grid, target, range)
    }
}

impl Scanner {
    fn set_lanes(self, builder: &mut KernelBuilder) {
        let lanes = builder.costs.lanes() / Storage::holding(self.kind, self.range).bytes().min(4);
        builder.lir.set_lanes(lanes);
    }

    /// A row of the results so far, which is carried from each strip to the next.
    fn start_carries(self, builder: &mut KernelBuilder) -> View {
        self.set_lanes(builder);
        let carries = row_of(builder, self.width, Storage::holding(self.kind, self.range), self.neutral);
        builder.lir.set_lanes(0);
        carries
    }

    /// Copies the source to the target, and scans it on the way if there are carries.
    fn down(self, builder: &mut KernelBuilder, strip: &Strip, each: Range, carries: Option<(View, bool)>) {
        let views @ [source, target] = [strip.sources[0], strip.targets[0]];
        let order = if matches!(carries, Some((_, true))) { Order::Upward } else { Order::Downward };
        self.set_lanes(builder);
        for_each_column(builder, self.width, GROUP, true, |builder, column| {
            let carries = carries.map(|(view, _)| (view, Some(column.start(builder, view))));
            let start = |vector: &Vector| {
                let (view, at) = carries?;
                let (total, carry) = (
                    builder.lir.variable(self.kind, Unit::Vector, self.range),
                    builder.read_cell(view, vector.cell, at),
                );
                builder.lir.set(total, carry);
                Some(total)
            };
            let totals: Vec<_> = column.vectors.iter().map(start).collect();
            column.for_each_row(builder, strip, views, order, |builder, [from, to]| {
                for (vector, &total) in column.vectors.iter().zip(&totals) {
                    let value = builder.read_cell(source, vector.cell, from);
                    let value = builder.lir.assume(value, each);
                    let value = total.map_or(value, |total| self.accumulate(builder, total, value));
                    builder.write_cell(target, vector.cell, to, value, None);
                }
            });
            for (vector, total) in column.vectors.iter().zip(totals) {
                if let (Some((view, at)), Some(total)) = (carries, total) {
                    let carry = builder.lir.get(total);
                    builder.write_cell(view, vector.cell, at, carry, None);
                }
            }
        });
        builder.lir.set_lanes(0);
    }

    /// Scans the target's rows in place. Lanes that are left over repeat the last row.
    fn across(self, builder: &mut KernelBuilder, strip: &Strip, backward: bool) {
        let (target, lanes) = (strip.targets[0], builder.costs.word_lanes());
        let (strides, base) =
            (builder.layout(target).strides, builder.views[target].base.expect("a buffer has a base"));
        builder.lir.set_lanes(lanes);
        let rows = builder.lir.add(strip.rows, i64::from(lanes) - 1);
        let groups = builder.lir.div(rows, i64::from(lanes));
        Counted::new(groups).each(builder, |builder, group| {
            let lir = &mut builder.lir;
            let (first, lane) = (lir.mul(group, i64::from(lanes)), lir.each_lane(|lane| lane));
            let row = lir.add(lane, first);
            let row = lir.min(row, i64::from(strip.height) - 1);
            let start = lir.mul(row, i64::from(strides.y));
            let start = lir.add(start, base);
            let start = lir.add(start, if backward { i64::from((self.width - 1) * strides.x) } else { 0 });
            let (pointer, total) = (
                lir.variable(Kind::Int, Unit::Vector, OFFSETS),
                lir.variable(self.kind, Unit::Vector, self.range),
            );
            lir.set(pointer, start);
            lir.set(total, self.neutral);
            let count = lir.int(self.width.into());
            Counted::new(count).independent(true).each(builder, |builder, _| {
                let at = builder.lir.get(pointer);
                let value = builder.read_cell(target, Point::ZERO, Some(at));
                let value = self.accumulate(builder, total, value);
                builder.write_cell(target, Point::ZERO, Some(at), value, None);
                let next = builder.lir.add(at, i64::from(if backward { -strides.x } else { strides.x }));
                builder.lir.set(pointer, next);
            });
        });
        builder.lir.set_lanes(0);
    }

    fn accumulate(self, builder: &mut KernelBuilder, total: Var, value: Val) -> Val {
        let lir = &mut builder.lir;
        let so_far = lir.get(total);
        let combined = lir.elem(self.combine.elem(self.kind), &[so_far, value]);
        let goes_on = if self.stops_at_zero { lir.ne(value, 0) } else { lir.bool(true) };
        let combined = lir.select(goes_on, combined, self.neutral);
        let combined = lir.assume(combined, self.range);
        lir.set(total, combined);
        combined
    }
}
