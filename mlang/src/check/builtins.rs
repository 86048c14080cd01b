//! The table of built-in functions.

use std::ops::RangeInclusive;

use super::calls::check_arity;
use super::{Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{BinaryOp, Reduction, TemplateOp, UnaryOp};
use crate::syntax::tree::Expression;
use crate::{Kind, Span, Storage};

/// The arguments of a call, already counted.
pub struct Arguments {
    pub function: &'static str,
    pub span: Span,
    pub terms: std::vec::IntoIter<Term>,
}

impl Arguments {
    /// The next argument, which must be a value.
    pub(super) fn value(&mut self) -> Checked<Operand> {
        self.terms.next().expect("the arguments have been counted").operand()
    }

    pub(super) fn optional_value(&mut self) -> Checked<Option<Operand>> {
        self.terms.next().map(Term::operand).transpose()
    }

    /// What messages call an argument, such as "the seed of `grow`".
    pub fn role(&self, argument: &str) -> String {
        format!("the {argument} of `{}`", self.function)
    }
}

type Rule = fn(&mut Checker, &mut Arguments) -> Checked<Operand>;

pub struct Builtin {
    pub name: &'static str,
    parameters: &'static str,
    arity: RangeInclusive<usize>,
    rule: Rule,
}

const fn row(
    name: &'static str,
    parameters: &'static str,
    arity: RangeInclusive<usize>,
    rule: Rule,
) -> Builtin {
    Builtin { name, parameters, arity, rule }
}

#[rustfmt::skip]
pub static BUILTINS: &[Builtin] = &[
    row("abs", "a", 1..=1, |checker, call| checker.numeric(UnaryOp::Abs, call.value()?, Kind::Int)),
    row("min", "a, b, ...", 2..=usize::MAX, |checker, call| checker.extreme(BinaryOp::Min, call)),
    row("max", "a, b, ...", 2..=usize::MAX, |checker, call| checker.extreme(BinaryOp::Max, call)),
    row("clamp", "a, low, high", 3..=3, |checker, call| checker.clamp(call)),
    row("select", "condition, a, b", 3..=3, |checker, call| {
        checker.select(call.value()?, call.value()?, call.value()?, call.span)
    }),
    row("sqrt", "a", 1..=1, |checker, call| checker.numeric(UnaryOp::Sqrt, call.value()?, Kind::F32)),
    row("floor", "a", 1..=1, |checker, call| checker.numeric(UnaryOp::Floor, call.value()?, Kind::F32)),
    row("ceil", "a", 1..=1, |checker, call| checker.numeric(UnaryOp::Ceil, call.value()?, Kind::F32)),
    row("round", "a", 1..=1, |checker, call| checker.numeric(UnaryOp::Round, call.value()?, Kind::F32)),
    row("len", "array", 1..=1, |_, call| length(call)),
    row("dot", "a, b", 2..=2, |checker, call| checker.dot(call.value()?, call.value()?, call.span)),
    row("matmul", "matrix, b", 2..=2, |checker, call| checker.matmul(call.value()?, call.value()?, call.span)),
    row("transpose", "matrix", 1..=1, |checker, call| checker.transpose(call.value()?, call.span)),
    row("box", "width, height", 2..=2, |checker, call| checker.box_template(call)),
    row("disk", "radius", 1..=1, |checker, call| checker.disk_template(call)),
    row("correlate", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Correlate, call)),
    row("erode", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Erode, call)),
    row("dilate", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Dilate, call)),
    row("median", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Median, call)),
    row("at", "image, x, y", 3..=3, |checker, call| checker.gather(call)),
    row("sum", "a", 1..=1, |checker, call| checker.reduce(Reduction::Sum, call.value()?, call)),
    row("minimum", "a", 1..=1, |checker, call| checker.reduce(Reduction::Min, call.value()?, call)),
    row("maximum", "a", 1..=1, |checker, call| checker.reduce(Reduction::Max, call.value()?, call)),
    row("any", "a", 1..=1, |checker, call| checker.quantify(Reduction::Max, call)),
    row("all", "a", 1..=1, |checker, call| checker.quantify(Reduction::Min, call)),
    row("prefix_sum", "a, direction", 1..=2, |checker, call| checker.scan(Reduction::Sum, call)),
    row("prefix_min", "a, direction", 1..=2, |checker, call| checker.scan(Reduction::Min, call)),
    row("prefix_max", "a, direction", 1..=2, |checker, call| checker.scan(Reduction::Max, call)),
    row("histogram", "image, bins[, weights]", 2..=3, |checker, call| checker.histogram(call)),
    row("grow", "seed, allowed, connectivity", 3..=3, |checker, call| checker.grow(call)),
    row("label", "mask, connectivity", 2..=2, |checker, call| checker.label(call)),
];

const TEMPLATE_PARAMETERS: &str = "image, template[, border]";

/// What only the prelude can call.
static INTRINSICS: &[Builtin] = &[
    row("to_bits", "a", 1..=1, |checker, call| checker.unary(UnaryOp::F32ToBits, &call.value()?, Kind::Int)),
    row("from_bits", "a", 1..=1, |checker, call| {
        checker.unary(UnaryOp::BitsToF32, &call.value()?, Kind::F32)
    }),
    row("reduce_angle", "a", 1..=1, |checker, call| {
        checker.numeric(UnaryOp::ReduceAngle, call.value()?, Kind::F32)
    }),
];

fn length(call: &mut Arguments) -> Checked<Operand> {
    let array = call.value()?;
    let length = array.ty.shape.first().ok_or_else(|| array.mismatch(&call.role("argument"), "an array"))?;
    Ok(Operand::constant(*length as i64, call.span))
}

impl<'a> Checker<'a> {
    pub(super) fn builtin(
        &mut self,
        name: &str,
        arguments: &'a [Expression],
        span: Span,
    ) -> Checked<Operand> {
        if let Some(storage) = Storage::from_name(name) {
            check_arity(arguments.len(), 1..=1, || format!("{name}(a)"), span)?;
            let value = self.arguments(storage.name(), arguments, span)?.value()?;
            return self.convert(value, storage);
        }
        let intrinsics = if span.file == self.globals.prelude { INTRINSICS } else { &[] };
        let Some(builtin) = BUILTINS.iter().chain(intrinsics).find(|builtin| builtin.name == name) else {
            let name_span = Span { end: span.start + name.len() as u32, ..span };
            return Err(Fault::new(name_span, format!("unknown function `{name}`"))
                .suggest(name, self.function_names()));
        };
        check_arity(
            arguments.len(),
            builtin.arity.clone(),
            || format!("{name}({})", builtin.parameters),
            span,
        )?;
        let mut call = self.arguments(builtin.name, arguments, span)?;
        (builtin.rule)(self, &mut call)
    }

    fn arguments(
        &mut self,
        function: &'static str,
        arguments: &'a [Expression],
        span: Span,
    ) -> Checked<Arguments> {
        Ok(Arguments { function, span, terms: self.terms(arguments, span)?.into_iter() })
    }

    fn extreme(&mut self, op: BinaryOp, call: &mut Arguments) -> Checked<Operand> {
        let mut best = call.value()?;
        while let Some(next) = call.optional_value()? {
            best = self.binary(op, best, next, call.span)?;
        }
        Ok(best)
    }

    fn clamp(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let raised = self.binary(BinaryOp::Max, call.value()?, call.value()?, call.span)?;
        self.binary(BinaryOp::Min, raised, call.value()?, call.span)
    }
}
