//! What a long-instruction-word machine is: its description, and the assembly syntax that all families share.
//!
//! Of any instruction set it knows only `jump`, `loop` and `nop`. It turns text into [`assembly::Listing`]s, whose
//! operations a simulator then gives a meaning.

pub mod assembly;
mod description;
pub mod dsp;
mod fields;
pub mod gpu;
pub mod host;
pub mod ieee;
mod limits;
pub mod mesh;
pub mod scamp;
mod simulated;
pub mod simulation;

pub use description::Description;
pub use dsp::DspMachine;
pub use fields::DescriptionError;
pub use gpu::GpuMachine;
pub use host::HostMachine;
pub use limits::{Limit, Limits};
pub use mesh::MeshMachine;
pub use scamp::ScampMachine;
pub use simulated::Machine;

/// "; did you mean `x`?" for the candidate closest to a mistyped name, or nothing if none is close.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST_NAME: usize = 100;
    if name.len() > LONGEST_NAME {
        return String::new();
    }
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(name, candidate), candidate))
        .filter(|&(distance, _)| distance <= 1 + name.len() / 3)
        .min()
        .map_or(String::new(), |(_, nearest)| format!("; did you mean `{nearest}`?"))
}
