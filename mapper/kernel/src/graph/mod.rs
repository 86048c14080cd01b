//! The graph from which kernels are built.
//!
//! A node is a formula for one cell, in terms of cells of other nodes. It gets no code until an [`Action`] needs its
//! cells. Actions that run together over a rectangle of cells are a [`Kernel`], for which the target then chooses
//! loops. Planned nests are lowered to this form, and the targets' routines are written in it.
//!
//! | Part | Module |
//! |---|---|
//! | Nodes, and how they are made | `nodes`, `compose`, `padding`, `pixel_loop`, `ramps` |
//! | Where cells lie | `grid`, `view`, `variable` |
//! | Stores that wait for a kernel, and what is known to be stored | `queue`, `scope` |
//! | Loops and branches that vanish where their counts are known | `control` |

mod compose;
mod control;
mod grid;
mod nodes;
mod padding;
mod pixel_loop;
mod queue;
mod ramps;
mod scope;
mod traffic;
mod variable;
mod view;

use cranelift_entity::PrimaryMap;
use ir::{Axis, Combine, Note, Origin, Passes, Storage};
use lir::{Builder, Place, Val};
use plan::{PerAxis, Point, Reach};
use smallvec::{SmallVec, smallvec};

pub use self::compose::{NodeArg, confine};
pub use self::control::{Counted, OFFSETS, either, when, when_expected};
pub use self::grid::{Grid, Region};
pub use self::nodes::{
    BorderRule, DEEPEST_NODE, Node, NodeExpr, NodeGraph, NodeInfo, Padding, Pick, Resampling, Shifted,
    Strides, Sweep, Window,
};
pub use self::pixel_loop::{LookupTable, TypedLoop, mask_of};
pub use self::scope::Derived;
pub use self::variable::Variable;
pub use self::view::{Addressing, Backing, EACH_BYTE, View, ViewInfo, WORD_BYTES, Walk};
use crate::{CostModel, Style};

/// What a kernel does with each cell.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Writes the cell at `offset` from the current one.
    Store { view: View, offset: Point, value: Shifted, guard: Option<Node> },
    /// Writes the high byte of each 16-bit cell.
    HighBytes { view: View, value: Node },
    /// Combines all the cells. The result lies in the kernel's unit.
    Fold { combine: Combine, value: Node },
}

impl Action {
    pub fn store(view: View, value: impl Into<Shifted>) -> Self {
        Self::Store { view, offset: Point::ZERO, value: value.into(), guard: None }
    }

    pub fn reads(&self) -> SmallVec<[Shifted; 2]> {
        match *self {
            Self::Store { value, guard, .. } => {
                std::iter::once(value).chain(guard.map(Shifted::from)).collect()
            }
            Self::HighBytes { value, .. } | Self::Fold { value, .. } => smallvec![value.into()],
        }
    }

    pub fn view(&self) -> Option<View> {
        match *self {
            Self::Store { view, .. } | Self::HighBytes { view, .. } => Some(view),
            Self::Fold { .. } => None,
        }
    }
}

/// Actions that run together over a rectangle of cells. Each cell is read before any action writes it.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub grid: Grid,
    pub domain: Region,
    pub actions: Vec<Action>,
}

impl Kernel {
    pub fn fold(&self) -> Option<(Combine, Node)> {
        self.actions.iter().find_map(|action| match *action {
            Action::Fold { combine, value } => Some((combine, value)),
            _ => None,
        })
    }
}

/// One row or column of a node, in every block at once.
pub trait Line {
    fn lir(&mut self) -> &mut Builder;
    /// A cell of the block as it is stored or computed. It is undefined outside the image.
    fn own(&mut self, position: i32) -> Val;
    /// A cell in or out of the block, with the border rule applied.
    fn continued(&mut self, position: i32) -> Val;
    /// The line's value outside the image, given the constant that its sources have there.
    fn filled(&mut self, fill: Val) -> Val;
}

