//! Internal to mmap, with no stable API: the low-level IR. It has typed SSA values with M's arithmetic, memory and
//! links, in structured control flow.
//!
//! A function is one flat list of instructions. *Markers* open and close its *constructs*, which are loops and
//! branches. So every pass over it is a simple loop, however deep its expressions are.
//!
//! [`legalise`] splits its values into words, and [`packing`] packs those into the lanes of registers.

mod builder;
mod control;
mod display;
mod expected;
mod lanes;
pub mod legalise;
mod memory;
mod packed;
pub mod packing;
mod periodic;
mod sign;
mod simplify;
mod usage;
mod word;

pub use builder::{Arg, Builder};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
pub use expected::{Expected, Traffic};
use ir::{Axis, Elem, Kind, Literal, Origin, Range, Storage};
pub use lanes::{Transfer, TransferInfo, TransferRows};
pub use memory::{Object, ObjectInfo, Role, Unit};
pub use packed::{Half, Packed, Widening, Width};
pub use sign::{Compared, Relation, Sign};
pub use usage::Usage;
pub use word::Word;

/// An instruction and its result. Values are numbered in program order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Val(u32);
entity_impl!(Val, "v");

/// A variable, which lives in registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);
entity_impl!(Var, "var");

/// A constant for each lane.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pattern(u32);
entity_impl!(Pattern, "pattern");

/// The address `index + offset` bytes into an object. A scalar index is common to all lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: Object,
    pub index: Option<Val>,
    pub offset: i32,
}

/// What is known of a value or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub unit: Unit,
    pub range: Range,
}

impl Type {
    /// Whether it takes two words.
    pub fn is_wide(self) -> bool {
        self.kind == Kind::Int && Sign::holding(self.range).is_none()
    }
}

/// The constant part of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub object: Object,
    pub offset: i32,
    pub storage: Storage,
    /// Where lanes share a memory and the index is scalar, how many elements apart they lie.
    pub stride: u32,
}

/// Each variant's comment lists its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Belongs to no construct, and can be used anywhere.
    Const(Literal),
    /// Only before legalisation.
    Elem(Elem),
    /// Only after legalisation.
    Word(Word),
    /// `value`, which lies in this range.
    Assume(Range),
    /// `value`, of which the low 32 bits are taken as signed.
    Forget,
    LaneIndex(Axis),
    /// `value, edge?`
    Neighbour {
        axis: Axis,
        higher: bool,
    },
    /// `value, guard?`
    AnyLane,
    /// `index?`
    Load(Access),
    /// `index?, value, guard?`
    Store(Access),
    EachLane(Pattern),
    /// `a, b`
    Shuffle(Pattern),
    /// `value`
    Lane(u32),
    /// `flags`
    CountLanes,
    /// `value, chosen`
    Compress,
    /// `value, chosen`
    Expand,
    /// `from, to, rows`
    Transfer(Transfer),
    Await(u32),
    Keep(Object),
    /// `index?`: where an access would start, as an end of a transfer. Only after packing.
    AddressOf(Access),
    /// `base?, offsets, length?`: the index of an access with a scalar and a vector part. With the length of a table,
    /// the offsets are bytes. Only after packing.
    Indexed,
    /// Up to three words. Only the target knows the meaning of its number. Its result is one word, which depends on
    /// nothing but the operands.
    Intrinsic(u32),
    /// The same with no result. It may read and write any memory.
    Effect(u32),
    Get(Var),
    /// `value`
    Set(Var),
    /// `start`, and this much more in each later iteration of the enclosing `Repeat`.
    Induction(i32),
    /// `count`
    Repeat {
        independent: bool,
        expected: Option<Expected>,
    },
    Loop,
    /// `condition`
    BreakIf,
    /// `condition`
    If,
    Else,
    End,
}

impl Op {
    /// Whether it opens, continues or closes a construct, and so ends a basic block.
    pub fn is_marker(self) -> bool {
        matches!(self, Self::Repeat { .. } | Self::Loop | Self::BreakIf | Self::If | Self::Else | Self::End)
    }

    pub fn gives_value(self) -> bool {
        use Op::*;
        !self.is_marker() && !matches!(self, Store(_) | Set(_) | Transfer(_) | Await(_) | Keep(_) | Effect(_))
    }
}

pub type Args = [Option<Val>; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub args: Args,
    pub ty: Type,
    /// Zero on a machine whose lanes are fixed.
    pub lanes: u32,
    pub origin: Origin,
}

impl Inst {
    /// An operand that the operation always has.
    pub fn arg(&self, position: usize) -> Val {
        self.args[position].expect("the operation has this operand")
    }

    pub fn operands(&self) -> impl Iterator<Item = Val> + use<> {
        self.args.into_iter().flatten()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub insts: PrimaryMap<Val, Inst>,
    pub variables: PrimaryMap<Var, Type>,
    pub variable_lanes: SecondaryMap<Var, u32>,
    pub patterns: PrimaryMap<Pattern, Vec<i64>>,
    pub transfers: PrimaryMap<Transfer, TransferInfo>,
    /// After legalisation, the low and the high half of each 64-bit variable.
    pub pairs: Vec<[Var; 2]>,
    pub objects: PrimaryMap<Object, ObjectInfo>,
}

impl Function {
    pub fn literal(&self, value: Val) -> Option<Literal> {
        match self.insts[value].op {
            Op::Const(literal) => Some(literal),
            _ => None,
        }
    }

    /// The value of an integer or bool constant.
    pub fn integer(&self, value: Val) -> Option<i64> {
        self.literal(value)?.integer()
    }

    /// The bits of a constant, after legalisation.
    pub fn word(&self, value: Val) -> Option<i32> {
        match self.literal(value)? {
            Literal::Float(bits) => Some(bits as i32),
            literal => literal.integer().map(|integer| integer as i32),
        }
    }

    /// The value behind an `Assume`. The builder never stacks two.
    pub fn unassumed(&self, value: Val) -> Val {
        let inst = &self.insts[value];
        if matches!(inst.op, Op::Assume(_)) { inst.arg(0) } else { value }
    }

    /// The first and the last operand of a value that `elem` computes.
    pub fn operands_of(&self, elem: Elem, value: Val) -> Option<(Val, Val)> {
        let inst = &self.insts[self.unassumed(value)];
        (inst.op == Op::Elem(elem)).then(|| (inst.arg(0), inst.arg(elem.arity() - 1)))
    }

    /// `x` and `c` of a value that is `elem(x, c)`, for a constant `c`.
    pub fn with_constant(&self, elem: Elem, value: Val) -> Option<(Val, i64)> {
        let (left, right) = self.operands_of(elem, value)?;
        Some((left, self.integer(right)?))
    }
}

/// The operands of an instruction, from the first on.
pub fn to_args(operands: &[Val]) -> Args {
    std::array::from_fn(|position| operands.get(position).copied())
}
