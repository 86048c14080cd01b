//! Runs the directives of a listing: definitions, repeats, conditionals, macros and overlays.

use rustc_hash::FxHashMap;

use super::expression::{evaluate, evaluate_integer, evaluate_prefix, paste};
use super::header_reader::{self, HeaderReader};
use super::layout::WordLayout;
use super::scope::{ScopeKind, Scopes};
use super::source::{Block, Line, Node, check_name, first_word, split_label, split_list};
use super::value::Value;
use super::{AssemblyError, Checked, Kernels, Listing, MAX_NESTING, Origin, operation};
use crate::suggestion;

/// The text that repeats and macros may add to a file's own.
const MAX_EXPANSION_BYTES: usize = 64 << 20;
/// What a line or an iteration counts for at least, so that short and empty ones are bounded too.
const LEAST_LINE_BYTES: usize = 16;

const MISSING_OPERATION: &str = "an operation is missing beside `|`";

const DIRECTIVES: [&str; 14] = [
    ".const", ".var", ".alias", ".assert", ".at", ".repeat", ".macro", ".overlay", ".if", ".elif", ".else",
    ".end", ".kernel", ".serves",
];

pub fn expand(nodes: &[Node], source_bytes: usize, file: &str) -> Result<Listing, AssemblyError> {
    let mut expander = Expander {
        scopes: Scopes::new(),
        header: HeaderReader::default(),
        layout: WordLayout::default(),
        kernels: Kernels::default(),
        macros: FxHashMap::default(),
        origin: Origin::default(),
        depth: 0,
        bytes_left: MAX_EXPANSION_BYTES + source_bytes,
    };
    expander.nodes(nodes).map_err(|message| AssemblyError::new(file, expander.origin, message))?;
    let header = expander.header.finish(file)?;
    let (words, loop_ends) = expander.layout.finish(&expander.scopes, file)?;
    Ok(Listing { file: file.into(), header, words, loop_ends, kernels: expander.kernels })
}

struct Expander<'a> {
    scopes: Scopes,
    header: HeaderReader,
    layout: WordLayout,
    kernels: Kernels,
    macros: FxHashMap<&'a str, &'a Block<'a>>,
    /// The line in hand. An error leaves it as it is, and so names its line.
    origin: Origin,
    depth: usize,
    bytes_left: usize,
}

