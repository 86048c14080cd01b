//! Runs many random programs on the mesh and on the interpreter, and saves each failure, shrunk.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use mmap_compiler::{Array, Data, Number};
use mmap_tests::random::{Case, Outcome, Variant};
use ndarray::ArrayD;
use ndarray_npy::write_npy;

/// Compares the mesh with the reference interpreter on random programs.
#[derive(Parser)]
struct Hunt {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many seeds to try.
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Try every choice of passes on each program, not three.
    #[arg(long)]
    every_variant: bool,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 5)]
    failures: usize,
    /// Where to save the failures.
    #[arg(long, default_value = "target/hunt")]
    folder: PathBuf,
    /// Print the programs, and run them only on the interpreter.
    #[arg(long)]
    show: bool,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let hunt = Hunt::parse();
    let (mut agreed, mut too_big, mut failed) = (0, 0, 0);
    for seed in (hunt.first..).take(hunt.count as usize) {
        let case = Case::new(seed);
        if hunt.show {
            println!("// seed {seed}: {}\n{}", case.flags(Variant::Optimised), case.source());
            case.interpret(&case.program()?)?;
            continue;
        }
        for variant in if hunt.every_variant { Variant::all() } else { Variant::for_seed(seed) } {
            match case.try_on_mesh(variant) {
                Outcome::Agrees => agreed += 1,
                Outcome::TooBig => too_big += 1,
                Outcome::Invalid(fault) => {
                    return Err(format!("seed {seed} makes a bad program: {fault}").into());
                }
                _ => {
                    report(seed, &case, variant, &hunt.folder.join(seed.to_string()))?;
                    failed += 1;
                    break;
                }
            }
        }
        if failed >= hunt.failures {
            break;
        }
    }
    println!("{agreed} trials agreed, {too_big} did not fit the machine, {failed} failed");
    Ok(ExitCode::from(u8::from(failed > 0)))
}

/// Prints the shrunk program, and saves it with its inputs for the command that it prints.
fn report(seed: u64, case: &Case, variant: Variant, folder: &Path) -> Result<(), Box<dyn Error>> {
    // A panic has been shown once already, and shrinking would repeat it many times.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let (case, outcome) = case.shrunk(|case| case.try_on_mesh(variant));
    std::panic::set_hook(hook);

    std::fs::create_dir_all(folder)?;
    let program = folder.join("random.m");
    std::fs::write(&program, case.source())?;
    let mut command = format!("mmap {} --run {}", program.display(), case.flags(variant));
    for (name, array) in case.inputs(&case.program()?)? {
        let file = folder.join(format!("{name}.npy"));
        save(&array, &file)?;
        command += &format!(" -i {}", file.display());
    }
    let fault = outcome.fault().unwrap_or("the fault did not come again");
    println!("seed {seed}, {variant:?}: {fault}\n{}{command}\n", case.source());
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
