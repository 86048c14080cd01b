//! What the scheduler and the allocator know of a machine: a few tables and a few hooks.

use cranelift_entity::PrimaryMap;
use ir::Origin;
pub use machine::Limit;

use crate::mir::{Address, File, Op, Opcode, Operand, Reg, Unit};

/// A machine's slots, register files, opcodes and limits.
#[derive(Clone, Debug)]
pub struct Tables {
    /// The kinds of slot in a word, in the order of a listing's columns.
    pub slots: Vec<SlotInfo>,
    /// The sets of slots between which some operations can choose, as in [`OpcodeInfo::slots`]. They do not overlap.
    pub pools: Vec<u32>,
    /// A file that spills into another comes before it, and one that holds addresses after those that use them.
    pub files: PrimaryMap<File, FileInfo>,
    pub opcodes: PrimaryMap<Opcode, OpcodeInfo>,
    /// An operation with no operands that jumps where its guard holds.
    pub jump: Opcode,
    /// An operation whose one source is the count of the loop that follows it.
    pub repeat: Opcode,
    /// Extra cycles for a taken branch.
    pub branch_penalty: u32,
    pub instruction_words: Limit,
    pub scalar_memory: Limit,
    pub vector_memory: Limit,
    pub external_memory: Limit,
    /// Present if transfers to and from external memory run beside the computation.
    pub dma: Option<DmaInfo>,
}

impl Tables {
    pub fn memory(&self, unit: Unit) -> Limit {
        match unit {
            Unit::Scalar => self.scalar_memory,
            Unit::Vector => self.vector_memory,
            Unit::External => self.external_memory,
        }
    }

    /// How many operations a word holds in a set of slots.
    pub fn places(&self, slots: u32) -> u32 {
        self.slots.iter().enumerate().map(|(slot, info)| (slots >> slot & 1) * info.count).sum()
    }

    pub fn effect(&self, op: &Op) -> Effect {
        self.opcodes[op.opcode].effect
    }

    pub fn latency(&self, op: &Op) -> u32 {
        self.opcodes[op.opcode].latency
    }
}

/// The timing of a DMA engine, which serves transfers in order.
#[derive(Clone, Copy, Debug)]
pub struct DmaInfo {
    pub bytes_per_cycle: f64,
    /// The least cycles that a row of a transfer takes.
    pub row_cycles: f64,
    /// The cycles before a transfer's first byte.
    pub latency: f64,
    /// How many transfers can be unfinished at once.
    pub in_flight: u32,
}

