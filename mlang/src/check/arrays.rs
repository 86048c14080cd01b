//! Array literals, indexing, swizzles and matrices.

use super::conversions::{common_kind, common_spread, shapes_differ};
use super::{Checker, Operand};
use crate::diagnostic::{Checked, Fault};
use crate::program::{BinaryOp, Op};
use crate::syntax::tree::Name;
use crate::{Kind, Span, Type, remedies};

/// The positions that `letters` pick from a value of type `ty`.
pub fn swizzle_items(letters: &Name, ty: &Type) -> Checked<Vec<usize>> {
    let fault = |message: String| Fault::new(letters.span, message);
    let positions =
        |set: &str| letters.text.chars().map(|letter| set.find(letter)).collect::<Option<Vec<_>>>();
    let items = positions("rgba").or_else(|| positions("xyzw")).ok_or_else(|| {
        fault(format!("`.{}` is no swizzle", letters.text))
            .remedy("use letters from `rgba`, or from `xyzw`")
            .prefer(remedies::foreign_name(&letters.text))
    })?;
    match ty.shape.first() {
        Some(&length @ 1..=4) if items.iter().all(|&item| item < length) => Ok(items),
        Some(1..=4) => Err(fault(format!("`.{}` reaches past the end of `{ty}`", letters.text))),
        _ => Err(fault(format!("a swizzle needs an array of up to four elements, but this is `{ty}`"))),
    }
}

/// What an index of an image of single elements was probably for.
fn index_remedy(index: &Operand) -> String {
    match index.ty.kind {
        Kind::Bool => {
            "keep the pixels of a mask with `select(mask, img, 0)`, or store under `where mask { }`".into()
        }
        _ => remedies::pixel_index(),
    }
}

pub fn array_of(length: usize, item: &Type) -> Type {
    Type { shape: [&[length], &item.shape[..]].concat(), ..*item }
}

