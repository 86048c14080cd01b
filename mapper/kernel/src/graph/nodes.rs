//! The nodes of the graph: images that are not computed yet.
//!
//! A node computes one cell from cells of other nodes at constant offsets. So every access is affine, except for a
//! `Lookup`.

use std::ops::Index;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::{Axis, Combine, Elem, Kind, Origin, Range, Value};
use lir::Val;
use plan::{Affine, PerAxis, Point, Reach, SlidingWindow, Span};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Grid, TypedLoop, View};

/// A deeper graph would make a kernel too long, and the recursion that computes it too deep.
pub const DEEPEST_NODE: u32 = 160;

/// Nodes are numbered after their operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);
entity_impl!(Node, "n");

/// A node, read at an offset from the current cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shifted {
    pub node: Node,
    pub offset: Point,
}

impl From<Node> for Shifted {
    fn from(node: Node) -> Self {
        Self { node, offset: Point::ZERO }
    }
}

impl Shifted {
    #[must_use]
    pub fn moved(self, by: Point) -> Self {
        Self { offset: self.offset + by, ..self }
    }
}

pub type BorderRule = ir::Border<Val>;

/// The border rule of an image along one axis, and how far past the edges it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Padding {
    pub axis: Axis,
    pub border: BorderRule,
    pub span: Span,
}

/// What a window computes from its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    Sum,
    /// The value of this rank: 0 is the minimum.
    Rank(i32),
}

/// A sliding window of `length` cells, which starts at the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub pick: Pick,
    pub axis: Axis,
    pub length: i32,
}

impl Window {
    /// The offsets of its cells from the middle one.
    pub fn centred(self) -> Span {
        Span { low: -(self.length / 2), high: (self.length - 1) / 2 }
    }

    /// How it combines its cells, unless it picks an inner rank.
    pub fn combine(self) -> Option<Combine> {
        match self.pick {
            Pick::Sum => Some(Combine::Sum),
            Pick::Rank(0) => Some(Combine::Min),
            Pick::Rank(rank) => (rank == self.length - 1).then_some(Combine::Max),
        }
    }
}

/// A recurrence through the block: each cell combines its source with the result for the cell before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub combine: Combine,
    pub axis: Axis,
    pub backward: bool,
    /// Combined with each result, by the opposite of `combine`.
    pub gate: Option<Node>,
    /// If set, a line starts from the source's cell in the previous block, or from this value at the image's edge.
    pub inflow: Option<Val>,
}

/// How the cells of a node follow from an image of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resampling {
    pub size: Point,
    pub map: PerAxis<Affine>,
    pub border: BorderRule,
    /// How far past its own edges the node is read. The map continues there.
    pub reach: Reach,
}

/// Cell `c` of `grid` is the cell `first + stride * c` of another grid's block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Strides {
    pub grid: Grid,
    pub first: Point,
    pub stride: Point,
}

