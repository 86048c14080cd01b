//! Defines and expands macros. What a macro's body gives is placed at its use, and an argument keeps its own place.

use std::rc::Rc;

use mlang::{Checked, Fault, Sources, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Line, conditions};
use crate::limits;
use crate::tokens::{Kind, Token, join};

struct Macro<'s> {
    /// Their positions by name, if it takes arguments.
    parameters: Option<FxHashMap<&'s str, usize>>,
    body: Vec<Token<'s>>,
    /// Whether it is from the command line, so that the shader cannot change it.
    is_imposed: bool,
}

pub struct Macros<'s> {
    sources: &'s Sources,
    defined: FxHashMap<&'s str, Rc<Macro<'s>>>,
    /// Those whose bodies are being read, in which their own names mean nothing.
    active: FxHashSet<&'s str>,
    /// What `#line` has added to `__LINE__`, and made of `__FILE__`.
    line_offset: i32,
    file_number: i32,
    work: usize,
}

#[derive(Clone, Copy)]
enum Pending<'s> {
    Token(Token<'s>),
    /// The name of a macro that was found in its own body. It is never expanded.
    Inert(Token<'s>),
    EndOfBody(&'s str),
}

impl<'s> Pending<'s> {
    fn token(&self) -> Option<Token<'s>> {
        match *self {
            Self::Token(token) | Self::Inert(token) => Some(token),
            Self::EndOfBody(_) => None,
        }
    }
}

const COMPUTED: [&str; 3] = ["__LINE__", "__FILE__", "__VERSION__"];

impl<'s> Macros<'s> {
    pub fn new(sources: &'s Sources, extensions: &[&'static str]) -> Self {
        let one = Token { kind: Kind::Int(1), text: "1", span: Span::default(), starts_line: false };
        let one = Rc::new(Macro { parameters: None, body: vec![one], is_imposed: false });
        let names = ["GL_ES", "GL_FRAGMENT_PRECISION_HIGH"].iter().chain(extensions);
        let defined = names.map(|&name| (name, one.clone())).collect();
        Self { sources, defined, active: FxHashSet::default(), line_offset: 0, file_number: 0, work: 0 }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name) || COMPUTED.contains(&name)
    }

    pub fn impose(&mut self, name: &'s str, body: Vec<Token<'s>>) {
        self.defined.insert(name, Rc::new(Macro { parameters: None, body, is_imposed: true }));
    }

    pub fn define(&mut self, line: &mut Line<'_, 's>) -> Checked<()> {
        let name = own_name(line)?;
        let takes_arguments = line.peek().span.start == name.span.end && line.eat("(");
        let parameters = takes_arguments.then(|| parameters(line)).transpose()?;
        if let Some(last) = line.rest.last().filter(|last| last.text == "\\") {
            return Err(Fault::new(last.span, "GLSL ES 1.00 cannot continue a line")
                .remedy("write the macro on one line"));
        }
        let is_same = |old: &Macro| {
            old.parameters == parameters
                && old.body.iter().map(|it| it.text).eq(line.rest.iter().map(|it| it.text))
        };
        match self.defined.get(name.text) {
            Some(old) if old.is_imposed || is_same(old) => {}
            Some(_) => {
                return Err(Fault::new(
                    name.span,
                    format!("the macro `{}` is already defined otherwise", name.text),
                )
                .remedy(format!("put `#undef {}` first", name.text)));
            }
            None => {
                _ = self.defined.insert(
                    name.text,
                    Rc::new(Macro { parameters, body: line.rest.into(), is_imposed: false }),
                )
            }
        }
        Ok(())
    }

    pub fn undefine(&mut self, line: &mut Line<'_, 's>) -> Checked<()> {
        let name = own_name(line)?.text;
        if self.defined.get(name).is_some_and(|old| !old.is_imposed) {
            self.defined.remove(name);
        }
        line.finish()
    }

    /// `#line`. Messages keep to the file's own lines.
    pub fn renumber(&mut self, line: &Line<'_, 's>) -> Checked<()> {
        let tokens = self.expand(line.rest)?;
        let line = &mut Line { rest: &tokens, end: line.end };
        let next = self.sources.line(line.end.span).number as i32 + 1;
        self.line_offset = conditions::integer(line)?.wrapping_sub(next);
        if !line.rest.is_empty() {
            self.file_number = conditions::integer(line)?;
        }
        line.finish()
    }

    pub fn expand(&mut self, tokens: &[Token<'s>]) -> Checked<Vec<Token<'s>>> {
        let expanded = self.rescan(tokens.iter().copied().map(Pending::Token).collect(), 0)?;
        Ok(expanded.iter().filter_map(Pending::token).collect())
    }

    fn rescan(&mut self, mut pending: Vec<Pending<'s>>, depth: usize) -> Checked<Vec<Pending<'s>>> {
        let mut done = Vec::new();
        pending.reverse();
        while let Some(next) = self.next(&mut pending) {
            let Pending::Token(name @ Token { kind: Kind::Name, .. }) = next else {
                done.push(next);
                continue;
            };
            let Some(found) = self.defined.get(name.text).cloned() else {
                done.push(Pending::Token(Token {
                    kind: self.computed(&name).map_or(name.kind, Kind::Int),
                    ..name
                }));
                continue;
            };
            let is_called = || pending.iter().rev().find_map(Pending::token).is_some_and(|it| it.text == "(");
            let (arguments, span) = match &found.parameters {
                None => (Vec::new(), name.span),
                Some(parameters) if is_called() => {
                    self.arguments(&name, parameters.len(), &mut pending, depth)?
                }
                Some(_) => {
                    done.push(next);
                    continue;
                }
            };
            self.active.insert(name.text);
            pending.push(Pending::EndOfBody(name.text));
            for token in found.body.iter().rev() {
                let own = [Pending::Token(Token { span, ..*token })];
                let position = found.parameters.as_ref().and_then(|parameters| parameters.get(token.text));
                let replacement = position.map_or(&own[..], |&position| &arguments[position]);
                self.spend(1 + replacement.len(), span)?;
                pending.extend(replacement.iter().rev());
            }
        }
        Ok(done)
    }

    fn next(&mut self, pending: &mut Vec<Pending<'s>>) -> Option<Pending<'s>> {
        loop {
            match pending.pop()? {
                Pending::EndOfBody(name) => _ = self.active.remove(name),
                Pending::Token(token) if self.active.contains(token.text) => {
                    return Some(Pending::Inert(token));
                }
                other => return Some(other),
            }
        }
    }

    fn spend(&mut self, tokens: usize, span: Span) -> Checked<()> {
        self.work += tokens;
        if self.work > limits::EXPANDED_TOKENS {
            return Err(Fault::new(
                span,
                format!("macros expand past the limit of {} tokens", limits::EXPANDED_TOKENS),
            )
            .remedy("use functions in place of nested macros"));
        }
        Ok(())
    }

    fn computed(&self, name: &Token) -> Option<i32> {
        match name.text {
            "__LINE__" => Some((self.sources.line(name.span).number as i32).wrapping_add(self.line_offset)),
            "__FILE__" => Some(self.file_number),
            "__VERSION__" => Some(100),
            _ => None,
        }
    }

    /// The expanded arguments of the call that `pending` starts with, and the span of the whole call.
    fn arguments(
        &mut self,
        name: &Token<'s>,
        wanted: usize,
        pending: &mut Vec<Pending<'s>>,
        depth: usize,
    ) -> Checked<(Vec<Vec<Pending<'s>>>, Span)> {
        if depth >= limits::NESTING {
            return Err(limits::too_deep(name.span, limits::NESTING));
        }
        let (mut arguments, mut current, mut open) = (Vec::new(), Vec::new(), 0);
        let span = loop {
            let Some((next, token)) = self.next(pending).and_then(|next| Some((next, next.token()?))) else {
                return Err(Fault::new(
                    name.span,
                    format!("the arguments of the macro `{}` have no `)`", name.text),
                ));
            };
            self.spend(1, name.span)?;
            open += i32::from(token.text == "(") - i32::from(token.text == ")");
            match (token.text, open) {
                ("(", 1) => {}
                (",", 1) => arguments.push(std::mem::take(&mut current)),
                (")", 0) => break join(name.span, token.span),
                _ => current.push(next),
            }
        };
        if !(current.is_empty() && arguments.is_empty()) {
            arguments.push(current);
        }
        if arguments.len() != wanted {
            let (fault, given) =
                (if arguments.len() < wanted { "too few" } else { "too many" }, arguments.len());
            let message = format!(
                "{fault} arguments: the macro `{}` takes {wanted}, and this call has {given}",
                name.text
            );
            return Err(Fault::new(span, message));
        }
        Ok((arguments.into_iter().map(|it| self.rescan(it, depth + 1)).collect::<Checked<_>>()?, span))
    }
}

fn own_name<'s>(line: &mut Line<'_, 's>) -> Checked<Token<'s>> {
    let name = line.name("a macro's name")?;
    if name.text.starts_with("GL_") || name.text.contains("__") || name.text == "defined" {
        return Err(Fault::new(name.span, format!("the name `{}` is reserved", name.text))
            .remedy("a macro's name cannot be `defined`, start with `GL_` or hold `__`"));
    }
    Ok(name)
}

fn parameters<'s>(line: &mut Line<'_, 's>) -> Checked<FxHashMap<&'s str, usize>> {
    let mut positions = FxHashMap::default();
    while !line.eat(")") {
        if !positions.is_empty() && !line.eat(",") {
            return Err(line.unexpected("`,` or `)`"));
        }
        let name = line.name("a parameter's name")?;
        if positions.insert(name.text, positions.len()).is_some() {
            return Err(Fault::new(name.span, format!("the parameter `{}` is named twice", name.text)));
        }
    }
    Ok(positions)
}
