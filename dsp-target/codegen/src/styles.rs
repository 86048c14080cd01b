//! The styles in which a program may be mapped onto a DSP.

use ir::Axis;
use kernel::Style;
use machine::DspMachine;

/// With more registers, loops seldom run short of them.
const FEW_REGISTERS: u32 = 48;
/// A loop that just fits the registers has none left to hide latencies, and a smaller one may be faster. These counts
/// are fixed, so that a plan which suits one machine is also tried on a slightly larger one.
const REGISTER_LADDER: [u32; 10] = [40, 33, 28, 24, 20, 17, 14, 12, 10, 8];
const RUNGS_TRIED: usize = 3;

/// The styles that are worth predicting after the default one.
pub(crate) fn promising(machine: &DspMachine) -> Vec<Style> {
    let lower = REGISTER_LADDER.into_iter().filter(|&count| is_short(machine) && count < machine.registers);
    let frugal = lower.take(RUNGS_TRIED).map(|count| Style { registers: Some(count), ..Style::DEFAULT });
    [lanes::<1>, lanes::<2>, lines].map(|change| change(Style::DEFAULT)).into_iter().chain(frugal).collect()
}

/// Stalls for want of registers are hard to predict, so plans that come close are scheduled too.
pub(crate) fn rival_margin(machine: &DspMachine) -> f64 {
    if is_short(machine) { 0.2 } else { 0.0 }
}

fn is_short(machine: &DspMachine) -> bool {
    machine.registers <= FEW_REGISTERS
}

/// Every style that tuning tries.
pub fn all() -> Vec<Style> {
    let combinations = Style::combinations(&[
        &[lanes::<1>, lanes::<2>, lanes::<4>],
        &[tiles::<-1>, tiles::<1>, tiles::<-2>, tiles::<2>],
        &[lines],
        &[|style| Style { first_axis: Axis::Y, ..style }],
    ]);
    combinations.into_iter().chain([4, 16, 64].map(Style::of_depth)).chain([Style::COMPACT]).collect()
}

const fn lanes<const BYTES: u32>(style: Style) -> Style {
    Style { lane_bytes: Some(BYTES), ..style }
}

const fn lines(style: Style) -> Style {
    Style { always_lines: true, ..style }
}

fn tiles<const SCALE: i32>(style: Style) -> Style {
    Style { tile_scale: SCALE, ..style }
}
