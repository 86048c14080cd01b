//! Opens the loops of a nest, and carries values from each iteration to the next.

use ir::{Axis, Combine, Kind, Literal, Origin, Range};

use super::cell::Cells;
use super::cursor::Cursor;
use super::survey::Survey;
use super::tiling::Tiling;
use super::{Expr, Nest, Nests, Node, Point, Region, Sink};
use crate::lir::{Val, Var};

/// The value that changes nothing when combined with values of this kind and range.
pub fn identity(combine: Combine, kind: Kind, range: Range) -> Literal {
    match (combine, kind) {
        (Combine::Sum, _) => Literal::zero(kind),
        (_, Kind::Float) => Literal::float(f32::NAN),
        (Combine::Min, _) => Literal::of_kind(kind, range.max),
        (Combine::Max, _) => Literal::of_kind(kind, range.min),
    }
}

struct Emitter<'n, 'a> {
    cells: Cells<'n, 'a>,
    nest: &'n Nest,
    tiling: Tiling,
    /// How many lines are computed together, cell by cell.
    band: i32,
    /// The loads of planes that the nest writes.
    overwritten: Vec<Node>,
    /// The fold of the cells since it was last added to `total`.
    partial: Option<Val>,
    total: Option<Var>,
}

impl Nests<'_> {
    /// The source line that a nest's loops belong to.
    pub(super) fn origin_of(&self, nest: &Nest) -> Origin {
        let last = nest.sinks.iter().flat_map(Sink::reads).map(|read| &self.graph[read.node]);
        last.filter(|info| info.depth > 0)
            .max_by_key(|info| info.depth)
            .map_or(self.lir.origin(), |info| info.origin)
    }

    /// How many pixels a nest's cell spans.
    fn cell_span(&self) -> Point {
        Point::ONE.with(self.direction.axis, self.lir.lanes().max(1) as i32)
    }

    pub(super) fn emit(&mut self, nest: &Nest, survey: &Survey, tiling: Tiling) -> Option<Val> {
        let outer_origin = self.lir.origin();
        self.lir.set_origin(self.origin_of(nest));
        self.describe(nest, survey, tiling);
        let written = |plane| nest.sinks.iter().any(|sink| sink.plane() == Some(plane));
        let overwritten = survey.uses.iter().map(|used| used.node);
        let overwritten = overwritten
            .filter(|&node| matches!(self.graph[node].expr, Expr::Load(plane) if written(plane)))
            .collect();
        let walks = survey.planes(self, nest).filter_map(|plane| self.planes[plane].walk()).collect();
        let band = survey.period(self, tiling.along).min(2);
        let cursor = Cursor::new(&mut self.lir, self.corner, walks);
        let cells = Cells::new(self, nest, survey, cursor, tiling);
        let mut emitter = Emitter { cells, nest, tiling, band, overwritten, partial: None, total: None };
        let folded = emitter.nest();
        self.lir.set_origin(outer_origin);
        folded
    }
}

impl Emitter<'_, '_> {
    fn nest(&mut self) -> Option<Val> {
        let Region { start, extent } = self.nest.domain;
        let (across, width) = (self.tiling.along.other(), self.tiling.width);
        if !self.tiling.unrolled {
            self.total = self.start_total();
        }
        let strips = extent[across] / width;
        self.strips(start[across], width, strips);
        if extent[across] % width != 0 {
            self.strips(start[across] + strips * width, extent[across] % width, 1);
        }
        self.total.map(|total| self.cells.nests.lir.get(total)).or(self.partial)
    }

    fn strips(&mut self, first: i32, width: i32, count: i32) {
        let across = self.tiling.along.other();
        let Region { start, extent } = self.nest.domain;
        let strip = Region { start: start.with(across, first), extent: extent.with(across, width) };
        if count == 1 {
            self.strip(strip);
        } else {
            self.repeat(across, width, count, |emitter| emitter.strip(strip));
        }
    }

    /// The first lines of a strip come before its loop: they fill the windows, and take the remainder.
    fn strip(&mut self, strip: Region) {
        let Tiling { along, step, carries, .. } = self.tiling;
        let length = strip.extent[along];
        let iterations = length / step - i32::from(carries);
        let first = if iterations > 1 { length - iterations * step } else { length };
        self.cells.start_strip(strip, first % step);
        self.lines(strip, 0..first);
        if first == length {
            return;
        }
        let distance = if self.tiling.backward { -step } else { step };
        let stride = Point::along(along, distance * self.cells.nests.cell_span()[along]);
        let body = first..first + step;

        // A trial iteration, which is dead code, shows which values of the first lines the loop goes on from.
        self.cells.start_trial();
        if first > 0 {
            for cell in self.order(strip, body.clone()) {
                self.read_sinks(cell);
            }
            self.cells.pass_on(stride);
        }
        self.cells.end_trial();

        self.repeat(along, distance, iterations, |emitter| {
            emitter.lines(strip, body);
            emitter.cells.pass_on(stride);
        });
    }

