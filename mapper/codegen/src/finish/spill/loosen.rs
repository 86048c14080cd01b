//! Trades waits for spills, in blocks whose registers are too few to cover their latencies.

use crate::finish::lives::Lives;
use crate::finish::pipeline::of_resources;
use crate::finish::program::Program;
use crate::finish::schedule::{Direction, Graph, Pressure, Run, Usage, dependences, priorities};
use crate::target::{Effect, FileInfo, Spill, Tables};

/// A shorter block has too little to reorder.
const FEWEST_OPERATIONS: usize = 24;
/// No remedy is tried for less than one cycle in this many.
const LEAST_WASTE: u64 = 16;

pub struct Remedy {
    /// The round of [`priorities`] by which a block is put in the order that more registers would allow.
    round: Option<u32>,
    /// How many more registers the spiller leaves to the scheduler.
    pub headroom: i32,
}

/// The one that most often helps comes first.
pub const REMEDIES: [Remedy; 3] = [
    Remedy { round: Some(1), headroom: 1 },
    Remedy { round: Some(0), headroom: 1 },
    Remedy { round: None, headroom: 2 },
];

impl Remedy {
    /// `program` in a looser order, if its `scheduled` form, which takes `cycles`, waits much for registers.
    pub fn apply<'t>(&self, program: &Program<'t>, scheduled: &Program, cycles: u64) -> Option<Program<'t>> {
        let is_open = |&index: &usize| {
            !program.blocks[index].is_scheduled() && program.blocks[index].ops.len() >= FEWEST_OPERATIONS
        };
        let waste = |&index: &usize| {
            let block = &scheduled.blocks[index];
            let length = block.issues.last().map_or(0, |issue| issue.cycle + 1);
            let idle = length.saturating_sub(of_resources(program.tables, block.ops.iter()).cycles);
            let matters = u64::from(idle) * LEAST_WASTE > length.into();
            if matters { program.frequency(index).saturating_mul(idle.into()) } else { 0 }
        };
        let is_worth_it =
            |blocks: &[usize]| blocks.iter().map(waste).fold(0, u64::saturating_add) > cycles / LEAST_WASTE;
        let mut blocks: Vec<usize> =
            (0..program.blocks.len()).filter(is_open).filter(|index| waste(index) > 0).collect();
        let lives = is_worth_it(&blocks).then(|| Lives::new(program))?;
        blocks.retain(|&index| {
            let usage = Usage::of_block(program, &lives, index);
            can_be_loosened(program.tables, &usage, program.blocks[index].ops.len())
        });
        let mut looser = is_worth_it(&blocks).then(|| program.clone())?;
        if let Some(round) = self.round {
            blocks.into_iter().for_each(|index| reorder(&mut looser, &lives, index, round));
        }
        Some(looser)
    }
}

/// Whether a block is long enough, and near enough to the end of its registers, for spills to shorten it.
pub fn can_be_loosened(tables: &Tables, usage: &Usage, operations: usize) -> bool {
    let mut files = tables.files.values().zip(usage.peaks());
    operations >= FEWEST_OPERATIONS
        && files.any(|(file, peak)| spills_to_memory(file) && 4 * peak as u64 > 3 * file.registers.size)
}

fn spills_to_memory(file: &FileInfo) -> bool {
    matches!(file.spill, Spill::Memory { .. })
}

/// Puts a block in the order of its schedule on a machine with as many registers again.
fn reorder(program: &mut Program, lives: &Lives, index: usize, round: u32) {
    let ops = &program.blocks[index].ops;
    let usage = Usage::of_block(program, lives, index);
    let limits = program.tables.files.values().zip(usage.peaks()).map(|(file, peak)| {
        let size = file.registers.size as i32;
        if spills_to_memory(file) { size.max(peak) + size } else { size }
    });
    let graph = Graph::new(program.tables, ops, &dependences(program, ops));
    let order = priorities(&graph.longest_paths(Direction::Backward), round);
    let pressure = Pressure::within(&usage, limits);
    let Some(issues) = (Run { pressure: Some(&pressure), ..Run::new(&graph, &order) }).schedule() else {
        return;
    };
    let mut times: Vec<u32> = issues.iter().map(|issue| issue.cycle).collect();
    for (node, op) in ops.iter().enumerate().rev() {
        let first_use =
            graph.after(node, Direction::Forward).iter().map(|&(next, _)| times[next as usize]).min();
        let frees_nothing = op.reads().all(|reg| !lives.of[reg].is_local());
        match (program.tables.effect(op), first_use) {
            (Effect::Control, _) => times[node] = u32::MAX,
            // It was early only because a slot was free, and would push out a value that must be saved.
            (Effect::Load { .. } | Effect::Copy, Some(time)) if frees_nothing => times[node] = time,
            _ => {}
        }
    }
    let mut timed: Vec<_> = times.into_iter().zip(std::mem::take(&mut program.blocks[index].ops)).collect();
    timed.sort_by_key(|&(time, _)| time);
    program.blocks[index].ops = timed.into_iter().map(|(_, op)| op).collect();
}
