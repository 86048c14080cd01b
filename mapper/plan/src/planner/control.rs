//! Plans branches and loops. Each value that passes through one gets a variable buffer.
//!
//! ```text
//! x = if c { f(a) } else { g(a) }  →  if c { nest { store b1, f(a) } } else { nest { store b1, g(a) } }
//! ```

use ir::{Block, Definitions, InstKind, LoopKind, Op, Range, Value};

use super::Planner;
use super::stages::is_displaced;
use crate::nest::{Buffer, Domain, Expr};
use crate::program::{Counter, Layout, Loop, ScalarStep, Step};

/// A loop may repeat so many operations of an invariant, which take no longer than the load in their place would.
const REPEATED_OPERATIONS: u32 = 1;

impl<'a> Planner<'a> {
    pub(super) fn branch(&mut self, condition: Value, [then, otherwise]: [&'a Block; 2], results: &[Value]) {
        let (origin, [middle, end]) = (self.at.origin, self.facts.ends(self.at.now));
        self.flush();
        let mut buffers = Vec::new();
        for ((&result, &from), &other) in results.iter().zip(&then.yields).zip(&otherwise.yields) {
            let range = self.program.ranges[result];
            let reused = self.changed_table(from).and_then(|table| self.reuse(table, end, range, &buffers));
            let reused = reused.or(self.state_for(result, other)).or(self.state_for(result, from));
            buffers.push(reused.unwrap_or_else(|| self.variable(result, range, true)));
        }
        let arm = |planner: &mut Self, block: &'a Block, end: u32| {
            planner.scope(end, |planner| {
                planner.block(block);
                planner.at.origin = origin;
                planner.assign(&buffers, &block.yields);
            })
        };
        self.tables.skipped.push(middle + 1..end);
        let then = arm(self, then, middle);
        self.tables.skipped.pop();
        let otherwise = arm(self, otherwise, end - 1);
        self.steps.push(Step::If { condition, then, otherwise, origin });
        self.advance();
        self.find_all(results.iter().copied(), &buffers);
    }

    pub(super) fn repeat(&mut self, looped: &'a ir::Loop) {
        let (origin, [last, _]) = (self.at.origin, self.facts.ends(self.at.now));
        let mut buffers = Vec::new();
        for carried in &looped.carried {
            let range = self.program.ranges[carried.current].union(self.program.ranges[carried.result]);
            let may_be_output = self.capabilities.updates_in_place || !self.facts.is_image(carried.result);
            let reused = self.reuse(carried.init, self.at.now, range, &buffers);
            buffers.push(reused.unwrap_or_else(|| self.variable(carried.result, range, may_be_output)));
        }
        let outer = std::mem::take(&mut self.steps);
        let halos = self.store_invariants(looped, last);
        self.assign(&buffers, &looped.carried.iter().map(|carried| carried.init).collect::<Vec<_>>());
        self.flush();
        self.steps.extend(halos);
        let entry = std::mem::replace(&mut self.steps, outer);

        let counter = self.counter(looped);
        self.loops.push((looped, buffers.clone()));
        let body = self.scope(last, |planner| {
            counter.iter().for_each(|counter| planner.finish(counter.index));
            planner.find_all(looped.carried.iter().map(|carried| carried.current), &buffers);
            planner.block(&looped.body);
            planner.at.origin = origin;
            if final_break(&looped.body).is_none() {
                planner.assign(&buffers, &looped.body.yields);
            }
        });
        self.loops.pop();
        self.steps.push(Step::Loop(Loop { counter, carried: buffers.clone(), entry, body, origin }));
        self.advance();
        self.find_all(looped.carried.iter().map(|carried| carried.result), &buffers);
    }

    pub(super) fn leave(&mut self, inst: &ir::Inst, condition: Value, values: &[Value]) {
        let (looped, buffers) = self.loops.last().expect("a break is in a loop").clone();
        let (origin, now) = (self.at.origin, self.at.now);
        if final_break(&looped.body).is_some_and(|last| std::ptr::eq(last, inst)) {
            self.at.scope_end = now;
            self.assign(&buffers, values);
        } else if !looped.carried.iter().map(|carried| &carried.current).eq(values) {
            self.flush();
            let mut then = self.scope(now, |planner| planner.assign(&buffers, values));
            then.push(Step::Break(self.program.add_constant(ir::Literal::Bool(true)), origin));
            return self.steps.push(Step::If { condition, then, otherwise: Vec::new(), origin });
        }
        self.flush();
        self.steps.push(Step::Break(condition, origin));
    }

    fn counter(&self, looped: &ir::Loop) -> Option<Counter> {
        let LoopKind::Counted { index, start, end } = looped.kind else { return None };
        let defaults = self.defaults.get_or_init(|| self.facts.module.defaults());
        let likely = defaults[start].zip(defaults[end]);
        let likely = likely.and_then(|(start, end)| end.integer()?.checked_sub(start.integer()?));
        Some(Counter { index, start, end, likely })
    }

    /// Plans steps that may not run, up to the point `end`, and forgets what they store.
    fn scope(&mut self, end: u32, plan: impl FnOnce(&mut Self)) -> Vec<Step> {
        let (outer, outer_end) =
            (std::mem::take(&mut self.steps), std::mem::replace(&mut self.at.scope_end, end));
        let (stored, conversions) = (self.stored.enter(), self.conversions.enter());
        plan(self);
        self.flush();
        self.stored.leave(stored);
        self.conversions.leave(conversions);
        self.at.scope_end = outer_end;
        std::mem::replace(&mut self.steps, outer)
    }

