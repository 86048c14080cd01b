//! M's types, as far as a listing's header needs them: names and sizes.

use std::fmt;

/// How one element lies in memory. All are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    I64,
    F32,
}

impl Storage {
    pub const ALL: [Storage; 9] =
        [Self::Bool, Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::I64, Self::F32];

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "i64", "f32"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Storage> {
        Self::ALL.into_iter().find(|storage| storage.name() == name)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::I64 => 8,
        }
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether an element can be this integer, or for f32 have these bits.
    pub(super) fn holds(self, number: i64) -> bool {
        let unused = if self == Self::Bool { 63 } else { 64 - 8 * self.bytes() };
        match self.is_signed() {
            true => number << unused >> unused == number,
            false => (number as u64) << unused >> unused == number as u64,
        }
    }

    /// The literal for the element that lies in `bytes`.
    pub(super) fn literal(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.bytes();
        match self {
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)).to_lowercase(),
            _ if self.is_signed() => ((bits << unused) as i64 >> unused).to_string(),
            _ => bits.to_string(),
        }
    }
}

/// The type of an input, parameter or output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub storage: Storage,
    /// Array lengths, outermost first; empty for a single element.
    pub shape: Vec<usize>,
    /// Whether there is one value for each pixel.
    pub image: bool,
}

impl Type {
    /// The elements in one value (for an image, in one pixel).
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes of one value (for an image, of one pixel).
    pub fn bytes(&self) -> usize {
        self.elements() * self.storage.bytes()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = self.storage.name().to_string();
        let value = self.shape.iter().rev().fold(element, |inner, length| format!("[{inner}; {length}]"));
        if self.image { write!(f, "image<{value}>") } else { f.write_str(&value) }
    }
}
