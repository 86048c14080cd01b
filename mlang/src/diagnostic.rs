//! Errors in a program, and how they are shown.

use std::fmt;
use std::sync::Arc;

use crate::{Sources, Span};

/// Characters of a long line that are shown on each side of the fault.
const CONTEXT: usize = 80;
/// Calls that are shown at each end of a long chain.
const CALLS_AT_EACH_END: usize = 3;

/// A mistake in a program, or a limit that it passes. `Display` gives the whole report, which
/// starts `FILE:LINE:COLUMN: error: `.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub place: Box<Place>,
    /// What a function of the library was given.
    pub note: Option<Box<str>>,
    /// What to do about it.
    pub remedy: Option<String>,
    /// The calls that led there, innermost first, each with the function's name.
    pub calls: Vec<(String, Place)>,
}

/// A place in a source file, ready to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// The line and the column just after the last character.
    pub end: (usize, usize),
    /// The source line, trimmed if it is long, over a line of carets.
    pub excerpt: String,
}

impl Place {
    pub(crate) fn new(sources: &Sources, span: Span) -> Self {
        let line = sources.line(span);
        let (before, after) = line.text.split_at(line.offset);
        let column = before.chars().count() + 1;
        let cut = |is_cut: bool| if is_cut { "..." } else { "" };
        let skipped = (column - 1).saturating_sub(CONTEXT);
        let left = cut(skipped > 0).to_string() + &printable(before.chars().skip(skipped));
        let right = printable(after.chars().take(CONTEXT)) + cut(after.chars().nth(CONTEXT).is_some());
        let length = (span.end - span.start) as usize;
        let carets = after.char_indices().take(CONTEXT).take_while(|&(offset, _)| offset < length).count();
        let indent: String =
            left.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect();
        let excerpt = format!("    {left}{right}\n    {indent}{}", "^".repeat(carets.max(1)));
        let text = sources.file(span.file).text.get(span.start as usize..span.end as usize);
        let end =
            text.unwrap_or_default().chars().fold((line.number, column), |(line, column), character| {
                if character == '\n' { (line + 1, 1) } else { (line, column + 1) }
            });
        Self { file: line.file.into(), line: line.number, column, end, excerpt }
    }
}

/// Keeps control characters away from the terminal.
fn printable(text: impl Iterator<Item = char>) -> String {
    text.map(|character| if character.is_control() && character != '\t' { '\u{fffd}' } else { character })
        .collect()
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: error: {}\n{}", self.place, self.message, self.place.excerpt)?;
        if let Some(note) = &self.note {
            write!(out, "\nnote: {note}")?;
        }
        if let Some(remedy) = &self.remedy {
            write!(out, "\nhelp: {remedy}")?;
        }
        let hidden = CALLS_AT_EACH_END..self.calls.len().saturating_sub(CALLS_AT_EACH_END);
        for (depth, (function, place)) in self.calls.iter().enumerate() {
            if !hidden.contains(&depth) {
                write!(out, "\n{place}: note: in this call of `{function}`\n{}", place.excerpt)?;
            } else if depth == hidden.start {
                write!(out, "\nnote: calls not shown: {}", hidden.len())?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// A diagnostic whose places are still spans.
#[derive(Clone, Debug)]
pub struct Fault {
    pub message: String,
    pub span: Span,
    pub note: Option<String>,
    pub remedy: Option<String>,
    pub calls: Vec<(String, Span)>,
}

pub type Checked<T> = Result<T, Fault>;

impl Fault {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span, note: None, remedy: None, calls: Vec::new() }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// Takes `remedy` in place of any other, if there is one.
    pub fn prefer(self, remedy: Option<impl Into<String>>) -> Self {
        Self { remedy: remedy.map(Into::into).or(self.remedy), ..self }
    }

    /// Offers the known name that is nearest to `name`, if one is near.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const LONGEST_COMPARED: usize = 100;
        let (wanted, length) = (name.to_lowercase(), name.chars().count());
        let reach = length.div_ceil(3);
        let nearest = known
            .into_iter()
            .filter(|candidate| {
                length <= LONGEST_COMPARED && candidate.chars().count().abs_diff(length) <= reach
            })
            .map(|candidate| (strsim::osa_distance(&wanted, &candidate.to_lowercase()), candidate))
            .min();
        match nearest {
            Some((distance, candidate)) if distance <= reach && distance < length => {
                self.remedy(format!("did you mean `{candidate}`?"))
            }
            _ => self,
        }
    }

    pub fn too_deep(span: Span) -> Self {
        let limit = crate::limits::NESTING;
        Self::new(span, format!("blocks, brackets and calls nest past the limit of {limit}"))
            .remedy("name the inner parts with `let`")
    }

    pub fn locate(self, sources: &Sources) -> Diagnostic {
        // A function that calls itself leaves the same note at each depth.
        let mut calls = self.calls;
        calls.dedup();
        let calls = calls.into_iter().map(|(function, span)| (function, Place::new(sources, span))).collect();
        let place = Box::new(Place::new(sources, self.span));
        Diagnostic {
            message: self.message,
            place,
            note: self.note.map(Into::into),
            remedy: self.remedy,
            calls,
        }
    }
}

/// A call that is being inlined, and those around it. The library's calls of itself are left out.
#[derive(Debug)]
pub(crate) struct Call {
    /// The prelude's functions go unnamed.
    pub function: Option<String>,
    pub span: Span,
    pub is_library: bool,
    pub caller: Option<Arc<Call>>,
}

/// A place at which a fault may yet be found, with the calls that led there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub span: Span,
    pub call: Option<Arc<Call>>,
}

impl Site {
    /// The function of the library that the user called, if the site is inside one.
    pub fn library_function(&self) -> Option<&String> {
        self.call.as_ref().filter(|call| call.is_library)?.function.as_ref()
    }

    pub fn fault(&self, message: String, remedy: Option<String>) -> Fault {
        let span = self.call.as_ref().filter(|call| call.is_library).map_or(self.span, |call| call.span);
        let prefix = self.library_function().map(|name| format!("in `{name}`: ")).unwrap_or_default();
        let calls = std::iter::successors(self.call.as_deref(), |call| call.caller.as_deref())
            .filter(|call| !call.is_library)
            .filter_map(|call| Some((call.function.clone()?, call.span)));
        Fault { remedy, calls: calls.collect(), ..Fault::new(span, prefix + &message) }
    }
}