impl DmaInfo {
    /// The cycles in which a transfer moves its rows.
    pub fn transfer_cycles(self, row_bytes: f64, rows: f64) -> f64 {
        let bytes = row_bytes * rows;
        if bytes > 0.0 { (bytes / self.bytes_per_cycle).max(rows * self.row_cycles) } else { 0.0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlotInfo {
    pub name: &'static str,
    /// How many operations of this kind a word holds.
    pub count: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct FileInfo {
    /// What stands before a register's number in assembly.
    pub prefix: &'static str,
    pub registers: Limit,
    pub unit: Unit,
    /// The width of a register in each lane.
    pub bits: u32,
    pub spill: Spill,
}

/// Where a register file spills to.
#[derive(Clone, Copy, Debug)]
pub enum Spill {
    Memory {
        bytes: u32,
    },
    Into(File),
    /// The file cannot be spilled.
    Nowhere,
}

#[derive(Clone, Copy, Debug)]
pub struct OpcodeInfo {
    pub mnemonic: &'static str,
    /// Bit `i` is set if the operation can issue in `slots[i]`.
    pub slots: u32,
    pub latency: u32,
    /// The slot whose unpipelined unit the operation holds until its latency has passed.
    pub holds: Option<usize>,
    pub effect: Effect,
}

/// What the back end must know of an operation's meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Each lane's results depend on that lane's sources alone.
    Compute,
    /// The destination takes the one source.
    Copy,
    /// The wrapping sum of two sources.
    Add,
    Load {
        bytes: u32,
    },
    Store {
        bytes: u32,
    },
    /// Reads other lanes' sources, whatever their guard.
    Exchange,
    /// Combines the lanes that a vector guard enables, and so writes its destination whatever that guard holds.
    Reduce,
    /// A jump, or the start of a counted loop.
    Control,
    /// A load whose lanes each add their part of the first source to the address.
    Gather,
    Scatter,
    /// Gives the address itself, and touches no memory.
    Address,
    /// Starts or awaits transfers. No access to memory passes it, and no other fence.
    Fence,
    /// A fence that only marks its object as live, and is left out of the listing.
    Keep,
}

impl Effect {
    /// For a load or a store, how many bytes it spans from each address.
    pub fn bytes(self) -> Option<u32> {
        match self {
            Self::Load { bytes } | Self::Store { bytes } => Some(bytes),
            _ => self.is_indexed().then_some(4),
        }
    }

    pub fn is_store(self) -> bool {
        matches!(self, Self::Store { .. } | Self::Scatter)
    }

    pub fn is_indexed(self) -> bool {
        matches!(self, Self::Gather | Self::Scatter)
    }

    pub fn is_fence(self) -> bool {
        matches!(self, Self::Fence | Self::Keep)
    }
}

/// A place for a spilled value.
#[derive(Clone, Copy, Debug)]
pub enum SpillHome {
    Memory(Address),
    Reg(Reg),
}

/// The arithmetic on a register and a constant that loops need for their pointers and counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    And,
    ShiftRight,
    /// Unsigned; the result can guard a jump.
    AtLeast,
}

/// A machine, as the back end sees it. `file` is always the file of the register beside it.
pub trait TargetIsa: Sync {
    fn tables(&self) -> &Tables;

    /// Whether the machine has `op` with these kinds of operand.
    fn accepts(&self, op: &Op, files: &PrimaryMap<Reg, File>) -> bool;

    fn copy(&self, dest: Reg, file: File, source: Operand, origin: Origin) -> Op;

    fn save(&self, home: SpillHome, source: Reg, file: File, origin: Origin) -> Op;

    fn restore(&self, dest: Reg, file: File, home: SpillHome, origin: Origin) -> Op;

    /// The opcode of a scalar operation whose sources are a register and an immediate.
    fn arithmetic(&self, operation: Arithmetic) -> Opcode;

    /// The equivalent operation to print when `op` is placed in `slot`, if that is a different one.
    fn in_slot(&self, _op: &Op, _slot: usize) -> Option<Op> {
        None
    }

    /// The sources whose register the result should take if it is free, because the instruction overwrites one.
    fn tied_sources<'a>(&self, _op: &'a Op) -> &'a [Operand] {
        &[]
    }

    /// Present if the units can each follow a stream of their own.
    fn coupling(&self) -> Option<&dyn Coupling> {
        None
    }

    /// `op` in assembly, without its guard, from its operands in assembly.
    fn print(&self, op: &Op, dests: &[String], sources: &[String], address: Option<&str>) -> String {
        let operands =
            dests.iter().map(String::as_str).chain(address).chain(sources.iter().map(String::as_str));
        format!("{} {}", self.tables().opcodes[op.opcode].mnemonic, operands.collect::<Vec<_>>().join(", "))
    }
}

/// The operations that start, end and synchronise the two instruction streams, and their costs.
#[derive(Clone, Copy, Debug)]
pub struct StreamSync {
    /// Starts the scalar stream. It stands alone in its word.
    pub fork: Opcode,
    /// Ends either stream. It also stands alone in its word.
    pub join: Opcode,
    /// A fence that sends the other stream a token.
    pub signal: Opcode,
    /// A fence that waits for a token, and uses it up.
    pub wait: Opcode,
    /// The extra cycles of a change of mode, either way.
    pub switch_cycles: u32,
    /// The latency of a token.
    pub token_cycles: u32,
}

/// A machine whose scalar and vector units can be loosely coupled, so that each runs its own instruction stream.
pub trait Coupling {
    fn stream_sync(&self) -> StreamSync;

    /// The vector stream's opcode for `op`. It differs for the jumps, loops and pointer increments that the code
    /// generator adds.
    fn in_vector_stream(&self, op: &Op, regs: &PrimaryMap<Reg, File>) -> Opcode;

    /// The operations by which the vector unit computes scalars, each with the scalar operation that it stands for.
    fn stand_ins(&self) -> Vec<(Opcode, Opcode)>;
}
