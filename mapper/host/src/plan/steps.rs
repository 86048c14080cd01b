//! A planned program: passes over the image, whole-image routines and scalar operations, in structured control.

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::{Border, Combine, Op, Origin, Storage, Value};

use crate::routines::Scan;
use crate::rows::{Kernel, Layout, Rows};

/// An image in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Image(u32);
entity_impl!(Image, "image");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageInfo {
    pub layout: Layout,
    pub home: Home,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Input(usize),
    Output(usize),
    /// A buffer from the pool, from when it is written until it is released.
    Temporary,
}

pub struct Plan {
    pub steps: Vec<Step>,
    pub images: PrimaryMap<Image, ImageInfo>,
    /// The value of each output that is no image, with its position.
    pub scalar_outputs: Vec<(usize, Value)>,
}

/// What holds something while the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A scalar or a table.
    Scalar(Value),
    Image(Image),
}

pub enum Step {
    /// If it `consumes` its first operand, nothing reads that afterwards.
    Scalar {
        dest: Value,
        op: Op,
        consumes: bool,
    },
    /// The reduction of an image, from a histogram that leaves none of its pixels out.
    FromCounts {
        dest: Value,
        combine: Combine,
        counts: Value,
    },
    Pass {
        pass: Pass,
        targets: Vec<Image>,
    },
    Whole {
        routine: Routine,
        source: Source,
        scalar: Option<Value>,
        image: Option<Image>,
        origin: Origin,
    },
    /// Each first slot takes what its second one held before any of them changed.
    Move(Vec<(Slot, Slot)>),
    If {
        condition: Value,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    /// A counted loop has its index, its start and its end.
    Loop {
        counted: Option<[Value; 3]>,
        body: Vec<Step>,
    },
    Break,
    Release(Vec<Slot>),
}

/// What needs the whole image. A region's scalar is its area, and that of the labels their count.
#[derive(Clone, Copy, Debug)]
pub enum Routine {
    Reduce(Combine),
    Scan(Scan),
    Histogram { bins: usize, storage: Storage },
    Grow { diagonal: bool },
    Label { diagonal: bool },
    Pixel { x: Value, y: Value },
    Shift { dx: Value, dy: Value, border: Border },
}

/// A routine's operands.
pub enum Source {
    Stored(Vec<Image>),
    /// The routine asks the pass for each strip when it needs it.
    Computed(Pass),
}

/// Kernels that go down the image together. Each but the last fills line buffers for later ones.
pub struct Pass {
    pub stages: Vec<Stage>,
    pub lines: Vec<Line>,
    pub targets: Vec<Layout>,
}

pub struct Stage {
    pub kernel: Kernel,
    /// How many rows it runs ahead of the last stage.
    pub lead: usize,
}

/// The latest rows of an image, with margins that follow a border rule.
#[derive(Clone, Copy)]
pub struct Line {
    pub storage: Storage,
    pub border: Border,
    pub rows: usize,
    /// The pixels on each side.
    pub margin: usize,
}

impl Pass {
    /// The rows that all stages advance by in turn.
    pub fn step(&self) -> usize {
        self.stages.iter().map(|stage| stage.kernel.rows).max().unwrap_or(1)
    }

    pub fn reads(&self) -> impl Iterator<Item = Slot> {
        let operands = self.stages.iter().flat_map(|stage| &stage.kernel.operands);
        operands.flat_map(|operand| {
            let own = match operand.rows {
                Rows::Image(image) | Rows::Whole(image) => Some(Slot::Image(image)),
                Rows::Uniform(value) => Some(Slot::Scalar(value)),
                _ => None,
            };
            own.into_iter().chain(operand.border.constant().map(Slot::Scalar))
        })
    }
}
