//! Builds C text: indented lines, comments that stay comments, and functions without unread constants.

use std::fmt::Display;

use ir::{Module, Origin};
use rustc_hash::FxHashSet;

const INDENT: &str = "    ";
const LINE_WIDTH: usize = 120;

/// The body of a function or of a structure.
#[derive(Default)]
pub struct Code {
    lines: Vec<Line>,
    depth: usize,
    quoted: Option<Origin>,
}

struct Line {
    depth: usize,
    text: String,
    role: Role,
}

enum Role {
    Statement,
    /// It goes if nothing reads the name.
    Definition(String),
    /// It is marked as used if it is only ever assigned to, since compilers would warn of that.
    Variable(String),
    /// It goes if none of its code stays.
    Quotation,
}

impl Code {
    fn push(&mut self, text: String, role: Role) {
        self.lines.push(Line { depth: self.depth, text, role });
    }

    pub fn line(&mut self, text: impl Display) {
        self.push(text.to_string(), Role::Statement);
    }

    /// Declares a name that is never assigned to. The value must have no effects.
    pub fn constant(&mut self, ty: impl Display, name: &str, value: impl Display) {
        self.push(format!("const {ty} {name} = {value};"), Role::Definition(name.into()));
    }

    /// The same for a pointer to `ty`.
    pub fn pointer(&mut self, ty: impl Display, name: &str, value: impl Display) {
        self.push(format!("{ty} *const {name} = {value};"), Role::Definition(name.into()));
    }

    /// `rest` follows the name: an array's length, or a first value.
    pub fn variable(&mut self, ty: impl Display, name: &str, rest: impl Display) {
        self.push(format!("{ty} {name}{rest};"), Role::Variable(name.into()));
    }

    pub fn open(&mut self, header: impl Display) {
        self.line(format!("{header} {{").trim_start());
        self.depth += 1;
    }

    pub fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    /// Says which source line the next statements come from.
    pub fn quote(&mut self, module: &Module, origin: Origin) {
        if self.quoted.replace(origin) != Some(origin) && module.origins[origin].line > 0 {
            self.push(quotation(module, origin), Role::Quotation);
        }
    }

    /// For code that stands under the quotation of a line.
    pub fn under(origin: Origin) -> Self {
        Self { quoted: Some(origin), ..Self::default() }
    }

    /// Drops what is not needed, and gives the text and the names that it reads from outside.
    fn finish(self) -> (String, FxHashSet<String>) {
        let (mut read, mut kept, mut has_code) = (FxHashSet::default(), Vec::new(), false);
        let mut consumed = FxHashSet::default();
        for Line { depth, mut text, role } in self.lines.into_iter().rev() {
            let is_kept = match &role {
                Role::Statement => true,
                Role::Variable(name) => {
                    if !consumed.contains(name) {
                        text += &format!(" (void){name};");
                    }
                    true
                }
                Role::Definition(name) => read.contains(name),
                Role::Quotation => has_code,
            };
            if is_kept {
                has_code = !matches!(role, Role::Quotation) && !text.starts_with('}');
                read.extend(identifiers(&text).map(String::from));
                // The first name of a statement is a keyword, a type, a function, or what it assigns to.
                consumed.extend(identifiers(&text).skip(1).map(String::from));
                if let Role::Definition(name) = &role {
                    read.remove(name);
                }
                kept.push(format!("{}{text}\n", INDENT.repeat(depth + 1)));
            }
        }
        (kept.into_iter().rev().collect(), read)
    }

    /// A function with a given signature. Each parameter ends in its name.
    pub fn function(self, head: &str, parameters: &[&str]) -> String {
        let (body, read) = self.finish();
        let names = parameters.iter().filter_map(|parameter| identifiers(parameter).last());
        let unused: String = names
            .filter(|name| !read.contains(*name))
            .map(|name| format!("{INDENT}(void){name};\n"))
            .collect();
        format!("{}\n{{\n{unused}{body}}}\n\n", signature(head, parameters))
    }

