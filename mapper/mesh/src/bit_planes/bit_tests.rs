//! Finds the bool images that are one bit of stored bytes, however the test is spelt. They are packed from those bytes.
//!
//! ```text
//! a % 2 == 1,  a > 127,  (a & 4) == 0
//! ```

use ir::{Literal, Storage};
use kernel::graph::{KernelBuilder, Node, NodeExpr, Shifted, View};
use plan::Point;

/// A deeper test is not looked into. It bounds the work, since operands that are shared are visited again.
const DEEPEST_TEST: u32 = 6;

#[derive(Clone, Copy)]
pub(super) struct BitTest {
    pub bytes: View,
    pub bit: i64,
    pub is_inverted: bool,
}

pub(super) fn find(builder: &KernelBuilder, image: Node) -> Option<BitTest> {
    let mut bytes = None;
    (builder.graph[image].depth <= DEEPEST_TEST && builder.stored(image).is_none()).then_some(())?;
    let holds = (0..=u8::MAX)
        .map(|byte| Some(value(builder, image.into(), byte, &mut bytes)? == Literal::Bool(true)));
    let holds: Vec<bool> = holds.collect::<Option<_>>()?;
    let bit =
        (0..8).find(|bit| (0..).zip(&holds).all(|(byte, &it)| (it != holds[0]) == (byte >> bit & 1 == 1)))?;
    Some(BitTest { bytes: bytes?, bit, is_inverted: holds[0] })
}

/// A cell's value, if it follows from this byte of one view.
fn value(builder: &KernelBuilder, read: Shifted, byte: u8, bytes: &mut Option<View>) -> Option<Literal> {
    match &builder.graph[builder.resolve(read.node)].expr {
        NodeExpr::Uniform(value) => builder.lir.literal(*value),
        _ if read.offset != Point::ZERO => None,
        &NodeExpr::Load(view) if *bytes.get_or_insert(view) == view => match builder.views[view].storage {
            Storage::U8 => Some(Literal::Int(byte.into())),
            Storage::I8 => Some(Literal::Int((byte as i8).into())),
            _ => None,
        },
        NodeExpr::Crop(source, _) => value(builder, *source, byte, bytes),
        NodeExpr::Elem(elem, reads) => {
            let operands = reads.iter().map(|&read| value(builder, read, byte, bytes));
            Some(elem.fold(&operands.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}
