//! Cuts assembly text into lines without comments, and nests them into blocks.

use super::{AssemblyError, Checked, MAX_NESTING, Origin};

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: u32,
    pub text: &'a str,
}

/// A block's opening line, without its directive, and what it encloses.
pub struct Block<'a> {
    pub head: Line<'a>,
    pub body: Vec<Node<'a>>,
}

pub enum Node<'a> {
    Line(Line<'a>),
    Repeat(Block<'a>),
    Macro(Block<'a>),
    Overlay(Block<'a>),
    /// The branches in order; an `.else` has the condition `1`.
    If(Vec<Block<'a>>),
}

pub fn parse<'a>(text: &'a str, file: &str) -> Result<Vec<Node<'a>>, AssemblyError> {
    let lines = (1..).zip(text.trim_start_matches('\u{FEFF}').lines());
    let lines = lines.map(|(number, text)| Line { number, text: without_comment(text).trim() });
    let mut nester = Nester { lines: lines.filter(|line| !line.text.is_empty()), file };
    match nester.body(0)? {
        (nodes, None) => Ok(nodes),
        (_, Some(line)) => Err(nester.error(line, format!("`{}` has no block to close", line.text))),
    }
}

struct Nester<'f, Lines> {
    lines: Lines,
    file: &'f str,
}

impl<'a, Lines: Iterator<Item = Line<'a>>> Nester<'_, Lines> {
    /// Reads up to the line that ends the current block, and returns that line too.
    fn body(&mut self, depth: usize) -> Result<(Vec<Node<'a>>, Option<Line<'a>>), AssemblyError> {
        let mut nodes = Vec::new();
        while let Some(line) = self.lines.next() {
            nodes.push(match first_word(line.text).0 {
                ".end" | ".elif" | ".else" => return Ok((nodes, Some(line))),
                ".repeat" => Node::Repeat(self.plain_block(line, depth)?),
                ".macro" => Node::Macro(self.plain_block(line, depth)?),
                ".overlay" => Node::Overlay(self.plain_block(line, depth)?),
                ".if" => Node::If(self.branches(line, depth)?),
                _ => Node::Line(line),
            });
        }
        Ok((nodes, None))
    }

    fn block(&mut self, opening: Line<'a>, depth: usize) -> Result<(Block<'a>, Line<'a>), AssemblyError> {
        let (directive, text) = first_word(opening.text);
        if depth >= MAX_NESTING {
            return Err(self.error(opening, format!("blocks nest more than {MAX_NESTING} deep")));
        }
        if matches!(directive, ".else" | ".overlay") && !text.is_empty() {
            return Err(self.error(opening, format!("nothing may follow `{directive}` on its line")));
        }
        let (body, closing) = self.body(depth + 1)?;
        let closing = closing.ok_or_else(|| self.error(opening, format!("`{directive}` has no `.end`")))?;
        let text = if directive == ".else" { "1" } else { text };
        Ok((Block { head: Line { text, ..opening }, body }, closing))
    }

    fn plain_block(&mut self, opening: Line<'a>, depth: usize) -> Result<Block<'a>, AssemblyError> {
        let (block, closing) = self.block(opening, depth)?;
        if closing.text != ".end" {
            let message = format!("expected `.end` for line {}, found `{}`", opening.number, closing.text);
            return Err(self.error(closing, message));
        }
        Ok(block)
    }

    fn branches(&mut self, mut opening: Line<'a>, depth: usize) -> Result<Vec<Block<'a>>, AssemblyError> {
        let mut branches = Vec::new();
        while matches!(first_word(opening.text).0, ".if" | ".elif") {
            let (branch, closing) = self.block(opening, depth)?;
            branches.push(branch);
            opening = closing;
        }
        match first_word(opening.text) {
            (".else", _) => branches.push(self.plain_block(opening, depth)?),
            (_, "") => {}
            _ => return Err(self.error(opening, "nothing may follow `.end` on its line".into())),
        }
        Ok(branches)
    }

    fn error(&self, line: Line, message: String) -> AssemblyError {
        AssemblyError::new(self.file, Origin { line: line.number, called_from: None }, message)
    }
}

/// A `;` starts a comment, except in quotes, and in the brackets of a header's types, as in `[u8; 3]`.
fn without_comment(line: &str) -> &str {
    let has_type = matches!(first_word(line.trim_start()).0, ".input" | ".param" | ".output" | ".state");
    let (mut quoted, mut brackets) = (false, 0);
    for (position, byte) in line.bytes().enumerate() {
        match byte {
            b'"' => quoted = !quoted,
            b'[' if has_type => brackets += 1,
            b']' if has_type => brackets -= 1,
            b';' if !quoted && brackets <= 0 => return &line[..position],
            _ => {}
        }
    }
    line
}

/// The text up to the first white space, and the rest.
pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// The trimmed parts between those separators that are outside all brackets. Empty text has no parts.
pub fn split_list(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |c| {
        depth += i64::from(matches!(c, '(' | '[')) - i64::from(matches!(c, ')' | ']'));
        c == separator && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(move |_| !text.is_empty())
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || matches!(c, '_' | '.')
        || !(c.is_ascii() || c.is_whitespace() || c.is_control())
}

pub fn check_name(text: &str) -> Checked<&str> {
    let starts_well = text.starts_with(|c: char| !c.is_ascii_digit() && c != '.');
    if starts_well && text.chars().all(is_name_character) {
        Ok(text)
    } else {
        Err(format!("expected a name, found `{text}`"))
    }
}

/// Splits `label: rest`. The label may have `{…}` in it.
pub fn split_label(text: &str) -> Option<(&str, &str)> {
    let mut pasting = false;
    let end = text.find(|c| {
        let inside = pasting || c == '{';
        pasting = inside && c != '}';
        !inside && !is_name_character(c)
    })?;
    Some((&text[..end], text[end..].strip_prefix(':')?.trim_start()))
}
