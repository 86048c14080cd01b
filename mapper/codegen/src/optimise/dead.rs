//! Dead-code elimination by mark and sweep: removes the operations that no store and no branch depends on.
//!
//! ```text
//! a = load p; b = a + 1; store a    =>    a = load p; store a
//! ```

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::cfg::Cfg;
use crate::mir::{Op, Reg};

pub fn remove_dead(cfg: &mut Cfg) {
    // Each register's writers form a list: the last one, and from each a link to the one before.
    let mut last_writer: SecondaryMap<Reg, Option<u32>> = SecondaryMap::with_capacity(cfg.regs.len());
    let mut writers: Vec<(&Op, Option<u32>)> = Vec::new();
    let mut needed: EntitySet<Reg> = EntitySet::with_capacity(cfg.regs.len());
    let mut waiting = Vec::new();
    for block in &cfg.blocks {
        for op in &block.ops {
            if op.dests.is_empty() || block.is_scheduled() {
                waiting.extend(op.regs().filter(|&reg| needed.insert(reg)));
            }
            for &dest in &op.dests {
                let before = last_writer[dest].replace(writers.len() as u32);
                writers.push((op, before));
            }
        }
    }
    while let Some(reg) = waiting.pop() {
        let mut link = last_writer[reg];
        while let Some((op, before)) = link.map(|index| writers[index as usize]) {
            // A second destination stays, so its first write must too.
            waiting.extend(op.regs().filter(|&reg| needed.insert(reg)));
            link = before;
        }
    }
    for block in &mut cfg.blocks {
        block.ops.retain(|op| op.dests.is_empty() || op.dests.iter().any(|&dest| needed.contains(dest)));
    }
}
