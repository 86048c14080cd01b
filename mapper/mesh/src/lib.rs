//! Internal to mmap, with no stable API: mapping onto a mesh-connected SIMD array.
//!
//! [`describe`] gives it to the back end. The modules hold what only a mesh needs: the cutting of an image into
//! blocks, the use of the links, and the instruction set.

mod balance;
mod bit_planes;
mod blocks;
mod chain;
mod costs;
mod counts;
mod fields;
mod flood;
mod gather;
mod geometry;
mod histogram;
pub mod isa;
mod layer;
mod links;
mod mapping;
mod recurrence;
mod reduce;
mod repeat;
mod resample;
mod ring;
mod rules;
mod runs;
mod scan;
mod scatter;
pub mod styles;
mod tables;
mod tour;
mod warp;

use codegen::TargetDescription;
use machine::{Machine, MeshMachine};

use crate::isa::Isa;
use crate::mapping::Mesh;

/// The machine as the planner and the code generator see it, for images of `size`.
pub fn describe(machine: &MeshMachine, size: [u32; 2]) -> TargetDescription {
    TargetDescription {
        machine: Machine::Mesh(machine.clone()),
        image_costs: costs::for_optimiser(machine, size),
        mapping: Box::new(Mesh::new(machine)),
        instructions: Box::new(Isa::new(machine)),
        styles: styles::promising(machine),
        uncoupler: None,
        tuner: Some(balance::balance),
        rival_margin: balance::RIVAL_MARGIN,
    }
}
