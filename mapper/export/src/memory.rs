//! Shares the workspace among the temporary images. Two of one size take turns in a *slot* if their lives do not overlap.

use std::ops::RangeInclusive;

use cranelift_entity::SecondaryMap;
use ir::Size;
use plan::{Buffer, Domain, Nest, Program, Step};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub size: Size,
    pub element_bytes: u32,
}

#[derive(Default)]
pub struct Memory {
    pub slots: Vec<Slot>,
    homes: SecondaryMap<Buffer, Option<usize>>,
    /// A nest that reads and writes a buffer writes to a spare slot, and the two then change places.
    spares: SecondaryMap<Buffer, Option<usize>>,
}

/// Where each buffer and each spare is first and last mentioned, counted in steps.
#[derive(Default)]
struct Lives {
    now: usize,
    spans: FxHashMap<(Buffer, bool), RangeInclusive<usize>>,
}

/// The buffers that a nest both loads and stores.
pub fn overwritten(nest: &Nest) -> impl Iterator<Item = Buffer> {
    nest.stores().map(|(buffer, _)| buffer).filter(|&buffer| nest.loads().any(|loaded| loaded == buffer))
}

impl Memory {
    pub fn of(program: &Program) -> Self {
        let (mut memory, mut lives, mut busy_until) = (Self::default(), Lives::default(), Vec::new());
        lives.walk(&program.body);
        let mut spans = Vec::from_iter(lives.spans);
        spans.sort_unstable_by_key(|(key, span)| (*span.start(), *key));
        for ((buffer, is_spare), span) in spans {
            let info = program.buffers[buffer];
            let (Domain::Image(size), true) = (info.domain, info.is_temporary()) else { continue };
            let wanted = Slot { size, element_bytes: info.storage.bytes() };
            let is_free = |&slot: &usize| memory.slots[slot] == wanted && busy_until[slot] < *span.start();
            let slot = (0..memory.slots.len()).find(is_free).unwrap_or_else(|| {
                memory.slots.push(wanted);
                busy_until.push(0);
                memory.slots.len() - 1
            });
            busy_until[slot] = *span.end();
            (if is_spare { &mut memory.spares } else { &mut memory.homes })[buffer] = Some(slot);
        }
        memory
    }

    pub fn home(&self, buffer: Buffer) -> usize {
        self.homes[buffer].expect("each temporary image has a slot")
    }

    pub fn spare(&self, buffer: Buffer) -> usize {
        self.spares[buffer].expect("only temporaries are overwritten")
    }
}

impl Lives {
    fn mention(&mut self, key: (Buffer, bool), at: usize) {
        let span = self.spans.entry(key).or_insert(at..=at);
        *span = at.min(*span.start())..=at.max(*span.end());
    }

    fn walk(&mut self, steps: &[Step]) {
        for step in steps {
            self.now += 1;
            let (start, (read, written)) = (self.now, step.accesses());
            read.into_iter().chain(written).for_each(|buffer| self.mention((buffer, false), start));
            step.blocks().into_iter().for_each(|block| self.walk(block));
            match step {
                Step::Nest(nest) => overwritten(nest).for_each(|buffer| self.mention((buffer, true), start)),
                // What comes from before a loop or goes round it lives through all of it.
                Step::Loop(looped) => {
                    let mut through = looped.carried.clone();
                    step.walk(&mut |inner| through.extend(inner.accesses().0));
                    for buffer in through {
                        let is_older = self.spans.get(&(buffer, false)).is_some_and(|it| *it.start() < start);
                        if is_older || looped.carried.contains(&buffer) {
                            [start, self.now].into_iter().for_each(|at| self.mention((buffer, false), at));
                        }
                    }
                }
                _ => {}
            }
        }
    }
}