/// The hooks that a target gives the builder. The defaults suit a target with a single block.
pub trait KernelTarget: Sync {
    /// Chooses the loops of a kernel and emits them. Returns the result of its fold.
    fn run(&self, builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val>;

    /// Extends an image past its edges by a border rule. The target may store it first.
    fn pad(
        &self,
        builder: &mut KernelBuilder,
        _: Grid,
        source: Node,
        border: BorderRule,
        reach: Reach,
    ) -> Node {
        builder.padded(source, border, reach)
    }

    /// The length from which a window gets a stage of its own, if the target has such stages.
    fn shortest_run(&self, _: Combine) -> Option<i32> {
        None
    }

    /// Loads a vector whose lanes run along a row, `stride` elements apart.
    fn load_lanes(&self, builder: &mut KernelBuilder, place: Place, storage: Storage, stride: i32) -> Val {
        builder.lir.load_strided(place, storage, stride as u32)
    }

    /// The cell at `position` of a line that continues into other blocks, as `padding` says.
    fn continue_line(&self, _: &mut dyn Line, _: Grid, _: Padding, _position: i32) -> Val {
        unreachable!("every cell that a kernel reads is in memory")
    }

    /// Whether, in some block, this cell lies outside the image and is read.
    fn overhangs(&self, _: Grid, _: Padding, _position: i32) -> bool {
        false
    }
    /// Whether the blocks extend past the image along an axis. The cells there are undefined.
    fn is_ragged(&self, _: Grid, _: Axis) -> bool {
        false
    }
    /// The banks of a memory that the lanes share, or 0.
    fn banks(&self) -> u32 {
        0
    }
    /// How many blocks there are along an axis.
    fn blocks(&self, _: Axis) -> u32 {
        1
    }
}

/// Which way the lanes of a vector run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaneAxis {
    pub axis: Axis,
    /// The cost of one access in this direction, counted in contiguous accesses.
    pub access_cost: f64,
}

impl LaneAxis {
    pub const ACROSS: Self = Self { axis: Axis::X, access_cost: 1.0 };
}

/// Builds the graph and the low-level code of one function.
pub struct KernelBuilder<'a> {
    pub lir: Builder,
    pub graph: NodeGraph,
    pub views: PrimaryMap<View, ViewInfo>,
    pub costs: CostModel,
    pub style: Style,
    pub passes: Passes,
    pub target: &'a dyn KernelTarget,
    derived: scope::Scopes,
    queue: queue::StoreQueue,
    samples: rustc_hash::FxHashMap<Node, plan::Samples>,
    /// The position of the current tile in the image, if the cells are a tile.
    pub corner: Option<PerAxis<Val>>,
    pub direction: LaneAxis,
    /// The instruction words used by unrolling so far, and the bytes of vector memory that outlive every kernel.
    pub unrolled_words: f64,
    pub resident_bytes: u64,
    pub notes: Vec<Note>,
}

impl<'a> KernelBuilder<'a> {
    pub fn new(target: &'a dyn KernelTarget, costs: CostModel, style: Style, passes: &Passes) -> Self {
        Self {
            lir: Builder::new(passes),
            graph: NodeGraph::default(),
            views: PrimaryMap::new(),
            costs: CostModel { registers: style.registers.unwrap_or(costs.registers), ..costs },
            style,
            passes: *passes,
            target,
            derived: scope::Scopes::default(),
            queue: queue::StoreQueue::default(),
            corner: None,
            direction: LaneAxis::ACROSS,
            unrolled_words: 0.0,
            resident_bytes: 0,
            notes: Vec::new(),
            samples: Default::default(),
        }
    }

    /// Emits a kernel, and returns the result of its fold.
    pub fn run(&mut self, kernel: Kernel) -> Option<Val> {
        let target = self.target;
        target.run(self, kernel)
    }

    /// Whether some blocks have cells outside the image.
    pub fn has_undefined_cells(&self, grid: Grid) -> bool {
        Axis::BOTH.into_iter().any(|axis| self.target.is_ragged(grid, axis))
    }

    /// Whether neighbouring cells along `axis` can share computed values. Lanes of one vector cannot.
    pub fn shares_along(&self, axis: Axis) -> bool {
        axis != self.direction.axis || self.lir.lanes() == 0
    }

    /// The instruction words still free for unrolling. Half the memory is reserved for other code.
    pub fn room_to_unroll(&self) -> f64 {
        self.costs.instruction_words as f64 / 2.0 - self.unrolled_words
    }

    /// Records a choice made for the current source line.
    pub fn note(&mut self, text: impl Into<String>) {
        self.note_at(self.lir.origin(), text.into());
    }

    pub fn note_at(&mut self, origin: Origin, text: String) {
        self.notes.push(Note { origin, text });
    }
}
