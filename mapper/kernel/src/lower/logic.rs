//! Logic on bit planes.

use ir::Elem;

use crate::graph::{Grid, KernelBuilder, Node};

/// An operation that gives a bool from bools, on all the lanes of words.
pub fn word_logic(builder: &mut KernelBuilder, words: Grid, elem: Elem, operands: &[Node]) -> Node {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let not_a = builder.xor(a, words.all_lanes());
    match elem {
        Elem::Not => not_a,
        Elem::And | Elem::Min => builder.and(a, b),
        Elem::Or | Elem::Max => builder.or(a, b),
        Elem::Xor | Elem::Ne => builder.xor(a, b),
        Elem::Eq => builder.xor(not_a, b),
        Elem::Lt => builder.and(not_a, b),
        Elem::Le => builder.or(not_a, b),
        Elem::Select => {
            let (chosen, rest) = (builder.and(a, operands[1]), builder.and(not_a, b));
            builder.or(chosen, rest)
        }
        _ => unreachable!("{elem} does not give a bool from bools"),
    }
}
