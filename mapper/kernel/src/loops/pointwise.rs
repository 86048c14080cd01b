//! Emits loops in which no pixel depends on another. Their state stays in registers, for a few vectors at a time.

use std::ops::Add;

use ir::{Block, Elem, Inst, InstKind, Kind, Loop, LoopKind, Op, Value};
use lir::{Type, Unit, Val, Var};
use plan::Point;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Work;
use crate::graph::{KernelBuilder, LookupTable, TypedLoop, confine, mask_of};

/// A per-pixel loop of at most this many operations is tested at the end of its body. The idle last iteration then
/// costs less than waiting for each test. The value is an estimate, not derived.
const LONGEST_TESTED_LAST: f64 = 160.0;

/// One for a scalar, and for an image one for each vector.
pub type Vals = SmallVec<[Val; 4]>;

/// Runs a loop for one vector, and returns its results. `occupied` masks the lanes that hold pixels, if not all do.
pub fn loop_on_vector(
    builder: &mut KernelBuilder,
    looped: &TypedLoop,
    inputs: &[Val],
    occupied: Option<Val>,
) -> Vec<Val> {
    let inputs = inputs.iter().map(|&input| Vals::from_elem(input, 1)).collect();
    let mut run = LoopEmitter::new(builder, looped, 1, inputs, occupied);
    run.whole_loop();
    looped.body.carried.iter().map(|carried| run.value(carried.result, 0)).collect()
}

/// Estimates the work of a whole loop, for a vector of `lanes` lanes.
pub fn loop_work(builder: &KernelBuilder, looped: &TypedLoop, lanes: u32) -> Work {
    iteration_work(builder, looped, lanes) * looped.iterations(&looped.body)
}

pub fn iteration_work(builder: &KernelBuilder, looped: &TypedLoop, lanes: u32) -> Work {
    block_work(builder, looped, &looped.body.body, lanes)
}

fn block_work(builder: &KernelBuilder, looped: &TypedLoop, block: &Block, lanes: u32) -> Work {
    let work = |inst: &InstKind| match inst {
        InstKind::Eval { dest, op } if let Some(Type { kind, range, .. }) = looped.image(*dest) => {
            let words = builder.costs.words(kind, range);
            let each = match *op {
                Op::Elem(elem @ (Elem::Add | Elem::Sub | Elem::Mul), _) => {
                    builder.costs.sums(builder.costs.elem(elem, kind, words))
                }
                Op::Elem(elem, _) => Work::arithmetic(builder.costs.elem(elem, kind, words)),
                Op::Index { .. } => Work::arithmetic(1.0) + Work::memory(words),
                _ => Work::default(),
            };
            each * builder.costs.registers_per_word(kind, range, lanes)
        }
        InstKind::Loop(inner) => block_work(builder, looped, &inner.body, lanes) * looped.iterations(inner),
        other => {
            other.blocks().map(|arm| block_work(builder, looped, arm, lanes)).fold(Work::default(), Work::add)
        }
    };
    block.insts.iter().map(|inst| work(&inst.kind)).fold(Work::default(), Work::add)
}

/// Emits a loop for several vectors, which share its scalars and its branches.
pub struct LoopEmitter<'r, 'a> {
    pub builder: &'r mut KernelBuilder<'a>,
    looped: &'r TypedLoop,
    vectors: usize,
    /// The lanes that hold pixels, if not all do. The others must not keep a loop going.
    occupied: Option<Val>,
    values: FxHashMap<Value, Vals>,
    /// Each open loop, and the variables of its carried values.
    open: Vec<(&'r Loop, Vec<Vec<Var>>)>,
}

impl<'r, 'a> LoopEmitter<'r, 'a> {
    pub fn new(
        builder: &'r mut KernelBuilder<'a>,
        looped: &'r TypedLoop,
        vectors: usize,
        inputs: Vec<Vals>,
        occupied: Option<Val>,
    ) -> Self {
        let values = looped.inputs.iter().copied().zip(inputs).collect();
        Self { builder, looped, vectors, occupied, values, open: Vec::new() }
    }

