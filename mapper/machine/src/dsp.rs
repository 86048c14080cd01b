//! The figures that describe a DSP with a scalar unit, a wide vector unit and a DMA engine.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The fields outside any group describe the vector unit, or the machine as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DspMachine {
    pub name: String,
    /// Elements in a vector register. Each can also be cut into lanes of 16 or 8 bits.
    pub elements: u32,
    pub element_bits: u32,
    /// Vector registers.
    pub registers: u32,
    /// Lane masks.
    pub masks: u32,
    pub address_registers: u32,
    /// Bytes of vector memory.
    pub memory: u32,
    /// Banks of vector memory, interleaved by words of 32 bits.
    pub banks: u32,
    /// Bytes.
    pub external_memory: u64,
    pub instruction_words: u32,
    pub scalar: ScalarUnit,
    pub control: Control,
    pub slots: Slots,
    pub latency: Latency,
    pub dma: Dma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScalarUnit {
    pub registers: u32,
    /// Bytes of data memory.
    pub memory: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Control {
    /// Extra cycles for a taken branch.
    pub branch_penalty: u32,
    /// Extra cycles to go from tightly to loosely coupled mode, or back.
    pub switch: u32,
}

/// How many operations of each kind a word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub branch: u32,
    pub scalar_alu: u32,
    pub scalar_mac: u32,
    pub scalar_mem: u32,
    pub vector_alu: u32,
    pub vector_mac: u32,
    pub vector_mem: u32,
}

/// Cycles from an operation's issue to the first word that can use its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency {
    pub integer: u32,
    /// Vector multiplies whose results have 8 or 16 bits.
    pub short_multiply: u32,
    /// All other multiplies, those of f32 included.
    pub multiply: u32,
    pub f32: u32,
    pub shuffle: u32,
    /// Every exchange between the units.
    pub broadcast: u32,
    pub scalar_load: u32,
    pub vector_load: u32,
    /// Integer and f32 division and square root, which are not pipelined.
    pub divide: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dma {
    /// How many transfers can be unfinished at once.
    pub in_flight: u32,
    /// Cycles from the start of a transfer to its first byte.
    pub latency: u32,
    /// For all transfers together.
    pub bytes_per_cycle: u32,
    /// The least cycles that each row of a transfer takes, however short it is.
    pub row_cycles: u32,
}

impl DspMachine {
    /// The size of a vector register.
    pub fn vector_bytes(&self) -> u32 {
        self.elements * self.element_bits / 8
    }
}

/// The values that a numeric field may take.
pub(crate) fn allowed_values(key: &str) -> RangeInclusive<i64> {
    match key {
        "elements" => 16..=16,
        "element_bits" => 32..=32,
        "masks" => 1..=256,
        "banks" => 1..=64,
        "memory" | "scalar.memory" => 0..=1 << 31,
        "external_memory" => 0..=1 << 32,
        "instruction_words" => 1..=1 << 22,
        "dma.latency" => 0..=1 << 16,
        "dma.bytes_per_cycle" => 1..=1 << 16,
        _ if key.starts_with("control.") => 0..=1024,
        _ if key.starts_with("slots.") => 1..=16,
        _ => 1..=1024,
    }
}
