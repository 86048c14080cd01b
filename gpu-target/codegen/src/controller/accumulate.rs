//! Reductions, histograms and scatters, by scattered writes into words that start from 0.
//!
//! The texture unit combines only integers of 32 bits. So each value is cut into *digits*, with a plane of words for each:
//!
//! | Combination | Digits |
//! |---|---|
//! | A sum that fits a word | The value |
//! | Any other sum | Fields that are so narrow that their sums cannot overflow |
//! | The least or the greatest | A key that grows the better the value is. If it has two words, the second draw sends the low word of those that tie on the high one. |

use codegen::Error;
use ir::{Combine, Elem, Kind, Range, Storage, Value};
use lir::{Builder, Sign, Val};
use plan::{PerAxis, Point};

use super::Lowering;
use super::buffers::scratch;
use super::draws::Reads;
use crate::fragment::{Position, Stages};
use crate::view::View;

const WORD: i64 = u32::MAX as i64;
const SIGN_BIT: i64 = 1 << 31;
/// A pixel of a reduction's draw combines up to so many columns itself, which saves scattered writes. With more,
/// the resident groups would evict each other's lines from the cache before they had read all of them.
const MOST_LANES: u32 = 16;

/// Gives the values that a pixel sends, each with its cell.
type Terms<'t> = &'t dyn Fn(&mut Stages) -> Vec<(Position, Val)>;

#[derive(Clone, Copy)]
struct Digits {
    combine: Combine,
    kind: Kind,
    /// Of the terms.
    range: Range,
    count: u32,
    bits: u32,
    storage: Storage,
}

impl Digits {
    /// For up to `terms` values in `range`, whose combinations lie in `totals`.
    fn new(combine: Combine, kind: Kind, range: Range, terms: u64, totals: Range) -> Self {
        let (count, bits, storage) = match (combine, Sign::holding(totals)) {
            (Combine::Sum, Some(Sign::Signed)) => (1, 32, Storage::I32),
            (Combine::Sum, Some(Sign::Unsigned)) => (1, 32, Storage::U32),
            (Combine::Sum, None) => {
                let bits = 31 - terms.next_power_of_two().ilog2();
                (range.bits().div_ceil(bits), bits, Storage::I32)
            }
            _ => (
                if kind == Kind::Int && range.max.abs_diff(range.min) > WORD as u64 { 2 } else { 1 },
                32,
                Storage::U32,
            ),
        };
        Self { combine, kind, range, count, bits, storage }
    }

    /// The worst value has the key 0. Of f32 that is a NaN.
    fn key(self, lir: &mut Builder, value: Val) -> Val {
        let is_max = self.combine == Combine::Max;
        match self.kind {
            _ if self.combine == Combine::Sum => value,
            Kind::Float => {
                let (signed, is_number) =
                    (if is_max { value } else { lir.elem(Elem::Neg, &[value]) }, lir.eq(value, value));
                let bits = lir.elem(Elem::ToBits, &[signed]);
                let is_negative = lir.le(SIGN_BIT, bits);
                let flipped = lir.select(is_negative, WORD, SIGN_BIT);
                let key = lir.xor(bits, flipped);
                lir.select(is_number, key, 0)
            }
            kind => {
                let value = if kind == Kind::Bool { lir.elem(Elem::BoolToInt, &[value]) } else { value };
                if is_max { lir.sub(value, self.range.min) } else { lir.sub(self.range.max, value) }
            }
        }
    }

    /// Only the low word of the result counts. The last digit of a sum keeps the sign.
    fn digit(self, lir: &mut Builder, key: Val, place: u32) -> Val {
        let shifted = lir.shr(key, i64::from(place * self.bits));
        if place + 1 == self.count && self.combine == Combine::Sum {
            shifted
        } else {
            lir.and(shifted, (1 << self.bits) - 1)
        }
    }

    /// The result, from the combination of each digit.
    fn value(self, lir: &mut Builder, digits: Vec<Val>) -> Val {
        let key = digits.into_iter().zip(0..).fold(lir.int(0), |sum, (digit, place)| {
            let shifted = lir.shl(digit, i64::from(place * self.bits));
            lir.add(sum, shifted)
        });
        let is_max = self.combine == Combine::Max;
        match self.kind {
            _ if self.combine == Combine::Sum => key,
            Kind::Float => {
                let is_positive = lir.le(SIGN_BIT, key);
                let flipped = lir.select(is_positive, SIGN_BIT, WORD);
                let bits = lir.xor(key, flipped);
                let signed = lir.elem(Elem::FromBits, &[bits]);
                if is_max { signed } else { lir.elem(Elem::Neg, &[signed]) }
            }
            kind => {
                let value = if is_max { lir.add(key, self.range.min) } else { lir.sub(self.range.max, key) };
                if kind == Kind::Bool { lir.ne(value, 0) } else { value }
            }
        }
    }
}

