//! A run's headline figures, and what limits it.

use mmap_compiler::Statistics;
use serde_json::{Value, json};

use super::Side;
use crate::report::milliseconds;
use crate::report::percent;

/// Such as `12,345`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub fn figure(label: &str, value: impl ToString, note: &str) -> Value {
    json!({"label": label, "value": value.to_string(), "note": note})
}

pub fn summary(side: &Side) -> Value {
    let (executable, measurement) = (&side.code.executable, side.measurement);
    let compiled = format!("compiled in {}", milliseconds(side.code.compile_time));
    let pixels = (executable.size().width() * executable.size().height()) as f64;
    let Some(counted) = &measurement.run.statistics else {
        let figures = match executable.scamp_kernel() {
            Some(kernel) => vec![
                figure("Instructions", kernel.instructions, &compiled),
                figure("Bus steps", kernel.bus_steps, "for any image"),
                figure("Registers", kernel.registers, "analogue, in each pixel"),
                figure("Margin", kernel.margin, "unchecked pixels at each edge"),
            ],
            None => {
                let rate = pixels / measurement.run_time.as_secs_f64().max(1e-9) / 1e6;
                vec![
                    figure("Run time", milliseconds(measurement.run_time), &compiled),
                    figure("Megapixels a second", rough(rate), "on this computer"),
                ]
            }
        };
        return json!({"label": side.label, "figures": figures});
    };
    let Statistics { cycles, stall_cycles, bound_cycles, .. } = *counted;
    // Both units stall on their own while they are loosely coupled.
    let (time, whose) = match side.profiled.map_or(0, |(_, profile)| profile.loose_cycles) {
        0 => (cycles, "the cycles"),
        loose => (cycles + loose, "both units' time"),
    };
    let mut figures = vec![
        figure(
            "Cycles",
            grouped(cycles),
            &format!("{} pixels a cycle", rough(pixels / cycles.max(1) as f64)),
        ),
        figure(
            "Busiest slot",
            grouped(bound_cycles),
            &format!("{} of the cycles", percent(bound_cycles, cycles)),
        ),
        figure("Stall cycles", grouped(stall_cycles), &format!("{} of {whose}", percent(stall_cycles, time))),
    ];
    match &counted.dsp {
        Some(dsp) => figures.extend([
            figure(
                "DMA bytes",
                grouped(dsp.dma_bytes),
                &format!("{} a pixel", rough(dsp.dma_bytes as f64 / pixels)),
            ),
            figure("Lane use", percent(dsp.lane_use.part, dsp.lane_use.whole), "in vector operations"),
        ]),
        None if let Some(gpu) = &counted.gpu => figures.extend([
            figure(
                "Memory bytes",
                grouped(gpu.traffic_bytes),
                &format!("{} a pixel", rough(gpu.traffic_bytes as f64 / pixels)),
            ),
            figure(
                "Draws",
                grouped(gpu.draws),
                &format!(
                    "{} of their reads hit the cache",
                    percent(gpu.cache_hits.part, gpu.cache_hits.whole)
                ),
            ),
        ]),
        None => figures.push(figure("I/O cycles", grouped(counted.io_cycles), "not part of the cycles")),
    }
    figures.push(figure(
        if counted.gpu.is_some() { "Shader instructions" } else { "Instruction words" },
        grouped(executable.instructions().unwrap_or(0) as u64),
        &compiled,
    ));
    json!({"label": side.label, "figures": figures, "stalls": stalls(counted), "limit": (cycles > 0).then(|| limit(counted)), "cycles": cycles})
}

/// What a stall of this cause waits for.
fn awaited(cause: &str) -> &'static str {
    match cause {
        "dma_wait" => "transfers to finish",
        "dma_queue" => "room in the DMA's queue",
        "memory" => "memory",
        "draw" => "draws to start or end",
        "bank" => "banks of memory",
        "divider" => "the divider",
        "other_unit" => "the other unit",
        _ => "operands",
    }
}

/// Each cause that occurs, the most costly first.
fn stalls(counted: &Statistics) -> Value {
    let mut causes: Vec<_> = counted.stalls.iter().filter(|(_, cycles)| *cycles > 0).collect();
    causes.sort_by_key(|(_, cycles)| std::cmp::Reverse(*cycles));
    causes
        .iter()
        .map(|(cause, cycles)| json!([awaited(cause), cycles, percent(*cycles, counted.stall_cycles)]))
        .collect()
}

/// To two significant digits, or to a whole number.
fn rough(number: f64) -> String {
    match number {
        0.0 | 10.0.. => grouped(number.round() as u64),
        _ => format!("{number:.*}", (1.0 - number.log10().floor()) as usize),
    }
}

/// A heading and its evidence. The limit is the largest of the busiest slot, the stalls and the rest.
fn limit(counted: &Statistics) -> [String; 2] {
    let &Statistics { cycles, bound_cycles, .. } = counted;
    let resource = match counted.bottleneck.as_str() {
        "dma" => "the DMA".into(),
        "memory" => "the memory bus".into(),
        "controller" => "the controller".into(),
        slots if slots.contains(' ') => format!("the {slots} slots"),
        slot => format!("the {slot} slot"),
    };
    let stalls: u64 = counted.critical_stalls.iter().map(|(_, cycles)| cycles).sum();
    let cause = match counted.critical_stalls.iter().max_by_key(|(_, cycles)| cycles).map_or("", |it| &it.0) {
        "dma_wait" | "dma_queue" => "the DMA",
        cause => awaited(cause),
    };
    let (busy, rest) = (percent(bound_cycles, cycles), cycles.saturating_sub(bound_cycles + stalls));
    if bound_cycles >= stalls.max(rest) {
        let verb = if resource.ends_with("slots") { "They are" } else { "It is" };
        return [format!("Limited by {resource}."), format!("{verb} busy for {busy} of the cycles.")];
    }
    let limit =
        if stalls >= rest { format!("waiting for {cause}") } else { "work that does not overlap".into() };
    [format!("Limited by {limit}."), format!("Nothing is busier than {resource}, at {busy} of the cycles.")]
}
