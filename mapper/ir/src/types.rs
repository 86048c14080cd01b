//! The types of values, and constants.

use smallvec::SmallVec;

use crate::{Axis, Side, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    /// A 64-bit signed integer. Range analysis says how much of it is used.
    Int,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Spread {
    Scalar,
    Image(Size),
}

/// Array lengths, outermost first. One element has none.
pub type Shape = SmallVec<[u32; 2]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    pub shape: Shape,
    pub spread: Spread,
}

impl Type {
    pub fn scalar(kind: Kind) -> Self {
        Self { kind, shape: Shape::new(), spread: Spread::Scalar }
    }

    pub fn image(kind: Kind, size: Size) -> Self {
        Self { kind, shape: Shape::new(), spread: Spread::Image(size) }
    }

    /// A one-dimensional scalar array.
    pub fn table(kind: Kind, length: usize) -> Self {
        Self { kind, shape: Shape::from_slice(&[length as u32]), spread: Spread::Scalar }
    }

    /// The type of an array's items.
    pub fn item(&self) -> Self {
        Self { shape: self.shape.iter().skip(1).copied().collect(), ..*self }
    }

    #[must_use]
    pub fn with_kind(&self, kind: Kind) -> Self {
        Self { kind, ..self.clone() }
    }

    #[must_use]
    pub fn with_spread(&self, spread: Spread) -> Self {
        Self { spread, ..self.clone() }
    }

    /// An image of arrays as one of single elements, with long rows. Any other type stays as it is.
    #[must_use]
    pub fn in_long_rows(&self) -> Self {
        let Some(size) = self.size().filter(|_| !self.shape.is_empty()) else { return self.clone() };
        Self::image(self.kind, size.with(Axis::X, Side { channels: self.elements() as u32, ..size[Axis::X] }))
    }

    /// Whether a `Splat` can turn this type into `other`.
    pub fn spreads_to(&self, other: &Self) -> bool {
        self.kind == other.kind
            && (!self.is_image() || self.spread == other.spread)
            && (self.shape.is_empty() || self.shape == other.shape)
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().map(|&length| length as usize).product()
    }

    /// Whether it is neither an image nor an array.
    pub fn is_single(&self) -> bool {
        !self.is_image() && self.shape.is_empty()
    }

    pub fn is_image(&self) -> bool {
        self.size().is_some()
    }

    pub fn size(&self) -> Option<Size> {
        if let Spread::Image(size) = self.spread { Some(size) } else { None }
    }
}

/// How an element lies in memory.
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
    /// Writes elements as they lie in memory.
    pub fn encode(self, elements: &[Literal], bytes: &mut [u8]) {
        for (&element, bytes) in elements.iter().zip(bytes.chunks_exact_mut(self.bytes() as usize)) {
            let bits = match element {
                Literal::Bool(holds) => holds.into(),
                Literal::Int(integer) => integer,
                Literal::Float(bits) => bits.into(),
            };
            bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        }
    }

    pub fn encoded(self, elements: &[Literal]) -> Vec<u8> {
        let mut bytes = vec![0; elements.len() * self.bytes() as usize];
        self.encode(elements, &mut bytes);
        bytes
    }

    /// Reads the bytes of one element.
    pub fn decode(self, bytes: &[u8]) -> Literal {
        let (mut word, above) = ([0; 8], 64 - 8 * self.bytes());
        word[..bytes.len()].copy_from_slice(bytes);
        let bits = i64::from_le_bytes(word);
        match self {
            Self::F32 => Literal::Float(bits as u32),
            Self::I8 | Self::I16 | Self::I32 => Literal::Int(bits << above >> above),
            _ => Literal::of_kind(self.kind(), bits),
        }
    }

    pub const ALL: [Self; 9] =
        [Self::Bool, Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::I64, Self::F32];

    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::I64 => 8,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Bool => Kind::Bool,
            Self::F32 => Kind::Float,
            _ => Kind::Int,
        }
    }
}

/// One constant element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Bool(bool),
    Int(i64),
    /// The bits of an f32, so that literals can be compared and hashed.
    Float(u32),
}

impl Literal {
    pub fn float(value: f32) -> Self {
        Self::Float(value.to_bits())
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Float(_) => Kind::Float,
        }
    }
}
