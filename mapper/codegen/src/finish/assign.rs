//! Numbers the registers of a scheduled program, in one sweep over their intervals.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::lives::{Life, Lives};
use super::program::Program;
use crate::Error;
use crate::mir::{Op, Reg};

/// The first and the last moment of a life. Word `w` reads at `2w` and writes at `2w + 1`.
pub type Span = (u32, u32);

/// Calls `visit` with each operation, its block and the moment at which it reads. Returns when each block starts,
/// and when the last one ends.
pub fn moments(program: &Program, mut visit: impl FnMut(&Op, usize, u32)) -> Vec<u32> {
    let mut starts = vec![0];
    let mut moment = 0;
    for (index, block) in program.blocks.iter().enumerate() {
        for word in block.words() {
            block.ops[word].iter().for_each(|op| visit(op, index, moment));
            moment += 2;
        }
        starts.push(moment);
    }
    starts
}

pub fn include(span: &mut Option<Span>, moment: u32) {
    *span = Some(span.map_or((moment, moment), |(first, last)| (first.min(moment), last.max(moment))));
}

/// The span of the mentions, widened over the loops that `life` covers.
pub fn widen((first, last): Span, life: Life, starts: &[u32]) -> Span {
    (
        if life.starts_inside() { first } else { starts[life.first_block()] },
        if life.ends_inside() { last } else { starts[life.last_block() + 1] - 1 },
    )
}

pub fn assign(program: &Program, lives: &Lives) -> Result<SecondaryMap<Reg, u32>, Error> {
    let mut spans: SecondaryMap<Reg, Option<Span>> = SecondaryMap::with_capacity(program.regs.len());
    let starts = moments(program, |op, _, moment| {
        op.reads().for_each(|reg| include(&mut spans[reg], moment));
        op.dests.iter().for_each(|&dest| include(&mut spans[dest], moment + 1));
    });
    let mut order: Vec<(Span, Reg)> =
        spans.iter().filter_map(|(reg, span)| Some((widen((*span)?, lives.of[reg], &starts), reg))).collect();
    order.sort_unstable();
    let mut group_of: SecondaryMap<Reg, &[Reg]> = SecondaryMap::new();
    program.groups.iter().for_each(|group| group.iter().for_each(|&member| group_of[member] = group));

    let mut numbers = SecondaryMap::with_capacity(program.regs.len());
    for (file, info) in &program.tables.files {
        let mut bank = Bank { states: vec![State::Free; info.registers.size as usize] };
        let mut active: BinaryHeap<Reverse<(u32, usize)>> = BinaryHeap::new();
        for &((first, last), reg) in order.iter().filter(|&&(_, reg)| program.regs[reg] == file) {
            while let Some(&Reverse((_, number))) = active.peek().filter(|Reverse((end, _))| *end < first) {
                bank.states[number] = State::Free;
                active.pop();
            }
            let is_to_come = |member: Reg| spans[member].is_some_and(|(start, _)| start >= first);
            let number = bank.take(reg, group_of[reg], is_to_come);
            let number = number.ok_or_else(|| Error::Internal(format!("no register is left for {reg}")))?;
            active.push(Reverse((last, number)));
            numbers[reg] = number as u32;
        }
    }
    Ok(numbers)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Free,
    Taken,
    /// Kept for a member of a group, unless the file runs out.
    KeptFor(Reg),
}

struct Bank {
    states: Vec<State>,
}

impl Bank {
    fn take(&mut self, reg: Reg, group: &[Reg], is_to_come: impl Fn(Reg) -> bool) -> Option<usize> {
        let find = |states: &[State], wanted| states.iter().position(|&state| state == wanted);
        if !group.is_empty()
            && find(&self.states, State::KeptFor(reg)).is_none()
            && let Some(start) =
                self.states.windows(group.len()).position(|run| run.iter().all(|&state| state == State::Free))
        {
            for (state, &member) in
                self.states[start..].iter_mut().zip(group).filter(|(_, member)| is_to_come(**member))
            {
                *state = State::KeptFor(member);
            }
        }
        let kept = if group.is_empty() { None } else { find(&self.states, State::KeptFor(reg)) };
        let number = kept
            .or_else(|| find(&self.states, State::Free))
            .or_else(|| self.states.iter().position(|&state| state != State::Taken))?;
        self.states[number] = State::Taken;
        Some(number)
    }
}
