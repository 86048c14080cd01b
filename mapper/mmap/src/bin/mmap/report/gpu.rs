//! What only a GPU counts, as text and as JSON.

use mmap_compiler::{GpuStatistics, Statistics};
use serde_json::{Value, json};

use super::dsp::stalls_and_slots;
use super::percent;

pub fn json_fields(counted: &Statistics, gpu: &GpuStatistics) -> [(&'static str, Value); 5] {
    [
        ("draws", json!(gpu.draws)),
        ("memory_bytes", json!(gpu.memory_bytes)),
        ("cache_hits", json!(gpu.cache_hits.fraction())),
        ("stalls", counted.stalls.iter().cloned().collect()),
        ("slot_use", counted.slot_use.iter().map(|(slot, share)| (slot, share.fraction())).collect()),
    ]
}

pub fn summary(counted: &Statistics, gpu: &GpuStatistics) -> String {
    let (registers, hits) = (counted.registers[0].1, percent(gpu.cache_hits.part, gpu.cache_hits.whole));
    let use_of_time = stalls_and_slots(&counted.stalls, &counted.slot_use);
    format!("{use_of_time}    draws: {}, registers: {registers}, texture cache hits: {hits}\n", gpu.draws)
}
