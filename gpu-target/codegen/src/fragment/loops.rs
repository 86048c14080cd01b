//! A loop in which no pixel depends on another, as a loop of the shader.
//!
//! The image IR keeps a mask of the pixels that are still in a loop, and selects by it. Here the image is one pixel, and
//! the hardware has the mask. So after the test that lets a pixel stay, it is known to be true, and the selects go.
//!
//! ```text
//! m = m & c; break if !any(m); z = select(m, f(z), z)    =>    break if !c; z = f(z)
//! ```

use ir::{Block, Elem, InstKind, Loop, LoopKind, Op, Value};
use lir::{Unit, Val, Var};
use plan::{PerAxis, PixelLoop};
use rustc_hash::FxHashMap;

use super::{Position, Stages};

struct LoopLowering<'s, 'a> {
    stages: &'s mut Stages<'a>,
    values: FxHashMap<Value, Val>,
    /// For each negated test of all pixels, the mask that it is about.
    tested: FxHashMap<Value, Value>,
    /// The variables of each open loop.
    open: Vec<Vec<Variable>>,
}

#[derive(Clone, Copy)]
struct Variable {
    /// It has none if it never changes.
    register: Option<Var>,
    /// What it held when the iteration started.
    current: Val,
}

impl Stages<'_> {
    /// Makes all the loop's results known.
    pub(super) fn run_loop(&mut self, looped: &PixelLoop, at: Position) {
        let mut lowering = LoopLowering::new(self, looped, at);
        let gate = looped.gate.map(|gate| lowering.values[&gate]);
        lowering.looped(&looped.body, gate);
        let results = Vec::from_iter(
            looped.body.carried.iter().map(|it| ((it.result, at), lowering.values[&it.result])),
        );
        self.known.extend(results);
    }

    /// A recurrence's results at a position, from those one pixel earlier, or at the start of a line from none.
    pub fn step(&mut self, looped: &PixelLoop, at: Position, previous: Option<Vec<Val>>) -> Vec<Val> {
        let Loop { carried, body, .. } = &looped.body;
        let Some(previous) = previous else {
            return carried.iter().map(|it| self.value(it.init, at)).collect();
        };
        let mut lowering = LoopLowering::new(self, looped, at);
        lowering.values.extend(carried.iter().map(|it| it.current).zip(previous));
        lowering.block(body)
    }
}

impl<'s, 'a> LoopLowering<'s, 'a> {
    /// The inputs are computed here, since a value that is made inside a construct ends with it.
    fn new(stages: &'s mut Stages<'a>, looped: &PixelLoop, at: Position) -> Self {
        let program = stages.scope.program;
        let inputs = looped.inputs.iter().filter(|&&input| program.module.values[input].ty.shape.is_empty());
        let values = inputs.map(|&input| (input, stages.value(input, at))).collect();
        Self { stages, values, tested: FxHashMap::default(), open: Vec::new() }
    }

    fn lir(&mut self) -> &mut lir::Builder {
        &mut self.stages.fragment.lir
    }

    fn all(&self, values: &[Value]) -> Vec<Val> {
        values.iter().map(|value| self.values[value]).collect()
    }

    fn define(&mut self, value: Value, result: Val) {
        let range = self.stages.scope.program.ranges[value];
        let result = self.lir().assume(result, range);
        self.values.insert(value, result);
    }

    fn variable(&mut self, value: Value, range: ir::Range) -> Var {
        let kind = self.stages.scope.program.kind(value);
        self.lir().variable(kind, Unit::Scalar, range)
    }

