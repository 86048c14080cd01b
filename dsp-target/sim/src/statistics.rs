//! What a run measures.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// Until the last word has issued and all transfers have finished.
    pub cycles: u64,
    pub stalls: Stalls,
    /// The stalls that held the run up. While the units are loosely coupled, those are the *critical* unit's: the one
    /// that waits less for the other, and so most often the one that ends last.
    pub critical_stalls: Stalls,
    /// The cycles of work in the busiest slots, or in the DMA if that is busier. Of loosely coupled work, only the
    /// critical unit's counts.
    pub bound_cycles: u64,
    /// What sets it: `dma`, a kind of slot, or two kinds that share the work.
    pub bottleneck: String,
    pub dma_bytes: u64,
    pub slots: Vec<SlotUse>,
    /// The bytes of all lanes of the vector operations issued.
    pub lane_bytes: u64,
    /// The part of `lane_bytes` that guards and partial stores left enabled.
    pub enabled_lane_bytes: u64,
    /// The distinct registers that the listing names, by file.
    pub registers: [(&'static str, u64); 4],
}

/// The operations issued in one kind of slot, whether or not a guard disabled them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotUse {
    pub name: &'static str,
    pub issued: u64,
    /// How many such slots a word has.
    pub slots: u64,
}

/// Cycles spent waiting, by cause. While the units are loosely coupled, the waits of both count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stalls {
    pub operand: u64,
    pub divider: u64,
    /// For the banks that indexed accesses keep busy.
    pub bank: u64,
    /// For a transfer to finish, in a `dma.wait` or at the end of the run.
    pub dma_wait: u64,
    /// For room to start a transfer.
    pub dma_queue: u64,
    /// In a `wait` or a `join`.
    pub other_unit: u64,
}

impl Stalls {
    pub fn by_cause(&self) -> [(&'static str, u64); 6] {
        [
            ("operand", self.operand),
            ("divider", self.divider),
            ("bank", self.bank),
            ("dma_wait", self.dma_wait),
            ("dma_queue", self.dma_queue),
            ("other_unit", self.other_unit),
        ]
    }

    /// Combines the cycles of each cause.
    pub(crate) fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            operand: combine(self.operand, other.operand),
            divider: combine(self.divider, other.divider),
            bank: combine(self.bank, other.bank),
            dma_wait: combine(self.dma_wait, other.dma_wait),
            dma_queue: combine(self.dma_queue, other.dma_queue),
            other_unit: combine(self.other_unit, other.other_unit),
        }
    }

    pub fn total(&self) -> u64 {
        self.by_cause().iter().map(|(_, cycles)| cycles).sum()
    }
}
