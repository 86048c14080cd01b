//! Copies a module through the builder. A pass says which operations and loops it writes otherwise.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::{Builder, Header};
use crate::{Block, InstKind, Loop, LoopKind, Module, Op, Pass, Passes, Value};

/// The arguments are of the old module, and the results of the new one.
pub trait Rewrite: Sized {
    /// Something that spreads to the value of `dest`, or none to copy the operation.
    fn op(&mut self, _: &mut Rebuild, _dest: Value, _: &Op) -> Option<Value> {
        None
    }

    /// The loop's results, or none to copy the loop.
    fn looped(&mut self, _: &mut Rebuild, _: &Loop) -> Option<Vec<Value>> {
        None
    }
}

/// Rewrites nothing.
impl Rewrite for () {}

pub struct Rebuild<'a> {
    pub old: &'a Module,
    pub new: Builder,
    /// The new value for each old one, with the same type.
    copies: SecondaryMap<Value, PackedOption<Value>>,
    /// Which carried values the innermost old loop keeps; none while its `Break`s are being left out.
    kept: Option<Vec<usize>>,
}

/// Always gives true, which is how a step of the pipeline says that the module has changed.
pub(crate) fn rebuild(module: &mut Module, passes: &Passes, pass: &mut impl Rewrite) -> bool {
    rebuild_by(module, passes, |rebuild| rebuild.block(pass, &rebuild.old.body));
    true
}

/// Replaces the body by what `write` adds, and gives as the outputs' values.
pub fn rebuild_by(module: &mut Module, passes: &Passes, write: impl FnOnce(&mut Rebuild) -> Vec<Value>) {
    let copies = SecondaryMap::with_capacity(module.values.len());
    let mut rebuild = Rebuild { old: module, new: Builder::new(module, passes), copies, kept: None };
    let yields = write(&mut rebuild);
    rebuild.new.finish(module, yields);
}

/// Applies the builder's rules to everything.
pub(crate) fn simplify(module: &mut Module, passes: &Passes) -> bool {
    rebuild(module, passes, &mut ())
}

