//! The DSP as an observer sees it.

use machine::assembly::Register;
use machine::simulation::{Event, Observer, State};

use super::Processor;
use super::datapath::Datapath;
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
    #[inline(always)]
    pub(super) fn show<T>(&mut self, look: impl FnOnce(&mut dyn Observer, &mut dyn State) -> T) -> Option<T> {
        let observer = self.observer.as_deref_mut()?;
        Some(look(observer, &mut View { code: self.code, datapath: &self.datapath }))
    }

    pub(super) fn tell(&mut self, event: Event) {
        self.show(|observer, _| observer.event(event));
    }
}
