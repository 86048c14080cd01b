//! Orders a word's array operations so that running them one by one still reads before it writes.
//!
//! Most words need no copy. Only operations that overwrite each other's sources go through a temporary.

use super::registers::Registers;
use crate::code::{Action, ArrayOperation, Plane};
use crate::function::Function;

pub fn reads_before_writes(
    operations: Vec<ArrayOperation>,
    registers: &mut Registers,
) -> Vec<ArrayOperation> {
    let mut order = Order { early: Vec::new(), late: Vec::new(), registers };
    let (mut writers, others): (Vec<_>, Vec<_>) =
        operations.into_iter().partition(|operation| operation.destination.is_some());
    let uses_memory = |operation: &ArrayOperation| matches!(operation.action, Action::Memory(_));
    if others.iter().any(uses_memory) {
        writers.extract_if(.., |writer| uses_memory(writer)).for_each(|load| order.delay_write(load));
    }
    order.early.extend(others);
    while !writers.is_empty() {
        match (0..writers.len()).find(|&index| !overwrites_a_source(&writers, index)) {
            Some(index) => order.early.push(writers.remove(index)),
            None => order.delay_write(writers.remove(0)),
        }
    }
    [order.early, order.late].concat()
}

fn overwrites_a_source(writers: &[ArrayOperation], index: usize) -> bool {
    let others = writers[..index].iter().chain(&writers[index + 1..]);
    writers[index].destination.is_some_and(|plane| others.into_iter().any(|other| other.reads(plane)))
}

struct Order<'a> {
    early: Vec<ArrayOperation>,
    /// Moves from temporaries to their destinations.
    late: Vec<ArrayOperation>,
    registers: &'a mut Registers,
}

impl Order<'_> {
    fn delay_write(&mut self, operation: ArrayOperation) {
        let destination = operation.destination.expect("only writers are delayed");
        let temporary = self.registers.temporary(self.late.len());
        let copy = |to: Plane, from: Plane| ArrayOperation {
            mask: None,
            destination: Some(to),
            action: Action::Compute(Function::Move, [from; 3]),
            ..operation
        };
        if operation.mask.is_some() {
            self.early.push(copy(temporary, destination));
        }
        self.early.push(ArrayOperation { destination: Some(temporary), ..operation });
        self.late.push(copy(destination, temporary));
    }
}
