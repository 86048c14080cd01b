//! Lowers one nest: its stages in order, each store right after its stage, and then its other sinks.

use std::sync::Arc;

use ir::{Axis, Combine, LoopKind, Range, Value};
use lir::{Unit, Val};
use plan::{
    Buffer, Direction, Domain, Expr, Layout, Nest, PerAxis, PixelLoop, Point, Reach, Resampling, Routine,
    Sink, SlidingWindow, Source, Stage,
};
use rustc_hash::FxHashMap;

use super::ProgramLowering;
use super::mapping::{Call, Conversion, Gather, Recurrence, Resampled, Scan};
use super::scalars::within_reach;
use super::stages::{Operands, Stages, gathered_at, translate};
use super::time_loops::Forwarded;
use crate::graph::{Addressing, Grid, KernelBuilder, Node, Sweep, TypedLoop, View, confine};
use crate::sliding;

struct NestLowering<'l, 'a> {
    lowering: &'l mut ProgramLowering<'a>,
    stages: &'l Stages<'a>,
    grid: Grid,
    nodes: FxHashMap<Value, Node>,
    /// The image of each resampling, by its first read.
    resampled: FxHashMap<Value, Node>,
}

impl<'a> ProgramLowering<'a> {
    pub(super) fn nest(&mut self, nest: &'a Nest) {
        let (grid, stages) = (self.grid_of(nest.domain, nest.is_bitwise), &Stages::of(self.program, nest));
        if grid.channels > 1 {
            let text = format!("{} channels stay interleaved, as one long row", grid.channels);
            self.builder.note_at(nest.stages.last().map_or(nest.origin, |stage| stage.origin), text);
        }
        NestLowering {
            lowering: self,
            stages,
            grid,
            nodes: FxHashMap::default(),
            resampled: FxHashMap::default(),
        }
        .run();
    }

    pub(super) fn pad(&mut self, grid: Grid, image: Node, source: Source) -> Node {
        let border = source.border.map(|fill| self.spread(grid, fill));
        let halo = grid.in_cells(source.halo.expect("neighbours are read"));
        match self.forwarded {
            // A time tile holds only part of an image, so the image cannot be stored.
            Some(Forwarded { is_step: true, .. }) => self.builder.padded(image, border, halo),
            _ => self.builder.pad(grid, image, border, halo),
        }
    }

    pub(super) fn sliding_window(&self, expr: &Expr) -> Option<SlidingWindow> {
        let (&Expr::Stencil(source, filter, ref taps), program) = (expr, self.program) else { return None };
        let (ty, fill) = (&program.module.values[source.value].ty, source.border.constant());
        let range = program.ranges[source.value].union(program.ranges[fill.unwrap_or(source.value)]);
        let takes = |size, window: &_| self.mapping.slides(size, window);
        SlidingWindow::of(takes, &self.builder.passes, (filter, taps), (ty.size()?, ty.kind, range))
    }

    /// A scalar's representation in each cell of a grid.
    fn spread(&mut self, grid: Grid, value: Value) -> Val {
        let scalar = self.scalar(value);
        if grid.is_packed() { self.builder.lir.select(scalar, grid.all_lanes(), 0) } else { scalar }
    }
}

