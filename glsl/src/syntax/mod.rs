//! The parser. It reads tokens, decides by the next two, and so never backtracks.

mod declarations;
mod expressions;
mod statements;
pub mod tree;

use mlang::{Checked, Fault, Span};
use nom::error::{ErrorKind, ParseError};
use nom::{Finish, IResult};

use self::tree::{Item, Name};
use crate::limits;
use crate::tokens::{Kind, Token};
use crate::types::Type;

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "attribute", "const", "uniform", "varying", "break", "continue", "do", "for", "while", "if", "else", "in", "out",
    "inout", "true", "false", "lowp", "mediump", "highp", "precision", "invariant", "discard", "return", "struct",
];

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "asm", "class", "union", "enum", "typedef", "template", "this", "packed", "goto", "switch", "default", "inline",
    "noinline", "volatile", "public", "static", "extern", "external", "interface", "flat", "long", "short", "double",
    "half", "fixed", "unsigned", "superp", "input", "output", "hvec2", "hvec3", "hvec4", "dvec2", "dvec3", "dvec4",
    "fvec2", "fvec3", "fvec4", "sampler1D", "sampler3D", "sampler1DShadow", "sampler2DShadow", "sampler2DRect",
    "sampler3DRect", "sampler2DRectShadow", "sizeof", "cast", "namespace", "using",
];

/// A place among the tokens, with how many brackets and blocks are open there.
#[derive(Clone, Copy)]
struct Cursor<'s> {
    tokens: &'s [Token<'s>],
    position: usize,
    depth: usize,
}

/// A token that is not there is common and cheap. It becomes a message only if the parser gives up.
enum Stop<'s> {
    Expected { what: &'static str, is_literal: bool, at: Cursor<'s> },
    Fault(Box<Fault>),
}

type Parsed<'s, T> = IResult<Cursor<'s>, T, Stop<'s>>;

/// The last token is of the kind `End`.
pub fn parse<'s>(tokens: &'s [Token<'s>]) -> Checked<Vec<Item<'s>>> {
    let (mut input, mut items) = (Cursor { tokens, position: 0, depth: 0 }, Vec::new());
    while input.peek().kind != Kind::End {
        let (rest, item) = declarations::item(input).finish().map_err(Stop::into_fault)?;
        items.push(item);
        input = rest;
    }
    Ok(items)
}

impl<'s> Cursor<'s> {
    fn peek(self) -> &'s Token<'s> {
        &self.tokens[self.position]
    }

    fn next(self) -> Self {
        Self { position: (self.position + 1).min(self.tokens.len() - 1), ..self }
    }

    fn is(self, text: &str) -> bool {
        self.peek().text == text
    }

    fn take(self) -> (Self, Name<'s>) {
        (self.next(), Name { text: self.peek().text, span: self.peek().span })
    }

    fn previous_span(self) -> Span {
        self.tokens[self.position.saturating_sub(1)].span
    }

    fn is_type_keyword(self) -> bool {
        Type::from_keyword(self.peek().text).is_some()
    }

    fn is_identifier(self) -> bool {
        let Token { kind, text, .. } = self.peek();
        *kind == Kind::Name && !self.is_type_keyword() && !KEYWORDS.contains(text) && !RESERVED.contains(text)
    }

    fn expected<T>(self, what: &'static str) -> Parsed<'s, T> {
        Err(nom::Err::Error(Stop::Expected { what, is_literal: false, at: self }))
    }
}

fn fail<'s, T>(fault: Fault) -> Parsed<'s, T> {
    Err(nom::Err::Failure(Stop::Fault(Box::new(fault))))
}

/// A keyword or a symbol.
fn word<'s>(text: &'static str) -> impl Fn(Cursor<'s>) -> Parsed<'s, Name<'s>> {
    move |input| match input.is(text) {
        true => Ok(input.take()),
        false => Err(nom::Err::Error(Stop::Expected { what: text, is_literal: true, at: input })),
    }
}

fn any_of<'s>(words: &'static [&'static str]) -> impl Fn(Cursor<'s>) -> Parsed<'s, Name<'s>> {
    move |input| {
        if words.contains(&input.peek().text) { Ok(input.take()) } else { input.expected("a qualifier") }
    }
}

fn identifier(input: Cursor<'_>) -> Parsed<'_, Name<'_>> {
    if input.is_identifier() { Ok(input.take()) } else { input.expected("a name") }
}

/// One or more items, with commas between them.
fn list<'s, T>(item: impl Fn(Cursor<'s>) -> Parsed<'s, T>) -> impl Fn(Cursor<'s>) -> Parsed<'s, Vec<T>> {
    move |mut input| {
        let mut items = Vec::new();
        loop {
            let (rest, next) = item(input)?;
            items.push(next);
            if !rest.is(",") {
                return Ok((rest, items));
            }
            input = rest.next();
        }
    }
}

