//! Splits text into tokens. Only an open comment is a mistake here, since the preprocessor may yet drop any other.

use mlang::{Checked, Fault, Span};
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{anychar, char, digit0, digit1, one_of, satisfy};
use nom::combinator::{opt, recognize};
use nom::{IResult, Parser};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Name,
    Int(i32),
    Float(f32),
    /// Starts as a number does, but is none.
    BadNumber,
    /// An operator, a bracket, or a character that the language lacks.
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub span: Span,
    pub starts_line: bool,
}

impl Token<'_> {
    /// What a message calls it.
    pub fn describe(&self) -> String {
        match self.kind {
            Kind::End => self.text.into(),
            _ if self.text.chars().any(|it| !it.is_ascii_graphic()) => {
                format!("`{}`", self.text.escape_default())
            }
            _ => format!("`{}`", self.text),
        }
    }

    /// Stands for the end of `what`, just after this token.
    pub fn end_of(&self, what: &'static str) -> Token<'static> {
        Token {
            kind: Kind::End,
            text: what,
            span: Span { start: self.span.end, ..self.span },
            starts_line: true,
        }
    }
}

/// The least span that holds both, or the first if they are in different files.
pub fn join(first: Span, second: Span) -> Span {
    match first.file == second.file {
        true => {
            Span { file: first.file, start: first.start.min(second.start), end: first.end.max(second.end) }
        }
        false => first,
    }
}

const LONG_SYMBOLS: [&str; 21] = [
    "<<=", ">>=", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=",
];

type Lexed<'s, T> = IResult<&'s str, T, ()>;

pub fn split(file: u32, text: &str) -> Checked<Vec<Token<'_>>> {
    let (mut tokens, mut rest, mut starts_line) = (Vec::new(), text, true);
    let span = |from: &str, length: usize| {
        let start = text.len() - from.len();
        Span { file, start: start as u32, end: (start + length) as u32 }
    };
    loop {
        if let Ok((after, blank)) = blank(rest) {
            // A comment counts as one space, even if it holds the ends of lines.
            starts_line |= !blank.starts_with('/') && blank.contains('\n');
            rest = after;
        } else if rest.starts_with("/*") {
            return Err(Fault::new(span(rest, 2), "this comment has no end").remedy("close it with `*/`"));
        } else if let Ok((after, (kind, text))) = token(rest) {
            tokens.push(Token { kind, text, span: span(rest, text.len()), starts_line });
            (rest, starts_line) = (after, false);
        } else {
            return Ok(tokens);
        }
    }
}

fn blank(text: &str) -> Lexed<'_, &str> {
    alt((
        take_while1(|it| matches!(it, ' ' | '\t' | '\n' | '\x0b' | '\x0c')),
        recognize((tag("//"), take_till(|it| it == '\n'))),
        recognize((tag("/*"), take_until("*/"), tag("*/"))),
    ))
    .parse(text)
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn token(text: &str) -> Lexed<'_, (Kind, &str)> {
    let name = recognize((satisfy(|it| is_in_name(it) && !it.is_ascii_digit()), take_while(is_in_name)));
    alt((
        name.map(|name| (Kind::Name, name)),
        number.map(|text| (value_of(text), text)),
        symbol.map(|it| (Kind::Symbol, it)),
    ))
    .parse(text)
}

fn symbol(text: &str) -> Lexed<'_, &str> {
    match LONG_SYMBOLS.iter().find(|&symbol| text.starts_with(symbol)) {
        Some(&long) => tag(long).parse(text),
        None => recognize(anychar).parse(text),
    }
}

/// With any letters that follow, so that `1.0f` is one mistake.
fn number(text: &str) -> Lexed<'_, &str> {
    let digits = alt((recognize((digit1, opt((char('.'), digit0)))), recognize((char('.'), digit1))));
    let exponent = (one_of("eE"), opt(one_of("+-")), digit1);
    recognize((digits, opt(exponent), take_while(is_in_name))).parse(text)
}

fn value_of(number: &str) -> Kind {
    let (digits, radix) = match number.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&number[2..], 16),
        _ if number.contains(['.', 'e', 'E']) => return number.parse().map_or(Kind::BadNumber, Kind::Float),
        [b'0', ..] => (number, 8),
        _ => (number, 10),
    };
    u32::from_str_radix(digits, radix).map_or(Kind::BadNumber, |bits| Kind::Int(bits as i32))
}
