//! The type of each operation's result.

use cranelift_entity::PrimaryMap;

use crate::{Elem, Kind, Op, Shape, Spread, Type, Value, ValueInfo};

impl Op {
    /// The result's type, unless it is the result that says what the operation makes, as for a `Splat`.
    pub(crate) fn result_type(&self, values: &PrimaryMap<Value, ValueInfo>) -> Option<Type> {
        let ty = |value: &Value| &values[*value].ty;
        let widest =
            |operands: &[Value]| operands.iter().map(|value| ty(value).spread).fold(Spread::Scalar, Ord::max);
        let array_of =
            |length: usize, item: &[u32]| [length as u32].iter().chain(item).copied().collect::<Shape>();
        Some(match self {
            Self::Const(_)
            | Self::Input { .. }
            | Self::Param { .. }
            | Self::Coordinate(_)
            | Self::Splat(_)
            | Self::Scatter { .. }
            | Self::Reshape(_)
            | Self::Layer { .. }
            | Self::Slice { .. } => {
                return None;
            }
            Self::Channel { layer, .. } => ty(layer).item(),
            Self::Side(_) => Type::scalar(Kind::Int),
            Self::Label { mask, .. } => ty(mask).with_kind(Kind::Int),
            Self::Elem(elem, operands) => {
                let kind = ty(&operands[usize::from(*elem == Elem::Select)]).kind;
                let shape = operands.iter().map(|value| &ty(value).shape).find(|shape| !shape.is_empty());
                Type {
                    kind: elem.result_kind(&[kind; 3]),
                    shape: shape.cloned().unwrap_or_default(),
                    spread: widest(operands),
                }
            }
            Self::Array(items) => {
                let item = ty(&items[0]);
                Type { kind: item.kind, shape: array_of(items.len(), &item.shape), spread: widest(items) }
            }
            Self::Index { array, index } => Type { spread: widest(&[*array, *index]), ..ty(array).item() },
            Self::Swizzle { array, items } => {
                Type { shape: array_of(items.len(), &ty(array).item().shape), ..*ty(array) }
            }
            Self::Matmul { left, right } => {
                let rows = ty(left).shape.iter().rev().skip(1);
                let shape = rows.chain(ty(right).shape.iter().skip(1)).copied().collect();
                Type { kind: ty(left).kind, shape, spread: widest(&[*left, *right]) }
            }
            Self::Transpose(matrix) => {
                Type { shape: ty(matrix).shape.iter().rev().copied().collect(), ..*ty(matrix) }
            }
            Self::Insert { array: source, .. }
            | Self::Shift { source, .. }
            | Self::Template { source, .. }
            | Self::Grow { seed: source, .. }
            | Self::Scan { source, .. } => ty(source).clone(),
            Self::At { source, x, y, .. } => ty(source).with_spread(widest(&[*x, *y])),
            Self::Sample { source, u, .. } => ty(source).with_spread(ty(u).spread).with_kind(Kind::Float),
            Self::Reduce { source, .. } if ty(source).is_image() => ty(source).with_spread(Spread::Scalar),
            Self::Reduce { source, .. } => ty(source).item(),
            Self::Histogram { source, bins, weight, .. } => {
                let term = ty(weight.as_ref().unwrap_or(source));
                Type { kind: term.kind, shape: array_of(*bins as usize, &term.shape), spread: Spread::Scalar }
            }
        })
    }
}
