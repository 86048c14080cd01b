//! Instruction selection: from the low-level IR to machine operations, by a target's table of rules.

mod cover;
mod emit;
mod invariants;
mod matcher;
mod operands;
mod products;
mod rule;
mod usage;

use ir::{Axis, Pass, Passes};
pub use rule::{A, B, C, K, Rule, Term};

use self::rule::Table;
use self::usage::Usage;
use crate::legalise::legalise;
use crate::mir::{File, Opcode, Operand, Unit};
use crate::target::Target;
use crate::{Error, lir, mir};

/// What selection needs to know of a target. Scalar flags are words that hold 0 or 1.
pub trait Instructions: Target {
    /// For each operation, the first rule that matches is taken.
    fn rules(&self) -> Vec<Rule>;

    /// The instruction for a `Load`, a `Store`, a `Neighbour` or an `AnyLane`.
    fn transfer(&self, op: lir::Op) -> &'static str;

    fn instruction(&self, mnemonic: &'static str, unit: Unit) -> Opcode;

    fn word_file(&self, unit: Unit) -> File;

    fn vector_flag_file(&self) -> File;

    fn lane_index(&self, axis: Axis) -> Operand;
}

/// Legalises a function and selects its instructions.
pub fn select(
    function: &lir::Function,
    target: &dyn Instructions,
    passes: &Passes,
) -> Result<mir::Function, Error> {
    let combine = passes.enabled(Pass::Select);
    let table = Table::new(target, combine);
    let mut function = legalise(function, passes, &|word| table.has(word));
    let usage = Usage::of(&function);
    if combine {
        products::chain(&mut function, &usage);
    }
    let tiles = cover::cover(&function, &usage, &table, target, combine)?;
    emit::emit(function, &usage, &tiles, target, passes.enabled(Pass::Hoist))
}
