//! What a run measures.

use machine::mesh::Slots;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The issue cycle of the last word, plus 1.
    pub cycles: u64,
    /// Cycles spent waiting for a register or a divider.
    pub stall_cycles: u64,
    /// Those spent waiting for a divider alone.
    pub divider_stalls: u64,
    /// Cycles to load and unload the images. They are not part of `cycles`.
    pub io_cycles: u64,
    /// The cycles of work in the busiest kind of slot.
    pub bound_cycles: u64,
    /// That kind of slot.
    pub bottleneck: &'static str,
    /// Words in the listing.
    pub instructions: usize,
    /// Distinct PE registers that the listing names.
    pub registers: usize,
    pub predicates: usize,
    pub controller_registers: usize,
    /// Operations issued, whether or not a guard disabled them.
    pub issued: SlotCounts,
}

/// A number of operations for each kind of slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlotCounts {
    pub control: u64,
    pub alu: u64,
    pub net: u64,
    pub mem: u64,
}

impl SlotCounts {
    pub const NAMES: [&str; 4] = ["control", "alu", "net", "mem"];

    pub(crate) fn add(&mut self, other: &SlotCounts) {
        self.control += other.control;
        self.alu += other.alu;
        self.net += other.net;
        self.mem += other.mem;
    }

    /// Each kind of slot: its name, its count here, and how many of them a word has.
    pub fn against(&self, slots: &Slots) -> [(&'static str, u64, u64); 4] {
        let (counts, slots) =
            ([self.control, self.alu, self.net, self.mem], [slots.control, slots.alu, slots.net, slots.mem]);
        std::array::from_fn(|kind| (SlotCounts::NAMES[kind], counts[kind], slots[kind].into()))
    }
}
