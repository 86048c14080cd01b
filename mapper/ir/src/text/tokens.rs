//! One line of the text form, as words and marks, and the small parts that they spell.

use std::fmt::Display;
use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{none_of, one_of, space0};
use nom::combinator::{not, recognize};
use nom::multi::many1_count;
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::{Kind, Literal, Range, Side, Size, Spread, Type};

pub type Parsed<T> = Result<T, String>;

/// What is left of a line.
pub struct Tokens<'a>(pub &'a str);

fn token(input: &str) -> IResult<&str, &str> {
    let word = many1_count(preceded(not(tag("..")), none_of("()[]{}<>,:;=@ ")));
    preceded(space0, alt((tag(".."), recognize(one_of("()[]{}<>,:;=@")), recognize(word)))).parse(input)
}

/// The one of `choices` that prints as `word`.
pub fn named<T: Display>(word: &str, choices: impl IntoIterator<Item = T>) -> Parsed<T> {
    choices.into_iter().find(|choice| choice.to_string() == word).ok_or_else(|| unexpected(word))
}

pub fn unexpected(word: &str) -> String {
    if word.is_empty() { "the line ends too soon".into() } else { format!("unexpected `{word}`") }
}

impl<'a> Tokens<'a> {
    /// Empty at the end of the line.
    pub fn peek(&self) -> &'a str {
        token(self.0).map_or("", |(_, token)| token)
    }

    pub fn take(&mut self) -> &'a str {
        let (rest, token) = token(self.0).unwrap_or_default();
        self.0 = rest;
        token
    }

    pub fn accept(&mut self, word: &str) -> bool {
        self.peek() == word && self.take() == word
    }

    /// Takes each word of `words`.
    pub fn expect(&mut self, words: &str) -> Parsed<()> {
        let mut each = words.split(' ');
        each.try_for_each(|word| if self.accept(word) { Ok(()) } else { Err(unexpected(self.peek())) })
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        let word = self.take();
        word.parse().map_err(|_| unexpected(word))
    }

    /// Items between commas, up to and with `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The text before the next colon, which is taken too.
    pub fn label(&mut self) -> Parsed<&'a str> {
        let (label, rest) = self.0.split_once(':').ok_or("a `:` is missing")?;
        self.0 = rest;
        Ok(label.trim())
    }

    pub fn literal(&mut self) -> Parsed<Literal> {
        let word = self.take();
        let literal = word.parse().map(Literal::Int).ok().or(word.parse().map(Literal::Bool).ok());
        literal.or(word.parse().map(Literal::float).ok()).ok_or_else(|| unexpected(word))
    }

    pub fn literals(&mut self) -> Parsed<Vec<Literal>> {
        self.expect("[")?;
        self.list("]", Self::literal)
    }

    pub fn side(&mut self) -> Parsed<Side> {
        let word = self.take();
        if let Some((side, channels)) = word.split_once('*') {
            return Ok(Side { channels: Tokens(channels).number()?, ..Tokens(side).side()? });
        }
        let numbers = word.split(['~', '#']).map(|number| Tokens(number).number());
        match numbers.collect::<Parsed<Vec<_>>>()?[..] {
            [length] => Ok(Side::known(length)),
            [least, greatest, number] => Ok(Side::open(number, least, greatest)),
            _ => Err(unexpected(word)),
        }
    }

    pub fn size(&mut self) -> Parsed<Size> {
        let (width, height) = self.take().split_once('x').ok_or("the size is not WIDTHxHEIGHT")?;
        Ok(Size([Tokens(width).side()?, Tokens(height).side()?]))
    }

    /// An image has the `usual` size unless the text gives another.
    pub fn ty(&mut self, usual: Size) -> Parsed<Type> {
        if self.accept("image") {
            self.expect("<")?;
            let pixel = self.ty(usual)?;
            let size = if self.accept(",") { self.size()? } else { usual };
            return self.expect(">").map(|()| pixel.with_spread(Spread::Image(size)));
        }
        if self.accept("[") {
            let mut array = self.ty(usual)?;
            self.expect(";")?;
            array.shape.insert(0, self.number()?);
            return self.expect("]").map(|()| array);
        }
        named(self.take(), [Kind::Bool, Kind::Int, Kind::Float]).map(Type::scalar)
    }

    pub fn range(&mut self) -> Parsed<Range> {
        if self.accept("any") {
            return Ok(Range::FULL);
        }
        let min = self.number()?;
        self.expect(".. =")?;
        Ok(Range::new(min, self.number()?))
    }
}
