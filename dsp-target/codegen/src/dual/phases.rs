//! Writes a task graph out phase by phase, with the glue where the tasks need it.

use backend::mir::{Address, Fork, Node, Op, Operand, Unit};

use super::Planner;
use super::graph::TaskGraph;
use super::switches::{Graph, Phase, Set, members};
use super::uses::{Place, Uses};
use super::vector_stream::translate;
use crate::isa::SCALARS;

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

    /// Marks what the marked pieces must follow, as far as it is still to be placed.
    fn close(&self, marked: &mut [bool], placed: &[bool]) {
        for index in (0..marked.len()).rev() {
            if marked[index] {
                self.follows[index].iter().for_each(|&other| marked[other] = !placed[other]);
            }
        }
    }
}

impl Planner<'_> {
    pub(super) fn write_out(&mut self, graph: &TaskGraph, phases: &[Phase]) -> Option<Vec<Node>> {
        let (count, users) = (graph.pieces.len(), graph.users());
        let (mut nodes, mut placed, mut done) = (Vec::new(), vec![false; count], 0);
        for phase in phases.iter().copied().map(Some).chain([None]) {
            let tasks = phase.map_or(0, Phase::tasks);
            // Glue comes as late as it can, but that which takes a task's results as soon as it can.
            let is_due = |index: usize| match graph.task_at(index) {
                Some(task) => tasks >> task & 1 == 1,
                None => phase.is_none() || (graph.needs[index] != 0 && graph.needs[index] & !done == 0),
            };
            let mut due: Vec<bool> = (0..count).map(|index| !placed[index] && is_due(index)).collect();
            graph.close(&mut due, &placed);
            let due: Vec<usize> = (0..count).filter(|&index| due[index]).collect();
            if let Some(Phase::Loose(tasks)) = phase {
                self.fork(graph, tasks, &due, &users, &mut nodes)?;
            } else {
                for &index in &due {
                    let forked = graph.task_at(index).and_then(|task| graph.details[task].forked.as_ref());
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
                members(users[index]).all(is_own)
                    && !is_needed_before[index]
                    && self.can_run(unit, &graph.pieces[index])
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

    fn fork(
        &mut self,
        graph: &TaskGraph,
        phase: Set,
        due: &[usize],
        users: &[Set],
        output: &mut Vec<Node>,
    ) -> Option<()> {
        let schedule = Graph { tasks: &graph.tasks, switch: self.isa.switch_cycles.into() };
        let origin = graph.pieces[graph.details[members(phase).next()?].piece].origin();
        let (units, arrived) = (self.streams(graph, phase, due, users), self.function.regs.push(SCALARS));
        let feeds = || {
            members(phase).filter_map(|task| {
                Some((task, schedule.feed(task, phase)?.producer, graph.details[task].strips.as_ref()?))
            })
        };
        let mut scalar: Vec<Node> = feeds()
            .take(1)
            .map(|_| Node::Op(self.isa.op("mov", &[arrived], &[Operand::Int(0)], origin)))
            .collect();
        let mut vector = Vec::new();
        for &index in due {
            let (mut nodes, task) = (graph.pieces[index].nodes.clone(), graph.task_at(index));
            if let Some((.., strips)) = feeds().find(|&(consumer, ..)| Some(consumer) == task) {
                self.add_waits(&mut nodes, strips, arrived);
            } else if let Some((.., strips)) = feeds().find(|&(_, producer, _)| Some(producer) == task) {
                self.add_signals(&mut nodes, strips);
            }
            match units[index] {
                None => output.extend(nodes),
                Some(Unit::Scalar) => scalar.extend(nodes),
                Some(_) => vector.extend(nodes),
            }
        }
        let marks = self.marks(&scalar, &vector, origin);
        let stream = translate(self.isa, &self.function.regs, &self.mentions, &vector, origin).ok()?;
        self.add_registers(stream.added);
        let fork = Fork { scalar, vector: stream.nodes, waiting: schedule.timing(phase).waiting, origin };
        output.extend([stream.before, marks.clone(), vec![Node::Fork(fork)], marks, stream.after].concat());
        Some(())
    }

    /// Marks that keep the objects apart in the memories that both streams reach. The streams lie one after the
    /// other in the text, but run at once.
    fn marks(&self, scalar: &[Node], vector: &[Node], origin: ir::Origin) -> Vec<Node> {
        let objects = |nodes: &[Node], own: Unit| -> Vec<_> {
            let foreign = |place| match place {
                Place::Object(object) if self.function.objects[object].unit != own => Some(object),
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
