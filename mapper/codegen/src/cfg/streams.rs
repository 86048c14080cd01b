//! The instruction streams of loosely coupled units. The scalar stream's blocks come first and then the vector
//! stream's. A *switch* (a fork or a join) comes before, between and after them.
//!
//! The two share no register file, so the allocator may treat them as sequential although they run at once.

use super::{BasicBlock, Cfg, CfgLoop};
use crate::mir::{Reg, Unit};

impl Cfg<'_> {
    /// Whether a block ends in a fork or a join.
    pub fn switches(&self, block: &BasicBlock) -> bool {
        let last = self.target.coupling().map(|coupling| coupling.stream_sync()).zip(block.ops.last());
        last.is_some_and(|(sync, op)| [sync.fork, sync.join].contains(&op.opcode))
    }

    pub fn unit(&self, reg: Reg) -> Unit {
        self.tables.files[self.regs[reg]].unit
    }

    /// Whether a loop's count can be split between a pipelined kernel and a remainder loop. The vector unit cannot
    /// compare or divide its own counts.
    pub fn can_split_count(&self, of: &CfgLoop) -> bool {
        let opening = self.blocks[of.first - 1].ops.last().filter(|_| of.facts.counted);
        opening.is_some_and(|repeat| repeat.reads().all(|count| self.unit(count) == Unit::Scalar))
    }
}

/// The unit that alone runs what follows a switch, given the one that ran what came before.
fn after_switch(unit: Option<Unit>) -> Option<Unit> {
    match unit {
        None => Some(Unit::Scalar),
        Some(Unit::Scalar) => Some(Unit::Vector),
        Some(_) => None,
    }
}

/// Rewrites the jumps, loops and pointer increments of the vector streams to the vector unit's opcodes.
pub fn adapt(cfg: &mut Cfg) {
    let Some(coupling) = cfg.target.coupling() else { return };
    let mut unit = None;
    for index in 0..cfg.blocks.len() {
        let block = &mut cfg.blocks[index];
        if unit == Some(Unit::Vector) {
            block.ops.iter_mut().for_each(|op| op.opcode = coupling.in_vector_stream(op, &cfg.regs));
        }
        if cfg.switches(&cfg.blocks[index]) {
            unit = after_switch(unit);
        }
    }
}
