//! The position and the pointers inside a kernel's loops.

use ir::{Axis, Elem, Range};
use lir::{Builder, Val};
use plan::PerAxis;

use crate::graph::Walk;

/// The offset that the open loops have reached.
#[derive(Clone)]
pub struct Cursor {
    pub position: PerAxis<Val>,
    /// The same offset in bytes, for each set of strides.
    pointers: Vec<(Walk, Val)>,
}

impl Cursor {
    pub fn new(lir: &mut Builder, corner: Option<PerAxis<Val>>, mut walks: Vec<Walk>) -> Self {
        walks.sort_unstable();
        walks.dedup();
        let zero = lir.int(0);
        Self {
            position: corner.unwrap_or(PerAxis::new(zero, zero)),
            pointers: walks.into_iter().map(|walk| (walk, walk.base.unwrap_or(zero))).collect(),
        }
    }

    /// The cursor inside the loop that has just been opened.
    pub fn advancing(&self, lir: &mut Builder, axis: Axis, step: i32, count: i32) -> Self {
        let mut advance = |start: Val, step: i32| {
            let last = i64::from(step) * i64::from(count - 1);
            let range = Elem::Add.range(&[lir.range(start), Range::new(last.min(0), last.max(0))]);
            lir.induction(start, step, range)
        };
        let position = self.position.with(axis, advance(self.position[axis], step));
        let pointers = self
            .pointers
            .iter()
            .map(|&(walk, at)| (walk, advance(at, walk.strides[axis].wrapping_mul(step))));
        Self { position, pointers: pointers.collect() }
    }

    pub fn pointer(&self, walk: Walk) -> Option<Val> {
        self.pointers.iter().find(|&&(known, _)| known == walk).map(|&(_, pointer)| pointer)
    }
}
