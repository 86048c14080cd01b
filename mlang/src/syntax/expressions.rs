//! The grammar of expressions.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;

use super::tokens::{Class, Token};
use super::tree::{Expression, IndexRange, Name, Node, Prefix, Selector};
use super::{Grammar, Parsed, mismatch, refuse};
use crate::diagnostic::Fault;
use crate::program::BinaryOp;
use crate::{Span, remedies};

const COMPARISON: u8 = 3;

/// The node for an infix operator, and how tightly it binds.
pub(super) fn infix(text: &str) -> Option<(Node, u8)> {
    use BinaryOp::*;
    let (op, tightness) = match text {
        "||" => return Some((Node::Logical(Or), 1)),
        "&&" => return Some((Node::Logical(And), 2)),
        "==" => (Equal, COMPARISON),
        "!=" => (NotEqual, COMPARISON),
        "<" => (Less, COMPARISON),
        "<=" => (LessEqual, COMPARISON),
        ">" => (Greater, COMPARISON),
        ">=" => (GreaterEqual, COMPARISON),
        "|" => (Or, 4),
        "^" => (Xor, 5),
        "&" => (And, 6),
        "<<" => (ShiftLeft, 7),
        ">>" => (ShiftRight, 7),
        "+" => (Add, 8),
        "-" => (Subtract, 8),
        "*" => (Multiply, 9),
        "/" => (Divide, 9),
        "%" => (Remainder, 9),
        _ => return None,
    };
    Some((Node::Binary(op), tightness))
}

