//! The border rules. The texture unit clamps and wraps, and the others take a few operations on the coordinates.

use ir::{Border, Elem, Folding, Range, Storage};
use lir::{Builder, Val};

pub fn clamp(lir: &mut Builder, value: Val, range: Range) -> Val {
    if range.contains(lir.range(value)) {
        return value;
    }
    let raised = lir.max(value, range.min);
    lir.min(raised, range.max)
}

/// A coordinate that the texture unit clamps to the same pixel.
pub fn in_a_word(lir: &mut Builder, position: Val) -> Val {
    clamp(lir, position, Range::of(Storage::I32))
}

/// The coordinate inside a line that stands for a position, under a rule that repeats the line.
pub fn folded(
    lir: &mut Builder,
    position: Val,
    length: i64,
    border: Border,
    Folding { period, turn }: Folding,
) -> Val {
    let (range, inside) = (lir.range(position), Range::new(0, length - 1));
    if inside.contains(range) {
        return position;
    }
    let forward = match border {
        Border::Mirror if Range::new(-turn, turn).contains(range) => lir.elem(Elem::Abs, &[position]),
        Border::Reflect if Range::new(-1 - turn, turn).contains(range) => {
            let opposite = lir.sub(-1, position);
            let forward = lir.max(position, opposite);
            lir.assume(forward, Range::new(0, range.max.max(-1 - range.min)))
        }
        _ => lir.rem(position, period),
    };
    let back = lir.sub(turn, forward);
    let nearer = lir.min(forward, back);
    lir.assume(nearer, inside)
}

pub fn is_inside(lir: &mut Builder, position: Val, length: i64) -> Val {
    let (after_start, before_end) = (lir.le(0, position), lir.lt(position, length));
    lir.and(after_start, before_end)
}

/// An offset that reads the same pixels, and is at most twice as long as the line.
pub fn shortened(lir: &mut Builder, offset: Val, length: i64, border: Border) -> Val {
    match border.folding(length) {
        _ if Range::new(-length, length).contains(lir.range(offset)) => offset,
        Some(Folding { period, .. }) => {
            let rest = lir.rem(offset, period);
            lir.assume(rest, Range::new(0, period - 1))
        }
        None => clamp(lir, offset, Range::new(-length, length)),
    }
}
