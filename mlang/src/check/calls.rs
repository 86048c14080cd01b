//! Calls: a function's body is checked and inlined afresh for each.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::builtins::{self, BUILTINS};
use super::globals::defined_twice;
use super::names::{Binding, Role};
use super::{Atom, Callee, Checker, Frame, Operand, Term};
use crate::diagnostic::{Call, Checked, Fault, Site};
use crate::program::StatementKind;
use crate::syntax::tree::{Expression, Function, Node};
use crate::{Span, Storage, library, limits, remedies};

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

/// Such as `blur(a[, border])`.
fn usage(function: &Function) -> String {
    let parameters = function.parameters.iter().enumerate().map(|(position, parameter)| {
        let listed = format!("{}{}", if position == 0 { "" } else { ", " }, parameter.name.text);
        if parameter.default.is_some() { format!("[{listed}]") } else { listed }
    });
    format!("{}({})", function.name.text, parameters.collect::<String>())
}

/// The user cannot see the line of the library that failed, so this says what the call gave it.
fn describe_arguments(function: &Function, arguments: &[Term]) -> String {
    let described = function.parameters.iter().zip(arguments).map(|(parameter, argument)| {
        let what = match argument {
            Term::Operand(Operand { ty, .. }) if ty.is_image() => format!("`{ty}`"),
            Term::Operand(Operand { ty, atom: Atom::Constant(_), .. }) => format!("`{ty}`, constant"),
            Term::Operand(Operand { ty, .. }) => format!("`{ty}`, not constant"),
            other => other.describe(),
        };
        format!("`{}` is {what}", parameter.name.text)
    });
    format!("in this call of `{}`, {}", usage(function), described.collect::<Vec<_>>().join("; "))
}

