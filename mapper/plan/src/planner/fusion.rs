//! Decides what shares a nest, and what a nest stores for later.
//!
//! Stores wait in a *batch* until something needs their buffers, so that they share one nest and what they have in
//! common is computed once. When the batch runs, its nest also stores each stage that later code needs, if computing
//! that again would cost more than loading it.
//!
//! ```text
//! let g = costly(img);            nest { g = costly(img); store b0, g; n = reduce.sum g }
//! n = sum(g);                →
//! out = g * 255 / n;              nest { g = load b0; store out, g * 255 / n }
//! ```

use ir::{Axis, Pass, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Planner;
use crate::nest::{Buffer, Domain, Expr, Nest, Sink, Stage};
use crate::program::{Layout, Step};

/// Stores that will share a nest.
#[derive(Default)]
pub(super) struct Batch {
    stores: Vec<(Value, Buffer)>,
    /// Those of them from which later nests can load their values.
    kept: FxHashMap<Value, Buffer>,
    /// How many batches have run.
    done: u32,
}

impl Planner<'_> {
    /// The buffer of a value, which holds it once the open batch has run.
    pub(super) fn store(&mut self, value: Value) -> Buffer {
        if self.buffer_of(value).is_none() {
            self.make_room(&[value]);
        }
        self.buffer_of(value).unwrap_or_else(|| {
            let buffer = self.temporary_with_margins(value);
            self.submit(value, buffer);
            buffer
        })
    }

    /// The buffer of a value, which holds it now.
    pub(super) fn in_memory(&mut self, value: Value) -> Buffer {
        let buffer = self.store(value);
        if self.is_in_batch(value) {
            self.flush_for(value);
        }
        buffer
    }

    /// Adds stores to the batch, and runs it first if they cannot all join it.
    pub(super) fn submit_all(&mut self, stores: &[(Value, Buffer)]) {
        let is_channel = |&(_, buffer): &(Value, Buffer)| self.program.buffers[buffer].layout.channel().1 > 1;
        let are_together = self.target.stores_channels_together() && stores.iter().all(is_channel);
        for group in stores.chunks(if are_together { usize::MAX } else { self.costs.stores_per_nest }) {
            let (bits, others): (Vec<_>, Vec<_>) =
                group.iter().partition(|(value, _)| self.bit_planes.contains(value));
            for group in [bits, others].into_iter().filter(|group| !group.is_empty()) {
                self.make_room(&group.iter().map(|&(value, _)| value).collect::<Vec<_>>());
                group.into_iter().for_each(|(value, buffer)| self.submit(value, buffer));
            }
        }
    }

    /// Adds a store from which later nests do not load the value itself.
    pub(super) fn submit_copy(&mut self, value: Value, buffer: Buffer) {
        self.make_room(&[value]);
        self.batch_mut(value).stores.push((value, buffer));
        self.add_conversion(value, buffer, self.program.buffers[buffer].layout);
    }

    /// Gives variables their next values, all from the old ones. The values have one domain and one layout.
    pub(super) fn overwrite(&mut self, stores: &[(Value, Buffer)]) {
        self.make_room(&stores.iter().map(|&(value, _)| value).collect::<Vec<_>>());
        self.batch_mut(stores[0].0).stores.extend(stores);
        self.once_read(|planner| planner.flush_for(stores[0].0));
    }

    /// Ends a nest with a sink that needs all of its operands.
    pub(super) fn consume(&mut self, sink: Sink) {
        let (first, operands) = (sink.values()[0], sink.values());
        if self.capabilities.mixes_sinks {
            self.make_room(operands);
            return self.once_read(|planner| planner.run_batch(first, Some(sink)));
        }
        self.prepare_own_nest(operands);
        self.push_nest(vec![sink]);
    }

    /// Does the stores that must come before a nest which computes these images, and has no room for stores.
    pub(super) fn prepare_own_nest(&mut self, operands: &[Value]) {
        let cone = self.cone(operands);
        for value in self.once_read(|planner| planner.worth_keeping(&cone)) {
            self.store(value);
        }
        if self.must_wait(operands) || cone.iter().any(|&value| self.is_in_batch(value)) {
            self.flush_for(operands[0]);
        }
    }

    /// Whether a nest that computes a value would read one of `buffers` far from its own point.
    pub(super) fn reads_far_into(&self, value: Value, buffers: &[Buffer]) -> bool {
        let distant = |value: Value| {
            let expr = &self.pending(value)?.expr;
            self.stored.get(&expr.distant().filter(|_| self.is_stored_first(value, expr))?)
        };
        self.cone(&[value]).into_iter().filter_map(distant).any(|buffer| buffers.contains(buffer))
    }

    /// Runs all the stores that wait.
    pub(super) fn flush(&mut self) {
        for stream in 0..self.batches.len() {
            self.flush_stream(stream);
        }
    }

    /// Runs the batch that a value would join.
    pub(super) fn flush_for(&mut self, value: Value) {
        self.flush_stream(self.stream(value));
    }

    pub(super) fn is_in_batch(&self, value: Value) -> bool {
        self.batches[self.stream(value)].kept.contains_key(&value)
    }

    /// The number of the batch that a nest must await to load an image that is being stored.
    pub(super) fn open_batch(&self, value: Value) -> u32 {
        if self.stream(value) == TABLES { 0 } else { self.batches[IMAGES].done + 1 }
    }

    /// Whether the nests that need a pending value would compute more than `allowed` operations of it.
    pub(super) fn is_worth_storing(&self, value: Value, allowed: u32) -> bool {
        self.pending(value).is_some()
            && self.work(&self.cone(&[value]))[&value] > self.allowance(value, allowed)
    }

    fn stream(&self, value: Value) -> usize {
        if matches!(self.domain(value), Domain::Image(_)) { IMAGES } else { TABLES }
    }

    fn batch_mut(&mut self, value: Value) -> &mut Batch {
        &mut self.batches[self.stream(value)]
    }

    pub(super) fn buffer_of(&self, value: Value) -> Option<Buffer> {
        self.stored.get(&value).or(self.batches[self.stream(value)].kept.get(&value)).copied()
    }

    fn submit(&mut self, value: Value, buffer: Buffer) {
        let info = self.program.buffers[buffer];
        let layout =
            if matches!(info.layout, Layout::Interleaved { .. }) { Layout::Planar } else { info.layout };
        self.batch_mut(value).stores.push((value, buffer));
        if layout != self.layout(value) {
            self.add_conversion(value, buffer, layout);
        } else if self.buffer_of(value).is_none() && (self.is_costed(value) || info.is_temporary()) {
            self.batch_mut(value).kept.insert(value, buffer);
        }
    }

    fn must_wait(&self, values: &[Value]) -> bool {
        values.iter().any(|&value| self.awaited[value] > self.batches[IMAGES].done)
    }

    /// Runs the batch, unless a nest that computes these values can share it.
    fn make_room(&mut self, values: &[Value]) {
        let stores = &self.batches[self.stream(values[0])].stores;
        let shape = |value: Value| (self.domain(value), self.layout(value));
        let is_alike = stores.first().is_none_or(|&(first, _)| shape(first) == shape(values[0]));
        let is_full = stores.len() >= self.costs.stores_per_nest || !self.passes.enabled(Pass::Fuse);
        if is_full || !is_alike || self.must_wait(values) {
            self.flush_for(values[0]);
        }
    }

    /// Does something as it is to be done once the current instruction needs its operands no more.
    fn once_read<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.at.has_read_operands, true);
        let result = act(self);
        self.at.has_read_operands = before;
        result
    }

    fn flush_stream(&mut self, stream: usize) {
        if let Some(&(first, _)) = self.batches[stream].stores.first() {
            self.run_batch(first, None);
        }
    }

    /// Makes a nest of the batch that `like` would join.
    fn run_batch(&mut self, like: Value, last: Option<Sink>) {
        let stream = self.stream(like);
        let stored = self.batches[stream].stores.iter().map(|&(value, _)| value);
        let roots: Vec<Value> = stored.chain(last.iter().flat_map(Sink::values).copied()).collect();
        for value in self.worth_keeping(&self.cone(&roots)) {
            let buffer = self.temporary_with_margins(value);
            self.submit(value, buffer);
        }
        let done = self.batches[stream].done + 1;
        let Batch { stores, kept, .. } =
            std::mem::replace(&mut self.batches[stream], Batch { done, ..Batch::default() });
        self.push_nest(
            stores.into_iter().map(|(value, buffer)| Sink::Store { buffer, value }).chain(last).collect(),
        );
        kept.into_iter().for_each(|(value, buffer)| self.stored.insert(value, buffer));
    }

    pub(super) fn push_nest(&mut self, sinks: Vec<Sink>) {
        let roots: Vec<Value> = sinks.iter().flat_map(Sink::values).copied().collect();
        // Images can look up tables, but no table is made from an image but by a sink.
        if self.stream(roots[0]) == IMAGES {
            self.flush_stream(TABLES);
        }
        let (cone, origin) = (self.cone(&roots), self.at.origin);
        let stage = |&value: &Value| match self.pending(value) {
            Some(pending) => Stage { value, expr: pending.expr.clone(), origin: pending.origin },
            None => Stage { value, expr: Expr::Load(self.stored[&value]), origin },
        };
        let (domain, is_bitwise) = (self.domain(roots[0]), self.bit_planes.contains(&roots[0]));
        let stages = cone.iter().map(stage).collect();
        self.steps.push(Step::Nest(Nest { domain, is_bitwise, stages, sinks, origin }));
        self.computed.extend(cone);
    }

    /// The values that a nest needs to compute `roots`: those that it loads, and then the stages in program order.
    pub(super) fn cone(&self, roots: &[Value]) -> Vec<Value> {
        let (mut cone, mut seen, mut unvisited) = (Vec::new(), FxHashSet::default(), roots.to_vec());
        while let Some(value) = unvisited.pop() {
            if self.program.is_scalar(value) || !seen.insert(value) {
                continue;
            }
            cone.push(value);
            let Some(pending) = self.pending(value) else { continue };
            unvisited.extend(pending.expr.operands());
            if let Expr::Loop(looped) = &pending.expr {
                let results = looped.body.carried.iter().map(|carried| carried.result);
                unvisited.extend(results.filter(|&result| self.pending(result).is_some()));
            }
        }
        cone.sort_unstable_by_key(|&value| (self.pending(value).map(|pending| pending.point), value));
        cone
    }

    /// The operations of each value of a cone, with those of its operands.
    fn work(&self, cone: &[Value]) -> FxHashMap<Value, u32> {
        let mut work = FxHashMap::default();
        for &value in cone {
            let is_one_line = self.stream(value) == IMAGES
                && !Axis::BOTH.iter().all(|&axis| self.facts.varies(value, axis));
            let total = self.pending(value).filter(|_| !(is_one_line && self.costs.shares_lines)).map_or(
                0,
                |pending| {
                    let operands =
                        pending.expr.operands().into_iter().filter_map(|operand| work.get(&operand).copied());
                    operands.fold(self.operations(value, &pending.expr), u32::saturating_add)
                },
            );
            work.insert(value, total);
        }
        work
    }

    /// To pick a few pixels again, all of their image would be loaded again.
    fn operations(&self, value: Value, expr: &Expr) -> u32 {
        let pixels = |image: Value| self.program.module.values[image].ty.size().map_or(1, ir::Size::pixels);
        let is_decimation =
            matches!(expr, Expr::Resample(source, _) if pixels(source.value) > 2 * pixels(value));
        expr.operations() + if is_decimation { self.costs.reload } else { 0 }
    }

    /// How many operations of a value are better repeated than stored. Nothing is, where a store is a register.
    fn allowance(&self, value: Value, in_memory: u32) -> u32 {
        if self.target.fits_registers(self.domain(value), self.bit_planes.contains(&value)) {
            0
        } else {
            in_memory
        }
    }

    /// The stages of a cone that later code needs, and would take longer to compute again than to load.
    fn worth_keeping(&self, cone: &[Value]) -> Vec<Value> {
        let (work, mut recomputed, mut worth) = (self.work(cone), FxHashSet::default(), Vec::new());
        for &value in cone.iter().rev().filter(|&&value| self.buffer_of(value).is_none()) {
            let reads_later = |reader: &Value| match work.contains_key(reader) {
                true => recomputed.contains(reader),
                false => !self.computed.contains(*reader),
            };
            if self.has_later_use(value) || self.readers[value].iter().any(reads_later) {
                match work[&value] > self.allowance(value, self.costs.reload) {
                    true => worth.push(value),
                    false => _ = recomputed.insert(value),
                }
            }
        }
        worth
    }

    fn has_later_use(&self, value: Value) -> bool {
        let (uses, first) = (self.facts.uses(value), self.at.now + u32::from(self.at.has_read_operands));
        let next = uses.get(uses.partition_point(|&point| point < first));
        next.is_some_and(|&point| point <= self.at.scope_end) || self.outputs.wants(value)
    }
}

/// The two streams of stores. Neither waits for the other, but a nest over images first runs the batch of tables.
const TABLES: usize = 0;
const IMAGES: usize = 1;
