//! What mapping a program gives, on any target.

use ir::{Note, Origin};

use crate::code::LoopReport;

#[derive(Clone, Debug)]
pub struct Mapped {
    /// A complete listing.
    pub assembly: String,
    /// What the cost model expected of the chosen plan, before it was scheduled.
    pub predicted_cycles: u64,
    /// The innermost loops, in program order.
    pub loops: Vec<LoopReport>,
    /// What was chosen for each source line, stage by stage.
    pub notes: Vec<Note>,
    /// The text of the stage that was asked for.
    pub dump: Option<String>,
    /// Where each operation of each word comes from.
    pub origins: Vec<Vec<Origin>>,
}

/// A form that a program takes between the image IR and assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpStage {
    Nests,
    Lir,
    Mir,
}
