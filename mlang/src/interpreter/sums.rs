//! Reductions and scans.

use ndarray::{ArrayView1, ArrayViewMut1, Axis};

use super::exact_sum::ExactSum;
use super::tensor::{Element, by_kind};
use super::{Grid, Tensor};
use crate::program::{Direction, Reduction};
use crate::{Data, Kind, Type};

pub fn reduce(op: Reduction, operand: Tensor, ty: &Type, grid: Grid) -> Data {
    fn each<T: Element>(operand: Tensor, ty: &Type, grid: Grid, total: impl Fn(ArrayView1<T>) -> T) -> Data {
        let (rows, along) = (operand.rows::<T>(), Axis(if operand.ty.is_image() { 0 } else { 1 }));
        grid.data(ty, rows.lanes(along).into_iter().map(total).collect())
    }
    fn extreme<T: Element>(op: Reduction, operand: Tensor, ty: &Type, grid: Grid) -> Data {
        each(operand, ty, grid, |terms: ArrayView1<T>| {
            terms.fold(terms[0], |best, &term| pick(op, best, term))
        })
    }
    match (op, ty.kind) {
        (Reduction::Sum, Kind::F32) => each(operand, ty, grid, |terms| {
            let mut total = ExactSum::default();
            terms.iter().for_each(|&term| total.add(term));
            total.rounded()
        }),
        (Reduction::Sum, _) => {
            each(operand, ty, grid, |terms| terms.fold(0, |total: i64, &term| total.wrapping_add(term)))
        }
        (_, kind) => by_kind!(kind, extreme(op, operand, ty, grid)),
    }
}

pub fn pick<T: Element>(op: Reduction, left: T, right: T) -> T {
    if op == Reduction::Min { left.least(right) } else { left.greatest(right) }
}

pub fn scan(op: Reduction, operand: Tensor, direction: Option<Direction>) -> Data {
    fn extreme<T: Element>(op: Reduction, operand: Tensor, direction: Option<Direction>) -> Data {
        each_line::<T>(operand, direction, |mut line| {
            line.accumulate_axis_inplace(Axis(0), |&best, term| *term = pick(op, best, *term));
        })
    }
    match (op, operand.ty.kind) {
        (Reduction::Sum, Kind::F32) => each_line(operand, direction, |line| {
            let mut total = ExactSum::default();
            for term in line {
                total.add(*term);
                *term = total.rounded();
            }
        }),
        (Reduction::Sum, _) => each_line::<i64>(operand, direction, |mut line| {
            line.accumulate_axis_inplace(Axis(0), |total, term| *term = total.wrapping_add(*term));
        }),
        (_, kind) => by_kind!(kind, extreme(op, operand, direction)),
    }
}

/// A copy of `operand` in which `rewrite` has had each line, in the order of travel.
fn each_line<T: Element>(
    operand: Tensor,
    direction: Option<Direction>,
    rewrite: impl Fn(ArrayViewMut1<T>),
) -> Data {
    let along = Axis(usize::from(matches!(direction, Some(Direction::East | Direction::West))));
    let mut result = T::array(operand.data).to_owned();
    for mut line in result.lanes_mut(along) {
        if matches!(direction, Some(Direction::West | Direction::North)) {
            line.invert_axis(Axis(0));
        }
        rewrite(line);
    }
    T::wrap(result.into_shared())
}
