//! What only a DSP counts, as text.

use mmap_compiler::{DspStatistics, Share};

use super::percent;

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
