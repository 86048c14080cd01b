//! Copy propagation that knows masks.
//!
//! A backward analysis finds each value's *care*: conditions that hold on every pixel where the value matters. A
//! `Select` passes its condition to its arms, pointwise operations pass their care to their operands, and any other
//! use sees every pixel. Under its care, `select(m, a, b)` is a copy of `a` if `m` is known to hold. A rewritten value
//! is the same as before wherever its care holds, and may differ elsewhere.
//!
//! ```text
//! x = select(m, a, x); y = select(m, x + 1, y)  →  x = select(m, a, x); y = select(m, a + 1, y)
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::build::{Rebuild, Rewrite, rebuild};
use crate::graph::{Graph, Term};
use crate::{Block, Elem, InstKind, Kind, Loop, LoopKind, Module, Op, Passes, Range, Value};

/// Conditions with their truth. With none, a value matters everywhere.
type Care = SmallVec<[(Value, bool); 4]>;

const MOST_CONDITIONS: usize = 24;
/// How many copies of copies a use looks through.
const MOST_COPIES: usize = 16;
/// How often guesses about carried values are corrected before all are taken to matter everywhere.
const GUESSES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum MaskedOperand {
    Value(Value),
    Known(bool),
}

enum Replacement {
    Copy(MaskedOperand),
    Operands(Elem, SmallVec<[MaskedOperand; 3]>),
}

struct MaskAnalysis<'a> {
    graph: &'a Graph,
    /// None for a value with no use so far.
    cares: SecondaryMap<Value, Option<Care>>,
    /// The care that each carried value is guessed to have, by its `current`.
    guesses: SecondaryMap<Value, Option<Care>>,
    may_guess: bool,
    guessed_wrong: bool,
    replacements: FxHashMap<Value, Replacement>,
}

pub(crate) fn propagate_under_masks(module: &mut Module, passes: &Passes) -> bool {
    if !module.body.any(&|inst| matches!(inst, InstKind::Eval { op: Op::Elem(Elem::Select, _), .. })) {
        return false;
    }
    let graph = Graph::of(module);
    let mut analysis = MaskAnalysis {
        graph: &graph,
        cares: SecondaryMap::new(),
        guesses: SecondaryMap::new(),
        may_guess: true,
        guessed_wrong: true,
        replacements: FxHashMap::default(),
    };
    for round in 0..=GUESSES {
        if std::mem::take(&mut analysis.guessed_wrong) {
            analysis.may_guess = round < GUESSES;
            analysis.cares.clear();
            analysis.replacements.clear();
            analysis.need_everywhere(module.body.yields.iter().copied());
            analysis.block(&module.body, &[]);
        }
    }
    if analysis.replacements.is_empty() {
        return false;
    }
    analysis.forget_ranges(&mut module.body);
    rebuild(module, passes, &mut analysis)
}

fn intersect(care: &mut Care, other: &Care) {
    care.retain(|fact| other.contains(fact));
}

