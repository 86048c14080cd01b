//! What mapping a program gives, on any target.

use ir::{Note, Origin};

use crate::code::LoopReport;

#[derive(Clone, Debug)]
pub struct Mapped {
    /// A complete listing.
    pub assembly: String,
    /// What the cost model expected of the chosen plan, before it was scheduled.
    pub predicted_cycles: u64,
    /// Whether other pixels could give other cycles.
    pub depends_on_data: bool,
    /// The cycles of the schedule, with no waits for transfers, and assumed counts where they are not known.
    pub scheduled_cycles: u64,
    pub words: u64,
    pub vector_memory: u64,
    pub shortage: Option<Shortage>,
    /// The innermost loops, in program order.
    pub loops: Vec<LoopReport>,
    /// What was chosen for each source line, stage by stage.
    pub notes: Vec<Note>,
    /// The text of the stage that was asked for.
    pub dump: Option<String>,
    /// Where each operation of each word comes from.
    pub origins: Vec<Vec<Origin>>,
}

/// What a faster plan would need of the machine.
#[derive(Clone, Debug)]
pub struct Shortage {
    /// Fields of the description, and their least values.
    pub needs: Vec<(&'static str, u64)>,
    pub predicted_cycles: u64,
}

/// A form that a program takes between the image IR and assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpStage {
    Nests,
    Lir,
    Mir,
}
