//! Runs a loop in which no pixel depends on another for one vector at a time, with its state in registers.
//!
//! Its scalars are vectors too, whose lanes are all alike, so that a kernel needs no scalar arithmetic.

use backend::lir::{Val, Var};
use backend::mir::Unit;
use backend::nest::{Point, Sink, confine, storage_for};
use ir::{Axis, Block, InstKind, Kind, Loop, LoopKind, Op, Range, Value};
use rustc_hash::FxHashMap;

use super::build::Builder;
use crate::plan::loop_inputs;

impl Builder<'_> {
    /// Gives each result of the loop a node. The kernel has one row.
    pub fn loop_on_registers(&mut self, looped: &Loop) {
        let inputs = loop_inputs(looped);
        let is_table = |value: &&Value| !self.module.values[**value].ty.shape.is_empty();
        let (tables, inputs): (Vec<Value>, Vec<Value>) = inputs.iter().partition(is_table);
        tables.into_iter().for_each(|table| _ = self.uniform(table));
        let mut nodes: Vec<_> = inputs.iter().map(|&input| self.node(input)).collect();
        // The lanes past the end of a row must not keep a loop going.
        let width = self.module.size[0];
        if !width.is_multiple_of(self.nests.lir.lanes()) {
            let column = self.coordinate(Axis::X, u16::MAX.into());
            nodes.push(self.nests.lt(column, i64::from(width)));
        }
        let in_registers = |&node: &_| {
            let info = &self.nests.graph[node];
            self.nests.plane_of_values(self.grid, storage_for(info.kind, info.range), vec![None])
        };
        let planes: Vec<_> = nodes.iter().map(in_registers).collect();
        self.nests.run_rows(
            self.grid,
            1,
            planes.iter().zip(nodes).map(|(&plane, node)| Sink::store(plane, node)).collect(),
        );
        let loaded: Vec<Val> =
            planes.into_iter().map(|plane| self.nests.read_cell(plane, Point::ZERO, None)).collect();
        let occupied = loaded.get(inputs.len()).copied();
        let mut run = Run {
            builder: self,
            values: inputs.into_iter().zip(loaded).collect(),
            occupied,
            open: Vec::new(),
        };
        run.repeat(looped);
        let values = run.values;
        for carried in &looped.carried {
            let node = self.nests.uniform(values[&carried.result]);
            self.nodes.insert(carried.result, node);
        }
    }
}

struct Run<'r, 'a> {
    builder: &'r mut Builder<'a>,
    values: FxHashMap<Value, Val>,
    occupied: Option<Val>,
    /// The variables of each open loop's carried values.
    open: Vec<Vec<Var>>,
}

impl Run<'_, '_> {
    fn lir(&mut self) -> &mut backend::lir::Builder {
        &mut self.builder.nests.lir
    }

    fn repeat(&mut self, Loop { kind, carried, body }: &Loop) {
        let variables = self.variables(carried.iter().map(|carried| carried.current));
        self.set(&variables, &carried.iter().map(|carried| carried.init).collect::<Vec<_>>());
        let counter = match *kind {
            LoopKind::Counted { index, start, end } => {
                let range = self.builder.ranges[start].union(self.builder.ranges[end]);
                let counter = self.lir().variable(Kind::Int, Unit::Vector, range);
                self.set(&[counter], &[start]);
                Some((counter, index, self.values[&end]))
            }
            _ => None,
        };
        self.lir().begin_loop();
        if let Some((counter, index, end)) = counter {
            let range: Range = self.builder.ranges[index];
            let lir = self.lir();
            let now = lir.get(counter);
            let is_over = lir.le(end, now);
            let is_over = lir.any_lane(is_over, None);
            lir.break_if(is_over);
            let now = lir.assume(now, range);
            let next = lir.add(now, 1);
            lir.set(counter, next);
            self.values.insert(index, now);
        }
        self.get(&variables, carried.iter().map(|carried| carried.current));
        self.open.push(variables.clone());
        self.block(body, &variables);
        self.open.pop();
        self.lir().end();
        self.get(&variables, carried.iter().map(|carried| carried.result));
    }

    /// Leaves the block's yields in `results`.
    fn block(&mut self, block: &Block, results: &[Var]) {
        for inst in &block.insts {
            self.lir().set_origin(inst.origin);
            match &inst.kind {
                InstKind::Eval { op, .. } if op.operands().is_empty() => {}
                InstKind::Eval { dest, op } => {
                    let (value, range) = (self.eval(op), self.builder.ranges[*dest]);
                    let value = self.lir().assume(value, range);
                    self.values.insert(*dest, value);
                }
                InstKind::If { condition, then, otherwise, results } => {
                    let (variables, condition) =
                        (self.variables(results.iter().copied()), self.test(*condition));
                    self.lir().begin_if(condition);
                    self.block(then, &variables);
                    self.lir().begin_else();
                    self.block(otherwise, &variables);
                    self.lir().end();
                    self.get(&variables, results.iter().copied());
                }
                InstKind::Loop(inner) => self.repeat(inner),
                InstKind::Break { condition, values } => {
                    let (variables, condition) =
                        (self.open[self.open.len() - 1].clone(), self.test(*condition));
                    self.lir().begin_if(condition);
                    self.set(&variables, values);
                    let always = self.lir().bool(true);
                    self.lir().break_if(always);
                    self.lir().end();
                }
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.set(results, &block.yields);
    }

    fn eval(&mut self, op: &Op) -> Val {
        match *op {
            Op::Elem(elem, ref operands) => {
                let operands: Vec<Val> = operands.iter().map(|operand| self.values[operand]).collect();
                self.lir().elem(elem, &operands)
            }
            Op::Splat(source) => self.values[&source],
            Op::Index { array, index } => {
                let (plane, last, index) =
                    (self.builder.uniform(array), self.builder.length(array) - 1, self.values[&index]);
                let element_bytes = i64::from(self.builder.nests.planes[plane].storage.bytes());
                let lir = self.lir();
                let raised = lir.max(index, 0);
                let clamped = lir.min(raised, last);
                let confined = confine(lir, clamped, last);
                let bytes = lir.mul(confined, element_bytes);
                self.builder.nests.read_cell(plane, Point::ZERO, Some(bytes))
            }
            // The test of a per-pixel loop may ask any set of pixels, since one that has left changes no more.
            Op::Reduce { source, .. } => {
                let (mask, occupied) = (self.values[&source], self.occupied);
                let mask = occupied.map_or(mask, |occupied| self.lir().and(mask, occupied));
                self.lir().any_lane(mask, None)
            }
            _ => unreachable!("the loop is pointwise"),
        }
    }

    /// A condition that is alike in all lanes, as a scalar.
    fn test(&mut self, condition: Value) -> Val {
        let condition = self.values[&condition];
        self.lir().any_lane(condition, None)
    }

    fn variables(&mut self, values: impl Iterator<Item = Value>) -> Vec<Var> {
        let Builder { nests, module, ranges, .. } = self.builder;
        values
            .map(|value| nests.lir.variable(module.values[value].ty.kind, Unit::Vector, ranges[value]))
            .collect()
    }

    fn get(&mut self, variables: &[Var], values: impl Iterator<Item = Value>) {
        for (&variable, value) in variables.iter().zip(values) {
            self.values.insert(value, self.builder.nests.lir.get(variable));
        }
    }

    fn set(&mut self, variables: &[Var], values: &[Value]) {
        for (&variable, value) in variables.iter().zip(values) {
            self.builder.nests.lir.set(variable, self.values[value]);
        }
    }
}
