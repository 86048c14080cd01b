//! Compares outputs with what they should be, for validation, `--expect`, `compare` and the page alike.

use std::borrow::Cow;

use mmap_compiler::{Arguments, Array, Data, Difference, Executable, Port, Run, Tolerance};

use crate::job::{Code, Measurement, ScampValidation, Window};

/// One output against what it should be.
pub struct Check<'a> {
    pub port: &'a Port,
    /// Whose output it is, where there are two runs.
    pub author: Option<&'static str>,
    pub found: Cow<'a, Array>,
    /// Such as `the reference interpreter`, or a file's name.
    pub against: String,
    pub expected: &'a Array,
    pub tolerance: Tolerance,
    pub difference: Option<Difference>,
}

impl<'a> Check<'a> {
    pub const INTERPRETER: &'static str = "the reference interpreter";

    /// The result at `index` against a value, and what to call that. SCAMP-5 owes it nothing in its margin.
    pub fn new(
        (executable, run): (&'a Executable, &'a Run),
        index: usize,
        (against, expected): (&str, &'a Array),
        tolerance: Tolerance,
    ) -> Check<'a> {
        let (port, found) =
            result_ports(executable).zip(results(run)).nth(index).expect("each port has a result");
        let margin = executable.scamp_kernel().map(|kernel| kernel.margin);
        let found =
            margin.map_or(Cow::Borrowed(found), |margin| Cow::Owned(with_edge_of(found, expected, margin)));
        let mut difference = Difference::between(port, &found, expected, tolerance);
        if let Some((difference, margin)) = difference.as_mut().zip(margin) {
            difference.total = pixels_inside(expected, margin);
        }
        Check { port, author: None, found, against: against.into(), expected, tolerance, difference }
    }

    /// A line, if the check passed.
    pub fn confirmation(&self) -> Option<String> {
        self.difference.is_none().then(|| format!("`{}` matches {}\n", self.port.name, self.against))
    }

    /// A sentence, if the check failed.
    pub fn mismatch(&self) -> Option<String> {
        self.difference.as_ref().map(|difference| format!("against {}: {difference}", self.against))
    }
}

/// The outputs, and then the states.
pub fn result_ports(executable: &Executable) -> impl Iterator<Item = &Port> {
    executable.interface().outputs.iter().chain(&executable.interface().states)
}

fn results(run: &Run) -> impl Iterator<Item = &Array> {
    run.outputs.iter().chain(&run.states)
}

/// The sentences about what differs in a run. A long sequence could have them for every frame, so only the first are kept.
#[derive(Default)]
pub struct Mismatches {
    sentences: Vec<String>,
    later_frames: usize,
}

impl Mismatches {
    const MOST_SENTENCES: usize = 8;

    pub fn add(&mut self, window: &Window, frame: usize, sentences: Vec<String>) {
        match self.sentences.len() < Self::MOST_SENTENCES {
            true => self.sentences.extend(sentences.iter().map(|sentence| window.about(frame, sentence))),
            false => self.later_frames += usize::from(!sentences.is_empty()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sentences.is_empty()
    }

    pub fn into_sentences(mut self) -> Vec<String> {
        self.sentences.extend(
            (self.later_frames > 0).then(|| format!("later frames that differ: {}", self.later_frames)),
        );
        self.sentences
    }
}

/// A sentence about `subject` for each check that failed.
pub fn mismatches(subject: &str, checks: &[Check]) -> Vec<String> {
    checks.iter().filter_map(Check::mismatch).map(|mismatch| format!("{subject} {mismatch}")).collect()
}

impl Measurement {
    /// Gives a sentence for each of `code`'s outputs that is not the reference interpreter's, as its target promises.
    pub fn validate(
        &mut self,
        code: &Code,
        arguments: &Arguments,
        reference: &Run,
        subject: &str,
    ) -> Vec<String> {
        self.scamp = code.executable.scamp_kernel().map(|kernel| {
            let input = arguments.get(&code.executable.interface().inputs[0].name);
            let input = input.expect("the kernel has run on its input");
            let peak = input.numbers().map(|pixel| pixel.to_f64().abs()).fold(0.0, f64::max);
            ScampValidation {
                pixels: pixels_inside(input, kernel.margin),
                tolerances: kernel.tolerances(peak),
            }
        });
        let mismatches = mismatches(subject, &self.checks(code, Check::INTERPRETER, reference));
        self.validated = mismatches.is_empty() && self.scamp.as_ref().is_none_or(|scamp| scamp.pixels > 0);
        mismatches
    }

    /// Each output and state against that of `reference`, whose results are in the same order.
    pub fn checks<'a>(&'a self, code: &'a Code, against: &str, reference: &'a Run) -> Vec<Check<'a>> {
        let tolerance = |index: usize| match &self.scamp {
            None => Some(code.tolerance),
            Some(scamp) => (scamp.pixels > 0).then(|| Tolerance::Within(scamp.tolerances[index])),
        };
        let check = |(index, expected)| {
            Some(Check::new((&code.executable, &self.run), index, (against, expected), tolerance(index)?))
        };
        results(reference).enumerate().filter_map(check).collect()
    }
}

fn pixels_inside(image: &Array, margin: usize) -> usize {
    image.shape().iter().map(|side| side.saturating_sub(2 * margin)).product()
}

/// `output`, with the pixels in its margin taken from `other`, an image of the same size.
fn with_edge_of(output: &Array, other: &Array, margin: usize) -> Array {
    let shape = output.shape();
    let is_inside = |position: usize, side: usize| position >= margin && side - position > margin;
    let pixels = output.numbers().zip(other.numbers()).enumerate().map(|(index, (ours, theirs))| {
        let is_ours = is_inside(index / shape[1], shape[0]) && is_inside(index % shape[1], shape[1]);
        if is_ours { ours } else { theirs }
    });
    Array::new(shape, Data::convert(output.element(), pixels)).expect("the images have one size")
}
