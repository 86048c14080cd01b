//! Loops in which no pixel depends on another. Their state stays in registers, for a few vectors side by side.

use std::ops::Add;

use ir::{Block, Elem, Inst, InstKind, Kind, Loop, LoopKind, Op, Range, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Expr, Grid, Nests, Node, NodeInfo, PerAxis, Plane, Point, confine};
use crate::Work;
use crate::lir::Unit;
use crate::lir::{Type, Val, Var};

/// What a loop is taken to run for, where its count is not known.
const USUAL_ITERATIONS: f64 = 8.0;
/// In a per-pixel loop of up to so many operations, an idle last iteration costs less than waiting for each test.
const LONGEST_TESTED_LAST: f64 = 160.0;

/// A loop of element-wise operations, look-ups, scalar branches and other such loops. The one reduction in a
/// per-pixel loop is its test, which may ask any set of pixels, since a pixel that has left changes no more.
#[derive(Debug)]
pub struct PointwiseLoop {
    pub body: Loop,
    /// What it reads from outside, in ascending order. An operation that defines one of them is skipped.
    pub inputs: Vec<Value>,
    /// An input outside which the first values will do as its results, if it is no per-pixel loop.
    pub gate: Option<Value>,
    /// Of every value that it computes. A target with no scalar arithmetic keeps scalars in vectors, alike in all lanes.
    pub types: FxHashMap<Value, Type>,
    /// What each look-up reads, by its result.
    pub tables: FxHashMap<Value, Table>,
}

#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub plane: Plane,
    pub last: i64,
}

/// One for a scalar, and for an image one for each vector.
pub(super) type Vals = SmallVec<[Val; 4]>;

impl PointwiseLoop {
    /// For a per-pixel loop, which carried value says that a pixel is still in it.
    pub(super) fn mask(&self) -> Option<usize> {
        mask_of(&self.body)
    }

    /// Whether it is, or holds, a per-pixel loop.
    pub(super) fn has_masks(&self) -> bool {
        let is_masked = |inst: &InstKind| matches!(inst, InstKind::Loop(inner) if mask_of(inner).is_some());
        self.mask().is_some() || self.body.body.any(&is_masked)
    }

    /// Whether an input is more than the first value of a carried one.
    pub(super) fn reads_again(&self, input: Value) -> bool {
        self.body.body.yields.contains(&input) || self.body.body.any(&|inst| inst.operands().contains(&input))
    }

    /// The types of the images that are carried, by inner loops too.
    pub(super) fn state(&self) -> Vec<Type> {
        let mut carried = self.body.carried.clone();
        self.body.body.walk(&mut |inst| {
            if let InstKind::Loop(inner) = &inst.kind {
                carried.extend(&inner.carried);
            }
        });
        carried.iter().filter_map(|carried| self.image(carried.current)).collect()
    }

    pub(super) fn image(&self, value: Value) -> Option<Type> {
        self.types.get(&value).copied().filter(|ty| ty.unit == Unit::Vector)
    }

    fn iterations(&self, looped: &Loop) -> f64 {
        let LoopKind::Counted { index, .. } = looped.kind else { return USUAL_ITERATIONS };
        let Range { min, max } = self.types[&index].range;
        max.abs_diff(min).min(u8::MAX.into()) as f64 + 1.0
    }
}

fn mask_of(looped: &Loop) -> Option<usize> {
    let LoopKind::PerPixel { active } = looped.kind else { return None };
    looped.carried.iter().position(|carried| carried.current == active)
}