impl MaskAnalysis<'_> {
    fn need(&mut self, value: Value, care: &Care) {
        match &mut self.cares[value] {
            Some(so_far) => intersect(so_far, care),
            unused => *unused = Some(care.clone()),
        }
    }

    fn need_everywhere(&mut self, values: impl IntoIterator<Item = Value>) {
        values.into_iter().for_each(|value| self.need(value, &Care::new()));
    }

    /// `exit` has the care of each value that the innermost loop carries.
    fn block(&mut self, block: &Block, exit: &[Care]) {
        for inst in block.insts.iter().rev() {
            match &inst.kind {
                InstKind::Eval { dest, op } => self.op(*dest, op),
                InstKind::Where { mask, body } => {
                    self.block(body, exit);
                    self.need_everywhere([*mask]);
                }
                InstKind::If { condition, then, otherwise, results } => {
                    for arm in [then, otherwise] {
                        for (&result, &value) in results.iter().zip(&arm.yields) {
                            self.need(value, &self.cares[result].clone().unwrap_or_default());
                        }
                        self.block(arm, exit);
                    }
                    self.need_everywhere([*condition]);
                }
                InstKind::Loop(looped) => self.looped(looped),
                InstKind::Break { condition, values } => {
                    values.iter().zip(exit).for_each(|(&value, care)| self.need(value, care));
                    self.need_everywhere([*condition]);
                }
            }
        }
    }

    /// Guesses that a carried value matters only where the loop's results do, and checks that against the body.
    fn looped(&mut self, looped: &Loop) {
        let results = looped.carried.iter().filter_map(|carried| self.cares[carried.result].clone());
        let shared = results.reduce(|mut shared, care| {
            intersect(&mut shared, &care);
            shared
        });
        // Each pixel of a recurrence matters to the next.
        let (mut guesses, may_guess) = (Vec::new(), self.may_guess && !looped.is_recurrence());
        for (carried, &next) in looped.carried.iter().zip(&looped.body.yields) {
            let guess = self.cares[carried.result].as_ref().or(shared.as_ref()).filter(|_| may_guess);
            let mut guess = guess.cloned().unwrap_or_default();
            self.guesses[carried.current].iter().for_each(|earlier| intersect(&mut guess, earlier));
            self.need(next, &guess);
            self.need(carried.init, &guess);
            guesses.push(guess);
        }
        self.block(&looped.body, &guesses);
        for (carried, mut guess) in looped.carried.iter().zip(guesses) {
            let guessed = guess.len();
            self.cares[carried.current].iter().for_each(|found| intersect(&mut guess, found));
            self.guessed_wrong |= guess.len() < guessed;
            self.guesses[carried.current] = Some(guess);
        }
        if let LoopKind::Counted { start, end, .. } = looped.kind {
            self.need_everywhere([start, end]);
        }
    }

    fn op(&mut self, dest: Value, op: &Op) {
        let Some(care) = self.cares[dest].clone() else { return };
        let (elem, old) = match op {
            Op::Elem(elem, operands) => (*elem, operands),
            _ if op.is_pointwise() => {
                return op.operands().into_iter().for_each(|value| self.need(value, &care));
            }
            _ => return self.need_everywhere(op.operands()),
        };
        let operands: SmallVec<[MaskedOperand; 3]> = match (elem, self.source(old[0], &care)) {
            (Elem::Select, MaskedOperand::Known(truth)) => {
                let chosen = self.source(old[if truth { 1 } else { 2 }], &care);
                self.replacements.insert(dest, Replacement::Copy(chosen));
                return;
            }
            (Elem::Select, condition) => {
                let mut arm = |value, truth| self.source(value, &self.narrowed(&care, old[0], truth));
                [condition, arm(old[1], true), arm(old[2], false)].into()
            }
            (_, first) => {
                [first].into_iter().chain(old[1..].iter().map(|&it| self.source(it, &care))).collect()
            }
        };
        if !operands.iter().copied().eq(old.iter().copied().map(MaskedOperand::Value)) {
            self.replacements.insert(dest, Replacement::Operands(elem, operands));
        }
    }

    fn narrowed(&self, care: &Care, condition: Value, truth: bool) -> Care {
        let mut care = care.clone();
        // A condition for each element says nothing once an array operation has moved the elements.
        if self.graph.ty(condition).shape.is_empty() {
            self.graph.consequences(condition, truth, &mut |condition, truth| {
                if care.len() < MOST_CONDITIONS && !care.contains(&(condition, truth)) {
                    care.push((condition, truth));
                }
            });
        }
        care
    }

    /// What a pointwise use under `care` can read in place of `value`. That is then needed there.
    fn source(&mut self, mut value: Value, care: &Care) -> MaskedOperand {
        for _ in 0..if care.is_empty() { 0 } else { MOST_COPIES } {
            if self.graph.kind(value) == Kind::Bool
                && let Some(truth) = self.graph.decide(value, care)
            {
                return MaskedOperand::Known(truth);
            }
            let Term::Choice(condition, a, b) = self.graph.term(value) else { break };
            let Some(truth) = self.graph.decide(condition, care) else { break };
            value = if truth { a } else { b };
        }
        self.need(value, care);
        MaskedOperand::Value(value)
    }

    /// A carried value's range held on all pixels, and those outside its care are about to change.
    fn forget_ranges(&self, block: &mut Block) {
        for inst in &mut block.insts {
            if let InstKind::Loop(looped) = &mut inst.kind {
                let is_partial =
                    |value| self.guesses[value].as_ref().is_some_and(|care: &Care| !care.is_empty());
                looped
                    .carried
                    .iter_mut()
                    .filter(|it| is_partial(it.current))
                    .for_each(|it| it.range = Range::FULL);
            }
            inst.kind.blocks_mut().for_each(|block| self.forget_ranges(block));
        }
    }
}

impl Rewrite for MaskAnalysis<'_> {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, _: &Op) -> Option<Value> {
        let mut read = |operand| match operand {
            MaskedOperand::Value(value) => rebuild.get(value),
            MaskedOperand::Known(truth) => rebuild.new.bool(truth),
        };
        Some(match self.replacements.get(&dest)? {
            Replacement::Copy(source) => read(*source),
            Replacement::Operands(elem, operands) => {
                let operands = operands.iter().copied().map(read).collect();
                rebuild.new.op(Op::Elem(*elem, operands))
            }
        })
    }
}
