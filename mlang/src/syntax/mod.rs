//! The parser: text to syntax tree.

mod expressions;
mod habits;
mod statements;
mod tokens;
pub mod tree;

use std::cell::Cell;

use nom::combinator::{eof, opt, verify};
use nom::error::{ErrorKind, ParseError};
use nom::{IResult, Parser};

use crate::diagnostic::{Checked, Fault};
use crate::{Span, limits};
use habits::habit;
use tokens::{Class, Token};
use tree::{Expression, Item, Name};

/// Parses a whole file.
pub fn parse_file(file: u32, text: &str) -> Checked<Vec<Item>> {
    let grammar = Grammar::new(file, text);
    grammar.whole(text, nom::multi::many0(|input| grammar.item(input)), "a declaration or a statement")
}

/// Parses a text that is one expression.
pub fn parse_expression(file: u32, text: &str) -> Checked<Expression> {
    let grammar = Grammar::new(file, text);
    grammar.whole(text, |input| grammar.expression(input), "the end of the value")
}

/// `None` says only that a rule does not start here, so that another may be tried.
#[derive(Debug)]
struct SyntaxError(Option<Box<Fault>>);

impl ParseError<&str> for SyntaxError {
    fn from_error_kind(_: &str, _: ErrorKind) -> Self {
        Self(None)
    }

    fn append(_: &str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

type Parsed<'a, T> = IResult<&'a str, T, SyntaxError>;

fn mismatch<'a, T>() -> Parsed<'a, T> {
    Err(nom::Err::Error(SyntaxError(None)))
}

fn refuse<'a, T>(fault: Fault) -> Parsed<'a, T> {
    Err(nom::Err::Failure(SyntaxError(Some(Box::new(fault)))))
}

/// The rules of the grammar are its methods. Each takes the text that remains.
struct Grammar {
    file: u32,
    length: usize,
    depth: Cell<usize>,
}

impl Grammar {
    fn new(file: u32, text: &str) -> Self {
        Self { file, length: text.len(), depth: Cell::new(0) }
    }

    fn whole<'a, T>(
        &self,
        text: &'a str,
        mut rule: impl Parser<&'a str, Output = T, Error = SyntaxError>,
        expected: &str,
    ) -> Checked<T> {
        let end = |input| self.require(input, expected, (|input| self.blank(input), eof));
        match rule.parse(text).and_then(|(rest, tree)| end(rest).map(|_| tree)) {
            Ok(tree) => Ok(tree),
            Err(nom::Err::Failure(SyntaxError(Some(fault)))) => Err(*fault),
            Err(_) => Err(Fault::new(self.span(text, text), "this is not M")),
        }
    }

    /// From where `from` starts to where `to` starts.
    fn span(&self, from: &str, to: &str) -> Span {
        let offset = |rest: &str| (self.length - rest.len()) as u32;
        Span { file: self.file, start: offset(from), end: offset(to) }
    }

    /// Matches one keyword or punctuation mark.
    fn symbol<'a>(&self, text: &'static str) -> impl Parser<&'a str, Output = Span, Error = SyntaxError> {
        verify(|input| self.token(input), move |token: &Token| token.text == text).map(|token| token.span)
    }

    fn accept<'a>(&self, input: &'a str, text: &'static str) -> Parsed<'a, bool> {
        opt(self.symbol(text)).map(|found| found.is_some()).parse(input)
    }

    fn expect<'a>(&self, input: &'a str, text: &'static str) -> Parsed<'a, Span> {
        match self.symbol(text).parse(input) {
            Err(nom::Err::Error(_)) => self.unexpected(input, &format!("`{text}`")),
            other => other,
        }
    }

    /// Runs a rule that has no alternative.
    fn require<'a, T>(
        &self,
        input: &'a str,
        expected: &str,
        mut rule: impl Parser<&'a str, Output = T, Error = SyntaxError>,
    ) -> Parsed<'a, T> {
        match rule.parse(input) {
            Err(nom::Err::Error(_)) => self.unexpected(input, expected),
            other => other,
        }
    }

    fn unexpected<'a, T>(&self, input: &'a str, expected: &str) -> Parsed<'a, T> {
        let (after, token) = self.token(input)?;
        let here = self.span(input, input);
        let gap = &input[..(token.span.start - here.start) as usize];
        // A forgotten semicolon belongs to the line that lacks it, not to the next one.
        let ends_line = token.class == Class::End || expected == "`;`" && gap.contains('\n');
        let span = if ends_line { here } else { token.span };
        let fault = Fault::new(span, format!("expected {expected}, found {}", token.describe()));
        refuse(fault.prefer(habit(expected, gap, token.text, after)))
    }

    fn name<'a>(&self, input: &'a str) -> Parsed<'a, Name> {
        verify(|input| self.token(input), |token: &Token| token.class == Class::Name)
            .map(|token| Name { text: token.text.into(), span: token.span })
            .parse(input)
    }

    fn require_name<'a>(&self, input: &'a str) -> Parsed<'a, Name> {
        self.require(input, "a name", |input| self.name(input))
    }

    /// Runs `rule` inside the bracket at `bracket`.
    fn nested<'a, T>(&self, bracket: Span, rule: impl FnOnce() -> Parsed<'a, T>) -> Parsed<'a, T> {
        if self.depth.get() == limits::NESTING {
            return refuse(Fault::too_deep(bracket));
        }
        self.depth.set(self.depth.get() + 1);
        let parsed = rule();
        self.depth.set(self.depth.get() - 1);
        parsed
    }

    /// Items separated by commas, perhaps with a last comma, and then `close`.
    fn list<'a, T>(
        &self,
        mut input: &'a str,
        close: &'static str,
        item: impl Fn(&'a str) -> Parsed<'a, T>,
    ) -> Parsed<'a, Vec<T>> {
        let mut items = Vec::new();
        loop {
            if let (rest, true) = self.accept(input, close)? {
                return Ok((rest, items));
            }
            let (rest, next) = item(input)?;
            items.push(next);
            input = self.separator(rest, close)?.0;
        }
    }

    /// A comma, or nothing before `close`.
    fn separator<'a>(&self, input: &'a str, close: &'static str) -> Parsed<'a, ()> {
        match self.token(input)? {
            (rest, Token { text: ",", .. }) => Ok((rest, ())),
            (_, token) if token.text == close => Ok((input, ())),
            _ => self.unexpected(input, &format!("`,` or `{close}`")),
        }
    }
}
