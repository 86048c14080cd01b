//! The table of built-in functions.

use std::ops::RangeInclusive;

use super::calls::check_arity;
use super::{Atom, Callee, Checker, Operand, Term};
use crate::diagnostic::Checked;
use crate::program::{Axis, BinaryOp, Direction, Reduction, TemplateOp, UnaryOp};
use crate::source::FIRST_LIBRARY_FILE;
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
        self.term().operand()
    }

    fn term(&mut self) -> Term {
        self.terms.next().expect("the arguments have been counted")
    }

    pub(super) fn direction(&mut self) -> Checked<Direction> {
        match self.term() {
            Term::Direction(direction, _) => Ok(direction),
            other => Err(other.unexpected("a direction").remedy("pass `east`, `west`, `south` or `north`")),
        }
    }

    pub(super) fn function(&mut self) -> Checked<(Callee, Span)> {
        match self.term() {
            Term::Function(callee, span) => Ok((callee, span)),
            other => Err(other.unexpected("the name of a function")),
        }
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
    row("rank", "a", 1..=1, |_, call| Ok(Operand::constant(call.value()?.ty.shape.len() as i64, call.span))),
    row("width", "image", 1..=1, |checker, call| checker.measure(Axis::X, call)),
    row("height", "image", 1..=1, |checker, call| checker.measure(Axis::Y, call)),
    row("grid", "width, height", 1..=2, |checker, call| checker.grid(call)),
    row("dot", "a, b", 2..=2, |checker, call| checker.dot(call.value()?, call.value()?, call.span)),
    row("matmul", "matrix, b", 2..=2, |checker, call| checker.matmul(call.value()?, call.value()?, call.span)),
    row("transpose", "matrix", 1..=1, |checker, call| checker.transpose(call.value()?, call.span)),
    row("box", "width, height", 2..=2, |checker, call| checker.box_template(call)),
    row("disk", "radius", 1..=1, |checker, call| checker.disk_template(call)),
    row("correlate", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Correlate, call)),
    row("erode", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Erode, call)),
    row("dilate", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Dilate, call)),
    row("median", TEMPLATE_PARAMETERS, 2..=3, |checker, call| checker.template(TemplateOp::Median, call)),
    row("at", "image, x, y[, border]", 3..=4, |checker, call| checker.gather(call)),
    row("sum", "a", 1..=1, |checker, call| checker.reduce(Reduction::Sum, call.value()?, call)),
    row("minimum", "a", 1..=1, |checker, call| checker.reduce(Reduction::Min, call.value()?, call)),
    row("maximum", "a", 1..=1, |checker, call| checker.reduce(Reduction::Max, call.value()?, call)),
    row("argmin", "a", 1..=1, |checker, call| checker.first_extreme(Reduction::Min, call)),
    row("argmax", "a", 1..=1, |checker, call| checker.first_extreme(Reduction::Max, call)),
    row("any", "a", 1..=1, |checker, call| checker.quantify(Reduction::Max, call)),
    row("all", "a", 1..=1, |checker, call| checker.quantify(Reduction::Min, call)),
    row("prefix_sum", "a, direction", 1..=2, |checker, call| checker.scan(Reduction::Sum, call)),
    row("prefix_min", "a, direction", 1..=2, |checker, call| checker.scan(Reduction::Min, call)),
    row("prefix_max", "a, direction", 1..=2, |checker, call| checker.scan(Reduction::Max, call)),
    row("scan", "image, direction, step, ...", 3..=usize::MAX, |checker, call| checker.recurrence(call)),
    row("scatter", "values, x, y, width, height, sum | min | max", 6..=6, |checker, call| checker.scatter(call)),
    row("histogram", "image, bins[, weights[, sum | min | max]]", 2..=4, |checker, call| checker.histogram(call)),
    row("grow", "seed, allowed, connectivity", 3..=3, |checker, call| checker.grow(call)),
    row("label", "mask, connectivity", 2..=2, |checker, call| checker.label(call)),
];

const TEMPLATE_PARAMETERS: &str = "image, template[, border]";

