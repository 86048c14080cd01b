//! Hands each routine to its module. Single pixels, reshaping and recurrences are here.

use codegen::Error;
use ir::{Axis, LoopKind, Value};
use plan::{Buffer, PerAxis, PixelLoop, Point, Routine};

use super::Lowering;
use super::buffers::scratch;
use super::draws::Reads;
use super::nests::loaded;
use super::scans::Terms;
use crate::fragment::Stages;
use crate::view::View;

impl Lowering<'_> {
    pub(super) fn call(
        &mut self,
        reads: &Reads,
        routine: Routine,
        operands: &[Value],
        buffer: Option<Buffer>,
        result: Option<Value>,
    ) -> Result<(), Error> {
        let into = buffer.map(|buffer| (self.view(buffer), self.program.buffers[buffer].range));
        match (routine, into, result) {
            (Routine::Pixel(at), _, Some(result)) => self.pixel(reads, operands[0], at, result),
            (Routine::Reshape, Some((view, _)), _) => self.reshape(reads, operands[0], view),
            (Routine::Scan(combine, way, None), Some((view, _)), _) => {
                let (kind, range) = (self.program.kind(operands[0]), self.program.ranges[operands[0]]);
                let source = self.in_memory(reads, operands[0])?;
                let at = |stages: &mut Stages, at| {
                    let term = stages.fragment.fetch(source, at, false, range);
                    stages.fragment.lir.assume(term, range)
                };
                self.scan(reads, combine, way, Terms { kind, range, at: &at }, view)
            }
            (Routine::Grow { diagonal }, Some((view, _)), None) => {
                self.grow(reads, [operands[0], operands[1]], diagonal, view)
            }
            (Routine::Label { diagonal }, Some((view, _)), None) => {
                self.label(reads, operands[0], diagonal, view)
            }
            (Routine::Histogram(combine), Some((view, range)), _) => {
                self.send(reads, combine, operands.get(1).copied(), (operands[0], None), view, range)
            }
            (Routine::Scatter(combine), Some((view, range)), _) => {
                self.send(reads, combine, Some(operands[0]), (operands[1], Some(operands[2])), view, range)
            }
            _ => unreachable!("the target has no {routine:?}"),
        }
    }

    /// A pixel that is not in memory in one piece is computed alone.
    fn pixel(&mut self, reads: &Reads, image: Value, at: PerAxis<Value>, result: Value) -> Result<(), Error> {
        let extent = self.program.extent(reads.nest.domain);
        let at = PerAxis::from_fn(|axis| self.inside(at[axis], extent[axis]));
        let (view, place) = match loaded(reads.nest, image)
            .map(|buffer| reads.views[&buffer])
            .filter(|view| view.high_plane.is_none())
        {
            Some(view) => (view, self.place(view, at)),
            None => {
                let view = scratch(&mut self.lir, self.program.storage(image), Point::ONE);
                self.fill(reads, &[view], &|stages, _, _| {
                    let at = at.map(|coordinate| stages.fragment.uniform(coordinate));
                    vec![stages.value(image, at)]
                })?;
                (view, self.entry(view, 0))
            }
        };
        let pixel = self.lir.load(place, view.storage);
        self.define(result, pixel);
        Ok(())
    }

    fn reshape(&mut self, reads: &Reads, source: Value, into: View) -> Result<(), Error> {
        let from = self.program.extent(reads.nest.domain).map(i64::from);
        self.fill(reads, &[into], &|stages, at, _| {
            let lir = &mut stages.fragment.lir;
            let row = lir.mul(at.y, i64::from(into.extent.x));
            let index = lir.add(row, at.x);
            let index = lir.min(index, from.x * from.y - 1);
            let (x, y) = (lir.rem(index, from.x), lir.div(index, from.x));
            let x = lir.assume(x, ir::Range::new(0, from.x - 1));
            vec![stages.value(source, PerAxis::new(x, y))]
        })
    }

    /// One draw for each column or row, which reads the one before it.
    pub(super) fn recurrence(&mut self, reads: &Reads, looped: &PixelLoop) -> Result<(), Error> {
        let LoopKind::Recurrence { axis, backward } = looped.body.kind else {
            unreachable!("it is a recurrence")
        };
        let (program, extent) = (self.program, self.program.extent(reads.nest.domain));
        let ranges = Vec::from_iter(
            looped.body.carried.iter().map(|it| program.ranges[it.current].union(program.ranges[it.result])),
        );
        let results = looped.body.carried.iter().zip(&ranges).map(|(carried, &range)| {
            match reads.nest.stores().find(|&(_, value)| value == carried.result) {
                Some((buffer, _)) => self.view(buffer),
                None => {
                    scratch(&mut self.lir, ir::Storage::holding(program.kind(carried.result), range), extent)
                }
            }
        });
        let (results, length) = (Vec::from_iter(results), i64::from(extent[axis]));
        let line = |this: &mut Self, place: lir::Val, earlier: Option<lir::Val>| {
            let mut lines =
                |place| Vec::from_iter(results.iter().map(|&view| this.line_of(view, axis, place)));
            let (own, earlier) = (lines(place), earlier.map(lines));
            this.fill(reads, &own, &|stages, at, chosen| {
                let fetch = |(&view, &range)| {
                    let value = stages.fragment.fetch(view, at, false, range);
                    stages.fragment.lir.assume(value, range)
                };
                let previous = earlier.as_ref().map(|views| views.iter().zip(&ranges).map(fetch).collect());
                let at = at.with(axis, stages.fragment.uniform(place));
                let next = stages.step(looped, at, previous);
                chosen.iter().map(|&result| next[result]).collect()
            })
        };
        let first = self.lir.int(if backward { length - 1 } else { 0 });
        line(self, first, None)?;
        if length > 1 {
            let (start, end) = (self.lir.int(1), self.lir.int(length));
            let step = self.open_counted(start, end);
            let step = self.lir.assume(step, ir::Range::new(1, length - 1));
            let place = if backward { self.lir.sub(length - 1, step) } else { step };
            let earlier = self.lir.add(place, if backward { 1 } else { -1 });
            self.repeated(length as f64 - 1.0, |this| line(this, place, Some(earlier)))?;
            self.lir.end();
        }
        Ok(())
    }

    /// The column or the row at one place along an axis.
    fn line_of(&mut self, view: View, axis: Axis, place: lir::Val) -> View {
        let start = view.base.unwrap_or_else(|| self.lir.int(0));
        let bytes = self.lir.mul(place, i64::from(view.stride(axis)));
        View { base: Some(self.lir.add(start, bytes)), extent: view.extent.with(axis, 1), ..view }
    }
}
