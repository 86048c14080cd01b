//! Constructors of scalars, vectors and matrices.

use mlang::program::BinaryOp;

use crate::graph::{Graph, Tensor};
use crate::types::{Component, Type};

pub fn construct(graph: &mut Graph, ty: &Type, arguments: &[(Tensor, &Type)]) -> Tensor {
    let converted = Vec::from_iter(arguments.iter().map(|&(tensor, from)| convert(graph, tensor, from, ty)));
    let components = Vec::from_iter(converted.iter().flat_map(|&tensor| graph.components(tensor)));
    let (zero, one) = (graph.float(0.0), graph.float(1.0));
    let diagonal = |value, column: usize, row: usize| if column == row { value } else { zero };
    match (ty, arguments) {
        (_, [(_, from)]) if from.shape() == ty.shape() => converted[0],
        (&Type::Matrix(side), [(_, from)]) if from.is_scalar() => {
            matrix(graph, side, |column, row| diagonal(components[0], column, row))
        }
        (&Type::Matrix(side), [(_, Type::Matrix(given))]) => matrix(graph, side, |column, row| {
            if column.max(row) < *given {
                components[column * given + row]
            } else {
                diagonal(one, column, row)
            }
        }),
        (&Type::Matrix(side), _) => matrix(graph, side, |column, row| components[column * side + row]),
        _ if components.len() == 1 => graph.splat(components[0], &ty.shape()),
        _ => graph.vector(&components[..ty.shape().iter().product()]),
    }
}

fn matrix(graph: &mut Graph, side: usize, element: impl Fn(usize, usize) -> Tensor) -> Tensor {
    let column = |column| graph.array(&Vec::from_iter((0..side).map(|row| element(column, row))));
    let columns = Vec::from_iter((0..side).map(column));
    graph.array(&columns)
}

fn convert(graph: &mut Graph, tensor: Tensor, from: &Type, to: &Type) -> Tensor {
    match (from.component(), to.component()) {
        (from, to) if from == to => tensor,
        (Some(Component::Bool), _) => graph.indicator(tensor),
        (_, Some(Component::Bool)) => {
            let zero = graph.float(0.0);
            graph.compare(BinaryOp::NotEqual, tensor, zero)
        }
        (_, Some(Component::Int)) => graph.truncate(tensor),
        _ => tensor,
    }
}
