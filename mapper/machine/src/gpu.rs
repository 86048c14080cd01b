//! The figures that describe an embedded GPU: shader cores with registers of four components, and a controller.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuMachine {
    pub name: String,
    pub cores: u32,
    /// The pixels that run in lock step.
    pub group_pixels: u32,
    /// The most groups that a core holds at once.
    pub resident_groups: u32,
    /// In each core, for each pixel of a group. The resident groups share them.
    pub registers: u32,
    /// The most that one shader may use.
    pub shader_registers: u32,
    /// Constant registers.
    pub constants: u32,
    /// How many images a draw can read.
    pub textures: u32,
    /// How many it can write.
    pub targets: u32,
    /// Bytes.
    pub external_memory: u64,
    /// Of external memory, for all cores together.
    pub bytes_per_cycle: u32,
    pub instruction_words: u32,
    pub controller: Controller,
    pub slots: Slots,
    pub latency: Latency,
    pub cache: Cache,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Controller {
    pub registers: u32,
    /// Extra cycles for a taken branch.
    pub branch_penalty: u32,
    /// The cycles that starting a draw takes.
    pub draw: u32,
}

/// How many operations of each kind a shader's word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub vector: u32,
    pub special: u32,
    pub texture: u32,
    pub control: u32,
}

/// Cycles from an operation's issue to the first word that can use its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency {
    pub vector: u32,
    pub special: u32,
    /// From when the cache has the texels.
    pub texture: u32,
}

/// Each core's texture cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cache {
    pub bytes: u32,
    pub line_bytes: u32,
    pub ways: u32,
}

impl GpuMachine {
    /// How many groups a core holds at once, of a shader that uses so many registers.
    pub fn groups_with(&self, registers: u32) -> u32 {
        (self.registers / registers.max(1)).min(self.resident_groups)
    }
}

/// The values that a numeric field may take.
pub(crate) fn allowed_values(key: &str) -> RangeInclusive<i64> {
    match key {
        "group_pixels" => 4..=4,
        "cores" | "resident_groups" => 1..=64,
        "registers" | "shader_registers" | "constants" | "textures" => 1..=1 << 14,
        "targets" | "cache.ways" => 1..=16,
        "external_memory" => 0..=1 << 32,
        "instruction_words" => 1..=1 << 22,
        "controller.branch_penalty" | "controller.draw" => 0..=1 << 16,
        "cache.bytes" => 0..=1 << 20,
        "cache.line_bytes" => 16..=256,
        "slots.control" => 1..=1,
        _ if key.starts_with("slots.") => 1..=4,
        _ => 1..=1024,
    }
}
