//! Registers and addresses for a machine that issues one operation after another.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::cfg::Cfg;
use crate::layout::MemoryMap;
use crate::mir::{Object, Op, Reg};

/// A function as one row of operations on the machine's registers.
pub struct Allocated {
    pub lines: Vec<LinearOp>,
    /// Each register's number in its file.
    pub numbers: SecondaryMap<Reg, u32>,
    /// Where each object starts in its unit's memory.
    pub addresses: SecondaryMap<Object, u64>,
    pub scalar_memory: u64,
    pub vector_memory: u64,
}

pub enum LinearOp {
    Op(Op),
    Label(usize),
    /// The target's `jump`, and the label that it goes to.
    Jump(Op, usize),
    /// Ends the body of the loop that the target's `repeat` began.
    EndRepeat,
}

pub fn linearise(cfg: Cfg, registers: SecondaryMap<Reg, u32>, layout: MemoryMap) -> Allocated {
    let mut lines = Vec::new();
    for (index, mut block) in cfg.blocks.into_iter().enumerate() {
        lines.extend(block.label.map(|label| LinearOp::Label(label.index())));
        let jump = block.jump.and_then(|label| Some(LinearOp::Jump(block.ops.pop()?, label.index())));
        lines.extend(block.ops.into_iter().map(LinearOp::Op).chain(jump));
        let around = block.within.map(|within| &cfg.loops[within]);
        if around.is_some_and(|around| around.last == index && around.facts.counted) {
            lines.push(LinearOp::EndRepeat);
        }
    }
    Allocated {
        lines,
        numbers: registers,
        addresses: layout.addresses,
        scalar_memory: layout.scalar_memory,
        vector_memory: layout.vector_memory,
    }
}