    /// A function that takes only those of some parameters that it reads, and the arguments that go with those.
    pub fn function_of_some(self, head: &str, parameters: &[(String, String)]) -> (String, String) {
        let (body, read) = self.finish();
        let is_read = |parameter: &str| identifiers(parameter).last().is_some_and(|name| read.contains(name));
        let (parameters, arguments): (Vec<&str>, Vec<&str>) =
            parameters.iter().filter(|it| is_read(&it.0)).map(|it| (it.0.as_str(), it.1.as_str())).unzip();
        (format!("{}\n{{\n{body}}}\n\n", signature(head, &parameters)), arguments.join(", "))
    }

    /// The members of a structure, between braces.
    pub fn braced(self) -> String {
        format!("{{\n{}}}", self.finish().0)
    }
}

pub fn signature(head: &str, parameters: &[&str]) -> String {
    match format!("{head}({})", parameters.join(", ")) {
        line if line.len() <= LINE_WIDTH => line,
        _ => format!("{head}(\n{INDENT}{})", parameters.join(&format!(",\n{INDENT}"))),
    }
}

/// The items of an initialiser, on as many lines as they need.
pub fn initialiser(items: impl IntoIterator<Item = String>) -> String {
    let mut lines = vec![String::new()];
    for item in items {
        if lines[lines.len() - 1].len() + item.len() + 2 * INDENT.len() > LINE_WIDTH {
            lines.push(String::new());
        }
        let last = lines.len() - 1;
        lines[last] += &format!(" {item},");
    }
    match &lines[..] {
        [line] => format!("{{{}}}", line.trim_matches([' ', ','])),
        _ => {
            format!("{{\n{}}}", String::from_iter(lines.iter().map(|it| format!("{INDENT}{}\n", it.trim()))))
        }
    }
}

/// The names in some code, but for those of members and the words in comments and strings.
pub fn identifiers(mut code: &str) -> impl Iterator<Item = &str> {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let mut is_member = false;
    std::iter::from_fn(move || {
        loop {
            let first = code.chars().next()?;
            let length = match first {
                '/' if code.starts_with("/*") => code.find("*/").map_or(code.len(), |end| end + 2),
                '"' => code[1..].find('"').map_or(code.len(), |end| end + 2),
                '-' if code.starts_with("->") => 2,
                _ if is_part(first) => code.find(|it| !is_part(it)).unwrap_or(code.len()),
                _ => first.len_utf8(),
            };
            let token;
            (token, code) = code.split_at(length);
            let follows_dot = std::mem::replace(&mut is_member, matches!(token, "." | "->"));
            if is_part(first) && !first.is_ascii_digit() && !follows_dot {
                return Some(token);
            }
        }
    })
}

pub fn quotation(module: &Module, origin: Origin) -> String {
    let line = &module.origins[origin];
    let file = line.file.rsplit(['/', '\\']).next().unwrap_or_default();
    comment(&format!("{file}:{}: {}", line.line, line.text))
}

pub fn comment(text: &str) -> String {
    format!("/* {} */", inert(text))
}

/// Text that cannot end a comment, start another, spell a trigraph or turn the direction of writing.
pub fn inert(text: &str) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        if matches!((safe.chars().last(), character), (Some('*'), '/') | (Some('/'), '*') | (Some('?'), '?'))
        {
            safe.push(' ');
        }
        let is_hidden = character.is_control()
            || matches!(character, '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        safe.push(if is_hidden { ' ' } else { character });
    }
    safe
}

/// A string literal. All that could mean something to C is written in octal.
pub fn string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// `base` moved by a constant, such as `x - 1`.
pub fn plus(base: &str, offset: impl Into<i64>) -> String {
    match offset.into() {
        0 => base.into(),
        offset @ 1.. => format!("{base} + {offset}"),
        offset => format!("{base} - {}", offset.unsigned_abs()),
    }
}

/// `base` times a constant, such as `3 * x`.
pub fn times(base: &str, factor: impl Into<i64>) -> String {
    match factor.into() {
        1 => base.into(),
        factor if base.contains(' ') => format!("{factor} * ({base})"),
        factor => format!("{factor} * {base}"),
    }
}
