//! Instruction selection: from the low-level IR to machine operations, by a target's table of rules.
//!
//! ```text
//! t = a * b; u = t + c    =>    mad u, a, b, c
//! ```
//!
//! | Step | Module |
//! |---|---|
//! | Reassociate sums for multiply-adds | `products` |
//! | Cover the operations with instructions | `cover`, `matcher`, `memory` |
//! | Move work from the busiest slot to others | `rebalance`, `stores` |
//! | Emit machine operations, and hoist loop invariants | `emit`, `operands`, `invariants` |

mod cover;
mod emit;
mod invariants;
mod matcher;
mod memory;
mod operands;
mod products;
mod rebalance;
mod rule;
mod semantics;
mod stores;

use ir::{Axis, Pass, Passes};
use lir::Usage;
use lir::legalise::legalise;
use lir::packing::{Abilities, pack};
pub use rule::{A, Apply, B, C, K, Rule, Term, not};

use self::rule::RuleTable;
pub use self::semantics::Meanings;
use crate::error::Error;
use crate::mir;
use crate::mir::{File, Opcode, Operand, Unit};
use crate::target::{OpcodeInfo, TargetIsa};

/// What selection needs to know of a target. Scalar flags are words that hold 0 or 1.
pub trait Instructions: TargetIsa {
    /// For each operation, the first rule that matches is taken.
    fn rules(&self) -> Vec<Rule>;

    /// The instruction for a `Load`, a `Store`, a `Neighbour`, an `AnyLane`, an `AddressOf`, an `Await` or a `Keep`.
    fn transfer(&self, op: lir::Op) -> &'static str;

    fn instruction(&self, mnemonic: &'static str, unit: Unit) -> Opcode;

    fn word_file(&self, unit: Unit) -> File;

    fn vector_flag_file(&self) -> File;

    fn lane_index(&self, axis: Axis) -> Operand;

    /// Present if the vector registers can be cut into lanes of several widths.
    fn packing(&self) -> Option<&dyn Packing> {
        None
    }
}

/// What selection needs to know of a vector unit whose lanes share one memory.
pub trait Packing {
    fn abilities(&self) -> Abilities;

    /// The instruction for a `Load` or a `Store` of a vector object.
    fn access(&self, op: lir::Op, addressing: AccessPattern) -> Opcode;

    /// The instruction, if any, that looks up a byte for each byte of a vector, in a table in memory. Its sources are
    /// that vector and the table's length.
    fn look_up(&self) -> Option<Opcode> {
        None
    }

    /// The instruction that starts a transfer. Its sources are the two addresses, the destination first, and
    /// the bytes of a row; for other than one row, also their number and the two pitches.
    fn start(&self, from: Unit, to: Unit) -> Opcode;
}

/// Which elements a vector access touches.
#[derive(Clone, Copy, Debug)]
pub enum AccessPattern {
    /// Evenly spaced ones: this many. A load widens them to fill a register, and for none takes a register's worth.
    Lanes(u32),
    /// One for each word of a vector of offsets, which is the first source.
    Indexed,
}

/// Legalises a function and selects its instructions.
pub fn select(
    function: &lir::Function,
    target: &dyn Instructions,
    passes: &Passes,
) -> Result<mir::Function, Error> {
    let selector = Selector::new(target, passes);
    selector.select(selector.legalise(function))
}

/// The two halves of [`select`], for several functions.
pub struct Selector<'t> {
    pub target: &'t dyn Instructions,
    pub passes: Passes,
    table: RuleTable,
}

impl<'t> Selector<'t> {
    pub fn new(target: &'t dyn Instructions, passes: &Passes) -> Self {
        Self { target, passes: *passes, table: RuleTable::new(target, passes.enabled(Pass::Select)) }
    }

    pub fn has(&self, word: lir::Word) -> bool {
        self.table.has(word)
    }

    /// The instruction that does an operation on its own.
    pub fn info(&self, op: lir::Op, unit: Unit) -> Option<&'t OpcodeInfo> {
        let opcode = match op {
            lir::Op::Word(word) => self.table.rules(word, unit).last()?.1,
            lir::Op::Load(_) | lir::Op::Neighbour { .. } => {
                self.target.instruction(self.target.transfer(op), unit)
            }
            _ => return None,
        };
        Some(&self.target.tables().opcodes[opcode])
    }

    pub fn legalise(&self, function: &lir::Function) -> lir::Function {
        let Some(packing) = self.target.packing() else {
            return legalise(function, &self.passes, false, &|word| self.has(word));
        };
        let is_available = |word| {
            matches!(word, lir::Word::AbsDiff(_))
                || word == lir::Word::FromBoundedFloat && !self.table.rules(word, Unit::Vector).is_empty()
        };
        let mut words = legalise(function, &self.passes, true, &is_available);
        let usage = Usage::of(&words);
        if self.passes.enabled(Pass::Select) {
            products::chain(&mut words, &usage);
        }
        pack(&words, &usage, &self.passes, packing.abilities())
    }

    pub fn select(&self, mut function: lir::Function) -> Result<mir::Function, Error> {
        let combine = self.passes.enabled(Pass::Select);
        let usage = Usage::of(&function);
        if combine {
            products::chain(&mut function, &usage);
        }
        let mut tiles = cover::cover(&function, &usage, &self.table, self.target, combine)?;
        let balances = self.target.packing().is_some() && self.passes.enabled(Pass::BalanceSlots);
        if balances && rebalance::rebalance(&mut function, &usage, &tiles, self) {
            tiles = cover::cover(&function, &usage, &self.table, self.target, combine)?;
        }
        if combine {
            stores::split_selects(&function, self.target.tables(), &mut tiles);
        }
        emit::emit(function, &usage, &tiles, self.target, self.passes.enabled(Pass::Hoist))
    }
}
