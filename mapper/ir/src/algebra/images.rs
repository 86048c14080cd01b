//! Rules for arrays and for whole-image operations.

use std::sync::Arc;

use crate::build::Builder;
use crate::graph::Term;
use crate::{Axis, Border, Combine, Elem, Filter, Kind, Literal, Op, Range, Size, Spread, Tap, Type, Value};

impl Builder {
    pub(super) fn array_rules(&mut self, op: &Op) -> Option<Value> {
        match *op {
            Op::Index { array, index } => self.index_rules(array, index),
            Op::Array(ref items) => self.gathered_whole(items),
            Op::Insert { array, index, item } => {
                let unchanged = self.graph.op(item) == Some(&Op::Index { array, index });
                (unchanged || !self.positions(array).overlaps(self.known(index))).then_some(array)
            }
            Op::Transpose(matrix) => match self.graph.op(matrix)? {
                &Op::Transpose(original) => Some(original),
                _ => None,
            },
            _ => None,
        }
    }

    fn positions(&self, array: Value) -> Range {
        Range::new(0, i64::from(self.ty(array).shape[0]) - 1)
    }

    fn index_rules(&mut self, array: Value, index: Value) -> Option<Value> {
        let positions = self.positions(array);
        let position = self.graph.integer(index).map(|index| index.clamp(0, positions.max));
        Some(match *self.graph.op(array)? {
            Op::Splat(inner) if self.ty(inner).shape.is_empty() => inner,
            Op::Splat(inner) => self.index(inner, index),
            Op::Array(ref items) => items[position? as usize],
            Op::Swizzle { array, ref items } => {
                let item = self.int(items[position? as usize].into());
                self.index(array, item)
            }
            Op::Insert { index: stored, item, .. }
                if stored == index && positions.contains(self.known(index)) =>
            {
                item
            }
            Op::Insert { array, index: stored, .. } if self.graph.integer(stored)? != position? => {
                self.index(array, index)
            }
            // t[a][b] is one look-up.
            Op::Index { array: table, index: row }
                if position.is_none() && self.ty(row).is_image() && !self.ty(table).is_image() =>
            {
                let mut joined = self.ty(table).item();
                joined.shape[0] *= self.ty(table).shape[0];
                let (row, column) = (self.clamp(row, self.positions(table)), self.clamp(index, positions));
                let start = self.with_int(Elem::Mul, row, positions.max + 1);
                let (table, flat) =
                    (self.typed(Op::Reshape(table), &joined), self.binary(Elem::Add, start, column));
                self.index(table, flat)
            }
            Op::Slice { table, start } => {
                let within = self.clamp(index, positions);
                let flat = self.binary(Elem::Add, start, within);
                self.index(table, flat)
            }
            _ => return None,
        })
    }

    /// `[t[0], t[1], …] = t`
    fn gathered_whole(&self, items: &[Value]) -> Option<Value> {
        let &Op::Index { array: whole, .. } = self.graph.op(items[0])? else { return None };
        let is_item = |(position, &item): (usize, &Value)| {
            matches!(self.graph.op(item), Some(&Op::Index { array, index })
                if array == whole && self.graph.integer(index) == Some(position as i64))
        };
        (self.ty(whole).shape[0] as usize == items.len() && items.iter().enumerate().all(is_item))
            .then_some(whole)
    }

    /// The scalar that every pixel of an image holds.
    fn uniform(&self, image: Value) -> Option<Value> {
        Some(self.graph.unspread(image))
            .filter(|&inner| self.ty(image).is_image() && !self.ty(inner).is_image())
    }

    pub(super) fn image_rules(&mut self, op: &Op) -> Option<Value> {
        Some(match *op {
            Op::Shift { source, dx, dy, .. } if [dx, dy].map(|it| self.graph.integer(it)) == [Some(0); 2] => {
                source
            }
            Op::Shift { source, border, .. }
            | Op::At { source, border, .. }
            | Op::Template { filter: Filter::Min | Filter::Max | Filter::Median, source, border, .. }
                if self
                    .uniform(source)
                    .is_some_and(|it| border.constant().is_none_or(|outside| outside == it)) =>
            {
                self.uniform(source)?
            }
            Op::Template { filter, source, ref taps, border } if taps.len() == 1 => {
                let shifted = self.shift(source, taps[0], border);
                let weight = self.literal(taps[0].weight);
                if filter == Filter::Linear { self.binary(Elem::Mul, shifted, weight) } else { shifted }
            }
            Op::At { source, x, y, border } => {
                let size = self.size(source);
                let (dx, dy) = (self.displacement(x, Axis::X, size)?, self.displacement(y, Axis::Y, size)?);
                self.op(Op::Shift { source, dx, dy, border })
            }
            Op::Reduce { combine: Combine::Min | Combine::Max, source } if self.uniform(source).is_some() => {
                self.uniform(source)?
            }
            Op::Reduce { combine: Combine::Sum, source } if self.graph.kind(source) == Kind::Int => {
                let (term, area) = (self.uniform(source)?, self.area(self.size(source)));
                self.binary(Elem::Mul, term, area)
            }
            // all(!a) = !any(a)
            Op::Reduce { combine, source } if self.graph.kind(source) == Kind::Bool => {
                let Term::Unary(Elem::Not, source) = self.graph.term(source) else { return None };
                let opposite = self.op(Op::Reduce { combine: combine.opposite(), source });
                self.not(opposite)
            }
            Op::Histogram { combine: combine @ Combine::Sum, source, bins, weight: Some(weight) }
                if self.graph.literal(weight) == Some(Literal::Int(1))
                    && self.ty(weight).shape.is_empty() =>
            {
                self.op(Op::Histogram { combine, source, bins, weight: None })
            }
            _ => return None,
        })
    }

    /// The scalar `d` of a position `X + d` or `Y + d` in an image of `size`, if it does not wrap.
    fn displacement(&mut self, position: Value, axis: Axis, size: Size) -> Option<Value> {
        let is_coordinate =
            |value| self.graph.op(value) == Some(&Op::Coordinate(axis)) && self.size(value) == size;
        let is_small = |value| *self.ty(value) == Type::scalar(Kind::Int) && self.ranges[value].bits() < 62;
        match self.graph.term(position) {
            _ if is_coordinate(position) => Some(self.int(0)),
            Term::Binary(Elem::Add, x, d) if is_coordinate(x) && is_small(d) => Some(d),
            Term::Binary(Elem::Sub, x, d) if is_coordinate(x) && is_small(d) => {
                Some(self.unary(Elem::Neg, d))
            }
            _ => None,
        }
    }

    /// The image under one tap, without its weight. The source is an image with the shape of the result.
    pub fn shift(&mut self, source: Value, tap: Tap, border: Border) -> Value {
        let (dx, dy, border) =
            (self.int(tap.dx.into()), self.int(tap.dy.into()), self.border_of(source, border));
        self.op(Op::Shift { source, dx, dy, border })
    }

    /// The source is an image with the shape of the result. With no taps, a linear template is zero.
    pub fn template(&mut self, filter: Filter, source: Value, taps: Arc<[Tap]>, border: Border) -> Value {
        if taps.is_empty() {
            return self.literal(Literal::zero(self.graph.kind(source)));
        }
        let border = self.border_of(source, border);
        self.op(Op::Template { filter, source, taps, border })
    }

    fn border_of(&mut self, source: Value, border: Border) -> Border {
        border.map(|outside| self.spread(outside, &self.ty(source).with_spread(Spread::Scalar)))
    }
}
