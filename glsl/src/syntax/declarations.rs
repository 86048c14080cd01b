//! Declarations of variables, structures and functions.

use mlang::Fault;
use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::{preceded, terminated};

use super::expressions::{assignment, conditional};
use super::statements::block;
use super::tree::*;
use super::{Cursor, Parsed, any_of, braced, bracketed, fail, identifier, list, nested, word};

const STORAGE: &[&str] = &["const", "attribute", "varying", "uniform"];
const PRECISIONS: &[&str] = &["lowp", "mediump", "highp"];
const DIRECTIONS: &[&str] = &["in", "out", "inout"];

pub fn item(input: Cursor<'_>) -> Parsed<'_, Item<'_>> {
    if ["in", "out", "layout"].contains(&input.peek().text) && !input.next().is_identifier() {
        let message = format!("GLSL ES 1.00 has no {} variables", input.peek().describe());
        return fail(
            Fault::new(input.peek().span, message)
                .remedy("declare an input `varying`, and write to `gl_FragColor`"),
        );
    }
    match declaration(input)? {
        (rest, Declaration::Prototype(prototype)) if !rest.is(";") => {
            block(rest).map(|(rest, body)| (rest, Item::Function(prototype, body)))
        }
        (rest, declaration) => Ok((word(";")(rest)?.0, Item::Declaration(declaration))),
    }
}

/// Tells a declaration from an expression, which may start with a constructor.
pub fn starts_declaration(input: Cursor) -> bool {
    [STORAGE, PRECISIONS, &["invariant", "precision", "struct"]]
        .iter()
        .any(|it| it.contains(&input.peek().text))
        || input.is_type_keyword() && !input.next().is("(")
        || input.is_identifier() && input.next().is_identifier() && !input.next().peek().starts_line
        || input.is_identifier() && input.next().is_identifier() && !input.next().next().is("(")
}

/// Without its `;`.
pub fn declaration(input: Cursor<'_>) -> Parsed<'_, Declaration<'_>> {
    if input.is("precision") {
        let (rest, ty) = specifier(input.next())?;
        return match ty.precision {
            Some(_) => Ok((rest, Declaration::Precision(ty))),
            None => input.next().expected("`lowp`, `mediump` or `highp`"),
        };
    }
    if input.is("invariant") && input.next().is_identifier() {
        return list(identifier).map(Declaration::Invariant).parse(input.next());
    }
    let (input, (invariant, storage, ty)) =
        (opt(word("invariant")), opt(any_of(STORAGE)), specifier).parse(input)?;
    if input.is_identifier() && input.next().is("(") {
        if let Some(qualifier) = invariant.or(storage) {
            return fail(Fault::new(
                qualifier.span,
                format!("a function's result cannot be `{}`", qualifier.text),
            ));
        }
        let (input, name) = input.take();
        let (input, parameters) = bracketed(input, parameter)?;
        return Ok((input, Declaration::Prototype(Prototype { result: ty, name, parameters })));
    }
    let (input, declarators) = if input.is(";") { (input, Vec::new()) } else { list(declarator)(input)? };
    Ok((input, Declaration::Variables(Variables { invariant, storage, ty, declarators })))
}

fn specifier(input: Cursor<'_>) -> Parsed<'_, Specifier<'_>> {
    let (input, precision) = opt(any_of(PRECISIONS)).parse(input)?;
    let (rest, name) = input.take();
    let (rest, definition) = match name.text {
        "struct" => nested(rest, structure).map(|(rest, it)| (rest, Some(Box::new(it))))?,
        _ if input.is_type_keyword() || input.is_identifier() => (rest, None),
        text if STORAGE.contains(&text) || DIRECTIONS.contains(&text) || text == "invariant" => {
            return fail(Fault::new(name.span, format!("`{text}` cannot stand here")).remedy(
                "the order is `invariant`, then storage such as `uniform`, then `in` or `out` for a parameter, then precision",
            ));
        }
        _ => return input.expected("a type"),
    };
    if rest.is("[") {
        let fault = Fault::new(rest.peek().span, "an array's length cannot follow its type");
        return fail(fault.remedy(format!("put it after the name, as in `{} a[3];`", name.text)));
    }
    Ok((rest, Specifier { precision, name, definition }))
}

fn structure(input: Cursor<'_>) -> Parsed<'_, Structure<'_>> {
    let (input, name) = opt(identifier).parse(input)?;
    let (input, members) =
        braced(input, |input| terminated((specifier, list(declarator)), word(";")).parse(input))?;
    Ok((input, Structure { name, members }))
}

fn length(input: Cursor<'_>) -> Parsed<'_, Option<Expression<'_>>> {
    if input.is("[") && input.next().is("]") {
        return input.next().expected("the array's length");
    }
    opt(preceded(word("["), cut(terminated(conditional, word("]"))))).parse(input)
}

fn declarator(input: Cursor<'_>) -> Parsed<'_, Declarator<'_>> {
    let (input, (name, length)) = (identifier, length).parse(input)?;
    if input.is("[") {
        return fail(
            Fault::new(input.peek().span, "an array has only one dimension")
                .remedy("index it as `a[row * COLUMNS + column]`"),
        );
    }
    if length.is_some() && input.is("=") {
        return fail(
            Fault::new(input.peek().span, "an array cannot have an initialiser")
                .remedy("store to each of its elements"),
        );
    }
    let (input, initialiser) = opt(preceded(word("="), cut(assignment))).parse(input)?;
    Ok((input, Declarator { name, length, initialiser }))
}

fn parameter(input: Cursor<'_>) -> Parsed<'_, Parameter<'_>> {
    let (input, (constant, direction, ty, name)) =
        (opt(word("const")), opt(any_of(DIRECTIONS)), specifier, opt(identifier)).parse(input)?;
    let (input, length) = length(input)?;
    Ok((input, Parameter { is_const: constant.is_some(), direction, ty, name, length }))
}
