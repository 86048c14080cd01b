//! The figures that describe a mesh-connected SIMD array.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// A torus of processing elements (PEs) in lock step, and their controller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MeshMachine {
    pub name: String,
    pub rows: u32,
    pub columns: u32,
    /// Registers in each PE.
    pub registers: u32,
    pub register_bits: u32,
    /// Predicates in each PE.
    pub predicates: u32,
    /// Bytes in each PE.
    pub memory: u32,
    pub instruction_words: u32,
    pub controller: Controller,
    pub slots: Slots,
    pub latency: Latency,
    pub io: ImageIo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Controller {
    pub registers: u32,
    /// Bytes of data memory.
    pub memory: u32,
    /// Extra cycles for a taken branch.
    pub branch_penalty: u32,
}

/// How many operations of each kind a word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub control: u32,
    pub alu: u32,
    pub net: u32,
    pub mem: u32,
}

/// Cycles from an operation's issue to the first word that can use its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency {
    pub integer: u32,
    pub hop: u32,
    pub load: u32,
    pub multiply: u32,
    pub f32: u32,
    pub global_or: u32,
    /// Integer and f32 division and square root, which are not pipelined.
    pub divide: u32,
}

/// What image input and output move in a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageIo {
    /// Columns of the array.
    pub columns: u32,
    /// Bits for each PE of those columns.
    pub bits: u32,
}

impl MeshMachine {
    /// The number of PEs.
    pub fn elements(&self) -> usize {
        self.rows as usize * self.columns as usize
    }

    /// The width and height of the block of an image that each PE holds.
    pub fn block_size(&self, width: u32, height: u32) -> (u32, u32) {
        (width.div_ceil(self.columns), height.div_ceil(self.rows))
    }

    /// The cycles that it takes to load or unload one image.
    pub fn io_cycles(&self, block_bytes: u64) -> u64 {
        u64::from(self.columns.div_ceil(self.io.columns)) * (block_bytes * 8).div_ceil(self.io.bits.into())
    }
}

/// The values that a numeric field may take.
pub(crate) fn allowed_values(key: &str) -> RangeInclusive<i64> {
    match key {
        "rows" | "columns" | "io.columns" | "io.bits" => 1..=4096,
        "register_bits" => 32..=32,
        "predicates" => 1..=256,
        "memory" | "controller.memory" => 0..=1 << 31,
        "instruction_words" => 1..=1 << 22,
        "controller.branch_penalty" => 0..=1024,
        _ if key.starts_with("slots.") => 1..=16,
        _ => 1..=1024,
    }
}
