//! The preprocessor: directives and conditional text.

mod conditions;
mod macros;

use mlang::{Checked, Fault, Sources, Span};

use self::macros::Macros;
use crate::tokens::{self, Kind, Token, join};

pub const DERIVATIVES: &str = "GL_OES_standard_derivatives";
pub const TEXTURE_LOD: &str = "GL_EXT_shader_texture_lod";
pub const EXTERNAL_IMAGES: &str = "GL_OES_EGL_image_external";
const EXTENSIONS: [&str; 3] = [DERIVATIVES, TEXTURE_LOD, EXTERNAL_IMAGES];

const DIRECTIVES: [&str; 13] = [
    "define",
    "undef",
    "if",
    "ifdef",
    "ifndef",
    "elif",
    "else",
    "endif",
    "error",
    "pragma",
    "extension",
    "version",
    "line",
];

/// A shader after preprocessing.
pub struct Text<'s> {
    /// The last is of the kind `End`.
    pub tokens: Vec<Token<'s>>,
    /// Those that are switched on.
    pub extensions: Vec<&'static str>,
}

/// An `#if` whose `#endif` is still to come.
struct Conditional {
    span: Span,
    is_live: bool,
    /// Whether no later branch can be taken.
    is_decided: bool,
    has_else: bool,
}

struct Preprocessor<'s> {
    sources: &'s Sources,
    macros: Macros<'s>,
    open: Vec<Conditional>,
    text: Text<'s>,
}

/// Each of `given` is a macro's name, and the file that holds its value.
pub fn run<'s>(sources: &'s Sources, file: u32, given: &[(&'s str, u32)]) -> Checked<Text<'s>> {
    let mut macros = Macros::new(sources, &EXTENSIONS);
    for &(name, file) in given {
        macros.impose(name, tokens::split(file, &sources.file(file).text)?);
    }
    let text = Text { tokens: Vec::new(), extensions: Vec::new() };
    let mut preprocessor = Preprocessor { sources, macros, open: Vec::new(), text };
    let tokens = tokens::split(file, &sources.file(file).text)?;
    let mut rest = &tokens[..];
    while let Some(first) = rest.first() {
        let opens_directive = |token: &Token| token.starts_line && token.text == "#";
        let is_directive = opens_directive(first);
        let ends = |token: &Token| if is_directive { token.starts_line } else { opens_directive(token) };
        let (part, later) = rest.split_at(1 + rest[1..].iter().position(ends).unwrap_or(rest.len() - 1));
        if is_directive {
            preprocessor.directive(part, rest.len() == tokens.len())?;
        } else if preprocessor.is_live() {
            preprocessor.text.tokens.extend(preprocessor.macros.expand(part)?);
        }
        rest = later;
    }
    if let Some(open) = preprocessor.open.last() {
        return Err(Fault::new(open.span, "this conditional has no `#endif`"));
    }
    let start = Token { kind: Kind::End, text: "", span: Span { file, start: 0, end: 0 }, starts_line: true };
    preprocessor.text.tokens.push(tokens.last().unwrap_or(&start).end_of("the end of the file"));
    Ok(preprocessor.text)
}

/// The tokens of one directive that have not been read yet.
struct Line<'t, 's> {
    rest: &'t [Token<'s>],
    end: Token<'s>,
}

impl<'t, 's> Line<'t, 's> {
    /// `before` is the token that precedes `rest`.
    fn new(before: &Token<'s>, rest: &'t [Token<'s>]) -> Self {
        Self { rest, end: rest.last().unwrap_or(before).end_of("the end of the line") }
    }

    fn peek(&self) -> Token<'s> {
        *self.rest.first().unwrap_or(&self.end)
    }

    fn take(&mut self) -> Token<'s> {
        let token = self.peek();
        self.rest = self.rest.get(1..).unwrap_or_default();
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        (self.peek().text == text).then(|| self.take()).is_some()
    }

    fn unexpected(&self, wanted: &str) -> Fault {
        Fault::new(self.peek().span, format!("expected {wanted}, found {}", self.peek().describe()))
    }

    fn expect(&mut self, text: &str) -> Checked<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn name(&mut self, what: &str) -> Checked<Token<'s>> {
        if self.peek().kind == Kind::Name { Ok(self.take()) } else { Err(self.unexpected(what)) }
    }

    fn finish(&self) -> Checked<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.unexpected("the end of the line")) }
    }
}

