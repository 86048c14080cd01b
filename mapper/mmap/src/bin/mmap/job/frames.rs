//! The frames of a run: how many the inputs have, which of them run, and reading each in its turn.

use std::ops::Range;

use clap::{Args, value_parser};
use mmap_compiler::Arguments;

use super::{AgreedSizes, size_of};
use crate::failure::Failure;
use crate::files::Sequence;

#[derive(Args)]
pub struct FrameFlags {
    /// Give the results of this frame alone. The first is 0
    #[arg(long, value_name = "N")]
    pub frame: Option<usize>,
    /// Run N frames [default: as many as the inputs have]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub frames: Option<u32>,
}

impl FrameFlags {
    /// How many frames a run on `sequences` has. One that has a single frame serves them all.
    pub fn count(&self, sequences: &[Sequence]) -> Result<usize, Failure> {
        let several = || sequences.iter().filter(|sequence| sequence.count() > 1);
        let has = |sequence: &Sequence| format!("{} has {}", sequence.name(), sequence.count());
        if let Some(wanted) = self.frames.map(|wanted| wanted as usize) {
            return match several().find(|sequence| sequence.count() < wanted) {
                Some(short) => {
                    Err(Failure::user(format!("--frames asks for {wanted} frames, but {}", has(short))))
                }
                None => Ok(wanted),
            };
        }
        let Some(first) = several().next() else { return Ok(1) };
        match several().find(|sequence| sequence.count() != first.count()) {
            None => Ok(first.count()),
            Some(other) => Err(Failure::user(format!(
                "the numbers of frames differ: {}, but {}; give each input the same number or one, or add --frames N",
                has(first),
                has(other)
            ))),
        }
    }
}

/// Which frames run.
#[derive(Clone)]
pub struct Window {
    /// How many there are.
    pub count: usize,
    pub run: Range<usize>,
    /// Those before it only bring the states up to date.
    pub first_shown: usize,
}

impl Window {
    /// A frame that is `picked` may lie beyond these, in a later file.
    pub fn new(count: usize, picked: Option<usize>, has_states: bool) -> Window {
        let Some(picked) = picked else { return Window { count, run: 0..count, first_shown: 0 } };
        Window {
            count,
            run: if has_states { 0 } else { picked.min(count) }..picked.saturating_add(1).min(count),
            first_shown: picked,
        }
    }

    /// Fails unless the frame that is picked is among these.
    pub fn checked(self) -> Result<Window, Failure> {
        match self.first_shown < self.count {
            true => Ok(self),
            false => Err(no_such_frame(self.first_shown, self.count)),
        }
    }

    /// Whether several frames have results.
    pub fn is_stack(&self) -> bool {
        self.run.end > self.first_shown.saturating_add(1)
    }

    pub fn is_shown(&self, frame: usize) -> bool {
        frame >= self.first_shown
    }

    pub fn is_last(&self, frame: usize) -> bool {
        frame + 1 == self.run.end
    }

    /// What to call a frame, if there are several.
    pub fn number(&self, frame: usize) -> Option<usize> {
        (self.count > 1).then_some(frame)
    }

    /// A sentence about a frame, with its number if there are several.
    pub fn about(&self, frame: usize, sentence: impl std::fmt::Display) -> String {
        self.number(frame).map_or(sentence.to_string(), |number| format!("frame {number}: {sentence}"))
    }
}

pub fn no_such_frame(picked: usize, count: usize) -> Failure {
    let remedy = match count {
        1 => "the inputs have only frame 0, and --frames N runs on them N times".into(),
        _ => format!("the frames are 0 to {}", count - 1),
    };
    Failure::user(format!("there is no frame {picked}; {remedy}"))
}

/// The files of a run's inputs.
pub struct Inputs {
    pub sequences: Vec<Sequence>,
    pub window: Window,
}

impl Inputs {
    /// Reads the first frame that runs, which sets the sizes.
    pub fn read_first(&self, arguments: &mut Arguments, sizes: &mut AgreedSizes) -> Result<(), Failure> {
        for sequence in &self.sequences {
            arguments.remove(&sequence.port.name);
            let value = sequence.reader(if sequence.count() > 1 { self.window.run.start } else { 0 })()?;
            sizes.require_of(&sequence.port, &value, &sequence.name())?;
            arguments.set(&sequence.port.name, value);
        }
        Ok(())
    }

    /// Calls `step` for each frame that runs, with that frame in `arguments`, which hold the first already.
    pub fn each_frame(
        &self,
        arguments: &mut Arguments,
        mut step: impl FnMut(usize, &mut Arguments) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Range { start, end } = self.window.run;
        step(start, arguments)?;
        let several = self.sequences.iter().filter(|sequence| sequence.count() > 1 && end > start + 1);
        let mut readers: Vec<_> = several.map(|sequence| (sequence, sequence.reader(start + 1))).collect();
        for frame in start + 1..end {
            for (sequence, read) in &mut readers {
                let port = &sequence.port;
                let before = arguments.remove(&port.name).and_then(|value| size_of(port, &value));
                let value = read()?;
                if let Some((size, before)) =
                    size_of(port, &value).zip(before).filter(|(size, before)| size != before)
                {
                    return Err(Failure::user(format!(
                        "sizes differ: frame {frame} of {} is {size}, but frame {start} is {before}; pick one with --frame N",
                        sequence.name()
                    )));
                }
                arguments.set(&port.name, value);
            }
            step(frame, arguments)?;
        }
        Ok(())
    }
}
