//! Assignments, to whole variables and to parts.

use super::arrays::swizzle_items;
use super::names::{Assignable, Binding};
use super::{Checker, Operand};
use crate::diagnostic::{Checked, Fault};
use crate::program::{BinaryOp, StatementKind, VariableId};
use crate::syntax::tree::{Assignment, Expression, Name, Selector};
use crate::{Kind, Span, Spread, StorageType};

const SOME_PIXELS: &str = "store to some pixels under a mask, as in `where X == 3 && Y == 4 { out = 0; }`, \
                           or send values to pixels with `scatter(v, x, y, w, h, sum)`";
const INTO_A_TABLE: &str = "count into a table with `t = histogram(img, len(t));`, or combine values in it with \
                            `histogram(img, len(t), values, sum)`, or `min` or `max`";

/// The part of a variable that an assignment changes.
struct Lvalue {
    variable: VariableId,
    indices: Vec<Operand>,
    /// What a last swizzle of several letters picks from the array at `indices`.
    items: Option<Vec<usize>>,
    ty: StorageType,
}

impl<'a> Checker<'a> {
    pub(super) fn assign(&mut self, assignment: &'a Assignment) -> Checked<()> {
        let Assignment { target: name, parts, op, value } = assignment;
        let target = self.assignable(name)?;
        let place = self.place(target.variable, parts)?;
        let mut value = self.operand(value)?;
        if let Some(op) = op {
            let (old, span) = (self.read_place(&place, name.span)?, name.span.to(value.span));
            value = self.binary(*op, old, value, span)?;
        }
        if !target.is_typed && place.ty.storage.kind() == Kind::Int && value.ty.kind == Kind::F32 {
            return Err(Fault::new(
                value.span,
                format!("cannot store an f32 into `{}`, which holds integers", name.text),
            )
            .remedy("start the variable from an f32 such as `0.0`, or round the value with `i64(v)`"));
        }
        let value = self.convert_for_store(value, &place.ty, &name.text)?;
        let Some(items) = &place.items else {
            return self.store(place.variable, &place.indices, &value, name.span);
        };
        for (position, &item) in items.iter().enumerate() {
            let indices = [&place.indices[..], &[Operand::constant(item as i64, name.span)]].concat();
            let part = self.item_at(&value, position)?;
            self.store(place.variable, &indices, &part, name.span)?;
        }
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        variable: VariableId,
        indices: &[Operand],
        value: &Operand,
        span: Span,
    ) -> Checked<()> {
        let indices = indices.iter().map(|index| self.value_of(index)).collect::<Checked<_>>()?;
        let value = self.value_of(value)?;
        if let (Some(size), Some(stored)) =
            (self.program.variable(variable).size, self.program.value(value).size)
        {
            self.meet(size, stored, "the variable and what is stored to it", span);
            self.meet(
                self.frame.mask_size.unwrap_or(size),
                size,
                "the mask and the image that is stored under it",
                span,
            );
        }
        self.emit(StatementKind::Store { variable, indices, value }, span)
    }

    fn assignable(&mut self, name: &Name) -> Checked<Assignable> {
        let Name { text, span } = name;
        if !self.names_a_value(text, *span)? {
            let variables =
                self.frame.scopes.iter().flatten().filter(|(_, it)| matches!(it, Binding::Variable(_)));
            return Err(Fault::new(*span, format!("unknown name `{text}`"))
                .remedy(format!(
                    "declare it here, as in `let {text} = ...;`, or with `var` if it is to change"
                ))
                .suggest(text, variables.map(|(name, _)| *name)));
        }
        let target = match self.resolve(text, *span)? {
            Binding::Variable(target) => target,
            Binding::Fixed(_, role) => {
                let what = role.description();
                return Err(Fault::new(*span, format!("cannot store to `{text}`, which is {what}"))
                    .remedy("only a `var` or an `output` can change"));
            }
        };
        if self.program.variable(target.variable).ty.spread == Spread::Scalar
            && target.masks < self.frame.masks
        {
            return Err(Fault::new(*span, format!("cannot store to the scalar `{text}` under a mask"))
                .remedy(
                    "make it an image, or store outside the mask with a reduction such as `sum` or `any`",
                ));
        }
        Ok(target)
    }

    fn place(&mut self, variable: VariableId, parts: &'a [Selector]) -> Checked<Lvalue> {
        let ty = self.program.variable(variable).ty.clone();
        let mut place = Lvalue { variable, indices: Vec::new(), items: None, ty };
        for part in parts {
            match part {
                Selector::Index(index) => self.narrow_by_index(&mut place, index)?,
                Selector::Swizzle(letters) => narrow_by_swizzle(&mut place, letters)?,
            }
        }
        Ok(place)
    }

    fn narrow_by_index(&mut self, place: &mut Lvalue, index: &'a Expression) -> Checked<()> {
        let span = index.span;
        if place.ty.shape.is_empty() {
            return Err(Fault::new(
                span,
                format!("what is indexed must be an array, but this is `{}`", place.ty),
            )
            .prefer((place.ty.spread == Spread::Image).then_some(SOME_PIXELS)));
        }
        let index = self.nested(span, |checker| checker.operand(index))?;
        let remedy = match (index.ty.is_image(), place.ty.spread) {
            (false, _) => None,
            (true, Spread::Scalar) => Some(INTO_A_TABLE),
            (true, Spread::Image) => Some(SOME_PIXELS),
        };
        let mut index =
            self.scalar_integer(index, "the index of a store").map_err(|fault| fault.prefer(remedy))?;
        if let Some(items) = place.items.take() {
            // A look-up clamps, so -1 at both ends keeps an index that is out of range out of range.
            let padded = [-1].into_iter().chain(items.into_iter().map(|item| item as i64)).chain([-1]);
            let table = self.array(padded.map(|item| Operand::constant(item, span)).collect(), span)?;
            let position = self.binary(BinaryOp::Add, index, Operand::constant(1, span), span)?;
            index = self.index(&table, position, span)?;
        }
        place.indices.push(index);
        place.ty.shape.remove(0);
        Ok(())
    }

    fn read_place(&mut self, place: &Lvalue, span: Span) -> Checked<Operand> {
        let mut part = self.read(place.variable, span)?;
        for index in &place.indices {
            part = self.index(&part, index.clone(), span)?;
        }
        match &place.items {
            Some(items) => self.pick(&part, items.clone()),
            None => Ok(part),
        }
    }
}

fn narrow_by_swizzle(place: &mut Lvalue, letters: &Name) -> Checked<()> {
    let mut items = swizzle_items(letters, &place.ty.value_type())?;
    if (1..items.len()).any(|position| items[..position].contains(&items[position])) {
        return Err(Fault::new(
            letters.span,
            format!("a store to `.{}` names an element twice", letters.text),
        ));
    }
    if let Some(outer) = place.items.take() {
        items = items.into_iter().map(|item| outer[item]).collect();
    }
    if let [item] = items[..] {
        place.indices.push(Operand::constant(item as i64, letters.span));
        place.ty.shape.remove(0);
    } else {
        place.ty.shape[0] = items.len();
        place.items = Some(items);
    }
    Ok(())
}
