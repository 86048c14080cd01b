//! Statements.

use nom::Parser;
use nom::combinator::{cond, cut, opt};
use nom::sequence::{delimited, preceded, terminated};

use super::declarations::{declaration, starts_declaration};
use super::expressions::expression;
use super::tree::*;
use super::{Cursor, Parsed, braced, nested, word};

pub fn block(input: Cursor<'_>) -> Parsed<'_, Vec<Statement<'_>>> {
    braced(input, statement)
}

fn statement(input: Cursor<'_>) -> Parsed<'_, Statement<'_>> {
    nested(input, |input| {
        let (rest, keyword) = input.take();
        match keyword.text {
            "{" => block.map(Statement::Block).parse(input),
            "if" => (test, inner, opt(preceded(word("else"), cut(inner))))
                .map(|(test, then, otherwise)| Statement::If(test, then, otherwise))
                .parse(rest),
            "while" => {
                let (rest, (condition, body)) =
                    (delimited(word("("), condition, word(")")), statement).parse(rest)?;
                let looped = Loop { keyword, start: None, condition: Some(condition), step: None, body };
                Ok((rest, Statement::Loop(Box::new(looped))))
            }
            "for" => for_loop(rest, keyword),
            "do" => (inner, delimited(word("while"), test, word(";")))
                .map(|(body, test)| Statement::DoWhile(keyword, body, test))
                .parse(rest),
            "break" | "continue" | "discard" | "return" => {
                let has_value = keyword.text == "return" && !rest.is(";");
                terminated(cond(has_value, expression), word(";"))
                    .map(|it| Statement::Jump(keyword, it))
                    .parse(rest)
            }
            _ => simple(input),
        }
    })
}

fn inner(input: Cursor<'_>) -> Parsed<'_, Box<Statement<'_>>> {
    statement.map(Box::new).parse(input)
}

fn simple(input: Cursor<'_>) -> Parsed<'_, Statement<'_>> {
    let (input, statement) = match input.is(";") {
        true => (input, Statement::Block(Vec::new())),
        false if starts_declaration(input) => {
            declaration.map(Box::new).map(Statement::Declaration).parse(input)?
        }
        false => expression.map(Statement::Expression).parse(input)?,
    };
    Ok((word(";")(input)?.0, statement))
}

fn test(input: Cursor<'_>) -> Parsed<'_, Expression<'_>> {
    delimited(word("("), expression, word(")")).parse(input)
}

fn condition(input: Cursor<'_>) -> Parsed<'_, Condition<'_>> {
    if !starts_declaration(input) {
        return expression.map(Condition::Expression).parse(input);
    }
    match declaration(input)? {
        (rest, Declaration::Variables(it))
            if matches!(it.declarators[..], [Declarator { initialiser: Some(_), .. }]) =>
        {
            Ok((rest, Condition::Declaration(Box::new(it))))
        }
        _ => input.expected("a condition, or one variable with its value"),
    }
}

fn for_loop<'s>(input: Cursor<'s>, keyword: Name<'s>) -> Parsed<'s, Statement<'s>> {
    let (input, start) = preceded(word("("), simple).parse(input)?;
    let (input, condition) = terminated(cond(!input.is(";"), condition), word(";")).parse(input)?;
    let (input, step) = terminated(cond(!input.is(")"), expression), word(")")).parse(input)?;
    let (input, body) = statement(input)?;
    Ok((input, Statement::Loop(Box::new(Loop { keyword, start: Some(start), condition, step, body }))))
}
