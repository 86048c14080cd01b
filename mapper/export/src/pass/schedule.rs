//! Orders the phases of a pass, and works out how far each runs ahead and how much each line buffer holds.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use ir::{Border, Elem, Range, Storage};
use plan::{Point, Reach, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Id, Info, LineId, Node, PhaseId, Work};

/// A node that several phases need is computed in each, unless it takes more operations than this.
const MOST_REPEATED: u32 = 3;
/// A level of a median's histogram has one bin for so many of the level below.
pub const BINS_IN_A_GROUP: i64 = 64;

/// The side of the square tiles of a transposition, whose rows are about a cache line long.
pub fn tile_side(storage: Storage) -> i32 {
    if storage.bytes() == 1 { 64 } else { 32 }
}

#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// How many rows it runs ahead of the last phase. It also starts that many above the band.
    pub lead: i32,
    /// The pixels beyond each end of the row that it computes.
    pub columns: Span,
    /// Whether it goes on above and below the image, because that wraps.
    pub is_periodic: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// Its place among the lines that are used.
    pub number: usize,
    pub rows: i32,
    pub element_bytes: u32,
    /// The pixels beyond each end of the row that are read.
    pub margins: Span,
}

pub struct Schedule {
    pub order: Vec<PhaseId>,
    pub lines: Vec<LineId>,
    pub timings: SecondaryMap<PhaseId, Timing>,
    pub shapes: SecondaryMap<LineId, Shape>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Users {
    #[default]
    None,
    One(PhaseId),
    Several,
}

impl Users {
    fn join(&mut self, other: Self) {
        *self = if *self == Self::None || *self == other { other } else { Self::Several };
    }
}

impl Graph {
    /// The nodes that some roots need, each after its operands.
    pub fn cone(&self, roots: &[Id]) -> Vec<Id> {
        let (mut cone, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = Vec::from_iter(roots.iter().rev().map(|&root| (root, false)));
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                cone.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                pending.extend(self.nodes[id].node.operands().into_iter().rev().map(|it| (it, false)));
            }
        }
        cone
    }

    fn reads(&self, phase: PhaseId) -> Vec<(LineId, Reach)> {
        let tap = |id: Id| {
            if let Node::Tap(line, at) = self.nodes[id].node { Some((line, Reach::at(at))) } else { None }
        };
        match self.phases[phase].work {
            Work::RunningSum { source, rows: [first, last] } => {
                vec![(source, Reach::around([first - 1, last].map(|dy| Point::new(0, dy))))]
            }
            Work::ColumnMedian { source, reach } => {
                vec![(source, reach.union(Reach::at(Point::new(0, reach.y.low - 1))))]
            }
            Work::Median { source, ref taps } => vec![(source, Reach::of_taps(taps))],
            _ => self.cone(&self.phases[phase].roots).into_iter().filter_map(tap).collect(),
        }
    }

    /// The phases that `last` needs, each after those whose lines it reads.
    fn ordered(&self, last: PhaseId) -> Vec<PhaseId> {
        let (mut order, mut seen, mut pending) = (Vec::new(), EntitySet::new(), vec![(last, false)]);
        while let Some((phase, is_ready)) = pending.pop() {
            if is_ready {
                order.push(phase);
            } else if seen.insert(phase) {
                pending.push((phase, true));
                pending.extend(
                    self.reads(phase).into_iter().rev().map(|(line, _)| (self.lines[line].phase, false)),
                );
            }
        }
        order
    }

    /// Keeps only the low word of each long integer whose readers need no more, as when it becomes the bits of an f32.
    fn truncate(&mut self, last: PhaseId) {
        use Elem::*;
        let roots = Vec::from_iter(self.ordered(last).iter().flat_map(|&it| &self.phases[it].roots).copied());
        let mut is_whole = FxHashSet::from_iter(roots.iter().copied());
        for id in self.cone(&roots).into_iter().rev() {
            let info = &mut self.nodes[id];
            // The operands whose high words cannot reach the low word of the result.
            let modular = match info.node {
                Node::Elem(Add | Sub | Mul | Neg | Not | And | Or | Xor | FromBits, _) => 0..2,
                Node::Elem(Shl, _) => 0..1,
                Node::Elem(Select, _) => 1..3,
                _ => 0..0,
            };
            if info.storage() == Storage::I64 && !modular.is_empty() && !is_whole.contains(&id) {
                info.range = Range::of(Storage::U32);
            }
            let is_needed =
                |(place, _): &(usize, Id)| info.storage() == Storage::I64 || !modular.contains(place);
            is_whole.extend(info.node.operands().into_iter().enumerate().filter(is_needed).map(|it| it.1));
        }
    }

