//! What a variable holds while a shader is lowered. Structures and arrays exist only here: the typed program gets their
//! members one by one.

use std::rc::Rc;

use mlang::program::BinaryOp;

use crate::graph::{Graph, Tensor};
use crate::types::{Component, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// The result of a `void` function, or a variable that is not yet declared.
    Void,
    Tensor(Tensor),
    /// The fields of a structure, or the elements of an array.
    Parts(Rc<[Value]>),
    /// An input image.
    Texture(Tensor),
    /// What a valid shader may name but a run cannot give, with the reason. Using it is an error.
    Missing(Rc<str>),
}

impl Value {
    pub fn zero(graph: &mut Graph, ty: &Type) -> Value {
        match ty {
            Type::Void => Value::Void,
            Type::Sampler(_) => Value::undecided_sampler(),
            Type::Struct(structure) => {
                Value::Parts(structure.0.fields.iter().map(|(_, ty)| Value::zero(graph, ty)).collect())
            }
            Type::Array(item, length) => Value::Parts(vec![Value::zero(graph, item); *length].into()),
            Type::Vector(..) | Type::Matrix(_) => {
                let zero = if ty.component() == Some(Component::Bool) {
                    graph.truth(false)
                } else {
                    graph.float(0.0)
                };
                Value::Tensor(graph.splat(zero, &ty.shape()))
            }
        }
    }

    fn undecided_sampler() -> Value {
        Value::Missing("which sampler this is must be known when the shader is compiled".into())
    }

    pub fn tensor(&self) -> Tensor {
        match *self {
            Value::Tensor(tensor) | Value::Texture(tensor) => tensor,
            _ => unreachable!("the checker has found a scalar, a vector or a matrix here"),
        }
    }

    pub fn parts(&self) -> &[Value] {
        if let Value::Parts(parts) = self { parts } else { &[] }
    }

    /// Equal, and known to be so without a look at their parts.
    pub fn is_same(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Parts(ours), Value::Parts(theirs)) => Rc::ptr_eq(ours, theirs),
            _ => self == other,
        }
    }

    /// Its scalars, vectors and matrices, in order.
    pub fn members(&self) -> Vec<Tensor> {
        match self {
            Value::Tensor(tensor) => vec![*tensor],
            _ => self.parts().iter().flat_map(Value::members).collect(),
        }
    }

    /// Replaces its members, in the same order.
    pub fn map(&self, change: &mut impl FnMut(Tensor) -> Tensor) -> Value {
        match self {
            Value::Tensor(tensor) => Value::Tensor(change(*tensor)),
            Value::Parts(parts) => Value::Parts(parts.iter().map(|part| part.map(change)).collect()),
            _ => self.clone(),
        }
    }

    /// Joins two values of one type. Only the members that differ are given to `choose`.
    pub fn merge(&self, other: &Value, choose: &mut impl FnMut(Tensor, Tensor) -> Tensor) -> Value {
        match (self, other) {
            _ if self.is_same(other) => self.clone(),
            (Value::Void, only) | (only, Value::Void) => only.clone(),
            (Value::Tensor(ours), Value::Tensor(theirs)) => Value::Tensor(choose(*ours, *theirs)),
            (Value::Parts(ours), Value::Parts(theirs)) => Value::Parts(
                ours.iter().zip(&**theirs).map(|(ours, theirs)| ours.merge(theirs, choose)).collect(),
            ),
            _ => Value::undecided_sampler(),
        }
    }

    pub fn select(graph: &mut Graph, condition: Tensor, then: &Value, otherwise: &Value) -> Value {
        then.merge(otherwise, &mut |then, otherwise| graph.select(condition, then, otherwise))
    }

    /// An element of an array. The index is clamped into range.
    pub fn pick(graph: &mut Graph, elements: &[Value], index: Tensor) -> Value {
        let last = elements.len() - 1;
        let is_uniform = |it: &Value| matches!(*it, Value::Tensor(tensor) if !graph.is_image(tensor));
        if let Some(position) = graph.number(index) {
            elements[(position as usize).min(last)].clone()
        } else if elements.iter().all(is_uniform) {
            let table = graph.array(&Vec::from_iter(elements.iter().map(Value::tensor)));
            Value::Tensor(graph.index(table, index))
        } else {
            elements[..last].iter().enumerate().rfold(elements[last].clone(), |later, (position, element)| {
                let position = graph.float(position as f32);
                let is_here = graph.compare(BinaryOp::LessEqual, index, position);
                Value::select(graph, is_here, element, &later)
            })
        }
    }
}
