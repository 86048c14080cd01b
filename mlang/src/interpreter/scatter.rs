//! Scatters and histograms: each pixel sends its value to a cell.

use super::exact_sum::ExactSum;
use super::sums::pick;
use super::tensor::{Element, by_kind};
use super::{Grid, Tensor};
use crate::program::Reduction;
use crate::{Data, Kind, Type};

pub fn scatter(combine: Reduction, value: Tensor, x: Tensor, y: Tensor, ty: &Type, grid: Grid) -> Data {
    let places = x.elements().iter().zip(y.elements());
    let cells = places.map(|(&x, &y)| Some(within(y, grid.height)? * grid.width + within(x, grid.width)?));
    combined(combine, Some(value), cells, ty, grid)
}

pub fn histogram(combine: Reduction, image: Tensor, weights: Option<Tensor>, ty: &Type, grid: Grid) -> Data {
    combined(combine, weights, image.elements().iter().map(|&bin| within(bin, ty.shape[0])), ty, grid)
}

fn within(place: i64, length: usize) -> Option<usize> {
    usize::try_from(place).ok().filter(|&place| place < length)
}

/// `cells` says where each pixel of `values` goes. Without `values`, each sends 1.
fn combined(
    combine: Reduction,
    values: Option<Tensor>,
    cells: impl Iterator<Item = Option<usize>>,
    ty: &Type,
    grid: Grid,
) -> Data {
    fn extreme<T: Element>(
        combine: Reduction,
        values: Tensor,
        sent: &[(usize, usize)],
        ty: &Type,
        grid: Grid,
    ) -> Data {
        each_cell::<T>(values, sent, ty, grid, |terms| terms.reduce(|best, term| pick(combine, best, term)))
    }
    let sent = cells.enumerate().filter_map(|(pixel, cell)| Some((cell?, pixel)));
    let Some(values) = values else {
        let mut counts = vec![0_i64; ty.elements()];
        sent.for_each(|(cell, _)| counts[cell] += 1);
        return grid.data(ty, counts);
    };
    let mut sent: Vec<(usize, usize)> = sent.collect();
    sent.sort_unstable();
    match (combine, ty.kind) {
        (Reduction::Sum, Kind::F32) => each_cell(values, &sent, ty, grid, |terms| {
            let mut total = ExactSum::default();
            terms.for_each(|term| total.add(term));
            Some(total.rounded())
        }),
        (Reduction::Sum, _) => each_cell(values, &sent, ty, grid, |terms| terms.reduce(i64::wrapping_add)),
        (_, kind) => by_kind!(kind, extreme(combine, values, &sent, ty, grid)),
    }
}

/// `sent` is sorted, and pairs each cell with a pixel. A cell that gets none is 0.
fn each_cell<T: Element>(
    values: Tensor,
    sent: &[(usize, usize)],
    ty: &Type,
    grid: Grid,
    total: impl Fn(&mut dyn Iterator<Item = T>) -> Option<T>,
) -> Data {
    let (read, per_cell) = (values.reader::<T>(), values.ty.elements());
    let mut result = vec![T::default(); grid.pixels(ty) * ty.elements()];
    for arrivals in sent.chunk_by(|a, b| a.0 == b.0) {
        for position in 0..per_cell {
            let mut terms = arrivals.iter().map(|&(_, pixel)| read(pixel, position));
            result[arrivals[0].0 * per_cell + position] = total(&mut terms).unwrap_or_default();
        }
    }
    grid.data(ty, result)
}
