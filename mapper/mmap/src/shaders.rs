//! Programs that are GLSL ES shaders.

use std::path::Path;
use std::sync::Arc;

use machine::ieee;
use mlang::SourceFile;

use crate::{Error, ErrorKind, Program, source};

/// What a file's name says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    M,
    /// `.frag`, `.fsh`, `.fs` or `.glsl`
    FragmentShader,
    /// `.vert`, `.vsh` or `.vs`
    VertexShader,
}

impl Language {
    pub fn of(path: impl AsRef<Path>) -> Language {
        match path.as_ref().extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("frag" | "fsh" | "fs" | "glsl") => Language::FragmentShader,
            Some("vert" | "vsh" | "vs") => Language::VertexShader,
            _ => Language::M,
        }
    }

    /// Reports the first mistake in a file. A shader may be right, and still need a vertex shader or a cube map to run.
    pub fn check(path: impl AsRef<Path>) -> Result<(), Error> {
        Language::check_text(&path, &source::read_program(path.as_ref())?.text)
    }

    /// As [`check`](Language::check), if the file held `text`.
    pub fn check_text(path: impl AsRef<Path>, text: &str) -> Result<(), Error> {
        let (path, language) = (path.as_ref(), Language::of(&path));
        if language == Language::M {
            return Program::parse_as_file(path, text, &[]).map(drop);
        }
        let file = source::file_holding(path, text.into());
        ieee::strictly(|| glsl::validate(file, language == Language::VertexShader)).map_err(Error::of_program)
    }
}

impl Program {
    /// Checks a fragment shader and perhaps a vertex shader, each given as a name for messages and a text. Each of
    /// `macros` is a name and a value, and takes the place of any `#define` of that name.
    ///
    /// ```
    /// use mmap_compiler::Program;
    ///
    /// let text = "uniform lowp float level; void main() { gl_FragColor = vec4(level); }";
    /// let program = Program::parse_shaders(("grey.frag", text), None, &[])?;
    /// assert_eq!(program.interface().params[0].name, "level");
    /// # Ok::<(), mmap_compiler::Error>(())
    /// ```
    pub fn parse_shaders(
        fragment: (&str, &str),
        vertex: Option<(&str, &str)>,
        macros: &[(&str, &str)],
    ) -> Result<Program, Error> {
        let file = |(name, text): (&str, &str)| SourceFile::new(name, text);
        Program::link(file(fragment), vertex.map(file), macros)
    }

    /// The same from files, whatever their names.
    pub fn load_shaders(
        fragment: impl AsRef<Path>,
        vertex: Option<&Path>,
        macros: &[(&str, &str)],
    ) -> Result<Program, Error> {
        Program::link(
            source::read_program(fragment.as_ref())?,
            vertex.map(source::read_program).transpose()?,
            macros,
        )
    }

    pub(crate) fn link(
        fragment: SourceFile,
        vertex: Option<SourceFile>,
        macros: &[(&str, &str)],
    ) -> Result<Program, Error> {
        if Language::of(&fragment.name) == Language::VertexShader {
            let message = format!(
                "{} is a vertex shader; run a fragment shader, and give this with --vertex",
                fragment.name
            );
            return Err(Error::new(ErrorKind::Program, message));
        }
        let macros = macros.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let typed = ieee::strictly(|| glsl::compile(glsl::Shaders { fragment, vertex, macros }));
        Ok(Program::of(Arc::new(typed.map_err(Error::of_program)?)))
    }
}
