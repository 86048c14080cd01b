//! Internal to mmap, with no stable API: mapping onto a DSP with a scalar and a wide vector unit.
//!
//! [`map`] describes it to the back end. The modules hold what only the DSP needs: its instruction set, and the
//! operations on whole images, which see them one strip at a time.

mod bits;
mod dual;
mod gather;
mod grow;
mod histogram;
pub mod isa;
mod label;
mod mapping;
mod opcodes;
mod rules;
mod scan;
mod walk;

use backend::nest::Point;
use backend::{CostModel, Description, Error, Mapped, Request, Streaming, Style, Work};
use ir::{Module, Passes};
use machine::{DspMachine, Machine};

use crate::mapping::Dsp;

/// Maps a legalised program.
pub fn map(
    module: &Module,
    machine: &DspMachine,
    passes: &Passes,
    request: Request,
) -> Result<Mapped, Error> {
    let dsp = Dsp { size: Point::new(module.size[0] as i32, module.size[1] as i32) };
    let target = Description {
        machine: Machine::Dsp(machine.clone()),
        costs: costs(machine),
        mapping: &dsp,
        links: &dsp,
        instructions: &isa::Isa::new(machine),
        styles: Style::FOR_VECTORS,
    };
    backend::map(module, target, passes, request)
}

fn costs(machine: &DspMachine) -> CostModel {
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
            latency: machine.dma.latency.into(),
            in_flight: machine.dma.in_flight,
        }),
    }
}
