//! Builds the task graph: the data dependences of each piece, where it can run, and what that costs.

use codegen::mir::{Node, Unit};
use rustc_hash::FxHashMap;

use super::pieces::Piece;
use super::strips::FillPattern;
use super::switches::{QueueFeed, Set, SwitchProblem, UnitTask, members};
use super::uses::Location;
use super::vector_stream::Thrift;
use super::{Planned, Uncoupling};

/// A safety margin: the VU's stream is assumed this much slower than predicted, so that no fork depends on noise.
const CAUTION: f64 = 0.02;

#[derive(Default)]
pub struct TaskGraph {
    pub pieces: Vec<Piece>,
    /// For each piece, the earlier ones that it must follow.
    pub follows: Vec<Vec<usize>>,
    /// For each piece, all the tasks that must end before it does.
    pub needs: Vec<Set>,
    /// For each piece, the tasks whose strips it can read as they are produced, directly or through glue.
    fed_by: Vec<Set>,
    pub tasks: Vec<UnitTask>,
    /// The rest of what is known of each task.
    pub details: Vec<Detail>,
    /// The cycles of one change of mode.
    switch: f64,
}

pub struct Detail {
    pub piece: usize,
    /// A faster form for tightly coupled mode, with forks inside the task.
    pub inside: Planned,
    pub strips: Option<FillPattern>,
    pub thrift: Thrift,
    /// Why the VU cannot run it.
    pub obstacle: Option<String>,
}

/// The latest piece that wrote a place, and those that have read it since.
#[derive(Default)]
struct History {
    writer: Option<usize>,
    readers: Vec<usize>,
}

fn dependences(pieces: &[Piece]) -> Vec<Vec<usize>> {
    let mut histories: FxHashMap<Location, History> = FxHashMap::default();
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
    pub fn schedule(&self) -> SwitchProblem<'_> {
        SwitchProblem { tasks: &self.tasks, switch: self.switch }
    }

    pub fn task_at(&self, piece: usize) -> Option<usize> {
        self.details.binary_search_by_key(&piece, |detail| detail.piece).ok()
    }

    pub fn piece_of(&self, task: usize) -> &Piece {
        &self.pieces[self.details[task].piece]
    }

    /// The task of a piece, or none for glue.
    fn own(&self, piece: usize) -> Set {
        self.task_at(piece).map_or(0, |task| 1 << task)
    }

    /// The tasks of the other kind that the data dependences may allow to run beside a task.
    pub fn partners(&self, task: usize) -> Set {
        let awaited = |task: usize| self.tasks[task].needs & !self.fed_by[self.details[task].piece];
        let is_partner = |&other: &usize| {
            self.piece_of(task).is_serial != self.piece_of(other).is_serial
                && (awaited(task) >> other | awaited(other) >> task) & 1 == 0
        };
        (0..self.tasks.len()).filter(is_partner).map(|other| 1 << other).sum()
    }

    /// A piece's nodes, after those of the glue through which it reads strips.
    fn with_fed_glue(&self, piece: usize) -> Vec<Node> {
        let mut marked = vec![false; piece + 1];
        marked[piece] = true;
        let passed_over: Vec<bool> =
            (0..piece).map(|other| self.own(other) != 0 || self.fed_by[other] == 0).collect();
        self.close(&mut marked, &passed_over);
        (0..=piece)
            .filter(|&index| marked[index])
            .flat_map(|index| self.pieces[index].nodes.clone())
            .collect()
    }

    /// Marks everything that the marked pieces depend on, except what is `passed_over`.
    pub fn close(&self, marked: &mut [bool], passed_over: &[bool]) {
        for index in (0..marked.len()).rev() {
            if marked[index] {
                self.follows[index].iter().for_each(|&other| marked[other] = !passed_over[other]);
            }
        }
    }
}

