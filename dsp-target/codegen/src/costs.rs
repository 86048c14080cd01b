//! The figures of a DSP, as the cost model and the optimiser take them.

use kernel::nest::Point;
use kernel::{CostModel, Streaming, Work};
use machine::DspMachine;

use crate::mapping::Dsp;

pub(crate) fn model(machine: &DspMachine) -> CostModel {
    let (slots, latency) = (&machine.slots, &machine.latency);
    let (arithmetic, sums, memory) =
        (slots.vector_alu.into(), slots.vector_mac.into(), slots.vector_mem.into());
    CostModel {
        slots: Work { arithmetic, sums, memory, links: memory },
        registers: machine.registers,
        multiply_add: true,
        loop_overhead: f64::from(2 * (latency.vector_load + latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
        streaming: Some(Streaming {
            lanes: machine.vector_bytes(),
            bytes_per_cycle: machine.dma.bytes_per_cycle.into(),
            row_cycles: machine.dma.row_cycles.into(),
            latency: machine.dma.latency.into(),
            in_flight: machine.dma.in_flight,
        }),
    }
}

/// For images of this size.
pub fn for_optimiser(machine: &DspMachine, [width, height]: [u32; 2]) -> ir::Costs {
    let image = Dsp { size: Point::new(width as i32, height as i32) }.grid();
    let test = machine.latency.broadcast + machine.latency.integer + machine.control.branch_penalty;
    model(machine).for_optimiser(image, machine.latency.divide, test)
}
