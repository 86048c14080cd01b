//! Reads the elements of a table where they came from, if the table only rearranges another.
//!
//! ```text
//! [w[o][1] for o in 0..64][5]  →  w[5][1]
//! ```
//!
//! A long comprehension is an image with a pixel for each item, so one pixel of that image is worked out.

use ir::{Axis, Literal, Op, Value};
use smallvec::SmallVec;

use super::editor::Editor;

/// Bounds the work on one element, in operations.
const MOST_STEPS: u32 = 256;

pub fn see_through(editor: &mut Editor) {
    for value in editor.order.clone() {
        let Some((table, place)) = source(editor, value) else { continue };
        let op = match editor.op(table) {
            Some(Op::Const(literals)) => Op::Const([literals[place]].into()),
            _ => Op::Index {
                array: table,
                index: editor.constant(editor.entries[value].run, Literal::Int(place as i64)),
            },
        };
        editor.entries[value].op = Some(op);
    }
}

fn source(editor: &Editor, element: Value) -> Option<(Value, usize)> {
    let inside = |table: Value, index: i64| index.clamp(0, editor.ty(table).elements() as i64 - 1);
    let &Op::Index { array, index } = editor.op(element)? else { return None };
    let &Op::Reshape(image) = editor.op(array)? else { return None };
    let &Op::Index { array: table, index: places } = editor.op(image)? else { return None };
    let (number, width) =
        (inside(array, editor.integer(index)?), editor.ty(image).size()?[Axis::X].greatest());
    let place = pixel(editor, places, [number % width, number / width], &mut { MOST_STEPS })?.integer()?;
    (!editor.is_image(element)).then(|| (table, inside(table, place) as usize))
}

/// One pixel of an image that follows from its coordinates alone.
fn pixel(editor: &Editor, image: Value, at: [i64; 2], steps: &mut u32) -> Option<Literal> {
    *steps = steps.checked_sub(1)?;
    match editor.op(image)? {
        Op::Const(literals) => Some(literals[0]),
        &Op::Coordinate(axis) => Some(Literal::Int(at[axis as usize])),
        Op::Elem(elem, operands) => {
            let operands = operands.iter().map(|&operand| pixel(editor, operand, at, steps));
            Some(elem.fold(&operands.collect::<Option<SmallVec<[Literal; 3]>>>()?))
        }
        _ => None,
    }
}
