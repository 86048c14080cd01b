//! Software pipelining of innermost counted loops, by modulo scheduling (Rau and Glaeser; Lam).
//!
//! ```text
//! repeat n:                 a = load p[0]                              prologue
//!     a = load p[i]   =>    repeat n - 1:
//!     store f(a)                store f(a) | a = load p[i + 1]         kernel
//!                           store f(a)                                 epilogue
//! ```
//!
//! Only the kernel is scheduled here. The prologue and the epilogue become ordinary operations of the neighbouring
//! blocks, so that the list scheduler overlaps them with those. A loop too short for a kernel is fully unrolled.

mod allocate;
mod body;
mod dependences;
mod estimate;
mod expand;
mod iterative;
mod paced;
mod rotate;
mod search;
mod unroll;

use std::cmp::Reverse;

use self::allocate::ModuloSchedule;
use self::body::LoopBody;
use self::dependences::Dependences;
pub use self::estimate::{LoopEstimator, PipelineShape};
use self::expand::LoopExpander;
use crate::cfg::{BasicBlock, Cfg, CfgLoop, LiveRanges, LoopFacts, keep_alive, streams};
use crate::code::{LoopLimit, LoopReport};
use crate::mir::{Guard, Op, Operand, Reg};
use crate::schedule::{CycleBound, resource_bound, slot_bound};
use crate::target::Arithmetic;

/// How far loops may be pipelined and unrolled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pipelining {
    None,
    /// The kernel holds one iteration.
    Compact,
    /// The kernel is unrolled as far as its values' lifetimes need, and a short loop is fully unrolled.
    Unrolled,
    /// For the predictor: short loops are fully unrolled as they would be, and the others are left alone.
    UnrollOnly,
}

/// Whether an innermost loop has no report yet, as when the loops inside it have just been unrolled.
pub fn is_unfinished(cfg: &Cfg) -> bool {
    (0..cfg.loops.len()).any(|index| cfg.is_innermost(index) && cfg.loops[index].facts.is_new())
}

/// Rebuilds the program, with a report on each innermost loop. Also returns whether any loop was rewritten.
pub fn pipeline<'t>(old: &Cfg<'t>, pipelining: Pipelining) -> (Cfg<'t>, bool) {
    if old.loops.is_empty() {
        return (old.clone(), false);
    }
    let ranges = LiveRanges::new(old);
    let mut new = Cfg {
        regs: old.regs.clone(),
        groups: old.groups.clone(),
        objects: old.objects.clone(),
        labels: old.labels.clone(),
        blocks: vec![BasicBlock::default()],
        loops: Vec::new(),
        ..*old
    };
    let (mut changed, affordable) = (false, affordable(old));
    for (index, block) in old.blocks.iter().enumerate() {
        if let Some(starting) = old.loop_starting(index) {
            let this = &old.loops[starting];
            let count =
                this.facts.counted.then(|| new.current().ops.pop()).flatten().map(|repeat| repeat.sources[0]);
            let mut facts = this.facts.clone();
            if this.first == this.last && facts.is_new() {
                let is_read_later = |reg: Reg| ranges.of[reg].last_block() > index;
                let candidate = count.filter(|_| block.jump.is_none());
                let pipelining = if affordable[starting] { pipelining } else { Pipelining::None };
                if rewrite(&mut new, &block.ops, candidate, &mut facts, &is_read_later, pipelining) {
                    changed = true;
                    continue;
                }
            } else if old.is_innermost(starting) && facts.is_new() {
                let ops = old.blocks[this.first..=this.last].iter().flat_map(|block| &block.ops);
                facts.report = Some(report(&facts, resource_bound(old.tables, ops)));
            }
            new.enter(count, facts);
            block.label.into_iter().for_each(|label| new.name_current(label));
        } else if let Some(label) = block.label {
            new.place(label);
        }
        new.current().ops.extend_from_slice(&block.ops);
        new.current().issues.extend_from_slice(&block.issues);
        new.current().jump = block.jump;
        if block.within.is_some_and(|within| old.loops[within].last == index) {
            new.leave();
        } else if block.jump.is_some() || old.switches(block) {
            new.continue_in_new_block();
        }
    }
    streams::adapt(&mut new);
    (new, changed)
}

