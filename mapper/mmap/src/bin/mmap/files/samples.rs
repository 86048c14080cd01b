//! Numbers as a file stores them, before they are fitted to a declared type.

use half::f16;
use mmap_compiler::{Element, Number};
use ndarray::ArrayViewD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

/// How the bytes of one sample spell its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub kind: Kind,
    pub bytes: usize,
    pub big_endian: bool,
}

impl Encoding {
    pub const fn native(kind: Kind, bytes: usize) -> Encoding {
        Encoding { kind, bytes, big_endian: cfg!(target_endian = "big") }
    }

    /// Whether a sample has the bytes that `element` has in memory.
    pub fn spells(self, element: Element) -> bool {
        let (kind, bytes) = match element {
            Element::Bool => (Kind::Bool, 1),
            Element::U8 => (Kind::Unsigned, 1),
            Element::I8 => (Kind::Signed, 1),
            Element::U16 => (Kind::Unsigned, 2),
            Element::I16 => (Kind::Signed, 2),
            Element::U32 => (Kind::Unsigned, 4),
            Element::I32 => (Kind::Signed, 4),
            Element::I64 => (Kind::Signed, 8),
            Element::F32 => (Kind::Float, 4),
            _ => return false,
        };
        self == Encoding::native(kind, bytes)
    }

    fn decode(self, bytes: &[u8]) -> Number {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused_bits = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (Kind::Bool, _) => Number::Bool(bits != 0),
            (Kind::Unsigned, _) => i64::try_from(bits).map_or(Number::Float(bits as f64), Number::Integer),
            (Kind::Signed, _) => Number::Integer((bits << unused_bits) as i64 >> unused_bits),
            (Kind::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
            (Kind::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Number::Float(f64::from_bits(bits)),
        }
    }
}

/// An array of encoded samples in row-major order.
pub struct Samples {
    pub shape: Vec<usize>,
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
}

impl Samples {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn get(&self, index: usize) -> Number {
        self.encoding.decode(&self.bytes[index * self.encoding.bytes..][..self.encoding.bytes])
    }

    /// Reorders the samples. The view has one more axis than `shape`, last, for the bytes of a sample.
    pub fn rearrange(&mut self, arrange: impl FnOnce(&mut ArrayViewD<'_, u8>)) {
        let shape = [self.shape.as_slice(), &[self.encoding.bytes]].concat();
        let mut view = ArrayViewD::from_shape(shape, &self.bytes).expect("the bytes fill the shape");
        arrange(&mut view);
        if !view.is_standard_layout() || view.len() != self.bytes.len() {
            let (shape, bytes) = (view.shape().to_vec(), view.iter().copied().collect());
            (self.shape, self.bytes) = (shape, bytes);
        } else {
            self.shape = view.shape().to_vec();
        }
        self.shape.pop();
    }
}
