//! The bridge to the SCAMP-5 target.

use std::ops::RangeInclusive;

use machine::ScampMachine;
use mlang::program::{Op, Statement, StatementKind};
use ndarray::ArrayView2;

use crate::mapping::{Note, SourceLine};
use crate::pipeline;
use crate::{
    Arguments, Array, Data, Error, ErrorKind, Interface, Options, Passes, Progress, ScampOptions, Size, sizes,
};

const EFFORTS: RangeInclusive<f64> = 0.0..=10_000.0;
const SHOWN_CHARACTERS: usize = 160;
const MOST_BITS: u32 = 30;

/// A listing for SCAMP-5, which has been proved in exact arithmetic to compute its filters.
#[non_exhaustive]
pub struct ScampKernel {
    pub instructions: usize,
    pub bus_steps: usize,
    pub registers: usize,
    /// The kernel and the program agree on the pixels that are at least this far from the edge.
    pub margin: usize,
    /// The greatest magnitude that a register reaches for inputs from 0 to 1.
    pub gain: f64,
    /// For each output, the most that [`ScampOptions::approximate`] changed one weight.
    pub largest_weight_errors: Vec<f64>,
    /// For each output, the sum of those changes: the most that a pixel changes for inputs within ±1.
    pub total_weight_errors: Vec<f64>,
    kernel: scamp::Kernel,
    pub(crate) machine: ScampMachine,
    pub(crate) interface: Interface,
}

impl ScampKernel {
    pub(crate) fn compile(
        program: &mlang::Program,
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
        if program.outputs.is_empty() {
            return Err(Error::options("scamp5 maps filters, and the program has no output"));
        }
        refuse_frames_and_sizes(program, options)?;
        // The passes only reveal the filters here, so switching one off could only lead to a refusal.
        let module = pipeline::optimised(program, &Options { passes: Passes::all(), ..options.clone() })?;
        let filters = scamp::Filters::of(module, approximate).map_err(explain)?;
        let mut report = |fraction: f64| {
            progress(Progress { step: "searching", done: (100.0 * fraction) as usize, total: 100 })
        };
        let chip = scamp::Chip { registers: machine.registers, saturates: machine.saturates };
        let kernel = scamp::map(filters, chip, scamp::Budget::new(effort, &mut report)).map_err(explain)?;
        let rounding = &kernel.filters.rounding;
        Ok(ScampKernel {
            instructions: kernel.counts.instructions,
            bus_steps: kernel.counts.bus_steps,
            registers: kernel.counts.registers,
            margin: kernel.margin,
            gain: kernel.gain,
            largest_weight_errors: rounding.iter().map(|rounding| rounding.largest).collect(),
            total_weight_errors: rounding.iter().map(|rounding| rounding.total).collect(),
            kernel,
            machine: machine.clone(),
            interface: Interface::of(program),
        })
    }

    /// How far each output can be from the interpreter's inside the margin, if no input pixel is beyond ±`peak`.
    /// That is a bound on the program's own f32 rounding, plus the effect of rounded weights.
    pub fn tolerances(&self, peak: f64) -> Vec<f64> {
        self.kernel.tolerances(peak)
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

    /// Takes arguments that have been checked.
    pub(crate) fn run(&self, arguments: &Arguments) -> Result<Vec<Array>, Error> {
        let pixels = arguments.get(&self.interface.inputs[0].name).and_then(|image| {
            match (image.shape(), image.data()) {
                (&[height, width], Data::F32(pixels)) => ArrayView2::from_shape((height, width), pixels).ok(),
                _ => None,
            }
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
}

/// The chip has one pixel in each PE, and its registers do not hold their values for long.
fn refuse_frames_and_sizes(program: &mlang::Program, options: &Options) -> Result<(), Error> {
    let refusal = |span, cause: String| {
        let line = program.sources.line(span);
        let (file, text) =
            (line.file.into(), line.text.trim().chars().take(SHOWN_CHARACTERS).collect::<String>().into());
        let line = ir::SourceLine { file, line: line.number as u32, text, task: None };
        Err(explain(scamp::Error::Unsupported { line, cause: format!("{cause}; use another target") }))
    };
    if let Some(state) = program.states.first() {
        return refusal(
            state.span,
            format!("scamp5 maps filters of one frame, and cannot keep `{}`", state.name),
        );
    }
    let sizes = sizes::resolve(program, options)?;
    let (main, mut pending) = (sizes[mlang::SizeId::MAIN], program.body.iter().rev().collect::<Vec<_>>());
    while let Some(Statement { kind, span }) = pending.pop() {
        match kind {
            StatementKind::Call { body, .. } | StatementKind::For { body, .. } => {
                pending.extend(body.iter().rev())
            }
            // An output's zeros come before the image that gives it its size.
            StatementKind::Define { op: Op::Broadcast(_), .. } => {}
            StatementKind::Define { result, .. }
                if let Some(size) =
                    program.value(*result).size.map(|id| sizes[id]).filter(|&size| size != main) =>
            {
                let (size, main) = (Size::of(size), Size::of(main));
                return refusal(
                    *span,
                    format!("on scamp5 every image has the input's size, {main}, and this one is {size}"),
                );
            }
            _ => {}
        }
    }
    Ok(())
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
