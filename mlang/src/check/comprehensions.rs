//! Comprehensions, and the loops that spell one.

use super::arrays::array_of;
use super::emit::check_size;
use super::long_tables::{Axis, Items};
use super::names::Binding;
use super::{Checker, Operand};
use crate::diagnostic::Checked;
use crate::syntax::tree::{Assignment, Expression, IndexRange, Node, Selector, Statement};
use crate::{Kind, Span, Spread, StorageType};

impl<'a> Checker<'a> {
    pub(super) fn comprehension(
        &mut self,
        item: &'a Expression,
        range: &'a IndexRange,
        span: Span,
    ) -> Checked<Operand> {
        if let (_, Ok((axes, item))) = self.on_trial(|checker| checker.nested_axes(item, range))
            && let Some(table) =
                self.long_table(Items { axes, item: &|it| it.operand(item), filled: None }, span)
        {
            return Ok(table);
        }
        let (Axis { start, length, .. }, mut items) = (self.axis(range)?, Vec::new());
        for offset in 0..length as i64 {
            let next = self.scoped(|checker| {
                checker.bind_index(range, Operand::constant(start + offset, range.index.span));
                checker.operand(item)
            })?;
            check_size(&array_of(length, &next.ty), span)?;
            items.push(next);
        }
        self.array(items, span)
    }

    /// The axes of a comprehension and of those that are its whole item, and the innermost item.
    fn nested_axes(
        &mut self,
        item: &'a Expression,
        range: &'a IndexRange,
    ) -> Checked<(Vec<Axis<'a>>, &'a Expression)> {
        let (mut axes, mut item) = (vec![self.axis(range)?], item);
        while let ([(Node::Comprehension(inner), _)], Some(outer)) = (&item.nodes[..], axes.last()) {
            self.bind_index(outer.range, Operand::constant(outer.start, outer.range.index.span));
            axes.push(self.axis(&inner.1)?);
            item = &inner.0;
        }
        Ok((axes, item))
    }

    /// Stores a long table at once, if these loops do nothing but give each of its entries a value, as in
    /// `for j in 0..m { for i in 0..n { let k = i * j; t[j][i] = f(k); } }`.
    pub(super) fn fill_table(&mut self, range: &'a IndexRange, body: &'a [Statement]) -> Option<()> {
        let (mut ranges, mut body) = (vec![range], body);
        while let [Statement::For(range, inner)] = body {
            ranges.push(range);
            body = inner;
        }
        let [lets @ .., Statement::Assign(Assignment { target, parts, op: None, value })] = body else {
            return None;
        };
        let mut names = vec![&target.text];
        names.extend(ranges.iter().map(|range| &range.index.text));
        for statement in lets {
            let Statement::Let(definition) = statement else { return None };
            names.push(&definition.name.text);
        }
        let is_own_index = |(part, range): (&Selector, &&IndexRange)| matches!(part, Selector::Index(index) if matches!(&index.nodes[..], [(Node::Name(name), _)] if *name == range.index.text));
        let hides_a_name = (1..names.len()).any(|later| names[..later].contains(&names[later]));
        if hides_a_name || parts.len() != ranges.len() || !parts.iter().zip(&ranges).all(is_own_index) {
            return None;
        }
        let Binding::Variable(table) = self.on_trial(|it| it.resolve(&target.text, target.span)).1.ok()?
        else {
            return None;
        };
        let ty = self.program.variable(table.variable).ty.clone();
        let axes: Vec<Axis> =
            self.on_trial(|it| ranges.iter().map(|range| it.axis(range)).collect()).1.ok()?;
        let (lengths, shape) = ty.shape.split_at_checked(axes.len())?;
        let is_whole =
            axes.iter().zip(lengths).all(|(axis, &length)| (axis.start, axis.length) == (0, length));
        if !is_whole || ty.spread == Spread::Image || table.masks < self.frame.masks {
            return None;
        }
        let item = |checker: &mut Self| {
            checker.statements(lets)?;
            let value = checker.operand(value)?;
            value.require(
                table.is_typed || value.ty.kind != Kind::F32 || ty.storage.kind() == Kind::F32,
                "an entry",
                "an integer",
            )?;
            let part = StorageType { storage: ty.storage, shape: shape.to_vec(), spread: value.ty.spread };
            checker.convert_for_store(value, &part, &target.text)
        };
        let whole =
            self.long_table(Items { axes, item: &item, filled: Some(table.variable) }, target.span)?;
        self.store(table.variable, &[], &whole, target.span).ok()
    }
}
