//! `--dump NAME=FILE`: writes any value that the program names.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap_lex::OsStrExt;
use mmap_compiler::Array;
use mmap_compiler::inspection::Name;

use crate::failure::Failure;
use crate::files::{NewFile, Style, Writer};

#[derive(Clone)]
pub struct DumpRequest {
    name: String,
    /// Tells apart values of one name.
    line: Option<usize>,
    pub path: PathBuf,
}

pub fn parser() -> impl TypedValueParser<Value = DumpRequest> {
    let parse = |word: OsString| {
        let (name, path) = word.split_once("=").filter(|(_, path)| !path.is_empty())?;
        let (name, line) = match name.to_str()?.split_once(':') {
            Some((name, line)) => (name, Some(line.parse().ok()?)),
            None => (name.to_str()?, None),
        };
        Some(DumpRequest { name: name.into(), line, path: path.into() })
    };
    OsStringValueParser::new()
        .try_map(move |word| parse(word).ok_or("it must be of the form NAME=FILE or NAME:LINE=FILE"))
}

pub struct Dump<'a> {
    request: &'a DumpRequest,
    /// Indices of names. There are several if a function is called more than once.
    pub candidates: Vec<usize>,
    style: Style<'a>,
    /// Once it is known which of them the file is for.
    writer: Option<Writer>,
}

impl<'a> Dump<'a> {
    pub fn new(request: &'a DumpRequest, names: &[Name], style: Style<'a>) -> Result<Dump<'a>, Failure> {
        let DumpRequest { name, line, path } = request;
        let namesakes: Vec<usize> =
            (0..names.len()).filter(|&index| names[index].port.name == *name).collect();
        let mut lines: Vec<usize> = namesakes.iter().map(|&index| names[index].place.line).collect();
        lines.sort_unstable();
        lines.dedup();
        let line = match (line, lines.as_slice()) {
            (_, []) => {
                let advice = machine::suggestion(name, names.iter().map(|known| known.port.name.as_str()));
                return Err(Failure::user(format!(
                    "cannot dump `{name}`: the program names no such value{advice}"
                )));
            }
            (None, [only]) => only,
            (Some(line), _) if lines.contains(line) => line,
            _ => {
                let choices: Vec<_> = lines.iter().map(|line| format!("{name}:{line}")).collect();
                return Err(Failure::user(format!(
                    "cannot dump `{name}`: say on which line, as {}",
                    choices.join(" or ")
                )));
            }
        };
        let candidates: Vec<usize> =
            namesakes.into_iter().filter(|&index| names[index].place.line == *line).collect();
        let dump = Dump { request, candidates, style, writer: None };
        if let [only] = dump.candidates[..] {
            Writer::new(path, &names[only].port, style)?;
        }
        Ok(dump)
    }

    /// Takes a frame. `computed` is the candidate that was computed last, and its value.
    pub fn push(&mut self, computed: Option<(usize, Array)>, names: &[Name]) -> Result<(), Failure> {
        let DumpRequest { name, path, .. } = self.request;
        let never = || Failure::user(format!("cannot dump `{name}`: this run never reached its line"));
        let (index, value) = computed.ok_or_else(never)?;
        match &mut self.writer {
            Some(writer) => writer.push(&value),
            none => none.insert(Writer::new(path, &names[index].port, self.style)?).push(&value),
        }
    }

    pub fn finish(self) -> Result<Option<NewFile>, Failure> {
        self.writer.map_or(Ok(None), Writer::finish)
    }
}
