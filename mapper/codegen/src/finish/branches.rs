//! Removes the jumps that cost more than they save.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

use super::lives::Lives;
use super::program::{Block, Program};
use crate::mir::{Guard, Op, Unit};
use crate::target::Effect;

/// Returns whether anything changed.
pub fn simplify(program: &mut Program) -> bool {
    let lives = Lives::new(program);
    let mut arrivals: SecondaryMap<_, u32> = SecondaryMap::new();
    program.blocks.iter().filter_map(|block| block.jump).for_each(|label| arrivals[label] += 1);
    let mut changed = false;
    // The next block in the same loop that does something, once the empty ones are passed over.
    let mut next_busy = vec![program.blocks.len(); program.blocks.len() + 1];
    for index in (0..program.blocks.len()).rev() {
        let block = &program.blocks[index];
        if let Some(label) = block.jump.filter(|&label| program.labels[label] > index) {
            let lands_after = |from: usize| program.labels[label] <= next_busy[from];
            let guard = block.ops.last().and_then(|jump| jump.guard).map(Guard::inverted);
            let is_only_way_in = program.blocks[index + 1].label.is_none_or(|label| arrivals[label] == 0);
            let skipped = match guard {
                _ if lands_after(index + 1) && !ends_loop(program, index) => Some(Vec::new()),
                Some(guard) if is_only_way_in && !ends_loop(program, index + 1) && lands_after(index + 2) => {
                    guarded(program, &lives, index + 1, guard).inspect(|_| {
                        program.blocks[index + 1].ops.clear();
                    })
                }
                _ => None,
            };
            if let Some(skipped) = skipped {
                let jumps_on = skipped.last().is_some_and(|op| program.tables.effect(op) == Effect::Control);
                program.blocks[index].jump = program.blocks[index + 1].jump.take_if(|_| jumps_on);
                program.blocks[index].ops.pop();
                program.blocks[index].ops.extend(skipped);
                arrivals[label] -= 1;
                changed = true;
            }
        }
        let is_idle = program.blocks[index].ops.is_empty() && !ends_loop(program, index);
        next_busy[index] = if is_idle { next_busy[index + 1] } else { index };
    }
    join_blocks(program) || changed
}

fn ends_loop(program: &Program, block: usize) -> bool {
    program.blocks[block].within.is_some_and(|within| program.loops[within].last == block)
}

/// A block's operations under `guard`, if they take no longer than a jump over them.
fn guarded(program: &Program, lives: &Lives, index: usize, guard: Guard) -> Option<Vec<Op>> {
    let ops = &program.blocks[index].ops;
    let time: u32 = ops.iter().map(|op| program.tables.latency(op)).sum();
    let leaves = ops.iter().any(|op| program.tables.effect(op) == Effect::Control);
    // A jump on a mask asks for any lane, where a guard would enable each lane by itself.
    let is_scalar = program.tables.files[program.regs[guard.reg]].unit == Unit::Scalar;
    if time > 1 + program.tables.branch_penalty
        || !is_scalar
        || (leaves && (ops.len() > 1 || program.blocks[index].jump.is_none()))
    {
        return None;
    }
    let mut written = FxHashSet::default();
    let under_guard = |op: &Op| {
        // The first write of a register must be a whole one, and has nothing to keep.
        let is_first = |&dest: &_| lives.of[dest].first_block() == index && !written.contains(&dest);
        let guarded = Op { guard: Some(guard), ..op.clone() };
        let result = match op.dests[..] {
            _ if op.guard.is_some() || op.dests.contains(&guard.reg) => None,
            [dest] if is_first(&dest) => op.address.is_none().then(|| op.clone()),
            [dest] if !lives.of[dest].starts_inside() => None,
            [] if leaves => Some(guarded),
            [] | [_] => program.target.accepts(&guarded, &program.regs).then_some(guarded),
            _ => None,
        };
        written.extend(op.dests.iter().copied());
        result
    };
    ops.iter().map(under_guard).collect()
}

/// Makes one block of those that no jump leaves or enters. Returns whether there were any.
fn join_blocks(program: &mut Program) -> bool {
    let mut used = EntitySet::new();
    used.extend(program.blocks.iter().filter_map(|block| block.jump));
    let (mut joined, mut positions): (Vec<Block>, _) = (Vec::new(), Vec::new());
    for mut block in std::mem::take(&mut program.blocks) {
        block.label = block.label.filter(|&label| used.contains(label));
        let falls_through = |last: &&mut Block| last.jump.is_none() && !program.switches(last);
        match joined.last_mut().filter(falls_through) {
            Some(last) if block.label.is_none() && last.within == block.within => {
                last.ops.append(&mut block.ops);
                last.jump = block.jump;
            }
            _ => joined.push(block),
        }
        positions.push(joined.len() - 1);
    }
    program.labels.values_mut().for_each(|block| *block = positions[*block]);
    program
        .loops
        .iter_mut()
        .for_each(|each| (each.first, each.last) = (positions[each.first], positions[each.last]));
    program.blocks = joined;
    program.blocks.len() < positions.len()
}
