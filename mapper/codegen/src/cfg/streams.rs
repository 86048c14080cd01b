//! The streams of loosely coupled units. They lie one after the other among the blocks, each ended by a switch.
//!
//! The two share no register file, so the allocator may take them in that order although they run at once.

use super::{BasicBlock, Cfg, CfgLoop};
use crate::mir::{Reg, Unit};

impl Cfg<'_> {
    /// Whether a block ends in a change of mode or of stream.
    pub fn switches(&self, block: &BasicBlock) -> bool {
        let last = self.target.coupling().map(|coupling| coupling.stream_sync()).zip(block.ops.last());
        last.is_some_and(|(sync, op)| [sync.fork, sync.join].contains(&op.opcode))
    }

    pub fn unit(&self, reg: Reg) -> Unit {
        self.tables.files[self.regs[reg]].unit
    }

    /// Whether a loop has a count that can be shared out between a kernel and what is left over. The vector unit
    /// cannot compare or divide its own counts.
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

/// Gives the vector streams their own forms of the jumps, the loops and the steps of pointers.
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
