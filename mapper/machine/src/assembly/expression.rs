//! Evaluates constant expressions straight from their text, and pastes `{…}` into lines.

use std::borrow::Cow;

use nom::bytes::complete::take_while1;
use nom::character::complete::{char, digit1, one_of};
use nom::combinator::{opt, recognize};
use nom::{IResult, Parser};

use super::scope::Scopes;
use super::source::is_name_character;
use super::value::Value;
use super::{Checked, MAX_NESTING};

/// Binary operators and how tightly they bind. Each comes before any operator that is its prefix.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("<<", 7), (">>", 7), ("==", 3), ("!=", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("|", 4), ("^", 5), ("&", 6), ("+", 8), ("-", 8), ("*", 9), ("/", 9), ("%", 9),
];

/// Keeps a macro that pastes its argument into itself from doubling without bound.
const LONGEST_PASTE: usize = 256;

pub fn evaluate(text: &str, scopes: &Scopes) -> Checked<Value> {
    match evaluate_prefix(text, scopes)? {
        (value, "") => Ok(value),
        (_, rest) => Err(format!("unexpected `{rest}`")),
    }
}

pub fn evaluate_integer(text: &str, scopes: &Scopes) -> Checked<i64> {
    evaluate(text, scopes)?.integer()
}

/// Evaluates the expression that starts `text`, and returns what follows it.
pub fn evaluate_prefix<'a>(text: &'a str, scopes: &Scopes) -> Checked<(Value, &'a str)> {
    let mut evaluator = Evaluator { rest: text.trim_start(), scopes, depth: 0, skipping: false };
    let value = evaluator.conditional()?;
    Ok((value, evaluator.rest))
}

/// Replaces each `{expression}` by its value.
pub fn paste<'a>(mut text: &'a str, scopes: &Scopes) -> Checked<Cow<'a, str>> {
    if !text.contains('{') {
        return Ok(text.into());
    }
    let mut pasted = String::new();
    while let Some((before, rest)) = text.split_once('{') {
        let (inside, after) = rest.split_once('}').ok_or("`{` has no `}`")?;
        let value = evaluate(inside, scopes)?.to_string();
        if value.len() > LONGEST_PASTE {
            return Err(format!("`{{{inside}}}` is longer than {LONGEST_PASTE} bytes"));
        }
        pasted.extend([before, &value]);
        text = after;
    }
    Ok((pasted + text).into())
}

struct Evaluator<'a, 's> {
    rest: &'a str,
    scopes: &'s Scopes,
    depth: usize,
    /// Set in the side of `?:`, `&&` or `||` that is not chosen, where only the syntax must be right.
    skipping: bool,
}

impl<'a> Evaluator<'a, '_> {
    fn conditional(&mut self) -> Checked<Value> {
        let condition = self.binary(1)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let holds = self.is_true(&condition)?;
        let yes = self.nested(!holds, Self::conditional)?;
        self.expect(":")?;
        let no = self.nested(holds, Self::conditional)?;
        Ok(if holds { yes } else { no })
    }

    fn binary(&mut self, loosest: u8) -> Checked<Value> {
        let mut left = self.unary()?;
        while let Some((operator, binding)) = self.next_operator().filter(|&(_, binding)| binding >= loosest)
        {
            self.eat(operator);
            let decided = matches!(operator, "&&" | "||") && self.is_true(&left)? == (operator == "||");
            let right = self.nested(decided, |this| this.binary(binding + 1))?;
            left = match decided {
                true => Value::Integer((operator == "||").into()),
                false => self.unless_skipping(left.binary(operator, &right))?,
            };
        }
        Ok(left)
    }

    fn next_operator(&self) -> Option<(&'static str, u8)> {
        let first = *self.rest.as_bytes().first()?;
        OPERATORS
            .iter()
            .copied()
            .find(|(operator, _)| operator.as_bytes()[0] == first && self.rest.starts_with(operator))
    }

    fn unary(&mut self) -> Checked<Value> {
        let first = self.rest.chars().next().ok_or("a value is missing")?;
        if matches!(first, '-' | '!' | '~' | '(' | '[' | '&') {
            self.advance(1);
        }
        let value = match first {
            '-' | '!' | '~' => self.nested(false, Self::unary)?.unary(first),
            '(' => Ok(self.enclosed(")")?),
            '[' => self.enclosed("]")?.address(),
            '&' => self.scopes.port_address(self.name()?),
            '0'..='9' => Ok(self.number()?),
            _ => return self.name_or_call(),
        };
        self.unless_skipping(value)
    }

    fn enclosed(&mut self, closing: &str) -> Checked<Value> {
        let value = self.nested(false, Self::conditional)?;
        self.expect(closing)?;
        Ok(value)
    }

    fn name_or_call(&mut self) -> Checked<Value> {
        let name = self.name()?;
        if !self.eat("(") {
            return Ok(self.scopes.value_of(name));
        }
        let mut arguments = vec![self.nested(false, Self::conditional)?];
        while self.eat(",") {
            arguments.push(self.nested(false, Self::conditional)?);
        }
        self.expect(")")?;
        self.unless_skipping(Value::call(name, &arguments))
    }

    fn name(&mut self) -> Checked<&'a str> {
        let (_, name) = name_characters(self.rest).map_err(|_| format!("unexpected `{}`", self.rest))?;
        self.advance(name.len());
        Ok(name)
    }

    fn number(&mut self) -> Checked<Value> {
        let text = match float_with_exponent(self.rest) {
            Ok((_, text)) => {
                self.advance(text.len());
                text
            }
            Err(_) => self.name()?,
        };
        let digits = text.replace('_', "");
        let integer =
            |digits, radix| u64::from_str_radix(digits, radix).ok().map(|n| Value::Integer(n as i64));
        let value = match digits.split_at_checked(2) {
            Some(("0x" | "0X", hex)) => integer(hex, 16),
            Some(("0b", binary)) => integer(binary, 2),
            _ if digits.contains(['.', 'e', 'E']) => digits.parse().ok().map(Value::Float),
            _ => integer(&digits, 10),
        };
        value.ok_or_else(|| format!("`{text}` is not a number that fits 64 bits"))
    }

    fn nested(&mut self, skip: bool, parse: impl FnOnce(&mut Self) -> Checked<Value>) -> Checked<Value> {
        if self.depth >= MAX_NESTING {
            return Err(format!("the expression nests more than {MAX_NESTING} deep"));
        }
        let outer = (self.depth, self.skipping);
        (self.depth, self.skipping) = (self.depth + 1, self.skipping || skip);
        let value = parse(self);
        (self.depth, self.skipping) = outer;
        value
    }

    fn is_true(&self, value: &Value) -> Checked<bool> {
        Ok(self.skipping || value.integer()? != 0)
    }

    fn unless_skipping(&self, value: Checked<Value>) -> Checked<Value> {
        if self.skipping { Ok(Value::Integer(0)) } else { value }
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    fn expect(&mut self, token: &str) -> Checked<()> {
        match (self.eat(token), self.rest) {
            (true, _) => Ok(()),
            (false, "") => Err(format!("`{token}` is missing")),
            (false, rest) => Err(format!("expected `{token}`, found `{rest}`")),
        }
    }
}

fn name_characters(text: &str) -> IResult<&str, &str> {
    take_while1(is_name_character).parse(text)
}

/// The one form of number that can hold a sign, and so cannot be read like a name.
fn float_with_exponent(text: &str) -> IResult<&str, &str> {
    recognize((digit1, opt((char('.'), digit1)), one_of("eE"), opt(one_of("+-")), digit1)).parse(text)
}
