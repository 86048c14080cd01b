//! A listing after decoding: the controller's program, and the shaders that it draws with.

use machine::assembly::{Guard, Origin, Position, Register};

use crate::function::Function;

pub struct Code {
    pub commands: Vec<Command>,
    /// The word after each of the controller's `endloop` markers.
    pub loop_ends: Vec<usize>,
    pub shaders: Vec<Shader>,
    /// For each word of the listing, the slot of each operation.
    pub seats: Vec<Vec<&'static str>>,
    pub controller_registers: u32,
}

/// One word of the controller.
pub struct Command {
    pub action: Action,
    pub guard: Option<Guard>,
    /// The base of an address comes first.
    pub sources: Vec<Scalar>,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Scalar {
    Register(usize),
    Immediate(u32),
}

pub enum Action {
    Nothing,
    Compute {
        function: &'static Function,
        dest: usize,
        latency: u32,
    },
    Load {
        dest: usize,
        offset: u32,
        format: Format,
    },
    Store {
        offset: u32,
        bytes: usize,
    },
    /// Where it lands, and how many loops lie around that place.
    Jump(Position, usize),
    Loop {
        exit: Position,
    },
    /// After the base, its sources are the channels, the width and the height, and perhaps the step and the pitch.
    Bind {
        unit: Register,
        offset: u32,
        format: Format,
    },
    /// One component of the constant registers for each source.
    Set(Vec<usize>),
    Draw(usize),
}

/// How an element lies in memory, and what a register holds of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    U8,
    I8,
    U16,
    I16,
    Word,
    Float,
    /// A byte that stands for an f32 in 0..=1.
    Unorm8,
}

impl Format {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 | Self::Unorm8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::Word | Self::Float => 4,
        }
    }
}

#[derive(Default)]
pub struct Shader {
    /// The place of its first word in the listing.
    pub first_word: usize,
    pub words: Vec<ShaderWord>,
    /// Components of the constant registers, and their values.
    pub literals: Vec<(usize, u32)>,
    pub registers: u32,
    pub operations: usize,
    /// The numbers of those that it reads, of those that it writes pixel by pixel, and of those that it scatters into.
    pub textures: Vec<usize>,
    pub targets: Vec<usize>,
    pub scattered: Vec<usize>,
}

#[derive(Default)]
pub struct ShaderWord {
    pub operations: Vec<Operation>,
    /// It takes effect after the other operations.
    pub control: Option<Control>,
    /// Where to go on if no pixel is left after it: the word that closes the innermost block.
    pub closer: usize,
    /// The operations whose results it must wait for, by number.
    pub waits: Vec<usize>,
    /// How many operations it has in each slot.
    pub slots: [u8; 4],
    /// The registers that it names.
    pub named: Vec<Register>,
    pub origin: Origin,
}

pub struct Operation {
    /// Counts the operations of its shader.
    pub number: usize,
    pub kind: Kind,
    pub dest: Register,
    /// The components that it writes.
    pub mask: Vec<usize>,
    pub saturates: bool,
    pub sources: Vec<Source>,
    pub latency: u32,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Each written component has its own of each source. The special unit's have all the same.
    Compute(&'static Function),
    Dot,
    /// Its sources are the first constant register, and how many to go on from there.
    LoadConstant,
    /// Its sources are the texture and the coordinates.
    Read {
        filters: bool,
        wraps: bool,
    },
    /// Its sources are the coordinates and the values.
    Scatter(fn(u32, u32) -> u32),
}

#[derive(Clone)]
pub struct Source {
    /// An immediate has none.
    pub register: Option<Register>,
    /// Components of the register, or else the immediate's bits as often.
    pub components: Vec<u32>,
    pub negated: bool,
    pub absolute: bool,
}

#[derive(Clone)]
pub enum Control {
    If {
        condition: Source,
        negated: bool,
    },
    Else,
    EndIf,
    Loop,
    /// With the first word of the loop's body.
    Repeat(usize),
    Break,
    Continue,
    Discard,
}
