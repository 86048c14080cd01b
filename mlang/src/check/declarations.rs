//! Top-level items, types, `let` and `var`.

use super::emit::check_size;
use super::globals::defined_twice;
use super::names::{Assignable, Binding, Role};
use super::{Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{
    Block, Input, Op, Origin, Output, Param, SizeId, SizeSource, State, StatementKind, Variable, VariableId,
};
use crate::syntax::tree::{Definition, Expression, Item, Name, TypeSyntax};
use crate::{Data, Kind, Span, Spread, Storage, StorageType, Type, limits};

impl<'a> Checker<'a> {
    pub(super) fn item(&mut self, item: &'a Item) -> Checked<()> {
        if let Item::Input(name, _)
        | Item::Param(name, ..)
        | Item::Output(name, _)
        | Item::State(name, ..)
        | Item::Const(Definition { name, .. }) = item
            && !self.declared.insert(&name.text)
        {
            return Err(defined_twice(name));
        }
        match item {
            Item::Input(name, ty) => self.input(name, ty),
            Item::Param(name, ty, default) => self.param(name, ty, default),
            Item::Output(name, ty) => self.output(name, ty),
            Item::State(name, ty, first) => self.state(name, ty, first),
            Item::Const(definition) => {
                let constant = self.constant(definition, definition.name.span)?;
                self.bind(&definition.name, Binding::Fixed(Term::Operand(constant), Role::Constant));
                Ok(())
            }
            Item::Function(_) | Item::Import(_) => Ok(()),
            Item::Statement(statement) => self.statement(statement),
        }
    }

    fn input(&mut self, name: &'a Name, syntax: &'a TypeSyntax) -> Checked<()> {
        let ty = self.storage_type(syntax)?;
        if ty.spread == Spread::Scalar && ty.shape.is_empty() {
            return Err(Fault::new(syntax.span, "an input must be an image or an array")
                .remedy(format!("write `image<{ty}>`, or declare one number with `param`")));
        }
        let value = self.add_input(&name.text, ty, name.span)?;
        self.bind(name, Binding::Fixed(Term::Operand(value), Role::Input));
        Ok(())
    }

    pub(super) fn add_input(&mut self, name: &str, ty: StorageType, span: Span) -> Checked<Operand> {
        let (index, site) = (self.program.inputs.len(), self.site(span));
        let size = (ty.spread == Spread::Image).then(|| {
            self.sizes.originate(Origin { source: SizeSource::Input(index), name: name.into(), site })
        });
        if let Some(size) = size
            && self.program.inputs.iter().all(|earlier| earlier.size.is_none())
        {
            self.meet(SizeId::MAIN, size, "the program's images and its first input", span);
        }
        let value = self.define_sized(Op::Input(index), ty.value_type(), size, span)?;
        self.program.inputs.push(Input { name: name.into(), ty, size, span });
        Ok(value)
    }

    fn param(&mut self, name: &'a Name, syntax: &'a TypeSyntax, default: &'a Expression) -> Checked<()> {
        let ty = self.storage_type(syntax)?;
        if ty.spread == Spread::Image {
            return Err(
                Fault::new(syntax.span, "a `param` cannot be an image").remedy("declare it with `input`")
            );
        }
        let default = self.param_value(&name.text, &ty, default)?;
        let value = self.define(Op::Param(self.program.params.len()), ty.value_type(), name.span)?;
        self.program.params.push(Param { name: name.text.clone(), ty, default, span: name.span });
        self.bind(name, Binding::Fixed(Term::Operand(value), Role::Param));
        Ok(())
    }

    pub(super) fn param_value(
        &mut self,
        name: &str,
        ty: &StorageType,
        expression: &'a Expression,
    ) -> Checked<Data> {
        let (_, value) = self.capture(|checker| checker.operand(expression))?;
        self.fitted(value, ty, name)
    }

    /// A constant that is given from outside the program, which `ty` must hold exactly.
    pub(super) fn fitted(&mut self, value: Operand, ty: &StorageType, name: &str) -> Checked<Data> {
        let role = format!("the value of `{name}`");
        if !value.data(&role)?.fits(ty.storage) {
            let fault = Fault::new(value.span, format!("`{name}` is `{ty}`, which cannot hold this value"));
            return Err(fault.remedy(match ty.storage.range() {
                Some((low, high)) => format!("give whole numbers from {low} to {high}"),
                None => "give `true` or `false`".into(),
            }));
        }
        self.convert_for_store(value, ty, name)?.data(&role).cloned()
    }

    fn output(&mut self, name: &'a Name, syntax: &'a TypeSyntax) -> Checked<()> {
        let ty = self.storage_type(syntax)?;
        let variable =
            self.declare(&name.text, ty.clone(), Operand::constant(false, name.span), name.span)?;
        self.program.outputs.push(Output { name: name.text.clone(), ty, variable, span: name.span });
        self.bind(name, Binding::Variable(Assignable { variable, is_typed: true, masks: 0 }));
        Ok(())
    }

    fn state(&mut self, name: &'a Name, syntax: &'a TypeSyntax, first: &'a Expression) -> Checked<()> {
        let (ty, span) = (self.storage_type(syntax)?, name.span);
        let kept = self.define(Op::Kept(self.program.states.len()), ty.value_type(), span)?;
        let variable = self.declare(&name.text, ty.clone(), kept, span)?;
        let is_first = self.define(Op::FirstFrame, Type::scalar(Kind::Bool), span)?;
        let (start, ()) = self.capture(|checker| {
            let first = checker.operand(first)?;
            let first = checker.convert_for_store(first, &ty, &name.text)?;
            checker.store(variable, &[], &first, span)
        })?;
        self.branch(&is_first, start, Block::new())?;
        self.program.states.push(State { name: name.text.clone(), ty, variable, span });
        self.bind(name, Binding::Variable(Assignable { variable, is_typed: true, masks: 0 }));
        Ok(())
    }

    pub(super) fn storage_type(&mut self, syntax: &'a TypeSyntax) -> Checked<StorageType> {
        let lengths = syntax
            .lengths
            .iter()
            .map(|length| self.operand(length)?.count("an array's length", limits::ARRAY_ELEMENTS));
        let spread = if syntax.is_image { Spread::Image } else { Spread::Scalar };
        let ty = StorageType { storage: syntax.storage, shape: lengths.collect::<Checked<_>>()?, spread };
        check_size(&ty.value_type(), syntax.span)?;
        Ok(ty)
    }

    /// The value of a `let` or a `const`.
    pub(super) fn defined_value(&mut self, definition: &'a Definition) -> Checked<Term> {
        let value = self.term(&definition.value)?;
        self.annotate(value, &definition.name, definition.ty.as_ref())
    }

    /// Converts as a typed `let` does: an image stays an image.
    pub(super) fn annotate(
        &mut self,
        value: Term,
        name: &Name,
        syntax: Option<&'a TypeSyntax>,
    ) -> Checked<Term> {
        let Some(syntax) = syntax else { return Ok(value) };
        let (value, mut ty) = (value.operand()?, self.storage_type(syntax)?);
        ty.spread = ty.spread.max(value.ty.spread);
        self.convert_for_store(value, &ty, &name.text).map(Term::Operand)
    }

    pub(super) fn var(&mut self, definition: &'a Definition) -> Checked<()> {
        let (name, value) = (&definition.name, self.operand(&definition.value)?);
        let ty = match &definition.ty {
            Some(syntax) => self.storage_type(syntax)?,
            None => {
                let storage = Storage::widest(value.ty.kind);
                StorageType { storage, shape: value.ty.shape.clone(), spread: value.ty.spread }
            }
        };
        let variable = self.declare(&name.text, ty, value, name.span)?;
        let is_typed = definition.ty.is_some();
        self.bind(name, Binding::Variable(Assignable { variable, is_typed, masks: self.frame.masks }));
        Ok(())
    }

    pub(super) fn declare(
        &mut self,
        name: &str,
        ty: StorageType,
        first: Operand,
        span: Span,
    ) -> Checked<VariableId> {
        let first = self.convert_for_store(first, &ty, name)?;
        let (variable, value) = (VariableId(self.program.variables.len() as u32), self.value_of(&first)?);
        self.program.variables.push(Variable { name: name.into(), ty, size: self.size_of(&first) });
        self.emit(StatementKind::Declare { variable, value }, span)?;
        Ok(variable)
    }
}