fn lone_name(expression: &Expression) -> Option<&str> {
    match &expression.nodes[..] {
        [(Node::Name(name), _)] => Some(name),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, name: &str, arguments: &'a [Expression], span: Span) -> Checked<Term> {
        let callee = self.callee(name, span);
        let is_builtin = self.globals.function(&callee, span)?.is_none();
        let function_position = builtins::function_position(&callee.name).filter(|_| is_builtin);
        if !self.exists(&callee, span)? {
            return Err(self.unknown_function(name, span, true));
        }
        let arguments = self.nested(span, |checker| {
            let terms = arguments.iter().enumerate().map(|(position, argument)| match lone_name(argument) {
                Some(name) if function_position == Some(position) => {
                    checker.function_term(name, argument.span)
                }
                _ if is_builtin && function_position.is_none_or(|at| position < at) => checker.term(argument),
                _ => checker.argument(argument),
            });
            terms.collect()
        })?;
        self.invoke(&callee, arguments, span)
    }

    /// A parameter that was given a function stands for it. Any other name is looked up among the functions.
    fn callee(&self, name: &str, span: Span) -> Callee {
        match self.frame.scopes[0].get(name) {
            Some(Binding::Fixed(Term::Function(callee, _), _)) => callee.clone(),
            _ => Callee { name: name.into(), file: span.file },
        }
    }

    fn exists(&mut self, callee: &Callee, span: Span) -> Checked<bool> {
        Ok(self.globals.function(callee, span)?.is_some() || builtins::exists(callee))
    }

    fn function_term(&mut self, name: &str, span: Span) -> Checked<Term> {
        let callee = self.callee(name, span);
        if self.exists(&callee, span)? {
            Ok(Term::Function(callee, span))
        } else {
            Err(self.unknown_function(name, span, false))
        }
    }

    /// An argument may also be the name of a function, if no value has that name.
    fn argument(&mut self, expression: &'a Expression) -> Checked<Term> {
        if let Some(name) = lone_name(expression)
            && !self.names_a_value(name, expression.span)?
            && self.exists(&self.callee(name, expression.span), expression.span)?
        {
            return self.function_term(name, expression.span);
        }
        self.term(expression)
    }

    pub(super) fn call_prelude(&mut self, name: &str, arguments: Vec<Term>, span: Span) -> Checked<Operand> {
        self.invoke(&Callee { name: name.into(), file: library::PRELUDE }, arguments, span)?
            .at(span)
            .operand()
    }

    pub(super) fn invoke(&mut self, callee: &Callee, arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let Some(function) = self.globals.function(callee, span)? else {
            return self.builtin(callee, arguments, span).map(Term::Operand);
        };
        let required = function.parameters.iter().filter(|parameter| parameter.default.is_none()).count();
        check_arity(arguments.len(), required..=function.parameters.len(), || usage(function), span)?;
        let (body, result) =
            self.nested(span, |checker| checker.capture(|checker| checker.enter(function, arguments, span)))?;
        if !body.is_empty() {
            let name = function.name.text.clone();
            self.emit(
                StatementKind::Call { name, is_kernel: function.is_kernel, body, intrinsic: None },
                span,
            )?;
        }
        Ok(result)
    }

    /// Inlines `function`, and tells any error in it about the call at `span`.
    fn enter(&mut self, function: &'a Function, arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let (name, is_library) = (&function.name, function.name.span.is_in_library());
        let (outer, user_span) = (self.call.clone(), self.user_span(span));
        let enters_library = is_library && !span.is_in_library();
        // The prelude spells built-ins, whose names are not its functions'.
        let shown = (name.span.file != library::PRELUDE).then_some(&name.text);
        if enters_library || !is_library {
            let call = Call { function: shown.cloned(), span: user_span, is_library, caller: outer.clone() };
            self.call = Some(Arc::new(call));
        }
        let given = shown.filter(|_| enters_library).map(|_| arguments.clone());
        self.open_functions.push(function);
        let result = self.in_frame(Frame::new(name.span.file), |checker| checker.inline(function, arguments));
        self.open_functions.pop();
        self.call = outer;
        result.map_err(|mut fault| {
            if !is_library {
                fault.calls.push((name.text.clone(), user_span));
            } else if enters_library && fault.span.is_in_library() {
                fault.span = span;
                if let Some(given) = given {
                    fault.message = format!("in `{}`: {}", name.text, fault.message);
                    fault.note = Some(describe_arguments(function, &given));
                }
            }
            fault
        })
    }

    fn inline(&mut self, function: &'a Function, arguments: Vec<Term>) -> Checked<Term> {
        let mut arguments = arguments.into_iter();
        for parameter in &function.parameters {
            let name = &parameter.name;
            if self.frame.scopes[0].contains_key(name.text.as_str()) {
                return Err(defined_twice(name));
            }
            let argument = match arguments.next() {
                Some(given) => given,
                None => {
                    self.argument(parameter.default.as_ref().expect("the arguments have been counted"))?
                }
            };
            let value = self.annotate(argument.at(name.span), name, parameter.ty.as_ref())?;
            self.bind(name, Binding::Fixed(value, Role::Argument));
        }
        self.statements(&function.body)?;
        self.frame.returned.take().ok_or_else(|| {
            Fault::new(function.end, format!("`{}` ends here without a `return`", function.name.text))
                .remedy("end it with `return` and its result")
        })
    }

    /// The user's call of the library, while the library's code is being inlined.
    pub(super) fn library_call(&self) -> Option<Span> {
        self.call.as_ref().filter(|call| call.is_library).map(|call| call.span)
    }

    pub(super) fn user_span(&self, span: Span) -> Span {
        self.library_call().unwrap_or(span)
    }

    /// Keeps `span` for an error that can be found only once the sizes are known.
    pub(super) fn site(&self, span: Span) -> Site {
        Site { span, call: self.call.clone() }
    }

    /// The error for nesting past the limit, which recursion is the likeliest to have caused.
    pub(super) fn too_deep(&self, span: Span) -> Fault {
        let calls = |function: &Function| {
            self.open_functions.iter().filter(|open| std::ptr::eq(**open, function)).count()
        };
        match self.open_functions.iter().map(|function| (calls(function), &function.name.text)).max() {
            Some(_) if span.is_in_library() => {
                Fault::new(span, "its recursion nests past the limit").remedy("ask for fewer levels")
            }
            Some((depth @ 2.., name)) => {
                let limit = limits::NESTING;
                let message = format!(
                    "the recursion of `{name}` has not ended after {depth} calls, and nests past the limit of {limit}"
                );
                Fault::new(span, message).remedy(
                    "end it under a constant condition, as in `if n == 0 { return a; }`, and pass a constant that gets there",
                )
            }
            _ => Fault::too_deep(span),
        }
    }

    fn unknown_function(&mut self, name: &str, span: Span, is_called: bool) -> Fault {
        let name_span = Span { end: span.start + name.len() as u32, ..span };
        let is_value = self.frame.scopes.iter().any(|scope| scope.contains_key(name));
        Fault::new(name_span, format!("unknown function `{name}`"))
            .suggest(name, self.function_names())
            .prefer(remedies::foreign_name(name))
            .prefer((is_value && is_called).then(|| remedies::called_value(name)))
    }

    /// Every function that the current file can call.
    pub(super) fn function_names(&mut self) -> Vec<&'a str> {
        let predefined = BUILTINS.iter().map(|builtin| builtin.name).chain(Storage::ALL.map(Storage::name));
        let mut names = self.globals.function_names(self.frame.file);
        names.extend(predefined.map(|name| name as &str));
        names
    }
}
