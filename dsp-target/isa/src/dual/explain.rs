//! Writes the notes that say where each task runs, and why.

use ir::Note;

use super::graph::TaskGraph;
use super::switches::{CouplingPhase, MOST_EXACT, Set, members};

/// How the tasks of a graph are numbered. Those inside task 2 are 2.1, 2.2 and so on.
#[derive(Clone, Default)]
pub struct Numbering {
    prefix: String,
    /// How many tasks of the same level come before the graph's.
    pub earlier: usize,
}

impl Numbering {
    fn name(&self, task: usize) -> String {
        format!("{}{}", self.prefix, self.earlier + task + 1)
    }

    pub fn inside(&self, task: usize) -> Self {
        Self { prefix: self.name(task) + ".", earlier: 0 }
    }

    fn list(&self, tasks: Set) -> String {
        let names: Vec<String> = members(tasks).map(|task| self.name(task)).collect();
        format!("task{} {}", if names.len() > 1 { "s" } else { "" }, names.join(", "))
    }
}

impl TaskGraph {
    /// Notes on the tasks, each under the line of its loop.
    pub fn explain(&self, phases: &[CouplingPhase], numbering: &Numbering) -> Vec<Note> {
        let mut notes = Vec::new();
        for (number, phase) in
            phases.iter().flat_map(|&phase| members(phase.tasks()).map(move |task| (task, phase)))
        {
            let (task, piece) = (&self.tasks[number], self.piece_of(number));
            let mut text =
                numbering.list(1 << number) + if piece.is_serial { ": serial" } else { ": vector" };
            if task.tight > 0.0 {
                text += &format!(", about {:.0} cycles", task.tight);
            }
            let indirect = members(task.needs).fold(0, |all, other| all | self.tasks[other].needs);
            if task.needs != 0 {
                text += &format!(", after {}", numbering.list(task.needs & !indirect));
            }
            text += &format!("; {}", self.verdict(number, phase, numbering));
            notes.push(Note { origin: piece.origin(), text });
            if phase == CouplingPhase::Tight(number) {
                notes.extend_from_slice(&self.details[number].inside.notes);
            }
        }
        notes
    }

    fn verdict(&self, number: usize, phase: CouplingPhase, numbering: &Numbering) -> String {
        let (schedule, detail, partners) = (self.schedule(), &self.details[number], self.partners(number));
        match (phase, &detail.obstacle) {
            (CouplingPhase::Loose(tasks), _) => {
                let fed = schedule.feed(number, tasks).map_or(String::new(), |feed| {
                    format!(", reading the strips of {} as they come", numbering.list(1 << feed.producer))
                });
                format!(
                    "loosely coupled beside {}{fed}; with both switches about {:.0} cycles in place of {:.0}{}",
                    numbering.list(tasks & !schedule.on(self.tasks[number].unit)),
                    schedule.loose_cycles(tasks),
                    schedule.tight_cycles(tasks),
                    if self.tasks.len() > MOST_EXACT { ", by a greedy search" } else { "" }
                )
            }
            _ if detail.inside.nodes.is_some() => "it uncouples the units inside".into(),
            (_, Some(obstacle)) => format!("tightly coupled, since the vector unit alone {obstacle}"),
            _ if partners & !schedule.on(None) == 0 => {
                "tightly coupled, since no task of the other unit can run beside it".into()
            }
            _ => format!("tightly coupled, since a place beside {} would not pay", numbering.list(partners)),
        }
    }
}
