//! Lets the front end of another language write a typed program. It has checked its own types, so only a limit can
//! fail here. The first such fault is kept, and reported by [`Builder::check`].

use super::{Atom, Checker, Operand, Term, size_rules, unused};
use crate::diagnostic::{Checked, Fault};
use crate::modules::Modules;
use crate::program::{
    Approximation, Block, Intrinsic, Op, Output, Param, Program, StatementKind, ValueId, VariableId,
};
use crate::{Data, Holder, Named, Span, Storage, StorageType, Type};

pub struct Builder<'a> {
    checker: Checker<'a>,
    fault: Option<Fault>,
    /// Given to each new statement.
    pub span: Span,
}

impl Operand {
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn as_constant(&self) -> Option<&Data> {
        match &self.atom {
            Atom::Constant(data) => Some(data),
            Atom::Value(_) => None,
        }
    }
}

impl<'a> Builder<'a> {
    pub(crate) fn new(modules: &'a Modules) -> Checked<Self> {
        Ok(Self { checker: Checker::new(modules)?, fault: None, span: Span::default() })
    }

    /// The program, without the values that nothing uses.
    pub fn finish(self) -> Checked<Program> {
        self.check()?;
        let Checker { program, block, sizes, .. } = self.checker;
        let mut program = Program { body: block, is_approximate: true, ..program };
        unused::remove(&mut program);
        size_rules::settle(sizes, &mut program);
        Ok(program)
    }

    /// Fails once a limit has been passed.
    pub fn check(&self) -> Checked<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    fn keep<T>(&mut self, outcome: Checked<T>) -> Option<T> {
        outcome.map_err(|fault| _ = self.fault.get_or_insert(fault)).ok()
    }

    /// After a fault, a value that is never defined stands in. No program is made then.
    fn operand(&mut self, outcome: Checked<Operand>, ty: Type) -> Operand {
        self.keep(outcome).unwrap_or_else(|| {
            let value = self.checker.new_value(ty.clone(), None, super::sizes::Dependence::Run("a fault"));
            Operand { ty, atom: Atom::Value(value), span: self.span }
        })
    }

    pub fn constant(&self, data: Data) -> Operand {
        Operand::constant(data, self.span)
    }

    pub fn input(&mut self, name: &str, ty: StorageType) -> Operand {
        let (value_type, outcome) = (ty.value_type(), self.checker.add_input(name, ty, self.span));
        let input = self.operand(outcome, value_type);
        self.list(name, &input, false);
        input
    }

    pub fn param(&mut self, name: &str, ty: StorageType, default: Data) -> Operand {
        let (index, span) = (self.checker.program.params.len(), self.span);
        let param = self.define(Op::Param(index), ty.value_type());
        self.checker.program.params.push(Param { name: name.into(), ty, default, span });
        self.list(name, &param, false);
        param
    }

    /// An output that holds `value`, converted to its type.
    pub fn output(&mut self, name: &str, ty: StorageType, value: &Operand) {
        let span = self.span;
        let outcome = self.checker.declare(name, ty.clone(), Operand::constant(false, span), span);
        let Some(variable) = self.keep(outcome) else { return };
        self.store(variable, value);
        self.checker.program.outputs.push(Output { name: name.into(), ty, variable, span });
        let holder = Holder::Variable(variable);
        self.checker.program.names.push(Named { name: name.into(), span, is_local: false, holder });
    }

    /// Gives a value the name that listings and reports show, unless it has one.
    pub fn name(&mut self, name: &str, operand: &Operand) {
        self.list(name, operand, true);
    }

    fn list(&mut self, name: &str, operand: &Operand, is_local: bool) {
        let program = &mut self.checker.program;
        if let Atom::Value(value) = operand.atom
            && let unnamed @ None = &mut program.values[value.index()].name
        {
            *unnamed = Some(name.into());
            program.names.push(Named {
                name: name.into(),
                span: self.span,
                is_local,
                holder: Holder::Value(value),
            });
        }
    }

    /// An operation that reads no value.
    pub fn define(&mut self, op: Op, ty: Type) -> Operand {
        let outcome = self.checker.define(op, ty.clone(), self.span);
        self.operand(outcome, ty)
    }

    /// The operation that `build` makes from the values of `operands`. Of constants, it is a constant.
    pub fn apply(
        &mut self,
        operands: &[&Operand],
        ty: Type,
        build: impl FnOnce(&[ValueId]) -> Op,
    ) -> Operand {
        let placed: Vec<_> = operands.iter().map(|&it| Operand { span: self.span, ..it.clone() }).collect();
        let outcome = self.checker.apply(&Vec::from_iter(&placed), ty.clone(), self.span, build);
        self.operand(outcome, ty)
    }

    /// Inlines a function of the prelude, whose result has the type `ty`.
    pub fn call(&mut self, name: &str, arguments: &[&Operand], ty: Type) -> Operand {
        let terms = arguments.iter().map(|&it| Term::Operand(it.clone()).at(self.span)).collect();
        let outcome = self.checker.call_prelude(name, terms, self.span);
        self.operand(outcome, ty)
    }

    /// An approximation, with `generic` writing what machines compute that have no instruction for it.
    pub fn approximate(
        &mut self,
        function: Approximation,
        arguments: &[&Operand],
        generic: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let outer = self.switch_block(Block::new());
        let value = generic(self);
        let body = self.switch_block(outer);
        if let Atom::Value(result) = value.atom {
            let arguments = arguments.iter().map(|argument| self.value(argument)).collect();
            let intrinsic = Some(Box::new(Intrinsic { function, arguments, result }));
            self.emit(StatementKind::Call {
                name: format!("{function:?}"),
                is_kernel: false,
                body,
                intrinsic,
            });
        }
        value
    }

    /// The value that holds `operand`. A constant is defined in the open block.
    pub fn value(&mut self, operand: &Operand) -> ValueId {
        let outcome = self.checker.value_of(&Operand { span: self.span, ..operand.clone() });
        self.keep(outcome).unwrap_or(ValueId(0))
    }

    /// A variable of the type `ty`, which starts as `first`.
    pub fn declare(&mut self, name: &str, ty: &Type, first: &Operand) -> Option<VariableId> {
        let ty =
            StorageType { storage: Storage::widest(ty.kind), shape: ty.shape.clone(), spread: ty.spread };
        let outcome = self.checker.declare(name, ty, Operand { span: self.span, ..first.clone() }, self.span);
        self.keep(outcome)
    }

    pub fn read(&mut self, variable: VariableId) -> Operand {
        self.define(Op::Read(variable), self.checker.program.variable(variable).ty.value_type())
    }

    /// Converts `value` to the variable's type, and stores it.
    pub fn store(&mut self, variable: VariableId, value: &Operand) {
        let (ty, span) = (self.checker.program.variable(variable).ty.clone(), self.span);
        let converted = self.checker.convert_for_store(Operand { span, ..value.clone() }, &ty, "");
        let outcome = converted.and_then(|value| self.checker.store(variable, &[], &value, span));
        self.keep(outcome);
    }

    pub fn emit(&mut self, kind: StatementKind) {
        let outcome = self.checker.emit(kind, self.span);
        self.keep(outcome);
    }

    /// Adds later statements to `block`, and gives the block that was open.
    pub fn switch_block(&mut self, block: Block) -> Block {
        std::mem::replace(&mut self.checker.block, block)
    }

    pub fn append(&mut self, block: Block) {
        self.checker.block.extend(block);
    }
}