impl<'a> Expander<'a> {
    fn nodes(&mut self, nodes: &'a [Node]) -> Checked<()> {
        if self.depth > MAX_NESTING {
            return Err(format!("blocks and macro calls nest more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        for node in nodes {
            match node {
                Node::Line(line) => self.line(*line)?,
                Node::Repeat(block) => self.repeat(block)?,
                Node::Macro(block) => self.define_macro(block)?,
                Node::If(branches) => self.conditional(branches)?,
                Node::Overlay(block) => {
                    self.start_line(block.head)?;
                    let outer = self.layout.open_overlay();
                    self.nodes(&block.body)?;
                    self.layout.close_overlay(outer);
                }
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn start_line(&mut self, line: Line) -> Checked<()> {
        self.origin.line = line.number;
        self.scopes.predefine("HERE", self.layout.here());
        self.header.check_opening(first_word(line.text).0)?;
        self.spend(line.text.len().max(LEAST_LINE_BYTES))
    }

    fn spend(&mut self, bytes: usize) -> Checked<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            format!("repeats and macros expand to more than {} MiB of lines", MAX_EXPANSION_BYTES >> 20)
        })?;
        Ok(())
    }

    fn line(&mut self, line: Line) -> Checked<()> {
        self.start_line(line)?;
        if !line.text.starts_with('.') {
            return self.statement(line.text);
        }
        match first_word(line.text) {
            (directive @ (".const" | ".var" | ".alias"), text) => self.definition(directive, text),
            (".assert", text) if self.integer(text)? == 0 => Err(format!("the assertion `{text}` fails")),
            (".assert", _) => Ok(()),
            (".at", text) => self.at(text),
            (".kernel", text) => self.kernels.declare(text),
            (".serves", text) => self.kernels.serve(text, self.layout.cursor),
            (directive, text) => self.header_directive(directive, text),
        }
    }

    fn header_directive(&mut self, directive: &str, text: &str) -> Checked<()> {
        if !header_reader::DIRECTIVES.contains(&directive) {
            let known = DIRECTIVES.into_iter().chain(header_reader::DIRECTIVES);
            return Err(format!("unknown directive `{directive}`{}", suggestion(directive, known)));
        }
        if !self.layout.is_empty() {
            return Err(format!("`{directive}` belongs in the header, before the first word"));
        }
        // A machine's name is the user's text, braces included.
        let text = if directive == ".set" { text.into() } else { paste(text, &self.scopes)? };
        self.header.read(directive, &text, self.origin, &mut self.scopes)?;
        self.layout.instruction_words = self.header.instruction_words();
        Ok(())
    }

    fn integer(&self, text: &str) -> Checked<i64> {
        evaluate_integer(&paste(text, &self.scopes)?, &self.scopes)
    }

    fn definition(&mut self, directive: &str, text: &str) -> Checked<()> {
        let computed = first_word(text).0.split('=').next().is_some_and(|name| name.contains('{'));
        let text = paste(text, &self.scopes)?;
        let (name, value) =
            text.split_once('=').ok_or_else(|| format!("expected `{directive} NAME = VALUE`"))?;
        let (name, value) = (name.trim(), evaluate(value, &self.scopes)?);
        match directive {
            ".const" => self.scopes.define_constant(name, computed, value),
            ".alias" => self.scopes.assign(name, computed, Value::Register(value.register()?)),
            _ => self.scopes.assign(name, computed, value),
        }
    }

    fn at(&mut self, text: &str) -> Checked<()> {
        let text = paste(text, &self.scopes)?;
        let (word, rest) = evaluate_prefix(&text, &self.scopes)?;
        self.layout.move_to(word.integer()?)?;
        self.scopes.predefine("HERE", self.layout.here());
        match rest.strip_prefix(':') {
            Some(statement) => self.statement(statement.trim_start()),
            None if rest.is_empty() => Ok(()),
            None => Err(format!("expected `:` before `{rest}`")),
        }
    }

    /// A line of labels, and then a marker or the parts of a word.
    fn statement(&mut self, mut text: &str) -> Checked<()> {
        while let Some((label, rest)) = split_label(text) {
            let name = check_name(&paste(label, &self.scopes)?)?.to_string();
            self.layout.define_label((name, self.scopes.label_scope(label.contains('{'))))?;
            text = rest;
        }
        match text {
            "" => Ok(()),
            "endloop" => self.layout.end_loop(self.origin),
            _ => self.word(&paste(text, &self.scopes)?),
        }
    }

    /// Starts every part at one word, and leaves the cursor after the longest.
    fn word(&mut self, text: &str) -> Checked<()> {
        let mut end = self.layout.cursor;
        let (start, text) = match text.strip_prefix('|') {
            Some(rest) => (end.checked_sub(1).ok_or("`|` has no word before it to add to")?, rest),
            None => (end, text),
        };
        if text.is_empty() {
            return Err(MISSING_OPERATION.into());
        }
        for part in split_list(text, '|') {
            self.layout.cursor = start;
            self.part(part)?;
            end = end.max(self.layout.cursor);
        }
        self.layout.cursor = end;
        Ok(())
    }

    fn part(&mut self, text: &str) -> Checked<()> {
        let (guard, unguarded) = operation::guard(text, &self.scopes)?;
        let (name, arguments) = first_word(unguarded);
        match self.macros.get(name) {
            Some(_) if guard.is_some() => Err(format!("the macro `{name}` cannot take a guard")),
            Some(definition) => self.call(definition, arguments),
            None if text.is_empty() => Err(MISSING_OPERATION.into()),
            None if unguarded == "nop" => self.layout.fill_word().map(|_| ()),
            None if name == "endloop" => Err("`endloop` stands on a line of its own".into()),
            None => {
                let (operation, label) = operation::parse(guard, unguarded, self.origin, &self.scopes)?;
                self.layout.place(operation, label)
            }
        }
    }

    fn define_macro(&mut self, block: &'a Block) -> Checked<()> {
        self.start_line(block.head)?;
        let (name, parameters) = first_word(block.head.text);
        split_list(parameters, ',').try_for_each(|parameter| check_name(parameter).map(|_| ()))?;
        match self.macros.insert(check_name(name)?, block) {
            Some(first) if first.head.number != block.head.number => {
                Err(format!("the macro `{name}` is already defined, on line {}", first.head.number))
            }
            _ => Ok(()),
        }
    }

    fn call(&mut self, definition: &'a Block, arguments: &str) -> Checked<()> {
        let (name, parameters) = first_word(definition.head.text);
        let parameters: Vec<_> = split_list(parameters, ',').collect();
        let arguments = split_list(arguments, ',').map(|text| evaluate(text, &self.scopes));
        let arguments = arguments.collect::<Checked<Vec<_>>>()?;
        if arguments.len() != parameters.len() {
            return Err(format!("`{name}` takes {} arguments, not {}", parameters.len(), arguments.len()));
        }
        self.scopes.enter(ScopeKind::Unit);
        for (parameter, argument) in parameters.into_iter().zip(arguments) {
            self.scopes.define_constant(parameter, false, argument)?;
        }
        let caller = self.origin;
        self.origin.called_from.get_or_insert(caller.line);
        self.nodes(&definition.body)?;
        self.origin = caller;
        self.scopes.leave();
        Ok(())
    }

    fn conditional(&mut self, branches: &'a [Block]) -> Checked<()> {
        for branch in branches {
            self.start_line(branch.head)?;
            if self.integer(branch.head.text)? != 0 {
                return self.nodes(&branch.body);
            }
        }
        Ok(())
    }

    fn repeat(&mut self, block: &'a Block) -> Checked<()> {
        self.start_line(block.head)?;
        let (index, range) = match (first_word(block.head.text).0, first_word(first_word(block.head.text).1))
        {
            (index, ("in", range)) => (Some(index), self.range(range)?),
            _ => (None, Progression { first: 0, step: 1, count: self.integer(block.head.text)?.max(0) }),
        };
        self.spend(usize::try_from(range.count).unwrap_or(usize::MAX).saturating_mul(LEAST_LINE_BYTES))?;
        for iteration in 0..range.count {
            self.scopes.enter(ScopeKind::Iteration);
            if let Some(index) = index {
                let value = range.first.wrapping_add(iteration.wrapping_mul(range.step));
                self.scopes.define_constant(index, false, Value::Integer(value))?;
            }
            self.nodes(&block.body)?;
            self.scopes.leave();
        }
        Ok(())
    }

    /// Reads `a..b` or `a..=b`, and an optional `step n`.
    fn range(&self, text: &str) -> Checked<Progression> {
        let text = paste(text, &self.scopes)?;
        let (first, rest) = text.split_once("..").ok_or("expected a range such as `0..8`")?;
        let first = self.integer(first)?;
        let (end, after) = evaluate_prefix(rest.strip_prefix('=').unwrap_or(rest), &self.scopes)?;
        let step = match first_word(after) {
            ("", _) => 1,
            ("step", step) => self.integer(step)?,
            _ => return Err(format!("unexpected `{after}`")),
        };
        if step == 0 {
            return Err("the step cannot be 0".into());
        }
        let distance = (i128::from(end.integer()?) - i128::from(first)) * i128::from(step.signum());
        let span = u128::try_from(distance + i128::from(rest.starts_with('='))).unwrap_or(0);
        let count = span.div_ceil(step.unsigned_abs().into()).try_into().unwrap_or(i64::MAX);
        Ok(Progression { first, step, count })
    }
}

struct Progression {
    first: i64,
    step: i64,
    count: i64,
}
