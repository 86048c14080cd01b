//! Derives the cost model and the optimiser's costs from a DSP's description.

use dsp_isa::dma;
use kernel::{CostModel, Work};
use machine::DspMachine;

pub(crate) fn model(machine: &DspMachine) -> CostModel {
    let (slots, latency) = (&machine.slots, &machine.latency);
    let (arithmetic, sums, memory) =
        (slots.vector_alu.into(), slots.vector_mac.into(), slots.vector_mem.into());
    CostModel {
        slots: Work { arithmetic, sums, memory, links: memory },
        registers: machine.registers,
        multiply_add: true,
        // A pipelined loop fills and drains once, each for about a load and a product.
        loop_overhead: f64::from(2 * (latency.vector_load + latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
        vector_bytes: Some(machine.vector_bytes()),
        // The divider is not pipelined.
        division: latency.divide.into(),
    }
}

/// The optimiser's costs, for images of this size.
pub fn for_optimiser(machine: &DspMachine, [width, height]: [u32; 2]) -> ir::Costs {
    let (costs, latency) = (model(machine), &machine.latency);
    let (operation, lanes) = (costs.interval(Work::arithmetic(1.0)), costs.word_lanes());
    ir::Costs {
        pixels: f64::from(width.div_ceil(lanes)) * f64::from(height),
        operation,
        narrowest_bytes: 1,
        division: latency.divide.into(),
        // Bank conflicts serialise an indexed load. The logarithm is an estimate for random indices.
        look_up: operation + f64::from(lanes).log2() - 1.0,
        shared_entry: f64::INFINITY,
        // One transfer out and one back in, for each lane.
        kept_byte: 2.0 * f64::from(lanes) / dma(machine).bytes_per_cycle,
        test: (latency.broadcast + latency.integer + machine.control.branch_penalty).into(),
        has_idle_slots: true,
        // Wider images are cut into bands if their rows do not fit. 512 is an assumed width for such a band.
        buffered_rows: costs.buffered_rows(width.min(512) as i32),
        room: costs.room_for_optimiser(),
        sums_floats: false,
        approximates: false,
    }
}
