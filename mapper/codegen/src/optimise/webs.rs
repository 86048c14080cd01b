//! Web renaming within each block: every value gets a register of its own, which removes false dependences.
//!
//! ```text
//! t = load a; store t; t = load b; store t    =>    t = load a; store t; u = load b; store u
//! ```

use cranelift_entity::SecondaryMap;

use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{Op, Reg};

pub fn split(cfg: &mut Cfg, ranges: &LiveRanges) {
    let mut values_to_come: SecondaryMap<Reg, u32> = SecondaryMap::with_capacity(cfg.regs.len());
    // The register that holds each one's latest value, and the block in which it does.
    let mut names: SecondaryMap<Reg, Option<(usize, Reg)>> = SecondaryMap::with_capacity(cfg.regs.len());
    for index in 0..cfg.blocks.len() {
        if cfg.blocks[index].is_scheduled() {
            continue;
        }
        // Renaming an in-place update of a register that is live through the block would only take a second
        // register.
        let starts_value = |cfg: &Cfg, op: &Op, dest: Reg| {
            !(cfg.keeps_dests(op) || ranges.of[dest].crosses(index) && op.reads().any(|reg| reg == dest))
        };
        let mut ops = std::mem::take(&mut cfg.blocks[index].ops);
        for op in &ops {
            op.dests.iter().for_each(|&dest| values_to_come[dest] += u32::from(starts_value(cfg, op, dest)));
        }
        for op in &mut ops {
            let starts: smallvec::SmallVec<[bool; 2]> =
                op.dests.iter().map(|&dest| starts_value(cfg, op, dest)).collect();
            let name = |entry: Option<(usize, Reg)>| {
                entry.filter(|&(block, _)| block == index).map(|(_, name)| name)
            };
            op.rename_reads(|reg| name(names[reg]).unwrap_or(reg));
            for (dest, starts) in op.dests.iter_mut().zip(starts) {
                if starts {
                    values_to_come[*dest] -= 1;
                    let range = ranges.of[*dest];
                    let keeps_name = match range.leaves(index) {
                        true => values_to_come[*dest] == 0,
                        false => range.is_local() && names[*dest].is_none(),
                    };
                    names[*dest] = Some((index, if keeps_name { *dest } else { cfg.new_like(*dest) }));
                }
                *dest = name(names[*dest]).unwrap_or(*dest);
            }
        }
        cfg.blocks[index].ops = ops;
    }
}
