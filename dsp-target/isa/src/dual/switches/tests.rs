//! The search against an enumeration of every way to give tasks to phases.

use lir::Unit;

use super::{CouplingPhase, MOST_EXACT, QueueFeed, Set, SwitchProblem, UnitTask, members};

/// A linear congruential generator.
struct Dice(u64);

impl Dice {
    fn below(&mut self, end: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % end
    }

    fn tasks(&mut self, count: usize) -> Vec<UnitTask> {
        let mut tasks: Vec<UnitTask> = Vec::new();
        for number in 0..count {
            let unit = [Some(Unit::Scalar), Some(Unit::Vector), None][self.below(5) as usize / 2];
            let tight = (1 + self.below(400)) as f64;
            let (loose, transfers) = (tight + self.below(40) as f64, self.below(tight as u64) as f64);
            let mut task = UnitTask { tight, unit, loose, transfers, ..UnitTask::default() };
            for (earlier, other) in tasks.iter().enumerate() {
                if self.below(number as u64 + 2) != 0 {
                    continue;
                }
                task.needs |= other.needs | 1 << earlier;
                if (other.unit, unit) == (Some(Unit::Vector), Some(Unit::Scalar)) && task.feed.is_none() {
                    task.feed = Some(QueueFeed {
                        producer: earlier,
                        cycles: loose.max(other.loose) + self.below(50) as f64,
                    });
                } else if other.unit == unit {
                    task.separated_from |= other.separated_from;
                } else {
                    task.separated_from |= other.needs | 1 << earlier;
                }
            }
            tasks.push(task);
        }
        tasks
    }
}

/// The cycles of some phases in turn, or `None` if they break a rule. Several tasks in a phase are loosely coupled.
fn cycles(graph: &SwitchProblem, phases: impl IntoIterator<Item = Set>) -> Option<f64> {
    let (mut done, mut total) = (0, 0.0);
    for phase in phases.into_iter().filter(|&phase| phase != 0) {
        let tasks: Vec<&UnitTask> = members(phase).map(|number| &graph.tasks[number]).collect();
        if phase & done != 0 || tasks.iter().any(|task| task.needs & !(done | phase) != 0) {
            return None;
        }
        done |= phase;
        if let [task] = tasks[..] {
            total += task.tight;
            continue;
        }
        let mut senders: Vec<usize> = tasks.iter().filter_map(|task| Some(task.feed?.producer)).collect();
        senders.retain(|&producer| phase >> producer & 1 == 1);
        let has = |unit| tasks.iter().any(|task| task.unit == unit);
        let is_legal = has(Some(Unit::Scalar))
            && has(Some(Unit::Vector))
            && !has(None)
            && tasks.iter().all(|task| task.separated_from & phase == 0)
            && senders.iter().all(|&sender| sender == senders[0]);
        total += is_legal.then(|| graph.loose_cycles(phase))?;
    }
    (done.count_ones() as usize == graph.tasks.len()).then_some(total)
}

fn chosen_cycles(graph: &SwitchProblem) -> f64 {
    cycles(graph, graph.phases().into_iter().map(CouplingPhase::tasks)).expect("the chosen phases are legal")
}

#[test]
fn a_small_graph_gets_the_best_of_all_schedules() {
    let (mut dice, mut forked) = (Dice(1), 0);
    for round in 0..240_usize {
        let count = 1 + round % 6;
        let tasks = dice.tasks(count);
        let graph = SwitchProblem { tasks: &tasks, switch: [0.0, 10.0, 60.0][dice.below(3) as usize] };
        let schedule = |mut digits: usize| {
            let mut phases = [0; 6];
            for task in 0..count {
                phases[digits % count] |= 1 << task;
                digits /= count;
            }
            cycles(&graph, phases)
        };
        let least = (0..count.pow(count as u32)).filter_map(schedule).fold(f64::INFINITY, f64::min);
        assert_eq!(chosen_cycles(&graph), least, "{tasks:?}");
        forked += usize::from(least < graph.tight_cycles((1 << count) - 1));
    }
    assert!(forked > 60, "only {forked} graphs gain by a fork");
}

#[test]
fn a_large_graph_gets_a_legal_schedule_that_beats_tight_coupling() {
    let mut dice = Dice(2);
    for count in [MOST_EXACT + 1, 20, 40, Set::BITS as usize - 1] {
        let tasks = dice.tasks(count);
        let graph = SwitchProblem { tasks: &tasks, switch: 10.0 };
        assert!(chosen_cycles(&graph) < graph.tight_cycles((1 << count) - 1), "{tasks:?}");
    }
}

#[test]
fn a_fork_must_save_more_than_its_two_switches() {
    let task =
        |unit, cycles| UnitTask { tight: cycles, unit: Some(unit), loose: cycles, ..UnitTask::default() };
    let tasks = [task(Unit::Scalar, 30.0), task(Unit::Vector, 1000.0)];
    assert_eq!(SwitchProblem { tasks: &tasks, switch: 14.0 }.phases(), [CouplingPhase::Loose(0b11)]);
    assert_eq!(
        SwitchProblem { tasks: &tasks, switch: 15.0 }.phases(),
        [CouplingPhase::Tight(0), CouplingPhase::Tight(1)]
    );
}

#[test]
fn a_fed_task_ends_no_sooner_than_its_feed_allows() {
    let task =
        |unit, cycles| UnitTask { tight: cycles, unit: Some(unit), loose: cycles, ..UnitTask::default() };
    let feed = Some(QueueFeed { producer: 1, cycles: 550.0 });
    let fed = UnitTask { needs: 0b10, feed, ..task(Unit::Scalar, 400.0) };
    let tasks = [task(Unit::Vector, 100.0), task(Unit::Vector, 500.0), fed, task(Unit::Scalar, 7.0)];
    assert_eq!(
        SwitchProblem { tasks: &tasks, switch: 10.0 }.loose_cycles(0b1111),
        100.0 + 550.0 + 7.0 + 20.0
    );
}
