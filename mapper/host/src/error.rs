//! Why a program could not be compiled or run.

use machine::host::Isa;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`isa={isa}` cannot run here: {lack}; `--set isa={best}` is the fastest that can")]
    MissingIsa { isa: Isa, lack: String, best: Isa },
    #[error("`at` reads an image of {bytes} bytes, and on the host it reaches 2 GiB; use a narrower type")]
    GatherTooBig { bytes: u64 },
    #[error("out of memory: this computer cannot give the run {bytes} more bytes")]
    OutOfMemory { bytes: usize },
    #[error("cannot make the generated code executable: {0}; `--set isa=portable` generates none")]
    NoCodePages(String),
    #[error("out of time: the run passed its deadline")]
    Timeout,
    #[error(transparent)]
    Backend(#[from] codegen::Error),
}
