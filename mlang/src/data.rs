//! The contents of a value: a constant, an input, a parameter or a result.

use ndarray::{ArcArray, IxDyn};

use crate::{Kind, Storage};

/// A shared array with any number of axes. Cloning one copies no elements.
pub type Array<T> = ArcArray<T, IxDyn>;

/// The elements of a value. A scalar's axes are its shape (none for one element); an image's are
/// `[height, width]` followed by its shape.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Bool(Array<bool>),
    Int(Array<i64>),
    F32(Array<f32>),
}

impl Data {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::F32(_) => Kind::F32,
        }
    }

    pub fn axes(&self) -> &[usize] {
        match self {
            Self::Bool(array) => array.shape(),
            Self::Int(array) => array.shape(),
            Self::F32(array) => array.shape(),
        }
    }

    /// Whether `storage` holds every element exactly. Any number counts as an f32.
    pub fn fits(&self, storage: Storage) -> bool {
        match (self, storage.range()) {
            (Self::Bool(_), _) => true,
            (_, None) => storage == Storage::F32,
            (Self::Int(array), Some((low, high))) => array.iter().all(|number| (low..=high).contains(number)),
            (Self::F32(array), Some((low, high))) => array.iter().all(|&number| {
                number.fract() == 0.0 && (i128::from(low)..=high.into()).contains(&(number as i128))
            }),
        }
    }
}

impl From<bool> for Data {
    fn from(element: bool) -> Self {
        Self::Bool(Array::from_elem(IxDyn(&[]), element))
    }
}

impl From<i64> for Data {
    fn from(element: i64) -> Self {
        Self::Int(Array::from_elem(IxDyn(&[]), element))
    }
}

impl From<f32> for Data {
    fn from(element: f32) -> Self {
        Self::F32(Array::from_elem(IxDyn(&[]), element))
    }
}
