//! Prefix scans. No lane ever needs another's value: down the image, the lanes are neighbouring columns, and
//! across it they are neighbouring rows, reached by indexed accesses. One pass does both.

use ir::{Axis, Combine, Kind, Range};
use kernel::lir::Unit;
use kernel::lir::{Val, Var};
use kernel::lower::Scan;
use kernel::nest::{Counted, Nests, Node, OFFSETS, Plane, Point, Strip, StripWork, identity, storage_for};

use crate::mapping::Dsp;
use crate::walk::{Order, Vector, for_each_column, row_of};

/// The vectors that go down a strip side by side.
const GROUP: i32 = 2;

/// Scans that combine alike, at most one along each axis.
pub struct Scans<'s> {
    pub scans: &'s [Scan],
    pub source: Node,
    /// Where the result may be left.
    pub home: Option<Plane>,
    /// Whether a pixel of zero stays so, and starts the scan afresh.
    pub stops_at_zero: bool,
}

#[derive(Clone, Copy)]
struct Scanner {
    combine: Combine,
    kind: Kind,
    /// Of every partial result.
    range: Range,
    neutral: Val,
    width: i32,
    stops_at_zero: bool,
}

impl Dsp {
    pub fn scans(self, nests: &mut Nests, Scans { scans, source, home, stops_at_zero }: Scans) -> Node {
        let resident = nests.resident_bytes;
        let (grid, combine, kind) = (self.grid(), scans[0].combine, nests.graph[source].kind);
        let each = nests.graph[source].range;
        let pixels: u64 = scans.iter().map(|scan| self.size[scan.axis] as u64).product();
        let range = if combine == Combine::Sum { each.sum_of(0, pixels) } else { each };
        let neutral = nests.lir.constant(identity(combine, kind, range));
        let scanner = Scanner { combine, kind, range, neutral, width: self.size.x, stops_at_zero };
        let home = home.filter(|&home| nests.planes[home].holds(kind, range));
        let target = home.unwrap_or_else(|| nests.plane(grid, storage_for(kind, range)));

        let [across, down] =
            Axis::BOTH.map(|axis| scans.iter().find(|scan| scan.axis == axis).map(|scan| scan.backward));
        let carries = down.map(|backward| (scanner.start_carries(nests), backward));
        let mut body = |nests: &mut Nests, strip: &Strip| {
            scanner.down(nests, strip, each, carries);
            if let Some(backward) = across {
                scanner.across(nests, strip, backward);
            }
        };
        let words = nests.costs.words(kind, range);
        let cycles_per_pixel =
            words * if across.is_some() { 3.0 } else { 1.0 } / f64::from(nests.streaming().indexed_lanes());
        let (backward, by_columns) = (down == Some(true), across.is_some());
        nests.note(if by_columns {
            "a scan with a row in each lane"
        } else {
            "a scan with a column in each lane"
        });
        nests.for_each_strip(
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
        nests.resident_bytes = resident;
        nests.load(grid, target, range)
    }
}

impl Scanner {
    fn set_lanes(self, nests: &mut Nests) {
        let lanes = nests.streaming().lanes / storage_for(self.kind, self.range).bytes().min(4);
        nests.lir.set_lanes(lanes);
    }

    /// A row of the results so far, which each strip hands to the next.
    fn start_carries(self, nests: &mut Nests) -> Plane {
        self.set_lanes(nests);
        let carries = row_of(nests, self.width, storage_for(self.kind, self.range), self.neutral);
        nests.lir.set_lanes(0);
        carries
    }

    /// Copies the source to the target, and scans it on the way if there are carries.
    fn down(self, nests: &mut Nests, strip: &Strip, each: Range, carries: Option<(Plane, bool)>) {
        let planes @ [source, target] = [strip.sources[0], strip.targets[0]];
        let order = if matches!(carries, Some((_, true))) { Order::Upward } else { Order::Downward };
        self.set_lanes(nests);
        for_each_column(nests, self.width, GROUP, true, |nests, column| {
            let carries = carries.map(|(plane, _)| (plane, Some(column.start(nests, plane))));
            let start = |vector: &Vector| {
                let (plane, at) = carries?;
                let (total, carry) = (
                    nests.lir.variable(self.kind, Unit::Vector, self.range),
                    nests.read_cell(plane, vector.cell, at),
                );
                nests.lir.set(total, carry);
                Some(total)
            };
            let totals: Vec<_> = column.vectors.iter().map(start).collect();
            column.for_each_row(nests, strip, planes, order, |nests, [from, to]| {
                for (vector, &total) in column.vectors.iter().zip(&totals) {
                    let value = nests.read_cell(source, vector.cell, from);
                    let value = nests.lir.assume(value, each);
                    let value = total.map_or(value, |total| self.accumulate(nests, total, value));
                    nests.write_cell(target, vector.cell, to, value, None);
                }
            });
            for (vector, total) in column.vectors.iter().zip(totals) {
                if let (Some((plane, at)), Some(total)) = (carries, total) {
                    let carry = nests.lir.get(total);
                    nests.write_cell(plane, vector.cell, at, carry, None);
                }
            }
        });
        nests.lir.set_lanes(0);
    }

    /// Scans the target's rows in place. Lanes that are left over repeat the last row.
    fn across(self, nests: &mut Nests, strip: &Strip, backward: bool) {
        let (target, lanes) = (strip.targets[0], nests.streaming().indexed_lanes());
        let (strides, base) =
            (nests.layout(target).strides, nests.planes[target].base.expect("a buffer has a base"));
        nests.lir.set_lanes(lanes);
        let rows = nests.lir.add(strip.rows, i64::from(lanes) - 1);
        let groups = nests.lir.div(rows, i64::from(lanes));
        Counted::new(groups).each(nests, |nests, group| {
            let lir = &mut nests.lir;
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
            Counted::new(count).independent(true).each(nests, |nests, _| {
                let at = nests.lir.get(pointer);
                let value = nests.read_cell(target, Point::ZERO, Some(at));
                let value = self.accumulate(nests, total, value);
                nests.write_cell(target, Point::ZERO, Some(at), value, None);
                let next = nests.lir.add(at, i64::from(if backward { -strides.x } else { strides.x }));
                nests.lir.set(pointer, next);
            });
        });
        nests.lir.set_lanes(0);
    }

    fn accumulate(self, nests: &mut Nests, total: Var, value: Val) -> Val {
        let lir = &mut nests.lir;
        let so_far = lir.get(total);
        let combined = lir.elem(self.combine.elem(self.kind), &[so_far, value]);
        let goes_on = if self.stops_at_zero { lir.ne(value, 0) } else { lir.bool(true) };
        let combined = lir.select(goes_on, combined, self.neutral);
        let combined = lir.assume(combined, self.range);
        lir.set(total, combined);
        combined
    }
}
