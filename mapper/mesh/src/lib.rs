//! Internal to mmap, with no stable API: mapping onto a mesh-connected SIMD array.
//!
//! [`map`] describes it to the back end. The modules hold what only a mesh needs: the cutting of an image into
//! blocks, the use of the links, and the instruction set.

mod chain;
mod counts;
mod fields;
mod flood;
mod gather;
mod geometry;
mod histogram;
pub mod isa;
mod links;
mod mapping;
mod reduce;
mod repeat;
mod ring;
mod rules;
mod scan;

use backend::{CostModel, Description, Error, Mapped, Request, Style, Work};
use ir::{Module, Passes};
use machine::{Machine, MeshMachine};

use crate::geometry::Geometry;
use crate::isa::Isa;

/// Maps a legalised program.
pub fn map(
    module: &Module,
    machine: &MeshMachine,
    passes: &Passes,
    request: Request,
) -> Result<Mapped, Error> {
    let geometry = Geometry::new(machine, module.size);
    let target = Description {
        machine: Machine::Mesh(machine.clone()),
        costs: costs(machine),
        mapping: &mapping::Mesh(geometry),
        links: &geometry,
        instructions: &Isa::new(machine),
        styles: Style::ALTERNATIVES,
    };
    backend::map(module, target, passes, request)
}

fn costs(machine: &MeshMachine) -> CostModel {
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
