//! What is said about a kernel for SCAMP-5, as text.

use mmap_compiler::ScampKernel;

use super::milliseconds;
use crate::job::{Code, Measurement, ScampValidation};

pub fn summary(code: &Code, kernel: &ScampKernel, measured: Option<&Measurement>) -> String {
    let ScampKernel { instructions, bus_steps, registers, margin, gain, .. } = *kernel;
    let (target, time) = (code.executable.target(), milliseconds(code.compile_time));
    let mut text = format!(
        "{}: {instructions} instructions, {bus_steps} bus steps, {registers} registers, compiled and proved in {time}\n",
        target.name()
    );
    if gain > 1.0 {
        text += &format!(
            "registers reach {gain} times the largest input, so on the chip only inputs from 0 to 127 / {gain} stay in range\n"
        );
    }
    let errors = kernel.largest_weight_errors.iter().zip(&kernel.total_weight_errors);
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
    if let Some(Measurement { run_time, validated, scamp, .. }) = measured {
        let verdict =
            scamp.as_ref().map_or(String::new(), |validation| verdict(validation, *validated, margin));
        text += &format!("ran at {} in {}{verdict}\n", code.executable.size(), milliseconds(*run_time));
    }
    text
}

fn verdict(
    ScampValidation { pixels, tolerances }: &ScampValidation,
    validated: bool,
    margin: usize,
) -> String {
    if *pixels == 0 {
        return format!(", not validated: no pixel lies inside the margin of {margin} at the edge");
    }
    let tolerances: Vec<_> = tolerances.iter().copied().map(figure).collect();
    format!(
        ", {} against the reference interpreter inside a margin of {margin} at the edge, with a tolerance of {}",
        if validated { "validated" } else { "failed" },
        tolerances.join(", ")
    )
}

/// To three significant digits.
fn figure(number: f64) -> String {
    let text = format!("{number:.2e}");
    text.parse().ok().filter(|_| number >= 1e-6).map_or(text, |rounded: f64| rounded.to_string())
}
