//! Internal to mmap, with no stable API: mapping onto a DSP with a scalar and a wide vector unit.
//!
//! [`map`] is the pipeline. The other modules hold what only the DSP needs: its instruction set, and the
//! operations on whole images, which see them one strip at a time.

mod bits;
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

use backend::nest::{Nests, Point};
use backend::{CostModel, Error, Mapped, Stage, Streaming, Style, Work};
use ir::{Module, Passes, Ranges};
use machine::DspMachine;

use crate::mapping::Dsp;

/// Maps a legalised program, and keeps the text of `stage` if one is given.
pub fn map(
    module: &Module,
    machine: &DspMachine,
    passes: &Passes,
    stage: Option<Stage>,
) -> Result<Mapped, Error> {
    let dsp = Dsp { size: Point::new(module.size[0] as i32, module.size[1] as i32) };
    let mut nests = Nests::new(&dsp, costs(machine), Style::DEFAULT, passes);
    backend::lower::lower(module, &Ranges::of(module, passes), &dsp, &mut nests);
    let (lir, notes, nest_text) = nests.finish();
    let dump = match stage {
        Some(Stage::Nests) => nest_text,
        Some(Stage::Lir) => lir.to_string(),
        _ => return Err(Error::Internal("the DSP has no selection rules".into())),
    };
    Ok(Mapped { assembly: String::new(), loops: Vec::new(), notes, dump: Some(dump) })
}

fn costs(machine: &DspMachine) -> CostModel {
    let (slots, latency) = (&machine.slots, &machine.latency);
    // Only sums and products can use the multiply-add slots.
    let arithmetic = f64::from(slots.vector_alu) + f64::from(slots.vector_mac) / 2.0;
    CostModel {
        slots: Work { arithmetic, memory: slots.vector_mem.into(), links: slots.vector_mem.into() },
        registers: machine.registers,
        multiply_add: true,
        loop_overhead: f64::from(2 * (latency.vector_load + latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
        streaming: Some(Streaming {
            lanes: machine.vector_bytes(),
            bytes_per_cycle: machine.dma.bytes_per_cycle.into(),
            latency: machine.dma.latency.into(),
        }),
    }
}
