//! The bridge to the SCAMP-5 target.

use std::ops::RangeInclusive;

use machine::ScampMachine;
use ndarray::ArrayView2;

use crate::mapping::{self, Note, SourceLine};
use crate::{
    Arguments, Array, Data, Difference, Error, ErrorKind, Interface, Options, Passes, Program, Progress, Run,
    Tolerance,
};

const EFFORTS: RangeInclusive<f64> = 0.0..=10_000.0;
const MOST_BITS: u32 = 30;

/// The options that only `scamp5` reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ScampOptions {
    /// The work of the search, as a multiple of the default. That is 1, or 0 with every pass switched off.
    pub effort: Option<f64>,
    /// Rounds each weight to the nearest multiple of two to the power of minus this.
    pub approximate: Option<u32>,
}

/// A listing for SCAMP-5, which has been proved in exact arithmetic to compute its filters.
pub struct ScampKernel {
    kernel: scamp::Kernel,
    pub(crate) machine: ScampMachine,
    pub(crate) interface: Interface,
}

/// What a [`ScampKernel`] costs, and how close it comes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScampSummary {
    pub instructions: usize,
    pub bus_steps: usize,
    pub registers: usize,
    /// The kernel and the program agree on the pixels that are at least this far from the edge.
    pub margin: usize,
    /// For each output, the most that [`ScampOptions::approximate`] changed one weight.
    pub largest_weight_errors: Vec<f64>,
    /// For each output, the sum of those changes: the most that a pixel changes for inputs within ±1.
    pub total_weight_errors: Vec<f64>,
}

/// A kernel's outputs against the reference interpreter's, away from the edge.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScampValidation {
    /// The pixels that were compared in each output. An image can be too small to have any.
    pub pixels: usize,
    /// For each output, a bound on the program's own f32 rounding plus the effect of rounded weights.
    pub tolerances: Vec<f64>,
    pub differences: Vec<Difference>,
}

impl ScampKernel {
    pub(crate) fn compile(
        program: &Program,
        machine: &ScampMachine,
        options: &Options,
        mut progress: impl FnMut(Progress),
    ) -> Result<ScampKernel, Error> {
        let ScampOptions { effort, approximate } = options.scamp;
        let effort = effort.unwrap_or(f64::from(options.passes != Passes::none()));
        if !EFFORTS.contains(&effort) {
            return Err(Error::options(format!(
                "the effort must be from 0 to {}, not {effort}",
                EFFORTS.end()
            )));
        }
        if let Some(bits) = approximate.filter(|&bits| bits > MOST_BITS) {
            return Err(Error::options(format!(
                "weights are rounded to at most {MOST_BITS} bits, not {bits}"
            )));
        }
        if program.interface().outputs.is_empty() {
            return Err(Error::options("scamp5 maps filters, and the program has no output"));
        }
        // The passes only reveal the filters here, so switching one off could only lead to a refusal.
        let module =
            mapping::optimised(&program.typed, &Options { passes: Passes::all(), ..options.clone() });
        let filters = scamp::Filters::of(module, approximate).map_err(explain)?;
        let mut report = |fraction: f64| {
            progress(Progress { step: "searching", done: (100.0 * fraction) as usize, total: 100 })
        };
        let kernel = scamp::map(filters, machine.registers, scamp::Budget::new(effort, &mut report))
            .map_err(explain)?;
        Ok(ScampKernel { kernel, machine: machine.clone(), interface: program.interface().clone() })
    }

