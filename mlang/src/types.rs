//! The types of M values.

use std::fmt;

/// What one element is. Integers are computed as 64-bit signed values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    Int,
    F32,
}

/// Whether there is one value for the whole program or one per pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Spread {
    Scalar,
    Image,
}

/// Array lengths, outermost first; empty for one element. No length is zero.
pub type Shape = Vec<usize>;

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    pub shape: Shape,
    pub spread: Spread,
}

impl Type {
    pub fn new(kind: Kind, shape: &[usize], spread: Spread) -> Self {
        Self { kind, shape: shape.to_vec(), spread }
    }

    /// One element for the whole program.
    pub fn scalar(kind: Kind) -> Self {
        Self::new(kind, &[], Spread::Scalar)
    }

    /// One element per pixel.
    pub fn image(kind: Kind) -> Self {
        Self::new(kind, &[], Spread::Image)
    }

    pub fn is_image(&self) -> bool {
        self.spread == Spread::Image
    }

    /// The number of elements (per pixel, in an image).
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The axes of a [`Data`](crate::Data) of this type.
    pub fn axes(&self, width: usize, height: usize) -> Vec<usize> {
        match self.spread {
            Spread::Scalar => self.shape.clone(),
            Spread::Image => [&[height, width], &self.shape[..]].concat(),
        }
    }
}

/// How a typed name holds an element.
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
    pub const ALL: [Self; 9] =
        [Self::Bool, Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::I64, Self::F32];

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "i64", "f32"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|storage| storage.name() == name)
    }

    /// The storage that holds every value of `kind`.
    pub fn widest(kind: Kind) -> Self {
        match kind {
            Kind::Bool => Self::Bool,
            Kind::Int => Self::I64,
            Kind::F32 => Self::F32,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Bool => Kind::Bool,
            Self::F32 => Kind::F32,
            _ => Kind::Int,
        }
    }

    /// The least and greatest value of an integer storage type.
    pub fn range(self) -> Option<(i64, i64)> {
        match self {
            Self::Bool | Self::F32 => None,
            Self::U8 => Some((0, u8::MAX.into())),
            Self::I8 => Some((i8::MIN.into(), i8::MAX.into())),
            Self::U16 => Some((0, u16::MAX.into())),
            Self::I16 => Some((i16::MIN.into(), i16::MAX.into())),
            Self::U32 => Some((0, u32::MAX.into())),
            Self::I32 => Some((i32::MIN.into(), i32::MAX.into())),
            Self::I64 => Some((i64::MIN, i64::MAX)),
        }
    }
}

/// A type as a program writes it, such as `image<[u8; 3]>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StorageType {
    pub storage: Storage,
    pub shape: Shape,
    pub spread: Spread,
}

impl StorageType {
    /// The type of the values read from a name of this type.
    pub fn value_type(&self) -> Type {
        Type::new(self.storage.kind(), &self.shape, self.spread)
    }
}

fn write_type(out: &mut fmt::Formatter, element: &str, shape: &[usize], spread: Spread) -> fmt::Result {
    let array = shape.iter().rev().fold(element.to_string(), |inner, length| format!("[{inner}; {length}]"));
    match spread {
        Spread::Scalar => write!(out, "{array}"),
        Spread::Image => write!(out, "image<{array}>"),
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_type(out, ["bool", "integer", "f32"][self.kind as usize], &self.shape, self.spread)
    }
}

impl fmt::Display for StorageType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_type(out, self.storage.name(), &self.shape, self.spread)
    }
}
