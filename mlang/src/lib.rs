//! The M language: source to typed program, diagnostics, and the reference interpreter.
//!
//! ```
//! use mmap_mlang::{Data, NoImports, Run, SourceFile, compile, interpret};
//!
//! let source = SourceFile::new("count.m", "output total: i64; total = sum(X + 1);");
//! let program = compile(source, &mut NoImports)?;
//! let run = Run { width: 4, height: 2, inputs: vec![], params: vec![], deadline: None };
//! assert_eq!(interpret(&program, run)?, [Data::from(20)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod data;
mod diagnostic;
mod interpreter;
mod library;
pub mod limits;
mod modules;
mod observer;
pub mod program;
mod remedies;
mod source;
mod syntax;
mod types;

pub use check::{Builder, Operand};
pub use data::{Array, Data};
pub use diagnostic::{Checked, Diagnostic, Fault, Place};
pub use interpreter::{Run, RunError, interpret, observe};
pub use observer::{Live, Observer};
pub use program::{Holder, Named, Program, SizeId, Sizes};
pub use source::{Loader, NoImports, SourceFile, SourceLine, Sources, Span};
pub use types::{Kind, Shape, Spread, Storage, StorageType, Type};

use modules::{MAIN, Modules};

/// Parses and checks `main` with its imports.
pub fn compile(main: SourceFile, loader: &mut dyn Loader) -> Result<Program, Diagnostic> {
    compile_with(main, loader, &[])
}

/// As [`compile`], with other values for some `const` items: each is the NAME and VALUE of a `-D NAME=VALUE`.
pub fn compile_with(
    main: SourceFile,
    loader: &mut dyn Loader,
    constants: &[(String, String)],
) -> Result<Program, Diagnostic> {
    let (program, sources) = front_end(|sources| {
        let mut modules = Modules::load(main, loader, sources)?;
        constants.iter().try_for_each(|(name, text)| modules.replace_constant(name, text, sources))?;
        check::program(&modules)
    })?;
    Ok(Program { sources, ..program })
}

/// The typed program that `write` makes from files in another language. They are numbered in order.
pub fn build(
    files: Vec<SourceFile>,
    write: impl FnOnce(&Sources, Builder<'_>) -> Checked<Program> + Send,
) -> Result<Program, Diagnostic> {
    let (program, sources) = front_end(|sources| {
        let mut modules = Modules::default();
        for file in files {
            sources.add(file);
            modules.push(sources, Vec::new());
        }
        write(sources, Builder::new(&modules)?)
    })?;
    Ok(Program { sources, ..program })
}

/// Evaluates `text`, the VALUE of `-p NAME=VALUE`, as a constant that `param` can hold.
pub fn evaluate_param(param: &program::Param, text: &str) -> Result<Data, Diagnostic> {
    let (data, _) = front_end(|sources| {
        sources.add(SourceFile::new(format!("-p {}", param.name), text));
        let expression = syntax::parse_expression(MAIN, &sources.file(MAIN).text)?;
        let mut modules = Modules::default();
        modules.push(sources, Vec::new());
        check::param_value(&modules, param, &expression)
    })?;
    Ok(data)
}

/// Runs `work` on a stack with room for the deepest nesting, whatever stack the caller has.
fn front_end<T: Send>(
    work: impl FnOnce(&mut Sources) -> diagnostic::Checked<T> + Send,
) -> Result<(T, Sources), Diagnostic> {
    const STACK_BYTES: usize = 64 << 20;
    let mut sources = Sources::default();
    let outcome = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || work(&mut sources));
        thread
            .expect("the system can start a thread")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match outcome {
        Ok(result) => Ok((result, sources)),
        Err(fault) => Err(fault.locate(&sources)),
    }
}
