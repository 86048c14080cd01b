//! What work costs on the machine that a module is meant for. The optimiser is handed these figures, and knows no more.

use crate::Elem;

/// Cycles are those of one pixel in each 32-bit lane, unless they are said to be others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    /// How many pixels each such lane works through, in an image of `WIDTH` by `HEIGHT`.
    pub pixels: f64,
    /// An operation on a word.
    pub operation: f64,
    /// The bytes below which narrower values save no more work.
    pub narrowest_bytes: u32,
    pub division: f64,
    pub look_up: f64,
    /// The most that an entry of a table costs to compute, since the lanes can share that work.
    pub shared_entry: f64,
    /// Storing a byte of an image and loading it again, in another loop over the pixels.
    pub kept_byte: f64,
    /// The cycles, once for the whole image, from a reduction of bools to the branch on it.
    pub test: f64,
    /// Whether a word has slots that f32 arithmetic leaves idle, in which other work is almost free.
    pub has_idle_slots: bool,
    /// How many rows of f32 one loop over the pixels can keep at hand for its templates. With none, a large
    /// f32 template takes one tap in each pass.
    pub buffered_rows: u64,
    /// How many operations loops may add to the code by being unrolled.
    pub room: u64,
    /// Whether it can add up an image of f32 exactly. If not, such a sum becomes sums of integers.
    pub sums_floats: bool,
    /// Whether it has instructions for filtered reads and approximate functions. If not, they are lowered to their
    /// generic forms.
    pub approximates: bool,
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
            shared_entry: f64::INFINITY,
            kept_byte: 0.5,
            test: 10.0,
            has_idle_slots: false,
            buffered_rows: u64::MAX,
            room: 3276,
            sums_floats: false,
            approximates: false,
        }
    }
}

impl Costs {
    /// What a loop is taken to run for, where only the data can tell.
    pub const ASSUMED_ITERATIONS: f64 = 16.0;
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