impl Checker<'_> {
    /// `items` is not empty.
    pub(super) fn array(&mut self, items: Vec<Operand>, span: Span) -> Checked<Operand> {
        if let Some(other) = items.iter().find(|item| item.ty.shape != items[0].ty.shape) {
            return Err(
                shapes_differ(&items[0], other, other.span).remedy("give the items of an array one shape")
            );
        }
        let item = Type::new(common_kind(&items, Kind::Bool), &items[0].ty.shape, common_spread(&items));
        let items =
            items.into_iter().map(|operand| self.widen(operand, item.kind)).collect::<Checked<Vec<_>>>()?;
        let operands: Vec<&Operand> = items.iter().collect();
        self.apply(&operands, array_of(items.len(), &item), span, |values| Op::Array(values.to_vec()))
    }

    /// `array[i][j]…`. From an index that is an image on, the axes of a table count as one, so that no pixel holds a
    /// part of the table.
    pub(super) fn index_in_turn(
        &mut self,
        mut array: Operand,
        indices: Vec<Operand>,
        spans: &[Span],
    ) -> Checked<Operand> {
        let mut indices = indices.into_iter().zip(spans.iter().copied()).peekable();
        while let Some((mut index, span)) = indices.next() {
            while let [outer, inner, ref rest @ ..] = array.ty.shape[..]
                && !array.ty.is_image()
                && index.ty.is_image()
                && index.ty.shape.is_empty()
                && let Some((next, span)) = indices.next_if(|(next, _)| next.ty.shape.is_empty())
            {
                let joined = Type { shape: [&[outer * inner], rest].concat(), ..array.ty };
                let (row, column) = (self.within(index, outer, span)?, self.within(next, inner, span)?);
                let start =
                    self.binary(BinaryOp::Multiply, row, Operand::constant(inner as i64, span), span)?;
                index = self.binary(BinaryOp::Add, start, column, span)?;
                array = self.apply(&[&array], joined, array.span, |values| Op::Reshape(values[0]))?;
            }
            let whole = Span { end: span.end, ..array.span };
            array = Operand { span: whole, ..self.index(&array, index, span)? };
        }
        Ok(array)
    }

    /// An index, clamped into `0..length`.
    fn within(&mut self, index: Operand, length: usize, span: Span) -> Checked<Operand> {
        let index = self.integers(index, "an index")?;
        let raised = self.binary(BinaryOp::Max, index, Operand::constant(0, span), span)?;
        self.binary(BinaryOp::Min, raised, Operand::constant(length as i64 - 1, span), span)
    }

    /// An array of indices looks up each one.
    pub(super) fn index(&mut self, array: &Operand, index: Operand, span: Span) -> Checked<Operand> {
        if array.ty.shape.is_empty() {
            let fault = array.mismatch("what is indexed", "an array");
            return Err(if array.ty.is_image() { fault.remedy(index_remedy(&index)) } else { fault });
        }
        let index = self.integers(index, "an index")?;
        let item = Type::new(array.ty.kind, &array.ty.shape[1..], common_spread([array, &index]));
        let Some(&count) = index.ty.shape.first() else {
            return self.apply(&[array, &index], item, span, |values| Op::Index {
                array: values[0],
                index: values[1],
            });
        };
        let items = (0..count).map(|position| {
            let one_index = self.item_at(&index, position)?;
            self.index(array, one_index, span)
        });
        let items = items.collect::<Checked<_>>()?;
        self.array(items, span)
    }

    pub(super) fn item_at(&mut self, array: &Operand, position: usize) -> Checked<Operand> {
        self.index(array, Operand::constant(position as i64, array.span), array.span)
    }

    pub(super) fn swizzle(&mut self, array: &Operand, letters: &Name) -> Checked<Operand> {
        self.pick(array, swizzle_items(letters, &array.ty)?)
    }

    /// The item at a single position, or the array of those at several.
    pub(super) fn pick(&mut self, array: &Operand, items: Vec<usize>) -> Checked<Operand> {
        if let [position] = items[..] {
            return self.item_at(array, position);
        }
        let mut ty = array.ty.clone();
        ty.shape[0] = items.len();
        self.apply(&[array], ty, array.span, |values| Op::Swizzle { array: values[0], items })
    }

    pub(super) fn dot(&mut self, left: Operand, right: Operand, span: Span) -> Checked<Operand> {
        for operand in [&left, &right] {
            operand.require(
                operand.ty.shape.len() == 1,
                "an argument of `dot`",
                "a one-dimensional array",
            )?;
        }
        if left.ty.shape != right.ty.shape {
            return Err(shapes_differ(&left, &right, span));
        }
        let (left, right) = self.unify(left, right, Kind::Int)?;
        let ty = Type::new(left.ty.kind, &[], common_spread([&left, &right]));
        self.apply(&[&left, &right], ty, span, |values| Op::Dot(values[0], values[1]))
    }

    pub(super) fn matmul(&mut self, left: Operand, right: Operand, span: Span) -> Checked<Operand> {
        let [rows, columns] = matrix_shape(&left, "the first argument of `matmul`")?;
        let suits = matches!(right.ty.shape[..], [length] | [length, _] if length == columns);
        let wanted = format!("a vector of {columns} elements or a matrix of {columns} rows");
        right.require(suits, "the second argument of `matmul`", &wanted)?;
        let (left, right) = self.unify(left, right, Kind::Int)?;
        let ty =
            array_of(rows, &Type::new(left.ty.kind, &right.ty.shape[1..], common_spread([&left, &right])));
        self.apply(&[&left, &right], ty, span, |values| Op::Matmul(values[0], values[1]))
    }

    pub(super) fn transpose(&mut self, matrix: Operand, span: Span) -> Checked<Operand> {
        let [rows, columns] = matrix_shape(&matrix, "the argument of `transpose`")?;
        let ty = Type { shape: vec![columns, rows], ..matrix.ty };
        self.apply(&[&matrix], ty, span, |values| Op::Transpose(values[0]))
    }
}

fn matrix_shape(matrix: &Operand, role: &str) -> Checked<[usize; 2]> {
    let shape = matrix.ty.shape[..].try_into();
    shape.map_err(|_| {
        let fault =
            matrix.mismatch(role, "a matrix").remedy("a matrix is an array of rows, such as `[[1, 2, 1]]`");
        fault.prefer(
            matrix
                .ty
                .is_image()
                .then_some("an image is no matrix; its rows become columns by `swap_axes(a)`"),
        )
    })
}