    /// Gives what it yields.
    fn block(&mut self, block: &Block) -> Vec<Val> {
        for inst in &block.insts {
            self.lir().set_origin(inst.origin);
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    let result = self.eval(*dest, op);
                    self.define(*dest, result);
                }
                InstKind::If { condition, then, otherwise, results } => {
                    self.branch(*condition, [then, otherwise], results)
                }
                InstKind::Loop(inner) => self.looped(inner, None),
                InstKind::Break { condition, values } => self.leave(*condition, values),
                InstKind::Where { .. } => unreachable!("the module is legal"),
            }
        }
        self.all(&block.yields)
    }

    fn eval(&mut self, dest: Value, op: &Op) -> Val {
        match *op {
            Op::Elem(elem, ref operands) => {
                if let (Elem::Not, Some(&mask)) = (elem, self.tested.get(&operands[0])) {
                    self.tested.insert(dest, mask);
                }
                let operands = self.all(operands);
                self.stages.fragment.elem(elem, &operands)
            }
            Op::Splat(source) => self.values[&source],
            Op::Reduce { source, .. } => {
                self.tested.insert(dest, source);
                self.values[&source]
            }
            Op::Index { array, index } => {
                // What is read inside the loop is not known after it.
                let (index, known) = (self.values[&index], std::mem::take(&mut self.stages.known));
                let element = self.stages.look_up(array, index);
                self.stages.known = known;
                element
            }
            Op::Sample { source, u, v } => {
                self.stages.sample(source, PerAxis::new(u, v).map(|it| self.values[&it]))
            }
            _ => unreachable!("`{op}` is not pointwise"),
        }
    }

    fn branch(&mut self, condition: Value, arms: [&Block; 2], results: &[Value]) {
        let (ranges, condition) = (&self.stages.scope.program.ranges, self.values[&condition]);
        let variables = Vec::from_iter(results.iter().map(|&result| self.variable(result, ranges[result])));
        self.lir().begin_if(condition);
        for (place, arm) in arms.into_iter().enumerate() {
            if place > 0 {
                self.lir().begin_else();
            }
            let yielded = self.block(arm);
            variables.iter().zip(yielded).for_each(|(&variable, value)| self.lir().set(variable, value));
        }
        self.lir().end();
        for (&result, variable) in results.iter().zip(variables) {
            let value = self.lir().get(variable);
            self.define(result, value);
        }
    }

    fn looped(&mut self, looped: &Loop, gate: Option<Val>) {
        let (ranges, origin) = (&self.stages.scope.program.ranges, self.lir().origin());
        let mut variables = Vec::new();
        for (carried, &next) in looped.carried.iter().zip(&looped.body.yields) {
            let init = self.values[&carried.init];
            let is_true = self.lir().literal(init) == Some(ir::Literal::Bool(true));
            let is_mask = matches!(looped.kind, LoopKind::PerPixel { active } if active == carried.current);
            let is_fixed = is_mask && is_true && is_tested(&looped.body, next);
            let range = ranges[carried.current].union(ranges[carried.result]).union(self.lir().range(init));
            let register = (!is_fixed).then(|| self.variable(carried.current, range));
            register.into_iter().for_each(|register| self.lir().set(register, init));
            variables.push(Variable { register, current: init });
        }
        let counter = if let LoopKind::Counted { index, start, end } = looped.kind {
            let (start, end) = (self.values[&start], self.values[&end]);
            let range = self.lir().range(start).union(self.lir().range(end));
            let next = self.variable(index, range);
            self.lir().set(next, start);
            Some((index, next, end))
        } else {
            None
        };
        gate.into_iter().for_each(|gate| self.lir().begin_if(gate));
        self.lir().begin_loop();
        let following = counter.map(|(index, next, end)| {
            let own = self.lir().get(next);
            let is_over = self.lir().le(end, own);
            self.lir().break_if(is_over);
            self.define(index, own);
            (next, own)
        });
        for (carried, variable) in looped.carried.iter().zip(&mut variables) {
            let current = variable.register.map_or(variable.current, |register| self.lir().get(register));
            self.define(carried.current, current);
            variable.current = self.values[&carried.current];
        }
        self.open.push(variables);
        let next = self.block(&looped.body);
        self.lir().set_origin(origin);
        self.assign(&next);
        if let Some((next, own)) = following {
            let following = self.lir().add(own, 1);
            self.lir().set(next, following);
        }
        (0..1 + usize::from(gate.is_some())).for_each(|_| self.lir().end());
        for (carried, variable) in looped.carried.iter().zip(self.open.pop().expect("it is open")) {
            let result = match variable.register {
                Some(register) => self.lir().get(register),
                None => self.lir().bool(false),
            };
            self.values.insert(carried.result, result);
        }
    }

    /// The variables of the innermost loop that `values` would change.
    fn changes(&self, values: &[Val]) -> Vec<(Var, Val)> {
        let pairs = self.open.last().expect("a loop is open").iter().zip(values);
        pairs
            .filter(|(variable, value)| variable.current != **value)
            .filter_map(|(it, &value)| Some((it.register?, value)))
            .collect()
    }

    fn assign(&mut self, values: &[Val]) {
        self.changes(values).into_iter().for_each(|(register, value)| self.lir().set(register, value));
    }

    fn leave(&mut self, condition: Value, values: &[Value]) {
        let (leaves, values) = (self.values[&condition], self.all(values));
        if self.changes(&values).is_empty() {
            self.lir().break_if(leaves);
        } else {
            self.lir().begin_if(leaves);
            self.assign(&values);
            let always = self.lir().bool(true);
            self.lir().break_if(always);
            self.lir().end();
        }
        if let Some(&mask) = self.tested.get(&condition) {
            let stays = self.lir().bool(true);
            self.values.insert(mask, stays);
        }
    }
}

/// Whether a pixel leaves the loop unless `mask` holds.
fn is_tested(body: &Block, mask: Value) -> bool {
    body.insts.iter().any(
        |inst| matches!(inst.kind, InstKind::Eval { op: Op::Reduce { source, .. }, .. } if source == mask),
    )
}
