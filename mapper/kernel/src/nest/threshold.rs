//! Compares four bytes with one level in a single subtraction.
//!
//! Each byte's difference is first made odd. A borrow from the byte below then only clears bit 0: it goes no
//! further, and there it can be read. The borrow out of the word guards a store of the fourth result.

use ir::{Axis, Elem, Kind, Pass, Range, Storage};

use super::lanes::QUAD;
use super::{EACH_BYTE, Expr, Layout, Nest, Nests, Node, Plane, Point, Read, Region, Sink, either};
use crate::lir::Unit;
use crate::lir::Val;

/// Where the borrows of the low three bytes arrive.
const INNER_BORROWS: i64 = 0x0101_0100;
/// With fewer cells, preparing the level takes longer than the words save.
const FEWEST_CELLS: i64 = 16;

/// Stores `results[0]` where a byte of `source` is at most `level`, and `results[1]` where it is above.
#[derive(Clone, Copy)]
struct Threshold {
    source: Plane,
    level: Val,
    results: [i64; 2],
    target: Plane,
}

impl Nests<'_> {
    /// Runs a nest in words if all that it does is a threshold.
    pub(super) fn threshold_in_words(&mut self, nest: &Nest) -> bool {
        let Some(threshold) = self.threshold(nest) else { return false };
        let lir = &mut self.lir;
        let low_bit = lir.and(threshold.level, 1);
        let is_odd = lir.ne(low_bit, 0);
        // Each parity has its own code, and the PEs cannot branch apart.
        if lir.unit(is_odd) == Unit::Vector {
            return false;
        }
        either(self, is_odd, |nests, is_odd| nests.compare_words(nest, threshold, is_odd));
        true
    }

    fn threshold(&mut self, nest: &Nest) -> Option<Threshold> {
        let [Sink::Store { plane: target, offset: Point::ZERO, value, guard: None }] = nest.sinks[..] else {
            return None;
        };
        let Region { start, extent } = nest.domain;
        let suits = start.x == 0 && extent.x % QUAD == 0 && extent.area() >= FEWEST_CELLS;
        let in_bytes = self.planes[target].storage.bytes() == 1 && self.planes[target].fills_words();
        if !suits || !in_bytes || !self.passes.enabled(Pass::PackLanes) || !self.style.lanes {
            return None;
        }
        let (comparison, [otherwise, then]) = match self.operation(value)? {
            (Elem::Select, &[condition, then, otherwise]) => {
                let byte =
                    |read: Read| Some(self.lir.function().integer(self.as_uniform(read.node)?)? & 0xFF);
                (condition, [byte(otherwise)?, byte(then)?])
            }
            (Elem::BoolToInt, &[condition]) => (condition, [0, 1]),
            _ => (value, [0, 1]),
        };
        let (elem @ (Elem::Lt | Elem::Le), &[left, right]) = self.operation(comparison)? else { return None };
        let holds_above = self.as_uniform(left.node).is_some();
        let (level, pixels) = if holds_above { (left, right) } else { (right, left) };
        let (level, pixels) = (self.as_uniform(level.node)?, self.unshifted(pixels)?);
        let Expr::Load(source) = *pixels else { return None };
        let is_bytes = self.planes[source].storage == Storage::U8 && self.planes[source].fills_words();
        if !is_bytes || self.lir.kind(level) != Kind::Int || source == target {
            return None;
        }
        let level = self.lir.sub(level, i64::from(holds_above == (elem == Elem::Le)));
        let results = if holds_above { [otherwise, then] } else { [then, otherwise] };
        Range::of(Storage::U8).contains(self.lir.range(level)).then_some(Threshold {
            source,
            level,
            results,
            target,
        })
    }

    /// What is read, if it is read at the current cell.
    fn unshifted(&self, read: Read) -> Option<&Expr> {
        match &self.graph[self.resolve(read.node)].expr {
            _ if read.offset != Point::ZERO => None,
            Expr::Crop(source, _) => self.unshifted(*source),
            expr => Some(expr),
        }
    }

    fn operation(&self, read: Read) -> Option<(Elem, &[Read])> {
        match self.unshifted(read)? {
            Expr::Elem(elem, operands) => Some((*elem, operands)),
            _ => None,
        }
    }

    fn compare_words(&mut self, nest: &Nest, threshold: Threshold, level_is_odd: bool) {
        let Threshold { source, level, results: [below, above], target } = threshold;
        let [from, to] = [source, target].map(|plane| self.as_words(plane).expect("the plane fills words"));
        let pixels = self.load(nest.grid, from, Range::FULL);
        let difference = self.odd_differences(pixels, level, level_is_odd);

        // Each lane gets the lesser result, and the greater one where it is due.
        let due = if above > below { self.xor(difference, -1) } else { difference };
        let due = self.and(due, INNER_BORROWS);
        let extra = self.mul(due, (above - below).abs());
        let extra = self.shr(extra, 8);
        let word = self.add(extra, above.min(below) * EACH_BYTE);
        let borrows = self.lt(difference, 0);
        let top_is_due = if above > below { borrows } else { self.elem(Elem::Not, &[borrows]) };
        let words = self.layout(to);
        let top = self.view(Layout { offset: words.offset + QUAD - 1, ..words }, Storage::U8);
        let greater = self.term(above.max(below)).into();
        let sinks = vec![
            Sink::store(to, word),
            Sink::Store { plane: top, offset: Point::ZERO, value: greater, guard: Some(top_is_due) },
        ];
        let extent = nest.domain.extent.with(Axis::X, nest.domain.extent.x / QUAD);
        self.run(Nest { grid: nest.grid, domain: Region { extent, ..nest.domain }, sinks });
    }

    /// `level - pixel` in each byte, moved to an odd number without changing whether it is negative.
    fn odd_differences(&mut self, pixels: Node, level: Val, level_is_odd: bool) -> Node {
        let odd_level = self.lir.add(level, i64::from(!level_is_odd));
        let levels = self.lir.mul(odd_level, EACH_BYTE);
        let levels = self.lir.assume(levels, Range::of(Storage::U32));
        let levels = self.uniform(levels);
        if level_is_odd {
            let evens = self.and(pixels, 0xFE * EACH_BYTE);
            return self.sub(levels, evens);
        }
        let low_bits = self.and(pixels, EACH_BYTE);
        let levels = self.xor(low_bits, levels);
        self.sub(levels, pixels)
    }
}
