//! Sinks a computation to the copy that is its only use. This removes the copies that coalescing cannot, because the
//! variable's old value is still needed in between.
//!
//! ```text
//! next = x + 1; store x; x = next    =>    store x; x = x + 1
//! ```

use cranelift_entity::SecondaryMap;

use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{Op, Reg};

#[derive(Clone, Copy, Default)]
struct Seen {
    mentions: u32,
    /// The block and the position of the latest write.
    written: Option<(usize, usize)>,
}

pub fn sink(cfg: &mut Cfg) {
    let ranges = LiveRanges::new(cfg);
    let mut seen: SecondaryMap<Reg, Seen> = SecondaryMap::with_capacity(cfg.regs.len());
    for op in cfg.blocks.iter().flat_map(|block| &block.ops) {
        op.regs().for_each(|reg| seen[reg].mentions += 1);
    }
    for index in 0..cfg.blocks.len() {
        if cfg.blocks[index].is_scheduled() {
            continue;
        }
        let mut ops: Vec<Option<Op>> = Vec::with_capacity(cfg.blocks[index].ops.len());
        for mut op in std::mem::take(&mut cfg.blocks[index].ops) {
            if let Some((variable, next)) = cfg.plain_copy(&op)
                && let Seen { mentions: 2, written: Some((block, position)) } = seen[next]
                && block == index
                && let Some(producer) = ops[position].take_if(|producer| {
                    // Sinking extends the operands' live ranges. At most one may be local, so that the pressure does
                    // not rise.
                    let is_rival = |&reg: &Reg| ranges.of[reg].is_local() && cfg.regs[reg] == cfg.regs[next];
                    (producer.dests.len(), producer.guard, producer.address) == (1, None, None)
                        && producer.reads().all(|reg| seen[reg].written < seen[next].written)
                        && producer.reads().filter(is_rival).count() <= 1
                })
            {
                op = Op { dests: [variable][..].into(), ..producer };
            }
            op.dests.iter().for_each(|&dest| seen[dest].written = Some((index, ops.len())));
            ops.push(Some(op));
        }
        cfg.blocks[index].ops = ops.into_iter().flatten().collect();
    }
}
