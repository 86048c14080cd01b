//! Assigns physical registers to a scheduled program, by Poletto and Sarkar's linear scan. It never spills.
//!
//! ```text
//! %1 = load; %2 = %1 + 1; %3 = load; store %2, %3    =>    r0 = load; r0 = r0 + 1; r1 = load; store r0, r1
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::cfg::{Cfg, LiveRanges, LiveSpan, include, moments, widen};
use crate::error::Error;
use crate::mir::Reg;

pub fn assign(cfg: &Cfg, ranges: &LiveRanges) -> Result<SecondaryMap<Reg, u32>, Error> {
    let mut spans: SecondaryMap<Reg, Option<LiveSpan>> = SecondaryMap::with_capacity(cfg.regs.len());
    let mut tied: SecondaryMap<Reg, SmallVec<[Reg; 3]>> = SecondaryMap::new();
    let starts = moments(cfg, |op, _, moment| {
        for source in cfg.target.tied_sources(op).iter().filter_map(|source| source.reg()) {
            tied[op.dests[0]].push(source);
        }
        op.reads().for_each(|reg| include(&mut spans[reg], moment));
        op.dests.iter().for_each(|&dest| include(&mut spans[dest], moment + 1));
    });
    let mut order: Vec<(LiveSpan, Reg)> = spans
        .iter()
        .filter_map(|(reg, span)| Some((widen((*span)?, ranges.of[reg], &starts), reg)))
        .collect();
    order.sort_unstable();
    let mut group_of: SecondaryMap<Reg, &[Reg]> = SecondaryMap::new();
    cfg.groups.iter().for_each(|group| group.iter().for_each(|&member| group_of[member] = group));

    let mut numbers: SecondaryMap<Reg, u32> = SecondaryMap::with_capacity(cfg.regs.len());
    for (file, info) in &cfg.tables.files {
        let mut bank = Bank { states: vec![RegState::Free; info.registers.size as usize] };
        let mut active: BinaryHeap<Reverse<(u32, usize)>> = BinaryHeap::new();
        for &((first, last), reg) in order.iter().filter(|&&(_, reg)| cfg.regs[reg] == file) {
            while let Some(&Reverse((_, number))) = active.peek().filter(|Reverse((end, _))| *end < first) {
                bank.states[number] = RegState::Free;
                active.pop();
            }
            let is_to_come = |member: Reg| spans[member].is_some_and(|(start, _)| start >= first);
            let reused = tied[reg].iter().find_map(|&source| bank.take_if_free(numbers[source] as usize));
            let number = reused.or_else(|| bank.take(reg, group_of[reg], is_to_come));
            let number = number.ok_or_else(|| Error::Internal(format!("no register is left for {reg}")))?;
            active.push(Reverse((last, number)));
            numbers[reg] = number as u32;
        }
    }
    Ok(numbers)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RegState {
    Free,
    Taken,
    /// Reserved for a member of a group, unless the file runs out.
    ReservedFor(Reg),
}

struct Bank {
    states: Vec<RegState>,
}

impl Bank {
    fn take_if_free(&mut self, number: usize) -> Option<usize> {
        let state = self.states.get_mut(number).filter(|state| **state == RegState::Free)?;
        *state = RegState::Taken;
        Some(number)
    }

    fn take(&mut self, reg: Reg, group: &[Reg], is_to_come: impl Fn(Reg) -> bool) -> Option<usize> {
        let find = |states: &[RegState], wanted| states.iter().position(|&state| state == wanted);
        if !group.is_empty()
            && find(&self.states, RegState::ReservedFor(reg)).is_none()
            && let Some(start) = self
                .states
                .windows(group.len())
                .position(|run| run.iter().all(|&state| state == RegState::Free))
        {
            for (state, &member) in
                self.states[start..].iter_mut().zip(group).filter(|(_, member)| is_to_come(**member))
            {
                *state = RegState::ReservedFor(member);
            }
        }
        let kept = if group.is_empty() { None } else { find(&self.states, RegState::ReservedFor(reg)) };
        let number = kept
            .or_else(|| find(&self.states, RegState::Free))
            .or_else(|| self.states.iter().position(|&state| state != RegState::Taken))?;
        self.states[number] = RegState::Taken;
        Some(number)
    }
}
