//! Registers and addresses for a machine that issues one operation after another and reorders them itself.

use cranelift_entity::{EntityRef, SecondaryMap};
use ir::{Pass, Passes};

use super::{Complete, complete, prepare};
use crate::Error;
use crate::mir::{Function, Object, Op, Reg};
use crate::target::Target;

/// A function as one row of operations on the machine's registers.
pub struct Allocated {
    pub lines: Vec<Line>,
    /// Each register's number in its file.
    pub numbers: SecondaryMap<Reg, u32>,
    /// Where each object starts in its unit's memory.
    pub addresses: SecondaryMap<Object, u64>,
    pub scalar_memory: u64,
    pub vector_memory: u64,
}

pub enum Line {
    Op(Op),
    Label(usize),
    /// The target's `jump`, and the label that it goes to.
    Jump(Op, usize),
    /// Ends the body of the loop that the target's `repeat` began.
    EndRepeat,
}

/// Does what [`finish`](super::finish) does, but for scheduling and printing.
pub fn allocate(function: Function, target: &dyn Target, passes: Passes) -> Result<Allocated, Error> {
    let passes = passes.without(Pass::Schedule);
    let Complete { program, registers, layout, .. } =
        complete(&prepare(function, target, passes), 0, passes)?;
    let mut lines = Vec::new();
    for (index, mut block) in program.blocks.into_iter().enumerate() {
        lines.extend(block.label.map(|label| Line::Label(label.index())));
        let jump = block.jump.and_then(|label| Some(Line::Jump(block.ops.pop()?, label.index())));
        lines.extend(block.ops.into_iter().map(Line::Op).chain(jump));
        let around = block.within.map(|within| &program.loops[within]);
        if around.is_some_and(|around| around.last == index && around.facts.counted) {
            lines.push(Line::EndRepeat);
        }
    }
    Ok(Allocated {
        lines,
        numbers: registers,
        addresses: layout.addresses,
        scalar_memory: layout.scalar_memory,
        vector_memory: layout.vector_memory,
    })
}
