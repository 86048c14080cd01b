//! The types that pixels are stored in, seen as integers.

use std::ops::Range;

use bytemuck::Pod;
use ir::{Combine, Storage};

use crate::Plane;

pub(crate) trait Combinable: Pod {
    /// An integer that orders as the element does.
    type Key: Copy + Ord + Into<i64>;

    fn key(self, combine: Combine) -> Self::Key;
    /// The element whose key has these low bits.
    fn from_key(key: i64) -> Self;
}

macro_rules! integer_elements {
    ($($type:ty)*) => {$(
        impl Combinable for $type {
            type Key = Self;

            #[inline(always)]
            fn key(self, _: Combine) -> Self {
                self
            }

            #[inline(always)]
            fn from_key(key: i64) -> Self {
                key as Self
            }
        }
    )*};
}
integer_elements!(u8 i8 u16 i16 u32 i32 i64);

/// Only minima and maxima have keys of f32.
impl Combinable for f32 {
    type Key = i32;

    /// A NaN gets the key that never wins, which is that of another NaN.
    #[inline(always)]
    fn key(self, combine: Combine) -> i32 {
        if self.is_nan() { i32::identity(combine) } else { reverse_negatives(self.to_bits() as i32) }
    }

    #[inline(always)]
    fn from_key(key: i64) -> Self {
        Self::from_bits(reverse_negatives(key as i32) as u32)
    }
}

/// Converts between sign and magnitude, and an order in which -0 is just below +0.
#[inline(always)]
fn reverse_negatives(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

/// Evaluates `$body` with `$T` as the element type of a storage.
macro_rules! with_element {
    ($storage:expr, $T:ident => $body:expr) => {
        with_element!($storage, $T, $body, Bool u8, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, I64 i64, F32 f32)
    };
    ($storage:expr, $T:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $storage {
            $(ir::Storage::$name => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_element;

/// Evaluates `$body` with the constant `$C` for a way to combine, so that no loop in it has to ask.
macro_rules! with_combine {
    ($combine:expr, $C:ident => $body:expr) => {
        with_combine!($combine, $C, $body, Sum Min Max)
    };
    ($combine:expr, $C:ident, $body:expr, $($name:ident)*) => {
        match $combine {
            $(ir::Combine::$name => {
                const $C: ir::Combine = ir::Combine::$name;
                $body
            })*
        }
    };
}
pub(crate) use with_combine;

/// An integer in which keys are combined. Sums wrap.
pub(crate) trait Total: Combinable + Into<i64> + Send {
    fn identity(combine: Combine) -> Self;
    fn combine(self, other: Self, combine: Combine) -> Self;

    #[inline(always)]
    fn of(element: impl Combinable, combine: Combine) -> Self {
        Self::from_key(element.key(combine).into())
    }
}

macro_rules! totals {
    ($($type:ty)*) => {$(
        impl Total for $type {
            #[inline(always)]
            fn identity(combine: Combine) -> Self {
                match combine {
                    Combine::Sum => 0,
                    Combine::Min => Self::MAX,
                    Combine::Max => Self::MIN,
                }
            }

            #[inline(always)]
            fn combine(self, other: Self, combine: Combine) -> Self {
                match combine {
                    Combine::Sum => self.wrapping_add(other),
                    Combine::Min => self.min(other),
                    Combine::Max => self.max(other),
                }
            }
        }
    )*};
}
totals!(i32 i64);

/// Reads the keys of some elements of a row.
#[inline(always)]
pub(crate) fn load<K: Total>(
    plane: &Plane,
    y: usize,
    columns: Range<usize>,
    combine: Combine,
    keys: &mut [K],
) {
    with_element!(plane.storage, T => {
        for (key, &element) in keys.iter_mut().zip(plane.row::<T>(y, columns)) {
            *key = K::of(element, combine);
        }
    });
}

/// Writes the elements that have these keys.
#[inline(always)]
pub(crate) fn store<K: Total>(keys: &[K], storage: Storage, bytes: &mut [u8]) {
    with_element!(storage, T => {
        for (element, &key) in bytemuck::cast_slice_mut::<u8, T>(bytes).iter_mut().zip(keys) {
            *element = T::from_key(key.into());
        }
    });
}
