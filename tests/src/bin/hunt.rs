//! Runs many random programs on the simulators and on the interpreter, and saves each failure, shrunk.

use std::collections::HashSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;

use clap::Parser;
use mmap_compiler::{Array, Data, Number};
use mmap_tests::random::{Case, Family, Outcome, Variant, for_each_seed};
use ndarray::ArrayD;
use ndarray_npy::write_npy;

/// Compares the mesh, the DSP, the GPU and the host with the reference interpreter on random programs.
#[derive(Parser)]
struct Hunt {
    /// The machines to try.
    #[arg(long, value_delimiter = ',', default_value = "mesh,dsp,gpu,host")]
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
    /// Give each program one trial. The machines take turns, and one that is named twice has two.
    #[arg(long, conflicts_with = "every_variant")]
    once: bool,
    /// Change a field of every machine, such as isa=neon.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// How many seeds to try at a time [default: one for each core].
    #[arg(long)]
    jobs: Option<usize>,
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

#[derive(Default)]
struct Tally {
    programs: u64,
    agreed: u64,
    failed: u64,
    /// The failures that have been reported, without their numbers.
    kinds: HashSet<String>,
}

impl Hunt {
    fn cases(&self, seed: u64) -> Vec<Case> {
        if self.once {
            return vec![Case::new(
                seed,
                self.family[seed as usize % self.family.len()],
                Variant::drawn(seed),
            )];
        }
        let variants = if self.every_variant { Variant::all() } else { Variant::for_seed(seed).into() };
        let cases_on = |&family| variants.iter().map(move |&variant| Case::new(seed, family, variant));
        self.family.iter().flat_map(cases_on).collect()
    }

    fn try_seed(&self, seed: u64, tally: &Mutex<Tally>) {
        let tally = || tally.lock().expect("no thread panics while it counts");
        tally().programs += 1;
        for mut case in self.cases(seed) {
            case.setup.settings.extend_from_slice(&self.set);
            if self.show {
                println!("{case}");
            }
            let outcome = case.try_on_target();
            let Some(fault) = outcome.fault() else {
                tally().agreed += 1;
                continue;
            };
            tally().failed += 1;
            let kind = if matches!(outcome, Outcome::Differs(_)) {
                seed.to_string()
            } else {
                without_numbers(fault)
            };
            if !tally().kinds.insert(kind) {
                return println!("seed {seed} fails as an earlier one did: {fault}\n");
            }
            let saved = report(&case, &self.folder.join(seed.to_string()));
            return saved.unwrap_or_else(|cause| println!("seed {seed} fails, and was not saved: {cause}"));
        }
    }
}

fn main() -> ExitCode {
    let (hunt, start, tally) = (Hunt::parse(), Instant::now(), Mutex::<Tally>::default());
    // Shrinking repeats a panic many times.
    let (show, places) = (std::panic::take_hook(), Mutex::new(HashSet::new()));
    std::panic::set_hook(Box::new(move |panic| {
        if places.lock().is_ok_and(|mut places| places.insert(panic.location().map(ToString::to_string))) {
            show(panic);
        }
    }));
    for_each_seed(
        hunt.first..hunt.first + hunt.count,
        hunt.jobs.unwrap_or_else(rayon::current_num_threads),
        |seed| {
            hunt.try_seed(seed, &tally);
            let has_time = hunt.seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds);
            has_time && tally.lock().is_ok_and(|tally| tally.kinds.len() < hunt.failures)
        },
    );
    let Tally { programs, agreed, failed, .. } =
        tally.into_inner().expect("no thread panics while it counts");
    println!("seeds {}..{}: {agreed} trials agreed, {failed} failed", hunt.first, hunt.first + programs);
    ExitCode::from(u8::from(failed > 0))
}

fn without_numbers(message: &str) -> String {
    message.replace(|character: char| character.is_ascii_digit(), "")
}

/// Prints the shrunk program, and saves it with its inputs for the command that it prints.
fn report(case: &Case, folder: &Path) -> Result<(), Box<dyn Error>> {
    let (case, outcome) = case.shrunk(Case::try_on_target);
    std::fs::create_dir_all(folder)?;
    let program = folder.join("random.m");
    std::fs::write(&program, case.to_string())?;
    let mut command = format!("mmap {} --run {}", program.display(), case.setup);
    let typed = case.program()?;
    let frames =
        (0..Case::frames(&typed)).map(|frame| case.inputs(&typed, frame)).collect::<Result<Vec<_>, _>>()?;
    for (position, port) in typed.interface().inputs.iter().enumerate() {
        let (name, count) = (&port.name, if port.is_image { frames.len() } else { 1 });
        let file = folder.join(format!("{name}.npy"));
        save(&frames[..count].iter().map(|inputs| &inputs[position].1).collect::<Vec<_>>(), &file)?;
        command += &format!(" -i {name}={}", file.display());
    }
    println!("{}\n{case}{command}\n", outcome.fault().unwrap_or("the fault did not come again"));
    Ok(())
}

/// Several frames are stacked along a new first axis.
fn save(frames: &[&Array], file: &Path) -> Result<(), Box<dyn Error>> {
    let shape: Vec<usize> =
        (frames.len() > 1).then_some(frames.len()).iter().chain(frames[0].shape()).copied().collect();
    let numbers = frames.iter().flat_map(|frame| frame.numbers());
    match frames[0].data() {
        Data::F32(_) => {
            write_npy(file, &ArrayD::from_shape_vec(shape, numbers.map(|it| it.to_f64() as f32).collect())?)?
        }
        _ => write_npy(file, &ArrayD::from_shape_vec(shape, numbers.map(Number::to_i64).collect())?)?,
    }
    Ok(())
}