/// A loop that got no kernel can lose operations after its bound is found, when unrolling another loop or spilling
/// shows them to be dead. This lowers its bound to that of the operations left, just before they are scheduled.
/// Spill code never raises a bound.
pub fn revise_bounds(cfg: &mut Cfg) {
    // The analysis makes registers of its own.
    let mut scratch = None;
    for index in 0..cfg.loops.len() {
        let CfgLoop { first, last, ref facts, .. } = cfg.loops[index];
        let Some(old) = facts.report.as_ref().filter(|_| !cfg.blocks[first].is_scheduled()) else {
            continue;
        };
        let ops = without_marks(cfg, cfg.blocks[first..=last].iter().flat_map(|block| &block.ops));
        let mut bound = resource_bound(cfg.tables, ops.iter());
        if first == last && !ops.is_empty() && u64::from(bound.cycles) < old.min_ii {
            bound = bound_of(scratch.get_or_insert_with(|| cfg.clone()), &ops, facts, false);
        }
        if u64::from(bound.cycles) < old.min_ii {
            cfg.loops[index].facts.report = Some(report(facts, bound));
        }
    }
}

/// Keep-alive marks take cycles in a schedule, but none once they are removed, so no reported bound may count them.
fn without_marks<'o>(cfg: &Cfg, ops: impl Iterator<Item = &'o Op>) -> Vec<Op> {
    ops.filter(|op| !keep_alive::is_mark(cfg.tables, op)).cloned().collect()
}

fn bound_of(cfg: &mut Cfg, ops: &[Op], facts: &LoopFacts, unrolls: bool) -> CycleBound {
    let body = LoopBody::new(cfg, ops, &|_| false, false, unrolls);
    Dependences::enforced(cfg, &body, facts.independent).bound(&body, unrolls)
}

/// Which loops the instruction memory has room to pipeline. Those that run most often for their size come first.
fn affordable(cfg: &Cfg) -> Vec<bool> {
    /// A prologue, an epilogue and a longer kernel add about this many copies of a body.
    const GROWTH: u64 = 2;
    /// Unrolling nested short loops doubles the code at each level, and soon gains nothing.
    const MOST_WORDS: u64 = 1 << 13;
    let words = |block: &BasicBlock| u64::from(slot_bound(cfg.tables, block.ops.iter()).cycles);
    let mut spare = cfg.tables.instruction_words.size.saturating_sub(cfg.blocks.iter().map(words).sum());
    let is_simple =
        |each: &CfgLoop| each.first == each.last && cfg.can_split_count(each) && each.facts.is_new();
    let simple = cfg.loops.iter().enumerate().filter(|(_, each)| is_simple(each));
    let mut costs: Vec<_> =
        simple.map(|(index, each)| (index, GROWTH * words(&cfg.blocks[each.first]))).collect();
    costs.sort_by_cached_key(|&(index, cost)| {
        Reverse(cfg.frequency(cfg.loops[index].first).saturating_mul(1024) / cost.max(1))
    });
    let mut affordable = vec![false; cfg.loops.len()];
    for (index, cost) in costs {
        affordable[index] = cost <= spare.min(GROWTH * MOST_WORDS);
        spare -= if affordable[index] { cost } else { 0 };
    }
    affordable
}

fn report(facts: &LoopFacts, CycleBound { cycles, limit }: CycleBound) -> LoopReport {
    LoopReport { origin: facts.origin, ii: 0, min_ii: cycles.into(), limit, unroll: 1, stages: 1 }
}

