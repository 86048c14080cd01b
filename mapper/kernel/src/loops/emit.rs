//! Emits the loops of a kernel, and carries values from each iteration to the next (predictive commoning).
//!
//! ```text
//! for y { out[y] = f(y) + f(y + 1) }    =>    a = f(0); for y { b = f(y + 1); out[y] = a + b; a = b }
//! ```

use ir::{Axis, Combine, Origin, Range};
use lir::{Val, Var};
use plan::Point;

use super::cell::Cells;
use super::cursor::Cursor;
use super::survey::Survey;
use super::tiling::Tiling;
use crate::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr, Region};

struct KernelEmitter<'n, 'a> {
    cells: Cells<'n, 'a>,
    kernel: &'n Kernel,
    tiling: Tiling,
    /// How many lines are computed together, cell by cell.
    band: i32,
    /// The loads of views that the kernel writes.
    overwritten: Vec<Node>,
    /// The fold of the cells since it was last added to `total`.
    partial: Option<Val>,
    total: Option<Var>,
}

/// The source line that a kernel's loops belong to.
pub fn origin_of(builder: &KernelBuilder, kernel: &Kernel) -> Origin {
    let last = kernel.actions.iter().flat_map(Action::reads).map(|read| &builder.graph[read.node]);
    last.filter(|info| info.depth > 0)
        .max_by_key(|info| info.depth)
        .map_or(builder.lir.origin(), |info| info.origin)
}

/// How many pixels a kernel's cell spans.
fn cell_span(builder: &KernelBuilder) -> Point {
    Point::ONE.with(builder.direction.axis, builder.lir.lanes().max(1) as i32)
}

pub fn loops(builder: &mut KernelBuilder, kernel: &Kernel, survey: &Survey, tiling: Tiling) -> Option<Val> {
    let outer_origin = builder.lir.origin();
    builder.lir.set_origin(origin_of(builder, kernel));
    explain(builder, kernel, survey, tiling);
    let written = |view| kernel.actions.iter().any(|action| action.view() == Some(view));
    let overwritten = survey.uses.iter().map(|used| used.node);
    let overwritten = overwritten
        .filter(|&node| matches!(builder.graph[node].expr, NodeExpr::Load(view) if written(view)))
        .collect();
    let walks = survey.views(builder, kernel).filter_map(|view| builder.views[view].walk()).collect();
    let band = survey.period(builder, tiling.along).min(2);
    let cursor = Cursor::new(&mut builder.lir, builder.corner, walks);
    let cells = Cells::new(builder, kernel, survey, cursor, tiling);
    let mut emitter = KernelEmitter { cells, kernel, tiling, band, overwritten, partial: None, total: None };
    let folded = emitter.kernel();
    builder.lir.set_origin(outer_origin);
    folded
}

fn explain(builder: &mut KernelBuilder, kernel: &Kernel, survey: &Survey, tiling: Tiling) {
    let (Tiling { width, step, along, .. }, extent) = (tiling, kernel.domain.extent);
    let how = match tiling {
        Tiling { unrolled: true, .. } => "unrolled".to_string(),
        Tiling { carries: true, .. } => {
            format!("in strips {width} wide, {step} at a time along {along}, carrying partial results")
        }
        _ => format!("in strips {width} wide, {step} at a time along {along}"),
    };
    let pairs = if survey.has_pairs() { ", with sums in two 16-bit lanes" } else { "" };
    let cells = match builder.lir.lanes() {
        0 if kernel.grid.is_packed() => "words".to_string(),
        0 => "cells".to_string(),
        lanes => format!("vectors of {lanes} lanes"),
    };
    if extent != Point::ONE {
        builder.note(format!("a nest over {} x {} {cells}, {how}{pairs}", extent.x, extent.y));
    }
}

impl KernelEmitter<'_, '_> {
    fn kernel(&mut self) -> Option<Val> {
        let Region { start, extent } = self.kernel.domain;
        let (across, width) = (self.tiling.along.other(), self.tiling.width);
        if !self.tiling.unrolled {
            self.total = self.start_total();
        }
        let strips = extent[across] / width;
        self.strips(start[across], width, strips);
        if extent[across] % width != 0 {
            self.strips(start[across] + strips * width, extent[across] % width, 1);
        }
        self.total.map(|total| self.cells.builder.lir.get(total)).or(self.partial)
    }

