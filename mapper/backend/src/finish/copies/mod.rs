//! Removes copies and dead operations.

mod coalesce;
mod dead;
mod propagate;
#[cfg(test)]
mod tests;
mod webs;

use cranelift_entity::SecondaryMap;
pub use dead::remove_dead;
use ir::{Pass, Passes};

use super::lives::Lives;
use super::program::Program;
use crate::mir::Reg;

pub fn clean(program: &mut Program, passes: Passes) {
    let propagates = passes.enabled(Pass::CopyPropagation);
    let lives = Lives::new(program);
    webs::split(program, &lives);
    if propagates {
        propagate::propagate(program, &lives);
    }
    if passes.enabled(Pass::DeadCode) {
        remove_dead(program);
    }
    if propagates {
        coalesce::coalesce(program);
    }
}

/// Where a register is mentioned, counting the program's operations from 1.
#[derive(Clone, Copy, Default)]
struct Mentions {
    first_write: u32,
    /// 0 if there is only one write.
    second_write: u32,
    last_write: u32,
    last: u32,
}

fn mentions(program: &Program) -> SecondaryMap<Reg, Mentions> {
    let mut all: SecondaryMap<Reg, Mentions> = SecondaryMap::with_capacity(program.regs.len());
    for (position, op) in (1..).zip(program.blocks.iter().flat_map(|block| &block.ops)) {
        op.regs().for_each(|reg| all[reg].last = position);
        for &dest in &op.dests {
            let mentions = &mut all[dest];
            if mentions.first_write == 0 {
                mentions.first_write = position;
            } else if mentions.second_write == 0 {
                mentions.second_write = position;
            }
            mentions.last_write = position;
        }
    }
    all
}
