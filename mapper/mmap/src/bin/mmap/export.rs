//! `mmap export`: a program as one C file and its header.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use mmap_compiler::ExportOptions;

use crate::failure::Failure;
use crate::files::{NewFile, ReadFiles, Role};
use crate::job::{Source, definition, is_listing};
use crate::outcome::Outcome;

#[derive(Args)]
pub struct ExportFlags {
    /// An M program, or a fragment shader
    program: PathBuf,
    /// The C file. The header goes beside it, and ends in .h
    #[arg(short, long, value_name = "FILE.c")]
    output: PathBuf,
    /// What the names of the functions and types start with [default: the C file's name]
    #[arg(long)]
    name: Option<String>,
    /// A vertex shader, which gives a fragment shader its varyings
    #[arg(long, value_name = "FILE")]
    vertex: Option<PathBuf>,
    /// Another value for a `const`, written as an M constant; or a macro of a shader
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = definition)]
    definitions: Vec<(String, String)>,
}

pub fn export(
    ExportFlags { program, output, name, vertex, definitions }: &ExportFlags,
) -> Result<Outcome, Failure> {
    if is_listing(program) {
        return Err(Failure::user(format!(
            "{} is a listing; only programs and shaders can be exported",
            program.display()
        )));
    }
    let stem = output.file_stem().filter(|_| output.extension().is_some_and(|extension| extension == "c"));
    let stem = stem.ok_or_else(|| {
        Failure::unwritable(output, "an export is a file that ends in .c, and a header beside it")
    })?;
    let stem = stem.to_str().ok_or_else(|| {
        Failure::unwritable(output, "its name is not Unicode, so C cannot include its header")
    })?;
    let constants =
        BTreeMap::from_iter(definitions.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let source = Source::load(program, vertex.as_deref(), &Vec::from_iter(constants))?;

    let (header, mut read) = (output.with_extension("h"), ReadFiles::default());
    [program].into_iter().chain(vertex).for_each(|file| read.add(file, Role::Program));
    source.program.imports().iter().for_each(|import| read.add(import, Role::Import));
    read.check_writes([], [output, &header])?;

    let mut options = ExportOptions::new(stem);
    options.name = name.clone().unwrap_or(options.name);
    let export = source.program.export(&options)?;
    let files =
        vec![NewFile::of(output, export.source.as_bytes())?, NewFile::of(&header, export.header.as_bytes())?];
    Ok(Outcome { files, ..Outcome::default() })
}