    fn repeat(&mut self, axis: Axis, step: i32, count: i32, body: impl FnOnce(&mut Self)) {
        let independent = self.tiling.rows_parted_in_memory == 0;
        let step = step * self.cells.nests.cell_span()[axis];
        let lir = &mut self.cells.nests.lir;
        let times = lir.int(count.into());
        lir.begin_repeat(times, independent);
        let inner = self.cells.cursor.advancing(lir, axis, step, count);
        let outer = std::mem::replace(&mut self.cells.cursor, inner);
        body(self);
        self.cells.cursor = outer;
        self.cells.nests.lir.end();
    }

    /// The cells of some lines of a strip, in the order that keeps the fewest values live.
    fn order(&self, strip: Region, lines: std::ops::Range<i32>) -> Vec<Point> {
        let (Tiling { along, backward, first_line, .. }, length) =
            (self.tiling, strip.extent[self.tiling.along]);
        let lines: Vec<i32> = lines
            .map(|line| if backward { length - 1 - line } else { (first_line + line) % length })
            .collect();
        let mut cells = Vec::new();
        for band in lines.chunks(self.band as usize) {
            for across in 0..strip.extent[along.other()] {
                cells.extend(band.iter().map(|&line| strip.start + Point::oriented(along, line, across)));
            }
        }
        let span = self.cells.nests.cell_span();
        cells.iter_mut().for_each(|cell| *cell = Point::from_fn(|axis| cell[axis] * span[axis]));
        cells
    }

    fn lines(&mut self, strip: Region, lines: std::ops::Range<i32>) {
        for cell in self.order(strip, lines) {
            self.read_sinks(cell);
            for &load in &self.overwritten {
                self.cells.read(load.into(), cell);
            }
            for &sink in &self.nest.sinks {
                self.sink(sink, cell);
            }
        }
        if let (Some(total), Some((combine, value))) = (self.total, self.nest.fold()) {
            let elem = self.cells.nests.combiner(combine, value);
            let lir = &mut self.cells.nests.lir;
            if let Some(partial) = self.partial.take() {
                let so_far = lir.get(total);
                let combined = lir.elem(elem, &[so_far, partial]);
                lir.set(total, combined);
            }
        }
    }

    fn read_sinks(&mut self, cell: Point) {
        for sink in &self.nest.sinks {
            for read in sink.reads() {
                let key = self.cells.key(read, cell);
                let pair = self.cells.pair_of(key).filter(|_| matches!(sink, Sink::HighBytes { .. }));
                self.cells.value(pair.map_or(key, |(pair, _)| pair));
            }
        }
    }

    fn sink(&mut self, sink: Sink, cell: Point) {
        let cells = &mut self.cells;
        match sink {
            Sink::Store { plane, offset, value, guard } => {
                let value = cells.read(value, cell);
                let guard = guard.map(|guard| cells.read(guard.into(), cell));
                let pointer = cells.pointer(plane);
                cells.nests.write_cell(plane, cell + offset, pointer, value, guard);
            }
            Sink::HighBytes { plane, value } => cells.store_high_byte(plane, value, cell),
            Sink::Fold { combine, value: node } => {
                let (value, elem) = (cells.read(node.into(), cell), cells.nests.combiner(combine, node));
                self.partial =
                    Some(self.partial.map_or(value, |so_far| cells.nests.lir.elem(elem, &[so_far, value])));
            }
        }
    }

    fn start_total(&mut self) -> Option<Var> {
        let (combine, value) = self.nest.fold()?;
        let (grid, nests) = (self.nest.grid, &mut *self.cells.nests);
        let (kind, range) = (nests.graph[value].kind, nests.graph[value].range);
        let range = match combine {
            Combine::Sum => range.sum_of(0, self.nest.domain.extent.area() as u64),
            _ if grid.is_packed() => Range::new(0, grid.all_lanes()),
            _ => range,
        };
        let total = nests.lir.variable(kind, grid.unit, range);
        let start = nests.lir.constant(identity(combine, kind, range));
        nests.lir.set(total, start);
        Some(total)
    }
}
