//! The back end's result: finished assembly words, and the facts about them.

use std::fmt;

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Origin, Task};
use lir::Object;

#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The body of a listing, which follows its header.
    pub text: String,
    pub words: u64,
    /// Where each object starts in its unit's memory.
    pub addresses: SecondaryMap<Object, u64>,
    /// Bytes used, spills included.
    pub scalar_memory: u64,
    pub vector_memory: u64,
    pub external_memory: u64,
    pub spills: Spills,
    /// The kernel calls that have operations on the vector unit.
    pub vector_tasks: EntitySet<Task>,
    /// Exact if every loop has a constant count and nothing branches. Otherwise each other loop counts as
    /// [`Code::ASSUMED_ITERATIONS`] iterations, and both sides of each branch count.
    pub estimated_cycles: u64,
    /// The innermost loops, in program order.
    pub loops: Vec<LoopReport>,
    /// Where each operation of each word comes from.
    pub origins: Vec<Vec<Origin>>,
}

impl Code {
    pub const ASSUMED_ITERATIONS: u64 = ir::Costs::ASSUMED_ITERATIONS as u64;
}

/// How many spill stores and reloads the listing has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spills {
    pub saves: u64,
    pub restores: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopReport {
    pub origin: Origin,
    /// The initiation interval: the cycles between the starts of two iterations of the original loop.
    pub ii: u64,
    /// The bound on `ii` from resources and recurrences, found before scheduling.
    pub min_ii: u64,
    pub limit: LoopLimit,
    /// How many iterations the loop's body holds in the listing.
    pub unroll: u32,
    /// How many iterations are under way at once; 1 if the loop is not pipelined.
    pub stages: u32,
}

/// What sets a loop's `min_ii`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopLimit {
    Slot(&'static str),
    /// The unpipelined unit behind a slot.
    Unit(&'static str),
    /// A cycle of dependences across iterations, through this source line.
    Recurrence(Origin),
}

impl fmt::Display for LoopLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            LoopLimit::Slot(name) => write!(f, "the {name} slot"),
            LoopLimit::Unit(name) => write!(f, "the unpipelined unit of the {name} slot"),
            LoopLimit::Recurrence(_) => f.write_str("a recurrence"),
        }
    }
}
