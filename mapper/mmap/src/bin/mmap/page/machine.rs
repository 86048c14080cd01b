//! What a simulated machine did over time: the timeline of its units, and a mesh's map of activity.

use mmap_compiler::inspection::{Activity, Inspector, Period, Subject, Timeline, Track};
use mmap_compiler::{Element, Number, Size, Statistics};
use serde_json::{Value, json};

use super::code::Lines;
use super::gallery::Gallery;
use super::picture::{PackedImage, Sampling};
use crate::report::tidy;

pub fn timeline(timeline: &Timeline, counted: &Statistics, inspector: &Inspector, lines: &Lines) -> Value {
    let width = timeline.bin_cycles;
    let track = |Track { subject, bins, .. }: &Track| {
        let (kind, name, detail) = match *subject {
            Subject::Unit(name) => ("unit", name.into(), None),
            Subject::Dma => ("dma", "DMA".into(), None),
            Subject::Coupling => ("coupling", "Mode".into(), None),
            Subject::Kernel(index) => {
                let kernel = &counted.kernels[index];
                let detail = format!("{} unit, {}ly coupled", kernel.unit.name(), kernel.mode.name());
                ("kernel", tidy(&kernel.name), Some(detail))
            }
        };
        let [work, wait] = [0, 1].map(|kind| {
            let shares = (0..).zip(bins).map(|(bin, cycles)| shade(cycles[kind], width.min(counted.cycles - bin * width)));
            json!({"cycles": bins.iter().map(|cycles| cycles[kind]).sum::<u64>(), "shares": shares.collect::<Value>()})
        });
        json!({"kind": kind, "name": name, "detail": detail, "work": work, "wait": wait})
    };
    let line = |&word: &usize| {
        inspector.words.get(word)?.iter().find_map(|operation| lines.id(operation.place.as_ref()?))
    };
    let shown = timeline.tracks.iter().filter(|track| matches!(track.subject, Subject::Kernel(_))).count();
    json!({
        "cycles": counted.cycles, "bin_cycles": width, "forks": timeline.forks, "omitted": counted.kernels.len() - shown,
        "tracks": timeline.tracks.iter().map(track).collect::<Value>(),
        "lines": timeline.words.iter().map(line).collect::<Value>(),
    })
}

/// In each film, the first frame is the whole run, and the others are its periods.
pub fn activity(
    gallery: &mut Gallery,
    Activity { mesh, group, periods }: &Activity,
    size: Size,
) -> Option<Value> {
    let (first, later) = periods.split_first()?;
    let whole = later.iter().fold(first.clone(), Period::and);
    let mut film = |counts: fn(&Period) -> &Vec<u64>| {
        let cells =
            [&whole].into_iter().chain(periods).flat_map(|period| counts(period).iter().zip(&period.issued));
        let shares = cells.map(|(&count, &issued)| Number::Integer(shade(count, issued) as i64));
        gallery.add(PackedImage::new(
            Sampling { size: *mesh, step: *group, channels: 1 },
            Element::U8,
            shares,
        ))
    };
    Some(json!({
        "mesh": mesh, "block": [size.width().div_ceil(mesh[0]), size.height().div_ceil(mesh[1])],
        "periods": periods.iter().map(|period| json!([period.cycles.start, period.cycles.end])).collect::<Value>(),
        "changed": film(|period| &period.changed), "enabled": film(|period| &period.enabled),
    }))
}

/// A share in percent, to the nearest, but only nothing is 0.
fn shade(part: u64, whole: u64) -> u64 {
    ((100.0 * part as f64 / whole.max(1) as f64).round() as u64).max(part.min(1))
}
