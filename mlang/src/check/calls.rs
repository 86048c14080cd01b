//! Calls: a function's body is checked and inlined afresh for each.

use std::ops::RangeInclusive;

use super::builtins::BUILTINS;
use super::globals::{MATHS, defined_twice};
use super::names::{Binding, Role};
use super::{Checker, Frame, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::StatementKind;
use crate::syntax::tree::{Expression, Function};
use crate::{Span, Storage};

/// Refuses a call with the wrong number of arguments. `usage` shows a right one.
pub fn check_arity(
    given: usize,
    allowed: RangeInclusive<usize>,
    usage: impl Fn() -> String,
    span: Span,
) -> Checked<()> {
    if allowed.contains(&given) {
        return Ok(());
    }
    let fault = if given < *allowed.start() { "too few" } else { "too many" };
    Err(Fault::new(span, format!("{fault} arguments: this call has {given}"))
        .remedy(format!("write `{}`", usage())))
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, name: &str, arguments: &'a [Expression], span: Span) -> Checked<Term> {
        let Some(function) = self.globals.function(name, span)? else {
            return self.builtin(name, arguments, span).map(Term::Operand);
        };
        let count = function.parameters.len();
        let usage = || {
            let parameters: Vec<&str> =
                function.parameters.iter().map(|(name, _)| name.text.as_str()).collect();
            format!("{name}({})", parameters.join(", "))
        };
        check_arity(arguments.len(), count..=count, usage, span)?;
        if self.calls.iter().any(|&open| std::ptr::eq(open, function)) {
            return Err(Fault::new(span, format!("`{name}` calls itself, and M has no recursion"))
                .remedy("use a loop"));
        }
        let arguments = self.terms(arguments, span)?;
        let (body, result) =
            self.nested(span, |checker| checker.capture(|checker| checker.enter(function, arguments, span)))?;
        if !body.is_empty() {
            self.emit(StatementKind::Call { name: name.into(), is_kernel: function.is_kernel, body }, span)?;
        }
        Ok(result)
    }

    /// Inlines `function`, and tells any error in it about the call at `span`.
    fn enter(&mut self, function: &'a Function, arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let (file, outer_call) = (function.name.span.file, self.prelude_call);
        let is_prelude = file == self.globals.prelude;
        self.prelude_call = outer_call.or(is_prelude.then_some(span));
        self.calls.push(function);
        let result = self.in_frame(Frame::new(file), |checker| checker.inline(function, arguments));
        self.calls.pop();
        self.prelude_call = outer_call;
        result.map_err(|mut fault| {
            if is_prelude {
                fault.span = span;
            } else {
                fault.calls.push((function.name.text.clone(), span));
            }
            fault
        })
    }

    fn inline(&mut self, function: &'a Function, arguments: Vec<Term>) -> Checked<Term> {
        for ((name, ty), argument) in function.parameters.iter().zip(arguments) {
            if self.frame.scopes[0].contains_key(name.text.as_str()) {
                return Err(defined_twice(name));
            }
            let value = self.annotate(argument.at(name.span), name, ty.as_ref())?;
            self.bind(name, Binding::Fixed(value, Role::Argument));
        }
        self.statements(&function.body)?;
        self.term(&function.result)
    }

    /// Every function that the current file can call.
    pub(super) fn function_names(&mut self) -> Vec<&'a str> {
        let predefined =
            BUILTINS.iter().map(|builtin| builtin.name).chain(MATHS).chain(Storage::ALL.map(Storage::name));
        self.globals
            .function_names(self.frame.file)
            .into_iter()
            .chain(predefined.map(|name| name as &str))
            .collect()
    }
}
