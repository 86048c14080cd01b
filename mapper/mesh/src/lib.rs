//! Internal to mmap, with no stable API: mapping onto a mesh-connected SIMD array.
//!
//! [`map`] describes it to the back end. The modules hold what only a mesh needs: the cutting of an image into
//! blocks, the use of the links, and the instruction set.

mod balance;
mod chain;
pub mod costs;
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

use codegen::{Description, Error, Mapped, Request};
use ir::{Module, Passes};
use kernel::Style;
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
    let (costs, mut styles) = (costs::model(machine), Style::FOR_BLOCKS.to_vec());
    if costs.may_share_halos(machine.latency.hop) {
        styles.extend(Style::WIDE_HALOS);
    }
    let target = Description {
        machine: Machine::Mesh(machine.clone()),
        costs,
        mapping: &mapping::Mesh(geometry),
        links: &geometry,
        instructions: &Isa::new(machine),
        styles: &styles,
        uncoupler: None,
        tuner: Some(balance::balance),
        rival_margin: balance::RIVAL_MARGIN,
    };
    codegen::map(module, target, passes, request)
}