/// Unrolls or pipelines a loop of one block, and returns true. If neither pays, only fills in its report.
fn rewrite(
    cfg: &mut Cfg,
    ops: &[Op],
    count: Option<Operand>,
    facts: &mut LoopFacts,
    is_read_later: &dyn Fn(Reg) -> bool,
    pipelining: Pipelining,
) -> bool {
    if ops.is_empty() {
        return count.is_some();
    }
    let trips = if let Some(Operand::Int(trips)) = count { Some(trips as u32) } else { None };
    let unrolls = matches!(pipelining, Pipelining::Unrolled | Pipelining::UnrollOnly);
    // If the count is known only at run time, a remainder loop follows.
    let body = LoopBody::new(cfg, ops, is_read_later, trips.is_none(), unrolls && count.is_some());
    let dependences = Dependences::new(cfg, &body, facts.independent);
    let bound = dependences.bound(&body, unrolls);
    let real = without_marks(cfg, ops.iter());
    let is_sound = real.is_empty() || !matches!(bound.limit, LoopLimit::Recurrence(_));
    facts.report = Some(report(facts, if is_sound { bound } else { bound_of(cfg, &real, facts, unrolls) }));
    let Some(count) = count.filter(|_| pipelining != Pipelining::None && !body.ops.is_empty()) else {
        return false;
    };
    if let Some(trips @ ..=2) = trips.filter(|_| unrolls) {
        LoopExpander::unrolled(cfg, &body, trips);
        return true;
    }
    let only_unrolls = pipelining == Pipelining::UnrollOnly;
    let may_be_short = |trips| {
        // Waiting for slots adds stages, and so lengthens lifetimes.
        let PipelineShape { stages, unroll, .. } = PipelineShape::ideal(&dependences, bound.cycles);
        is_too_short(trips, stages + 1, unroll + 2)
    };
    if only_unrolls && !trips.is_some_and(may_be_short) {
        return false;
    }
    if let Some(trips) = trips.filter(|_| unrolls && !facts.is_unrolled && !dependences.is_tight(bound))
        && let copies @ 2.. = unroll::copies(cfg, &body, bound.cycles, trips)
    {
        let body = LoopBody::new(cfg, ops, is_read_later, true, true);
        unroll::unroll(cfg, &body, copies, trips, facts);
        return true;
    }
    let goal = search::IntervalGoal { least: bound.cycles, unrolls, power_of_two: trips.is_none() };
    let Some(kernel) = search::schedule(cfg, ops, &body, &dependences, goal) else { return false };
    let mut facts = facts.clone();
    facts.report =
        facts.report.map(|report| LoopReport { unroll: kernel.unroll, stages: kernel.stages, ..report });
    match (trips, count) {
        (Some(trips), _) if is_too_short(trips, kernel.stages, kernel.unroll) => {
            if !unrolls {
                return false;
            }
            LoopExpander::unrolled(cfg, &body, trips);
        }
        _ if only_unrolls => return false,
        (Some(trips), _) => {
            let (repeats, left_over) =
                (trips - (kernel.stages - 1), (trips - (kernel.stages - 1)) % kernel.unroll);
            let count = Operand::Int((repeats / kernel.unroll) as i32);
            LoopExpander::pipelined(cfg, &body, &kernel, count, left_over, facts);
        }
        (None, Operand::Reg(count)) => with_variable_count(cfg, ops, &body, &kernel, count, facts),
        (None, _) => return false,
    }
    true
}

/// Whether a kernel would run less than twice.
fn is_too_short(trips: u32, stages: u32, unroll: u32) -> bool {
    trips < stages - 1 + 2 * unroll
}

/// The pipelined loop if `count` reaches one pass of its kernel, then the plain loop for the rest.
fn with_variable_count(
    cfg: &mut Cfg,
    ops: &[Op],
    body: &LoopBody,
    kernel: &ModuloSchedule,
    count: Reg,
    facts: LoopFacts,
) {
    let origin = facts.origin;
    let compute = |cfg: &mut Cfg, operation, dest: Option<Reg>, source: Reg, constant: i64| {
        let dest = dest.unwrap_or_else(|| cfg.new_like(count));
        let sources = [Operand::Reg(source), Operand::Int(constant as i32)];
        cfg.push(Op::new(cfg.target.arithmetic(operation), &[dest], &sources, origin));
        dest
    };
    let (filling, unroll) = (i64::from(kernel.stages - 1), i64::from(kernel.unroll));
    let (rest, plain) = (cfg.new_like(count), cfg.new_label());
    let is_enough = compute(cfg, Arithmetic::AtLeast, None, count, filling + unroll);
    cfg.push(cfg.copy(rest, Operand::Reg(count), origin));
    cfg.jump(plain, Some(Guard { reg: is_enough, negated: true }), origin);
    let mut repeats = compute(cfg, Arithmetic::Add, None, count, -filling);
    compute(cfg, Arithmetic::And, Some(rest), repeats, unroll - 1);
    if unroll > 1 {
        repeats = compute(cfg, Arithmetic::ShiftRight, None, repeats, unroll.ilog2().into());
    }
    LoopExpander::pipelined(cfg, body, kernel, Operand::Reg(repeats), 0, facts.clone());
    cfg.place(plain);
    cfg.enter(Some(Operand::Reg(rest)), LoopFacts { report: None, is_remainder: true, ..facts });
    cfg.current().ops.extend_from_slice(ops);
    cfg.leave();
}
