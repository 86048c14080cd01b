//! Why a program has no kernel.

use ir::SourceLine;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The program asks for something that the chip's macros cannot do.
    #[error("{cause}")]
    Unsupported { line: SourceLine, cause: String },
    /// The machine is too small.
    #[error("{0}")]
    TooBig(String),
    /// A fault in the compiler.
    #[error("the kernel for scamp5 failed its check: {0}")]
    Internal(String),
}
