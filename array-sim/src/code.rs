//! A program as it is run: checked, with registers numbered densely and each word's operations in a safe order.

use machine::assembly::{Origin, Position, Register};
pub use machine::simulation::Fault;
use rustc_hash::FxHashMap;

use crate::SlotCounts;
use crate::access::Access;
use crate::function::Function;

/// One 32-bit value in every PE: a register, a predicate (as 0 or 1), a temporary or a word of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plane(pub u32);

impl Plane {
    /// Stands for the operation's one broadcast value.
    pub const BROADCAST: Plane = Plane(0);
    pub const ROW: Plane = Plane(1);
    pub const COLUMN: Plane = Plane(2);
    /// Holds a guarded result until it is merged into its destination.
    pub const SCRATCH: Plane = Plane(3);
    pub const RESERVED: u32 = 4;
}

/// An index into the controller's values: its registers, followed by the program's immediates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar(pub u32);

/// A guard: on a [`Scalar`] for the whole machine, or on a [`Plane`] for each PE.
#[derive(Clone, Copy, Debug)]
pub struct Condition<T> {
    pub on: T,
    pub negated: bool,
}

pub struct Code {
    pub words: Vec<Word>,
    /// For each `endloop` in order, the word that follows it.
    pub loop_ends: Vec<usize>,
    /// The controller's values at the start.
    pub scalars: Vec<u32>,
    /// Planes other than memory.
    pub planes: u32,
    pub predicates: Vec<Plane>,
    /// Where the PEs' registers and predicates lie.
    pub registers: FxHashMap<Register, Plane>,
    /// How many [`Timer`]s the words use.
    pub timers: usize,
}

/// The first timers are those of the dividers.
pub const DIVIDERS: usize = 2;

/// An index into the times at which registers and dividers are next ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer(pub u32);

#[derive(Default)]
pub struct Word {
    pub waits_for: Vec<Timer>,
    /// What the word makes busy, and for how many cycles.
    pub occupies: Vec<(Timer, u32)>,
    /// In an order in which running them one by one reads before it writes.
    pub array: Vec<ArrayOperation>,
    pub control: Vec<ControlOperation>,
    pub flow: Option<Flow>,
    pub slots: SlotCounts,
    /// The slot of each operation, in the order written.
    pub seats: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub struct ArrayOperation {
    pub enable: Option<Condition<Scalar>>,
    pub mask: Option<Condition<Plane>>,
    /// Absent for a store and a global OR.
    pub destination: Option<Plane>,
    /// What [`Plane::BROADCAST`] stands for.
    pub broadcast: Scalar,
    pub action: Action,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Compute(Function, [Plane; 3]),
    Hop(Hop),
    Memory(MemoryAccess),
    GlobalOr { source: Plane, result: Scalar },
}

#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub from: Direction,
    pub source: Plane,
    /// What a PE at the array's edge takes, if not the wrapped value.
    pub edge: Option<Plane>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    North,
    South,
    East,
    West,
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryAccess {
    pub access: Access,
    /// [`Plane::BROADCAST`] for a common address.
    pub base: Plane,
    pub offset: u32,
    /// What a store writes.
    pub value: Plane,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub struct ControlOperation {
    pub enable: Option<Condition<Scalar>>,
    pub action: ControlAction,
}

#[derive(Clone, Copy, Debug)]
pub enum ControlAction {
    Compute { function: Function, destination: Scalar, sources: [Scalar; 3] },
    Memory { access: Access, value: Scalar, base: Scalar, offset: u32, origin: Origin },
}

#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub enable: Option<Condition<Scalar>>,
    pub action: FlowAction,
}

#[derive(Clone, Copy, Debug)]
pub enum FlowAction {
    /// `depth` counts the loops around the target.
    Jump {
        target: Position,
        depth: usize,
    },
    Loop {
        count: Scalar,
        exit: Position,
    },
}

impl ArrayOperation {
    pub fn reads(&self, plane: Plane) -> bool {
        self.mask.is_some_and(|mask| mask.on == plane)
            || match self.action {
                Action::Compute(_, sources) => sources.contains(&plane),
                Action::Hop(hop) => hop.source == plane || hop.edge == Some(plane),
                Action::Memory(memory) => memory.base == plane || memory.value == plane,
                Action::GlobalOr { source, .. } => source == plane,
            }
    }
}