impl Grammar {
    /// Operands between infix operators. An operator waits on a stack until one that binds no more
    /// tightly follows, so a chain of any length needs no recursion.
    pub(super) fn expression<'a>(&self, input: &'a str) -> Parsed<'a, Expression> {
        let (start, _) = self.blank(input)?;
        let mut nodes = Vec::new();
        let mut waiting: Vec<(Node, Span, u8)> = Vec::new();
        let (mut rest, ()) = self.operand(input, &mut nodes)?;
        loop {
            let (after, token) = self.token(rest)?;
            let Some((node, tightness)) = infix(token.text) else { break };
            while let Some((earlier, span, its_tightness)) = waiting.pop_if(|top| top.2 >= tightness) {
                if tightness == COMPARISON && its_tightness == COMPARISON {
                    let fault = Fault::new(token.span, "comparisons do not chain");
                    if start[..start.len() - rest.len()].contains("cast<") {
                        return refuse(fault.prefer(remedies::foreign_name("cast")));
                    }
                    return refuse(fault.remedy("join two of them with `&&`, as in `a < b && b < c`"));
                }
                nodes.push((earlier, span));
            }
            waiting.push((node, token.span, tightness));
            rest = self.operand(after, &mut nodes)?.0;
        }
        nodes.extend(waiting.into_iter().rev().map(|(node, span, _)| (node, span)));
        nodes.shrink_to_fit();
        Ok((rest, Expression { nodes, span: self.span(start, rest) }))
    }

    /// Appends the nodes of a primary expression with its prefix and postfix operators.
    fn operand<'a>(&self, mut input: &'a str, nodes: &mut Vec<(Node, Span)>) -> Parsed<'a, ()> {
        let mut prefixes = Vec::new();
        loop {
            let (rest, token) = self.token(input)?;
            let prefix = match token.text {
                "-" => Prefix::Negate,
                "!" => Prefix::Not,
                "~" => Prefix::Complement,
                _ => break,
            };
            prefixes.push((Node::Prefix(prefix), token.span));
            input = rest;
        }
        let (start, _) = self.blank(input)?;
        let (mut rest, primary) = self.primary(input)?;
        nodes.push((primary, self.span(start, rest)));
        let mut postfix =
            opt(alt(((|input| self.part(input)).map(Node::Selector), |input| self.shift(input))));
        while let (after, Some(node)) = postfix.parse(rest)? {
            nodes.push((node, self.span(self.blank(rest)?.0, after)));
            rest = after;
        }
        nodes.extend(prefixes.into_iter().rev());
        Ok((rest, ()))
    }

    fn primary<'a>(&self, input: &'a str) -> Parsed<'a, Node> {
        let (rest, token) = self.token(input)?;
        match (token.class, token.text) {
            (Class::Number, _) => token.literal().map_or_else(refuse, |node| Ok((rest, node))),
            (Class::Name, name) => {
                let (rest, arguments) = opt(|input| self.arguments(input)).parse(rest)?;
                match arguments {
                    Some(arguments) => Ok((rest, Node::Call(name.into(), arguments))),
                    None if name == "not" && self.name(rest).is_ok() => {
                        refuse(Fault::new(token.span, "`not` is no operator").remedy("write `!`"))
                    }
                    None => Ok((rest, Node::Name(name.into()))),
                }
            }
            (_, "true" | "false") => Ok((rest, Node::Bool(token.text == "true"))),
            (_, "(") => {
                let (rest, inner) = self.nested(token.span, || self.expression(rest))?;
                Ok((self.expect(rest, ")")?.0, Node::Group(inner)))
            }
            (_, "[") => self.nested(token.span, || self.array(rest)),
            _ => self.unexpected(input, "a value"),
        }
    }

    fn arguments<'a>(&self, input: &'a str) -> Parsed<'a, Vec<Expression>> {
        let (rest, open) = self.symbol("(").parse(input)?;
        self.nested(open, || self.list(rest, ")", |input| self.expression(input)))
    }

    /// What follows `[`: the items of an array, or a comprehension.
    fn array<'a>(&self, input: &'a str) -> Parsed<'a, Node> {
        let (rest, first) = self.expression(input)?;
        if let (rest, true) = self.accept(rest, "for")? {
            let (rest, range) = self.range(rest)?;
            let (rest, _) = self.accept(rest, ",")?;
            return Ok((self.expect(rest, "]")?.0, Node::Comprehension(Box::new((first, range)))));
        }
        let (rest, ()) = self.separator(rest, "]")?;
        let (rest, mut items) = self.list(rest, "]", |input| self.expression(input))?;
        items.insert(0, first);
        Ok((rest, Node::Array(items)))
    }

    /// What follows `for`.
    pub(super) fn range<'a>(&self, input: &'a str) -> Parsed<'a, IndexRange> {
        let (rest, index) = self.require_name(input)?;
        let (rest, _) = self.expect(rest, "in")?;
        let (rest, start) = self.expression(rest)?;
        let dots = alt((self.symbol("..").map(|_| false), self.symbol("..=").map(|_| true)));
        let (rest, inclusive) = self.require(rest, "`..` or `..=`", dots)?;
        let (rest, end) = self.expression(rest)?;
        Ok((rest, IndexRange { index, start, end, inclusive }))
    }

    /// `[index]` or `.swizzle`
    pub(super) fn part<'a>(&self, input: &'a str) -> Parsed<'a, Selector> {
        let (rest, token) = self.token(input)?;
        match token.text {
            "[" => self.nested(token.span, || self.index(rest)),
            "." => self.swizzle(rest, token.span),
            _ => mismatch(),
        }
    }

    /// What follows `[`.
    fn index<'a>(&self, input: &'a str) -> Parsed<'a, Selector> {
        let (rest, index) = self.expression(self.refuse_slice(input)?.0)?;
        if let (after, Some(comma)) = opt(self.symbol(",")).parse(self.refuse_slice(rest)?.0)? {
            self.refuse_slice(after)?;
            return refuse(Fault::new(comma, "an index is one value").remedy(remedies::pixel_index()));
        }
        Ok((self.expect(rest, "]")?.0, Selector::Index(index)))
    }

    fn refuse_slice<'a>(&self, input: &'a str) -> Parsed<'a, ()> {
        match self.token(input)?.1 {
            Token { text: ":" | ".." | "..=", span, .. } => {
                refuse(Fault::new(span, "M has no slices").remedy(remedies::SLICES))
            }
            _ => Ok((input, ())),
        }
    }

    /// What follows the `.` at `point`.
    fn swizzle<'a>(&self, input: &'a str, point: Span) -> Parsed<'a, Selector> {
        let (rest, Token { class, text, span }) = self.token(input)?;
        if !matches!(class, Class::Name | Class::Keyword) {
            return refuse(
                Fault::new(point, "expected a swizzle such as `rgb` after this point")
                    .remedy("a number has digits on both sides of its point, as in `1.0`"),
            );
        }
        if self.accept(rest, "(")?.1 {
            let fault = Fault::new(span, "M has no methods and no modules")
                .remedy(format!("call a function as `{text}(a)`"));
            return refuse(fault.prefer(remedies::foreign_name(text)));
        }
        Ok((rest, Selector::Swizzle(Name { text: text.into(), span })))
    }

    fn shift<'a>(&self, input: &'a str) -> Parsed<'a, Node> {
        let (rest, _) = self.symbol("@").parse(input)?;
        self.require(rest, "`(dx, dy)`", (|input| self.arguments(input)).map(Node::Shift))
    }
}
