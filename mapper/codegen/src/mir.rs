//! The machine IR: a target's operations on virtual registers, in structured control flow.
//!
//! ```text
//! repeat 64, %s1 += 4:
//!     ld.32 %r2, m0[%s1 + 0]
//!     add %r3, %r2, 1
//!     st.32 m1[%s1 + 0], %r3
//! ```

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::Origin;
pub use lir::{Expected, Object, ObjectInfo, Role, Unit};
use smallvec::SmallVec;

/// A virtual register. It may be written many times; most are written once.
///
/// Its live range starts at its first write in program order, so a loop-carried value is set before its loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u32);
entity_impl!(Reg, "%");

/// One of the target's register files.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct File(u32);
entity_impl!(File, "file");

impl File {
    /// The file at this position in the target's table.
    pub const fn numbered(position: u32) -> Self {
        Self(position)
    }
}

/// A row of the target's table of operations, which fixes the mnemonic, the slot and the latency.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(u32);
entity_impl!(Opcode, "opcode");

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub regs: PrimaryMap<Reg, File>,
    /// Registers that hold one value between them and are allocated side by side, or spilled together.
    pub groups: Vec<Vec<Reg>>,
    pub objects: PrimaryMap<Object, ObjectInfo>,
    pub body: Vec<Node>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Op(Op),
    Repeat(Repeat),
    /// Runs until a `Break`.
    Loop {
        body: Vec<Node>,
        origin: Origin,
    },
    /// Leaves the innermost `Loop` or `Repeat`, if the scalar condition holds.
    Break {
        condition: Option<Guard>,
        origin: Origin,
    },
    If {
        condition: Guard,
        then: Vec<Node>,
        otherwise: Vec<Node>,
        origin: Origin,
    },
    Fork(Fork),
}

/// Two streams that start together. What follows starts when both have ended.
///
/// Neither uses a register of the other's unit, no `Break` leaves one, and no transfer is in flight at either end.
#[derive(Clone, Debug)]
pub struct Fork {
    pub scalar: Vec<Node>,
    pub vector: Vec<Node>,
    pub origin: Origin,
}

/// A counted loop.
#[derive(Clone, Debug)]
pub struct Repeat {
    /// An immediate or a scalar register, unsigned and read once.
    pub count: Operand,
    /// Scalar registers that advance by a constant after each iteration. The body does not write them,
    /// and nothing reads them after the loop.
    pub steps: Vec<(Reg, i32)>,
    /// No iteration touches memory that another one writes.
    pub independent: bool,
    pub expected: Option<Expected>,
    pub body: Vec<Node>,
    pub origin: Origin,
}

/// Operations read all their operands before they write. A guarded one keeps its destinations where the
/// guard fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Op {
    pub opcode: Opcode,
    pub dests: SmallVec<[Reg; 2]>,
    pub sources: SmallVec<[Operand; 3]>,
    pub address: Option<Address>,
    pub guard: Option<Guard>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(Reg),
    Int(i32),
    /// The bits of an f32.
    Float(u32),
    /// A read-only register, by its name in assembly.
    Fixed(&'static str),
}

/// `base + offset` bytes into an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub object: Object,
    pub base: Option<Reg>,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub reg: Reg,
    pub negated: bool,
}

impl Node {
    /// The lists of nodes that it holds.
    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Node>> {
        let bodies = match self {
            Self::Op(_) | Self::Break { .. } => [None, None],
            Self::Repeat(Repeat { body, .. }) | Self::Loop { body, .. } => [Some(body), None],
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Fork(Fork { scalar, vector, .. }) => [Some(scalar), Some(vector)],
        };
        bodies.into_iter().flatten()
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Node>> {
        let bodies = match self {
            Self::Op(_) | Self::Break { .. } => [None, None],
            Self::Repeat(Repeat { body, .. }) | Self::Loop { body, .. } => [Some(body), None],
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Fork(Fork { scalar, vector, .. }) => [Some(scalar), Some(vector)],
        };
        bodies.into_iter().flatten()
    }

    /// Visits it and every node inside it, each before those that it holds.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.bodies().flatten().for_each(|node| node.walk(visit));
    }

    /// Whether it may leave the loop around it.
    pub fn breaks(&self) -> bool {
        matches!(self, Self::Break { .. })
            || matches!(self, Self::If { .. }) && self.bodies().flatten().any(Self::breaks)
    }

