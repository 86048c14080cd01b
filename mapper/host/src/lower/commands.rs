//! A lowered program: passes over the image, calls of routines and scalar steps, in structured control.

use std::ops::Range;

use ir::{Border, Origin, Storage, Value};
use plan::{Buffer, Counter, Nest, ScalarStep, Sink};
use routines::MedianWindow;

use super::caches::RowCache;
use super::movement::Movement;
use super::recurrence::Recurrence;
use crate::rows::{Channel, RowKernel, RowOperand};

pub enum Command {
    Scalar(ScalarStep),
    /// A nest over a table, which is interpreted.
    Tables(Nest),
    /// The pass fills the targets. In each pair of `shares`, the first buffer then shares the second's old memory.
    Stores {
        pass: Option<Box<RowPass>>,
        targets: Vec<Buffer>,
        shares: Vec<(Buffer, Buffer)>,
    },
    /// A routine, or some reductions.
    Call {
        sinks: Vec<Sink>,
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
    Computed(Box<RowPass>),
}

/// How passes are cut into tiles.
#[derive(Clone, Copy)]
pub struct Tiles {
    /// Without one, a model of the caches chooses.
    pub shape: Option<[usize; 2]>,
    /// Whether several passes may run on each.
    pub has_chains: bool,
}

/// *Phases* that advance down the image together. Each but the last fills line buffers for later ones.
#[derive(Default)]
pub struct RowPass {
    /// A long row has a column for each channel, and so `cells` of them for a pixel.
    pub size: [usize; 2],
    pub cells: usize,
    pub phases: Vec<Phase>,
    /// The calls that advance all phases by a [step](Self::step): each one's phase, and its first row within the step.
    pub order: Vec<(usize, usize)>,
    pub lines: Vec<LineBuffer>,
    pub caches: Vec<RowCache>,
    /// It stands in place of all those.
    pub movement: Option<Movement>,
    pub sources: Vec<SourceImage>,
    pub targets: Vec<Channel>,
}

#[derive(Clone, Copy)]
pub struct SourceImage {
    pub buffer: Buffer,
    pub size: [usize; 2],
    pub layout: Channel,
    /// Whether it is read by addresses that count from its start, as in a gather or a transposition.
    pub is_indexed: bool,
}

pub struct Phase {
    pub body: Body,
    /// How many rows it runs ahead of the last phase.
    pub lead: usize,
    /// How many more columns it computes on each side, where the last phase computes only some.
    pub margin: usize,
    /// How many of those may lie outside the image. Its line buffers then have no border rule.
    pub outside: usize,
}

pub enum Body {
    Kernel(RowKernel),
    /// With the line buffer that it reads, and the one that it writes.
    Median(MedianWindow, [RowOperand; 2]),
}

/// The latest rows of an image, with margins that follow a border rule.
#[derive(Clone, Copy)]
pub struct LineBuffer {
    pub storage: Storage,
    pub border: Border,
    pub rows: usize,
    /// The columns on each side.
    pub margin: usize,
}

impl RowPass {
    pub fn kernels(&self) -> impl Iterator<Item = &RowKernel> {
        self.phases
            .iter()
            .filter_map(|phase| if let Body::Kernel(kernel) = &phase.body { Some(kernel) } else { None })
    }

    /// The rows that all phases advance by in turn.
    pub fn step(&self) -> usize {
        self.phases.iter().map(Phase::rows).max().unwrap_or(1)
    }

    /// The rows that are computed or resampled together.
    pub fn unit(&self) -> usize {
        self.caches.iter().map(|cache| cache.entry_rows).fold(self.step(), usize::max)
    }

    pub fn lead(&self) -> usize {
        self.phases.iter().map(|phase| phase.lead).max().unwrap_or(0)
    }

    pub fn lanes(&self) -> usize {
        self.kernels().map(RowKernel::lanes).max().unwrap_or(1)
    }

    pub fn has_loop(&self) -> bool {
        self.kernels().any(|kernel| kernel.has_loop)
    }

    pub fn cycles_per_pixel(&self) -> f64 {
        self.phases.iter().map(Phase::cycles_per_pixel).sum()
    }

    pub fn target_bytes(&self) -> usize {
        self.targets.iter().map(|layout| self.size[0] * self.size[1] * layout.element_bytes()).sum()
    }

    /// Those of its sources and its targets.
    pub fn image_bytes(&self) -> usize {
        let read = self.sources.iter().map(|it| it.size[0] * it.size[1] * it.layout.element_bytes());
        read.sum::<usize>() + self.target_bytes()
    }

    /// The position of a source.
    pub fn place_of(&self, image: Buffer) -> usize {
        self.sources.iter().position(|source| source.buffer == image).expect("the pass reads it")
    }
}

impl Phase {
    pub fn new(body: Body) -> Self {
        Self { body, lead: 0, margin: 0, outside: 0 }
    }

    pub fn operands(&self) -> &[RowOperand] {
        match &self.body {
            Body::Kernel(kernel) => &kernel.operands,
            Body::Median(_, lines) => lines,
        }
    }

    /// How many rows one call computes.
    pub fn rows(&self) -> usize {
        if let Body::Kernel(kernel) = &self.body { kernel.rows } else { 1 }
    }

    pub fn pointer_count(&self) -> usize {
        self.operands().last().map_or(0, |last| last.pointers(self.rows()).end)
    }

    /// An estimate, for a core that never waits for memory.
    pub fn cycles_per_pixel(&self) -> f64 {
        match &self.body {
            Body::Kernel(kernel) => kernel.cycles_per_pixel,
            Body::Median(window, _) => window.cycles_per_pixel(),
        }
    }

    /// The bytes that it keeps for each column, besides its line buffers.
    pub fn column_bytes(&self) -> usize {
        if let Body::Median(window, _) = &self.body { window.column_bytes() } else { 0 }
    }

    /// The columns that it computes, where the last phase computes `columns` of rows of `width`.
    pub fn columns(&self, columns: &Range<usize>, width: usize) -> Range<isize> {
        let [margin, outside] = [self.margin, self.outside].map(|it| it as isize);
        (columns.start as isize - margin).max(-outside)
            ..(columns.end as isize + margin).min(width as isize + outside)
    }
}
