//! A sequence of macros on values that have no registers yet.

use smallvec::SmallVec;

use crate::offset::Offset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Zero,
    /// The operand, shifted.
    Move,
    Negate,
    Halve,
    /// Two operands added and then shifted, or three added.
    Add,
    /// The first operand shifted, less the second.
    Subtract,
}

/// The input is value 0, and instruction `n` makes value `n + 1`.
pub type Value = usize;
pub const INPUT: Value = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub operation: Operation,
    pub operands: SmallVec<[Value; 3]>,
    pub shift: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub instructions: Vec<Instruction>,
    pub outputs: Vec<Value>,
}

impl Operation {
    pub fn bus_steps(self) -> usize {
        if self == Operation::Halve { 5 } else { 2 }
    }

    /// Whether the result may not overwrite the last operand.
    pub fn keeps_last_operand_apart(self) -> bool {
        matches!(self, Operation::Negate | Operation::Subtract)
    }

    /// The registers that the macro needs beside those that are live after it.
    pub fn spare_registers(self, last_operand_dies: bool) -> usize {
        match self {
            Operation::Halve => 2,
            _ => usize::from(last_operand_dies && self.keeps_last_operand_apart()),
        }
    }
}

impl Plan {
    pub fn identity() -> Plan {
        Plan { instructions: Vec::new(), outputs: vec![INPUT] }
    }

    pub fn push(&mut self, operation: Operation, operands: &[Value], shift: Offset) -> Value {
        self.instructions.push(Instruction { operation, operands: operands.into(), shift });
        self.instructions.len()
    }
}
