//! List scheduling: fills the slots of each word, and the idle lanes of each instruction.
//!
//! It keeps near the order that needs few registers. A policy says how far it may run ahead of that.

use std::collections::BTreeSet;

use ir::Origin;
use machine::GpuMachine;

use super::bundles::Bundles;
use super::code::{Code, Control, Kind, Op};
use super::order::Node;
use super::spell::{self, family, nearness};

#[derive(Clone, Copy)]
pub struct Policy {
    /// How many instructions, from the first that is left, may be chosen for a slot.
    pub window: usize,
    /// The same, for the idle lanes of one that has been chosen.
    pub merging: usize,
    /// Whether a slot stays empty if what could fill it would hold the word up.
    pub is_patient: bool,
}

#[derive(Default)]
pub struct Word {
    /// The lanes of each.
    pub instructions: Vec<Vec<Op>>,
    pub control: Option<(Control, Origin)>,
}

pub struct Schedule {
    pub words: Vec<Word>,
    pub bundles: Bundles,
    /// The words that a group is expected to issue, and the cycles that those would take it alone.
    pub issues: f64,
    pub latency: f64,
}

impl Schedule {
    pub fn of(
        code: &Code,
        blocks: &[Vec<Node>],
        bundles: Bundles,
        machine: &GpuMachine,
        policy: Policy,
    ) -> Self {
        let (mut schedule, mut repeats) =
            (Self { words: Vec::new(), bundles, issues: 0.0, latency: 0.0 }, 1.0);
        for (block, nodes) in blocks.iter().enumerate() {
            let (mut words, mut cycles) =
                BlockScheduler::new(nodes, &mut schedule.bundles, machine, policy).run();
            if let Some(&(control, origin)) = code.controls.get(block) {
                let gives_condition = |op: &Op| {
                    op.temp().is_some() && op.temp() == control.condition().and_then(|it| it.temp())
                };
                if words.last().is_none_or(|last| last.instructions.iter().flatten().any(gives_condition)) {
                    words.push(Word::default());
                    cycles += 1;
                }
                words.last_mut().expect("there is one").control = Some((control, origin));
            }
            schedule.issues += repeats * words.len() as f64;
            schedule.latency += repeats * f64::from(cycles);
            schedule.words.extend(words);
            match code.controls.get(block) {
                Some((Control::Loop, _)) => repeats *= ir::Costs::ASSUMED_ITERATIONS,
                Some((Control::Repeat, _)) => repeats /= ir::Costs::ASSUMED_ITERATIONS,
                _ => {}
            }
        }
        schedule
    }

    /// The markers that only open or close a block do not count.
    pub fn instructions(&self) -> usize {
        let acts = |word: &Word| {
            matches!(word.control, Some((Control::If { .. } | Control::Break | Control::Repeat, _)))
        };
        self.words.iter().map(|word| word.instructions.len() + usize::from(acts(word))).sum()
    }
}

struct BlockScheduler<'a> {
    nodes: &'a [Node],
    bundles: &'a mut Bundles,
    machine: &'a GpuMachine,
    policy: Policy,
    left: BTreeSet<usize>,
    /// The cycle of each that has been placed.
    placed: Vec<Option<u32>>,
    words: Vec<Word>,
}

impl<'a> BlockScheduler<'a> {
    fn new(nodes: &'a [Node], bundles: &'a mut Bundles, machine: &'a GpuMachine, policy: Policy) -> Self {
        let (left, placed) = ((0..nodes.len()).collect(), vec![None; nodes.len()]);
        Self { nodes, bundles, machine, policy, left, placed, words: Vec::new() }
    }

    /// Also gives the cycle in which the last result arrives.
    fn run(mut self) -> (Vec<Word>, u32) {
        let (slots, mut cycle, mut end) = (self.machine.slots, 0, 0);
        while !self.left.is_empty() {
            let (mut room, mut word, mut members) =
                ([slots.vector, slots.special, slots.texture], Word::default(), Vec::new());
            let mut candidates = self.candidates(self.policy.window);
            candidates.sort_by_key(|&(node, ready)| (ready.max(cycle), node));
            for (node, ready) in candidates {
                let kind = self.nodes[node].lanes[0].kind;
                let would_wait = self.policy.is_patient && !members.is_empty() && ready > cycle;
                if room[kind.slot()] == 0 || would_wait || members.contains(&node) {
                    continue;
                }
                room[kind.slot()] -= 1;
                cycle = cycle.max(ready);
                members.push(node);
                word.instructions.push(self.merged(node, &mut members, &mut cycle));
            }
            for node in members {
                self.left.remove(&node);
                self.placed[node] = Some(cycle);
                end = end.max(cycle + self.nodes[node].lanes[0].kind.latency(self.machine));
            }
            word.instructions.sort_by_key(|lanes| lanes[0].kind.slot());
            self.words.push(word);
            cycle += 1;
        }
        (self.words, end)
    }

    /// Those near the front whose predecessors are all in earlier words, and when each is ready.
    fn candidates(&self, window: usize) -> Vec<(usize, u32)> {
        let first = self.left.first().copied().unwrap_or(0);
        let ready = |node: usize| {
            self.nodes[node]
                .after
                .iter()
                .try_fold(0, |ready: u32, &(earlier, cycles)| Some(ready.max(self.placed[earlier]? + cycles)))
        };
        self.left.range(first..first + window).filter_map(|&node| Some((node, ready(node)?))).collect()
    }

    /// The lanes of an instruction, with those of any others that fit beside them. Those become members of the word.
    fn merged(&mut self, node: usize, members: &mut Vec<usize>, cycle: &mut u32) -> Vec<Op> {
        let nodes = self.nodes;
        let (mut lanes, width) =
            (nodes[node].lanes.clone(), |lanes: &[Op]| lanes.iter().map(|it| it.dests.len()).sum::<usize>());
        if lanes[0].kind != Kind::Lanes || width(&lanes) == 4 {
            return lanes;
        }
        let mut others = self.candidates(self.policy.merging);
        others.sort_by_key(|&(other, _)| std::cmp::Reverse(width(&nodes[other].lanes)));
        for (other, ready) in others {
            let more = &nodes[other].lanes;
            if members.contains(&other)
                || family(&more[0]) != family(&lanes[0])
                || width(&lanes) + width(more) > 4
            {
                continue;
            }
            let (all, mark) = (Vec::from_iter(lanes.iter().chain(more)), self.bundles.mark());
            let spelt = spell::instruction(&all, self.bundles, &nearness);
            if spelt.len() < all.len() {
                self.bundles.undo(mark);
                continue;
            }
            lanes = spelt.into_iter().map(|(_, lane)| lane).collect();
            members.push(other);
            *cycle = ready.max(*cycle);
        }
        lanes
    }
}
