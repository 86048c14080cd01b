//! The task graph of some pieces: what each needs by the flow of data, where it can run, and what that costs.

use backend::mir::{Node, Unit};
use rustc_hash::FxHashMap;

use super::Planner;
use super::pieces::Piece;
use super::strips::Strips;
use super::switches::{Feed, Set, Task};
use super::uses::Place;
use super::vector_stream::translate;

/// The VU's stream is taken to be this much slower than predicted, so that no fork rests on the model's error.
const CAUTION: f64 = 0.02;

pub struct TaskGraph {
    pub pieces: Vec<Piece>,
    /// For each piece, the earlier ones that it must follow.
    pub follows: Vec<Vec<usize>>,
    /// For each piece, all the tasks that must end before it starts.
    pub needs: Vec<Set>,
    pub tasks: Vec<Task>,
    /// The rest of what is known of each task.
    pub details: Vec<Detail>,
}

pub struct Detail {
    pub piece: usize,
    /// A faster form of it for tightly coupled mode, with forks of its own.
    pub forked: Option<Vec<Node>>,
    /// How its producer's results arrive, if it has a feed.
    pub strips: Option<Strips>,
}

/// The latest piece that wrote a place, and those that have read it since.
#[derive(Default)]
struct History {
    writer: Option<usize>,
    readers: Vec<usize>,
}

fn dependences(pieces: &[Piece]) -> Vec<Vec<usize>> {
    let mut histories: FxHashMap<Place, History> = FxHashMap::default();
    let earlier_ones = |(index, Piece { uses, .. }): (usize, &Piece)| {
        let mut earlier = Vec::new();
        for &place in &uses.reads {
            let history = histories.entry(place).or_default();
            earlier.extend(history.writer);
            history.readers.push(index);
        }
        for &place in &uses.writes {
            let old = histories.insert(place, History { writer: Some(index), readers: Vec::new() });
            earlier.extend(old.into_iter().flat_map(|old| old.readers.into_iter().chain(old.writer)));
        }
        earlier.retain(|&other| other != index);
        earlier.sort_unstable();
        earlier.dedup();
        earlier
    };
    pieces.iter().enumerate().map(earlier_ones).collect()
}

impl TaskGraph {
    /// A task's nodes, after the single operations that make its constants.
    fn with_constants(&self, piece: usize, nodes: &[Node]) -> Vec<Node> {
        let is_constant = |&index: &usize| {
            let Piece { nodes, uses, .. } = &self.pieces[index];
            matches!(nodes[..], [Node::Op(_)])
                && self.needs[index] == 0
                && uses.all().all(|place| matches!(place, Place::Reg(_)))
        };
        let (mut found, mut pending) = (std::collections::BTreeSet::new(), vec![piece]);
        while let Some(index) = pending.pop() {
            pending.extend(
                self.follows[index].iter().copied().filter(is_constant).filter(|&other| found.insert(other)),
            );
        }
        found.into_iter().flat_map(|index| &self.pieces[index].nodes).chain(nodes).cloned().collect()
    }

    pub fn task_at(&self, piece: usize) -> Option<usize> {
        self.details.binary_search_by_key(&piece, |detail| detail.piece).ok()
    }
}

impl Planner<'_> {
    /// The pieces hold at most as many tasks as a [`Set`] does. `forked` has each task's faster form.
    pub(super) fn task_graph(&mut self, pieces: Vec<Piece>, mut forked: Vec<Option<Vec<Node>>>) -> TaskGraph {
        let follows = dependences(&pieces);
        let mut graph =
            TaskGraph { pieces, follows, needs: Vec::new(), tasks: Vec::new(), details: Vec::new() };
        // For each piece and each unit, the tasks from which no path leads past the piece within that unit's stream.
        let mut cut_off: Vec<[Set; 2]> = Vec::new();
        for (index, forked) in forked.iter_mut().enumerate() {
            let bit = |graph: &TaskGraph, piece| graph.task_at(piece).map_or(0, |task| 1 << task);
            let needs = graph.follows[index]
                .iter()
                .fold(0, |all, &other| all | graph.needs[other] | bit(&graph, other));
            graph.needs.push(needs);
            if graph.pieces[index].is_task() {
                self.add_task(&mut graph, index, forked.take());
            }
            let task = graph.task_at(index);
            let producer =
                task.and_then(|task| graph.tasks[task].feed).map(|feed| graph.details[feed.producer].piece);
            let blocked = [Unit::Scalar, Unit::Vector].map(|unit| {
                let can_run = match task {
                    Some(task) => graph.tasks[task].unit == Some(unit),
                    None => needs == 0 || self.can_run(unit, &graph.pieces[index]),
                };
                let others = graph.follows[index].iter().filter(|&&other| Some(other) != producer);
                let inherited = others.fold(0, |all, &other| all | cut_off[other][unit as usize]);
                if can_run { inherited } else { needs | bit(&graph, index) }
            });
            if let Some(task) = task {
                graph.tasks[task].parted_from =
                    graph.tasks[task].unit.map_or(0, |unit| blocked[unit as usize]);
            }
            cut_off.push(blocked);
        }
        graph
    }

    fn add_task(&mut self, graph: &mut TaskGraph, index: usize, forked: Option<Vec<Node>>) {
        let piece = &graph.pieces[index];
        let nodes = graph.with_constants(index, &piece.nodes);
        let plain = self.cost(&nodes);
        let tight =
            forked.as_ref().map_or(plain, |forked| self.cost(&graph.with_constants(index, forked))).cycles;
        let (needs, transfers) = (graph.needs[index], plain.transfers);
        let mut task =
            Task { tight, unit: None, loose: plain.cycles, transfers, needs, parted_from: 0, feed: None };
        let mut strips = None;
        if piece.is_serial {
            task.unit = Some(Unit::Scalar);
            (task.feed, strips) = self.feed(graph, index, &nodes).unzip();
        } else if self.obstacle(piece).is_none() {
            // Constants that the VU cannot make are made before the fork.
            let streams = [&nodes, &piece.nodes].into_iter();
            let mut streams = streams
                .map(|nodes| translate(self.isa, &self.function.regs, &self.mentions, nodes, piece.origin()));
            if let Some(stream) = streams.find_map(Result::ok) {
                self.add_registers(stream.added);
                task.unit = Some(Unit::Vector);
                task.loose = self.cost(&stream.nodes).cycles.max(plain.cycles) * (1.0 + CAUTION);
            }
        }
        graph.tasks.push(task);
        graph.details.push(Detail { piece: index, forked, strips });
    }

    /// The latest vector task whose strips a serial piece can read as they come. `nodes` are its own, with constants.
    fn feed(&self, graph: &TaskGraph, index: usize, nodes: &[Node]) -> Option<(Feed, Strips)> {
        graph.follows[index].iter().rev().find_map(|&other| {
            let producer =
                graph.task_at(other).filter(|&task| graph.tasks[task].unit == Some(Unit::Vector))?;
            let (from, to) = (&graph.pieces[other], &graph.pieces[index]);
            let shared = |place| match place {
                Place::Object(object) if !to.uses.writes.contains(&place) => Some(object),
                _ => None,
            };
            let objects: Vec<_> = to.uses.conflicts(&from.uses).map(shared).collect::<Option<_>>()?;
            let strips = self.strips(&graph.with_constants(other, &from.nodes), &objects)?;
            let share = |count: u32| f64::from(count) / f64::from(strips.count);
            let feed =
                Feed { producer, lead: share(self.strips_needed_first(nodes, &strips)?), lag: share(1) };
            Some((feed, strips))
        })
    }
}
