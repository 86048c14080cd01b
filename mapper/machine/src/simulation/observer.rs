//! How a profiler or a tracer follows a run. It can look at everything, and change nothing.

use std::ops::{ControlFlow, Range};

use crate::assembly::Register;

pub trait Observer {
    /// Whether a mesh is to count for [`State::take_activity`], which makes it several times slower.
    fn wants_activity(&self) -> bool {
        false
    }

    /// Whether it calls [`State::read`]. A simulator that computes ahead of its clock must then keep old values.
    fn wants_registers(&self) -> bool {
        false
    }

    /// `word` is about to take effect.
    fn before(&mut self, word: usize, state: &mut dyn State);

    /// The word has taken effect. To break ends the run as its deadline would.
    fn after(&mut self, issued: &Issued, state: &mut dyn State) -> ControlFlow<()>;

    fn event(&mut self, _event: Event) {}

    /// The last word has taken effect.
    fn finish(&mut self, _state: &mut dyn State) {}
}

/// The time of one issue of a word.
pub struct Issued {
    pub word: usize,
    /// It stalled from here to `cycle`.
    pub earliest: u64,
    pub cycle: u64,
    /// How many of those stalls were for a token from the other unit.
    pub idle: u64,
    /// `cycle` + 1, or later if it waited for banks of memory.
    pub end: u64,
    /// What its branch adds before the next word, if there is one.
    pub penalty: u64,
}

/// What takes a DSP's time besides the issue of words.
pub enum Event {
    /// One that started in the cycle `start`, and moves its bytes during `moving`.
    Transfer { start: u64, moving: Range<u64> },
    /// A stall after a word has issued, for the transfers at the end of the run.
    Wait { word: usize, cycles: Range<u64> },
    /// The wait in a `join` for the other unit.
    Idle { word: usize, cycles: Range<u64> },
    /// The words `fork` and `join` each took `switch` cycles, just before and just after `cycles`.
    Loose { fork: usize, join: usize, switch: u64, cycles: Range<u64> },
}

/// A machine between two words. It gives `None` for what it does not have.
pub trait State {
    /// Whether a word has faulted that the simulator has yet to report. Nothing can be read then.
    fn has_faulted(&mut self) -> bool {
        false
    }

    /// A register as one PE holds it, or one lane of it if lanes have `lane_bytes` bytes.
    fn read(&mut self, register: Register, element: usize, lane_bytes: usize) -> Option<u64>;

    /// What a mesh's PEs have done since the last call.
    fn take_activity(&mut self) -> Option<Activity> {
        None
    }
}

/// Counts of operations, for each PE in reading order.
pub struct Activity {
    /// Those sent to the whole array.
    pub operations: u64,
    /// Those that no predicate disabled.
    pub enabled: Vec<u32>,
    /// Those that left a new value in a register.
    pub changed: Vec<u32>,
}
