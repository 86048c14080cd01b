//! Loop nests over blocks of pixels, packed words and tables.
//!
//! Images start as nodes of a [`Graph`], and no code is made for them until a [`Sink`] needs their cells.
//! Then everything that the waiting sinks read becomes one fused [`Nest`]:
//!
//! | Step | Module |
//! |---|---|
//! | Collect sinks, and decide what else is worth storing | `fusion` |
//! | Prove that another order of the iterations keeps their meaning | `dependence` |
//! | Find which cells of each node the nest reads, and their cost | `survey`, `affine`, `work` |
//! | Choose between writing the block out and strips of sliding windows | `tiling`, `strips` |
//! | Part a nest that is too long to be written out | `distribution` |
//! | Put narrow values into the lanes of a word | `lanes`, `threshold` |
//! | Know the low bits of positions, and shuffle runs of pixels | `periodic` |
//! | Bring tiles of images in from external memory, where there is one | `stream` |
//! | Keep the state of a loop of pixel operations in registers | `pointwise` |
//! | Fill the margins of planes, if the nest loops | `halo` |
//! | Let several steps of a loop share one exchange | `wide_halos` |
//! | Open the loops and carry values between iterations | `emit`, `cursor` |
//! | Compute each cell once, sharing partial results | `cell`, `line`, `sum`, `window`, `pair` |

mod affine;
mod cell;
mod compose;
mod control;
mod cursor;
mod dependence;
mod distribution;
mod emit;
mod fusion;
mod graph;
mod halo;
mod key;
mod lanes;
mod line;
mod pair;
mod periodic;
mod plane;
mod pointwise;
mod rows;
mod scope;
mod space;
mod stream;
mod strips;
mod sum;
mod survey;
mod text;
mod threshold;
mod tiling;
mod variable;
mod wide_halos;
mod window;
mod work;

pub use compose::{Term, confine};
pub use control::{Counted, OFFSETS, either, when};
use cranelift_entity::PrimaryMap;
pub use emit::identity;
pub use graph::{Border, Expr, Graph, Node, NodeInfo, Padding, Pick, Read, Sweep, Window};
use ir::{Axis, Combine, Origin, Pass, Passes};
pub use plane::{EACH_BYTE, Home, Layout, Plane, PlaneInfo, WORD_BYTES, storage_for};
pub use pointwise::{PointwiseLoop, Table};
pub use scope::Derived;
use smallvec::{SmallVec, smallvec};
pub use space::{Grid, PerAxis, Point, Reach, Region, Span};
pub use stream::{Refusal, Step, Strip, StripWork, TimeLoop};
pub use variable::Variable;
pub(crate) use window::sorting_network;

use crate::lir::{Builder, Val};
use crate::{CostModel, Streaming, Style};
use ir::Note;

/// What a nest does with each cell.
#[derive(Clone, Copy, Debug)]
pub enum Sink {
    /// Writes the cell at `offset` from the current one.
    Store { plane: Plane, offset: Point, value: Read, guard: Option<Node> },
    /// Writes the high byte of each 16-bit cell.
    HighBytes { plane: Plane, value: Node },
    /// Combines all the cells. The result lies in the nest's unit.
    Fold { combine: Combine, value: Node },
}

impl Sink {
    pub fn store(plane: Plane, value: impl Into<Read>) -> Self {
        Self::Store { plane, offset: Point::ZERO, value: value.into(), guard: None }
    }

    fn reads(&self) -> SmallVec<[Read; 2]> {
        match *self {
            Self::Store { value, guard, .. } => std::iter::once(value).chain(guard.map(Read::from)).collect(),
            Self::HighBytes { value, .. } | Self::Fold { value, .. } => smallvec![value.into()],
        }
    }

    fn plane(&self) -> Option<Plane> {
        match *self {
            Self::Store { plane, .. } | Self::HighBytes { plane, .. } => Some(plane),
            Self::Fold { .. } => None,
        }
    }
}

/// Sinks that run together over a rectangle of cells. Each cell is read before any sink writes it.
#[derive(Clone, Debug)]
pub struct Nest {
    pub grid: Grid,
    pub domain: Region,
    pub sinks: Vec<Sink>,
}

impl Nest {
    fn fold(&self) -> Option<(Combine, Node)> {
        self.sinks.iter().find_map(|sink| match *sink {
            Sink::Fold { combine, value } => Some((combine, value)),
            _ => None,
        })
    }
}

