//! What only a DSP counts, as text and as JSON.

use mmap_compiler::DspStatistics;
use serde_json::{Value, json};

use super::percent;

pub fn json_fields(counted: &DspStatistics) -> [(&'static str, Value); 4] {
    [
        ("dma_bytes", json!(counted.dma_bytes)),
        ("stalls", counted.stalls.iter().cloned().collect()),
        ("slot_use", counted.slot_use.iter().map(|(slot, share)| (slot, share.fraction())).collect()),
        ("lane_use", json!(counted.lane_use.fraction())),
    ]
}

pub fn summary(counted: &DspStatistics) -> String {
    let stalls = counted.stalls.iter().filter(|(_, cycles)| *cycles > 0);
    let stalls: Vec<_> = stalls.map(|(cause, cycles)| format!("{cause} {cycles}")).collect();
    let slots: Vec<_> = counted
        .slot_use
        .iter()
        .map(|(slot, share)| format!("{slot} {}", percent(share.part, share.whole)))
        .collect();
    format!(
        "    stalls: {}\n    slot use: {}\n    lane use: {}\n",
        if stalls.is_empty() { "none".into() } else { stalls.join(", ") },
        slots.join(", "),
        percent(counted.lane_use.part, counted.lane_use.whole)
    )
}
