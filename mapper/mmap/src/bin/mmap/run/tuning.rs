//! `--tune`: the search, and its trials as text and as JSON.

use mmap_compiler::{Arguments, Options, Trial, Tuning};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::job::{self, Code, Source};
use crate::progress;

/// The whole search counts as compiling.
pub fn tune(
    source: &Source,
    options: &Options,
    arguments: &Arguments,
) -> Result<(Code, Vec<Trial>), Failure> {
    let (Tuning { executable, trials, .. }, compile_time) =
        job::timed(|| source.program.tune(options, arguments, progress::bar()))?;
    Ok((source.code(executable, compile_time)?, trials))
}

pub fn table(trials: &[Trial]) -> String {
    let heading = format!("{:>12} {:>12}  plan\n", "predicted", "simulated");
    let row = |Trial { plan, predicted_cycles, cycles, is_kept, .. }: &Trial| {
        format!("{predicted_cycles:>12} {cycles:>12}  {plan}{}\n", if *is_kept { " (kept)" } else { "" })
    };
    heading + &trials.iter().map(row).collect::<String>()
}

pub fn json(trials: &[Trial]) -> Value {
    let object = |Trial { plan, predicted_cycles, cycles, is_kept, .. }: &Trial| json!({"plan": plan, "predicted_cycles": predicted_cycles, "cycles": cycles, "kept": is_kept});
    trials.iter().map(object).collect()
}
