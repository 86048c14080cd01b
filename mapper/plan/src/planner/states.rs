//! Keeps each state where it lies, on a target that can update in place. Elsewhere it is just an input and an output.
//!
//! A run is one iteration of a loop over frames, and a state is a variable that this loop carries. Each channel of an
//! image has a planar buffer of its own.
//!
//! ```text
//! s = if first { f(a) } else { input s }; output s = g(s)
//!     →  if first { nest { store b0, f(a) } }; nest { v0 = load b0; store b0, g(v0) }
//! ```

use ir::{Definitions, Module, Op, Range, Value};

use super::Planner;
use super::buffers::channel_count;
use crate::nest::{Buffer, Domain};
use crate::program::{BufferInfo, Home, Layout, Program};

#[derive(Default)]
pub(super) struct States {
    /// For each state, the buffer of each channel.
    ports: Vec<Vec<Buffer>>,
}

impl States {
    pub fn declare(program: &mut Program, module: &Module) -> Self {
        let (mut ports, mut count) = (Vec::new(), 0);
        for port in module.states() {
            let plain = BufferInfo::temporary(
                Domain::of(&port.ty),
                port.storage,
                Range::of(port.storage),
                Layout::Planar,
            );
            let declare = |plane| {
                program.buffers.push(BufferInfo { home: Home::State(plane), is_variable: true, ..plain })
            };
            let planes = count..count + channel_count(port) as usize;
            count = planes.end;
            ports.push(planes.map(declare).collect());
        }
        Self { ports }
    }

    pub fn count(&self) -> usize {
        self.ports.len()
    }

    /// The buffer that an operation reads, if it is the input of a state.
    pub fn read_by(&self, op: &Op, module: &Module) -> Option<Buffer> {
        let &Op::Input { index, element } = op else { return None };
        Some(
            self.ports[index.checked_sub(module.inputs.len() - self.count())?][element.unwrap_or(0) as usize],
        )
    }
}

impl Planner<'_> {
    /// The state that can hold `result`, because the only use of its old value is to be that result in one arm of a branch.
    pub(super) fn state_for(&self, result: Value, old: Value) -> Option<Buffer> {
        let buffer = self.states.read_by(self.facts.op(old)?, self.facts.module)?;
        let suits = !self.program.is_scalar(result)
            && self.layout(result) == Layout::Planar
            && self.program.buffers[buffer].storage.holds(self.program.ranges[result]);
        (suits && self.loops.is_empty() && self.facts.uses(old).len() == 1).then_some(buffer)
    }

    /// Ends the frame. Images come first, as they may look up the old tables.
    pub(super) fn keep_states(&mut self) {
        let (buffers, module) = (self.states.ports.concat(), self.facts.module);
        let Some(first) = module.states().first().filter(|_| !buffers.is_empty()) else { return };
        self.at.origin = first.origin;
        let values = &module.body.yields[module.body.yields.len() - buffers.len()..];
        let (images, others): (Vec<_>, Vec<_>) = buffers
            .iter()
            .copied()
            .zip(values.iter().copied())
            .partition(|&(_, value)| self.facts.is_image(value));
        for group in [images, others] {
            let (buffers, values): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            for &value in &values {
                if self.facts.is_table(value) && self.reads_other_length(value, &buffers) {
                    self.in_memory(value);
                }
            }
            self.assign(&buffers, &values);
            self.flush();
        }
    }

    /// Whether a table is made from one of `buffers` that another nest sets.
    fn reads_other_length(&self, table: Value, buffers: &[Buffer]) -> bool {
        let mut sources =
            self.cone(&[table]).into_iter().filter(|&value| self.domain(value) != self.domain(table));
        sources.any(|value| self.stored.get(&value).is_some_and(|buffer| buffers.contains(buffer)))
    }
}
