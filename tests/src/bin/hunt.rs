//! Runs many random programs on the simulators and on the interpreter, and saves each failure, shrunk.

use std::collections::HashSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use mmap_compiler::{Array, Data, Number};
use mmap_tests::random::{Case, Family, Outcome, Variant};
use ndarray::ArrayD;
use ndarray_npy::write_npy;

/// Compares the mesh, the DSP and the host with the reference interpreter on random programs.
#[derive(Parser)]
struct Hunt {
    /// The machines to try.
    #[arg(long, value_delimiter = ',', default_value = "mesh,dsp,host")]
    family: Vec<Family>,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many seeds to try.
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Start no seed after this many seconds.
    #[arg(long)]
    seconds: Option<u64>,
    /// Try every choice of passes on each program, not three.
    #[arg(long)]
    every_variant: bool,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 5)]
    failures: usize,
    /// Where to save the failures.
    #[arg(long, default_value = "target/hunt")]
    folder: PathBuf,
    /// Print each case before it runs.
    #[arg(long)]
    show: bool,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let hunt = Hunt::parse();
    let (mut next, mut agreed, mut failed) = (hunt.first, 0, 0);
    let (start, mut seen, mut repeated) = (Instant::now(), HashSet::new(), 0);
    let has_time = || hunt.seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds);
    while next - hunt.first < hunt.count && failed < hunt.failures && has_time() {
        let variants = if hunt.every_variant { Variant::all() } else { Variant::for_seed(next).into() };
        let cases_on = |&family| variants.iter().map(move |&variant| Case::new(next, family, variant));
        for case in hunt.family.iter().flat_map(cases_on) {
            if hunt.show {
                println!("{case}");
            }
            match case.try_on_target() {
                Outcome::Agrees => agreed += 1,
                Outcome::Invalid(fault) => {
                    return Err(format!("seed {next} makes a bad program: {fault}").into());
                }
                Outcome::Fails(fault) | Outcome::Panics(fault) if !seen.insert(without_numbers(&fault)) => {
                    println!("seed {next} fails as an earlier one did: {fault}\n");
                    repeated += 1;
                    break;
                }
                _ => {
                    report(&case, &hunt.folder.join(next.to_string()))?;
                    failed += 1;
                    break;
                }
            }
        }
        next += 1;
    }
    println!("seeds {}..{next}: {agreed} trials agreed, {} failed", hunt.first, failed + repeated);
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn without_numbers(message: &str) -> String {
    message.replace(|character: char| character.is_ascii_digit(), "")
}

/// Prints the shrunk program, and saves it with its inputs for the command that it prints.
fn report(case: &Case, folder: &Path) -> Result<(), Box<dyn Error>> {
    // A panic has been shown once already, and shrinking would repeat it many times.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let (case, outcome) = case.shrunk(Case::try_on_target);
    std::panic::set_hook(hook);

    std::fs::create_dir_all(folder)?;
    let program = folder.join("random.m");
    std::fs::write(&program, case.to_string())?;
    let mut command = format!("mmap {} --run {}", program.display(), case.setup);
    for (name, array) in case.inputs(&case.program()?)? {
        let file = folder.join(format!("{name}.npy"));
        save(&array, &file)?;
        command += &format!(" -i {name}={}", file.display());
    }
    println!("{}\n{case}{command}\n", outcome.fault().unwrap_or("the fault did not come again"));
    Ok(())
}

fn save(array: &Array, file: &Path) -> Result<(), Box<dyn Error>> {
    match array.data() {
        Data::F32(numbers) => write_npy(file, &ArrayD::from_shape_vec(array.shape(), numbers.clone())?)?,
        _ => write_npy(
            file,
            &ArrayD::from_shape_vec(array.shape(), array.numbers().map(Number::to_i64).collect())?,
        )?,
    }
    Ok(())
}