impl Strides {
    pub fn source(self, cell: Point) -> Point {
        Point::from_fn(|axis| self.first[axis] + self.stride[axis] * cell[axis])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeExpr {
    /// The same in every cell of a block.
    Uniform(Val),
    /// A cell's position in its block.
    Position(Grid, Axis),
    /// The current contents of a view. Two loads of one view are different nodes, since a store may come between.
    Load(View),
    /// An indexed load: the element `bytes` after the current cell's.
    Lookup {
        view: View,
        bytes: Node,
    },
    /// A view, read through an affine map. The target replaces it with a load before it runs a kernel's loops.
    Resampled(View, Box<Resampling>),
    /// A padded image, read at computed offsets. They count from the lowest corner of `reach`.
    Nearby {
        source: Node,
        offsets: PerAxis<Node>,
        reach: Reach,
    },
    /// A padded image on another grid. Only an unrolled kernel can read it, so a target puts a load in its place
    /// before it runs one in loops.
    Strided(Node, Box<Strides>),
    /// The source, with each run of cells in a row permuted into this order.
    Permuted(Node, Vec<u8>),
    Elem(Elem, SmallVec<[Shifted; 3]>),
    /// A weighted sum of integers.
    Sum(Vec<(i64, Shifted)>),
    Window(Window, Node),
    /// A large template of a padded image. The target computes it into a view before it runs a kernel that reads it.
    Slid(Rc<SlidingWindow>, Node),
    /// A long window whose middle is the current cell. The target computes it in a stage of its own.
    Run(Window, Node),
    /// The stored source, extended past the block and the image.
    Pad(Padding, Node),
    /// The end of a template: a node that is read only at the current cell, and lies in the range.
    Crop(Shifted, Range),
    /// An index, clamped between zero and this bound regardless of its inferred range.
    Confine(Node, i64),
    Sweep(Sweep, Node),
    /// One of the graph's loops, and its inputs. Only its outcomes read it.
    Loop(usize, Vec<Node>),
    /// One result of a loop.
    Outcome(Node, Value),
}

impl NodeExpr {
    /// If reading one cell reads a whole run of its row, the length of that run.
    pub fn run(&self) -> i32 {
        if let Self::Permuted(_, order) = self { order.len() as i32 } else { 1 }
    }

    /// The border rule that it applies along an axis, if it reads past an edge there.
    pub fn border_along(&self, axis: Axis) -> Option<BorderRule> {
        let Self::Pad(padding, _) = self else { return None };
        (padding.axis == axis && padding.span != Span::default()).then_some(padding.border)
    }

    /// Each operand, and the offsets at which it is read.
    pub fn operands(&self) -> SmallVec<[(Node, Reach); 3]> {
        let here = |node: &Node| (*node, Reach::default());
        let read = |read: &Shifted| (read.node, Reach::at(read.offset));
        match self {
            Self::Uniform(_) | Self::Position(..) | Self::Load(_) | Self::Resampled(..) => smallvec![],
            Self::Lookup { bytes: source, .. } | Self::Pad(_, source) | Self::Confine(source, _) => {
                smallvec![here(source)]
            }
            Self::Permuted(source, _) => smallvec![here(source)],
            Self::Nearby { source, offsets, reach } => {
                smallvec![(*source, *reach), here(&offsets.x), here(&offsets.y)]
            }
            // Not the true offsets, which differ from cell to cell, but they cover as many cells.
            Self::Strided(source, strides) => {
                let last = strides.grid.extent - Point::ONE;
                smallvec![(*source, Reach::around([strides.first, strides.source(last) - last]))]
            }
            Self::Elem(_, reads) => reads.iter().map(read).collect(),
            Self::Sum(terms) => terms.iter().map(|(_, term)| read(term)).collect(),
            Self::Window(window, source) => {
                let span = Span { low: 0, high: window.length - 1 };
                smallvec![(*source, Reach::default().with(window.axis, span))]
            }
            Self::Slid(window, padded) => smallvec![(*padded, window.reach())],
            Self::Run(window, source) => {
                smallvec![(*source, Reach::default().with(window.axis, window.centred()))]
            }
            Self::Loop(_, inputs) => inputs.iter().map(here).collect(),
            Self::Outcome(looped, _) => smallvec![here(looped)],
            Self::Crop(source, _) => smallvec![read(source)],
            Self::Sweep(sweep, source) => std::iter::once(source).chain(&sweep.gate).map(here).collect(),
        }
    }

    pub fn view(&self) -> Option<View> {
        match *self {
            Self::Load(view) | Self::Lookup { view, .. } | Self::Resampled(view, _) => Some(view),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct NodeInfo {
    pub expr: NodeExpr,
    pub kind: Kind,
    pub range: Range,
    pub origin: Origin,
    /// `None` for a uniform node, which suits any grid.
    pub grid: Option<Grid>,
    /// Whether neighbouring cells can differ.
    pub varies: PerAxis<bool>,
    /// Set inside a template, where cells outside the block are defined.
    pub padded: bool,
    /// Set if the node follows the same border rule as its sources. A cell outside the block can then be fetched from a
    /// neighbour instead of being recomputed.
    pub continues: PerAxis<Option<Padding>>,
    /// Whether the range follows from the operations alone, so that it holds outside a mask too.
    pub is_certain: bool,
    /// The longest chain of operands.
    pub depth: u32,
    /// The latest batch of stores that this node reads from.
    pub batch: u32,
}

#[derive(Default)]
pub struct NodeGraph {
    nodes: PrimaryMap<Node, NodeInfo>,
    shared: FxHashMap<NodeExpr, Node>,
    loops: Vec<Rc<TypedLoop>>,
}

impl Index<Node> for NodeGraph {
    type Output = NodeInfo;

    fn index(&self, node: Node) -> &NodeInfo {
        &self.nodes[node]
    }
}

impl NodeGraph {
    /// The source, the rule and the reach of a node that `pad` has made.
    pub fn unpadded(&self, padded: Node) -> (Node, BorderRule, Reach) {
        let NodeExpr::Pad(vertical, inner) = self[padded].expr else { unreachable!("`pad` made the node") };
        let NodeExpr::Pad(horizontal, source) = self[inner].expr else { unreachable!("`pad` made the node") };
        (source, vertical.border, Reach::new(horizontal.span, vertical.span))
    }

    /// Adds a node, or returns the existing one with the same expression (hash consing).
    pub fn insert(&mut self, info: NodeInfo) -> Node {
        if info.expr.view().is_some() || matches!(info.expr, NodeExpr::Sweep(..)) {
            return self.nodes.push(info);
        }
        *self.shared.entry(info.expr.clone()).or_insert_with(|| self.nodes.push(info))
    }

    pub fn add_loop(&mut self, looped: TypedLoop) -> usize {
        self.loops.push(Rc::new(looped));
        self.loops.len() - 1
    }

    /// The loop of a `Loop` node, and its inputs.
    pub fn looped(&self, node: Node) -> (Rc<TypedLoop>, Vec<Node>) {
        let NodeExpr::Loop(index, inputs) = &self[node].expr else { unreachable!("{node} is no loop") };
        (self.loops[*index].clone(), inputs.clone())
    }

    /// The facts about a new node that follow from its operands.
    pub fn describe(&self, expr: NodeExpr, kind: Kind, range: Range, origin: Origin) -> NodeInfo {
        let operands = expr.operands();
        let infos = || operands.iter().map(|&(node, _)| &self[node]);
        let continues = PerAxis::from_fn(|axis| {
            let mut paddings = operands
                .iter()
                .filter(|&&(node, _)| self[node].grid.is_some())
                .map(|&(node, reach)| self[node].continues[axis].filter(|_| reach[axis] == Span::default()));
            let first = paddings.next()??;
            paddings.all(|padding| padding == Some(first)).then_some(first)
        });
        let mut info = NodeInfo {
            expr,
            kind,
            range,
            origin,
            grid: infos().find_map(|info| info.grid),
            varies: PerAxis::from_fn(|axis| infos().any(|info| info.varies[axis])),
            padded: infos().any(|info| info.padded),
            continues,
            is_certain: infos().all(|info| info.is_certain),
            depth: infos().map(|info| info.depth + 1).max().unwrap_or(0),
            batch: infos().map(|info| info.batch).max().unwrap_or(0),
        };
        match info.expr {
            NodeExpr::Position(grid, axis) => (info.grid, info.varies[axis]) = (Some(grid), true),
            NodeExpr::Sweep(sweep, _) => (info.varies[sweep.axis], info.is_certain) = (true, false),
            NodeExpr::Crop(source, _) => {
                (info.padded, info.continues) = (false, PerAxis::default());
                info.is_certain &= range.contains(self[source.node].range);
            }
            NodeExpr::Slid(..) => {
                (info.padded, info.continues, info.is_certain) = (false, PerAxis::default(), false)
            }
            NodeExpr::Strided(_, ref strides) => {
                (info.grid, info.continues) = (Some(strides.grid), PerAxis::default())
            }
            NodeExpr::Resampled(..) => (info.padded, info.varies) = (true, PerAxis::new(true, true)),
            NodeExpr::Pad(padding, _) => {
                (info.padded, info.varies) = (true, PerAxis::new(true, true));
                info.continues[padding.axis] = Some(padding);
            }
            _ => {}
        }
        info
    }
}

impl NodeInfo {
    /// Whether it varies along one axis only. It is then computed once for a line, so rows must not be joined, even
    /// if the position that it follows from has been stored.
    pub fn is_one_line(&self) -> bool {
        self.varies.x != self.varies.y
    }
}
