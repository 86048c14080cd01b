//! Chooses the direction, width and unrolling of a kernel's strips, by estimated cycles.
//!
//! The limits below are estimates, not derived from the machine. They affect speed and never results.

use ir::{Axis, Pass};
use plan::Point;

use super::lanes::QUAD;
use super::survey::Survey;
use super::tiling::Tiling;
use super::{lanes, periodic, work};
use crate::Work;
use crate::graph::{Kernel, KernelBuilder, Node, NodeExpr};

/// The operations in a loop's body beyond which the estimate grows in proportion, to keep code short.
const BODY_OPERATIONS: f64 = 400.0;
/// The same for SIMD vectors, which need a modulo schedule, and the share of the registers that it takes.
const VECTOR_BODY_OPERATIONS: f64 = 160.0;
const PIPELINE_SHARE: f64 = 0.625;
/// A shorter body is unrolled, so that its slots can be filled evenly.
const SHORT_BODY_OPERATIONS: f64 = 12.0;
/// Registers reserved for addresses, constants and the current cell's temporaries.
const WORKING_REGISTERS: f64 = 9.0;
/// The accesses charged for each missing register: more than a store and a load, since a spill evicts others too.
const ACCESSES_PER_SPILL: f64 = 8.0;
const STRIP_WIDTHS: [i32; 7] = [1, 2, 3, 4, 6, 8, 16];

pub fn best(builder: &KernelBuilder, kernel: &Kernel, survey: &Survey) -> Option<(Tiling, f64)> {
    let sweep = survey.sweep(builder);
    let unroll = builder.passes.enabled(Pass::Unroll) && !builder.style.compact;
    let widths = if unroll { &STRIP_WIDTHS[..] } else { &[1] };
    [Axis::X, Axis::Y]
        .into_iter()
        .filter(|&along| sweep.is_none_or(|sweep| sweep.axis == along))
        // Lanes run down only where the rows are too short for a loop.
        .filter(|&along| along == Axis::Y || builder.direction.axis == Axis::X)
        .flat_map(|along| widths.iter().map(move |&width| (along, width)))
        .filter(|&(along, width)| width <= kernel.domain.extent[along.other()])
        .filter(|&(along, width)| width == 1 || builder.shares_along(along))
        .filter(|&(along, width)| !survey.has_pairs() || along == Axis::Y && width % QUAD == 0)
        .filter(|&(along, width)| {
            !unroll || width % periodic::known_period(builder, kernel, survey, along.other()) == 0
        })
        .map(|(along, width)| of_width(builder, kernel, survey, along, width, unroll))
        .min_by(|a, b| a.1.total_cmp(&b.1))
}

/// Strips of the given direction and width, and the cycles that they take.
fn of_width(
    builder: &KernelBuilder,
    kernel: &Kernel,
    survey: &Survey,
    along: Axis,
    width: i32,
    unroll: bool,
) -> (Tiling, f64) {
    let (across, length) = (along.other(), kernel.domain.extent[along]);
    let sweep = survey.sweep(builder);
    let computed = || {
        survey.uses.iter().filter(|used| {
            !used.loaded && builder.graph[used.node].varies[along] && builder.shares_along(along)
        })
    };
    let own_history = |node: Node| match builder.graph[node].expr {
        NodeExpr::Window(window, _) if window.axis == along => window.history(),
        NodeExpr::Sweep(..) => 1,
        _ => 0,
    };
    let history = computed().map(|used| used.history[along].max(own_history(used.node))).max().unwrap_or(0);
    let registers: f64 = computed()
        .map(|used| {
            let lines = used.history[along] + own_history(used.node);
            let words = if used.paired && !used.converted { 0.5 } else { work::words(builder, used.node) };
            f64::from(lines * (width + used.reach[across].growth())) * words
        })
        .sum();
    let is_vector = builder.lir.lanes() > 0;
    let (working, longest) = match is_vector {
        true => (f64::from(builder.costs.registers) * PIPELINE_SHARE, VECTOR_BODY_OPERATIONS),
        false => (WORKING_REGISTERS, BODY_OPERATIONS),
    };
    let spilled = (registers + working - f64::from(builder.costs.registers)).clamp(0.0, registers);

    let strip = Point::oriented(along, length, width);
    let mut work = work::of_actions(builder, kernel) * strip.area() as f64;
    for used in survey.uses.iter().filter(|used| !used.loaded) {
        work += work::planned(builder, used, work::cells(builder, used.node, strip, used.reach));
    }
    for used in survey.uses.iter().filter(|used| used.loaded && used.converted) {
        // Packing a pair takes one operation for two cells.
        work += Work::arithmetic(0.5 * (strip + used.reach.growth()).area() as f64);
    }
    let line = work.operations() / f64::from(length);
    let period = survey.period(builder, along).max(survey.seed_period(along));
    let period = if builder.shares_along(along) { period } else { 1 };
    let known = periodic::known_period(builder, kernel, survey, along);
    let period =
        (1..known).map(|times| times * period).find(|lines| lines % known == 0).unwrap_or(known * period);
    let step = if unroll { step_for(line, history, period, length) } else { 1 };
    for used in survey.uses.iter().filter(|used| used.loaded) {
        // Loaded values are not carried: each iteration loads them again.
        let cells = work::cells(builder, used.node, Point::oriented(along, step, width), used.reach);
        let lines = cells[along].min(f64::from(step * used.readers));
        work += Work::memory(
            work::words(builder, used.node) * lines * cells[across] * f64::from(length) / f64::from(step),
        );
    }
    work += Work::memory(ACCESSES_PER_SPILL * spilled * f64::from(length));
    work.memory *= builder.direction.access_cost;
    let (work, in_memory) = lanes::with_unpacking(builder, work, work::unpacked_words(kernel, survey, strip));
    let rows_unpacked_in_memory = if in_memory >= 0.5 { i32::MAX } else { 0 };
    let bloat = (line * f64::from(step) / longest).max(1.0);
    let strips = (kernel.domain.extent[across] as u32).div_ceil(width as u32);
    // With a vector unit's latencies, the peeled lines take as long as filling the loop's pipeline.
    let starts = if history > 0 && is_vector { 2.0 } else { 1.0 };
    let cycles =
        (builder.costs.cycles(work) + starts * builder.costs.loop_overhead) * f64::from(strips) * bloat;
    let backward = sweep.is_some_and(|sweep| sweep.backward);
    (
        Tiling {
            along,
            backward,
            width,
            step,
            carries: history > 0,
            unrolled: false,
            first_line: 0,
            rows_unpacked_in_memory,
            interval: builder.costs.interval(work) * f64::from(step) / f64::from(length),
        },
        cycles,
    )
}

/// The unroll factor: enough lines that carried values rotate through registers without moves, that windows repeat
/// their pattern, and that the body is not tiny.
fn step_for(line_operations: f64, history: i32, period: i32, length: i32) -> i32 {
    // A tiny body is unrolled at most 8 times. Up to half as many lines again may be taken to avoid a remainder.
    let affordable = (BODY_OPERATIONS / line_operations) as i32;
    let least =
        history.min(affordable).max((SHORT_BODY_OPERATIONS / line_operations).ceil().min(8.0) as i32).max(1);
    let least = (least as u32).next_multiple_of(period as u32) as i32;
    let even = (least..=least + least / 2).step_by(period as usize).find(|step| length % step == 0);
    even.unwrap_or(least).min(length)
}