    pub fn whole_loop(&mut self) {
        self.repeat(&self.looped.body);
    }

    /// One iteration of a per-pixel loop or a recurrence for one vector, with no exit test. Takes and returns the carried values.
    pub fn iteration(&mut self, state: &[Val]) -> Vec<Val> {
        let Loop { carried, body, .. } = &self.looped.body;
        self.values.extend(
            carried.iter().zip(state).map(|(carried, &value)| (carried.current, Vals::from_elem(value, 1))),
        );
        self.untested(body);
        body.yields.iter().map(|&next| self.value(next, 0)).collect()
    }

    pub fn value(&self, value: Value, vector: usize) -> Val {
        let values = &self.values[&value];
        values[vector.min(values.len() - 1)]
    }

    fn count(&self, value: Value) -> usize {
        if self.looped.image(value).is_some() { self.vectors } else { 1 }
    }

    /// The body of a per-pixel loop without its exit test. It changes nothing once all pixels have left.
    fn untested(&mut self, body: &'r Block) {
        self.insts(body.insts.iter().filter(|inst| !matches!(inst.kind, InstKind::Break { .. })));
    }

    fn insts(&mut self, insts: impl IntoIterator<Item = &'r Inst>) {
        let outer_origin = self.builder.lir.origin();
        for inst in insts {
            self.builder.lir.set_origin(inst.origin);
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    let values = (0..self.count(*dest)).map(|vector| self.eval(*dest, op, vector)).collect();
                    self.values.insert(*dest, values);
                }
                InstKind::If { condition, then, otherwise, results } => {
                    self.branch(*condition, [then, otherwise], results);
                }
                InstKind::Loop(inner) => self.repeat(inner),
                InstKind::Break { condition, values } => self.leave(*condition, values),
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.builder.lir.set_origin(outer_origin);
    }

    fn eval(&mut self, dest: Value, op: &Op, vector: usize) -> Val {
        let value = match *op {
            Op::Elem(elem, ref operands) => {
                let operands: Vals = operands.iter().map(|&operand| self.value(operand, vector)).collect();
                self.builder.lir.elem(elem, &operands)
            }
            Op::Splat(source) => self.value(source, vector),
            Op::Index { index, .. } => self.look_up(self.looped.tables[&dest], self.value(index, vector)),
            Op::Reduce { source, .. } => self.any(source),
            _ => unreachable!("the loop is pointwise"),
        };
        self.builder.lir.assume(value, self.looped.types[&dest].range)
    }

    fn any(&mut self, mask: Value) -> Val {
        let mut any = self.value(mask, 0);
        for vector in 1..self.vectors {
            any = self.builder.lir.or(any, self.value(mask, vector));
        }
        self.builder.lir.any_lane(any, self.occupied)
    }

    /// A condition that all pixels share, as a scalar.
    fn test(&mut self, condition: Value) -> Val {
        let (condition, lir) = (self.value(condition, 0), &mut self.builder.lir);
        if lir.unit(condition) == Unit::Scalar { condition } else { lir.any_lane(condition, None) }
    }

    fn look_up(&mut self, LookupTable { view, last }: LookupTable, index: Val) -> Val {
        let lir = &mut self.builder.lir;
        let raised = lir.max(index, 0);
        let clamped = lir.min(raised, last);
        // Inferred ranges do not hold in an inactive lane.
        let confined = confine(lir, clamped, last);
        let bytes = lir.mul(confined, i64::from(self.builder.views[view].storage.bytes()));
        self.builder.read_cell(view, Point::ZERO, Some(bytes))
    }

