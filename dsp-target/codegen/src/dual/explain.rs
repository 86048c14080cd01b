//! Says where each task runs, and why.

use backend::Note;
use backend::mir::Unit;

use super::Planner;
use super::graph::TaskGraph;
use super::switches::{Graph, MOST_EXACT, Phase, Set, members};

impl Planner<'_> {
    /// Notes on the tasks, each under the line of its loop. Their numbers go on from `first`.
    pub(super) fn explain(&self, graph: &TaskGraph, phases: &[Phase], first: usize) -> Vec<Note> {
        let schedule = Graph { tasks: &graph.tasks, switch: self.isa.switch_cycles.into() };
        let list = |tasks: Set| {
            let numbers: Vec<String> = members(tasks).map(|task| (first + task).to_string()).collect();
            format!("task{} {}", if numbers.len() > 1 { "s" } else { "" }, numbers.join(", "))
        };
        let note = |number: usize, phase: Phase| {
            let (task, piece) = (&graph.tasks[number], &graph.pieces[graph.details[number].piece]);
            let kind = if piece.is_serial { "serial" } else { "vector" };
            let indirect = members(task.needs).fold(0, |all, other| all | graph.tasks[other].needs);
            let needs = Some(task.needs & !indirect).filter(|&direct| direct != 0);
            let needs = needs.map_or(String::new(), |direct| format!(", after {}", list(direct)));
            let rivals = task.unit.map_or(0, |unit| {
                schedule.on(Some(if unit == Unit::Scalar { Unit::Vector } else { Unit::Scalar }))
            });
            let is_free = |&other: &usize| {
                (task.parted_from >> other | graph.tasks[other].parted_from >> number) & 1 == 0
            };
            let free: Set = members(rivals).filter(is_free).map(|other| 1 << other).sum();
            let verdict = match phase {
                Phase::Loose(tasks) => {
                    let fed = schedule.feed(number, tasks).map_or(String::new(), |feed| {
                        format!(", reading the strips of {} as they come", list(1 << feed.producer))
                    });
                    format!(
                        "loosely coupled beside {}{fed}; with both switches about {:.0} cycles in place of {:.0}{}",
                        list(tasks & rivals),
                        schedule.timing(tasks).cycles,
                        schedule.tight_cycles(tasks),
                        if graph.tasks.len() > MOST_EXACT { ", by a greedy search" } else { "" }
                    )
                }
                _ if graph.details[number].forked.is_some() => "it uncouples the units inside".into(),
                _ if let Some(mnemonic) = self.obstacle(piece).filter(|_| task.unit.is_none()) => {
                    format!("tightly coupled, since it needs the scalar unit too, for `{mnemonic}`")
                }
                _ if free == 0 => "tightly coupled, since no task of the other unit can run beside it".into(),
                _ => format!("tightly coupled, since a place beside {} saves less than it costs", list(free)),
            };
            let text =
                format!("{}: {kind}, about {:.0} cycles{needs}; {verdict}", list(1 << number), task.tight);
            Note { origin: piece.origin(), text }
        };
        phases.iter().flat_map(|&phase| members(phase.tasks()).map(move |task| note(task, phase))).collect()
    }
}
