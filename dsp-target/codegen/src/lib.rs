//! Internal to mmap, with no stable API: mapping onto a DSP with a scalar and a wide vector unit.
//!
//! [`map`] describes it to the back end. The modules hold what only the DSP needs: its instruction set, and the
//! operations on whole images, which see them one strip at a time.

mod bits;
pub mod costs;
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

use codegen::{Description, Error, Mapped, Request};
use ir::{Module, Passes};
use kernel::Style;
use kernel::nest::{Point, Unlinked};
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
    let isa = isa::Isa::new(machine);
    let target = Description {
        machine: Machine::Dsp(machine.clone()),
        costs: costs::model(machine),
        mapping: &dsp,
        links: &Unlinked,
        instructions: &isa,
        styles: Style::FOR_VECTORS,
        uncoupler: Some(&isa),
        tuner: None,
        rival_margin: 0.0,
    };
    codegen::map(module, target, passes, request)
}