    pub fn summary(&self) -> ScampSummary {
        let scamp::Kernel { counts, margin, filters, .. } = &self.kernel;
        ScampSummary {
            instructions: counts.instructions,
            bus_steps: counts.bus_steps,
            registers: counts.registers,
            margin: *margin,
            largest_weight_errors: filters.rounding.iter().map(|rounding| rounding.largest).collect(),
            total_weight_errors: filters.rounding.iter().map(|rounding| rounding.total).collect(),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.kernel.text
    }

    pub(crate) fn notes(&self) -> Vec<Note> {
        let scamp::Kernel { filters, method, .. } = &self.kernel;
        let note = |index: usize| Note {
            line: SourceLine::of(&filters.module, filters.origin(index)),
            text: format!("{}; the kernel was {method}", filters.describe(index)),
        };
        (0..self.interface.outputs.len()).map(note).collect()
    }

    fn input<'a>(&self, arguments: &'a Arguments) -> Option<&'a Array> {
        arguments.get(&self.interface.inputs.first()?.name)
    }

    /// Takes arguments that have been checked.
    pub(crate) fn run(&self, arguments: &Arguments) -> Result<Vec<Array>, Error> {
        let pixels = self.input(arguments).and_then(|image| match (image.shape(), image.data()) {
            (&[height, width], Data::F32(pixels)) => ArrayView2::from_shape((height, width), pixels).ok(),
            _ => None,
        });
        let pixels = pixels.expect("a kernel has one input, an f32 image");
        if let Some(((y, x), value)) = pixels.indexed_iter().find(|(_, value)| !value.is_finite()) {
            return Err(Error::input(format!(
                "the input is {value} at x = {x}, y = {y}, which no analogue register holds"
            )));
        }
        let outputs = self.kernel.run(pixels, arguments.deadline);
        let outputs = outputs.ok_or_else(|| Error::new(ErrorKind::Timeout, "the run passed its deadline"))?;
        outputs
            .iter()
            .map(|output| Array::new(output.shape(), output.iter().copied().collect::<Vec<_>>()))
            .collect()
    }

    /// Compares the results that this kernel and the interpreter gave for `arguments`.
    ///
    /// # Panics
    /// If they are not of one program and size.
    pub fn validate(&self, arguments: &Arguments, found: &Run, reference: &Run) -> ScampValidation {
        let input = self.input(arguments).expect("the arguments hold the input");
        let peak = input.numbers().map(|pixel| pixel.to_f64().abs()).fold(0.0, f64::max);
        let pixels = input.shape().iter().map(|side| side.saturating_sub(2 * self.kernel.margin)).product();
        let tolerances = self.kernel.tolerances(peak);
        let differences = self.interface.outputs.iter().enumerate().filter_map(|(index, port)| {
            let expected = &reference.outputs[index];
            let found = self.with_edge_of(&found.outputs[index], expected);
            let difference =
                Difference::between(port, &found, expected, Tolerance::Within(tolerances[index]))?;
            Some(Difference { total: pixels, ..difference })
        });
        ScampValidation { pixels, differences: differences.collect(), tolerances }
    }

    /// An output of this kernel, with the pixels in its margin taken from `other`, an image of the same size.
    pub fn with_edge_of(&self, output: &Array, other: &Array) -> Array {
        let (margin, shape) = (self.kernel.margin, output.shape());
        let is_inside = |position: usize, side: usize| position >= margin && side - position > margin;
        let pixels = output.numbers().zip(other.numbers()).enumerate().map(|(index, (ours, theirs))| {
            let is_ours = is_inside(index / shape[1], shape[0]) && is_inside(index % shape[1], shape[1]);
            if is_ours { ours } else { theirs }
        });
        Array::new(shape, Data::convert(output.element(), pixels)).expect("the images have one size")
    }
}

fn explain(error: scamp::Error) -> Error {
    match error {
        scamp::Error::Unsupported { line: ir::SourceLine { file, line, text, .. }, cause } => {
            let message =
                format!("{file}:{line}: error: {cause}\n    {}", text.replace(char::is_control, " "));
            Error::new(ErrorKind::Program, message).at(&file, line as usize, None)
        }
        scamp::Error::TooBig(_) => Error::new(ErrorKind::TooBig, error),
        scamp::Error::Internal(_) => Error::new(ErrorKind::Internal, error),
    }
}
