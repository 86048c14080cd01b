//! A template's pixels, for loops that take one tap at a time.

use std::sync::Arc;

use super::Builder;
use crate::{Border, Literal, Op, Tap, Value};

pub struct TemplateRead {
    pub source: Value,
    pub taps: Arc<[Tap]>,
    pub border: Border,
}

impl TemplateRead {
    /// The entry at a run-time `index` in a table with one for each tap.
    pub fn look_up(&self, builder: &mut Builder, index: Value, entry: impl Fn(&Tap) -> Literal) -> Value {
        let table = builder.literals(self.taps.iter().map(entry).collect());
        builder.index(table, index)
    }

    pub fn under_tap(&self, builder: &mut Builder, index: Value) -> Value {
        let dx = self.look_up(builder, index, |tap| Literal::Int(tap.dx.into()));
        let dy = self.look_up(builder, index, |tap| Literal::Int(tap.dy.into()));
        builder.op(Op::Shift { source: self.source, dx, dy, border: self.border })
    }
}
