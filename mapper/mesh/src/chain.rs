//! Systolic chains: values stream along a line of PEs, one hop a cycle, and each PE combines those that pass it.

use ir::{Axis, Combine, Elem, Range};
use kernel::graph::KernelBuilder;
use lir::{Builder, Val};

use crate::repeat::Repetition;

/// One of the four links.
#[derive(Clone, Copy)]
pub struct Link {
    pub axis: Axis,
    /// Whether values come from the higher PEs.
    pub higher: bool,
    /// What comes in at the array's edge. Without it, the link wraps round.
    pub edge: Option<Val>,
}

impl Link {
    pub fn ring(axis: Axis) -> Self {
        Self { axis, higher: true, edge: None }
    }

    /// The value in the PE that is `distance` away.
    pub fn hop(self, lir: &mut Builder, value: Val, distance: i32) -> Val {
        (0..distance).fold(value, |value, _| lir.neighbour(value, self.axis, self.higher, self.edge))
    }

    pub fn chain(self, count: i32) -> Chain {
        Chain { link: self, count, stride: 1 }
    }
}

/// The next `count` PEs along a link, `stride` apart.
#[derive(Clone, Copy)]
pub struct Chain {
    link: Link,
    count: i32,
    stride: i32,
}

impl Chain {
    pub fn every(self, stride: i32) -> Self {
        Self { stride, ..self }
    }

    /// Combines each PE's value with theirs.
    pub fn combine(self, builder: &mut KernelBuilder, combine: Combine, value: Val) -> Val {
        let lir = &builder.lir;
        let each = self.link.edge.map_or(lir.range(value), |edge| lir.range(edge).union(lir.range(value)));
        let range = if combine == Combine::Sum { each.sum_of(1, self.count as u64 + 1) } else { each };
        self.fold(builder, combine.elem(lir.kind(value)), [value; 2], range, |_, arrived| arrived)
    }

    /// Combines `start` with the result of `take` on each of their values. All of those lie in `range`.
    pub fn fold(
        self,
        builder: &mut KernelBuilder,
        elem: Elem,
        [start, value]: [Val; 2],
        range: Range,
        take: impl Fn(&mut Builder, Val) -> Val,
    ) -> Val {
        let steps = Repetition::new(self.count, self.stride + 2);
        steps.fold(builder, [start, value], range, |builder, _, [total, moving]| {
            *moving = self.link.hop(&mut builder.lir, *moving, self.stride);
            let taken = take(&mut builder.lir, *moving);
            *total = builder.lir.elem(elem, &[*total, taken]);
        })[0]
    }
}
