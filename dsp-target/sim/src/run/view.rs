//! The DSP as an observer sees it.

use std::ops::ControlFlow;

use machine::assembly::Register;
use machine::simulation::{Event, Issued, Observer, State};

use super::datapath::Datapath;
use super::stream::Stream;
use super::timing::Issue;
use super::{Processor, Stop};
use crate::code::{Code, Scalar, VectorId};
use crate::isa::VECTOR_FILES;

struct View<'a> {
    code: &'a Code,
    datapath: &'a Datapath,
}

impl State for View<'_> {
    fn read(&mut self, register: Register, lane: usize, lane_bytes: usize) -> Option<u64> {
        let index = *self.code.registers.get(&register)?;
        if !VECTOR_FILES.contains(register.file) {
            return Some(self.datapath.bits(Scalar(index)));
        }
        let bytes = self.datapath.vector(VectorId(index)).0.chunks(lane_bytes).nth(lane)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}

impl Processor<'_> {
    /// Lets the observer, if there is one, see the machine.
    #[cold]
    #[inline(never)]
    pub(super) fn show<T>(&mut self, look: impl FnOnce(&mut dyn Observer, &mut dyn State) -> T) -> Option<T> {
        let observer = self.observer.as_deref_mut()?;
        Some(look(observer, &mut View { code: self.code, datapath: &self.datapath }))
    }

    /// After `word` has taken effect in `stream`.
    #[cold]
    pub(super) fn show_after(&mut self, word: usize, issue: &Issue, stream: &Stream) -> Result<(), Stop> {
        let (&Issue { earliest, cycle, .. }, end) = (issue, stream.busy_until);
        let issued =
            Issued { word, earliest, cycle, idle: issue.for_other_unit(), end, penalty: stream.cycle - end };
        match self.show(|observer, state| observer.after(&issued, state)) {
            Some(ControlFlow::Break(())) => Err(Stop::Deadline { cycles: self.cycles }),
            _ => Ok(()),
        }
    }

    pub(super) fn tell(&mut self, event: Event) {
        self.show(|observer, _| observer.event(event));
    }
}