impl<'s> Preprocessor<'s> {
    fn is_live(&self) -> bool {
        self.open.last().is_none_or(|conditional| conditional.is_live)
    }

    fn directive(&mut self, tokens: &[Token<'s>], is_first: bool) -> Checked<()> {
        let [hash, name, rest @ ..] = tokens else { return Ok(()) };
        let (span, line) = (join(hash.span, name.span), &mut Line::new(name, rest));
        match name.text {
            "if" | "ifdef" | "ifndef" => {
                let is_reached = self.is_live();
                let is_live = is_reached && self.holds(name.text, line)?;
                self.open.push(Conditional {
                    span,
                    is_live,
                    is_decided: is_live || !is_reached,
                    has_else: false,
                });
                Ok(())
            }
            "elif" | "else" | "endif" => self.next_branch(name.text, span, line),
            _ if !self.is_live() => Ok(()),
            "define" => self.macros.define(line),
            "undef" => self.macros.undefine(line),
            "error" => {
                let whole = rest.last().map_or(span, |last| join(span, last.span));
                let text = &self.sources.file(span.file).text[whole.start as usize..whole.end as usize];
                Err(Fault::new(span, text.replace(char::is_control, " ")))
            }
            "pragma" => Ok(()),
            "extension" => self.extension(line),
            "version" if is_first => version(line),
            "version" => Err(Fault::new(span, "`#version` must come first, after nothing but comments")),
            "line" => self.macros.renumber(line),
            "include" => {
                Err(Fault::new(span, "GLSL ES has no `#include`").remedy("put the other file's text here"))
            }
            _ => Err(Fault::new(name.span, format!("unknown directive {}", name.describe()))
                .suggest(name.text, DIRECTIVES)),
        }
    }

    fn holds(&mut self, directive: &str, line: &mut Line<'_, 's>) -> Checked<bool> {
        if !matches!(directive, "ifdef" | "ifndef") {
            return conditions::holds(&mut self.macros, line);
        }
        let name = line.name("a macro's name")?;
        line.finish().map(|()| self.macros.is_defined(name.text) == (directive == "ifdef"))
    }

    fn next_branch(&mut self, directive: &str, span: Span, line: &mut Line<'_, 's>) -> Checked<()> {
        let open =
            self.open.pop().ok_or_else(|| Fault::new(span, format!("this `#{directive}` has no `#if`")))?;
        if directive != "elif" {
            line.finish()?;
        }
        if directive == "endif" {
            return Ok(());
        }
        if open.has_else {
            return Err(Fault::new(span, format!("`#{directive}` cannot follow `#else`")));
        }
        let has_else = directive == "else";
        let is_live = !open.is_decided && (has_else || self.holds(directive, line)?);
        self.open.push(Conditional { is_live, is_decided: open.is_decided || is_live, has_else, ..open });
        Ok(())
    }

    fn extension(&mut self, line: &mut Line<'_, 's>) -> Checked<()> {
        let name = line.name("an extension's name")?;
        line.expect(":")?;
        let (is_all, known) = (name.text == "all", EXTENSIONS.into_iter().find(|&it| it == name.text));
        match line.peek().text {
            "require" | "enable" if is_all => return Err(line.unexpected("`warn` or `disable` for `all`")),
            "require" if known.is_none() => {
                return Err(Fault::new(name.span, format!("the extension `{}` is not supported", name.text))
                    .remedy(format!("mmap has {}", EXTENSIONS.join(", "))));
            }
            "warn" if is_all => self.text.extensions = EXTENSIONS.into(),
            "require" | "enable" | "warn" => self.text.extensions.extend(known),
            "disable" => self.text.extensions.retain(|&it| !is_all && it != name.text),
            _ => return Err(line.unexpected("`require`, `enable`, `warn` or `disable`")),
        }
        line.take();
        line.finish()
    }
}

fn version(line: &mut Line) -> Checked<()> {
    if line.peek().kind != Kind::Int(100) {
        return Err(line.unexpected("the version 100").remedy(
            "mmap reads GLSL ES 1.00, which has `varying`, `texture2D` and `gl_FragColor` for `in`, `texture` and `out`",
        ));
    }
    line.take();
    line.finish()
}
