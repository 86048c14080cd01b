//! A run along the rows. Modulo accesses put the cells of a block into different registers, and a lane has a block. A
//! delay is then a slide. One loop goes through all the rows of a tile as if they were one.

use ir::{Axis, Literal};
use kernel::graph::{Addressing, KernelBuilder, OFFSETS, Region, View};
use kernel::loops::blocked::BlockStream;
use lir::{Builder, Unit, Val, Var};
use plan::Point;

use super::{Run, base};
use crate::stream::TilePass;
use crate::stream::shape::divide_up;

impl TilePass<'_, '_, '_> {
    pub(super) fn run_across(&mut self, run: Run, [source, target]: [View; 2], region: Region) {
        let (builder, span) = (&mut *self.builder, run.blocks.block * run.lanes as i32);
        // The results of the first steps are wrong. They fall between the rows, as do those that straddle two.
        let warm_up = run.blocks.held() * run.blocks.block;
        let first = region.start - Point::along(Axis::X, warm_up);
        let count = divide_up(warm_up + (region.extent.y - 1) * self.shape.pitch + region.extent.x, span);
        let (info, lir) = (&builder.graph[run.node], &mut builder.lir);
        let (range, zero) =
            (info.range.union(builder.graph[run.source].range), lir.constant(Literal::zero(info.kind)));
        let slides = run.blocks.delays().into_iter().map(|steps| divide_up(steps, run.lanes as i32)).sum();
        let variable = |_| {
            let variable = lir.variable(info.kind, Unit::Vector, range.union(ir::Range::exactly(0)));
            lir.set(variable, zero);
            variable
        };
        let (previous, count) = ((0..slides).map(variable).collect(), lir.int(count.into()));
        lir.begin_repeat(count, true);
        let [source, target] = [(source, run.end(first)), (target, first)].map(|(view, start)| {
            let step = span * builder.layout(view).strides.x;
            let pointer = builder.lir.induction(base(builder, view), step, OFFSETS);
            Phases { view, start, pointer, block: run.blocks.block }
        });
        let results = run.blocks.step(&mut Across { builder, run, source, previous });
        for (phase, value) in (0..).zip(results) {
            let view = target.view(builder, phase);
            builder.write_cell(view, Point::ZERO, Some(target.pointer), value, None);
        }
        builder.lir.end();
    }
}

/// A buffer as a loop along its rows sees it, from the cell `start` on.
#[derive(Clone, Copy)]
struct Phases {
    view: View,
    start: Point,
    pointer: Val,
    block: i32,
}

impl Phases {
    /// One cell of every block.
    fn view(self, builder: &mut KernelBuilder, phase: i32) -> View {
        let layout = builder.layout(self.view);
        let offset = layout.place(self.start + Point::new(phase, 0), None).offset;
        let strides = layout.strides.with(Axis::X, self.block * layout.strides.x);
        builder.view_of(Addressing { offset, strides, ..layout }, builder.views[self.view].storage)
    }
}

struct Across<'b, 'a> {
    builder: &'b mut KernelBuilder<'a>,
    run: Run,
    source: Phases,
    /// The vector that each slide had in the iteration before.
    previous: Vec<Var>,
}

impl BlockStream for Across<'_, '_> {
    fn lir(&mut self) -> &mut Builder {
        &mut self.builder.lir
    }

    fn cell(&mut self, position: i32) -> Val {
        let view = self.source.view(self.builder, position);
        let value = self.builder.read_cell(view, Point::ZERO, Some(self.source.pointer));
        self.builder.lir.assume(value, self.builder.graph[self.run.source].range)
    }

    fn delayed(&mut self, value: Val, steps: i32) -> Val {
        let (lanes, lir) = (self.run.lanes as i32, &mut self.builder.lir);
        let variable = self.previous.pop().expect("each slide has a variable");
        let before = lir.get(variable);
        let before = lir.assume(before, lir.range(value));
        let slid = lir.shuffle([before, value], |lane| lane + i64::from(lanes - steps.min(lanes)));
        lir.set(variable, value);
        if steps > lanes { self.delayed(slid, steps - lanes) } else { slid }
    }
}
