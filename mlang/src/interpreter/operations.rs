//! Sends each operation to its definition.

use super::arrays::{array, broadcast, index, product, reshape, swizzle, transpose};
use super::elementwise::{binary, select, unary};
use super::neighbours::{Surroundings, at, shift};
use super::regions::{grow, label};
use super::scatter::{histogram, scatter};
use super::sums::{reduce, scan};
use super::templates::template;
use super::tensor::by_kind;
use super::{Grid, RunError, Tensor};
use crate::program::{Border, Op, ValueId};
use crate::{Data, Kind, Type};

/// Computes an operation that depends only on its operands. `ty` and `grid` are the result's.
pub fn evaluate<'a>(
    op: &Op,
    ty: &Type,
    value: &dyn Fn(ValueId) -> Tensor<'a>,
    grid: Grid,
) -> Result<Data, RunError> {
    let around = |image, border: Border| Surroundings {
        image: value(image),
        border,
        fill: border.value().map(value),
        grid,
    };
    Ok(match *op {
        Op::Input(_) | Op::Param(_) | Op::Read(_) | Op::Kept(_) | Op::FirstFrame | Op::Side(..) => {
            unreachable!("these depend on the state of a run")
        }
        Op::Constant(ref data) => Data::clone(data),
        Op::X => grid.tabulate(ty, |pixel, _| (pixel % grid.width) as i64),
        Op::Y => grid.tabulate(ty, |pixel, _| (pixel / grid.width) as i64),
        Op::Broadcast(operand) => by_kind!(ty.kind, broadcast(value(operand), ty, grid)),
        Op::Unary(op, operand) => unary(op, value(operand)),
        Op::Binary(op, left, right) => binary(op, value(left), value(right), ty, grid),
        Op::Select { condition, then, otherwise } => {
            by_kind!(ty.kind, select(value(condition), value(then), value(otherwise), ty, grid))
        }
        Op::Array(ref items) => {
            let items: Vec<Tensor> = items.iter().map(|&item| value(item)).collect();
            by_kind!(ty.kind, array(&items, ty, grid))
        }
        Op::Index { array, index: position } => {
            by_kind!(ty.kind, index(value(array), value(position), ty, grid))
        }
        Op::Swizzle { array, ref items } => by_kind!(ty.kind, swizzle(value(array), items, ty, grid)),
        Op::Dot(left, right) | Op::Matmul(left, right) => match ty.kind {
            Kind::F32 => product::<f32>(value(left), value(right), ty, grid),
            _ => product::<i64>(value(left), value(right), ty, grid),
        },
        Op::Reshape(operand) => by_kind!(ty.kind, reshape(value(operand), ty, grid)),
        Op::Transpose(matrix) => by_kind!(ty.kind, transpose(value(matrix), ty, grid)),
        Op::Shift { image, dx, dy, border } => {
            by_kind!(ty.kind, shift(around(image, border), value(dx).single(), value(dy).single()))
        }
        Op::Template { op, image, template: ref weights, border } => {
            template(op, around(image, border), weights)?
        }
        Op::At { image, x, y, border } => {
            by_kind!(ty.kind, at(around(image, border), value(x), value(y), ty))
        }
        Op::Scatter { value: sent, x, y, combine } => {
            scatter(combine, value(sent), value(x), value(y), ty, grid)
        }
        Op::Reduce(op, operand) => reduce(op, value(operand), ty, grid),
        Op::Scan { op, operand, direction } => scan(op, value(operand), direction),
        Op::Histogram { image, weights, combine, .. } => {
            histogram(combine, value(image), weights.map(value), ty, grid)
        }
        Op::Grow { seed, allowed, connectivity } => {
            grid.data(ty, grow(value(seed).elements(), value(allowed).elements(), connectivity, grid))
        }
        Op::Label { mask, connectivity } => grid.data(ty, label(value(mask).elements(), connectivity, grid)),
    })
}
