//! Branches and loops, and the places where the values that pass through them are kept.

use ir::{Block, Definitions, Kind, Loop, LoopKind, Range, Storage, Value};

use super::Lowering;
use crate::lir::Unit;
use crate::lir::{Val, Var};
use crate::nest::{Node, Plane, Variable};

/// Where a result of a branch, or a carried value, is kept.
#[derive(Clone)]
pub(super) enum Slot {
    Scalar(Var),
    Cells(Variable),
}

impl<'m> Lowering<'m, '_> {
    pub(super) fn branch(&mut self, condition: Value, blocks: [&'m Block; 2], results: &[Value]) {
        let origin = self.nests.lir.origin();
        let [middle, end] = self.uses.ends(self.now);
        let mut slots = Vec::new();
        for (&result, &from) in results.iter().zip(&blocks[0].yields) {
            let reusable = self.overwritable_source(from, end, &slots);
            slots.push(self.slot(result, self.range(result), reusable));
        }
        let condition = self.scalar(condition);
        self.nests.flush();
        self.nests.lir.begin_if(condition);
        self.skipped.push(middle + 1..end);
        self.arm(blocks[0], &slots, origin);
        self.skipped.pop();
        self.nests.lir.begin_else();
        self.arm(blocks[1], &slots, origin);
        self.nests.lir.end();
        self.step();
        self.define_from(results.iter().copied(), &slots);
    }

    fn arm(&mut self, block: &'m Block, slots: &[Slot], origin: ir::Origin) {
        let scope = self.nests.enter_scope();
        self.block(block);
        self.nests.lir.set_origin(origin);
        self.assign(slots, &block.yields);
        self.nests.leave_scope(scope);
    }

    /// The image `dest`, made in one of two ways that a scalar chooses between.
    pub(super) fn either(
        &mut self,
        dest: Value,
        condition: Val,
        then: impl FnOnce(&mut Self) -> Node,
        otherwise: impl FnOnce(&mut Self) -> Node,
    ) -> Node {
        let result = self.nests.variable(self.grid(dest), self.kind(dest), self.range(dest));
        self.nests.flush();
        self.nests.lir.begin_if(condition);
        self.set_in_scope(&result, then);
        self.nests.lir.begin_else();
        self.set_in_scope(&result, otherwise);
        self.nests.lir.end();
        self.nests.get(&result)
    }

    fn set_in_scope(&mut self, variable: &Variable, make: impl FnOnce(&mut Self) -> Node) {
        let scope = self.nests.enter_scope();
        let node = make(self);
        self.nests.set(&[(variable, node)]);
        self.nests.leave_scope(scope);
    }

    pub(super) fn repeat(&mut self, body: &'m Loop) {
        let slots = self.repeat_in_time_tiles(body).unwrap_or_else(|| self.repeat_step_by_step(body));
        self.step();
        self.define_from(body.carried.iter().map(|carried| carried.result), &slots);
    }

    fn repeat_step_by_step(&mut self, body: &'m Loop) -> Vec<Slot> {
        let origin = self.nests.lir.origin();
        let mut slots = Vec::new();
        for carried in &body.carried {
            let range = self.range(carried.current).union(self.range(carried.result));
            let reusable = self.overwritable(carried.init, self.now, &slots);
            slots.push(self.slot(carried.result, range, reusable));
        }
        self.prepare_invariants(true);
        let inits: Vec<Value> = body.carried.iter().map(|carried| carried.init).collect();
        self.assign(&slots, &inits);
        let left = self.steps_in_wide_halos(body, &slots);

        let scope = self.nests.enter_scope();
        self.open_loop(body.kind, left);
        self.define_from(body.carried.iter().map(|carried| carried.current), &slots);
        self.loops.push((body, slots));
        self.block(&body.body);
        let (_, slots) = self.loops.pop().expect("the loop is open");
        self.nests.lir.set_origin(origin);
        if final_break(&body.body).is_none() {
            self.assign(&slots, &body.body.yields);
        }
        self.nests.leave_scope(scope);
        self.nests.lir.end();
        slots
    }

    pub(super) fn leave(&mut self, inst: &ir::Inst, condition: Value, values: &[Value]) {
        let (body, slots) = self.loops.last().expect("a break is in a loop").clone();
        let condition = self.scalar(condition);
        self.nests.flush();
        if body.carried.iter().map(|carried| &carried.current).eq(values) {
            return self.nests.lir.break_if(condition);
        }
        if final_break(&body.body).is_some_and(|last| std::ptr::eq(last, inst)) {
            self.assign(&slots, values);
            return self.nests.lir.break_if(condition);
        }
        self.nests.lir.begin_if(condition);
        let scope = self.nests.enter_scope();
        self.assign(&slots, values);
        self.nests.leave_scope(scope);
        let always = self.nests.lir.bool(true);
        self.nests.lir.break_if(always);
        self.nests.lir.end();
    }

    /// If some steps of a counted loop have run already, `left` has the next index and the number of the others.
    fn open_loop(&mut self, kind: LoopKind, left: Option<[Val; 2]>) {
        let LoopKind::Counted { index, start, end } = kind else { return self.nests.lir.begin_loop() };
        let (start, end, range) = (self.scalar(start), self.scalar(end), self.range(index));
        let lir = &mut self.nests.lir;
        let counter = if [start, end].iter().all(|&bound| Range::of(Storage::I32).contains(lir.range(bound)))
        {
            let [start, count] = left.unwrap_or_else(|| {
                let distance = lir.sub(end, start);
                [start, lir.max(distance, 0)]
            });
            lir.begin_repeat(count, false);
            lir.induction(start, 1, range)
        } else {
            self.open_wide_loop(start, end)
        };
        let counter = self.nests.uniform(counter);
        self.define(index, counter);
    }

    /// A counted loop whose count may not fit a word.
    fn open_wide_loop(&mut self, start: Val, end: Val) -> Val {
        let lir = &mut self.nests.lir;
        let next = lir.variable(Kind::Int, Unit::Scalar, lir.range(start).union(lir.range(end)));
        lir.set(next, start);
        lir.begin_loop();
        let index = lir.get(next);
        let finished = lir.le(end, index);
        lir.break_if(finished);
        let following = lir.add(index, 1);
        lir.set(next, following);
        index
    }

    /// Does once, before a loop, what its body would otherwise do to the same images in every iteration.
    pub(super) fn prepare_invariants(&mut self, with_halos: bool) {
        let [_, end] = self.uses.ends(self.now);
        for (_, dest, op) in self.uses.between(self.now, end).to_vec() {
            for operand in op.operands() {
                let Some(node) = self.nodes[operand].filter(|&node| self.nests.graph[node].grid.is_some())
                else {
                    continue;
                };
                let grid =
                    if self.module.values[dest].ty.is_image() { self.grid(dest) } else { self.grid(operand) };
                if self.is_table(operand) {
                    self.prepare_table(dest, op, operand);
                } else if self.grid(operand) != grid {
                    let converted = self.node_on(operand, grid);
                    self.nests.store(grid, converted);
                } else if self.nests.is_costly(node) || grid.fits_registers() {
                    self.nests.store(grid, node);
                }
            }
            if with_halos {
                self.prepare_halo(dest, op);
            }
        }
    }

    pub(super) fn slot(&mut self, value: Value, range: Range, reusable: Option<Plane>) -> Slot {
        let (grid, kind) = (self.grid(value), self.kind(value));
        if self.is_single(value) {
            return Slot::Scalar(self.nests.lir.variable(kind, Unit::Scalar, range));
        }
        if grid.is_packed() {
            return Slot::Cells(self.nests.variable(grid, Kind::Int, Range::new(0, grid.all_lanes())));
        }
        if grid.fits_registers() {
            return Slot::Cells(self.nests.variable(grid, kind, range));
        }
        let reusable = reusable.filter(|&plane| self.nests.planes[plane].holds(kind, range));
        let plane = reusable.unwrap_or_else(|| self.home(value, range));
        self.tables.allow_overwriting(plane);
        Slot::Cells(Variable::in_plane(grid, plane, range))
    }

    pub(super) fn define_from(&mut self, values: impl Iterator<Item = Value>, slots: &[Slot]) {
        for (value, slot) in values.zip(slots) {
            let node = match slot {
                Slot::Scalar(variable) => {
                    let scalar = self.nests.lir.get(*variable);
                    self.nests.uniform(scalar)
                }
                Slot::Cells(variable) => self.nests.get(variable),
            };
            self.define(value, node);
        }
    }

    pub(super) fn assign(&mut self, slots: &[Slot], values: &[Value]) {
        let mut cells = Vec::new();
        for (slot, &value) in slots.iter().zip(values) {
            match slot {
                Slot::Scalar(variable) => {
                    let scalar = self.scalar(value);
                    self.nests.lir.set(*variable, scalar);
                }
                Slot::Cells(variable) => cells.push((variable, self.node_on(value, variable.grid))),
            }
        }
        self.nests.set(&cells);
    }
}

/// The `Break` that ends a loop's body, if it gives the same values as going round again.
fn final_break(body: &Block) -> Option<&ir::Inst> {
    body.insts
        .last()
        .filter(|inst| matches!(&inst.kind, ir::InstKind::Break { values, .. } if *values == body.yields))
}
