//! [`Array`]s to and from those of `ndarray`.

use ndarray::{ArrayView, ArrayViewD, Axis, Dimension};

use crate::{Array, Data, Element, Error, Size};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is one of M's storage types.
pub trait Sample: Copy + sealed::Sealed {
    const ELEMENT: Element;

    #[doc(hidden)]
    fn wrap(values: Vec<Self>) -> Data;

    #[doc(hidden)]
    fn unwrap(data: &Data) -> Option<&[Self]>;
}

macro_rules! samples {
    ($($variant:ident: $sample:ty),*) => {
        $(
            impl sealed::Sealed for $sample {}

            impl Sample for $sample {
                const ELEMENT: Element = Element::$variant;

                fn wrap(values: Vec<Self>) -> Data {
                    Data::$variant(values)
                }

                fn unwrap(data: &Data) -> Option<&[Self]> {
                    if let Data::$variant(values) = data { Some(values) } else { None }
                }
            }
        )*

        impl Array {
            /// An image cut to `size`, or repeated to fill it.
            pub fn tiled(&self, size: Size) -> Result<Array, Error> {
                match self.element() {
                    $(Element::$variant => tiled(self.view::<$sample>()?, size),)*
                }
            }
        }
    };
}

samples!(Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, I64: i64, F32: f32);

impl Array {
    /// Borrows the elements. Fails unless they have the type `T`.
    pub fn view<T: Sample>(&self) -> Result<ArrayViewD<'_, T>, Error> {
        let other = || Error::input(format!("the array holds {}, not {}", self.element(), T::ELEMENT));
        let values = T::unwrap(self.data()).ok_or_else(other)?;
        Ok(ArrayView::from_shape(self.shape(), values).expect("the elements fill the shape"))
    }
}

/// Copies the elements, whatever their order in memory.
impl<T: Sample, D: Dimension> From<ArrayView<'_, T, D>> for Array {
    fn from(view: ArrayView<'_, T, D>) -> Array {
        let values = view.as_slice().map_or_else(|| view.iter().copied().collect(), <[T]>::to_vec);
        Array::new(view.shape(), T::wrap(values)).expect("the elements fill the shape")
    }
}

/// Keeps the allocation, if the elements lie in row-major order.
impl<T: Sample, D: Dimension> From<ndarray::Array<T, D>> for Array {
    fn from(array: ndarray::Array<T, D>) -> Array {
        if !array.is_standard_layout() {
            return array.view().into();
        }
        let (shape, count) = (array.shape().to_vec(), array.len());
        let (mut values, first) = array.into_raw_vec_and_offset();
        values.drain(..first.unwrap_or(0));
        values.truncate(count);
        Array::new(shape, T::wrap(values)).expect("the elements fill the shape")
    }
}

fn tiled<T: Sample>(image: ArrayViewD<T>, size: Size) -> Result<Array, Error> {
    let &[height @ (1..), width @ (1..), ..] = image.shape() else {
        return Err(Error::input(format!("an array of the shape {:?} is no image", image.shape())));
    };
    let cycle = |length: usize, period: usize| (0..length).map(|index| index % period).collect::<Vec<_>>();
    Ok(image
        .select(Axis(1), &cycle(size.width(), width))
        .select(Axis(0), &cycle(size.height(), height))
        .into())
}

#[cfg(test)]
mod tests {
    use ndarray::{array, s};

    use super::*;

    #[test]
    fn any_layout_gives_row_major_elements() {
        let whole = array![[1_u16, 2, 3], [4, 5, 6], [7, 8, 9]];
        assert_eq!(
            Array::from(whole.slice(s![..;2, ..;-1])),
            Array::new([2, 3], vec![3_u16, 2, 1, 9, 8, 7]).unwrap()
        );
        assert_eq!(
            Array::from(whole.clone().slice_move(s![1..2, ..])),
            Array::new([1, 3], vec![4_u16, 5, 6]).unwrap()
        );
        assert_eq!(Array::from(whole.clone().reversed_axes()).view::<u16>().unwrap(), whole.t().into_dyn());
    }

    #[test]
    fn a_view_of_another_type_names_both() {
        let error = Array::from(array![1.5_f32]).view::<u8>().unwrap_err();
        assert_eq!(error.to_string(), "the array holds f32, not u8");
    }

    #[test]
    fn tiling_repeats_one_side_and_cuts_the_other() {
        let image = Array::from(array![[[1_u8, 10], [2, 20]], [[3, 30], [4, 40]]]);
        let tiled = image.tiled(Size::new(3, 1).unwrap()).unwrap();
        assert_eq!(tiled, Array::from(array![[[1_u8, 10], [2, 20], [1, 10]]]));
    }
}