/// Items between round brackets. `(void)` has none.
fn bracketed<'s, T>(input: Cursor<'s>, item: impl Fn(Cursor<'s>) -> Parsed<'s, T>) -> Parsed<'s, Vec<T>> {
    let (input, _) = word("(")(input)?;
    let input = if input.is("void") && input.next().is(")") { input.next() } else { input };
    let (input, items) = if input.is(")") { (input, Vec::new()) } else { list(item)(input)? };
    if input.is(")") { Ok((input.next(), items)) } else { input.expected("`,` or `)`") }
}

/// Items between braces.
fn braced<'s, T>(input: Cursor<'s>, item: impl Fn(Cursor<'s>) -> Parsed<'s, T>) -> Parsed<'s, Vec<T>> {
    let ((mut input, open), mut items) = (word("{")(input)?, Vec::new());
    while !input.is("}") {
        if input.peek().kind == Kind::End {
            return fail(Fault::new(open.span, "this `{` has no `}`"));
        }
        let (rest, next) = item(input)?;
        items.push(next);
        input = rest;
    }
    Ok((input.next(), items))
}

fn nested<'s, T>(input: Cursor<'s>, inner: impl FnOnce(Cursor<'s>) -> Parsed<'s, T>) -> Parsed<'s, T> {
    if input.depth >= limits::NESTING {
        return fail(limits::too_deep(input.peek().span, limits::NESTING));
    }
    let (rest, found) = inner(Cursor { depth: input.depth + 1, ..input })?;
    Ok((Cursor { depth: input.depth, ..rest }, found))
}

impl<'s> ParseError<Cursor<'s>> for Stop<'s> {
    fn from_error_kind(at: Cursor<'s>, _: ErrorKind) -> Self {
        Stop::Expected { what: "something else", is_literal: false, at }
    }

    fn append(_: Cursor<'s>, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl Stop<'_> {
    fn into_fault(self) -> Fault {
        let (what, at) = match self {
            Stop::Fault(fault) => return *fault,
            Stop::Expected { what, is_literal: true, at } => (format!("`{what}`"), at),
            Stop::Expected { what, at, .. } => (what.into(), at),
        };
        let found = at.peek();
        let fault = |message: String| Fault::new(found.span, message);
        let unexpected = fault(format!("expected {what}, found {}", found.describe()));
        match (found.kind, found.text) {
            (Kind::BadNumber, text) => fault(format!("`{text}` is no number")).remedy(match text.as_bytes() {
                [.., b'0'..=b'9' | b'.', b'f' | b'F' | b'u' | b'U'] => "GLSL ES 1.00 has no suffixes: write `1.0` or `1`",
                _ => "write an `int` of up to 32 bits as `12`, `014` or `0xC`, and a `float` as `1.5` or `15e-1`",
            }),
            (_, "switch") => fault("GLSL ES 1.00 has no `switch`".into()).remedy("use `if` and `else if`"),
            (_, text) if RESERVED.contains(&text) => {
                fault(format!("`{text}` is a reserved word")).remedy("GLSL ES 1.00 has no such feature, and no name can be this word")
            }
            (_, "\\") => fault("GLSL ES 1.00 cannot continue a line".into()).remedy("leave the `\\` out"),
            (_, "#") => unexpected.remedy("a directive stands on a line of its own, and macros have no `#` or `##`"),
            (Kind::Symbol, text) if !text.is_ascii() => unexpected.remedy("outside comments, a shader holds only ASCII"),
            // The line above is the one to mend.
            _ if what == "`;`" && found.starts_line => {
                let end = at.previous_span();
                Fault { span: Span { start: end.end, ..end }, ..unexpected }.remedy("end the statement with `;`")
            }
            _ => unexpected,
        }
    }
}
