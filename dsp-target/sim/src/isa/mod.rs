//! The instruction set: for each mnemonic its operands, slot, latency and effect.

mod arithmetic;
mod control;
mod float;
mod masks;
mod movement;
mod scalar;

use std::sync::LazyLock;

use machine::assembly::unknown_operation;
use machine::dsp::Latency;
use rustc_hash::FxHashMap;

use crate::lanes::Vector;
use crate::slots::Slot;

/// The values of an operation's sources: its vectors in the order written, and then its other operands.
pub struct Sources<'a> {
    pub a: &'a Vector,
    pub b: &'a Vector,
    pub c: &'a Vector,
    pub k: u64,
    pub l: u64,
}

pub type Widen = fn(&Vector) -> Vector;

/// What an operation does to registers or memory.
#[derive(Clone, Copy)]
pub enum Effect {
    /// On 32-bit registers.
    Scalar(fn(u32, u32, u32) -> u32),
    Mask(fn(u64, u64) -> u64),
    Vector(fn(&Sources) -> Vector),
    /// From vectors to a mask or a scalar.
    Summary(fn(&Sources) -> u64),
    Load(Element),
    Store(Element),
    /// Elements lie `stride` apart, and only the lowest `lanes` move.
    VectorLoad {
        stride: u8,
    },
    VectorStore {
        stride: u8,
        lanes: u8,
    },
    Gather(Element),
    Scatter(Element),
}

/// How a 32-bit value lies in memory.
#[derive(Clone, Copy)]
pub struct Element {
    pub bytes: u8,
    pub signed: bool,
}

/// One of the two units, or its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Scalar,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From external memory.
    Get,
    Put,
}

#[derive(Clone)]
pub enum Meaning {
    /// One effect for each destination, or a store.
    Effects(Vec<Effect>),
    Transfer(Direction, Unit),
    AwaitTransfers,
    Signal,
    Wait,
    Jump,
    Loop,
    Fork,
    Join,
}

/// What may stand in one position of an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// A destination in one of these register files.
    Out(&'static str),
    /// A register in one of these files.
    In(&'static str),
    /// The same, or an immediate.
    Value(&'static str),
    /// A vector register, half of which is widened, or a wide immediate.
    Half,
    /// An immediate from 0 to this.
    Constant(u32),
    /// With a base in one of these files.
    Address(&'static str),
    Label,
    /// `x0` as an implicit source.
    ReadsShared,
    /// `x0` as an implicit destination. Its old value follows the other vector sources.
    WritesShared,
}

pub const VECTOR_FILES: &str = "vx";
const VECTOR_OUT: Field = Field::Out(VECTOR_FILES);
const VECTOR: Field = Field::Value(VECTOR_FILES);
const MASK_OUT: Field = Field::Out("m");
const MASK: Field = Field::In("m");
const SCALAR_OUT: Field = Field::Out("s");
const SCALAR: Field = Field::Value("s");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delay {
    Integer,
    ShortMultiply,
    Multiply,
    Float,
    Shuffle,
    Broadcast,
    /// A move to `x0`, and then the exchange.
    Extract,
    ScalarLoad,
    VectorLoad,
    Divide,
}

impl Delay {
    pub fn cycles(self, latency: &Latency) -> u32 {
        match self {
            Delay::Integer => latency.integer,
            Delay::ShortMultiply => latency.short_multiply,
            Delay::Multiply => latency.multiply,
            Delay::Float => latency.f32,
            Delay::Shuffle => latency.shuffle,
            Delay::Broadcast => latency.broadcast,
            Delay::Extract => latency.integer + latency.broadcast,
            Delay::ScalarLoad => latency.scalar_load,
            Delay::VectorLoad => latency.vector_load,
            Delay::Divide => latency.divide,
        }
    }
}

#[derive(Clone)]
pub struct Instruction {
    pub fields: Vec<Field>,
    pub slot: Slot,
    pub delay: Delay,
    pub meaning: Meaning,
    /// The bytes in each lane of the result, to which a mask can apply; 0 if there are no lanes.
    pub width: usize,
    /// The bytes in each lane of an immediate that stands for a vector.
    pub source_width: usize,
    pub widen: Option<Widen>,
}

impl Instruction {
    fn new(fields: &[Field], slot: Slot, delay: Delay, effect: Effect) -> Instruction {
        Instruction { delay, ..Instruction::meaning(fields, slot, Meaning::Effects(vec![effect])) }
    }

    fn meaning(fields: &[Field], slot: Slot, meaning: Meaning) -> Instruction {
        let (fields, delay) = (fields.to_vec(), Delay::Integer);
        Instruction { fields, slot, delay, meaning, width: 0, source_width: 0, widen: None }
    }

    fn with_lanes(self, width: usize) -> Instruction {
        Instruction { width, source_width: width, ..self }
    }
}

/// Which suffixes name an instruction on lanes of some width.
#[derive(Clone, Copy)]
enum Suffixes {
    /// Such as `.i16`, alone.
    Only(&'static str),
    /// Such as `.16`, `.u16` and `.i16`.
    AnyInteger,
    /// Those, and `.f32` for 32 bits.
    Any,
}

/// The forms of each mnemonic, which differ in their operands.
#[derive(Default)]
struct Table(FxHashMap<String, Vec<Instruction>>);

impl Table {
    fn add(&mut self, mnemonic: impl Into<String>, instruction: Instruction) {
        self.0.entry(mnemonic.into()).or_default().push(instruction);
    }

    fn add_typed(&mut self, stem: &str, suffixes: Suffixes, width: usize, instruction: Instruction) {
        let signs: &[&str] = match suffixes {
            Suffixes::Only(suffix) => return self.add(format!("{stem}.{suffix}"), instruction),
            Suffixes::Any if width == 4 => &["", "u", "i", "f"],
            Suffixes::Any | Suffixes::AnyInteger => &["", "u", "i"],
        };
        signs.iter().for_each(|sign| self.add(format!("{stem}.{sign}{}", 8 * width), instruction.clone()));
    }

    /// Adds an instruction whose sources and result all have lanes of `width` bytes.
    fn add_lanes(&mut self, stem: &str, suffixes: Suffixes, width: usize, instruction: Instruction) {
        self.add_typed(stem, suffixes, width, instruction.with_lanes(width));
    }
}

pub fn look_up(mnemonic: &str) -> Result<&'static [Instruction], String> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        let mut table = Table::default();
        for define in [scalar::define, arithmetic::define, masks::define, movement::define, control::define] {
            define(&mut table);
        }
        table
    });
    TABLE
        .0
        .get(mnemonic)
        .map(Vec::as_slice)
        .ok_or_else(|| unknown_operation(mnemonic, TABLE.0.keys().map(String::as_str)))
}
