//! Chooses the sums that are computed two at a time, in the 16-bit halves of a word (SIMD within a register).
//!
//! This needs no packed arithmetic. A word `low + high * 2¹⁶` is linear in both lanes, so a weighted sum of such words
//! holds the two sums, whatever carries occur on the way.
//!
//! ```text
//! s0 = a0 + b0; s2 = a2 + b2  →  s = (a0 + a2 * 2¹⁶) + (b0 + b2 * 2¹⁶); s0 = s & 0xFFFF; s2 = s >> 16
//! ```

use ir::{Axis, Elem, Pass, Range, Storage};
use plan::Point;
use rustc_hash::FxHashSet;

use super::survey;
use super::survey::{Outside, Survey, Use};
use crate::Work;
use crate::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr, Pick, Shifted};

/// The weight of the high lane.
pub const HIGH_LANE: i64 = 1 << 16;
/// The cells whose bytes fill a word. The first and third are one pair, and the second and fourth another.
pub const QUAD: i32 = 4;
/// The operations that unpack two 16-bit values from one word: a store and two loads, or a mask and a shift.
const UNPACK_IN_MEMORY: f64 = 3.0;
const UNPACK_IN_ARITHMETIC: f64 = 2.0;

/// The same kernel with its narrow sums computed in pairs, if it has any.
pub fn in_lanes(builder: &mut KernelBuilder, kernel: &Kernel, outside: Outside) -> Option<(Kernel, Survey)> {
    let suits = builder.passes.enabled(Pass::PackLanes) && builder.costs.multiply_add && builder.style.lanes;
    if !suits || kernel.grid.is_packed() || kernel.domain.extent.x < QUAD || kernel.grid.fits_registers() {
        return None;
    }
    let mut survey = survey::of(builder, kernel, outside);
    let is_written = |view| kernel.actions.iter().any(|action| action.view() == Some(view));
    let in_place = survey.exprs(builder).filter_map(NodeExpr::view).any(is_written);
    choose_pairs(builder, &mut survey);
    if in_place || !survey.has_pairs() || survey.sweep(builder).is_some() {
        return None;
    }
    let actions = kernel
        .actions
        .iter()
        .map(|&action| as_high_bytes(builder, action, &survey).unwrap_or(action))
        .collect();
    let kernel = Kernel { actions, ..*kernel };
    let mut survey = survey::of(builder, &kernel, outside);
    choose_pairs(builder, &mut survey);
    count_conversions(builder, &kernel, &mut survey);
    Some((kernel, survey))
}

/// Adds the work of unpacking `words` words. Also returns the share of them that should go through memory to balance
/// the slots. That share is unpacked first, since its latency is longer.
pub fn with_unpacking(builder: &KernelBuilder, work: Work, words: f64) -> (Work, f64) {
    if words == 0.0 {
        return (work, 0.0);
    }
    let slots = builder.costs.slots;
    let (arithmetic, memory) = (UNPACK_IN_ARITHMETIC * words, UNPACK_IN_MEMORY * words);
    let room = (work.arithmetic + arithmetic) / slots.arithmetic
        - work.memory / slots.memory
        - builder.costs.loop_overhead;
    let share = (room / (arithmetic / slots.arithmetic + memory / slots.memory)).clamp(0.0, 1.0);
    (work + Work::arithmetic(arithmetic * (1.0 - share)) + Work::memory(memory * share), share)
}

/// Whether a node's cells are stored as bytes in whole words, or are the padding of such cells.
pub fn is_bytes(builder: &KernelBuilder, node: Node) -> bool {
    match builder.graph[builder.resolve(node)].expr {
        NodeExpr::Pad(_, source) => is_bytes(builder, source),
        NodeExpr::Load(view) => {
            builder.views[view].storage == Storage::U8 && builder.views[view].fills_words()
        }
        _ => false,
    }
}

fn choose_pairs(builder: &KernelBuilder, survey: &mut Survey) {
    for used in survey.uses.iter_mut().filter(|used| !used.loaded && !used.merged) {
        let info = &builder.graph[used.node];
        let is_column_sum = matches!(info.expr, NodeExpr::Window(window, _) if window.pick == Pick::Sum && window.axis == Axis::Y);
        let fits = info.is_certain && Range::of(Storage::U16).contains(info.range);
        used.paired = fits && (used.sum.is_some() || is_column_sum) && info.varies.x && info.varies.y;
    }
    // A sum that only copies its operand is paired only if that operand is.
    for index in (0..survey.uses.len()).rev() {
        if let Some([(_, only)]) = survey.uses[index].sum.as_ref().map(|sum| &sum.terms[..]) {
            survey.uses[index].paired &= survey.is_paired(builder.resolve(only.node));
        }
    }
}

/// A store of `sum >> count` in bytes, as a store of the high bytes of that sum scaled up.
fn as_high_bytes(builder: &mut KernelBuilder, action: Action, survey: &Survey) -> Option<Action> {
    let Action::Store { view, offset: Point::ZERO, value, guard: None } = action else { return None };
    let info = &builder.graph[builder.resolve(value.node)];
    let NodeExpr::Elem(Elem::Shr, reads) = &info.expr else { return None };
    let (sum, count) = (reads[0], builder.lir.function().integer(builder.as_uniform(reads[1].node)?)?);
    let in_bytes = builder.views[view].storage == Storage::U8 && builder.views[view].fills_words();
    let fits = (1..=8).contains(&count) && Range::of(Storage::U8).contains(info.range);
    let is_here = value.offset == Point::ZERO && sum.offset == Point::ZERO;
    if !in_bytes || !fits || !is_here || !survey.is_paired(builder.resolve(sum.node)) {
        return None;
    }
    let outer_origin = builder.lir.origin();
    builder.lir.set_origin(info.origin);
    let value = builder.weighted_sum(&[(1 << (8 - count), sum)]).node;
    builder.lir.set_origin(outer_origin);
    Some(Action::HighBytes { view, value })
}

/// Finds the nodes that must be packed into pairs, or unpacked from them.
fn count_conversions(builder: &KernelBuilder, kernel: &Kernel, survey: &mut Survey) {
    let operands = |used: &Use| -> Vec<Node> {
        match &used.sum {
            Some(sum) => sum.terms.iter().map(|(_, read)| builder.resolve(read.node)).collect(),
            None => builder.graph[used.node]
                .expr
                .operands()
                .iter()
                .map(|&(node, _)| builder.resolve(node))
                .collect(),
        }
    };
    let (mut packed, mut unpacked) = (FxHashSet::default(), FxHashSet::default());
    for used in survey.uses.iter().filter(|used| !used.loaded && !used.merged) {
        match used.paired {
            true if sums_bytes(builder, used) => {}
            true => packed.extend(operands(used)),
            false => unpacked.extend(operands(used)),
        }
    }
    let reads = kernel
        .actions
        .iter()
        .filter(|action| !matches!(action, Action::HighBytes { .. }))
        .flat_map(Action::reads);
    unpacked.extend(reads.map(|Shifted { node, .. }| builder.resolve(node)));
    for used in &mut survey.uses {
        used.converted = if used.paired { &unpacked } else { &packed }.contains(&used.node);
    }
}

/// Whether a node is a sum along a row of bytes, which takes its operands straight from words.
pub fn sums_bytes(builder: &KernelBuilder, used: &Use) -> bool {
    used.sum.as_ref().is_some_and(|sum| sum.is_one_row() && is_bytes(builder, sum.terms[0].1.node))
}
