//! Prices single operations and stored images with a machine's [`Costs`].

use crate::graph::Graph;
use crate::{Costs, Elem, Kind, Range, Ranges, Value};

impl Costs {
    const OPERATIONS_TO_REDUCE_ANGLE: f64 = 16.0;
    /// A product with the reciprocal, and a shift or a correction.
    pub(crate) const OPERATIONS_TO_DIVIDE_BY_CONSTANT: f64 = 3.0;

    /// An operation that reads `operands` and gives `dest`, in lanes as wide as the widest of them.
    pub fn of_elem(
        &self,
        elem: Elem,
        graph: &Graph,
        ranges: &Ranges,
        dest: Value,
        operands: &[Value],
    ) -> f64 {
        let width = |value: Value| bytes(graph.kind(value), ranges[value]);
        let read = operands.iter().copied().map(width).fold(self.narrowest_bytes, u32::max);
        let by_constant = operands.last().is_some_and(|&last| graph.integer(last).is_some());
        match (elem, read.max(width(dest))) {
            // The halves of a product of words, and a word's worth of them.
            (Elem::Mul, 8) if read < 8 => 2.0 * self.operation,
            (Elem::Shr, 8) if by_constant && width(dest) < 8 => 2.0 * self.operation,
            (_, 8) => self.operation * elem.operations_on_two_words(),
            (Elem::Div | Elem::Rem, _) if by_constant => {
                self.operation * Self::OPERATIONS_TO_DIVIDE_BY_CONSTANT
            }
            (Elem::ReduceAngle, _) => self.operation * Self::OPERATIONS_TO_REDUCE_ANGLE,
            (Elem::Div | Elem::Rem | Elem::Sqrt, _) => self.division,
            (_, bytes) => self.operation * f64::from(bytes) / 4.0,
        }
    }

    /// Keeping a value in memory from one loop over the pixels to the next.
    pub fn of_keeping(&self, kind: Kind, range: Range) -> f64 {
        self.kept_byte * f64::from(bytes(kind, range).max(self.narrowest_bytes))
    }
}

fn bytes(kind: Kind, range: Range) -> u32 {
    if kind == Kind::Float { 4 } else { range.storage().bytes() }
}