impl Lowering<'_> {
    pub(super) fn reduce(
        &mut self,
        reads: &Reads,
        combine: Combine,
        value: Value,
        result: Value,
    ) -> Result<(), Error> {
        let (kind, extent) = (self.program.kind(value), self.program.extent(reads.nest.domain));

        let range = if kind == Kind::Int { self.program.ranges[value] } else { Range::of_kind(kind) };
        let sent = if combine == Combine::Sum { range.sum_of(1, MOST_LANES.into()) } else { range };
        let digits = Digits::new(combine, kind, sent, extent.area() as u64, self.program.ranges[result]);
        let terms = |stages: &mut Stages| {
            // Each component combines its own lanes, and the components come together last.
            let mut totals = Vec::new();
            for lane in 0..stages.fragment.columns.lanes {
                let at = stages.lane(lane);
                let term = stages.value(value, at);
                match totals.get_mut(lane as usize % 4) {
                    Some(total) => *total = stages.fragment.lir.elem(combine.elem(kind), &[*total, term]),
                    None => totals.push(term),
                }
            }
            while totals.len() > 1 {
                let (low, high) = totals.split_at(totals.len() / 2);
                totals = low
                    .iter()
                    .zip(high)
                    .map(|(&a, &b)| stages.fragment.lir.elem(combine.elem(kind), &[a, b]))
                    .collect();
            }
            let zero = stages.fragment.lir.int(0);
            vec![(PerAxis::new(zero, zero), totals[0])]
        };
        let planes = self.accumulate(reads, MOST_LANES, Point::ONE, digits, &terms)?;
        let words = planes.into_iter().map(|plane| {
            let place = self.entry(plane, 0);
            self.lir.load(place, plane.storage)
        });
        let words = words.collect();
        let total = digits.value(&mut self.lir, words);
        self.define(result, total);
        Ok(())
    }

    /// A histogram or a scatter, whose results lie in `totals`. Without values it counts, and without `y` it has one row.
    pub(super) fn send(
        &mut self,
        reads: &Reads,
        combine: Combine,
        values: Option<Value>,
        (x, y): (Value, Option<Value>),
        into: View,
        totals: Range,
    ) -> Result<(), Error> {
        let extent = self.program.extent(reads.nest.domain);
        let range = values.map_or(Range::BOOL, |values| self.program.ranges[values]).union(Range::exactly(0));
        let totals = totals.intersect(range.sum_of(0, extent.area() as u64));
        let range = if combine == Combine::Sum { range } else { Range::new(0, range.max) };
        let digits = Digits::new(combine, Kind::Int, range, extent.area() as u64, totals);
        let terms = |stages: &mut Stages| {
            let lanes = stages.fragment.columns.lanes;
            let term = |lane| {
                let at = stages.lane(lane);
                let mut or = |value: Option<Value>, otherwise| match value {
                    Some(value) => stages.value(value, at),
                    None => stages.fragment.lir.int(otherwise),
                };
                let (cell, value) = (PerAxis::new(or(Some(x), 0), or(y, 0)), or(values, 1));
                let lir = &mut stages.fragment.lir;
                let in_a_word = |position| match Sign::holding(lir.range(position)) {
                    Some(_) => position,
                    None => {
                        let raised = lir.max(position, -1);
                        lir.min(raised, i64::from(i32::MAX))
                    }
                };
                (cell.map(in_a_word), value)
            };
            (0..lanes).map(term).collect()
        };
        let planes = self.accumulate(reads, 4, into.extent, digits, &terms)?;
        self.fill(reads, &[into], &|stages, at, _| {
            let words =
                planes.iter().map(|&plane| stages.fragment.fetch(plane, at, false, Range::FULL)).collect();
            vec![digits.value(&mut stages.fragment.lir, words)]
        })
    }

    /// Gives a plane of `cells` for each digit.
    fn accumulate(
        &mut self,
        reads: &Reads,
        most_lanes: u32,
        cells: Point,
        digits: Digits,
        terms: Terms,
    ) -> Result<Vec<View>, Error> {
        let planes = Vec::from_iter((0..digits.count).map(|_| scratch(&mut self.lir, digits.storage, cells)));
        if cells == Point::ONE {
            for &plane in &planes {
                let (place, zero) = (self.entry(plane, 0), self.lir.int(0));
                self.lir.store(place, plane.storage, zero, None);
            }
        } else {
            self.fill(reads, &planes, &|stages, _, chosen| vec![stages.fragment.lir.int(0); chosen.len()])?;
        }
        let is_sum = digits.combine == Combine::Sum;
        let places = Vec::from_iter((0..digits.count).rev());
        for places in places.chunks(if is_sum { self.machine.targets as usize } else { 1 }) {
            let draws = self.draws(reads, self.program.extent(reads.nest.domain), most_lanes, &|stages| {
                for (cell, value) in terms(stages) {
                    let fragment = &mut stages.fragment;
                    let key = digits.key(&mut fragment.lir, value);
                    for &place in places {
                        let mut digit = digits.digit(&mut fragment.lir, key, place);
                        if let Some(&above) = planes.get(place as usize + 1).filter(|_| !is_sum) {
                            let (own, best) = (
                                digits.digit(&mut fragment.lir, key, place + 1),
                                fragment.fetch(above, cell, false, Range::FULL),
                            );
                            let ties = fragment.lir.eq(own, best);
                            digit = fragment.lir.select(ties, digit, 0);
                        }
                        let mnemonic = if is_sum { "scatter.add" } else { "scatter.maxu" };
                        fragment.scatter(mnemonic, planes[place as usize].binding(0, 1), cell, digit);
                    }
                }
            })?;
            draws.into_iter().for_each(|draw| self.start(draw));
        }
        Ok(planes)
    }
}