/// One row or column of a node, in every block at once.
pub trait Line {
    fn lir(&mut self) -> &mut Builder;
    /// A cell of the block as it is stored or computed, which is junk outside the image.
    fn own(&mut self, position: i32) -> Val;
    /// A cell in or out of the block, with the border rule applied.
    fn continued(&mut self, position: i32) -> Val;
    /// The line's value outside the image, given the constant that its sources have there.
    fn filled(&mut self, fill: Val) -> Val;
}

/// How a target reaches the cells of other blocks.
pub trait Links: Sync {
    /// The cell at `position` of a line that goes on as `padding` says.
    fn continue_line(&self, line: &mut dyn Line, grid: Grid, padding: Padding, position: i32) -> Val;
    /// Whether, in some block, this cell lies outside the image and is read.
    fn overhangs(&self, _: Grid, _: Padding, _position: i32) -> bool {
        false
    }
    /// Whether the blocks reach past the image along an axis. The cells there hold junk.
    fn is_ragged(&self, _: Axis) -> bool {
        false
    }
    /// How many blocks there are along an axis.
    fn blocks(&self, _: Axis) -> u32 {
        1
    }
}

/// For a target with one block, whose nests read padded images from memory.
pub struct Unlinked;

impl Links for Unlinked {
    fn continue_line(&self, _: &mut dyn Line, _: Grid, _: Padding, _: i32) -> Val {
        unreachable!("every cell that a nest reads is in memory")
    }
}

/// Which way the lanes of a vector run.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Direction {
    axis: Axis,
    /// How many contiguous accesses take as long as one of these.
    access_cost: f64,
}

impl Direction {
    const ACROSS: Self = Self { axis: Axis::X, access_cost: 1.0 };
}

/// Builds the loop nests of one program, in order.
pub struct Nests<'a> {
    pub lir: Builder,
    pub graph: Graph,
    pub planes: PrimaryMap<Plane, PlaneInfo>,
    pub costs: CostModel,
    pub style: Style,
    pub passes: Passes,
    links: &'a dyn Links,
    derived: scope::Scopes,
    waiting: fusion::Waiting,
    /// The words of code that could have been shorter: nests that are written out, and time tiles.
    unrolled: f64,
    /// Where the tile in hand lies in the image.
    corner: Option<PerAxis<Val>>,
    direction: Direction,
    /// The vector unit's memory that is not free for tiles.
    pub resident_bytes: u64,
    /// Set while a step of a time tile is lowered. No part of it may be stored, since no whole image is at hand.
    pub stays_on_chip: bool,
    notes: Vec<Note>,
    /// Whether the nests are wanted as text.
    pub keeps_text: bool,
    text: String,
}

/// How much has been noted so far.
#[derive(Clone, Copy)]
pub struct Remarks {
    notes: usize,
    text: usize,
}

impl<'a> Nests<'a> {
    pub fn new(links: &'a dyn Links, costs: CostModel, style: Style, passes: &Passes) -> Self {
        Self {
            lir: Builder::new(passes)
                .joining_rows_below(costs.streaming.map_or(0, Streaming::full_row_bytes)),
            graph: Graph::default(),
            planes: PrimaryMap::new(),
            costs,
            style,
            passes: *passes,
            links,
            derived: scope::Scopes::default(),
            waiting: fusion::Waiting::default(),
            unrolled: 0.0,
            corner: None,
            direction: Direction::ACROSS,
            resident_bytes: 0,
            stays_on_chip: false,
            notes: Vec::new(),
            keeps_text: false,
            text: String::new(),
        }
    }

    pub fn has_junk(&self) -> bool {
        Axis::BOTH.into_iter().any(|axis| self.links.is_ragged(axis))
    }

    /// The figures of a target that streams its images.
    pub fn streaming(&self) -> Streaming {
        self.costs.streaming.expect("the target has an external memory")
    }

    /// Records a choice made for the current source line.
    pub fn note(&mut self, text: impl Into<String>) {
        self.note_at(self.lir.origin(), text.into());
    }

    pub fn remarks(&self) -> Remarks {
        Remarks { notes: self.notes.len(), text: self.text.len() }
    }

    /// Drops what has been noted since, because that code is dead or a copy.
    pub fn forget(&mut self, since: Remarks) {
        self.notes.truncate(since.notes);
        self.text.truncate(since.text);
    }

    /// The low-level program, the notes on it, and the nests as text.
    pub fn finish(mut self) -> (crate::lir::Function, Vec<Note>, String) {
        self.flush();
        let mut function = self.lir.finish();
        if self.costs.streaming.is_some() && self.passes.enabled(Pass::Schedule) {
            function.overlap_transfers();
        }
        (function, self.notes, self.text)
    }

    fn note_at(&mut self, origin: Origin, text: String) {
        self.notes.push(Note { origin, text });
    }
}
