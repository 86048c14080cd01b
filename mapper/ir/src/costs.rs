//! What work costs on the machine that a module is meant for. The optimiser is handed these figures, and knows no more.

use crate::graph::Graph;
use crate::{Elem, Kind, Range, Ranges, Value};

/// Cycles are those of one pixel in each 32-bit lane, unless they are said to be others.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// How many pixels each such lane works through.
    pub pixels: f64,
    /// An operation on a word.
    pub operation: f64,
    /// The bytes below which narrower values save no more work.
    pub narrowest_bytes: u32,
    pub division: f64,
    pub look_up: f64,
    /// Storing a byte of an image and loading it again, in another loop over the pixels.
    pub kept_byte: f64,
    /// The cycles, once for the whole image, from a reduction of bools to the branch on it.
    pub test: f64,
    /// Whether a word has slots that f32 arithmetic leaves idle, in which other work is almost free.
    pub has_idle_slots: bool,
    /// How many rows of f32 one loop over the pixels can keep at hand for its templates. With none, a large
    /// f32 template takes one tap in each pass.
    pub buffered_rows: u64,
    /// How many operations loops may add to the code by being written out.
    pub room: u64,
}

/// A plain vector machine.
impl Default for Costs {
    fn default() -> Self {
        Self {
            pixels: 64.0,
            operation: 1.0,
            narrowest_bytes: 1,
            division: 16.0,
            look_up: 4.0,
            kept_byte: 0.5,
            test: 10.0,
            has_idle_slots: false,
            buffered_rows: u64::MAX,
            room: 3276,
        }
    }
}

impl Costs {
    /// What a loop is taken to run for, where only the data can tell.
    pub const ASSUMED_ITERATIONS: f64 = 16.0;
    const OPERATIONS_TO_REDUCE_ANGLE: f64 = 16.0;
    /// A product with the reciprocal, and a shift or a correction.
    pub(crate) const OPERATIONS_TO_DIVIDE_BY_CONSTANT: f64 = 3.0;

    /// An operation that reads `operands` and gives `dest`, in lanes as wide as the widest of them.
    pub(crate) fn of_elem(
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
    pub(crate) fn of_keeping(&self, kind: Kind, range: Range) -> f64 {
        self.kept_byte * f64::from(bytes(kind, range).max(self.narrowest_bytes))
    }
}

fn bytes(kind: Kind, range: Range) -> u32 {
    if kind == Kind::Float { 4 } else { range.storage().bytes() }
}

impl Elem {
    /// About how many operations on words it takes where an integer has 64 bits.
    pub fn operations_on_two_words(self) -> f64 {
        match self {
            Self::Div | Self::Rem => 60.0,
            Self::IntToFloat | Self::FloatToInt(_) => 20.0,
            Self::Mul | Self::Shl | Self::Shr | Self::Min | Self::Max | Self::Abs => 5.0,
            _ => 2.0,
        }
    }
}