    /// A buffer for all that `result` can be: its output if possible, so that no copy is needed.
    fn variable(&mut self, result: Value, range: Range, may_be_output: bool) -> Buffer {
        let (domain, layout) = (self.domain(result), self.layout(result));
        let is_in_memory =
            domain != Domain::Scalar && !self.target.fits_registers(domain, layout == Layout::Bits);
        let output = self.output_for(result, range).filter(|_| may_be_output && is_in_memory);
        let buffer = output.unwrap_or_else(|| self.temporary(result, range, layout));
        self.program.buffers[buffer].is_variable = true;
        buffer
    }

    fn find_all(&mut self, values: impl Iterator<Item = Value>, buffers: &[Buffer]) {
        for (value, &buffer) in values.zip(buffers) {
            self.find_in(value, buffer);
            self.finish(value);
        }
    }

    /// Sets variables all at once. Scalars come last, since nests may read the old ones. A value that is resampled from
    /// a variable is stored first, since a nest can neither do that in place nor span two sizes.
    pub(super) fn assign(&mut self, buffers: &[Buffer], values: &[Value]) {
        self.at.has_read_operands = false;
        for &value in values {
            if self.reads_far_into(value, buffers) {
                self.in_memory(value);
            }
        }
        let (mut groups, mut scalars) = (Vec::<Vec<(Value, Buffer)>>::new(), Vec::new());
        for (&buffer, &value) in buffers.iter().zip(values) {
            let shape =
                |buffer: Buffer| (self.program.buffers[buffer].domain, self.program.buffers[buffer].layout);
            let (domain, layout) = shape(buffer);
            let group = groups.iter().position(|group| shape(group[0].1) == (domain, layout));
            if domain == Domain::Scalar {
                scalars.push(ScalarStep::Set { buffer, value });
            } else if self.stored.get(&value) != Some(&buffer) {
                // A conversion is a copy, so no nest below reads a variable that another one sets.
                let store = (self.in_layout(value, layout), buffer);
                match group {
                    Some(group) => groups[group].push(store),
                    None => groups.push(vec![store]),
                }
            }
        }
        groups.iter().for_each(|group| self.overwrite(group));
        scalars.into_iter().for_each(|step| self.push_scalar(step));
    }

    /// Does once, before a loop that ends at the point `last`, what it would do to the same values in every iteration.
    /// Gives the steps that fill their halos.
    fn store_invariants(&mut self, looped: &ir::Loop, last: u32) -> Vec<Step> {
        let mut halos = Vec::new();
        for site in self.facts.between(self.at.now, last) {
            let is_known = |planner: &Self, value: Value| planner.defined.contains(value);
            match self.accesses.read(site.op).filter(|_| self.accesses.rectangle(site.op).is_none()) {
                Some(
                    read @ (Expr::Read(source, _) | Expr::Resample(source, _) | Expr::Stencil(source, ..)),
                ) if is_known(self, source.value)
                    && source.border.constant().is_none_or(|it| is_known(self, it)) =>
                {
                    let read = self.with_readable_operands(site.dest, read);
                    let Some((source, _)) = read.neighbours().filter(|_| is_displaced(&read)) else {
                        continue;
                    };
                    if self.pending(source.value).is_none() || self.is_in_batch(source.value) {
                        halos.push(Step::Halo(self.store(source.value), source, self.at.origin));
                    }
                }
                _ => {}
            }
            let wanted = match site.op {
                Op::Index { .. } if self.facts.is_image(site.dest) => Some(Layout::Indexed),
                Op::Elem(..) | Op::Grow { .. } if self.facts.is_image(site.dest) => {
                    Some(self.layout(site.dest))
                }
                _ => None,
            };
            let is_indexed = |place: usize| wanted != Some(Layout::Indexed) || place == 0;
            for (place, operand) in site.op.operands().into_iter().enumerate() {
                match wanted.filter(|_| is_indexed(place)) {
                    _ if !is_known(self, operand) || self.program.is_scalar(operand) => {}
                    Some(layout) if layout != self.layout(operand) => _ = self.in_layout(operand, layout),
                    // The scalar unit can only index a table that is in memory.
                    _ if self.facts.is_table(operand) => _ = self.store(operand),
                    _ => self.store_if_costly(operand),
                }
            }
        }
        let mut passed_on = looped.body.yields.clone();
        looped.body.walk(&mut |inst| match &inst.kind {
            InstKind::Eval { .. } => {}
            control => passed_on.extend(control.operands()),
        });
        passed_on.into_iter().for_each(|value| self.store_if_costly(value));
        halos
    }

    fn store_if_costly(&mut self, value: Value) {
        if self.is_worth_storing(value, REPEATED_OPERATIONS) {
            self.store(value);
        }
    }
}

/// The `Break` that ends a loop's body, if it gives the same values as going round again.
fn final_break(body: &Block) -> Option<&ir::Inst> {
    body.insts
        .last()
        .filter(|inst| matches!(&inst.kind, InstKind::Break { values, .. } if *values == body.yields))
}