impl Rebuild<'_> {
    pub fn get(&self, old: Value) -> Value {
        self.copies[old].expect("a value is defined before its uses")
    }

    pub fn get_all(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.get(value)).collect()
    }

    pub fn copy_of(&self, op: &Op) -> Op {
        let mut op = op.clone();
        op.map_operands(|value| self.get(value));
        op
    }

    fn set(&mut self, old: Value, new: Value) {
        let info = &self.old.values[old];
        let new = self.new.spread(new, &info.ty);
        self.new.name(new, info.name.as_ref());
        self.copies[old] = new.into();
    }

    /// Copies the instructions of `block` into the open block, and gives its yields.
    pub fn block(&mut self, pass: &mut impl Rewrite, block: &Block) -> Vec<Value> {
        for inst in &block.insts {
            self.new.origin = inst.origin;
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    let rewritten = pass.op(self, *dest, op);
                    let ty = &self.old.values[*dest].ty;
                    let value = rewritten.unwrap_or_else(|| self.new.typed(self.copy_of(op), ty));
                    self.set(*dest, value);
                }
                InstKind::Where { mask, body } => {
                    let scope = self.new.open_where();
                    self.block(pass, body);
                    self.new.close_where(scope, self.get(*mask));
                }
                InstKind::If { condition, then, otherwise, results } => {
                    let values = self.branch(pass, self.get(*condition), [then, otherwise]);
                    results.iter().zip(values).for_each(|(&old, new)| self.set(old, new));
                }
                InstKind::Loop(looped) => {
                    let values = pass.looped(self, looped).unwrap_or_else(|| self.copy_loop(pass, looped, 1));
                    looped.carried.iter().zip(values).for_each(|(old, new)| self.set(old.result, new));
                }
                InstKind::Break { condition, values } => {
                    if let Some(kept) = &self.kept {
                        let values = kept.iter().map(|&position| self.get(values[position])).collect();
                        self.new.break_if(self.get(*condition), values);
                    }
                }
            }
        }
        self.get_all(&block.yields)
    }

    fn branch(&mut self, pass: &mut impl Rewrite, condition: Value, arms: [&Block; 2]) -> Vec<Value> {
        if let Some(truth) = self.new.graph.integer(condition).filter(|_| self.new.passes.enabled(Pass::Fold))
        {
            return self.block(pass, arms[usize::from(truth == 0)]);
        }
        if self.new.passes.enabled(Pass::Algebra) && arms.iter().all(|arm| self.only_picks_scalars(arm)) {
            let [then, otherwise] = arms.map(|arm| self.block(pass, arm));
            return then.into_iter().zip(otherwise).map(|(a, b)| self.new.select(condition, a, b)).collect();
        }
        let [then, otherwise] = [(arms[0], true), (arms[1], false)].map(|(arm, truth)| {
            let scope = self.new.open_arm(condition, truth);
            let yields = self.block(pass, arm);
            self.new.close_arm(scope, yields)
        });
        let mut results = self.new.branch(condition, then, otherwise);
        if self.new.passes.enabled(Pass::CopyPropagation) {
            for (result, (&a, &b)) in results.iter_mut().zip(arms[0].yields.iter().zip(&arms[1].yields)) {
                *result = if a == b { self.get(a) } else { *result };
            }
        }
        results
    }

    fn only_picks_scalars(&self, arm: &Block) -> bool {
        arm.insts.iter().all(|inst| matches!(inst.kind, InstKind::Eval { op: Op::Const(_), .. }))
            && arm.yields.iter().all(|&value| self.old.values[value].ty.is_single())
    }

    pub fn initial_state(&self, looped: &Loop) -> Vec<Value> {
        looped.carried.iter().map(|carried| self.get(carried.init)).collect()
    }

    /// Writes one iteration into the open block, without its `Break`s, and gives the next state.
    pub fn iteration(
        &mut self,
        pass: &mut impl Rewrite,
        looped: &Loop,
        state: &[Value],
        index: Option<Value>,
    ) -> Vec<Value> {
        self.iteration_keeping(pass, looped, state, index, None)
    }

    fn iteration_keeping(
        &mut self,
        pass: &mut impl Rewrite,
        looped: &Loop,
        state: &[Value],
        index: Option<Value>,
        kept: Option<Vec<usize>>,
    ) -> Vec<Value> {
        looped.carried.iter().zip(state).for_each(|(carried, &value)| self.set(carried.current, value));
        if let (LoopKind::Counted { index: old, .. }, Some(new)) = (looped.kind, index) {
            self.set(old, new);
        }
        let (outer, origin) = (std::mem::replace(&mut self.kept, kept), self.new.origin);
        let next = self.block(pass, &looped.body);
        (self.kept, self.new.origin) = (outer, origin);
        next
    }

    /// Copies a loop and gives its results. Each new iteration is `steps` old ones, and only one of those has
    /// `Break`s: the last if the body ends with one, so that a test at the bottom stays there, and else the first.
    pub fn copy_loop(&mut self, pass: &mut impl Rewrite, looped: &Loop, steps: usize) -> Vec<Value> {
        let kept = self.changing(looped);
        let header = match looped.kind {
            LoopKind::Counted { start, end, .. } => {
                Header::Counted { start: self.get(start), end: self.get(end) }
            }
            LoopKind::Open => Header::Open,
            LoopKind::Recurrence { axis, backward } => Header::Recurrence { axis, backward },
            LoopKind::PerPixel { active } => {
                let active = kept.iter().position(|&position| looped.carried[position].current == active);
                active.map_or(Header::Open, |active| Header::PerPixel { active })
            }
        };
        let mut state = self.initial_state(looped);
        let inits = kept.iter().map(|&position| (state[position], looped.carried[position].range)).collect();
        let open = self.new.open_loop(header, inits);
        kept.iter().zip(&open.current).for_each(|(&position, &current)| state[position] = current);
        let tests_last =
            looped.body.insts.last().is_some_and(|inst| matches!(inst.kind, InstKind::Break { .. }));
        let tested = if tests_last { steps - 1 } else { 0 };
        let mut next = state.clone();
        for step in 0..steps {
            next = self.iteration_keeping(
                pass,
                looped,
                &next,
                open.index(),
                (step == tested).then(|| kept.clone()),
            );
        }
        let results = self.new.close_loop(open, kept.iter().map(|&position| next[position]).collect());
        kept.iter().zip(results).for_each(|(&position, result)| state[position] = result);
        state
    }

    /// The positions of the carried values that are more than copies of their initial ones.
    fn changing(&self, looped: &Loop) -> Vec<usize> {
        let exits = looped.body.break_values();
        let is_copy = |&position: &usize| {
            let carried = looped.carried[position];
            let mut stored =
                exits.iter().map(|values| values[position]).chain([looped.body.yields[position]]);
            stored.all(|value| value == carried.current || value == carried.init)
        };
        let propagate = self.new.passes.enabled(Pass::CopyPropagation) && !looped.is_recurrence();
        (0..looped.carried.len()).filter(|position| !(propagate && is_copy(position))).collect()
    }
}
