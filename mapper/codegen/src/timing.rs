//! Counts the cycles of a finished program, stalls included. A loop is followed only until its timing repeats.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::cfg::Cfg;
use crate::code::{Code, LoopReport};
use crate::mir::{File, Reg};

/// If a loop's timing has not repeated after this many iterations, the last iteration is extrapolated.
const MOST_ITERATIONS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Awaited {
    Register(File, u32),
    Unit(usize),
}

/// What is not ready yet, and in how many cycles it will be.
type InFlight = Vec<(Awaited, u32)>;

struct CycleCounter<'a> {
    cfg: &'a Cfg<'a>,
    numbers: &'a SecondaryMap<Reg, u32>,
    /// What each loop takes and leaves pending, by what is pending at its start.
    known: FxHashMap<(usize, InFlight), (u64, InFlight)>,
    /// Each loop's cycles for one pass through its body, in the steady state.
    settled: Vec<u64>,
}

pub fn estimate(cfg: &Cfg, numbers: &SecondaryMap<Reg, u32>) -> (u64, Vec<LoopReport>) {
    let mut clock =
        CycleCounter { cfg, numbers, known: FxHashMap::default(), settled: vec![0; cfg.loops.len()] };
    let cycles = clock.blocks(0, cfg.blocks.len() - 1, &mut Vec::new());
    let reports = cfg.loops.iter().zip(clock.settled).filter_map(|(each, cycles)| {
        let mut report = each.facts.report.clone()?;
        report.ii = cycles.div_ceil(report.unroll.into());
        Some(report)
    });
    (cycles, reports.collect())
}

fn pass(pending: &mut InFlight, cycles: u32) {
    pending.retain_mut(|(_, left)| {
        *left = left.saturating_sub(cycles);
        *left > 0
    });
}

impl CycleCounter<'_> {
    /// The blocks `first..=last`, which make up the program or the body of one loop.
    fn blocks(&mut self, first: usize, last: usize, pending: &mut InFlight) -> u64 {
        let (mut cycles, mut index) = (0u64, first);
        // The time of each switch of the current fork.
        let mut switches = Vec::new();
        while index <= last {
            let inner = self.cfg.loop_starting(index).filter(|_| index != first);
            cycles = cycles.saturating_add(match inner {
                Some(inner) => self.whole_loop(inner, pending),
                None => self.block(index, pending),
            });
            if inner.is_none() && self.cfg.switches(&self.cfg.blocks[index]) {
                switches.push(cycles);
            }
            if let (&[fork, scalar_end, _], Some(coupling)) = (&switches[..], self.cfg.target.coupling()) {
                let hidden = (scalar_end - fork).min(cycles - scalar_end);
                cycles =
                    (cycles - hidden).saturating_add(2 * u64::from(coupling.stream_sync().switch_cycles));
                switches.clear();
            }
            index = inner.map_or(index, |inner| self.cfg.loops[inner].last) + 1;
        }
        cycles
    }

    fn block(&self, index: usize, pending: &mut InFlight) -> u64 {
        let Cfg { tables, regs, labels, .. } = self.cfg;
        let block = &self.cfg.blocks[index];
        let register = |reg| Awaited::Register(regs[reg], self.numbers[reg]);
        let mut cycles = 0;
        for word in block.words().map(|word| &block.ops[word]) {
            let is_needed = |awaited: Awaited| {
                word.iter().any(|op| {
                    tables.opcodes[op.opcode].holds.map(Awaited::Unit) == Some(awaited)
                        || op.reads().any(|reg| register(reg) == awaited)
                })
            };
            let wait = pending
                .iter()
                .filter(|(awaited, _)| is_needed(*awaited))
                .map(|&(_, left)| left)
                .max()
                .unwrap_or(0);
            pass(pending, wait + 1);
            cycles += u64::from(wait + 1);
            for op in word.iter().filter(|op| tables.latency(op) > 1) {
                let unit = tables.opcodes[op.opcode].holds.map(Awaited::Unit);
                let results = op.dests.iter().map(|&dest| register(dest)).chain(unit);
                pending.extend(results.map(|awaited| (awaited, tables.latency(op) - 1)));
            }
        }
        if block.always_jumps() || block.jump.is_some_and(|label| labels[label] <= index) {
            cycles += self.take_branch(pending);
        }
        cycles
    }

    fn take_branch(&self, pending: &mut InFlight) -> u64 {
        pass(pending, self.cfg.tables.branch_penalty);
        self.cfg.tables.branch_penalty.into()
    }

    fn whole_loop(&mut self, index: usize, pending: &mut InFlight) -> u64 {
        pending.sort_unstable();
        let key = (index, pending.clone());
        if !self.known.contains_key(&key) {
            let cycles = self.iterate(index, pending);
            self.known.insert(key.clone(), (cycles, pending.clone()));
        }
        pending.clone_from(&self.known[&key].1);
        self.known[&key].0
    }

    fn iterate(&mut self, index: usize, pending: &mut InFlight) -> u64 {
        let this = &self.cfg.loops[index];
        let trips = self.cfg.trips(this).unwrap_or(Code::ASSUMED_ITERATIONS);
        if trips == 0 {
            return self.take_branch(pending);
        }
        // What is pending before each iteration, and the cycles until then. From `start` on, these repeat.
        let mut history: Vec<(InFlight, u64)> = Vec::new();
        let mut cycles = 0u64;
        let start = loop {
            let repeated = history.iter().position(|(earlier, _)| earlier == pending);
            if let Some(start) = repeated.or((history.len() == MOST_ITERATIONS).then(|| history.len() - 1)) {
                break start;
            }
            history.push((pending.clone(), cycles));
            cycles = cycles.saturating_add(self.blocks(this.first, this.last, pending));
            pending.sort_unstable();
        };
        let (period, each) = ((history.len() - start) as u64, cycles - history[start].1);
        self.settled[index] = each.div_ceil(period);
        let periods = trips.saturating_sub(start as u64) / period;
        let (last, rest) = history.swap_remove((trips - periods * period) as usize);
        *pending = last;
        periods.saturating_mul(each).saturating_add(rest)
    }
}
