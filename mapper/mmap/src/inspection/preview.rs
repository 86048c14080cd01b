//! An image cut down to a bounded number of elements, each of which keeps its exact value.

use mlang::Data;
use ndarray::Slice;

use super::Name;
use crate::{Array, Error, Port, Size};

/// The pixels whose x and y are multiples of `step`. Anything but an image is whole.
pub struct Preview {
    pub array: Array,
    pub step: usize,
    /// Of the whole, if it is an image.
    pub size: Option<Size>,
}

impl Preview {
    pub(super) fn new(sampled: &Data, name: &Name, step: usize) -> Result<Preview, Error> {
        Ok(Preview { array: Array::narrow(sampled, name.port.element)?, step, size: name.size })
    }
}

/// The least step that leaves at most so many elements of a value, or one pixel.
pub fn sampling_step(port: &Port, size: Size, most_elements: usize) -> usize {
    let (channels, longest) = (port.shape.iter().product::<usize>(), size.width().max(size.height()));
    let fits = |&step: &usize| {
        !port.is_image
            || size.width().div_ceil(step) * size.height().div_ceil(step) * channels <= most_elements
    };
    (1..longest).find(fits).unwrap_or(longest)
}

pub(super) fn sample(data: &Data, step: usize) -> Data {
    fn pixels<T: Clone>(array: &mlang::Array<T>, step: usize) -> mlang::Array<T> {
        let step_along = |axis: usize| if axis < 2 { step as isize } else { 1 };
        array.slice_each_axis(|along| Slice::new(0, None, step_along(along.axis.index()))).to_shared()
    }
    match data {
        _ if step == 1 => data.clone(),
        Data::Bool(array) => Data::Bool(pixels(array, step)),
        Data::Int(array) => Data::Int(pixels(array, step)),
        Data::F32(array) => Data::F32(pixels(array, step)),
    }
}

pub(super) fn integer_range(data: &Data) -> Option<ir::Range> {
    let Data::Int(array) = data else { return None };
    array.iter().map(|&value| ir::Range::exactly(value)).reduce(ir::Range::union)
}
