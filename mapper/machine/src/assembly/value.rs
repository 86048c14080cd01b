//! What an expression can stand for, and the operators and functions on such values.

use std::fmt;

use super::scope::LabelScope;
use super::{Checked, Components, Register};
use crate::suggestion;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f32),
    Register(Register),
    Components(Components),
    /// A register plus a constant, on its way to becoming an address.
    Displaced(Register, i64),
    Address(Option<Register>, i64),
    /// A name that nothing defines. It may be a label, which is looked for from where the name was written.
    Word(String, LabelScope),
}

impl Value {
    pub fn integer(&self) -> Checked<i64> {
        match self {
            Value::Integer(number) => Ok(*number),
            other => Err(other.is_not("an integer")),
        }
    }

    pub fn register(&self) -> Checked<Register> {
        match self {
            Value::Register(register) => Ok(*register),
            other => Err(other.is_not("a register")),
        }
    }

    fn components(&self) -> Option<Components> {
        match *self {
            Value::Register(register) => Some(Components::of(register)),
            Value::Components(components) => Some(components),
            _ => None,
        }
    }

    pub fn float(&self) -> Checked<f32> {
        match self {
            Value::Float(number) => Ok(*number),
            other => Ok(other.integer()? as f32),
        }
    }

    /// The value inside `[…]`, as an address.
    pub fn address(&self) -> Checked<Value> {
        Ok(match *self {
            Value::Register(base) => Value::Address(Some(base), 0),
            Value::Displaced(base, offset) => Value::Address(Some(base), offset),
            _ => Value::Address(None, self.integer()?),
        })
    }

    fn is_not(&self, expected: &str) -> String {
        match self {
            Value::Word(name, _) => format!("unknown name `{name}`"),
            other => format!("expected {expected}, found `{other}`"),
        }
    }

    pub fn unary(&self, operator: char) -> Checked<Value> {
        Ok(match (operator, self) {
            ('-', Value::Float(number)) => Value::Float(-number),
            ('-', _) if let Some(it) = self.components() => {
                Value::Components(Components { negated: !it.negated, ..it })
            }
            ('-', _) => Value::Integer(self.integer()?.wrapping_neg()),
            ('!', _) => Value::Integer((self.integer()? == 0).into()),
            _ => Value::Integer(!self.integer()?),
        })
    }

    pub fn binary(&self, operator: &str, right: &Value) -> Checked<Value> {
        use Value::{Displaced, Float, Integer, Register};
        Ok(match (self, operator, right) {
            (Integer(a), _, Integer(b)) => Integer(integer_binary(*a, operator, *b)?),
            (Float(_), "+" | "-" | "*" | "/", _) | (_, "+" | "-" | "*" | "/", Float(_)) => {
                Float(float_binary(self.float()?, operator, right.float()?))
            }
            (Register(base), "+" | "-", _) => Displaced(*base, 0).binary(operator, right)?,
            (Displaced(base, a), "+" | "-", _) => {
                Displaced(*base, integer_binary(*a, operator, right.integer()?)?)
            }
            (Integer(_), "+", Register(_) | Displaced(..)) => right.binary(operator, self)?,
            (Value::Word(a, _), "==" | "!=", Value::Word(b, _)) => {
                Integer(((a == b) == (operator == "==")).into())
            }
            (Register(a), "==" | "!=", Register(b)) => Integer(((a == b) == (operator == "==")).into()),
            _ => Integer(integer_binary(self.integer()?, operator, right.integer()?)?),
        })
    }

    pub fn call(function: &str, arguments: &[Value]) -> Checked<Value> {
        const FUNCTIONS: [&str; 5] = ["min", "max", "abs", "log2", "pick"];
        let fold = |first: &Value, rest: &[Value], choose: fn(i64, i64) -> i64| -> Checked<i64> {
            rest.iter().try_fold(first.integer()?, |best, next| Ok(choose(best, next.integer()?)))
        };
        Ok(Value::Integer(match (function, arguments) {
            ("min", [first, rest @ ..]) => fold(first, rest, i64::min)?,
            ("max", [first, rest @ ..]) => fold(first, rest, i64::max)?,
            ("abs", [value]) if let Some(it) = value.components() => {
                return Ok(Value::Components(Components { negated: false, absolute: true, ..it }));
            }
            ("abs", [value]) => value.integer()?.wrapping_abs(),
            ("log2", [value]) => {
                value.integer()?.checked_ilog2().ok_or("`log2` needs a positive number")?.into()
            }
            ("pick", [index, items @ ..]) => {
                let item = usize::try_from(index.integer()?).ok().and_then(|index| items.get(index));
                return item.cloned().ok_or_else(|| format!("`pick` has no item {index}"));
            }
            _ if FUNCTIONS.contains(&function) => return Err(format!("`{function}` takes one argument")),
            _ => return Err(format!("unknown function `{function}`{}", suggestion(function, FUNCTIONS))),
        }))
    }
}

fn integer_binary(a: i64, operator: &str, b: i64) -> Checked<i64> {
    let floor_quotient = || {
        let inexact_and_negative = a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
        a.wrapping_div(b) - i64::from(inexact_and_negative)
    };
    Ok(match operator {
        "/" | "%" if b == 0 => return Err("division by zero".into()),
        "/" => floor_quotient(),
        "%" => a.wrapping_sub(floor_quotient().wrapping_mul(b)),
        "*" => a.wrapping_mul(b),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "<<" => a << b.clamp(0, 63),
        ">>" => a >> b.clamp(0, 63),
        "&" => a & b,
        "^" => a ^ b,
        "|" => a | b,
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "&&" => (a != 0 && b != 0).into(),
        _ => (a != 0 || b != 0).into(),
    })
}

fn float_binary(a: f32, operator: &str, b: f32) -> f32 {
    match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        _ => a / b,
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Integer(number) => write!(f, "{number}"),
            Value::Float(number) => f.write_str(&format!("{number:?}").to_lowercase()),
            Value::Register(register) => write!(f, "{register}"),
            Value::Components(components) => write!(f, "{components}"),
            Value::Displaced(base, offset) => write!(f, "{base} + {offset}"),
            Value::Address(Some(base), offset) => write!(f, "[{base} + {offset}]"),
            Value::Address(None, offset) => write!(f, "[{offset}]"),
            Value::Word(name, _) => f.write_str(name),
        }
    }
}
