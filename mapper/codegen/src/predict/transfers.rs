//! Models the DMA queue: transfers are served in order, in parallel with the computation.

use std::collections::VecDeque;

use crate::target::DmaInfo;

/// What one transfer moves.
#[derive(Clone, Copy)]
pub struct TransferSize {
    pub row_bytes: f64,
    pub rows: f64,
}

#[derive(Clone)]
pub struct Transfers {
    engine: Option<DmaInfo>,
    /// The ends of those that have not been awaited, in rising order.
    ends: VecDeque<f64>,
    /// The cycles in which bytes have moved.
    pub busy: f64,
}

impl Transfers {
    pub fn new(engine: Option<DmaInfo>) -> Self {
        Self { engine, ends: VecDeque::new(), busy: 0.0 }
    }

    /// Gives the time at which the engine has room for the transfer, which is `now` or later.
    pub fn start(&mut self, now: f64, TransferSize { row_bytes, rows }: TransferSize) -> f64 {
        let Some(engine) = self.engine else { return now };
        let now = self.end_before(engine.in_flight as usize - 1).max(now);
        let duration = engine.transfer_cycles(row_bytes, rows).ceil();
        self.busy += duration;
        let first_byte = if duration > 0.0 { now + engine.latency } else { now };
        self.ends.push_back(self.end_before(0).max(first_byte) + duration);
        now
    }

    /// Gives the time at which all but the `latest` have ended.
    pub fn wait(&mut self, now: f64, latest: usize) -> f64 {
        let end = self.end_before(latest);
        self.ends.drain(..self.ends.len().saturating_sub(latest));
        now.max(end)
    }

    pub fn delay(&mut self, cycles: f64) {
        self.ends.iter_mut().for_each(|end| *end += cycles);
    }

    /// When the last transfer but the `latest` ends.
    pub fn end_before(&self, latest: usize) -> f64 {
        self.ends.iter().rev().nth(latest).copied().unwrap_or(0.0)
    }
}
