//! Unrolls a loop whose resource bound is fractional, so that no word is left partly empty.
//!
//! With two adders, a body of three additions takes 2 cycles. Unrolled twice, it takes 3 cycles for two iterations.

use super::body::LoopBody;
use super::expand::LoopExpander;
use crate::cfg::{Cfg, LoopFacts};
use crate::mir::Operand;
use crate::schedule::resource_bound;

const MOST_COPIES: u32 = 4;
const MOST_OPERATIONS: u32 = 128;
/// A longer body has a longer prologue and epilogue, which are charged as this many more trips.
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

/// The new loop is pipelined afterwards. `body` must leave every loop-carried value in its variable.
pub fn unroll(cfg: &mut Cfg, body: &LoopBody, copies: u32, trips: u32, facts: &LoopFacts) {
    let facts = LoopFacts { report: None, is_unrolled: true, ..facts.clone() };
    cfg.enter(Some(Operand::Int((trips / copies) as i32)), facts);
    LoopExpander::unrolled(cfg, body, copies);
    cfg.leave();
    LoopExpander::unrolled(cfg, body, trips % copies);
}
