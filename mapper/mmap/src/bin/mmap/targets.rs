//! `mmap targets`, and the meaning of `--target` and `--set`.

use std::path::Path;

use mmap_compiler::Target;

use crate::failure::Failure;
use crate::outcome::Outcome;

pub const DEFAULT: &str = "mesh64";

const LIST: &str = "\
mesh64     A simulated mesh of 64 x 64 PEs (the default)
meshN      The same with N x N PEs
meshWxH    The same with W columns and H rows, such as mesh32x17
ddmp       A simulated DSP with a scalar unit, a 512-bit vector unit and DMA
gpu        A simulated embedded GPU with four shader cores, whose registers have four components
host       This computer, with AVX-512, AVX2, NEON or portable code
scamp5     The SCAMP-5 vision chip, for linear filters
ref        The reference interpreter
FILE.toml  A machine of your own; `mmap targets mesh64`, `ddmp` or `gpu` prints a description to start from
";

pub fn show(name: Option<&str>, overrides: &[String]) -> Result<Outcome, Failure> {
    let stdout = match name {
        None => LIST.into(),
        Some(name) => resolve(name, overrides)?
            .to_toml()
            .unwrap_or_else(|| format!("# `{name}` is the reference interpreter: it has no description.\n")),
    };
    Ok(Outcome { stdout, ..Outcome::default() })
}

/// The description that `name` stands for. A preset wins over a file of the same name, which `./NAME` reaches.
pub fn file(name: &str) -> Option<&Path> {
    let is_path = name.contains(['.', '/', '\\']) || Path::new(name).is_file();
    (is_path && Target::named(name).is_err()).then(|| Path::new(name))
}

pub fn resolve(name: &str, overrides: &[String]) -> Result<Target, Failure> {
    let mut target = file(name).map_or_else(|| Target::named(name), Target::load)?;
    overrides.iter().try_for_each(|assignment| target.set(assignment))?;
    Ok(target)
}
