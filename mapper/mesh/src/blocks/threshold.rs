//! Compares four bytes with one level in a single subtraction.
//!
//! It applies to any store of a byte that depends only on whether a stored byte, signed or not, is above a scalar. Such
//! stores are split off from the rest of their kernel.
//!
//! Each byte's difference is first made odd. A borrow from the byte below then only clears bit 0: it goes no further,
//! and there it can be read. The borrow out of the word guards a store of the fourth result.
//!
//! ```text
//! four loads, comparisons and stores of bytes  →  one load, subtraction and store of a word, and a guarded store
//! ```

use ir::{Axis, Elem, Kind, Literal, Pass, Range, Storage};
use kernel::graph::{
    Action, Addressing, EACH_BYTE, Kernel, KernelBuilder, Node, NodeExpr, Region, Shifted, View, either,
};
use kernel::loops::lanes::QUAD;
use lir::{Unit, Val};
use plan::Point;

/// Where the borrows of the low three bytes arrive.
const INNER_BORROWS: i64 = 0x0101_0100;
/// With fewer cells, preparing the level takes longer than the words save. The limit is an estimate.
const FEWEST_CELLS: i64 = 16;

/// Stores `results[0]` where a byte of `source` is at most `level`, and `results[1]` where it is above.
#[derive(Clone, Copy)]
struct Threshold {
    source: View,
    level: Val,
    results: [i64; 2],
    target: View,
}

/// Runs a kernel's thresholds four bytes at a time, and removes them from its actions.
pub(super) fn split_off(builder: &mut KernelBuilder, kernel: &mut Kernel) {
    let found: Vec<_> = kernel.actions.iter().map(|action| find(builder, kernel, action)).collect();
    if found.iter().all(Option::is_none) {
        return;
    }
    // Every action must see the views as they were before the kernel.
    let read = builder.cone(kernel.actions.iter().flat_map(Action::reads).map(|read| read.node), |_| true);
    let read = read.into_iter().filter_map(|node| builder.graph[node].expr.view());
    let touched: Vec<View> = read.chain(kernel.actions.iter().filter_map(Action::view)).collect();
    for (action, threshold) in std::mem::take(&mut kernel.actions).into_iter().zip(found) {
        let object = |view: View| builder.views[view].layout().map(|layout| layout.object);
        let is_alone = |target| touched.iter().filter(|&&view| object(view) == object(target)).count() == 1;
        let Some(threshold) = threshold.filter(|it| is_alone(it.target)) else {
            kernel.actions.push(action);
            continue;
        };
        let low_bit = builder.lir.and(threshold.level, 1);
        let is_odd = builder.lir.ne(low_bit, 0);
        either(builder, is_odd, |builder, is_odd| compare_words(builder, kernel, threshold, is_odd));
    }
}

fn find(builder: &mut KernelBuilder, kernel: &Kernel, action: &Action) -> Option<Threshold> {
    let Action::Store { view: target, offset: Point::ZERO, value, guard: None } = *action else {
        return None;
    };
    let Region { start, extent } = kernel.domain;
    let suits = start.x == 0 && extent.x % QUAD == 0 && extent.area() >= FEWEST_CELLS;
    let in_bytes = builder.views[target].storage.bytes() == 1 && builder.views[target].fills_words();
    if !suits || !in_bytes || !builder.passes.enabled(Pass::PackLanes) || !builder.style.lanes {
        return None;
    }
    let (comparison, results) = of_one_bool(builder, value)?;
    let [otherwise, then] = [results[0].integer()? & 0xFF, results[1].integer()? & 0xFF];
    let (elem @ (Elem::Lt | Elem::Le), &[left, right]) = operation_of(builder, comparison)? else {
        return None;
    };
    let holds_above = builder.as_uniform(left.node).is_some();
    let (level, pixels) = if holds_above { (left, right) } else { (right, left) };
    let (level, pixels) = (builder.as_uniform(level.node)?, unshifted(builder, pixels)?);
    let NodeExpr::Load(source) = *pixels else { return None };
    let storage = builder.views[source].storage;
    let is_bytes = matches!(storage, Storage::U8 | Storage::I8) && builder.views[source].fills_words();
    // Each parity of the level has its own code, and the PEs cannot branch apart.
    if !is_bytes || builder.lir.kind(level) != Kind::Int || builder.lir.unit(level) == Unit::Vector {
        return None;
    }
    let level = builder.lir.sub(level, i64::from(holds_above == (elem == Elem::Le)) + Range::of(storage).min);
    let results = if holds_above { [otherwise, then] } else { [then, otherwise] };
    Range::of(Storage::U8).contains(builder.lir.range(level)).then_some(Threshold {
        source,
        level,
        results,
        target,
    })
}

