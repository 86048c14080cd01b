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
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use super::buffers::channel_count;
use crate::nest::{Buffer, Domain};
use crate::program::{BufferInfo, Home, Layout, Program};

#[derive(Default)]
pub(super) struct States {
    /// For each state, the buffer of each channel.
    ports: Vec<Vec<Buffer>>,
    /// The buffers that are still to be set, with their next values.
    unset: Vec<(Buffer, Value)>,
    /// The value that each holds until then.
    pub holders: FxHashMap<Buffer, Value>,
}

impl States {
    pub fn declare(program: &mut Program, module: &Module) -> Self {
        let (mut ports, mut count) = (Vec::<Vec<Buffer>>::new(), 0);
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
        let next = &module.body.yields[module.body.yields.len() - count..];
        Self {
            unset: ports.concat().into_iter().zip(next.iter().copied()).collect(),
            ports,
            holders: FxHashMap::default(),
        }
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

    /// Sets the images that nothing needs the old values of, ahead of a sink that would end their chance to share a nest
    /// with the outputs.
    pub(super) fn set_finished_states(&mut self) {
        if self.states.unset.is_empty() || self.at.scope_end + 1 != self.facts.last_point() {
            return;
        }
        let is_ready = |&(_, next): &(Buffer, Value)| {
            self.facts.is_image(next) && self.pending[next].is_some() && self.layout(next) == Layout::Planar
        };
        let mut ready: Vec<_> = self.states.unset.iter().copied().filter(is_ready).collect();
        while let Some(needed) = ready.iter().position(|&(buffer, _)| self.is_still_read(buffer, &ready)) {
            ready.remove(needed);
        }
        let (buffers, values): (Vec<_>, Vec<_>) = ready.iter().copied().unzip();
        self.assign(&buffers, &values);
        ready.iter().for_each(|&(buffer, next)| self.stored.insert(next, buffer));
        self.states.unset.retain(|state| !ready.contains(state));
    }

    /// Whether later code may read a state, once `ready` are set. Only they and the outputs are sure to be copies:
    /// a target may leave any other image as a view of what it is made from.
    fn is_still_read(&self, state: Buffer, ready: &[(Buffer, Value)]) -> bool {
        let is_output = |value: Value| {
            self.buffer_of(value)
                .is_some_and(|buffer| matches!(self.program.buffers[buffer].home, Home::Output(_)))
        };
        let mut unvisited = Vec::from_iter(self.states.holders.get(&state).copied());
        let mut seen = FxHashSet::default();
        while let Some(value) = unvisited.pop() {
            if !seen.insert(value) || self.program.is_scalar(value) {
                continue;
            }
            if is_output(value) || ready.iter().any(|&(_, next)| next == value) {
                continue;
            }
            for user in self.facts.users(value) {
                match user.filter(|site| self.defined.contains(site.dest)) {
                    Some(site) => unvisited.push(site.dest),
                    None => return true,
                }
            }
        }
        false
    }

    /// Ends the frame. Images come first, as they may look up the old tables.
    pub(super) fn keep_states(&mut self) {
        let Some(first) = self.facts.module.states().first().filter(|_| !self.states.unset.is_empty()) else {
            return;
        };
        self.at.origin = first.origin;
        let (images, others): (Vec<_>, Vec<_>) =
            self.states.unset.iter().copied().partition(|&(_, value)| self.facts.is_image(value));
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
