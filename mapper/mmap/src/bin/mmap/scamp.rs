//! The flags of the target `scamp5`, and what is said about its kernels.

use std::borrow::Cow;

use clap::Args;
use mmap_compiler::{
    Arguments, Array, Executable, Run, ScampKernel, ScampOptions, ScampSummary, ScampValidation, Target,
};
use serde_json::{Value, json};

use crate::binding::Binding;
use crate::failure::Failure;
use crate::job::{Code, Measurement};
use crate::report::milliseconds;

#[derive(Args)]
pub struct ScampFlags {
    /// scamp5: search this many times as long as by default; 0 does not search
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    effort: Option<f64>,
    /// scamp5: round the weights to multiples of 2^-BITS
    #[arg(long, value_name = "BITS")]
    approximate: Option<u32>,
}

impl ScampFlags {
    pub fn options(&self, target: &Target) -> Result<ScampOptions, Failure> {
        let mut options = ScampOptions::default();
        (options.effort, options.approximate) = (self.effort, self.approximate);
        if target.is_analogue() || options == ScampOptions::default() {
            return Ok(options);
        }
        let flag = if self.effort.is_some() { "--effort" } else { "--approximate" };
        Err(Failure::user(format!("{flag} does not apply here: it is for --target scamp5")))
    }
}

impl Measurement {
    /// Gives a sentence for each output that is not the reference interpreter's, within the kernel's tolerance.
    pub fn validate_away_from_edge(
        &mut self,
        kernel: &ScampKernel,
        arguments: &Arguments,
        reference: &Run,
    ) -> Vec<String> {
        let ScampValidation { pixels, differences, .. } =
            self.scamp.insert(kernel.validate(arguments, &self.run, reference));
        self.validated = *pixels > 0 && differences.is_empty();
        differences
            .iter()
            .map(|difference| format!("scamp5 against the reference interpreter: {difference}"))
            .collect()
    }
}

/// The outputs to compare with reference files. A kernel owes them nothing in its margin.
pub fn excusing_edge<'a>(
    executable: &Executable,
    run: &'a Run,
    references: &[(Binding, Array)],
) -> Cow<'a, Run> {
    let mut run = Cow::Borrowed(run);
    if let Some(kernel) = executable.scamp_kernel() {
        for (Binding { index, .. }, reference) in references {
            run.to_mut().outputs[*index] = kernel.with_edge_of(&run.outputs[*index], reference);
        }
    }
    run
}

pub fn json_fields(kernel: &ScampKernel, measured: Option<&Measurement>) -> [(&'static str, Value); 7] {
    let summary = kernel.summary();
    let validation = measured.and_then(|measurement| measurement.scamp.as_ref());
    [
        ("instructions", json!(summary.instructions)),
        ("bus_steps", json!(summary.bus_steps)),
        ("registers", json!({"analogue": summary.registers})),
        ("margin", json!(summary.margin)),
        ("largest_weight_errors", json!(summary.largest_weight_errors)),
        ("total_weight_errors", json!(summary.total_weight_errors)),
        ("tolerances", json!(validation.map(|validation| &validation.tolerances))),
    ]
}

pub fn summary(code: &Code, kernel: &ScampKernel, measured: Option<&Measurement>) -> String {
    let ScampSummary {
        instructions,
        bus_steps,
        registers,
        margin,
        largest_weight_errors,
        total_weight_errors,
        ..
    } = kernel.summary();
    let (target, time) = (code.executable.target(), milliseconds(code.compile_time));
    let mut text = format!(
        "{}: {instructions} instructions, {bus_steps} bus steps, {registers} registers, compiled and proved in {time}\n",
        target.name()
    );
    let errors = largest_weight_errors.iter().zip(&total_weight_errors);
    for (port, (largest, total)) in code.executable.interface().outputs.iter().zip(errors) {
        if *total > 0.0 {
            text += &format!(
                "`{}` is approximate: the largest error of a weight is {}, and that of a pixel is {} times the largest input\n",
                port.name,
                figure(*largest),
                figure(*total)
            );
        }
    }
    if let Some(Measurement { run_time, scamp, .. }) = measured {
        let verdict = scamp.as_ref().map_or(String::new(), |validation| verdict(validation, margin));
        text += &format!("ran at {} in {}{verdict}\n", code.executable.size(), milliseconds(*run_time));
    }
    text
}

fn verdict(
    ScampValidation { pixels, tolerances, differences, .. }: &ScampValidation,
    margin: usize,
) -> String {
    if *pixels == 0 {
        return format!(", not validated: no pixel lies inside the margin of {margin} at the edge");
    }
    let tolerances: Vec<_> = tolerances.iter().copied().map(figure).collect();
    format!(
        ", {} against the reference interpreter inside a margin of {margin} at the edge, with a tolerance of {}",
        if differences.is_empty() { "validated" } else { "failed" },
        tolerances.join(", ")
    )
}

/// To three significant digits.
fn figure(number: f64) -> String {
    let text = format!("{number:.2e}");
    text.parse().ok().filter(|_| number >= 1e-6).map_or(text, |rounded: f64| rounded.to_string())
}
