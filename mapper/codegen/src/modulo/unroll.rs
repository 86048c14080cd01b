//! Unrolls a loop whose busiest slots need a fraction of a cycle, so that no word is left partly empty.

use super::body::LoopBody;
use super::expand::LoopExpander;
use crate::cfg::{Cfg, LoopFacts};
use crate::mir::Operand;
use crate::schedule::resource_bound;

const MOST_COPIES: u32 = 4;
const MOST_OPERATIONS: u32 = 128;
/// A longer body starts and ends more slowly, so the loop must save this many cycles for each of the body's.
const LEAST_SAVING: u32 = 4;

/// How many iterations a body should hold, if each takes `cycles` alone.
pub fn copies(cfg: &Cfg, body: &LoopBody, cycles: u32, trips: u32) -> u32 {
    let time = |copies: u32| {
        let ops = (0..copies)
            .flat_map(|_| &body.ops)
            .chain(body.pointers.iter().map(|pointer| &pointer.add).take(1));
        let each = resource_bound(cfg.tables, ops).cycles;
        let (whole, rest) = (u64::from(trips / copies), u64::from(trips % copies));
        (whole + u64::from(LEAST_SAVING)) * u64::from(each) + rest * u64::from(cycles)
    };
    let most = MOST_COPIES.min(MOST_OPERATIONS / body.ops.len() as u32);
    (1..=most).min_by_key(|&copies| time(copies)).unwrap_or(1)
}

/// The new loop is pipelined in its turn. The body must leave all that it carries in its variables.
pub fn unroll(cfg: &mut Cfg, body: &LoopBody, copies: u32, trips: u32, facts: &LoopFacts) {
    let facts = LoopFacts { report: None, is_unrolled: true, ..facts.clone() };
    cfg.enter(Some(Operand::Int((trips / copies) as i32)), facts);
    LoopExpander::unrolled(cfg, body, copies);
    cfg.leave();
    LoopExpander::unrolled(cfg, body, trips % copies);
}
