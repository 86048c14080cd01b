//! Operations on the array that a scalar or each pixel holds.

use super::tensor::{Element, Number, by_kind};
use super::{Grid, Mask, Tensor};
use crate::{Data, Type};

/// The number of elements in one item of an array.
fn item_size(array: &Type) -> usize {
    array.shape[1..].iter().product()
}

pub fn zeros<T: Element>(ty: &Type, grid: Grid) -> Data {
    grid.tabulate(ty, |_, _| T::default())
}

pub fn broadcast<T: Element>(operand: Tensor, ty: &Type, grid: Grid) -> Data {
    grid.tabulate(ty, operand.reader::<T>())
}

pub fn array<T: Element>(items: &[Tensor], ty: &Type, grid: Grid) -> Data {
    let (items, size): (Vec<_>, _) = (items.iter().map(|item| item.reader::<T>()).collect(), item_size(ty));
    grid.tabulate(ty, |pixel, position| items[position / size](pixel, position % size))
}

pub fn index<T: Element>(array: Tensor, index: Tensor, ty: &Type, grid: Grid) -> Data {
    let (last, size) = (array.ty.shape[0] as i64 - 1, item_size(array.ty));
    let (array, index) = (array.reader::<T>(), index.reader::<i64>());
    grid.tabulate(ty, |pixel, position| {
        array(pixel, index(pixel, 0).clamp(0, last) as usize * size + position)
    })
}

pub fn reshape<T: Element>(operand: Tensor, ty: &Type, grid: Grid) -> Data {
    grid.data(ty, operand.elements::<T>()[..ty.elements()].to_vec())
}

pub fn swizzle<T: Element>(array: Tensor, items: &[usize], ty: &Type, grid: Grid) -> Data {
    let (array, size) = (array.reader::<T>(), item_size(ty));
    grid.tabulate(ty, |pixel, position| array(pixel, items[position / size] * size + position % size))
}

pub fn transpose<T: Element>(matrix: Tensor, ty: &Type, grid: Grid) -> Data {
    let (rows, columns) = (matrix.ty.shape[0], matrix.ty.shape[1]);
    let matrix = matrix.reader::<T>();
    grid.tabulate(ty, |pixel, position| matrix(pixel, position % rows * columns + position / rows))
}

/// `dot` and `matmul`: a vector is one row on the left, and one column on the right.
pub fn product<T: Number>(left: Tensor, right: Tensor, ty: &Type, grid: Grid) -> Data {
    let (terms, columns) = (right.ty.shape[0], item_size(right.ty));
    let (left, right) = (left.reader::<T>(), right.reader::<T>());
    grid.tabulate(ty, |pixel, position| {
        let (row, column) = (position / columns, position % columns);
        T::sum_of_products(
            (0..terms).map(|term| (left(pixel, row * terms + term), right(pixel, term * columns + column))),
        )
    })
}

/// `whole[indices[0]][indices[1]]… = part` at the pixels of `mask`. `ty` is the type of `whole`.
pub fn store(whole: &mut Data, ty: &Type, indices: &[i64], part: &Data, mask: Mask) {
    let (mut start, mut size) = (0, ty.elements());
    for (&index, &length) in indices.iter().zip(&ty.shape) {
        if !(0..length as i64).contains(&index) {
            return;
        }
        size /= length;
        start += index as usize * size;
    }
    by_kind!(ty.kind, overwrite(whole, ty.elements(), start..start + size, part, mask));
}

fn overwrite<T: Element>(
    whole: &mut Data,
    per_pixel: usize,
    place: std::ops::Range<usize>,
    part: &Data,
    mask: Mask,
) {
    let slices = T::array_mut(whole).as_slice_mut().zip(T::array(part).as_slice());
    let (whole, part) = slices.expect("values are kept in reading order");
    for (pixel, (old, new)) in whole.chunks_mut(per_pixel).zip(part.chunks(place.len())).enumerate() {
        if mask.is_none_or(|mask| mask[pixel]) {
            old[place.clone()].copy_from_slice(new);
        }
    }
}
