//! The rules for what an image holds outside its edges.

use crate::Value;

/// A back end has its own name for the scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Border<Scalar = Value> {
    Nearest,
    Mirror,
    Reflect,
    Wrap,
    /// A scalar of the image's kind and shape.
    Constant(Scalar),
}

/// How a line repeats. A position, taken modulo `period`, stands for the lesser of itself and `turn` less itself.
#[derive(Clone, Copy, Debug)]
pub struct Folding {
    pub period: i64,
    pub turn: i64,
}

impl<Scalar> Border<Scalar> {
    pub fn constant(self) -> Option<Scalar> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    pub(crate) fn constant_mut(&mut self) -> Option<&mut Scalar> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    pub fn map<Other>(self, map: impl FnOnce(Scalar) -> Other) -> Border<Other> {
        match self {
            Self::Nearest => Border::Nearest,
            Self::Mirror => Border::Mirror,
            Self::Reflect => Border::Reflect,
            Self::Wrap => Border::Wrap,
            Self::Constant(value) => Border::Constant(map(value)),
        }
    }

    /// Given unless the rule holds one value past each edge.
    pub fn folding(self, length: i64) -> Option<Folding> {
        let (period, turn) = match self {
            Self::Nearest | Self::Constant(_) => return None,
            Self::Mirror => ((2 * length - 2).max(1), 2 * length - 2),
            Self::Reflect => (2 * length, 2 * length - 1),
            Self::Wrap => (length, 2 * length),
        };
        Some(Folding { period, turn })
    }

    /// The pixel that stands for `position` in a line of `length`, or the constant.
    pub fn source(self, position: i32, length: i32) -> Result<i32, Scalar> {
        match self {
            _ if (0..length).contains(&position) => Ok(position),
            Self::Constant(value) => Err(value),
            rule => Ok(rule.folding(length.into()).map_or(
                position.clamp(0, length - 1),
                |Folding { period, turn }| {
                    let position = i64::from(position).rem_euclid(period);
                    position.min(turn - position) as i32
                },
            )),
        }
    }
}