impl Nests<'_> {
    /// The nodes of some images that a loop gives. It has an operand for each of its inputs.
    pub fn looped(
        &mut self,
        looped: PointwiseLoop,
        grid: Grid,
        operands: &[Node],
        results: &[Value],
    ) -> Vec<Node> {
        let types: Vec<Type> = results.iter().map(|result| looped.types[result]).collect();
        let expr = Expr::Loop(self.graph.add_loop(looped), operands.to_vec());
        let info = self.graph.describe(expr, Kind::Bool, Range::BOOL, self.lir.origin());
        let varies = PerAxis::new(true, true);
        let whole = self.graph.insert(NodeInfo { grid: Some(grid), varies, is_certain: false, ..info });
        let outcome =
            |(&result, ty): (&Value, Type)| self.node(Expr::Outcome(whole, result), ty.kind, ty.range);
        results.iter().zip(types).map(outcome).collect()
    }

    /// The scalars that a loop gives, from a run for no pixels.
    pub fn scalar_results(
        &mut self,
        looped: &PointwiseLoop,
        operands: &[Node],
        results: &[Value],
    ) -> Vec<Node> {
        if results.is_empty() {
            return Vec::new();
        }
        let inputs = operands.iter().map(|&node| self.as_uniform(node).into_iter().collect()).collect();
        let mut run = Run::new(self, looped, 0, inputs, None);
        run.whole_loop();
        let values: Vec<Val> = results.iter().map(|&result| run.value(result, 0)).collect();
        values.into_iter().map(|value| self.uniform(value)).collect()
    }

    /// Runs a loop for one vector, and gives its results. `occupied` has the lanes that hold pixels, if not all do.
    pub fn loop_on_vector(
        &mut self,
        looped: &PointwiseLoop,
        inputs: &[Val],
        occupied: Option<Val>,
    ) -> Vec<Val> {
        let inputs = inputs.iter().map(|&input| Vals::from_elem(input, 1)).collect();
        let mut run = Run::new(self, looped, 1, inputs, occupied);
        run.whole_loop();
        looped.body.carried.iter().map(|carried| run.value(carried.result, 0)).collect()
    }

    /// About the work of a whole loop, for a vector of so many lanes.
    pub(super) fn loop_work(&self, looped: &PointwiseLoop, lanes: u32) -> Work {
        self.iteration_work(looped, lanes) * looped.iterations(&looped.body)
    }

    pub(super) fn iteration_work(&self, looped: &PointwiseLoop, lanes: u32) -> Work {
        self.block_work(looped, &looped.body.body, lanes)
    }

    fn block_work(&self, looped: &PointwiseLoop, block: &Block, lanes: u32) -> Work {
        let work = |inst: &InstKind| match inst {
            InstKind::Eval { dest, op } if let Some(Type { kind, range, .. }) = looped.image(*dest) => {
                let words = self.costs.words(kind, range);
                let each = match *op {
                    Op::Elem(elem @ (Elem::Add | Elem::Sub | Elem::Mul), _) => {
                        self.costs.sums(self.costs.elem(elem, kind, words))
                    }
                    Op::Elem(elem, _) => Work::arithmetic(self.costs.elem(elem, kind, words)),
                    Op::Index { .. } => Work::arithmetic(1.0) + Work::memory(words),
                    _ => Work::default(),
                };
                each * self.costs.registers_per_word(kind, range, lanes)
            }
            InstKind::Loop(inner) => self.block_work(looped, &inner.body, lanes) * looped.iterations(inner),
            other => {
                other.blocks().map(|arm| self.block_work(looped, arm, lanes)).fold(Work::default(), Work::add)
            }
        };
        block.insts.iter().map(|inst| work(&inst.kind)).fold(Work::default(), Work::add)
    }
}

