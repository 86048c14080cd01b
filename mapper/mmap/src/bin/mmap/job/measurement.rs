//! Running compiled code on one frame after another, and what is found.

use std::time::Duration;

use mmap_compiler::{Arguments, ErrorKind, Run, Saturation};

use super::{Code, timed};
use crate::console;
use crate::failure::Failure;

/// The latest frame.
#[derive(Default)]
pub struct Measurement {
    pub run: Run,
    /// The best of the repeats.
    pub run_time: Duration,
    /// Whether every output was compared with the reference interpreter's, and was the same.
    pub validated: bool,
    /// How that comparison went on SCAMP-5, which has a tolerance.
    pub scamp: Option<ScampValidation>,
    pub saturations: Vec<Saturation>,
    /// The frames that have run, this one included.
    pub frames: usize,
    pub total_cycles: u64,
    pub total_time: Duration,
    has_unvalidated_frames: bool,
    /// The outputs whose saturation has been mentioned.
    noted: Vec<String>,
}

/// How a kernel's outputs compared with the reference interpreter's.
pub struct ScampValidation {
    /// The pixels inside the margin. An image can be too small to have any.
    pub pixels: usize,
    pub tolerances: Vec<f64>,
}

impl Measurement {
    /// Runs the next frame, in the memory of the one before.
    pub fn take(&mut self, code: &Code, arguments: &Arguments, repeats: u32) -> Result<(), Failure> {
        self.has_unvalidated_frames |= self.frames > 0 && !self.validated;
        (self.run_time, self.validated) = (Duration::MAX, false);
        for _ in 0..repeats {
            self.run_time =
                self.run_time.min(timed(|| code.executable.run_into(arguments, &mut self.run))?.1);
        }
        self.frames += 1;
        self.total_cycles += self.run.statistics.as_ref().map_or(0, |counted| counted.cycles);
        self.total_time += self.run_time;
        Ok(())
    }

    pub fn is_all_validated(&self) -> bool {
        self.validated && !self.has_unvalidated_frames
    }

    /// Says so the first time that an output saturates. `about` tells the sentence's frame or file.
    pub fn check_saturation(
        &mut self,
        code: &Code,
        arguments: &Arguments,
        about: impl Fn(String) -> String,
    ) -> Result<(), Failure> {
        let Some(check) = &code.saturation else { return Ok(()) };
        self.saturations.clear();
        let sentences = match check.check(arguments, &self.run) {
            Ok(found) => {
                self.saturations = found;
                self.saturations.iter().map(|it| (it.port.name.clone(), it.to_string())).collect()
            }
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error.into()),
            Err(error) => vec![(
                String::new(),
                format!("an output is at the limit of its type, and may have saturated: {error}"),
            )],
        };
        for (name, sentence) in sentences {
            if !self.noted.contains(&name) {
                console::note(about(sentence));
                self.noted.push(name);
            }
        }
        Ok(())
    }
}
