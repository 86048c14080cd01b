//! The timing model: a word issues as soon as everything that it reads is ready.

use crate::SlotCounts;
use crate::code::{DIVIDERS, Word};

#[derive(Default)]
pub struct Clock {
    /// The first cycle in which each register or divider can be used.
    ready: Vec<u64>,
    /// Cycles that a taken branch adds before the next word.
    pub pending_penalty: u64,
    /// The issue cycle of the last word, plus 1.
    pub cycles: u64,
    pub stall_cycles: u64,
    /// Those for which a word had its operands.
    pub divider_stalls: u64,
    pub issued: SlotCounts,
}

impl Clock {
    pub fn new(timers: usize) -> Clock {
        Clock { ready: vec![0; timers], ..Clock::default() }
    }

    pub fn issue(&mut self, word: &Word) {
        let earliest = self.cycles + std::mem::take(&mut self.pending_penalty);
        let cycle =
            word.waits_for.iter().fold(earliest, |cycle, timer| cycle.max(self.ready[timer.0 as usize]));
        if cycle > earliest {
            let operands = word.waits_for.iter().filter(|timer| timer.0 as usize >= DIVIDERS);
            self.divider_stalls +=
                cycle - operands.fold(earliest, |cycle, it| cycle.max(self.ready[it.0 as usize]));
        }
        for &(timer, latency) in &word.occupies {
            let ready = &mut self.ready[timer.0 as usize];
            *ready = (*ready).max(cycle + u64::from(latency));
        }
        self.stall_cycles += cycle - earliest;
        self.cycles = cycle + 1;
        self.issued.add(&word.slots);
    }

    pub fn take_branch(&mut self, penalty: u32) {
        self.pending_penalty = penalty.into();
    }
}