/// Makes the code of a loop for some vectors, which share its scalars and its branches.
pub(super) struct Run<'r, 'a> {
    pub nests: &'r mut Nests<'a>,
    looped: &'r PointwiseLoop,
    vectors: usize,
    /// The lanes that hold pixels, if not all do. The others must not keep a loop going.
    occupied: Option<Val>,
    values: FxHashMap<Value, Vals>,
    /// Each open loop, and the variables of its carried values.
    open: Vec<(&'r Loop, Vec<Vec<Var>>)>,
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn new(
        nests: &'r mut Nests<'a>,
        looped: &'r PointwiseLoop,
        vectors: usize,
        inputs: Vec<Vals>,
        occupied: Option<Val>,
    ) -> Self {
        let values = looped.inputs.iter().copied().zip(inputs).collect();
        Self { nests, looped, vectors, occupied, values, open: Vec::new() }
    }

    pub fn whole_loop(&mut self) {
        self.repeat(&self.looped.body);
    }

    /// One iteration of a per-pixel loop for one vector, with no test. Takes and gives the carried values.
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

    /// The body of a per-pixel loop but for its test. It changes nothing once all pixels have left.
    fn untested(&mut self, body: &'r Block) {
        self.insts(body.insts.iter().filter(|inst| !matches!(inst.kind, InstKind::Break { .. })));
    }

    fn insts(&mut self, insts: impl IntoIterator<Item = &'r Inst>) {
        let outer_origin = self.nests.lir.origin();
        for inst in insts {
            self.nests.lir.set_origin(inst.origin);
            match &inst.kind {
                InstKind::Eval { dest, op } if self.looped.types.contains_key(dest) => {
                    let values = (0..self.count(*dest)).map(|vector| self.eval(*dest, op, vector)).collect();
                    self.values.insert(*dest, values);
                }
                InstKind::Eval { .. } => {}
                InstKind::If { condition, then, otherwise, results } => {
                    self.branch(*condition, [then, otherwise], results);
                }
                InstKind::Loop(inner) => self.repeat(inner),
                InstKind::Break { condition, values } => self.leave(*condition, values),
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.nests.lir.set_origin(outer_origin);
    }

    fn eval(&mut self, dest: Value, op: &Op, vector: usize) -> Val {
        let value = match *op {
            Op::Elem(elem, ref operands) => {
                let operands: Vals = operands.iter().map(|&operand| self.value(operand, vector)).collect();
                self.nests.lir.elem(elem, &operands)
            }
            Op::Splat(source) => self.value(source, vector),
            Op::Index { index, .. } => self.look_up(self.looped.tables[&dest], self.value(index, vector)),
            Op::Reduce { source, .. } => self.any(source),
            _ => unreachable!("the loop is pointwise"),
        };
        self.nests.lir.assume(value, self.looped.types[&dest].range)
    }

    fn any(&mut self, mask: Value) -> Val {
        let mut any = self.value(mask, 0);
        for vector in 1..self.vectors {
            any = self.nests.lir.or(any, self.value(mask, vector));
        }
        self.nests.lir.any_lane(any, self.occupied)
    }

    /// A condition that all pixels share, as a scalar.
    fn test(&mut self, condition: Value) -> Val {
        let (condition, lir) = (self.value(condition, 0), &mut self.nests.lir);
        if lir.unit(condition) == Unit::Scalar { condition } else { lir.any_lane(condition, None) }
    }

    fn look_up(&mut self, Table { plane, last }: Table, index: Val) -> Val {
        let lir = &mut self.nests.lir;
        let raised = lir.max(index, 0);
        let clamped = lir.min(raised, last);
        // No range holds in an idle lane.
        let confined = confine(lir, clamped, last);
        let bytes = lir.mul(confined, i64::from(self.nests.planes[plane].storage.bytes()));
        self.nests.read_cell(plane, Point::ZERO, Some(bytes))
    }

    fn branch(&mut self, condition: Value, [then, otherwise]: [&'r Block; 2], results: &[Value]) {
        let variables: Vec<Vec<Var>> = results.iter().map(|&result| self.variables(result)).collect();
        let condition = self.test(condition);
        self.nests.lir.begin_if(condition);
        self.insts(&then.insts);
        self.set(&variables, &then.yields);
        self.nests.lir.begin_else();
        self.insts(&otherwise.insts);
        self.set(&variables, &otherwise.yields);
        self.nests.lir.end();
        self.get(&variables, results.iter().copied());
    }

    fn repeat(&mut self, looped: &'r Loop) {
        let Loop { kind, carried, body } = looped;
        if self.vectors == 0 && matches!(kind, LoopKind::PerPixel { .. }) {
            return;
        }
        let variables: Vec<Vec<Var>> =
            carried.iter().map(|carried| self.variables(carried.current)).collect();
        self.set(&variables, &carried.iter().map(|carried| carried.init).collect::<Vec<_>>());
        if let LoopKind::Counted { index, start, end } = *kind {
            self.begin_counted(index, self.value(start, 0), self.value(end, 0));
        } else {
            self.nests.lir.begin_loop();
        }
        self.get(&variables, carried.iter().map(|carried| carried.current));
        let work = self.nests.block_work(self.looped, body, self.nests.lir.lanes()) * self.vectors as f64;
        if let Some(mask) = mask_of(looped).filter(|_| work.operations() <= LONGEST_TESTED_LAST) {
            self.untested(body);
            let goes_on = self.any(body.yields[mask]);
            self.set(&variables, &body.yields);
            let is_done = self.nests.lir.not(goes_on);
            self.nests.lir.break_if(is_done);
        } else {
            self.open.push((looped, variables.clone()));
            self.insts(&body.insts);
            self.open.pop();
            self.set(&variables, &body.yields);
        }
        self.nests.lir.end();
        self.get(&variables, carried.iter().map(|carried| carried.result));
    }

    fn begin_counted(&mut self, index: Value, start: Val, end: Val) {
        let (Type { unit, range, .. }, lir) = (self.looped.types[&index], &mut self.nests.lir);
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
            return self.nests.lir.break_if(condition);
        }
        self.nests.lir.begin_if(condition);
        self.set(&variables, values);
        let always = self.nests.lir.bool(true);
        self.nests.lir.break_if(always);
        self.nests.lir.end();
    }

    fn variables(&mut self, value: Value) -> Vec<Var> {
        let Type { kind, unit, range } = self.looped.types[&value];
        (0..self.count(value)).map(|_| self.nests.lir.variable(kind, unit, range)).collect()
    }

    fn get(&mut self, variables: &[Vec<Var>], values: impl Iterator<Item = Value>) {
        for (variables, value) in variables.iter().zip(values) {
            self.values
                .insert(value, variables.iter().map(|&variable| self.nests.lir.get(variable)).collect());
        }
    }

    fn set(&mut self, variables: &[Vec<Var>], values: &[Value]) {
        for (variables, &value) in variables.iter().zip(values) {
            for (vector, &variable) in variables.iter().enumerate() {
                self.nests.lir.set(variable, self.value(value, vector));
            }
        }
    }
}