/// The bool that alone decides a value, and the value where that is false and where it is true.
fn of_one_bool(builder: &KernelBuilder, value: Shifted) -> Option<(Shifted, [Literal; 2])> {
    if builder.graph[value.node].kind == Kind::Bool {
        return Some((value, [false, true].map(Literal::Bool)));
    }
    let (elem, operands) = operation_of(builder, value)?;
    let constant =
        |read: &Shifted| builder.lir.function().integer(builder.as_uniform(read.node)?).map(Literal::Int);
    let mut varying = operands.iter().filter(|read| constant(read).is_none());
    let (Some(&operand), None) = (varying.next(), varying.next()) else { return None };
    let (condition, cases) = of_one_bool(builder, operand)?;
    let result =
        |case| elem.fold(&operands.iter().map(|read| constant(read).unwrap_or(case)).collect::<Vec<_>>());
    Some((condition, cases.map(result)))
}

/// What is read, if it is read at the current cell.
fn unshifted<'b>(builder: &'b KernelBuilder, read: Shifted) -> Option<&'b NodeExpr> {
    match &builder.graph[builder.resolve(read.node)].expr {
        _ if read.offset != Point::ZERO => None,
        NodeExpr::Crop(source, _) => unshifted(builder, *source),
        expr => Some(expr),
    }
}

fn operation_of<'b>(builder: &'b KernelBuilder, read: Shifted) -> Option<(Elem, &'b [Shifted])> {
    match unshifted(builder, read)? {
        NodeExpr::Elem(elem, operands) => Some((*elem, operands)),
        _ => None,
    }
}

fn compare_words(builder: &mut KernelBuilder, kernel: &Kernel, threshold: Threshold, level_is_odd: bool) {
    let Threshold { source, level, results: [below, above], target } = threshold;
    let [from, to] = [source, target].map(|view| builder.as_words(view).expect("the view fills words"));
    let pixels = builder.load(kernel.grid, from, Range::FULL);
    // Flipping the sign bit adds 128, as it has been added to the level.
    let is_signed = builder.views[source].storage == Storage::I8;
    let pixels = if is_signed { builder.xor(pixels, 0x80 * EACH_BYTE) } else { pixels };
    let difference = odd_differences(builder, pixels, level, level_is_odd);

    // Each lane gets the lesser result, and then the greater one where the comparison selects it.
    let due = if above > below { builder.xor(difference, -1) } else { difference };
    let due = builder.and(due, INNER_BORROWS);
    let extra = builder.mul(due, (above - below).abs());
    let extra = builder.shr(extra, 8);
    let word = builder.add(extra, above.min(below) * EACH_BYTE);
    let borrows = builder.lt(difference, 0);
    let top_is_due = if above > below { borrows } else { builder.elem(Elem::Not, &[borrows]) };
    let words = builder.layout(to);
    let top = builder.view_of(Addressing { offset: words.offset + QUAD - 1, ..words }, Storage::U8);
    let greater = builder.term(above.max(below)).into();
    let actions = vec![
        Action::store(to, word),
        Action::Store { view: top, offset: Point::ZERO, value: greater, guard: Some(top_is_due) },
    ];
    let extent = kernel.domain.extent.with(Axis::X, kernel.domain.extent.x / QUAD);
    builder.run(Kernel { grid: kernel.grid, domain: Region { extent, ..kernel.domain }, actions });
}

/// `level - pixel` in each byte, moved to an odd number without changing whether it is negative.
fn odd_differences(builder: &mut KernelBuilder, pixels: Node, level: Val, level_is_odd: bool) -> Node {
    let odd_level = builder.lir.add(level, i64::from(!level_is_odd));
    let levels = builder.lir.mul(odd_level, EACH_BYTE);
    let levels = builder.lir.assume(levels, Range::of(Storage::U32));
    let levels = builder.uniform(levels);
    if level_is_odd {
        let evens = builder.and(pixels, 0xFE * EACH_BYTE);
        return builder.sub(levels, evens);
    }
    let low_bits = builder.and(pixels, EACH_BYTE);
    let levels = builder.xor(low_bits, levels);
    builder.sub(levels, pixels)
}
