//! The types of operators and assignments.

use mlang::{Checked, Fault, Span};

use super::expressions::typed;
use super::{Checker, NO_CONVERSIONS, expect};
use crate::checked::{Expression, Node, Operator};
use crate::syntax::tree::{self, Name};
use crate::types::{Component, Type};

/// Refuses to treat an array or a sampler as one value.
pub fn check_whole(ty: &Type, action: &str, span: Span) -> Checked<()> {
    let fault = Fault::new(span, format!("`{ty}` cannot be {action}"));
    match ty.contents() {
        contents if contents.has_sampler => Err(fault.remedy("a sampler can only be passed to functions")),
        contents if contents.has_array => {
            Err(fault.remedy("in GLSL ES 1.00, an array is handled one element at a time"))
        }
        _ => Ok(()),
    }
}

fn reserved(operator: Name) -> Fault {
    Fault::new(operator.span, format!("GLSL ES 1.00 has no operator `{}`", operator.text)).remedy(
        match operator.text.starts_with('%') {
            true => "write `mod(x, y)` for floats, or `a - a / b * b` for integers",
            false => "it has no operations on bits; `&&`, `||`, `^^` and `!` are for bools",
        },
    )
}

fn operator_named(text: &str) -> Option<Operator> {
    Some(match text {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "<" => Operator::Less,
        "<=" => Operator::LessEqual,
        ">" => Operator::Greater,
        ">=" => Operator::GreaterEqual,
        "==" => Operator::Equal,
        "!=" | "^^" => Operator::NotEqual,
        _ => return None,
    })
}

fn result_type(operator: Operator, left: &Type, right: &Type) -> Option<Type> {
    use Operator::*;
    match (operator, left, right) {
        (Equal | NotEqual, ..) => (left == right && *left != Type::Void).then_some(Type::BOOL),
        _ if !left.is_numeric() || left.component() != right.component() => None,
        (Less | LessEqual | Greater | GreaterEqual, ..) => {
            (left.is_scalar() && right.is_scalar()).then_some(Type::BOOL)
        }
        _ if left == right || right.is_scalar() => Some(left.clone()),
        _ if left.is_scalar() => Some(right.clone()),
        (Multiply, Type::Matrix(side), Type::Vector(_, length))
        | (Multiply, Type::Vector(_, length), Type::Matrix(side)) => {
            (side == length).then_some(Type::vec(*side))
        }
        _ => None,
    }
}

fn mismatch(operator: Name, left: &Type, right: &Type) -> Fault {
    let fault =
        Fault::new(operator.span, format!("`{}` does not take `{left}` and `{right}`", operator.text));
    let components = [left.component(), right.component()];
    fault.prefer(match (left, right) {
        _ if [Component::Int, Component::Float].iter().all(|&it| components.contains(&Some(it))) => {
            Some(NO_CONVERSIONS)
        }
        (Type::Vector(_, 2..), _) | (_, Type::Vector(_, 2..)) if operator.text.starts_with(['<', '>']) => {
            Some("compare two vectors with `lessThan` or `greaterThan`")
        }
        (Type::Vector(_, a), Type::Vector(_, b)) if a != b => {
            Some("give both one length, with a swizzle or a constructor")
        }
        _ if components.contains(&Some(Component::Bool)) => Some("convert a bool with `float(b)`"),
        _ => None,
    })
}

impl<'s> Checker<'s, '_, '_> {
    pub(super) fn unary(
        &mut self,
        operator: Name,
        operand: &'s tree::Expression<'s>,
        is_postfix: bool,
        span: Span,
    ) -> Checked<Expression> {
        let operand = self.expression(operand)?;
        let ty = operand.ty.clone();
        match operator.text {
            "~" => Err(reserved(operator)),
            "!" => expect(&operand, &Type::BOOL, "the operand of `!`")
                .map(|()| typed(Node::Not(operand), ty, span)),
            text if !ty.is_numeric() => {
                Err(Fault::new(operator.span, format!("`{text}` does not take `{ty}`")))
            }
            "-" => Ok(typed(Node::Negate(operand), ty, span)),
            "+" => Ok(typed(Node::Construct(vec![operand]), ty, span)),
            text => {
                let one = self.number(1.0, Type::FLOAT, operator.span);
                self.assignment(operand, operator_named(&text[1..]), one, is_postfix, span)
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: Name,
        left: &'s tree::Expression<'s>,
        right: &'s tree::Expression<'s>,
        span: Span,
    ) -> Checked<Expression> {
        let (left, right, text) = (self.expression(left)?, self.expression(right)?, operator.text);
        if matches!(text, "&&" | "||" | "^^") {
            [&left, &right]
                .iter()
                .try_for_each(|it| expect(it, &Type::BOOL, &format!("an operand of `{text}`")))?;
        }
        let (node, ty) = match (text, operator_named(text)) {
            ("&&", _) => (Node::Choice(left, right, self.truth(false, span)), Type::BOOL),
            ("||", _) => (Node::Choice(left, self.truth(true, span), right), Type::BOOL),
            (",", _) => {
                let ty = right.ty.clone();
                (Node::Sequence(left, right), ty)
            }
            ("=", _) => {
                self.check_target(&left)?;
                expect(&right, &left.ty, "what is stored here")?;
                check_whole(&left.ty, "assigned", span)?;
                return self.assignment(left, None, right, false, span);
            }
            (_, Some(named)) => {
                let ty = result_type(named, &left.ty, &right.ty)
                    .ok_or_else(|| mismatch(operator, &left.ty, &right.ty))?;
                check_whole(&left.ty, "compared", span)?;
                (Node::Binary(named, left, right), ty)
            }
            (_, None) => {
                let named =
                    text.strip_suffix('=').and_then(operator_named).ok_or_else(|| reserved(operator))?;
                if result_type(named, &left.ty, &right.ty).as_ref() != Some(&left.ty) {
                    return Err(mismatch(operator, &left.ty, &right.ty));
                }
                return self.assignment(left, Some(named), right, false, span);
            }
        };
        Ok(typed(node, ty, span))
    }

    fn assignment(
        &mut self,
        target: Expression,
        operator: Option<Operator>,
        value: Expression,
        gives_old: bool,
        span: Span,
    ) -> Checked<Expression> {
        self.check_target(&target)?;
        let ty = target.ty.clone();
        Ok(Expression {
            is_pure: false,
            ..typed(Node::Assign { target, operator, value, gives_old }, ty, span)
        })
    }
}
