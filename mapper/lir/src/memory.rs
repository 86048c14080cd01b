//! The units of a machine, and the objects in their memories.

use cranelift_entity::entity_impl;

use crate::expected::Traffic;

/// A region of memory. Objects do not overlap while they are live, and get their addresses last.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Object(u32);
entity_impl!(Object, "m");

/// The part of a machine that holds a value or an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unit {
    Scalar,
    Vector,
    /// A memory that only transfers reach. It holds no values.
    External,
}

#[derive(Clone, Debug)]
pub struct ObjectInfo {
    pub unit: Unit,
    pub bytes: u64,
    pub role: Role,
    pub traffic: Traffic,
}

impl ObjectInfo {
    pub fn new(unit: Unit, bytes: u64, role: Role) -> Self {
        Self { unit, bytes, role, traffic: Traffic::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Filled before the run, and free after its last use.
    Input,
    /// A data section: filled with these bytes before the run.
    Data(Vec<u8>),
    /// Read after the run.
    Output,
    /// Filled before the run and read after it, for the next frame.
    State,
    /// Live from its first use to its last. If it is used only inside an outer loop, it carries nothing from one
    /// iteration of that loop to the next.
    Scratch,
}
