//! The grammar of declarations, statements and types.

use nom::Parser;
use nom::character::complete::char;
use nom::combinator::opt;
use nom::multi::many0;
use nom::sequence::preceded;

use super::expressions::infix;
use super::tokens::{Class, Token};
use super::tree::{
    Arm, Assignment, Conditional, Definition, Expression, Function, Item, Name, Node, Parameter, Require,
    Statement, TypeSyntax,
};
use super::{Grammar, Parsed, mismatch, refuse};
use crate::diagnostic::Fault;
use crate::program::BinaryOp;
use crate::{Span, Storage, remedies};

const DECLARATIONS: [&str; 8] = ["input", "param", "output", "state", "const", "fn", "kernel", "import"];
const STATEMENTS: [&str; 6] = ["let", "var", "if", "where", "while", "for"];

impl Grammar {
    pub(super) fn item<'a>(&self, input: &'a str) -> Parsed<'a, Item> {
        let (rest, first) = self.token(input)?;
        if !self.starts_declaration(first, rest) {
            return self.statement(input).map(|(rest, statement)| (rest, Item::Statement(statement)));
        }
        let (rest, item) = match first.text {
            "fn" | "kernel" => {
                return self
                    .function(rest, first.text == "kernel")
                    .map(|(rest, it)| (rest, Item::Function(it)));
            }
            "const" => self.definition(rest).map(|(rest, definition)| (rest, Item::Const(definition)))?,
            "import" => {
                self.quoted(rest, "a path in double quotes").map(|(rest, path)| (rest, Item::Import(path)))?
            }
            keyword => self.port(rest, keyword)?,
        };
        Ok((self.expect(rest, ";")?.0, item))
    }

    /// Tells `output out: u8;` from `output = 1;`.
    fn starts_declaration(&self, first: Token, rest: &str) -> bool {
        let is_stored_to = || self.part(rest).is_ok() || self.assignment_operator(rest).is_ok();
        DECLARATIONS.contains(&first.text) && (first.class == Class::Keyword || !is_stored_to())
    }

    fn quoted<'a>(&self, input: &'a str, expected: &str) -> Parsed<'a, Name> {
        match self.token(input)? {
            (rest, Token { class: Class::Quoted, text, span }) => {
                Ok((rest, Name { text: text.trim_matches('"').into(), span }))
            }
            _ => self.unexpected(input, expected),
        }
    }

    /// What follows `input`, `output`, `state` or `param`.
    fn port<'a>(&self, input: &'a str, keyword: &str) -> Parsed<'a, Item> {
        let (rest, name) = self.require_name(input)?;
        let (rest, ty) = self.type_syntax(self.expect(rest, ":")?.0)?;
        match keyword {
            "input" => Ok((rest, Item::Input(name, ty))),
            "output" => Ok((rest, Item::Output(name, ty))),
            "state" => {
                let (rest, _) =
                    self.require(rest, "`=` and a value for the first frame", self.symbol("="))?;
                self.expression(rest).map(|(rest, first)| (rest, Item::State(name, ty, first)))
            }
            _ => {
                let (rest, _) = self.require(rest, "`=` and a default value", self.symbol("="))?;
                self.expression(rest).map(|(rest, default)| (rest, Item::Param(name, ty, default)))
            }
        }
    }

    fn function<'a>(&self, input: &'a str, is_kernel: bool) -> Parsed<'a, Function> {
        let (rest, name) = self.require_name(input)?;
        let (rest, parameters) = self.list(self.expect(rest, "(")?.0, ")", |input| self.parameter(input))?;
        let mut optional = parameters.iter().skip_while(|parameter| parameter.default.is_none());
        if let Some(Parameter { name, .. }) = optional.find(|parameter| parameter.default.is_none()) {
            let message = format!("`{}` has no default, but follows a parameter that has one", name.text);
            return refuse(Fault::new(name.span, message).remedy("put the parameters with defaults last"));
        }
        let (rest, body) = self.statements(self.expect(rest, "{")?.0)?;
        let is_choice = matches!(body.last(), Some(Statement::Conditional(_)));
        if !is_choice && !matches!(body.last(), Some(Statement::Return(..))) {
            return self.unexpected(rest, "a statement or `return`");
        }
        let (rest, end) = self.require(rest, "a statement or `}`", self.symbol("}"))?;
        Ok((rest, Function { name, is_kernel, parameters, body, end }))
    }

    fn parameter<'a>(&self, input: &'a str) -> Parsed<'a, Parameter> {
        let default = opt(preceded(self.symbol("="), |input| self.expression(input)));
        (|input| self.typed_name(input), default)
            .map(|((name, ty), default)| Parameter { name, ty, default })
            .parse(input)
    }

    /// The inside of a block, which a `return` ends.
    fn statements<'a>(&self, mut input: &'a str) -> Parsed<'a, Vec<Statement>> {
        let mut statements = Vec::new();
        while let (rest, Some(statement)) = opt(|input| self.statement(input)).parse(input)? {
            if matches!(statement, Statement::Return(..)) {
                self.require(rest, "`}`, as `return` comes last", self.symbol("}"))?;
            }
            statements.push(statement);
            input = rest;
        }
        Ok((input, statements))
    }

    /// What follows `require(`.
    fn requirement<'a>(&self, input: &'a str) -> Parsed<'a, Statement> {
        let (rest, condition) = self.expression(input)?;
        let (rest, _) = self.require(rest, "`,` and a message", self.symbol(","))?;
        let (after, texts) =
            self.list(rest, ")", |input| self.quoted(input, "a message in double quotes"))?;
        let mut texts = texts.into_iter().map(|quoted| quoted.text);
        match (texts.next(), texts.next(), texts.next()) {
            (Some(message), remedy, None) => {
                Ok((after, Statement::Require(Require { condition, message, remedy })))
            }
            _ => refuse(Fault::new(
                self.span(rest, after),
                "`require` takes a condition, a message, and perhaps a remedy",
            )),
        }
    }

    fn typed_name<'a>(&self, input: &'a str) -> Parsed<'a, (Name, Option<TypeSyntax>)> {
        let annotation = opt(preceded(self.symbol(":"), |input| self.type_syntax(input)));
        (|input| self.require_name(input), annotation).parse(input)
    }

    fn definition<'a>(&self, input: &'a str) -> Parsed<'a, Definition> {
        let (rest, (name, ty)) = self.typed_name(input)?;
        if name.text == "mut" && self.name(rest).is_ok() {
            return refuse(Fault::new(name.span, "M has no `mut`").remedy("declare a variable with `var`"));
        }
        let (rest, value) = self.expression(self.expect(rest, "=")?.0)?;
        Ok((rest, Definition { name, ty, value }))
    }

    fn type_syntax<'a>(&self, input: &'a str) -> Parsed<'a, TypeSyntax> {
        let (start, _) = self.blank(input)?;
        let (rest, is_image) = self.accept(input, "image")?;
        let rest = if is_image { self.expect(rest, "<")?.0 } else { rest };
        let (mut rest, (storage, lengths)) = self.element_type(rest)?;
        if is_image {
            // One character, because the `>=` of `image<u8>= 0` is no operator.
            rest = self.require(rest, "`>`", (|input| self.blank(input), char('>')))?.0;
        }
        Ok((rest, TypeSyntax { is_image, storage, lengths, span: self.span(start, rest) }))
    }

    fn element_type<'a>(&self, input: &'a str) -> Parsed<'a, (Storage, Vec<Expression>)> {
        let (rest, token) = self.token(input)?;
        if token.text == "[" {
            let (rest, (storage, mut lengths)) = self.nested(token.span, || self.element_type(rest))?;
            let (rest, length) = self.expression(self.expect(rest, ";")?.0)?;
            lengths.insert(0, length);
            return Ok((self.expect(rest, "]")?.0, (storage, lengths)));
        }
        match Storage::from_name(token.text) {
            Some(storage) => Ok((rest, (storage, Vec::new()))),
            None => refuse(
                Fault::new(
                    token.span,
                    format!("expected the type of an element, found {}", token.describe()),
                )
                .remedy(format!("the types are {}", Storage::ALL.map(Storage::name).join(", ")))
                .prefer(remedies::foreign_type(token.text)),
            ),
        }
    }

    fn block<'a>(&self, input: &'a str) -> Parsed<'a, Vec<Statement>> {
        let (rest, open) = self.expect(input, "{")?;
        let (rest, body) = self.nested(open, || self.statements(rest))?;
        Ok((self.require(rest, "a statement or `}`", self.symbol("}"))?.0, body))
    }

    fn statement<'a>(&self, input: &'a str) -> Parsed<'a, Statement> {
        let (rest, first) = self.token(input)?;
        let (rest, statement) = match first.text {
            "if" | "where" => return self.choice(rest, first.text == "where"),
            "while" => return self.arm(rest).map(|(rest, arm)| (rest, Statement::While(arm))),
            "for" => {
                let (rest, range) = self.range(rest)?;
                return self.block(rest).map(|(rest, body)| (rest, Statement::For(range, body)));
            }
            "let" => self.definition(rest).map(|(rest, definition)| (rest, Statement::Let(definition)))?,
            "var" => self.definition(rest).map(|(rest, definition)| (rest, Statement::Var(definition)))?,
            "break" => (rest, Statement::Break(first.span)),
            "return" => {
                self.expression(rest).map(|(rest, result)| (rest, Statement::Return(result, first.span)))?
            }
            "require" if self.accept(rest, "(")?.1 => self.requirement(self.expect(rest, "(")?.0)?,
            keyword if self.starts_declaration(first, rest) => {
                return refuse(Fault::new(
                    first.span,
                    format!("`{keyword}` may only stand at the top level"),
                ));
            }
            _ => self.assignment(input)?,
        };
        Ok((self.expect(rest, ";")?.0, statement))
    }

    fn assignment<'a>(&self, input: &'a str) -> Parsed<'a, Statement> {
        let (rest, target) = self.name(input)?;
        if self.name(rest).is_ok() {
            let fault = Fault::new(target.span, format!("no statement starts with `{}`", target.text));
            let is_type =
                Storage::from_name(&target.text).is_some() || remedies::foreign_type(&target.text).is_some();
            return refuse(match target.text.as_str() {
                "def" | "function" | "void" => {
                    fault.remedy("write a function as `fn name(a, b) { return a + b; }`")
                }
                "elif" | "elseif" => fault.remedy("write `else if`"),
                word if is_type || ["auto", "Func", "Expr", "Mat"].contains(&word) => fault
                    .remedy("write `let name = value;`, or `var name: type = value;` for one that changes"),
                word => fault.suggest(word, DECLARATIONS.into_iter().chain(STATEMENTS)),
            });
        }
        if self.accept(rest, "(")?.1 {
            let fault = Fault::new(target.span, "a call is no statement, and cannot be stored to")
                .remedy("store a whole image, as in `out = img@(1, 0) - img;`; `X` and `Y` are each pixel's coordinates");
            return refuse(fault.prefer(remedies::foreign_name(&target.text)));
        }
        let (rest, parts) = many0(|input| self.part(input)).parse(rest)?;
        let (rest, op) = self.require(rest, "`=`", |input| self.assignment_operator(input))?;
        let (rest, value) = self.expression(rest)?;
        Ok((rest, Statement::Assign(Assignment { target, parts, op, value })))
    }

    fn assignment_operator<'a>(&self, input: &'a str) -> Parsed<'a, Option<BinaryOp>> {
        let (rest, token) = self.token(input)?;
        match token.text.strip_suffix('=').map(|operator| (operator, infix(operator))) {
            Some(("", _)) => Ok((rest, None)),
            Some((_, Some((Node::Binary(op), _)))) if !op.is_comparison() => Ok((rest, Some(op))),
            _ => mismatch(),
        }
    }

    fn arm<'a>(&self, input: &'a str) -> Parsed<'a, Arm> {
        (|input| self.expression(input), |input| self.block(input))
            .map(|(condition, body)| Arm { condition, body })
            .parse(input)
    }

    /// What follows `if` or `where`.
    fn choice<'a>(&self, mut input: &'a str, is_where: bool) -> Parsed<'a, Statement> {
        let mut arms = Vec::new();
        let (rest, otherwise) = loop {
            let (rest, arm) = self.arm(input)?;
            arms.push(arm);
            let (rest, true) = self.accept(rest, "else")? else { break (rest, Vec::new()) };
            let (after, next) = self.token(rest)?;
            match next.text {
                "if" | "where" if (next.text == "where") == is_where => input = after,
                "if" | "where" => break self.other_choice(after, next.span, !is_where)?,
                _ => break self.block(rest)?,
            }
        };
        Ok((rest, Statement::Conditional(Conditional { is_where, arms, otherwise })))
    }

    /// `else where` after an `if`, or `else if` after a `where`, which opens a block.
    fn other_choice<'a>(&self, input: &'a str, keyword: Span, is_where: bool) -> Parsed<'a, Vec<Statement>> {
        self.nested(keyword, || self.choice(input, is_where)).map(|(rest, choice)| (rest, vec![choice]))
    }
}