impl Uncoupling<'_> {
    /// The pieces must hold no more tasks than fit a [`Set`]. `insides` has the plan for the inside of each task.
    pub(super) fn task_graph(&mut self, pieces: Vec<Piece>, insides: Vec<Planned>) -> TaskGraph {
        let (follows, mut insides) = (dependences(&pieces), insides.into_iter());
        let switch = self.isa.stream_sync.switch_cycles.into();
        let mut graph = TaskGraph { pieces, follows, switch, ..TaskGraph::default() };
        for index in 0..graph.pieces.len() {
            let (piece, earlier) = (&graph.pieces[index], graph.follows[index].iter());
            let needs = earlier.clone().fold(0, |all, &other| all | graph.needs[other] | graph.own(other));
            let fed_by = earlier.fold(0, |all, &other| match graph.task_at(other) {
                Some(task) => all | Set::from(self.is_fed(&graph, index, task)) << task,
                None => all | graph.fed_by[other],
            });
            graph.needs.push(needs);
            graph.fed_by.push(if piece.is_serial { fed_by } else { 0 });
            if piece.is_task() {
                let strips = self.strips(&piece.nodes).filter(|_| !piece.is_serial);
                let inside = insides.next().unwrap_or_default();
                graph.details.push(Detail {
                    piece: index,
                    inside,
                    strips,
                    thrift: Thrift::Cycles,
                    obstacle: None,
                });
                graph.tasks.push(UnitTask { needs, ..UnitTask::default() });
            }
        }
        for task in 0..graph.tasks.len() {
            if graph.partners(task) != 0 && self.has_time() {
                self.estimate(&mut graph, task);
            }
        }
        if graph.tasks.iter().any(|task| task.unit.is_some()) {
            self.find_separations(&mut graph);
        }
        graph
    }

    fn is_fed(&self, graph: &TaskGraph, piece: usize, producer: usize) -> bool {
        let strips = graph.details[producer].strips.as_ref();
        strips.is_some_and(|strips| self.can_follow(&graph.pieces[piece], graph.piece_of(producer), strips))
    }

    /// Gives a task its unit and its costs.
    fn estimate(&mut self, graph: &mut TaskGraph, number: usize) -> Option<()> {
        let Detail { piece: index, ref inside, .. } = graph.details[number];
        let Piece { nodes, is_serial, .. } = &graph.pieces[index];
        let plain = self.cost(nodes, nodes).ok()?;
        let tight = inside.nodes.as_ref().map_or(Some(plain.cycles), |forked| {
            self.cost(nodes, forked).ok().map(|prediction| prediction.cycles)
        })?;
        let mut task = graph.tasks[number].clone();
        (task.tight, task.loose, task.transfers) =
            (tight as f64, plain.cycles as f64, plain.transfer_cycles as f64);
        if *is_serial {
            (task.unit, task.feed) = (Some(Unit::Scalar), self.feed(graph, index));
        } else {
            let mut attempt =
                |thrift| self.loose_cycles(nodes, Vec::new(), nodes, thrift).map(|cycles| (cycles, thrift));
            match attempt(Thrift::Cycles).or_else(|_| attempt(Thrift::AddressRegisters)) {
                Ok((cycles, thrift)) => {
                    graph.details[number].thrift = thrift;
                    (task.unit, task.loose) = (Some(Unit::Vector), cycles.max(task.loose) * (1.0 + CAUTION))
                }
                Err(obstacle) => graph.details[number].obstacle = Some(obstacle),
            }
        }
        graph.tasks[number] = task;
        Some(())
    }

    /// How long two streams that do the work of `original` take, without the switches.
    fn loose_cycles(
        &mut self,
        original: &[Node],
        scalar: Vec<Node>,
        vector: &[Node],
        thrift: Thrift,
    ) -> Result<f64, String> {
        let fork = self
            .fork(scalar, vector, thrift)
            .map_err(|mnemonic| format!("cannot do the work of `{mnemonic}`"))?;
        let prediction = self.cost(original, &fork).map_err(|error| format!("is too small: {error}"))?;
        Ok(prediction.cycles as f64 - 2.0 * f64::from(self.isa.stream_sync.switch_cycles))
    }

    /// The latest task whose strips a serial piece can read as they are produced.
    fn feed(&mut self, graph: &TaskGraph, piece: usize) -> Option<QueueFeed> {
        let producer = members(graph.fed_by[piece] & graph.schedule().on(Some(Unit::Vector))).last()?;
        let (pass, strips) = (&graph.piece_of(producer).nodes, graph.details[producer].strips.as_ref()?);
        let reader = graph.with_fed_glue(piece);
        let (original, vector) = ([&pass[..], &reader].concat(), self.with_signals(pass, strips));
        let scalar = self.with_waits(reader, strips);
        Some(QueueFeed {
            producer,
            cycles: self.loose_cycles(&original, scalar, &vector, graph.details[producer].thrift).ok()?,
        })
    }

    /// Finds the tasks whose results each task cannot get without a switch.
    fn find_separations(&self, graph: &mut TaskGraph) {
        for unit in [Unit::Scalar, Unit::Vector] {
            // For each piece, the tasks from which a path leads to it that the unit's stream cannot hold.
            let mut cut_off: Vec<Set> = Vec::new();
            for index in 0..graph.pieces.len() {
                let task = graph.task_at(index);
                let can_run = match task {
                    Some(task) => graph.tasks[task].unit == Some(unit),
                    None => graph.needs[index] == 0 || self.can_run(unit, &graph.pieces[index]),
                };
                let is_streamed = |other| {
                    unit == Unit::Scalar
                        && graph.task_at(other).is_some_and(|from| self.is_fed(graph, index, from))
                };
                let others = graph.follows[index].iter().filter(|&&other| !is_streamed(other));
                let mut separated = others.fold(0, |all, &other| all | cut_off[other]);
                if let Some(task) = task.filter(|_| can_run).map(|task| &mut graph.tasks[task]) {
                    separated |= graph.fed_by[index] & !task.feed.map_or(0, |feed| 1 << feed.producer);
                    task.separated_from = separated;
                }
                cut_off.push(if can_run { separated } else { graph.needs[index] | graph.own(index) });
            }
        }
    }
}