impl NestLowering<'_, '_> {
    fn run(&mut self) {
        let (program, nest) = (self.stages.program, self.stages.nest);
        let (mut stores, mut conversions, mut updates) =
            (FxHashMap::<_, Vec<_>>::default(), Vec::new(), Vec::new());
        for (buffer, value) in nest.stores() {
            let info = &program.buffers[buffer];
            match info.layout {
                _ if info.is_variable => updates.push((buffer, value)),
                layout if layout == Layout::Indexed || (layout == Layout::Bits) != nest.is_bitwise => {
                    conversions.push((buffer, value))
                }
                _ => stores.entry(value).or_default().push(buffer),
            }
        }
        let define = |this: &mut Self, stage: &Stage, node: Node| {
            this.nodes.insert(stage.value, node);
            this.builder().sampled(node, program.samples.get(&stage.value).cloned());
            for &buffer in stores.get(&stage.value).into_iter().flatten() {
                match &mut this.lowering.forwarded {
                    Some(Forwarded { is_step: true, contents, .. }) => _ = contents.insert(buffer, node),
                    _ => this.lowering.store(buffer, node),
                }
            }
        };
        // No stage reads a gather of its own nest, so those can be done together, at the end.
        let (gathers, others): (Vec<&Stage>, Vec<_>) =
            nest.stages.iter().partition(|stage| stage.expr.gathered().is_some());
        for stage in others {
            self.lowering.builder.lir.set_origin(stage.origin);
            let node = self.stage(stage);
            define(self, stage, node);
        }
        for (stage, node) in gathers.iter().zip(self.gather_all(&gathers)) {
            let node = self.builder().crop(node, program.ranges[stage.value]);
            define(self, stage, node);
        }
        self.lowering.builder.lir.set_origin(nest.origin);
        self.convert(&conversions);
        self.update(&updates);
        match nest.sinks.last() {
            Some(&Sink::Reduce { combine, value, result }) => self.reduce(combine, value, result),
            Some(Sink::Call { routine, operands, buffer, result }) => {
                self.call(*routine, operands, *buffer, *result)
            }
            _ => {}
        }
        self.lowering.builder.flush();
    }

    fn stage(&mut self, stage: &Stage) -> Node {
        let node = match stage.expr {
            Expr::Load(buffer) => return self.lowering.load(buffer, stage.value),
            Expr::Slice { table, start } => self.slice(table, start),
            Expr::Loop(_) if self.nodes.contains_key(&stage.value) => return self.nodes[&stage.value],
            Expr::Loop(ref looped) => self.pixel_loop(looped, stage.value),
            Expr::Stencil(source, ..) if let Some(window) = self.lowering.sliding_window(&stage.expr) => {
                let padded = self.padded(source, window.reach());
                self.builder().note(sliding::describe(&window));
                self.lowering.mapping.slide(&mut self.lowering.builder, self.grid, window, padded)
            }
            _ => translate(self.stages, self, stage),
        };
        if self.grid.is_packed() {
            node
        } else {
            self.lowering.builder.crop(node, self.stages.program.ranges[stage.value])
        }
    }

    fn gather_all(&mut self, stages: &[&Stage]) -> Vec<Node> {
        let gather = |stage: &&Stage| {
            let Expr::Read(Source { value, .. }, ref at) = stage.expr else { unreachable!("it is a gather") };
            self.builder().lir.set_origin(stage.origin);
            Gather {
                source: self.nodes[&value],
                from: self.grid_of(value),
                at: gathered_at(self.stages, self, value, at),
            }
        };
        let gathers: Vec<Gather> = stages.iter().map(gather).collect();
        if gathers.is_empty() {
            return Vec::new();
        }
        self.lowering.mapping.gather(&mut self.lowering.builder, self.grid, &gathers)
    }

    fn grid_of(&self, image: Value) -> Grid {
        self.lowering.grid_of(Domain::of(&self.stages.program.module.values[image].ty), false)
    }

    fn slice(&mut self, table: Value, start: Value) -> Node {
        let (grid, length) = (self.grid, self.stages.program.module.values[table].ty.elements());
        let (source, from, start) = (self.nodes[&table], self.grid_of(table), self.lowering.scalar(start));
        let builder = &mut self.lowering.builder;
        let view = builder.in_memory(from, source);
        let start = confine(&mut builder.lir, start, length as i64 - i64::from(grid.extent.x));
        let bytes = builder.bytes_into(view, start);
        let (view, bytes) = within_reach(builder, view, bytes, grid.extent.x);
        let bytes = builder.uniform(bytes);
        builder.lookup(grid, view, bytes, self.stages.program.ranges[table])
    }

