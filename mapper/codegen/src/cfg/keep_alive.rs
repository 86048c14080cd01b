//! Removes the keep-alive marks (`Effect::Keep`). They only extend objects' live ranges, so they go after layout.

use super::{BasicBlock, Cfg};
use crate::mir::Op;
use crate::target::{Effect, Tables};

pub fn is_mark(tables: &Tables, op: &Op) -> bool {
    tables.effect(op) == Effect::Keep
}

/// A loop cannot be empty. If a block in one has only marks, the first stays as an empty word.
fn keeps_one(tables: &Tables, block: &BasicBlock) -> bool {
    block.within.is_some() && !block.ops.is_empty() && block.ops.iter().all(|op| is_mark(tables, op))
}

/// How many words a scheduled block has without its marks.
pub fn words_without(cfg: &Cfg, block: &BasicBlock) -> u64 {
    let is_left = |ops: &[Op]| ops.iter().any(|op| !is_mark(cfg.tables, op));
    block.words().filter(|word| is_left(&block.ops[word.clone()])).count() as u64
        + u64::from(keeps_one(cfg.tables, block))
}

pub fn remove(cfg: &mut Cfg) {
    let tables = cfg.tables;
    for block in cfg.blocks.iter_mut().filter(|block| block.ops.iter().any(|op| is_mark(tables, op))) {
        let mut is_spared = keeps_one(tables, block);
        let timed = std::mem::take(&mut block.issues).into_iter().zip(std::mem::take(&mut block.ops));
        (block.issues, block.ops) =
            timed.filter(|(_, op)| !is_mark(tables, op) || std::mem::take(&mut is_spared)).unzip();
    }
}
