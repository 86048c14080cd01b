//! When a word can issue, and what it waits for until then.

use super::Processor;
use super::stream::Stream;
use crate::code::{Request, Timer, Word};
use crate::statistics::Stalls;

/// The cycles up to which a word has waited for each cause in turn.
#[derive(Clone, Copy)]
pub struct Issue {
    pub earliest: u64,
    operand: u64,
    divider: u64,
    other_unit: u64,
    dma_wait: u64,
    /// After the last cause: room in the DMA's queue.
    pub cycle: u64,
}

impl Issue {
    pub fn for_other_unit(&self) -> u64 {
        self.other_unit - self.divider
    }

    pub fn count_stalls(&self, stalls: &mut Stalls) {
        stalls.operand += self.operand - self.earliest;
        stalls.divider += self.divider - self.operand;
        stalls.other_unit += self.for_other_unit();
        stalls.dma_wait += self.dma_wait - self.other_unit;
        stalls.dma_queue += self.cycle - self.dma_wait;
    }
}

impl Processor<'_> {
    /// `None` if the word needs a token that has not been sent.
    #[inline(always)]
    pub(super) fn issue_of(&self, word: &Word, stream: &Stream) -> Option<Issue> {
        let when_ready = |from, timers: &[Timer]| {
            timers.iter().fold(from, |cycle, timer| self.ready[timer.0 as usize].max(cycle))
        };
        let operand = when_ready(stream.cycle, &word.reads);
        let divider = when_ready(operand, &word.dividers);
        let (mut token, mut finish, mut room) = (0, 0, 0);
        let (mut tokens, mut starts) = (stream.tokens.iter(), 0);
        for request in word.requests.iter().filter(|request| self.datapath.is_enabled(request.enable)) {
            match request.action {
                Request::Wait => token = *tokens.next()?,
                Request::Signal => {}
                Request::AwaitTransfers(spared) => {
                    finish = self
                        .dma
                        .finish_of_all_but(self.datapath.word(spared) as usize, stream.unit)
                        .max(finish);
                }
                Request::Transfer(..) => {
                    starts += 1;
                    room = self.dma.room_for(starts);
                }
            }
        }
        let other_unit = divider.max(token);
        let dma_wait = other_unit.max(finish);
        Some(Issue {
            earliest: stream.cycle,
            operand,
            divider,
            other_unit,
            dma_wait,
            cycle: dma_wait.max(room),
        })
    }

    pub(super) fn occupy(&mut self, timer: Timer, until: u64) {
        let ready = &mut self.ready[timer.0 as usize];
        *ready = until.max(*ready);
    }
}
