//! The figures of a mesh, as the cost model and the optimiser take them.

use kernel::nest::{Grid, Point};
use kernel::{CostModel, Work};
use machine::MeshMachine;

pub(crate) fn model(machine: &MeshMachine) -> CostModel {
    let slots = &machine.slots;
    CostModel {
        slots: Work {
            arithmetic: slots.alu.into(),
            sums: 0.0,
            memory: slots.mem.into(),
            links: slots.net.into(),
        },
        registers: machine.registers,
        multiply_add: true,
        loop_overhead: f64::from(2 * (machine.latency.load + machine.latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
        streaming: None,
    }
}

/// For images of this size.
pub fn for_optimiser(machine: &MeshMachine, [width, height]: [u32; 2]) -> ir::Costs {
    let (across, down) = machine.block_size(width, height);
    let test = machine.latency.global_or + machine.latency.integer + machine.controller.branch_penalty;
    let block = Grid::pixels(Point::new(across as i32, down as i32));
    model(machine).for_optimiser(block, machine.latency.divide, test)
}
