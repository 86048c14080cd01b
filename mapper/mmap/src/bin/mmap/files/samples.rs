//! Numbers as a file stores them, before they are fitted to a declared type.

use half::f16;
use mmap_compiler::{Element, Number};
use ndarray::{ArrayViewD, Axis};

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
    pub const BYTE: Encoding = Encoding::native(Kind::Unsigned, 1);
    pub const WORD: Encoding = Encoding::native(Kind::Unsigned, 2);

    pub const fn native(kind: Kind, bytes: usize) -> Encoding {
        Encoding { kind, bytes, big_endian: cfg!(target_endian = "big") }
    }

    /// The narrowest that has room for so many bits.
    pub fn holding(kind: Kind, bits: usize) -> Encoding {
        Encoding::native(kind, bits.div_ceil(8).next_power_of_two())
    }

    /// The type to declare for such samples. M has none for all values of u64 or f64.
    pub fn element(self) -> Element {
        match (self.kind, self.bytes) {
            (Kind::Bool, _) => Element::Bool,
            (Kind::Unsigned, 1) => Element::U8,
            (Kind::Signed, 1) => Element::I8,
            (Kind::Unsigned, 2) => Element::U16,
            (Kind::Signed, 2) => Element::I16,
            (Kind::Unsigned, 4) => Element::U32,
            (Kind::Signed, 4) => Element::I32,
            (Kind::Unsigned | Kind::Signed, _) => Element::I64,
            (Kind::Float, _) => Element::F32,
        }
    }

    /// How `element` lies in memory.
    pub fn of(element: Element) -> Encoding {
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
            _ => unreachable!("{element} is no type of M"),
        };
        Encoding::native(kind, bytes)
    }

    /// Whether a sample has the bytes that `element` has in memory.
    pub fn spells(self, element: Element) -> bool {
        self == Encoding::of(element)
    }

    /// Appends the sample that has these low `bits`.
    pub fn push(self, bits: u64, bytes: &mut Vec<u8>) {
        match self.big_endian {
            true => bytes.extend(&bits.to_be_bytes()[8 - self.bytes..]),
            false => bytes.extend(&bits.to_le_bytes()[..self.bytes]),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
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
    /// Reads integers of so many `bits`, the highest first, from rows that each start on a byte.
    pub fn unpack(packed: &[u8], shape: [usize; 3], kind: Kind, bits: usize) -> Samples {
        let (encoding, row_samples) = (Encoding::holding(kind, bits), shape[1] * shape[2]);
        let mut bytes = Vec::with_capacity(shape[0] * row_samples * encoding.bytes);
        for row in packed.chunks((row_samples * bits).div_ceil(8)).take(shape[0]) {
            if bits == 8 {
                bytes.extend(row);
                continue;
            }
            for first in (0..row_samples * bits).step_by(bits) {
                let spanned = &row[first / 8..(first + bits).div_ceil(8)];
                let window = spanned.iter().fold(0, |window: u128, &byte| window << 8 | u128::from(byte));
                let at_top = window << (128 - 8 * spanned.len() + first % 8);
                let unused = 128 - bits;
                let value = if kind == Kind::Signed {
                    (at_top as i128 >> unused) as u64
                } else {
                    (at_top >> unused) as u64
                };
                encoding.push(value, &mut bytes);
            }
        }
        Samples { shape: shape.into(), encoding, bytes }
    }

    pub fn numbers(&self) -> impl Iterator<Item = Number> + '_ {
        self.bytes.chunks_exact(self.encoding.bytes).map(|sample| self.encoding.decode(sample))
    }

    pub fn in_native_order(mut self) -> Samples {
        let native = Encoding::native(self.encoding.kind, self.encoding.bytes);
        if self.encoding != native {
            self.bytes.chunks_mut(native.bytes).for_each(<[u8]>::reverse);
        }
        Samples { encoding: native, ..self }
    }

    pub fn first_bands(mut self, count: usize) -> Samples {
        self.rearrange(|view| view.slice_axis_inplace(Axis(2), (..count).into()));
        self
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_rows_start_on_a_byte() {
        let values = |packed: &[u8], shape, kind, bits| {
            Samples::unpack(packed, shape, kind, bits).numbers().map(Number::to_i64).collect::<Vec<_>>()
        };
        assert_eq!(values(&[0b0001_1000, 0b1110_0100], [2, 3, 1], Kind::Unsigned, 2), [0, 1, 2, 3, 2, 1]);
        assert_eq!(values(&[0xFF, 0xE0, 0x7F, 0xF0], [2, 1, 1], Kind::Signed, 12), [-2, 2047]);
        assert_eq!(values(&[0x80, 0x00, 0x10, 0x00, 0x02], [1, 1, 2], Kind::Unsigned, 20), [0x8_0001, 2]);
    }
}
