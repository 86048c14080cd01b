//! A decoded program. Registers and immediates have become indices, and mnemonics functions.

use machine::assembly::{Origin, Position, Register};
pub use machine::simulation::Fault;
use rustc_hash::FxHashMap;

use crate::isa::{Direction, Effect, Unit, Widen};
use crate::lanes::Vector;
use crate::slots::{Demand, Slot};

/// An `s` or `a` register, a mask or an immediate.
#[derive(Clone, Copy, Default)]
pub struct Scalar(pub u32);

/// A vector register, or an immediate in every lane.
#[derive(Clone, Copy, Default)]
pub struct VectorId(pub u32);

/// Something that a word may have to wait for: a register or a divider.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(pub u32);

impl VectorId {
    /// Only registers have timers, and those of the vector registers come first.
    pub fn timer(self) -> Timer {
        Timer(self.0)
    }
}

pub struct Code {
    pub words: Vec<Word>,
    /// For each `endloop`, the word after it.
    pub loop_ends: Vec<usize>,
    /// The values at the start of a run.
    pub scalars: Vec<u64>,
    pub vectors: Vec<Vector>,
    pub timers: usize,
    /// The [`Scalar`] or [`VectorId`] of each register named.
    pub registers: FxHashMap<Register, u32>,
    /// The distinct registers named, by file.
    pub registers_used: [(&'static str, u64); 4],
}

#[derive(Default)]
pub struct Word {
    pub reads: Vec<Timer>,
    /// What becomes ready later, and after how many cycles.
    pub writes: Vec<(Timer, u32)>,
    pub dividers: Vec<Timer>,
    /// Loads and arithmetic, then stores.
    pub operations: Vec<Operation>,
    /// What involves the DMA or the other unit.
    pub requests: Vec<Guarded<Request>>,
    pub flow: Option<Guarded<Flow>>,
    pub demand: Demand,
    /// Where each operation can go, in the order written.
    pub slots: Vec<Slot>,
    /// How many of its operations have lanes.
    pub lane_operations: u64,
}

/// A register that enables an operation if it is not 0, or a lane if its bit is set; the opposite if negated.
#[derive(Clone, Copy)]
pub struct Condition {
    pub on: Scalar,
    pub negated: bool,
}

pub struct Operation {
    pub effect: Effect,
    /// A [`Scalar`] or a [`VectorId`], as the effect needs.
    pub destination: u32,
    pub vectors: [VectorId; 3],
    /// How the first two vectors are widened.
    pub widen: [Option<Widen>; 2],
    /// An address is two of them: a base and an offset.
    pub scalars: [Scalar; 3],
    pub enable: Option<Condition>,
    pub mask: Option<Condition>,
    /// The bytes in each lane of the result; 0 if it has no lanes.
    pub width: u8,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub struct Guarded<T> {
    pub enable: Option<Condition>,
    pub action: T,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Request {
    /// The operands are to, from, bytes, rows and the two strides.
    Transfer(Direction, Unit, [Scalar; 6]),
    /// For all transfers but so many of the latest.
    AwaitTransfers(Scalar),
    Signal,
    Wait,
}

#[derive(Clone, Copy)]
pub enum Flow {
    /// `depth` counts the loops around the target that its own stream has opened.
    Jump {
        target: Position,
        depth: usize,
    },
    Loop {
        count: Scalar,
        exit: Position,
    },
    Fork {
        vector_stream: usize,
    },
    Join,
}
