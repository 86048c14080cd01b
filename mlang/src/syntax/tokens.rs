//! Words, numbers, punctuation and comments.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{anychar, char, one_of, satisfy};
use nom::combinator::{eof, opt, recognize};
use nom::multi::many0_count;

use super::tree::Node;
use super::{Grammar, Parsed, mismatch, refuse};
use crate::Span;
use crate::diagnostic::Fault;

/// `input`, `param`, `output`, `state`, `kernel` and `import` are missing: they are keywords only where they
/// start a declaration, which leaves these everyday words free as names.
const KEYWORDS: [&str; 14] = [
    "break", "const", "else", "false", "fn", "for", "if", "in", "let", "return", "true", "var", "where",
    "while",
];

/// Longest first.
const COMPOUND_MARKS: [&str; 20] = [
    "<<=", ">>=", "..=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=",
    "|=", "^=", "..",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Name,
    Keyword,
    Number,
    Quoted,
    /// Punctuation, or any character that starts no other token.
    Mark,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    pub fn describe(&self) -> String {
        const LONGEST_SHOWN: usize = 40;
        let shown: String = self.text.chars().take(LONGEST_SHOWN).collect();
        match (self.class, self.text.chars().next()) {
            (_, None) => "the end of the text".into(),
            (Class::Keyword, _) => format!("the keyword `{shown}`"),
            (Class::Quoted, _) => "quoted text".into(),
            (Class::Mark, Some(mark)) if !mark.is_ascii_graphic() => {
                format!("the character `{}` (U+{:04X})", mark.escape_debug(), u32::from(mark))
            }
            _ => format!("`{shown}`"),
        }
    }

    /// The value of a number token.
    pub fn literal(&self) -> Result<Node, Fault> {
        let digits = self.text.replace('_', "");
        let hexadecimal = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        let (body, radix) = hexadecimal.map_or((digits.as_str(), 10), |body| (body, 16));
        if !body.is_empty() && body.chars().all(|digit| digit.is_digit(radix)) {
            return i64::from_str_radix(body, radix).map(Node::Int).map_err(|_| {
                Fault::new(self.span, format!("this integer is above the greatest one, {}", i64::MAX))
                    .remedy("for an f32, write it with a point or an exponent")
            });
        }
        digits.parse().map(Node::F32).map_err(|_| {
            Fault::new(self.span, format!("{} is not a number", self.describe()))
                .remedy("numbers look like 12, 0xFF, 1_000, 0.5 and 1e-3")
        })
    }
}

fn word(input: &str) -> Parsed<'_, &str> {
    let first = satisfy(|character| character == '_' || unicode_ident::is_xid_start(character));
    recognize((first, take_while(unicode_ident::is_xid_continue))).parse(input)
}

fn digits(input: &str) -> Parsed<'_, &str> {
    let first = satisfy(|character| character.is_ascii_digit());
    recognize((first, take_while(|character: char| character.is_ascii_digit() || character == '_')))
        .parse(input)
}

/// Letters that follow a number are part of it, so that `0xFF` is one token and `12px` one mistake.
fn number(input: &str) -> Parsed<'_, &str> {
    let exponent = (one_of("eE"), opt(one_of("+-")), digits);
    recognize((digits, opt((char('.'), digits)), opt(exponent), take_while(unicode_ident::is_xid_continue)))
        .parse(input)
}

fn quoted(input: &str) -> Parsed<'_, &str> {
    recognize((char('"'), take_till(|character| matches!(character, '"' | '\n')), char('"'))).parse(input)
}

fn mark(input: &str) -> Parsed<'_, &str> {
    let may_be_compound = input.as_bytes().get(1).is_some_and(|second| b"<>.=&|".contains(second));
    match COMPOUND_MARKS.iter().find(|mark| may_be_compound && input.starts_with(**mark)) {
        Some(mark) => tag(*mark).parse(input),
        None => recognize(anychar).parse(input),
    }
}

impl Grammar {
    /// White space and comments.
    pub(super) fn blank<'a>(&self, input: &'a str) -> Parsed<'a, usize> {
        let space = take_while1(|character: char| character.is_whitespace() || character == '\u{feff}');
        let line_comment = recognize((tag("//"), take_till(|character| character == '\n')));
        many0_count(alt((space, line_comment, |input| self.block_comment(input)))).parse(input)
    }

    fn block_comment<'a>(&self, input: &'a str) -> Parsed<'a, &'a str> {
        let Some(inside) = input.strip_prefix("/*") else { return mismatch() };
        let closed: Parsed<_> = recognize((take_until("*/"), tag("*/"))).parse(inside);
        closed.or_else(|_| refuse(Fault::new(self.span(input, inside), "this comment has no closing `*/`")))
    }

    /// The next token. There always is one, though it may be the end.
    pub(super) fn token<'a>(&self, input: &'a str) -> Parsed<'a, Token<'a>> {
        let (start, _) = self.blank(input)?;
        let (rest, (class, text)) = alt((
            word.map(|text| (if KEYWORDS.contains(&text) { Class::Keyword } else { Class::Name }, text)),
            number.map(|text| (Class::Number, text)),
            quoted.map(|text| (Class::Quoted, text)),
            mark.map(|text| (Class::Mark, text)),
            eof.map(|text| (Class::End, text)),
        ))
        .parse(start)?;
        Ok((rest, Token { class, text, span: self.span(start, rest) }))
    }
}