    fn strips(&mut self, first: i32, width: i32, count: i32) {
        let across = self.tiling.along.other();
        let Region { start, extent } = self.kernel.domain;
        let strip = Region { start: start.with(across, first), extent: extent.with(across, width) };
        if count == 1 {
            self.strip(strip);
        } else {
            self.repeat(across, width, count, |emitter| emitter.strip(strip));
        }
    }

    /// The first lines of a strip are peeled off its loop. They fill the windows, and take the remainder.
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
        let stride = Point::along(along, distance * cell_span(self.cells.builder)[along]);
        let body = first..first + step;

        // A trial iteration, which is dead code, shows which values of the peeled lines the loop must carry.
        self.cells.start_trial();
        if first > 0 {
            for cell in self.order(strip, body.clone()) {
                self.read_actions(cell);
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
        let independent = self.tiling.rows_unpacked_in_memory == 0;
        let step = step * cell_span(self.cells.builder)[axis];
        let lir = &mut self.cells.builder.lir;
        let times = lir.int(count.into());
        lir.begin_repeat(times, independent);
        let inner = self.cells.cursor.advancing(lir, axis, step, count);
        let outer = std::mem::replace(&mut self.cells.cursor, inner);
        body(self);
        self.cells.cursor = outer;
        self.cells.builder.lir.end();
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
        let span = cell_span(self.cells.builder);
        cells.iter_mut().for_each(|cell| *cell = Point::from_fn(|axis| cell[axis] * span[axis]));
        cells
    }

    fn lines(&mut self, strip: Region, lines: std::ops::Range<i32>) {
        for cell in self.order(strip, lines) {
            self.read_actions(cell);
            for &load in &self.overwritten {
                self.cells.read(load.into(), cell);
            }
            for &action in &self.kernel.actions {
                self.action(action, cell);
            }
        }
        if let (Some(total), Some((combine, value))) = (self.total, self.kernel.fold()) {
            let elem = self.cells.builder.combiner(combine, value);
            let lir = &mut self.cells.builder.lir;
            if let Some(partial) = self.partial.take() {
                let so_far = lir.get(total);
                let combined = lir.elem(elem, &[so_far, partial]);
                lir.set(total, combined);
            }
        }
    }

    fn read_actions(&mut self, cell: Point) {
        for action in &self.kernel.actions {
            for read in action.reads() {
                let key = self.cells.key(read, cell);
                let pair = self.cells.pair_of(key).filter(|_| matches!(action, Action::HighBytes { .. }));
                self.cells.value(pair.map_or(key, |(pair, _)| pair));
            }
        }
    }

    fn action(&mut self, action: Action, cell: Point) {
        let cells = &mut self.cells;
        match action {
            Action::Store { view, offset, value, guard } => {
                let value = cells.read(value, cell);
                let guard = guard.map(|guard| cells.read(guard.into(), cell));
                let pointer = cells.pointer(view);
                cells.builder.write_cell(view, cell + offset, pointer, value, guard);
            }
            Action::HighBytes { view, value } => cells.store_high_byte(view, value, cell),
            Action::Fold { combine, value: node } => {
                let (value, elem) = (cells.read(node.into(), cell), cells.builder.combiner(combine, node));
                self.partial =
                    Some(self.partial.map_or(value, |so_far| cells.builder.lir.elem(elem, &[so_far, value])));
            }
        }
    }

    fn start_total(&mut self) -> Option<Var> {
        let (combine, value) = self.kernel.fold()?;
        let (grid, builder) = (self.kernel.grid, &mut *self.cells.builder);
        let (kind, range) = (builder.graph[value].kind, builder.graph[value].range);
        let range = match combine {
            Combine::Sum => range.sum_of(0, self.kernel.domain.extent.area() as u64),
            _ if grid.is_packed() => Range::new(0, grid.all_lanes()),
            _ => range,
        };
        let total = builder.lir.variable(kind, grid.unit, range);
        let start = builder.lir.constant(combine.identity(kind, range));
        builder.lir.set(total, start);
        Some(total)
    }
}
