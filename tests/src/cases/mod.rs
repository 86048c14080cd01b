//! Runs every file under `tests/cases/`, whose README gives the format.

mod format;
mod values;

use std::path::{Path, PathBuf};

use mmap_compiler::{Arguments, Difference, Executable, Program, Run, Target, Tolerance};
use rayon::prelude::*;

use format::{Case, Configuration, Trial};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// The paths in a case are relative to this.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Every case, or those whose name contains the value of `MMAP_CASE`.
fn cases() -> Vec<(String, Case)> {
    let wanted = std::env::var("MMAP_CASE").unwrap_or_default();
    let read = |path: PathBuf| {
        let name = path.strip_prefix(root()).unwrap().display().to_string();
        let case = toml::from_str(&std::fs::read_to_string(&path).unwrap());
        (name.clone(), case.unwrap_or_else(|error| panic!("{name}: {error}")))
    };
    let mut cases: Vec<_> = files_under(&root().join("tests/cases"), "toml").into_iter().map(read).collect();
    cases.retain(|(name, _)| name.contains(&wanted));
    assert!(!cases.is_empty(), "no case's name contains `{wanted}`");
    cases
}

fn check_cases(configurations: impl Fn(&Case) -> Vec<Configuration> + Sync) {
    let failures_of = |(name, case): &(String, Case)| {
        let mut failures = Vec::new();
        assert!(!case.run.is_empty(), "{name} has no run");
        for configuration in configurations(case) {
            for frames in case.run.chunk_by(|_, trial| trial.next_frame) {
                let failure = check(case, frames, &configuration).err();
                failures.extend(
                    failure.map(|cause| format!("{name} at {}, {configuration}: {cause}", frames[0].size)),
                );
            }
        }
        failures
    };
    let failures: Vec<_> = cases().par_iter().flat_map(failures_of).collect();
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

fn check_variant(configuration: Configuration) {
    check_cases(|case| if case.brief { Vec::new() } else { vec![configuration.clone()] });
}

fn check(case: &Case, frames: &[Trial], configuration: &Configuration) -> Fallible<()> {
    let program = match (&case.program, &case.source) {
        (Some(path), None) => Program::load(root().join(path))?,
        (None, Some(source)) => Program::parse("source", source)?,
        _ => return Err("a case has either `program` or `source`".into()),
    };
    let executable = program.compile(&configuration.options(frames[0].size.parse()?)?)?;
    let mut arguments = Arguments::default();
    for trial in frames {
        give(&executable, trial, &mut arguments)?;
        compare(&executable, &executable.run_frame(&mut arguments)?, trial, case.tolerance)?;
    }
    Ok(())
}

fn compare(executable: &Executable, run: &Run, trial: &Trial, tolerance: f64) -> Fallible<()> {
    let ports = &executable.interface().outputs;
    if trial.expect.len() != ports.len() {
        return Err("a run expects each output once".into());
    }
    for (port, found) in ports.iter().zip(&run.outputs) {
        let value = trial.expect.get(&port.name).ok_or(format!("nothing is expected of `{port}`"))?;
        let expected = values::exact(value, port, executable.sizes())?;
        if let Some(difference) = Difference::between(port, found, &expected, Tolerance::Within(tolerance)) {
            return Err(difference.to_string().into());
        }
    }
    Ok(())
}

fn give(executable: &Executable, trial: &Trial, arguments: &mut Arguments) -> Fallible<()> {
    let interface = executable.interface();
    for (name, value) in &trial.given {
        let port = interface.inputs.iter().chain(&interface.params).find(|port| &port.name == name);
        let port = port.ok_or(format!("there is no input or parameter `{name}`"))?;
        arguments.set(name, values::stored(value, port, executable.sizes())?);
    }
    Ok(())
}

#[test]
fn on_the_interpreter() {
    check_cases(|_| vec![Configuration::on("ref")]);
}

#[test]
fn on_mesh64() {
    check_variant(Configuration::on("mesh64"));
}

#[test]
fn on_a_small_odd_mesh() {
    check_cases(|_| vec![Configuration::on("mesh5x3")]);
}

#[test]
fn with_few_registers() {
    check_variant(Configuration { set: vec!["registers=12".into()], ..Configuration::on("mesh9x7") });
}

#[test]
fn without_optimisation() {
    check_variant(Configuration { unoptimised: true, ..Configuration::on("mesh7x4") });
}

#[test]
fn on_the_dsp() {
    check_cases(|_| vec![Configuration::on("ddmp")]);
}

#[test]
fn on_the_dsp_with_few_registers_and_little_memory() {
    let set = ["registers=24", "masks=4", "memory=65536"].map(String::from).into();
    check_variant(Configuration { set, ..Configuration::on("ddmp") });
}

#[test]
fn on_the_dsp_without_optimisation() {
    check_variant(Configuration { unoptimised: true, ..Configuration::on("ddmp") });
}

#[test]
fn on_the_gpu() {
    check_cases(|_| vec![Configuration::on("gpu")]);
}

#[test]
fn on_each_path_of_the_host() {
    let on = |isa| Configuration { set: vec![format!("isa={isa}")], ..Configuration::on("host") };
    check_cases(|_| Target::host_isas().into_iter().map(on).collect());
}

#[test]
fn on_the_host_without_optimisation() {
    check_variant(Configuration { unoptimised: true, ..Configuration::on("host") });
}

#[test]
fn in_the_configurations_that_they_ask_for() {
    check_cases(|case| case.also.clone());
}

#[test]
fn every_sample_has_a_case() {
    // The command's tests prove and run the filters in `samples/scamp`.
    let samples = root().join("samples");
    for sample in files_under(&samples, "m").into_iter().filter(|path| path.parent() == Some(&samples)) {
        let case =
            root().join("tests/cases/samples").join(sample.with_extension("toml").file_name().unwrap());
        assert!(case.exists(), "{} has no case", sample.display());
    }
}
