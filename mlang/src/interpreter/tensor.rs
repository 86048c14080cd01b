//! Values as the operations see them: elements in reading order, with a type.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ndarray::ArrayView2;

use super::RunError;
use crate::{Array, Data, Type};

/// The size of an image, and what ends the run early.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a> {
    pub width: usize,
    pub height: usize,
    pub deadline: Option<Instant>,
    pub stop: Option<&'a AtomicBool>,
}

impl Grid<'_> {
    /// For evaluating constants, which never depend on the size.
    pub const NONE: Self = Self { width: 1, height: 1, deadline: None, stop: None };

    /// How many pixels a value of type `ty` has. A scalar has one.
    pub fn pixels(self, ty: &Type) -> usize {
        if ty.is_image() { self.width * self.height } else { 1 }
    }

    pub fn check_deadline(self) -> Result<(), RunError> {
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(RunError::Timeout),
            _ if self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) => Err(RunError::Timeout),
            _ => Ok(()),
        }
    }

    /// A failed allocation would abort the process, so a large one is tried out first, with as much again to
    /// work in.
    pub fn check_room(self, ty: &Type) -> Result<(), RunError> {
        const LARGE_BYTES: usize = 16 << 20;
        let element_bytes = by_kind!(ty.kind, size_of());
        let bytes = self.pixels(ty) * ty.elements() * element_bytes;
        if bytes < LARGE_BYTES || black_box(&mut Vec::<u8>::new()).try_reserve_exact(2 * bytes).is_ok() {
            return Ok(());
        }
        Err(RunError::OutOfMemory { mebibytes: bytes >> 20 })
    }

    /// A value of type `ty` from its elements in reading order.
    pub fn data<T: Element>(self, ty: &Type, elements: Vec<T>) -> Data {
        let array = Array::from_shape_vec(ty.axes(self.width, self.height), elements);
        T::wrap(array.expect("an operation computes every element of its result"))
    }

    /// A value of type `ty` whose elements are `element(pixel, position within the pixel)`.
    pub fn tabulate<T: Element>(self, ty: &Type, element: impl Fn(usize, usize) -> T) -> Data {
        let (pixels, per_pixel) = (self.pixels(ty), ty.elements());
        let mut elements = Vec::with_capacity(pixels * per_pixel);
        if per_pixel == 1 {
            elements.extend((0..pixels).map(|pixel| element(pixel, 0)));
        } else {
            for pixel in 0..pixels {
                elements.extend((0..per_pixel).map(|position| element(pixel, position)));
            }
        }
        self.data(ty, elements)
    }
}

#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    pub data: &'a Data,
    pub ty: &'a Type,
}

impl<'a> Tensor<'a> {
    pub fn elements<T: Element>(self) -> &'a [T] {
        T::array(self.data).as_slice().expect("values are kept in reading order")
    }

    pub fn single<T: Element>(self) -> T {
        self.elements()[0]
    }

    /// One row for each pixel.
    pub fn rows<T: Element>(self) -> ArrayView2<'a, T> {
        let (elements, per_pixel) = (self.elements(), self.ty.elements());
        ArrayView2::from_shape((elements.len() / per_pixel, per_pixel), elements).expect("pixels are whole")
    }

    /// Reads `(pixel, position within the pixel)`. A scalar answers for every pixel, and one element
    /// for every position, so broadcasting copies nothing.
    pub fn reader<T: Element>(self) -> impl Fn(usize, usize) -> T + use<'a, T> {
        let elements = self.elements();
        let pixel_stride = if self.ty.is_image() { self.ty.elements() } else { 0 };
        let position_stride = usize::from(!self.ty.shape.is_empty());
        move |pixel, position| elements[pixel * pixel_stride + position * position_stride]
    }
}

pub fn in_reading_order(data: Data) -> Data {
    fn reorder<T: Element>(data: Data) -> Data {
        let array = T::array(&data);
        if array.is_standard_layout() {
            data
        } else {
            T::wrap(array.as_standard_layout().into_owned().into_shared())
        }
    }
    by_kind!(data.kind(), reorder(data))
}

/// Calls a generic function with the element type of a kind.
macro_rules! by_kind {
    ($kind:expr, $function:ident($($argument:expr),*)) => {
        match $kind {
            $crate::Kind::Bool => $function::<bool>($($argument),*),
            $crate::Kind::Int => $function::<i64>($($argument),*),
            $crate::Kind::F32 => $function::<f32>($($argument),*),
        }
    };
}
pub(super) use by_kind;

/// The Rust type of one kind of element.
pub trait Element: Ranked + Default + PartialOrd + 'static {
    fn array(data: &Data) -> &Array<Self>;
    fn array_mut(data: &mut Data) -> &mut Array<Self>;
    fn wrap(array: Array<Self>) -> Data;
}

macro_rules! element {
    ($element:ty, $variant:ident) => {
        impl Element for $element {
            fn array(data: &Data) -> &Array<Self> {
                let Data::$variant(array) = data else { unreachable!("the checker fixes every kind") };
                array
            }

            fn array_mut(data: &mut Data) -> &mut Array<Self> {
                let Data::$variant(array) = data else { unreachable!("the checker fixes every kind") };
                array
            }

            fn wrap(array: Array<Self>) -> Data {
                Data::$variant(array)
            }
        }
    };
}
element!(bool, Bool);
element!(i64, Int);
element!(f32, F32);

/// M's `min` and `max`.
pub trait Ranked: Copy {
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
}

impl Ranked for bool {
    fn least(self, other: Self) -> Self {
        self & other
    }

    fn greatest(self, other: Self) -> Self {
        self | other
    }
}

impl Ranked for i64 {
    fn least(self, other: Self) -> Self {
        self.min(other)
    }

    fn greatest(self, other: Self) -> Self {
        self.max(other)
    }
}

/// A NaN is ignored, and -0 is below +0.
impl Ranked for f32 {
    fn least(self, other: Self) -> Self {
        if self.is_nan() || !other.is_nan() && other.total_cmp(&self).is_lt() { other } else { self }
    }

    fn greatest(self, other: Self) -> Self {
        if self.is_nan() || !other.is_nan() && other.total_cmp(&self).is_gt() { other } else { self }
    }
}

/// The kinds that have sums and products.
pub trait Number: Element {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// Adds the products in order. Starting from the first, not from 0, keeps a sum of -0 negative.
    fn sum_of_products(pairs: impl Iterator<Item = (Self, Self)>) -> Self {
        pairs.map(|(left, right)| left.times(right)).reduce(Self::plus).unwrap_or_default()
    }
}

impl Number for i64 {
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
}

impl Number for f32 {
    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn times(self, other: Self) -> Self {
        self * other
    }
}
