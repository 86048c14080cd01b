//! What a pass computes: *nodes* at each point, *line buffers* of recent rows, and the *phases* that fill those.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::{Axis, Border, Elem, Kind, Literal, Origin, Range, Side, Storage, Tap, Value};
use plan::{Buffer, PixelLoop, Point, Reach};
use rustc_hash::FxHashMap;

use crate::arithmetic::storage_for;

/// More gathers in one loop would not leave their pointers in registers.
const MOST_GATHERS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);
entity_impl!(Id);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LineId(u32);
entity_impl!(LineId);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PhaseId(u32);
entity_impl!(PhaseId);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(Literal),
    Scalar(Value),
    Side(Side),
    Coordinate(Axis),
    Elem(Elem, Vec<Id>),
    /// The pixel of a stored image, some rows away. The rule is never a constant.
    Load {
        buffer: Buffer,
        dy: i32,
        border: Border<Id>,
    },
    Tap(LineId, Point),
    /// The index is inside the table.
    Lookup {
        table: Buffer,
        index: Id,
    },
    /// The position is inside the image.
    Gather {
        buffer: Buffer,
        x: Id,
        y: Id,
    },
}

#[derive(Clone)]
pub struct Info {
    pub node: Node,
    pub kind: Kind,
    pub range: Range,
    pub name: Option<Arc<str>>,
    pub origin: Origin,
    /// Whether it changes along a row.
    pub varies: bool,
    /// About how many operations it takes at each point, with those of its operands.
    pub cost: u32,
    /// The most gathers that lie on a path to it. Gathers of one depth cannot need one another.
    pub depth: u32,
}

pub struct Line {
    pub kind: Kind,
    pub range: Range,
    /// Without a rule it is only read in the same row, and its phase computes its margins too.
    pub border: Option<Border<Id>>,
    pub phase: PhaseId,
    depth: u32,
}

pub struct Phase {
    pub work: Work,
    /// The nodes that the work takes.
    pub roots: Vec<Id>,
    pub lines: Vec<LineId>,
    pub origin: Origin,
}

pub enum Work {
    /// Each root goes to its line.
    Fill,
    /// Copies a stored row at `scale * x + offset`. The roots are the row, the offset and any constant of the border.
    Strided { buffer: Buffer, scale: i64, border: Border<Id> },
    /// Copies stored columns, several at a time. The roots are the offsets of `scale * y` and `scale * x`.
    Transposed { buffer: Buffer, scales: [i64; 2] },
    /// The sum of some rows of a line, from the sum one row earlier.
    RunningSum { source: LineId, rows: [i32; 2] },
    /// From a histogram that slides along the row. That is its second line.
    Median { source: LineId, taps: Arc<[Tap]> },
    /// The same for a rectangle of bytes, from a histogram of each column. Those are its second line.
    ColumnMedian { source: LineId, reach: Reach },
    /// The roots are the loop's `inputs`, and each of `results` has a line.
    Loop { looped: Arc<PixelLoop>, inputs: Vec<Value>, results: Vec<Value> },
    /// The nest's own sinks, or its recurrence. The roots are these values. Down the columns, a scan or a recurrence
    /// keeps its latest results in lines.
    Sinks(Vec<Value>),
}

pub struct Graph {
    pub nodes: PrimaryMap<Id, Info>,
    pub lines: PrimaryMap<LineId, Line>,
    pub phases: PrimaryMap<PhaseId, Phase>,
    /// Given to each new node and phase.
    pub origin: Origin,
    numbered: FxHashMap<Node, Id>,
    /// While it holds, new nodes are not shared.
    is_private: bool,
    buffered: FxHashMap<(Id, Option<Border<Id>>), LineId>,
    /// By depth, the latest phase that gathers.
    gathering: FxHashMap<u32, PhaseId>,
}

impl Node {
    pub fn operands(&self) -> Vec<Id> {
        match *self {
            Self::Elem(_, ref operands) => operands.clone(),
            Self::Lookup { index, .. } => vec![index],
            Self::Gather { x, y, .. } => vec![x, y],
            _ => Vec::new(),
        }
    }
}

