//! Envelopes: scans in which a pixel counts for less the further back it lies, as in a distance transform.
//!
//! ```text
//! prefix_min(a - 2 * X, east) + 2 * X    is the least of  a@(-d, 0) + 2 * d,  for every d from 0 up
//! ```

use std::ops::Index;

use crate::{Axis, Combine, Elem, Op, Range, Value};

/// Each pixel of an envelope lies between the least and the greatest of its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub combine: Combine,
    pub axis: Axis,
    pub backward: bool,
    pub source: Value,
    /// The coordinate along the axis, or a positive multiple of it.
    pub ramp: Value,
    /// The scan that it is made from.
    pub scan: Value,
}

impl Envelope {
    /// The envelope that an operation gives, if it gives one.
    pub fn of<'o>(
        op: &Op,
        ranges: &impl Index<Value, Output = Range>,
        definition: impl Fn(Value) -> Option<&'o Op>,
    ) -> Option<Self> {
        let Op::Elem(outer @ (Elem::Add | Elem::Sub), operands) = op else { return None };
        let orders = |elem: Elem, pair: &[Value]| {
            [(pair[0], pair[1]), (pair[1], pair[0])].into_iter().take(if elem == Elem::Add { 2 } else { 1 })
        };
        orders(*outer, operands).find_map(|(scan, ramp)| {
            let &Op::Scan { combine: combine @ (Combine::Min | Combine::Max), source, axis, backward } = definition(scan)? else {
                return None;
            };
            let Op::Elem(inner @ (Elem::Add | Elem::Sub), terms) = definition(source)? else { return None };
            let is_coordinate = |value: Value| definition(value) == Some(&Op::Coordinate(axis));
            let is_ramp = is_coordinate(ramp)
                || matches!(definition(ramp), Some(Op::Elem(Elem::Mul | Elem::Shl, by))
                    if is_coordinate(by[0]) && ranges[by[1]].single().is_some_and(|it| it > 0) && ranges[ramp].min >= 0);
            let is_exact = ranges[source] != Range::FULL;
            let (source, _) = orders(*inner, terms).find(|&(_, term)| term == ramp)?;
            let envelope = Self { combine, axis, backward, source, ramp, scan };
            (is_ramp && is_exact && [*inner, *outer] == envelope.steps()).then_some(envelope)
        })
    }

    /// How the ramp is applied before the scan, and after it.
    pub fn steps(self) -> [Elem; 2] {
        if (self.combine == Combine::Min) != self.backward {
            [Elem::Sub, Elem::Add]
        } else {
            [Elem::Add, Elem::Sub]
        }
    }
}