    fn branch(&mut self, condition: Value, [then, otherwise]: [&'r Block; 2], results: &[Value]) {
        let variables: Vec<Vec<Var>> = results.iter().map(|&result| self.variables(result)).collect();
        let condition = self.test(condition);
        self.builder.lir.begin_if(condition);
        self.insts(&then.insts);
        self.set(&variables, &then.yields);
        self.builder.lir.begin_else();
        self.insts(&otherwise.insts);
        self.set(&variables, &otherwise.yields);
        self.builder.lir.end();
        self.get(&variables, results.iter().copied());
    }

    fn repeat(&mut self, looped: &'r Loop) {
        let Loop { kind, carried, body } = looped;
        let variables: Vec<Vec<Var>> =
            carried.iter().map(|carried| self.variables(carried.current)).collect();
        self.set(&variables, &carried.iter().map(|carried| carried.init).collect::<Vec<_>>());
        if let LoopKind::Counted { index, start, end } = *kind {
            self.begin_counted(index, self.value(start, 0), self.value(end, 0));
        } else {
            self.builder.lir.begin_loop();
        }
        self.get(&variables, carried.iter().map(|carried| carried.current));
        let work =
            block_work(self.builder, self.looped, body, self.builder.lir.lanes()) * self.vectors as f64;
        if let Some(mask) = mask_of(looped).filter(|_| work.operations() <= LONGEST_TESTED_LAST) {
            self.untested(body);
            let goes_on = self.any(body.yields[mask]);
            self.set(&variables, &body.yields);
            let is_done = self.builder.lir.not(goes_on);
            self.builder.lir.break_if(is_done);
        } else {
            self.open.push((looped, variables.clone()));
            self.insts(&body.insts);
            self.open.pop();
            self.set(&variables, &body.yields);
        }
        self.builder.lir.end();
        self.get(&variables, carried.iter().map(|carried| carried.result));
    }

    fn begin_counted(&mut self, index: Value, start: Val, end: Val) {
        let (Type { unit, range, .. }, lir) = (self.looped.types[&index], &mut self.builder.lir);
        let now = if unit == Unit::Scalar {
            let distance = lir.sub(end, start);
            let count = lir.max(distance, 0);
            lir.begin_repeat(count, true);
            lir.induction(start, 1, range)
        } else {
            let counter = lir.variable(Kind::Int, unit, lir.range(start).union(lir.range(end)));
            lir.set(counter, start);
            lir.begin_loop();
            let now = lir.get(counter);
            let is_over = lir.le(end, now);
            let is_over = lir.any_lane(is_over, None);
            lir.break_if(is_over);
            let now = lir.assume(now, range);
            let next = lir.add(now, 1);
            lir.set(counter, next);
            now
        };
        self.values.insert(index, Vals::from_elem(now, 1));
    }

    fn leave(&mut self, condition: Value, values: &[Value]) {
        let (looped, variables) = self.open.last().expect("a break is in a loop").clone();
        let condition = self.test(condition);
        if looped.carried.iter().map(|carried| &carried.current).eq(values) {
            return self.builder.lir.break_if(condition);
        }
        self.builder.lir.begin_if(condition);
        self.set(&variables, values);
        let always = self.builder.lir.bool(true);
        self.builder.lir.break_if(always);
        self.builder.lir.end();
    }

    fn variables(&mut self, value: Value) -> Vec<Var> {
        let Type { kind, unit, range } = self.looped.types[&value];
        (0..self.count(value)).map(|_| self.builder.lir.variable(kind, unit, range)).collect()
    }

    fn get(&mut self, variables: &[Vec<Var>], values: impl Iterator<Item = Value>) {
        for (variables, value) in variables.iter().zip(values) {
            self.values
                .insert(value, variables.iter().map(|&variable| self.builder.lir.get(variable)).collect());
        }
    }

    fn set(&mut self, variables: &[Vec<Var>], values: &[Value]) {
        for (variables, &value) in variables.iter().zip(values) {
            for (vector, &variable) in variables.iter().enumerate() {
                self.builder.lir.set(variable, self.value(value, vector));
            }
        }
    }
}