    /// Lets the phases that need a costly node read it from a line.
    fn share(&mut self, last: PhaseId) {
        let (mut users, mut homes) = (SecondaryMap::<Id, Users>::new(), FxHashMap::default());
        for id in self.ordered(last) {
            let phase = &self.phases[id];
            phase.roots.iter().for_each(|&root| users[root].join(Users::One(id)));
            if let (Work::Fill, &[root]) = (&phase.work, &phase.roots[..]) {
                homes.entry(root).or_insert(phase.lines[0]);
            }
        }
        for id in (0..self.nodes.len()).rev().map(Id::new) {
            let (info, mut passed_on) = (self.nodes[id].clone(), users[id]);
            if passed_on == Users::Several && info.cost > MOST_REPEATED {
                self.origin = info.origin;
                let line = homes.get(&id).copied().unwrap_or_else(|| self.fill(vec![id], None)[0]);
                let phase = self.lines[line].phase;
                self.phases[phase].roots = vec![self.nodes.push(info.clone())];
                self.nodes[id] = Info { node: Node::Tap(line, Point::ZERO), cost: 0, ..info.clone() };
                passed_on = Users::One(phase);
            }
            if passed_on != Users::None {
                info.node.operands().into_iter().for_each(|operand| users[operand].join(passed_on));
            }
        }
    }
}

impl Schedule {
    pub fn of(graph: &mut Graph, last: PhaseId) -> Self {
        graph.truncate(last);
        graph.share(last);
        let order = graph.ordered(last);
        let lines = Vec::from_iter(order.iter().flat_map(|&phase| &graph.phases[phase].lines).copied());
        let (mut timings, mut shapes) = (SecondaryMap::<_, Timing>::new(), SecondaryMap::<_, Shape>::new());
        let reads = Vec::from_iter(order.iter().map(|&phase| (phase, graph.reads(phase))));

        // A row that a border rule folds back lies no further from its reader than the one that it stands for.
        for (reader, reads) in reads.iter().rev() {
            let reader = timings[*reader];
            for &(line, reach) in reads {
                let (border, timing) = (graph.lines[line].border, &mut timings[graph.lines[line].phase]);
                let columns =
                    Span { low: reader.columns.low + reach.x.low, high: reader.columns.high + reach.x.high };
                shapes[line].margins = shapes[line].margins.union(columns);
                timing.lead = timing.lead.max(reader.lead + reach.y.furthest());
                timing.is_periodic |=
                    reader.is_periodic || border == Some(Border::Wrap) && reach.y != Span::at(0);
                if border.is_none() {
                    timing.columns = timing.columns.union(columns);
                }
            }
        }
        for (reader, reads) in &reads {
            for &(line, reach) in reads {
                let ahead = timings[graph.lines[line].phase].lead - timings[*reader].lead;
                shapes[line].rows = shapes[line].rows.max(ahead + reach.y.furthest() + 1);
            }
        }
        for (number, &line) in lines.iter().enumerate() {
            let (phase, shape) = (&graph.phases[graph.lines[line].phase], &mut shapes[line]);
            (shape.number, shape.rows) = (number, shape.rows.max(1));
            shape.element_bytes = graph.lines[line].storage().bytes();
            match phase.work {
                Work::RunningSum { .. } => shape.rows = shape.rows.max(2),
                Work::Transposed { .. } => shape.rows += tile_side(graph.lines[line].storage()) - 1,
                Work::ColumnMedian { reach, .. } if line == phase.lines[1] => {
                    (shape.margins, shape.element_bytes) = (reach.x.union(Span::at(0)), 256)
                }
                Work::Median { source, .. } if line == phase.lines[1] => {
                    let range = graph.lines[source].range;
                    let groups = (range.max - range.min) / BINS_IN_A_GROUP + 1;
                    shape.margins.high = (groups * (BINS_IN_A_GROUP + 1)) as i32;
                }
                _ => {}
            }
        }
        Self { order, lines, timings, shapes }
    }

    pub fn lead(&self) -> i32 {
        self.order.iter().map(|&phase| self.timings[phase].lead).max().unwrap_or(0)
    }
}
