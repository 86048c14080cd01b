//! What only a GPU counts, as text.

use mmap_compiler::{GpuStatistics, Statistics};

use super::dsp::stalls_and_slots;
use super::percent;

pub fn summary(counted: &Statistics, gpu: &GpuStatistics) -> String {
    let (registers, hits) = (counted.registers[0].1, percent(gpu.cache_hits.part, gpu.cache_hits.whole));
    let use_of_time = stalls_and_slots(&counted.stalls, &counted.slot_use);
    format!("{use_of_time}    draws: {}, registers: {registers}, texture cache hits: {hits}\n", gpu.draws)
}
