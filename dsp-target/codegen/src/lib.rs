//! Internal to mmap, with no stable API: mapping onto a DSP with a scalar and a wide vector unit.
//!
//! [`describe`] gives it to the back end. The modules hold what only the DSP needs: the streaming of tiles, and the
//! operations on whole images, which see them one strip at a time.

mod bits;
mod costs;
mod dma;
mod dsp;
mod gather;
mod grow;
mod label;
mod lanes;
mod layer;
mod mapping;
mod pixel_loops;
mod scan;
mod scatter;
mod stream;
pub mod styles;
mod walk;

use codegen::TargetDescription;
use dsp_isa::Isa;
use machine::{DspMachine, Machine};

use crate::dsp::Dsp;

/// The machine as the planner and the code generator see it, for images of `size`.
pub fn describe(machine: &DspMachine, size: [u32; 2]) -> TargetDescription {
    TargetDescription {
        machine: Machine::Dsp(machine.clone()),
        image_costs: costs::for_optimiser(machine, size),
        mapping: Box::new(Dsp::new(machine, size)),
        instructions: Box::new(Isa::new(machine)),
        styles: styles::promising(machine),
        uncoupler: Some(Box::new(Isa::new(machine))),
        tuner: None,
        rival_margin: styles::rival_margin(machine),
    }
}
