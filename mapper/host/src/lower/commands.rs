//! A lowered program: passes over the image, calls of routines and scalar steps, in structured control.

use ir::{Border, Origin, Storage, Value};
use plan::{Buffer, Counter, Nest, ScalarStep, Sink};

use super::caches::RowCache;
use super::recurrence::Recurrence;
use crate::rows::{Channel, RowKernel};

pub enum Command {
    Scalar(ScalarStep),
    /// A nest over a table, which is interpreted.
    Tables(Nest),
    /// The pass fills the targets. In each pair of `shares`, the first buffer then shares the second's old memory.
    Stores {
        pass: Option<RowPass>,
        targets: Vec<Buffer>,
        shares: Vec<(Buffer, Buffer)>,
    },
    /// A reduction or a routine.
    Call {
        sink: Sink,
        feed: Feed,
        size: [usize; 2],
        /// Of a scan, the only lines that are read, if they are few.
        kept: Option<Vec<usize>>,
        origin: Origin,
    },
    Recurrence(Box<Recurrence>),
    If {
        condition: Value,
        then: Vec<Command>,
        otherwise: Vec<Command>,
    },
    Loop {
        counter: Option<Counter>,
        body: Vec<Command>,
    },
    Break(Value),
    Release(Vec<Buffer>),
}

/// The operands of a routine or a recurrence.
pub enum Feed {
    Stored(Vec<Buffer>),
    /// The pass runs for each strip on demand.
    Computed(RowPass),
}

/// Kernels that advance down the image together, as *phases*. Each but the last fills line buffers for later ones.
pub struct RowPass {
    pub size: [usize; 2],
    pub phases: Vec<PassKernel>,
    pub lines: Vec<LineBuffer>,
    pub caches: Vec<RowCache>,
    pub targets: Vec<Channel>,
}

pub struct PassKernel {
    pub kernel: RowKernel,
    /// How many rows it runs ahead of the last phase.
    pub lead: usize,
    /// How many more columns it computes on each side, where the last phase computes only some.
    pub margin: usize,
}

/// The latest rows of an image, with margins that follow a border rule.
#[derive(Clone, Copy)]
pub struct LineBuffer {
    pub storage: Storage,
    pub border: Border,
    pub rows: usize,
    /// The pixels on each side.
    pub margin: usize,
}

impl RowPass {
    /// The rows that all phases advance by in turn.
    pub fn step(&self) -> usize {
        self.phases.iter().map(|phase| phase.kernel.rows).max().unwrap_or(1)
    }

    pub fn cycles_per_pixel(&self) -> f64 {
        self.phases.iter().map(|phase| phase.kernel.cycles_per_pixel).sum()
    }
}
