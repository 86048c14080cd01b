//! Expressions, by precedence climbing. The operators that the language only reserves are parsed, and refused later.

use mlang::Fault;
use nom::Parser;
use nom::sequence::{delimited, preceded};

use super::tree::{Expression, Node};
use super::{Cursor, Parsed, bracketed, fail, identifier, nested, word};
use crate::limits;
use crate::tokens::{Kind, join};

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 0,
        "^^" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

/// The expression of the tokens from `start` up to `rest`.
fn finish<'s>(start: Cursor<'s>, rest: Cursor<'s>, node: Node<'s>) -> Parsed<'s, Expression<'s>> {
    let height = 1 + match &node {
        Node::Bool(_) | Node::Int(_) | Node::Float(_) | Node::Name(_) => 0,
        Node::Call(_, arguments) => arguments.iter().map(|it| it.height).max().unwrap_or(0),
        Node::Select(a, _) | Node::Prefix(_, a) | Node::Postfix(_, a) => a.height,
        Node::Index(a, b) | Node::Binary(_, a, b) => a.height.max(b.height),
        Node::Choice(a, b, c) => a.height.max(b.height).max(c.height),
    };
    if height > limits::NESTING {
        return fail(limits::too_deep(rest.previous_span(), limits::NESTING));
    }
    Ok((
        rest,
        Expression { node: Box::new(node), span: join(start.peek().span, rest.previous_span()), height },
    ))
}

pub fn expression(start: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    let (mut input, mut left) = assignment(start)?;
    while input.is(",") {
        let (rest, (comma, right)) = (word(","), assignment).parse(input)?;
        (input, left) = finish(start, rest, Node::Binary(comma, left, right))?;
    }
    Ok((input, left))
}

pub fn assignment(start: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    let (input, target) = conditional(start)?;
    let (rest, operator) = input.take();
    if !operator.text.ends_with('=') {
        return Ok((input, target));
    }
    let (rest, value) = nested(rest, assignment)?;
    finish(start, rest, Node::Binary(operator, target, value))
}

pub fn conditional(start: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    let (input, test) = binary(start, 0)?;
    if !input.is("?") {
        return Ok((input, test));
    }
    let arms = |input| (expression, preceded(word(":"), assignment)).parse(input);
    let (rest, (then, otherwise)) = nested(input.next(), arms)?;
    finish(start, rest, Node::Choice(test, then, otherwise))
}

fn binary(start: Cursor<'_>, least: u8) -> Parsed<'_, Expression<'_>> {
    let (mut input, mut left) = nested(start, prefixed)?;
    while let Some(level) = precedence(input.peek().text).filter(|&level| level >= least) {
        let (rest, operator) = input.take();
        let (rest, right) = binary(rest, level + 1)?;
        (input, left) = finish(start, rest, Node::Binary(operator, left, right))?;
    }
    Ok((input, left))
}

fn prefixed(start: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    let (rest, operator) = start.take();
    if !matches!(operator.text, "+" | "-" | "!" | "~" | "++" | "--") {
        return suffixed(start);
    }
    let (rest, operand) = nested(rest, prefixed)?;
    finish(start, rest, Node::Prefix(operator, operand))
}

fn suffixed(start: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    let (mut input, mut base) = primary(start)?;
    loop {
        let (rest, symbol) = input.take();
        let (rest, node) = match symbol.text {
            "[" => delimited(word("["), expression, word("]"))
                .parse(input)
                .map(|(rest, it)| (rest, Node::Index(base, it)))?,
            "." if rest.is("length") && rest.next().is("(") => {
                let fault = Fault::new(rest.peek().span, "GLSL ES 1.00 has no `.length()`");
                return fail(
                    fault.remedy("keep an array's length in a `const int`; a vector's is `length(v)`"),
                );
            }
            "." => identifier(rest).map(|(rest, field)| (rest, Node::Select(base, field)))?,
            "++" | "--" => (rest, Node::Postfix(symbol, base)),
            _ => return Ok((input, base)),
        };
        (input, base) = finish(start, rest, node)?;
    }
}

fn primary(start: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    let (rest, name) = start.take();
    let node = match (start.peek().kind, name.text) {
        (Kind::Int(value), _) => Node::Int(value),
        (Kind::Float(value), _) => Node::Float(value),
        (_, "true" | "false") => Node::Bool(name.text == "true"),
        (_, "(") => return delimited(word("("), expression, word(")")).parse(start),
        _ if start.is_type_keyword() || start.is_identifier() && rest.is("(") => {
            let (rest, arguments) = bracketed(rest, assignment)?;
            return finish(start, rest, Node::Call(name, arguments));
        }
        _ if start.is_identifier() => Node::Name(name),
        _ => return start.expected("an expression"),
    };
    finish(start, rest, node)
}
