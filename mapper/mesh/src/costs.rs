//! Derives the cost model and the optimiser's costs from a mesh's description.

use kernel::graph::{Grid, WORD_BYTES};
use kernel::{CostModel, Work};
use machine::MeshMachine;
use plan::Point;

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
        // A pipelined loop fills and drains once, each for about a load and a product.
        loop_overhead: f64::from(2 * (machine.latency.load + machine.latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
        vector_bytes: None,
        // Only the issue is counted, although the divider is not pipelined.
        division: 1.0,
    }
}

/// The optimiser's costs, for images of this size.
pub fn for_optimiser(machine: &MeshMachine, [width, height]: [u32; 2]) -> ir::Costs {
    let (across, down) = machine.block_size(width, height);
    let test = machine.latency.global_or + machine.latency.integer + machine.controller.branch_penalty;
    let block = Grid::pixels(Point::new(across as i32, down as i32));
    let costs = model(machine);
    let (operation, access) = (costs.interval(Work::arithmetic(1.0)), costs.interval(Work::memory(1.0)));
    ir::Costs {
        pixels: block.extent.area() as f64,
        operation,
        narrowest_bytes: WORD_BYTES as u32,
        division: machine.latency.divide.into(),
        // A minimum and a maximum clamp the index, a third operation scales it, and then comes the load.
        look_up: 3.0 * operation + access,
        // A few tables of constants go to the PEs, and the result comes back.
        shared_entry: 12.0,
        // A store and a load, for each word of four bytes.
        kept_byte: if block.fits_registers() { 0.0 } else { 2.0 * access / f64::from(WORD_BYTES) },
        test: test.into(),
        has_idle_slots: true,
        buffered_rows: costs.buffered_rows(block.extent.x),
        room: costs.room_for_optimiser(),
        sums_floats: false,
        approximates: false,
    }
}
