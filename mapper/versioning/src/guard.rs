//! Writes a program under assumptions, alone or beside its general form.
//!
//! The fast form reads a clamped copy of each assumed scalar, so every later stage sees the narrow range. The guard
//! tests that clamping changed nothing.

use cranelift_entity::EntitySet;

use crate::assumptions::RangeAssumption;
use ir::build::{Builder, Rebuild, Rewrite, rebuild_by};
use ir::{Block, Combine, Elem, Inst, InstKind, Kind, Module, Op, Passes, Value};

/// Each assumption, and the new value that stands for its scalar.
struct Assumed<'a>(Vec<(&'a RangeAssumption, Value)>);

impl Rewrite for Assumed<'_> {
    fn op(&mut self, _: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        self.0.iter().find(|(assumption, _)| assumption.covers(dest, op)).map(|&(_, value)| value)
    }
}

pub(super) fn write_fast_form(module: &mut Module, passes: &Passes, assumptions: &[RangeAssumption]) {
    rebuild_by(module, passes, |rebuild| {
        let mut assumed = assume(rebuild, assumptions);
        rebuild.block(&mut assumed, &rebuild.old.body)
    });
}

/// What no assumption bears on comes first, and is written once.
pub(super) fn write_both_forms(module: &mut Module, passes: &Passes, assumptions: &[RangeAssumption]) {
    let (shared, affected) = split(&module.body, assumptions);
    rebuild_by(module, passes, |rebuild| {
        rebuild.block(&mut (), &shared);
        let mut assumed = assume(rebuild, assumptions);
        let mut guard = rebuild.new.bool(true);
        for &(assumption, narrow) in &assumed.0 {
            let is_same = rebuild.new.binary(Elem::Eq, rebuild.get(assumption.value), narrow);
            let holds = all(&mut rebuild.new, is_same);
            guard = rebuild.new.binary(Elem::And, guard, holds);
        }
        let scope = rebuild.new.open_arm(guard, true);
        let yields = rebuild.block(&mut assumed, &affected);
        let fast = rebuild.new.close_arm(scope, yields);
        let scope = rebuild.new.open_arm(guard, false);
        let yields = rebuild.block(&mut (), &affected);
        let general = rebuild.new.close_arm(scope, yields);

        let results = rebuild.new.branch(guard, fast, general);
        let result = |&output: &Value| match affected.yields.iter().position(|&other| other == output) {
            Some(place) => results[place],
            None => rebuild.get(output),
        };
        rebuild.old.body.yields.iter().map(result).collect()
    });
}

/// Computes the assumed scalars, wherever in the program they stand, and their narrow copies.
fn assume<'a>(rebuild: &mut Rebuild, assumptions: &'a [RangeAssumption]) -> Assumed<'a> {
    let (defaults, mut settings) = (rebuild.old.settings(), Block::default());
    rebuild.old.body.walk(&mut |inst| {
        if let InstKind::Eval { dest, op } = &inst.kind
            && (defaults[*dest].is_some() || matches!(op, Op::Const(_) | Op::Param { .. }))
        {
            settings.insts.push(inst.clone());
        }
    });
    rebuild.block(&mut (), &settings);
    let narrow = |assumption: &'a RangeAssumption| {
        let (value, new) = (rebuild.get(assumption.value), &mut rebuild.new);
        new.origin = assumption.origin;
        match new.graph.kind(value) {
            Kind::Bool => (assumption, new.bool(assumption.range.min != 0)),
            _ => (assumption, new.clamp(value, assumption.range)),
        }
    };
    Assumed(assumptions.iter().map(narrow).collect())
}

/// Whether every element of a scalar bool holds.
fn all(new: &mut Builder, flags: Value) -> Value {
    match new.ty(flags).shape[..] {
        [] => flags,
        [_] => new.op(Op::Reduce { combine: Combine::Min, source: flags }),
        [rows, ..] => (0..rows).fold(new.bool(true), |so_far, row| {
            let row = new.int(row.into());
            let row = new.index(flags, row);
            let holds = all(new, row);
            new.binary(Elem::And, so_far, holds)
        }),
    }
}

/// The instructions that do not depend on the assumed scalars, and those that do with the outputs that they give.
fn split(body: &Block, assumptions: &[RangeAssumption]) -> (Block, Block) {
    let (mut shared, mut affected, mut dependent) = (Block::default(), Block::default(), EntitySet::new());
    for inst in &body.insts {
        let depends = |kind: &InstKind| {
            let is_assumed = matches!(kind, InstKind::Eval { dest, op } if assumptions.iter().any(|each| each.covers(*dest, op)));
            is_assumed || kind.operands().iter().any(|&operand| dependent.contains(operand))
        };
        if depends(&inst.kind) || inst.kind.blocks().any(|block| block.any(&depends)) {
            let mut mark = |inst: &Inst| dependent.extend(inst.kind.defined());
            mark(inst);
            inst.kind.blocks().for_each(|block| block.walk(&mut mark));
            affected.insts.push(inst.clone());
        } else {
            shared.insts.push(inst.clone());
        }
    }
    affected.yields = body.yields.iter().copied().filter(|&output| dependent.contains(output)).collect();
    (shared, affected)
}
