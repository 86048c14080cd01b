//! Builds vectors and matrices, and takes them apart. Parts of one vector that are put together again are a swizzle.

use mlang::program::{Op, UnaryOp};
use mlang::{Kind, Storage, Type};

use super::{Form, Graph, Tensor};

impl Graph<'_> {
    fn item_type(&self, array: Tensor) -> Type {
        let ty = self.ty(array);
        Type::new(ty.kind, &ty.shape[1..], ty.spread)
    }

    /// A component of a vector, or a column of a matrix.
    pub fn item(&mut self, array: Tensor, position: usize) -> Tensor {
        if let Form::Array(items) = self.form(array) {
            return items[position];
        }
        let (ty, index) = (self.item_type(array), self.wrap(self.builder.constant((position as i64).into())));
        self.apply(&[array, index], ty, Form::Item(array, position), |ids| Op::Index {
            array: ids[0],
            index: ids[1],
        })
    }

    pub fn items(&mut self, array: Tensor) -> Vec<Tensor> {
        (0..self.ty(array).shape[0]).map(|position| self.item(array, position)).collect()
    }

    /// The item at an `index` that may be known only when the shader runs. It is clamped into range.
    pub fn index(&mut self, array: Tensor, index: Tensor) -> Tensor {
        if let Some(position) = self.number(index) {
            return self.item(array, (position as usize).min(self.ty(array).shape[0] - 1));
        }
        let whole = UnaryOp::Saturate(Storage::I16);
        let index = self.opaque(&[index], self.widest(Kind::Int, &[index]), |ids| Op::Unary(whole, ids[0]));
        let ty = Type { spread: self.ty(array).spread.max(self.ty(index).spread), ..self.item_type(array) };
        self.opaque(&[array, index], ty, |ids| Op::Index { array: ids[0], index: ids[1] })
    }

    /// The single elements, column after column.
    pub fn components(&mut self, tensor: Tensor) -> Vec<Tensor> {
        match self.ty(tensor).shape.is_empty() {
            true => vec![tensor],
            false => self.items(tensor).into_iter().flat_map(|item| self.components(item)).collect(),
        }
    }

    /// The items have one kind and shape.
    pub fn array(&mut self, items: &[Tensor]) -> Tensor {
        let mut ty = self.widest(self.ty(items[0]).kind, items);
        ty.shape.insert(0, items.len());
        let form = Form::Array(items.into());
        match self.common_source(items) {
            Some((whole, positions)) if positions.iter().copied().eq(0..self.ty(whole).shape[0]) => whole,
            _ if ty.shape.len() == 1 && items.iter().all(|&item| item == items[0]) => {
                self.apply(&items[..1], ty, form, |ids| Op::Broadcast(ids[0]))
            }
            Some((whole, items)) if items.len() > 1 => {
                self.apply(&[whole], ty, form, |ids| Op::Swizzle { array: ids[0], items })
            }
            _ => self.apply(items, ty, form, |ids| Op::Array(ids.into())),
        }
    }

    fn common_source(&self, items: &[Tensor]) -> Option<(Tensor, Vec<usize>)> {
        let &Form::Item(whole, _) = self.form(items[0]) else { return None };
        let position = |&item: &Tensor| match *self.form(item) {
            Form::Item(array, position) if array == whole => Some(position),
            _ => None,
        };
        Some((whole, items.iter().map(position).collect::<Option<_>>()?))
    }

    /// A vector, or a scalar if there is one component.
    pub fn vector(&mut self, components: &[Tensor]) -> Tensor {
        if let [only] = *components { only } else { self.array(components) }
    }

    pub fn swizzle(&mut self, vector: Tensor, positions: &[usize]) -> Tensor {
        let components = Vec::from_iter(positions.iter().map(|&position| self.item(vector, position)));
        self.vector(&components)
    }

    /// Fills `shape` with a scalar. Anything else has that shape already.
    pub fn splat(&mut self, tensor: Tensor, shape: &[usize]) -> Tensor {
        let missing = shape.iter().rev().skip(self.ty(tensor).shape.len());
        missing.fold(tensor, |item, &length| self.array(&vec![item; length]))
    }
}