    /// Gives every result of the loop a node, and returns that of `wanted`.
    fn pixel_loop(&mut self, looped: &Arc<PixelLoop>, wanted: Value) -> Node {
        let typed = TypedLoop::new(self.stages.program, looped, Unit::Scalar, |table| self.table(table));
        let (inputs, grid): (Vec<Node>, _) =
            (typed.inputs.iter().map(|&input| self.node(input)).collect(), self.grid);
        let results = looped.body.carried.iter().map(|carried| carried.result);
        let results: Vec<Value> = results.filter(|&result| self.stages.get(result).is_some()).collect();
        let nodes = match looped.body.kind {
            LoopKind::Recurrence { axis, backward } => {
                let places = results.iter().map(|&result| {
                    let place = looped.body.carried.iter().position(|carried| carried.result == result);
                    let mut buffers = self.stages.nest.stores().filter(|&(_, value)| value == result);
                    (
                        place.expect("it is carried"),
                        buffers.find_map(|(buffer, _)| self.lowering.slots[buffer].port),
                    )
                });
                let (direction, results) = (Direction { axis, backward }, &Vec::from_iter(places));
                let recurrence = Recurrence { grid, direction, step: &typed, inputs: &inputs, results };
                self.lowering.mapping.recur(&mut self.lowering.builder, recurrence)
            }
            _ => self.builder().looped(typed, grid, &inputs, &results),
        };
        self.nodes.extend(results.into_iter().zip(nodes));
        self.nodes[&wanted]
    }

    fn convert(&mut self, stores: &[(Buffer, Value)]) {
        let ProgramLowering { program, mapping, builder, slots, .. } = self.lowering;
        let conversion = |&(buffer, value): &(Buffer, Value)| Conversion {
            source: self.nodes[&value],
            grid: self.grid,
            layout: program.buffers[buffer].layout,
            output: slots[buffer].port,
        };
        let converted = mapping.convert(builder, &stores.iter().map(conversion).collect::<Vec<_>>());
        stores.iter().zip(converted).for_each(|(&(buffer, _), node)| slots[buffer].contents = Some(node));
    }

    fn update(&mut self, stores: &[(Buffer, Value)]) {
        let mut assignments = Vec::new();
        for &(buffer, value) in stores {
            match &mut self.lowering.forwarded {
                Some(forwarded) if forwarded.carried.contains(&buffer) => {
                    _ = forwarded.next.insert(buffer, self.nodes[&value])
                }
                _ => assignments.push((self.lowering.variable(buffer), self.nodes[&value])),
            }
        }
        if !assignments.is_empty() {
            self.builder()
                .set(&assignments.iter().map(|(variable, node)| (variable, *node)).collect::<Vec<_>>());
        }
    }

    fn reduce(&mut self, combine: Combine, value: Value, result: Value) {
        let (ProgramLowering { mapping, builder, .. }, source) = (&mut *self.lowering, self.nodes[&value]);
        let total = match self.stages.nest.domain {
            Domain::Image(_) => mapping.reduce(builder, self.grid, combine, source),
            _ => builder.fold(self.grid, combine, source),
        };
        self.lowering.define(result, total);
    }

    fn call(&mut self, routine: Routine, operands: &[Value], buffer: Option<Buffer>, result: Option<Value>) {
        let (lowering, grid) = (&mut *self.lowering, self.grid);
        let (operands, program): (Vec<Node>, _) =
            (operands.iter().map(|value| self.nodes[value]).collect(), lowering.program);
        let mut scalars: Vec<Val> =
            routine.scalars().into_iter().map(|scalar| lowering.scalar(scalar)).collect();
        if let Routine::Pixel(_) = routine {
            for (position, axis) in scalars.iter_mut().zip(Axis::BOTH) {
                let (lir, last) = (&mut lowering.builder.lir, i64::from(grid.image[axis]) - 1);
                let raised = lir.max(*position, 0);
                *position = lir.min(raised, last);
            }
        }
        let home = buffer.map(|it| (lowering.grid(it), program.buffers[it].storage, lowering.slots[it].port));
        let range = buffer.map_or(Range::FULL, |buffer| program.buffers[buffer].range);
        let call = Call { routine, grid, operands: &operands, scalars: &scalars, result: home, range };
        let builder = &mut lowering.builder;
        let node = match (self.stages.nest.domain, routine) {
            (Domain::Table(_), Routine::Scan(..)) => scan_table(builder, &call),
            _ => lowering.mapping.call(builder, call),
        };
        let Some(buffer) = buffer else {
            let scalar = builder.as_uniform(node).expect("the routine gives a scalar");
            return lowering.define(result.expect("it has a result"), scalar);
        };
        let is_exact = grid.is_packed() || !matches!(program.buffers[buffer].domain, Domain::Image(_));
        let node = if is_exact { node } else { builder.crop(node, range) };
        match lowering.slots[buffer].port {
            Some(_) => lowering.store(buffer, node),
            None => lowering.slots[buffer].contents = Some(node),
        }
    }
}