    /// Calls `visit` with each register that it mentions itself, and whether it writes it there.
    pub fn registers(&self, mut visit: impl FnMut(Reg, bool)) {
        match self {
            Self::Op(op) => {
                op.reads().for_each(|reg| visit(reg, false));
                op.dests.iter().for_each(|&reg| visit(reg, true));
            }
            Self::Repeat(repeat) => {
                repeat.count.reg().into_iter().for_each(|reg| visit(reg, false));
                repeat.steps.iter().for_each(|&(reg, _)| visit(reg, true));
            }
            Self::Break { condition: Some(condition), .. } | Self::If { condition, .. } => {
                visit(condition.reg, false)
            }
            _ => {}
        }
    }

    /// Renames every register in it and in the nodes that it holds.
    pub fn rename(&mut self, name: &mut impl FnMut(Reg) -> Reg) {
        match self {
            Self::Op(op) => op.rename(&mut *name),
            Self::Repeat(repeat) => {
                if let Operand::Reg(count) = &mut repeat.count {
                    *count = name(*count);
                }
                repeat.steps.iter_mut().for_each(|(reg, _)| *reg = name(*reg));
            }
            Self::Break { condition: Some(condition), .. } | Self::If { condition, .. } => {
                condition.reg = name(condition.reg)
            }
            _ => {}
        }
        self.bodies_mut().flatten().for_each(|inner| inner.rename(name));
    }

    pub fn origin(&self) -> Origin {
        match *self {
            Self::Op(Op { origin, .. })
            | Self::Repeat(Repeat { origin, .. })
            | Self::Loop { origin, .. }
            | Self::Break { origin, .. }
            | Self::If { origin, .. }
            | Self::Fork(Fork { origin, .. }) => origin,
        }
    }
}

impl Op {
    /// An unguarded operation with no address.
    pub fn new(opcode: Opcode, dests: &[Reg], sources: &[Operand], origin: Origin) -> Self {
        Self { opcode, dests: dests.into(), sources: sources.into(), address: None, guard: None, origin }
    }

    #[must_use]
    pub fn at(self, address: Address) -> Self {
        Self { address: Some(address), ..self }
    }

    /// The registers in the sources, the address and the guard.
    pub fn reads(&self) -> impl Iterator<Item = Reg> + '_ {
        let base = self.address.and_then(|address| address.base);
        self.sources
            .iter()
            .filter_map(|source| source.reg())
            .chain(base)
            .chain(self.guard.map(|guard| guard.reg))
    }

    /// The registers read, then those written.
    pub fn regs(&self) -> impl Iterator<Item = Reg> + '_ {
        self.reads().chain(self.dests.iter().copied())
    }

    pub fn rename_reads(&mut self, mut rename: impl FnMut(Reg) -> Reg) {
        for source in &mut self.sources {
            if let Operand::Reg(reg) = source {
                *reg = rename(*reg);
            }
        }
        if let Some(Address { base: Some(base), .. }) = &mut self.address {
            *base = rename(*base);
        }
        if let Some(guard) = &mut self.guard {
            guard.reg = rename(guard.reg);
        }
    }

    pub fn rename(&mut self, mut rename: impl FnMut(Reg) -> Reg) {
        self.rename_reads(&mut rename);
        self.dests.iter_mut().for_each(|dest| *dest = rename(*dest));
    }
}

impl Operand {
    /// The operand in assembly, given the names of registers.
    pub(crate) fn text(self, name: impl Fn(Reg) -> String) -> String {
        match self {
            Operand::Reg(reg) => name(reg),
            Operand::Int(value) => machine::assembly::Operand::Immediate(value as u32).to_string(),
            Operand::Float(bits) if f32::from_bits(bits).is_finite() => format!("{:?}", f32::from_bits(bits)),
            Operand::Float(bits) => format!("{bits:#x}"),
            Operand::Fixed(name) => name.into(),
        }
    }

    pub fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }
}

impl Guard {
    /// What stands before a guarded operation in assembly, given the name of the guard's register.
    pub(crate) fn text(self, reg: &str) -> String {
        format!("({}{reg}) ", if self.negated { "!" } else { "" })
    }

    #[must_use]
    pub fn inverted(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}