/// What only the library can call.
static INTRINSICS: &[Builtin] = &[
    row("is_constant", "a", 1..=1, |_, call| test(call, |value| matches!(value.atom, Atom::Constant(_)))),
    row("is_image", "a", 1..=1, |_, call| test(call, |value| value.ty.is_image())),
    row("is_bool", "a", 1..=1, |_, call| test(call, |value| value.ty.kind == Kind::Bool)),
    row("is_f32", "a", 1..=1, |_, call| test(call, |value| value.ty.kind == Kind::F32)),
    row("is_rule", "border", 1..=1, |_, call| {
        Ok(Operand::constant(matches!(call.term(), Term::Border(..)), call.span))
    }),
    row("same_rule", "border, rule", 2..=2, |_, call| {
        let is_same =
            matches!((call.term(), call.term()), (Term::Border(a, _), Term::Border(b, _)) if a == b);
        Ok(Operand::constant(is_same, call.span))
    }),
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

fn test(call: &mut Arguments, holds: fn(&Operand) -> bool) -> Checked<Operand> {
    Ok(Operand::constant(holds(&call.value()?), call.span))
}

fn find(callee: &Callee) -> Option<&'static Builtin> {
    let intrinsics = if callee.file >= FIRST_LIBRARY_FILE { INTRINSICS } else { &[] };
    BUILTINS.iter().chain(intrinsics).find(|builtin| builtin.name == callee.name)
}

pub(super) fn exists(callee: &Callee) -> bool {
    Storage::from_name(&callee.name).is_some() || find(callee).is_some()
}

/// What a call with the wrong number of arguments was probably for.
fn arity_remedy(builtin: &str, arguments: &[Term]) -> Option<String> {
    let (pairwise, whole) = match builtin {
        "sum" => ("sum", "sum"),
        "min" | "minimum" | "all" => ("min", "minimum"),
        "max" | "maximum" | "any" => ("max", "maximum"),
        _ => return None,
    };
    let lines = match pairwise {
        "sum" => "`row_sums(a)` or `column_sums(a)`".into(),
        _ => format!("`scatter(a, 0, Y, 1, HEIGHT, {pairwise})` or `scatter(a, X, 0, WIDTH, 1, {pairwise})`"),
    };
    let along =
        format!("for each row or column, write {lines}; for a running result, `prefix_{pairwise}(a, east)`");
    match (builtin, arguments) {
        ("min" | "max", [_]) => Some(format!("for all pixels, or all of an array, write `{whole}(a)`")),
        ("minimum" | "maximum", [_, Term::Operand(_)]) => {
            Some(format!("for two values, write `{pairwise}(a, b)`; {along}"))
        }
        (_, [_, _]) => Some(along),
        _ => None,
    }
}

/// Which argument of a built-in names a function.
pub fn function_position(builtin: &str) -> Option<usize> {
    match builtin {
        "scan" => Some(2),
        "histogram" => Some(3),
        "scatter" => Some(5),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn builtin(&mut self, callee: &Callee, arguments: Vec<Term>, span: Span) -> Checked<Operand> {
        let (name, count, terms) = (&callee.name, arguments.len(), arguments.into_iter());
        if let Some(storage) = Storage::from_name(name) {
            check_arity(count, 1..=1, || format!("{name}(a)"), span)?;
            return self.convert(Arguments { function: storage.name(), span, terms }.value()?, storage);
        }
        let builtin = find(callee).expect("a callee exists");
        check_arity(count, builtin.arity.clone(), || format!("{name}({})", builtin.parameters), span)
            .map_err(|fault| fault.prefer(arity_remedy(name, terms.as_slice())))?;
        (builtin.rule)(self, &mut Arguments { function: builtin.name, span, terms })
    }

    fn extreme(&mut self, op: BinaryOp, call: &mut Arguments) -> Checked<Operand> {
        if let arguments @ [_, direction @ Term::Direction(..)] = call.terms.as_slice() {
            return Err(direction.unexpected("a value").prefer(arity_remedy(call.function, arguments)));
        }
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
