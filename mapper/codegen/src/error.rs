//! Why a program could not be mapped.

use crate::mir::{File, Unit};
use crate::target::Limit;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The program is at fault, or the machine is too small.
    #[error("the program {}", limit.shortage(*needed))]
    TooBig { resource: Resource, needed: u64, limit: Limit },
    /// A fault in the compiler.
    #[error("code generation failed: {0}")]
    Internal(String),
}

/// What a machine can be short of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Registers(File),
    Memory(Unit),
    InstructionWords,
}

impl Error {
    /// Fails unless `needed` is within `limit`.
    pub fn check(resource: Resource, needed: u64, limit: Limit) -> Result<(), Error> {
        if needed <= limit.size { Ok(()) } else { Err(Error::TooBig { resource, needed, limit }) }
    }
}
