//! What only a DSP counts, as text and as JSON.

use mmap_compiler::{DspStatistics, Share};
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
    let lanes = percent(counted.lane_use.part, counted.lane_use.whole);
    format!("{}    lane use: {lanes}\n", stalls_and_slots(&counted.stalls, &counted.slot_use))
}

pub fn stalls_and_slots(stalls: &[(String, u64)], slot_use: &[(String, Share)]) -> String {
    let stalls = stalls.iter().filter(|(_, cycles)| *cycles > 0);
    let stalls: Vec<_> = stalls.map(|(cause, cycles)| format!("{cause} {cycles}")).collect();
    let slots: Vec<_> =
        slot_use.iter().map(|(slot, share)| format!("{slot} {}", percent(share.part, share.whole))).collect();
    format!(
        "    stalls: {}\n    slot use: {}\n",
        if stalls.is_empty() { "none".into() } else { stalls.join(", ") },
        slots.join(", "),
    )
}