impl Info {
    pub fn storage(&self) -> Storage {
        storage_for(self.kind, self.range)
    }
}

impl Line {
    pub fn storage(&self) -> Storage {
        storage_for(self.kind, self.range)
    }
}

impl Graph {
    pub fn new(origin: Origin) -> Self {
        let (nodes, lines, phases, numbered, buffered, gathering) = Default::default();
        Self { nodes, lines, phases, origin, numbered, is_private: false, buffered, gathering }
    }

    pub fn add(&mut self, node: Node, kind: Kind, range: Range) -> Id {
        if let Some(&id) = self.numbered.get(&node).filter(|_| !self.is_private) {
            return self.narrowed(id, range);
        }
        let operands = node.operands();
        let varies = matches!(node, Node::Coordinate(Axis::X) | Node::Load { .. } | Node::Tap(..))
            || operands.iter().any(|&it| self.nodes[it].varies);
        let own = match node {
            _ if !varies || operands.is_empty() => 0,
            Node::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _) | Node::Lookup { .. } | Node::Gather { .. } => {
                8
            }
            _ => 1,
        };
        let cost = operands.iter().map(|&it| self.nodes[it].cost).fold(own, u32::saturating_add);
        let depth = match node {
            Node::Tap(line, _) => self.lines[line].depth,
            _ => self.depth(&operands) + u32::from(matches!(node, Node::Gather { .. })),
        };
        let id = self.nodes.push(Info {
            depth,
            node: node.clone(),
            kind,
            range,
            name: None,
            origin: self.origin,
            varies,
            cost,
        });
        if !self.is_private {
            self.numbered.insert(node, id);
        }
        id
    }

    fn depth(&self, nodes: &[Id]) -> u32 {
        nodes.iter().map(|&it| self.nodes[it].depth).max().unwrap_or(0)
    }

    /// Records that a node lies in `range` too.
    pub fn narrowed(&mut self, id: Id, range: Range) -> Id {
        self.nodes[id].range = range.intersect(self.nodes[id].range);
        id
    }

    pub fn literal(&mut self, literal: Literal) -> Id {
        self.add(Node::Constant(literal), literal.kind(), Range::of_literal(literal))
    }

    pub fn int(&mut self, number: i64) -> Id {
        self.literal(Literal::Int(number))
    }

    pub fn constant(&self, id: Id) -> Option<Literal> {
        if let Node::Constant(literal) = self.nodes[id].node { Some(literal) } else { None }
    }

    pub fn elem(&mut self, elem: Elem, operands: &[Id]) -> Id {
        if let Some(constants) = operands.iter().map(|&it| self.constant(it)).collect::<Option<Vec<_>>>() {
            return self.literal(elem.fold(&constants));
        }
        let kind = elem.result_kind(&Vec::from_iter(operands.iter().map(|&it| self.nodes[it].kind)));
        let range =
            elem.range_of_kind(kind, &Vec::from_iter(operands.iter().map(|&it| self.nodes[it].range)));
        self.add(Node::Elem(elem, operands.into()), kind, range)
    }

    /// An operation with a constant, unless that changes nothing.
    pub fn with(&mut self, elem: Elem, a: Id, b: Literal) -> Id {
        let range = self.nodes[a].range;
        match (elem, b) {
            (Elem::Add, Literal::Int(0)) | (Elem::Mul | Elem::Div, Literal::Int(1)) => a,
            (Elem::Mul, _) if b == Literal::float(1.0) => a,
            (Elem::Max, Literal::Int(low)) if range.min >= low => a,
            (Elem::Min, Literal::Int(high)) if range.max <= high => a,
            _ => {
                let b = self.literal(b);
                self.elem(elem, &[a, b])
            }
        }
    }

    pub fn with_int(&mut self, elem: Elem, a: Id, b: i64) -> Id {
        self.with(elem, a, Literal::Int(b))
    }

    pub fn clamp(&mut self, id: Id, range: Range) -> Id {
        let raised = self.with_int(Elem::Max, id, range.min);
        self.with_int(Elem::Min, raised, range.max)
    }

    pub fn tap(&mut self, line: LineId, offset: Point) -> Id {
        self.add(Node::Tap(line, offset), self.lines[line].kind, self.lines[line].range)
    }

    /// Adds a phase, and a line for each of some kinds and ranges.
    pub fn phase(
        &mut self,
        work: Work,
        roots: Vec<Id>,
        results: &[(Kind, Range)],
        border: Option<Border<Id>>,
    ) -> Vec<LineId> {
        let (phase, fill) = (self.phases.next_key(), border.and_then(Border::constant));
        let depth = match work {
            Work::RunningSum { source, .. }
            | Work::Median { source, .. }
            | Work::ColumnMedian { source, .. } => self.lines[source].depth,
            _ => self.depth(&roots),
        };
        let line = |&(kind, range): &(Kind, Range)| {
            let range = fill.map_or(range, |fill| range.union(self.nodes[fill].range));
            self.lines.push(Line { kind, range, border, phase, depth })
        };
        let lines: Vec<LineId> = results.iter().map(line).collect();
        self.phases.push(Phase { work, roots, lines: lines.clone(), origin: self.origin });
        lines
    }

    /// Lines for some nodes, which one loop computes.
    pub fn fill(&mut self, roots: Vec<Id>, border: Option<Border<Id>>) -> Vec<LineId> {
        let results = Vec::from_iter(roots.iter().map(|&it| (self.nodes[it].kind, self.nodes[it].range)));
        self.phase(Work::Fill, roots, &results, border)
    }

    pub fn line(&mut self, root: Id, border: Option<Border<Id>>) -> LineId {
        if let Some(&line) = self.buffered.get(&(root, border)) {
            return line;
        }
        let line = self.fill(vec![root], border)[0];
        self.buffered.insert((root, border), line);
        line
    }

    /// A line whose margins are computed like the rest of it. No other phase shares the nodes that `build` makes, since
    /// those may then be read from a line that has another rule.
    pub fn extended_line(&mut self, build: impl FnOnce(&mut Self) -> Id) -> LineId {
        self.is_private = true;
        let root = build(self);
        self.is_private = false;
        self.fill(vec![root], None)[0]
    }

    /// Undoes [`apart`](Self::apart) for a look-up or a gather that is only stored, and so holds nothing up.
    pub fn rejoined(&self, id: Id) -> Id {
        let Node::Tap(line, Point::ZERO) = self.nodes[id].node else { return id };
        let Phase { work, roots, .. } = &self.phases[self.lines[line].phase];
        match (work, &roots[..]) {
            (Work::Fill, &[root])
                if matches!(self.nodes[root].node, Node::Lookup { .. } | Node::Gather { .. }) =>
            {
                root
            }
            _ => id,
        }
    }

    /// The same value, computed in an earlier loop. One step that a compiler cannot vectorise would keep it from
    /// vectorising all the others in its loop, so such steps take their operands and give their results this way.
    pub fn apart(&mut self, id: Id) -> Id {
        if self.nodes[id].cost == 0 {
            return id;
        }
        let line = if matches!(self.nodes[id].node, Node::Gather { .. }) {
            self.gathered(id)
        } else {
            self.line(id, None)
        };
        self.tap(line, Point::ZERO)
    }

    /// Gathers share a loop, since they mostly read neighbours, whose cache lines would be gone by the next loop.
    fn gathered(&mut self, gather: Id) -> LineId {
        let Info { kind, range, depth, .. } = self.nodes[gather];
        let is_new = !self.buffered.contains_key(&(gather, None));
        let open = self.gathering.get(&depth).filter(|&&it| self.phases[it].roots.len() < MOST_GATHERS);
        if let Some(&phase) = open.filter(|_| is_new) {
            let line = self.lines.push(Line { kind, range, border: None, phase, depth });
            self.phases[phase].roots.push(gather);
            self.phases[phase].lines.push(line);
            self.buffered.insert((gather, None), line);
        }
        let line = self.line(gather, None);
        if is_new {
            self.gathering.insert(depth, self.lines[line].phase);
        }
        line
    }
}
