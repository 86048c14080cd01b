//! `--profile`: the cycles of each source line, as text and as JSON.

use std::cmp::Reverse;

use mmap_compiler::inspection::{Cost, Place, Profile};
use serde_json::{Value, json};

use super::Sources;
use crate::report::tidy;

/// The lines that took any time, the most costly first.
fn ranked(profile: &Profile) -> Vec<&(Place, Cost)> {
    let mut lines: Vec<_> = profile.lines.iter().filter(|(_, cost)| cost.cycles > 0).collect();
    lines.sort_by_key(|(_, cost)| Reverse(cost.cycles));
    lines
}

pub fn table(profile: &Profile, sources: &Sources) -> String {
    let total: u64 = profile.lines.iter().map(|(_, cost)| cost.cycles).sum();
    let row = |(place, Cost { cycles, stall_cycles }): &(Place, Cost)| {
        let (share, text) = (100.0 * *cycles as f64 / total as f64, tidy(sources.line(place).trim()));
        format!("{cycles:>12} {share:>5.1}% {stall_cycles:>12}  {}: {text}\n", tidy(&place.to_string()))
    };
    let mut text = format!("{:>12} {:>6} {:>12}  line\n", "cycles", "share", "stalled");
    text.extend(ranked(profile).into_iter().map(row));
    if profile.loose_cycles > 0 {
        text += &format!(
            "The {} loosely coupled cycles count once for each unit, less the {} in which one waits for the other.\n",
            profile.loose_cycles, profile.idle_cycles
        );
    }
    text
}

pub fn json(profile: &Profile) -> Value {
    let row = |(Place { file, line }, Cost { cycles, stall_cycles }): &(Place, Cost)| json!({"file": **file, "line": line, "cycles": cycles, "stall_cycles": stall_cycles});
    ranked(profile).into_iter().map(row).collect()
}
