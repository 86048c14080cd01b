//! A checked program.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::{Description, ieee};
use mlang::SourceFile;

use crate::exported::{self, Export, ExportOptions};
use crate::mapping;
use crate::native::Native;
use crate::pipeline::{self, Product};
use crate::stage::Stage;
use crate::{
    Error, ErrorKind, Executable, Interface, Language, Options, Progress, ScampKernel, Sizes, Tolerance,
    source,
};

/// A program that has been parsed and checked, for any target and image size.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) typed: Arc<mlang::Program>,
    interface: Interface,
    imports: Vec<PathBuf>,
}

impl Program {
    /// Checks `text`, which can import nothing. Messages and listings call it `name`, which tells its [`Language`].
    pub fn parse(name: &str, text: &str) -> Result<Program, Error> {
        Program::parse_with(name, text, &[])
    }

    /// As [`parse`](Program::parse), with other values for some `const` items. Each is a name and an M constant.
    pub fn parse_with(name: &str, text: &str, constants: &[(&str, &str)]) -> Result<Program, Error> {
        Program::check(SourceFile::new(name, text), &mut mlang::NoImports, constants)
    }

    /// Reads and checks a file with its imports.
    pub fn load(path: impl AsRef<Path>) -> Result<Program, Error> {
        Program::load_with(path, &[])
    }

    /// As [`load`](Program::load), with other values for some `const` items. Each is a name and an M constant.
    pub fn load_with(path: impl AsRef<Path>, constants: &[(&str, &str)]) -> Result<Program, Error> {
        Program::check_file(source::read_program(path.as_ref())?, constants)
    }

    /// As [`load_with`](Program::load_with), if the file at `path` held `text`. That file need not exist.
    pub fn parse_as_file(
        path: impl AsRef<Path>,
        text: &str,
        constants: &[(&str, &str)],
    ) -> Result<Program, Error> {
        Program::check_file(source::file_holding(path.as_ref(), text.into()), constants)
    }

    fn check_file(main: mlang::SourceFile, constants: &[(&str, &str)]) -> Result<Program, Error> {
        let mut loader = source::FileLoader::default();
        let program = Program::check(main, &mut loader, constants)?;
        Ok(Program { imports: loader.loaded, ..program })
    }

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

    fn link(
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

    fn check(
        main: SourceFile,
        loader: &mut dyn mlang::Loader,
        constants: &[(&str, &str)],
    ) -> Result<Program, Error> {
        if Language::of(&main.name) != Language::M {
            return Program::link(main, None, constants);
        }
        let constants: Vec<_> = constants.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let typed =
            ieee::strictly(|| mlang::compile_with(main, loader, &constants)).map_err(Error::of_program)?;
        Ok(Program::of(Arc::new(typed)))
    }

    pub(crate) fn of(typed: Arc<mlang::Program>) -> Program {
        Program { interface: Interface::of(&typed), typed, imports: Vec::new() }
    }

    /// The names of its `const` items.
    pub fn constants(&self) -> impl Iterator<Item = &str> {
        let is_constant =
            |named: &&mlang::Named| !named.is_local && matches!(named.holder, mlang::Holder::Constant(_));
        self.typed.names.iter().filter(is_constant).map(|named| named.name.as_str())
    }

    /// The sizes that its images have under `options`. Fails if those of the inputs do not suit it.
    pub fn sizes(&self, options: &Options) -> Result<Sizes, Error> {
        Sizes::of_program(&self.typed, options)
    }

    /// How near to the reference interpreter's results those of any digital target are.
    pub fn tolerance(&self) -> Tolerance {
        // A shader's functions are approximate, and a branch can magnify their last bit.
        if self.typed.is_approximate {
            Tolerance::Mostly { within: 2.0, one_in: 200 }
        } else {
            Tolerance::SameBits
        }
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The file of each `import`, those in imported files included.
    pub fn imports(&self) -> &[PathBuf] {
        &self.imports
    }

    /// Maps the program onto the target, and assembles the result.
    pub fn compile(&self, options: &Options) -> Result<Executable, Error> {
        self.compile_with_progress(options, |_| ())
    }

    /// As [`compile`](Program::compile). A target that searches for long reports to `progress`.
    pub fn compile_with_progress(
        &self,
        options: &Options,
        progress: impl FnMut(Progress),
    ) -> Result<Executable, Error> {
        let sizes = self.sizes(options)?;
        ieee::strictly(|| match &options.target.description {
            Some(Description::Scamp(machine)) => Ok(Executable::analogue(
                ScampKernel::compile(&self.typed, machine, options, progress)?,
                sizes,
            )),
            None => Ok(Executable::interpreted(&self.typed, sizes)),
            Some(Description::Simulated(_)) => {
                Executable::generated(mapping::map(&self.typed, options, None)?)
            }
            Some(Description::Host(machine)) => {
                Ok(Executable::native(Native::compile(&self.typed, machine, options)?, sizes))
            }
        })
    }

    /// The program as it stands after `stage`, for people to read.
    pub fn emit(&self, options: &Options, stage: Stage) -> Result<String, Error> {
        if options.target.is_analogue() && stage == Stage::Asm {
            return Ok(self.compile(options)?.assembly().unwrap_or_default().into());
        }
        Ok(match ieee::strictly(|| pipeline::run(&self.typed, options, stage, None))? {
            Product::ImageIr(module) => module.to_string(),
            Product::Listing(_, mapped) => mapped.dump.unwrap_or(mapped.assembly),
            Product::Native(mut native) => native.dump.take().unwrap_or_else(|| native.listing()),
            Product::ForC(planned) if stage == Stage::Nests => planned.nests.to_string(),
            Product::ForC(planned) => exported::for_this_computer(&self.typed, *planned).source,
        })
    }

    /// Writes the program as C that needs nothing of mmap, for images of any size.
    ///
    /// ```
    /// use mmap_compiler::{ExportOptions, Program};
    ///
    /// let program = Program::parse("invert.m", "input img: image<u8>; output out: image<u8>; out = 255 - img;")?;
    /// let files = program.export(&ExportOptions::new("invert"))?;
    /// assert!(files.source.contains("#include \"invert.h\"") && files.header.contains("int invert_run("));
    /// # Ok::<(), mmap_compiler::Error>(())
    /// ```
    pub fn export(&self, options: &ExportOptions) -> Result<Export, Error> {
        ieee::strictly(|| exported::write(&self.typed, options))
    }
}

impl Language {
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
