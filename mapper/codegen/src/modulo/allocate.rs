//! Allocates the registers of a modulo schedule, by Lam's modulo variable expansion.
//!
//! A value that lives longer than the interval needs several registers, so the kernel is unrolled by the number of
//! iterations that the longest-lived value spans. The live ranges are then circular arcs, which are coloured
//! greedily.
//!
//! ```text
//! a = load | use a from two iterations ago    =>    a0 = load | use a0; a1 = load | use a1
//! ```

use cranelift_entity::EntityRef;

use super::body::{LoopBody, Pointer};
use super::search::IntervalGoal;
use crate::cfg::{Cfg, IssuePoint};
use crate::mir::Reg;
use crate::schedule::Reservations;

/// A loop may grow to this many operations, or to [`MOST_COPIES`] times its size if that is more.
const MOST_OPERATIONS: usize = 2048;
const MOST_COPIES: usize = 6;

pub struct ModuloSchedule {
    /// Each operation's time within its iteration.
    pub issues: Vec<IssuePoint>,
    pub interval: u32,
    pub stages: u32,
    pub unroll: u32,
    /// For each value, the time within its iteration until which it holds its register.
    pub last_uses: Vec<u32>,
    /// By value, then by iteration modulo `unroll`.
    pub registers: Vec<Reg>,
    /// When each pointer is incremented, counted from the kernel's start.
    pub steps: Vec<IssuePoint>,
}

/// The cycles of the kernel for which one iteration's value holds a register. It may wrap round the end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arc {
    start: u32,
    end: u32,
    instance: usize,
}

impl ModuloSchedule {
    /// Fails if the kernel is too long, or needs more registers of some file than `budgets` allows.
    pub fn new(
        cfg: &mut Cfg,
        body: &LoopBody,
        mut issues: Vec<IssuePoint>,
        interval: u32,
        taken: &Reservations,
        budgets: &[i32],
        goal: IntervalGoal,
    ) -> Option<Self> {
        let first = issues.iter().map(|issue| issue.cycle).min()?;
        issues.iter_mut().for_each(|issue| issue.cycle -= first);
        let stages = issues.iter().map(|issue| issue.cycle / interval + 1).max()?;
        let last_uses = last_uses(body, &issues, interval);
        let mut kernel =
            Self { issues, interval, stages, unroll: 1, last_uses, registers: Vec::new(), steps: Vec::new() };
        let spanned =
            (0..body.values.len()).map(|value| kernel.lifetime(body, value).div_ceil(interval)).max();
        let room = (MOST_OPERATIONS / body.ops.len()).max(MOST_COPIES) as u32;
        let room = room.min((cfg.tables.instruction_words.size / u64::from(interval)) as u32);
        // The prologue with the epilogue, the kernel, and the iterations that are left over.
        let most = (room + 2).saturating_sub(stages) / 2;
        let mut factors = spanned.unwrap_or(1)..=if goal.unrolls { most } else { most.min(1) };
        (kernel.unroll, kernel.steps) = factors.find_map(|unroll| {
            let is_allowed = !goal.power_of_two || unroll.is_power_of_two();
            Some((
                unroll,
                is_allowed.then(|| place_steps(cfg, body, taken, first, interval * unroll)).flatten()?,
            ))
        })?;
        kernel.registers = kernel.colour(cfg, body, budgets)?;
        Some(kernel)
    }

    pub fn written_at(&self, body: &LoopBody, value: usize) -> u32 {
        self.issues[body.values[value].first_write].cycle
    }

    fn lifetime(&self, body: &LoopBody, value: usize) -> u32 {
        self.last_uses[value] - self.written_at(body, value)
    }

    fn colour(&self, cfg: &mut Cfg, body: &LoopBody, budgets: &[i32]) -> Option<Vec<Reg>> {
        let (unroll, period) = (self.unroll as usize, self.interval * self.unroll);
        let mut registers: Vec<Option<Reg>> = vec![None; body.values.len() * unroll];
        let mut budgets = budgets.to_vec();
        // A variable that one register holds all the time keeps it, so that it is not copied in and out.
        for &(variable, instance) in body.inputs.iter().filter(|(_, instance)| instance.distance == 1) {
            if self.lifetime(body, instance.value) == self.interval {
                registers[instance.value * unroll..][..unroll].fill(Some(variable));
                budgets[cfg.regs[variable].index()] -= 1;
            }
        }
        let mut arcs = vec![Vec::new(); budgets.len()];
        for instance in (0..registers.len()).filter(|&instance| registers[instance].is_none()) {
            let (value, iteration) = (instance / unroll, (instance % unroll) as u32);
            let since_start = self.written_at(body, value) + iteration * self.interval;
            let start = (since_start + (period - self.interval) * (self.stages - 1)) % period;
            let arc = Arc { start, end: start + self.lifetime(body, value), instance };
            arcs[cfg.regs[body.values[value].name].index()].push(arc);
        }
        for (file, (mut arcs, budget)) in cfg.tables.files.keys().zip(arcs.into_iter().zip(budgets)) {
            arcs.sort_unstable_by_key(|arc| (arc.end <= period, *arc));
            // Each register, and the part of the kernel for which it is still free.
            let mut colours: Vec<(Reg, u32, u32)> = Vec::new();
            for arc in arcs {
                let fitting =
                    colours.iter_mut().filter(|(_, from, until)| *from <= arc.start && arc.end <= *until);
                registers[arc.instance] = Some(match fitting.min_by_key(|(_, _, until)| *until) {
                    Some((reg, from, _)) => {
                        *from = arc.end;
                        *reg
                    }
                    None => {
                        let reg = cfg.regs.push(file);
                        colours.push(if arc.end > period {
                            (reg, arc.end - period, arc.start)
                        } else {
                            (reg, arc.end, period)
                        });
                        reg
                    }
                });
                if colours.len() as i32 > budget {
                    return None;
                }
            }
        }
        registers.into_iter().collect()
    }
}

fn last_uses(body: &LoopBody, issues: &[IssuePoint], interval: u32) -> Vec<u32> {
    let mut last_uses: Vec<u32> =
        body.values.iter().map(|value| issues[value.last_write].cycle + 1).collect();
    let reads =
        body.ops.iter().zip(issues).flat_map(|(op, issue)| body.reads(op).map(|read| (read, issue.cycle)));
    for (instance, cycle) in reads.chain(body.outputs.iter().map(|&(_, instance)| (instance, 0))) {
        last_uses[instance.value] = last_uses[instance.value].max(cycle + instance.distance * interval);
    }
    last_uses
}

/// A free slot for each pointer's increment in a kernel of `period` cycles, whose cycle 0 is `first` in `taken`.
fn place_steps(
    cfg: &Cfg,
    body: &LoopBody,
    taken: &Reservations,
    first: u32,
    period: u32,
) -> Option<Vec<IssuePoint>> {
    let mut cycles = 0..period;
    let place = |pointer: &Pointer| {
        let info = &cfg.tables.opcodes[pointer.add.opcode];
        cycles.find_map(|cycle| Some(IssuePoint { cycle, slot: taken.free_slot(info, first + cycle)? }))
    };
    body.pointers.iter().map(place).collect()
}