fn scan_table(builder: &mut KernelBuilder, call: &Call) -> Node {
    let (Scan { combine, axis, backward }, source, home) =
        (call.scans()[0], call.operands[0], call.home(builder));
    let range = if combine == Combine::Sum { call.range } else { builder.graph[source].range };
    builder.sweep_into(
        Sweep { combine, axis, backward, gate: None, inflow: None },
        call.grid,
        source,
        range,
        home,
    )
}

impl<'a> Operands<'a> for NestLowering<'_, 'a> {
    fn builder(&mut self) -> &mut KernelBuilder<'a> {
        &mut self.lowering.builder
    }

    fn grid(&self) -> Grid {
        self.grid
    }

    fn node(&mut self, value: Value) -> Node {
        self.nodes.get(&value).copied().unwrap_or_else(|| {
            let scalar = self.lowering.spread(self.grid, value);
            self.builder().uniform(scalar)
        })
    }

    fn coordinate(&mut self, axis: Axis) -> Node {
        self.lowering.mapping.coordinate(&mut self.lowering.builder, self.grid, axis)
    }

    fn padded(&mut self, source: Source, _: Reach) -> Node {
        self.lowering.pad(self.grid, self.nodes[&source.value], source)
    }

    fn table(&mut self, table: Value) -> View {
        let (load, builder) = (self.nodes[&table], self.builder());
        let view = builder.stored_view(load).expect("a table is loaded");
        builder
            .view_of(Addressing { strides: Point::ZERO, ..builder.layout(view) }, builder.views[view].storage)
    }

    fn resampled(&mut self, wanted: &Resampling) -> Node {
        if self.resampled.is_empty() {
            let (grid, stages) = (self.grid, self.stages);
            let with_nodes = |&Resampling { source, map, reach, ref reads }: &Resampling| {
                let is_plain = |&(buffer, value): &(Buffer, Value)| {
                    reads[..] == [(value, Point::ZERO)] && !stages.program.buffers[buffer].is_variable
                };
                let output =
                    stages.nest.stores().filter(is_plain).find_map(|(it, _)| self.lowering.slots[it].port);
                let (from, buffer) =
                    (self.grid_of(source.value), stages.buffer(source.value).expect("it is loaded"));
                let border = source.border.map(|fill| self.lowering.scalar(fill));
                let is_variable = stages.program.buffers[buffer].is_variable;
                Resampled {
                    grid,
                    source: self.lowering.load(buffer, source.value),
                    is_variable,
                    from,
                    map,
                    border,
                    reach,
                    output,
                }
            };
            let all: Vec<Resampled> = stages.resamplings.iter().map(with_nodes).collect();
            let nodes = self.lowering.mapping.resample(&mut self.lowering.builder, &all);
            self.resampled = stages.resamplings.iter().map(|it| it.reads[0].0).zip(nodes).collect();
        }
        self.resampled[&wanted.reads[0].0]
    }

    fn displaced(&mut self, padded: Node, offsets: PerAxis<Node>, reach: Reach) -> Node {
        self.lowering.mapping.displaced(&mut self.lowering.builder, self.grid, padded, offsets, reach)
    }
}
