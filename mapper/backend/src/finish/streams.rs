//! The streams of loosely coupled units. They lie one after the other among the blocks, each ended by a switch.
//!
//! The two share no register file, so the allocator may take them in that order although they run at once.

use super::program::{Block, Program};
use crate::mir::Unit;

impl Program<'_> {
    /// Whether a block ends in a change of mode or of stream.
    pub fn switches(&self, block: &Block) -> bool {
        let last = self.target.coupling().zip(block.ops.last());
        last.is_some_and(|(coupling, op)| [coupling.fork(), coupling.join()].contains(&op.opcode))
    }
}

/// The unit that alone runs what follows a switch, given the one that ran what came before.
pub fn after_switch(unit: Option<Unit>) -> Option<Unit> {
    match unit {
        None => Some(Unit::Scalar),
        Some(Unit::Scalar) => Some(Unit::Vector),
        Some(_) => None,
    }
}

/// Gives the vector streams their own forms of the jumps, the loops and the arithmetic on pointers and counts.
pub fn adapt(program: &mut Program) {
    let Some(coupling) = program.target.coupling() else { return };
    let mut unit = None;
    for index in 0..program.blocks.len() {
        let block = &mut program.blocks[index];
        if unit == Some(Unit::Vector) && !block.is_scheduled() {
            for op in std::mem::take(&mut block.ops) {
                coupling.in_vector_stream(op, &mut program.regs, &mut block.ops);
            }
        }
        if program.switches(&program.blocks[index]) {
            unit = after_switch(unit);
        }
    }
}
