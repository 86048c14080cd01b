//! A listing after expansion: its words, with every name replaced by what it stands for.

use std::fmt;

use super::{Header, Kernels};

/// A whole assembly file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// The file's name, for messages.
    pub file: String,
    pub header: Header,
    pub words: Vec<Word>,
    /// The `endloop` markers, in program order.
    pub loop_ends: Vec<LoopEnd>,
    pub kernels: Kernels,
}

impl Listing {
    /// Checks that the header's machine, which overrides may have changed, has room for it.
    pub fn check_fit(&self) -> Result<(), AssemblyError> {
        let (header, limits) = (&self.header, self.header.machine.limits());
        let needs = [
            (self.words.len() as u64, limits.instruction_words),
            (header.memory.into(), limits.vector_memory),
            (header.controller_memory.into(), limits.scalar_memory),
            (header.external_memory, limits.external_memory),
        ];
        match needs.into_iter().find(|(needed, limit)| *needed > limit.size) {
            Some((needed, limit)) => Err(self.refusal(format!("the listing {}", limit.shortage(needed)))),
            None => header.check_layout().map_err(|error| self.refusal(error.message)),
        }
    }

    /// A fault of no one line.
    pub fn refusal(&self, message: impl Into<String>) -> AssemblyError {
        AssemblyError { file: self.file.clone(), origin: None, message: message.into() }
    }
}

/// One long instruction word. A `nop` has no operations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub guard: Option<Guard>,
    pub mnemonic: String,
    pub operands: Vec<Operand>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Guard {
    pub register: Register,
    pub negated: bool,
}

/// A register, such as `r3`: the letter of its file, and its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register {
    pub file: char,
    pub index: u32,
}

/// Some of a register's four components, perhaps with modifiers: `r1.zyx`, `-r2` or `-abs(c0.w)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Components {
    pub register: Register,
    /// As they are written, from 0 for `x` to 3 for `w`.
    pub letters: [Option<u8>; 4],
    pub negated: bool,
    /// It applies before `negated` does.
    pub absolute: bool,
}

impl Components {
    pub const LETTERS: [char; 4] = ['x', 'y', 'z', 'w'];

    /// A register with no letters and no modifiers.
    pub fn of(register: Register) -> Components {
        Components { register, letters: [None; 4], negated: false, absolute: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Register(Register),
    Components(Components),
    /// The bits of an integer or an f32.
    Immediate(u32),
    /// The offset wraps, so it can be negative.
    Address {
        base: Option<Register>,
        offset: u32,
    },
    Target(JumpTarget),
    /// A word that only the instruction set can give a meaning, such as `row`.
    Name(String),
}

/// Where a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JumpTarget {
    /// The index of the next word.
    pub word: usize,
    /// How many of the listing's `endloop` markers come before the label.
    pub loop_ends_before: usize,
}

/// An `endloop` marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopEnd {
    /// The index of the first word after the loop.
    pub word: usize,
    pub origin: Origin,
}

/// Where something was written. Lines count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub line: u32,
    /// For a line of a macro, the line of the outermost call.
    pub called_from: Option<u32>,
}

/// A fault in a listing, found when it is assembled or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct AssemblyError {
    pub file: String,
    /// Absent when no one line is at fault.
    pub origin: Option<Origin>,
    pub message: String,
}

impl AssemblyError {
    pub fn new(file: &str, origin: Origin, message: impl Into<String>) -> AssemblyError {
        AssemblyError { file: file.into(), origin: Some(origin), message: message.into() }
    }
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let AssemblyError { file, origin, message } = self;
        match origin {
            None => write!(f, "{file}: {message}"),
            Some(Origin { line, called_from: None }) => write!(f, "{file}:{line}: {message}"),
            Some(Origin { line, called_from: Some(call) }) => {
                write!(f, "{file}:{line}: {message} (in a macro called from line {call})")
            }
        }
    }
}
