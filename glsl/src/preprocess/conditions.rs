//! The integer expressions of `#if` and `#line`.

use mlang::{Checked, Fault};

use super::Line;
use super::macros::Macros;
use crate::limits;
use crate::tokens::{Kind, Token};

/// From those that bind least to those that bind most.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub fn holds<'s>(macros: &mut Macros<'s>, line: &mut Line<'_, 's>) -> Checked<bool> {
    let mut tokens = Vec::new();
    while !line.rest.is_empty() {
        let token = line.take();
        if token.text != "defined" {
            tokens.push(token);
            continue;
        }
        let is_bracketed = line.eat("(");
        let name = line.name("a macro's name")?;
        if is_bracketed {
            line.expect(")")?;
        }
        tokens.push(Token { kind: Kind::Int(macros.is_defined(name.text).into()), ..token });
    }
    let tokens = macros.expand(&tokens)?;
    let line = &mut Line { rest: &tokens, end: line.end };
    let value = integer(line)?;
    line.finish().map(|()| value != 0)
}

pub fn integer(line: &mut Line) -> Checked<i32> {
    binary(line, 0, true, 0)
}

/// Where `&&` or `||` has decided, the value no longer `counts`, and an unknown name is no mistake.
fn binary(line: &mut Line, least: usize, counts: bool, depth: usize) -> Checked<i32> {
    let mut left = operand(line, counts, depth)?;
    while let Some(level) = (least..LEVELS.len()).find(|&level| LEVELS[level].contains(&line.peek().text)) {
        let operator = line.take();
        let counts = counts && !matches!((operator.text, left != 0), ("||", true) | ("&&", false));
        let right = binary(line, level + 1, counts, depth + 1)?;
        left = match operator.text {
            "||" => (left != 0 || right != 0).into(),
            "&&" => (left != 0 && right != 0).into(),
            "|" => left | right,
            "^" => left ^ right,
            "&" => left & right,
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<" => (left < right).into(),
            ">" => (left > right).into(),
            "<=" => (left <= right).into(),
            ">=" => (left >= right).into(),
            "<<" => left.wrapping_shl(right as u32),
            ">>" => left.wrapping_shr(right as u32),
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            _ if right == 0 && counts => return Err(Fault::new(operator.span, "this divides by zero")),
            _ if right == 0 => 0,
            "/" => left.wrapping_div(right),
            _ => left.wrapping_rem(right),
        };
    }
    Ok(left)
}

fn operand(line: &mut Line, counts: bool, depth: usize) -> Checked<i32> {
    let (token, unexpected) = (line.peek(), Line { rest: line.rest, end: line.end });
    if depth >= limits::NESTING {
        return Err(limits::too_deep(token.span, limits::NESTING));
    }
    line.take();
    match (token.kind, token.text) {
        (Kind::Int(value), _) => Ok(value),
        (Kind::Name, name) if counts => Err(Fault::new(token.span, format!("`{name}` is no macro"))
            .remedy(format!("in GLSL ES it does not count as 0; test it with `defined({name})`"))),
        (Kind::Name, _) => Ok(0),
        (_, "(") => {
            let value = binary(line, 0, counts, depth + 1)?;
            line.expect(")").map(|()| value)
        }
        (_, "+") => operand(line, counts, depth + 1),
        (_, "-") => operand(line, counts, depth + 1).map(i32::wrapping_neg),
        (_, "~") => operand(line, counts, depth + 1).map(|value| !value),
        (_, "!") => operand(line, counts, depth + 1).map(|value| (value == 0).into()),
        _ => Err(unexpected.unexpected("an integer")),
    }
}
