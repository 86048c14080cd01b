//! Generates a loop's code: fully unrolled, or as a prologue, a kernel and an epilogue.

use ir::Origin;
use rustc_hash::FxHashMap;

use super::allocate::ModuloSchedule;
use super::body::{LoopBody, Pointer};
use crate::cfg::{Cfg, IssuePoint, LoopFacts};
use crate::mir::{Op, Operand, Reg};

/// Iterations are numbered as if the kernel ran once. Those before 0 stand for the variables' first values.
pub struct LoopExpander<'a, 't> {
    cfg: &'a mut Cfg<'t>,
    body: &'a LoopBody,
    kernel: Option<&'a ModuloSchedule>,
    /// The registers of the values that are not live in the kernel, by value and iteration.
    names: FxHashMap<(usize, i64), Reg>,
    origin: Origin,
}

impl<'a, 't> LoopExpander<'a, 't> {
    fn start(cfg: &'a mut Cfg<'t>, body: &'a LoopBody, kernel: Option<&'a ModuloSchedule>) -> Self {
        let mut this = Self { cfg, body, kernel, names: FxHashMap::default(), origin: body.ops[0].origin };
        for &(variable, instance) in &body.inputs {
            let name = this.name(instance.value, -i64::from(instance.distance));
            this.copy(name, variable);
        }
        this
    }

    pub fn unrolled(cfg: &'a mut Cfg<'t>, body: &'a LoopBody, trips: u32) {
        if trips == 0 {
            return;
        }
        let mut this = Self::start(cfg, body, None);
        for iteration in 0..trips.into() {
            for node in 0..body.ops.len() {
                let op = this.op(node, iteration, |_| 0);
                this.cfg.push(op);
            }
        }
        this.finish(trips.into(), 0);
    }

    /// The kernel runs `count` times, and `left_over` more iterations go into the epilogue.
    pub fn pipelined(
        cfg: &'a mut Cfg<'t>,
        body: &'a LoopBody,
        kernel: &'a ModuloSchedule,
        count: Operand,
        left_over: u32,
        facts: LoopFacts,
    ) {
        let mut this = Self::start(cfg, body, Some(kernel));
        let (unroll, (start, end)) = (i64::from(kernel.unroll), span(kernel));
        let trips = i64::from(kernel.stages - 1 + left_over) + unroll;
        let time = |iteration: i64, issue: &IssuePoint| {
            iteration * i64::from(kernel.interval) + i64::from(issue.cycle)
        };
        let mut all: Vec<(i64, i64, usize)> = (0..trips)
            .flat_map(|iteration| {
                kernel
                    .issues
                    .iter()
                    .enumerate()
                    .map(move |(node, issue)| (time(iteration, issue), iteration, node))
            })
            .collect();
        all.sort_unstable();
        let (prologue, rest) = all.split_at(all.partition_point(|&(time, ..)| time < start));
        let (steady, epilogue) = rest.split_at(rest.partition_point(|&(time, ..)| time < end));

        this.straight(prologue, 0);
        this.cfg.enter(Some(count), facts);
        let mut timed = Vec::with_capacity(steady.len() + body.pointers.len());
        for &(time, iteration, node) in steady {
            let issue = IssuePoint { cycle: (time - start) as u32, ..kernel.issues[node] };
            let moved = |pointer: usize| if issue.cycle > kernel.steps[pointer].cycle { unroll } else { 0 };
            timed.push((issue, this.op(node, iteration, moved)));
        }
        timed.extend(
            kernel.steps.iter().copied().zip(body.pointers.iter().map(|pointer| advance(pointer, unroll))),
        );
        this.cfg.current().set_schedule(timed);
        this.cfg.leave();
        this.straight(epilogue, unroll);
        this.finish(trips, unroll);
    }

    fn straight(&mut self, instances: &[(i64, i64, usize)], moved: i64) {
        for &(_, iteration, node) in instances {
            let op = self.op(node, iteration, |_| moved);
            self.cfg.push(op);
        }
    }

    /// Leaves the variables and pointers as the plain loop would after `trips` iterations.
    fn finish(&mut self, trips: i64, moved: i64) {
        // One variable's last value may lie in another's register, so all are read before any is written.
        let mut finals = Vec::new();
        for &(variable, instance) in &self.body.outputs {
            let (held, last) = (
                self.cfg.new_like(variable),
                self.name(instance.value, trips - i64::from(instance.distance)),
            );
            self.copy(held, last);
            finals.push((variable, held));
        }
        finals.into_iter().for_each(|(variable, held)| self.copy(variable, held));
        for pointer in self.body.pointers.iter().filter(|pointer| pointer.is_read_later && trips != moved) {
            self.cfg.push(advance(pointer, trips - moved));
        }
    }

    fn copy(&mut self, dest: Reg, source: Reg) {
        if dest != source {
            self.cfg.push(self.cfg.copy(dest, Operand::Reg(source), self.origin));
        }
    }

    fn name(&mut self, value: usize, iteration: i64) -> Reg {
        if let Some(kernel) = self.kernel {
            let ((start, end), begun) = (span(kernel), iteration * i64::from(kernel.interval));
            let written = begun + i64::from(kernel.written_at(self.body, value));
            if written < end && begun + i64::from(kernel.last_uses[value]) >= start {
                let copy = iteration.rem_euclid(kernel.unroll.into()) as usize;
                return kernel.registers[value * kernel.unroll as usize + copy];
            }
        }
        *self
            .names
            .entry((value, iteration))
            .or_insert_with(|| self.cfg.new_like(self.body.values[value].name))
    }

    /// One iteration's form of an operation. `moved` says by how many iterations each pointer has moved.
    fn op(&mut self, node: usize, iteration: i64, moved: impl Fn(usize) -> i64) -> Op {
        let mut op = self.body.ops[node].clone();
        if let (Some(pointer), Some(address)) = (self.body.pointer(&op), &mut op.address) {
            let distance = (iteration - moved(pointer)) as i32;
            address.offset =
                address.offset.wrapping_add(self.body.pointers[pointer].step.wrapping_mul(distance));
        }
        op.rename(|reg| match self.body.instances.get(&reg) {
            Some(instance) => self.name(instance.value, iteration - i64::from(instance.distance)),
            None => reg,
        });
        op
    }
}

/// When the kernel starts and ends.
fn span(kernel: &ModuloSchedule) -> (i64, i64) {
    let time = |iterations: u32| i64::from(iterations) * i64::from(kernel.interval);
    (time(kernel.stages - 1), time(kernel.stages - 1 + kernel.unroll))
}

fn advance(pointer: &Pointer, iterations: i64) -> Op {
    let mut add = pointer.add.clone();
    add.sources[1] = Operand::Int(pointer.step.wrapping_mul(iterations as i32));
    add
}
