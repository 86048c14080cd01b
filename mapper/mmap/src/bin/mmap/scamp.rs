//! The flags of the target `scamp5`, and what is said about its kernels.

use clap::Args;
use mmap_compiler::{Array, ScampKernel, ScampOptions, Target};
use serde_json::{Value, json};

use crate::check::pixels_inside;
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

/// How a kernel's outputs compared with the reference interpreter's.
pub struct Validation {
    /// The pixels inside the margin. An image can be too small to have any.
    pub pixels: usize,
    pub tolerances: Vec<f64>,
}

impl Validation {
    pub fn new(kernel: &ScampKernel, input: &Array) -> Validation {
        let peak = input.numbers().map(|pixel| pixel.to_f64().abs()).fold(0.0, f64::max);
        Validation { pixels: pixels_inside(input, kernel.margin), tolerances: kernel.tolerances(peak) }
    }
}

pub fn json_fields(kernel: &ScampKernel, measured: Option<&Measurement>) -> [(&'static str, Value); 8] {
    let validation = measured.and_then(|measurement| measurement.scamp.as_ref());
    [
        ("instructions", json!(kernel.instructions)),
        ("bus_steps", json!(kernel.bus_steps)),
        ("registers", json!({"analogue": kernel.registers})),
        ("margin", json!(kernel.margin)),
        ("gain", json!(kernel.gain)),
        ("largest_weight_errors", json!(kernel.largest_weight_errors)),
        ("total_weight_errors", json!(kernel.total_weight_errors)),
        ("tolerances", json!(validation.map(|validation| &validation.tolerances))),
    ]
}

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

fn verdict(Validation { pixels, tolerances }: &Validation, validated: bool, margin: usize) -> String {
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
