//! Emits a task graph phase by phase, with the glue where the tasks need it.

use codegen::mir::{Address, Fork, Node, Op, Unit};

use super::Uncoupling;
use super::graph::TaskGraph;
use super::switches::{CouplingPhase, Set, members};
use super::uses::{Location, Uses};
use super::vector_stream::{Obstacle, Thrift};

impl TaskGraph {
    /// For each piece, the tasks that read it with nothing but glue between.
    fn users(&self) -> Vec<Set> {
        let mut users = vec![0; self.pieces.len()];
        for (index, earlier) in self.follows.iter().enumerate().rev() {
            let own = self.task_at(index).map_or(users[index], |task| 1 << task);
            earlier.iter().for_each(|&other| users[other] |= own);
        }
        users
    }
}

impl Uncoupling<'_> {
    pub(super) fn emit_phases(&mut self, graph: &TaskGraph, phases: &[CouplingPhase]) -> Option<Vec<Node>> {
        let (count, users) = (graph.pieces.len(), graph.users());
        let (mut nodes, mut placed, mut done) = (Vec::new(), vec![false; count], 0);
        for phase in phases.iter().copied().map(Some).chain([None]) {
            let tasks = phase.map_or(0, CouplingPhase::tasks);
            // Glue is placed as late as possible, except glue that reads a task's results, which is placed early.
            let is_due = |index: usize| match graph.task_at(index) {
                Some(task) => tasks >> task & 1 == 1,
                None => phase.is_none() || (graph.needs[index] != 0 && graph.needs[index] & !done == 0),
            };
            let mut due: Vec<bool> = (0..count).map(|index| !placed[index] && is_due(index)).collect();
            graph.close(&mut due, &placed);
            let due: Vec<usize> = (0..count).filter(|&index| due[index]).collect();
            if let Some(CouplingPhase::Loose(tasks)) = phase {
                nodes.extend(self.loose_phase(graph, tasks, &due, &users)?);
            } else {
                for &index in &due {
                    let forked =
                        graph.task_at(index).and_then(|task| graph.details[task].inside.nodes.as_ref());
                    nodes.extend_from_slice(forked.unwrap_or(&graph.pieces[index].nodes));
                }
            }
            due.iter().for_each(|&index| placed[index] = true);
            done |= tasks;
        }
        Some(nodes)
    }

    /// The stream that each of the `due` pieces goes to. The others come before the fork.
    fn streams(&self, graph: &TaskGraph, phase: Set, due: &[usize], users: &[Set]) -> Vec<Option<Unit>> {
        let mut units = vec![None; graph.pieces.len()];
        let mut is_needed_before = vec![false; graph.pieces.len()];
        for &index in due.iter().rev() {
            let first_user = members(users[index] & phase).next().and_then(|task| graph.tasks[task].unit);
            let has_to_itself = |&unit: &Unit| {
                let is_own = |task: usize| phase >> task & 1 == 1 && graph.tasks[task].unit == Some(unit);
                // The SU computes scalars faster than the VU can.
                let piece = &graph.pieces[index];
                members(users[index]).all(is_own)
                    && !is_needed_before[index]
                    && piece.is_serial == (unit == Unit::Scalar)
                    && self.can_run(unit, piece)
            };
            units[index] = match graph.task_at(index) {
                Some(task) => graph.tasks[task].unit,
                None if graph.needs[index] & phase != 0 => first_user,
                None => first_user.filter(has_to_itself),
            };
            if units[index].is_none() {
                graph.follows[index].iter().for_each(|&other| is_needed_before[other] = true);
            }
        }
        units
    }

    fn loose_phase(
        &mut self,
        graph: &TaskGraph,
        phase: Set,
        due: &[usize],
        users: &[Set],
    ) -> Option<Vec<Node>> {
        let units = self.streams(graph, phase, due, users);
        let feed = members(phase).find_map(|task| graph.schedule().feed(task, phase));
        let producer = feed.map(|feed| &graph.details[feed.producer]);
        let strips = producer.and_then(|producer| producer.strips.as_ref());
        let [mut before, mut scalar, mut vector] = [Vec::new(), Vec::new(), Vec::new()];
        for &index in due {
            let nodes = &graph.pieces[index].nodes;
            match (units[index], strips.filter(|_| producer.is_some_and(|producer| producer.piece == index)))
            {
                (None, _) => before.extend_from_slice(nodes),
                (Some(Unit::Scalar), _) => scalar.extend_from_slice(nodes),
                (_, Some(strips)) => vector.extend(self.with_signals(nodes, strips)),
                _ => vector.extend_from_slice(nodes),
            }
        }
        if let Some(strips) = strips {
            scalar = self.with_waits(scalar, strips);
        }
        let thrift = members(phase).map(|task| graph.details[task].thrift).max()?;
        before.extend(self.fork(scalar, &vector, thrift).ok()?);
        Some(before)
    }

    /// Runs serial code on the SU, beside tightly coupled code that is rewritten for the VU.
    pub(super) fn fork(
        &mut self,
        scalar: Vec<Node>,
        vector: &[Node],
        thrift: Thrift,
    ) -> Result<Vec<Node>, Obstacle> {
        let (stream, origin) = (self.translate(vector, thrift)?, vector[0].origin());
        let marks = self.marks(&scalar, vector, origin);
        stream.added.into_iter().for_each(|file| _ = self.function.regs.push(file));
        let fork = Node::Fork(Fork { scalar, vector: stream.nodes, origin });
        Ok([stream.before, marks.clone(), vec![fork], marks, stream.after].concat())
    }

    /// Keep-alive marks that stop the two streams' objects from sharing memory. The streams follow each other in the
    /// text, but run at the same time.
    fn marks(&self, scalar: &[Node], vector: &[Node], origin: ir::Origin) -> Vec<Node> {
        let objects = |nodes: &[Node], own: Unit| -> Vec<_> {
            let foreign = |place| match place {
                Location::Object(object) if self.function.objects[object].unit != own => Some(object),
                _ => None,
            };
            Uses::of(self.isa, &self.function, nodes).all().filter_map(foreign).collect()
        };
        let mut shared = [objects(scalar, Unit::Scalar), objects(vector, Unit::Vector)].concat();
        shared.sort_unstable();
        shared.dedup();
        let mark = |object| {
            let address = Some(Address { object, base: None, offset: 0 });
            Node::Op(Op { address, ..self.isa.op("nop:keep", &[], &[], origin) })
        };
        shared.into_iter().map(mark).collect()
    }
}
