//! Translates a nest's stages to nodes.

use std::sync::Arc;

use ir::{Axis, Border, Combine, Elem, Kind, Range, Side, Size, Value};
use plan::{Affine, Buffer, Domain, Expr, Index, Nest, PerAxis, PixelLoop, Point, Routine, Sink, Source};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Id, Node, PhaseId, Work};
use super::loops::range_of_carried;
use super::stencils::{Stencils, Window};
use crate::symbols::Symbols;

/// The scales and the offsets of a strided read stay in here, so that its positions cannot overflow.
const STRIDED: Range = Range::new(-(1 << 40), 1 << 40);
/// Bounds the search of a coordinate for its scale, which can visit both operands at each level.
const DEEPEST: u32 = 8;

struct Translator<'a> {
    symbols: &'a Symbols<'a>,
    size: Size,
    graph: Graph,
    stencils: Stencils,
    nodes: FxHashMap<Value, Id>,
    loaded: FxHashMap<Value, Buffer>,
}

/// Also gives the last phase, and the buffer behind each load.
pub fn translate(symbols: &Symbols, nest: &Nest, size: Size) -> (Graph, PhaseId, FxHashMap<Value, Buffer>) {
    let (stencils, nodes, loaded) = Default::default();
    let mut translator =
        Translator { symbols, size, graph: Graph::new(nest.origin), stencils, nodes, loaded };
    for stage in &nest.stages {
        translator.graph.origin = stage.origin;
        if let Some(id) = translator.stage(stage.value, &stage.expr, nest) {
            translator.define(stage.value, id);
        }
    }
    translator.graph.origin = nest.stages.last().map_or(nest.origin, |stage| stage.origin);
    let last = translator.sinks(nest);
    (translator.graph, last, translator.loaded)
}

impl Translator<'_> {
    fn define(&mut self, value: Value, id: Id) {
        self.graph.narrowed(id, self.symbols.program.ranges[value]);
        let name = &mut self.graph.nodes[id].name;
        *name = name.take().or_else(|| self.symbols.program.module.values[value].name.clone());
        self.nodes.insert(value, id);
    }

    fn node(&mut self, value: Value) -> Id {
        let program = self.symbols.program;
        match (self.nodes.get(&value), program.constants[value]) {
            (Some(&id), _) => id,
            (None, Some(literal)) => self.graph.literal(literal),
            (None, None) => {
                let id = self.graph.add(Node::Scalar(value), program.kind(value), program.ranges[value]);
                self.define(value, id);
                id
            }
        }
    }

    fn stage(&mut self, value: Value, expr: &Expr, nest: &Nest) -> Option<Id> {
        let program = self.symbols.program;
        let (kind, range) = (program.kind(value), program.ranges[value]);
        Some(match *expr {
            Expr::Load(buffer) => {
                self.loaded.insert(value, buffer);
                matches!(program.buffers[buffer].domain, Domain::Image(_)).then_some(())?;
                self.graph.add(Node::Load { buffer, dy: 0, border: Border::Nearest }, kind, range)
            }
            Expr::Coordinate(axis) => self.coordinate(axis),
            Expr::Splat(source) => self.node(source),
            Expr::Elem(elem, ref operands) => {
                let operands = Vec::from_iter(operands.iter().map(|&it| self.node(it)));
                self.graph.elem(elem, &operands)
            }
            Expr::Lookup { table, index } => {
                let (table, index) = (self.loaded[&table], self.node(index));
                let index = self.graph.clamp(index, Range::new(0, self.symbols.length(table) - 1));
                let index = self.graph.apart(index);
                let entry = self.graph.add(Node::Lookup { table, index }, kind, range);
                self.graph.apart(entry)
            }
            Expr::Read(source, PerAxis { x: Index::Shifted(dx), y: Index::Shifted(dy) }) => {
                self.window(source).shifted(&mut self.graph, Point::new(dx, dy))
            }
            Expr::Read(source, ref at) => {
                let at = PerAxis::from_fn(|axis| self.position(source, &at[axis], axis));
                self.read(source, at)
            }
            Expr::Resample(source, map) => {
                let at = map.map(|map| self.affine(map));
                self.read(source, at)
            }
            Expr::Stencil(source, filter, ref taps) => {
                let window = self.window(source);
                self.stencils.filter(&mut self.graph, filter, window, taps)
            }
            Expr::Loop(ref looped) if looped.body.is_recurrence() || self.nodes.contains_key(&value) => {
                return None;
            }
            Expr::Loop(ref looped) => {
                self.pixel_loop(looped, nest);
                return None;
            }
            Expr::Slice { .. } => unreachable!("a slice is a table"),
        })
    }

    fn window(&mut self, source: Source) -> Window {
        let is_planar = |buffer: &Buffer| self.symbols.program.buffers[*buffer].layout.channel().1 == 1;
        let stored = self.loaded.get(&source.value).copied().filter(is_planar);
        Window { source: self.node(source.value), border: source.border.map(|fill| self.node(fill)), stored }
    }

    fn coordinate(&mut self, axis: Axis) -> Id {
        self.graph.add(Node::Coordinate(axis), Kind::Int, Range::new(0, self.size[axis].greatest() - 1))
    }

    /// `scale * side + offset`.
    fn side(&mut self, side: Side, scale: i64, offset: i64) -> Id {
        let length = match side.length() {
            Some(length) => self.graph.int(length),
            None => self.graph.add(Node::Side(side), Kind::Int, side.range()),
        };
        let scaled = self.graph.with_int(Elem::Mul, length, scale);
        self.graph.with_int(Elem::Add, scaled, offset)
    }

    fn affine(&mut self, Affine { axis, scale, offset, divisor }: Affine) -> Id {
        let steps = [(Elem::Mul, scale), (Elem::Add, offset), (Elem::Div, divisor)];
        let own = self.coordinate(axis);
        steps.into_iter().fold(own, |so_far, (elem, term)| self.graph.with_int(elem, so_far, term.into()))
    }

    fn position(&mut self, source: Source, index: &Index, axis: Axis) -> Id {
        match *index {
            Index::Affine(map) => self.affine(map),
            Index::Computed(value) => self.node(value),
            // An offset may be any integer, so it is first made short.
            Index::Moved(offset) => {
                let (offset, length) = (self.node(offset), self.size[axis].greatest());
                let short = match self.folding(self.size[axis], source.border) {
                    Some([period, _]) => self.graph.elem(Elem::Rem, &[offset, period]),
                    None => self.graph.clamp(offset, Range::new(-length, length)),
                };
                let own = self.coordinate(axis);
                self.graph.elem(Elem::Add, &[own, short])
            }
            _ => unreachable!("the target has no other index"),
        }
    }

    /// The period and the turn of [`Border::folding`]. Both are affine in the length, but a period is never 0.
    fn folding(&mut self, side: Side, border: Border) -> Option<[Id; 2]> {
        let [two, three] = [border.folding(2)?, border.folding(3)?].map(|it| [it.period, it.turn]);
        let [period, turn] =
            [0, 1].map(|it| self.side(side, three[it] - two[it], 3 * two[it] - 2 * three[it]));
        Some([self.graph.with_int(Elem::Max, period, 1), turn])
    }

    /// The position inside a side that stands for any other.
    fn inside(&mut self, position: Id, side: Side, border: Border) -> Id {
        let folded = match self.folding(side, border) {
            Some([period, turn]) => {
                let place = self.graph.elem(Elem::Rem, &[position, period]);
                let returning = self.graph.elem(Elem::Sub, &[turn, place]);
                self.graph.elem(Elem::Min, &[place, returning])
            }
            None => {
                let (raised, last) = (self.graph.with_int(Elem::Max, position, 0), self.side(side, 1, -1));
                self.graph.elem(Elem::Min, &[raised, last])
            }
        };
        self.graph.narrowed(folded, Range::new(0, side.greatest() - 1))
    }

    /// A position as a multiple of the coordinate along `axis`, and a node that is the same all along that axis.
    fn linear(&mut self, id: Id, axis: Axis, depth: u32) -> Option<(i64, Id)> {
        let (info, depth) = (self.graph.nodes[id].clone(), depth.checked_sub(1)?);
        STRIDED.contains(info.range).then_some(())?;
        let (scale, offset) = match info.node {
            Node::Coordinate(own) if own == axis => (1, self.graph.int(0)),
            Node::Constant(_) | Node::Scalar(_) | Node::Side(_) => (0, id),
            _ if axis == Axis::X && !info.varies => (0, id),
            Node::Elem(elem, ref operands) => {
                let factor = self.graph.constant(operands[operands.len() - 1]).and_then(|it| it.integer());
                let parts: Vec<_> =
                    operands.iter().map(|&it| self.linear(it, axis, depth)).collect::<Option<_>>()?;
                let scale = match (elem, &parts[..], factor) {
                    _ if parts.iter().all(|part| part.0 == 0) => 0,
                    (Elem::Neg, [a], _) => -a.0,
                    (Elem::Add, [a, b], _) => a.0 + b.0,
                    (Elem::Sub, [a, b], _) => a.0 - b.0,
                    (Elem::Mul, [a, _], Some(factor)) => a.0.checked_mul(factor)?,
                    (Elem::Shl, [a, _], Some(bits @ 0..16)) => a.0 << bits,
                    _ => return None,
                };
                (scale, self.graph.elem(elem, &Vec::from_iter(parts.iter().map(|part| part.1))))
            }
            _ => return None,
        };
        (scale.unsigned_abs() <= 1 << 16).then_some((scale, offset))
    }

    /// A stored image at any position.
    fn read(&mut self, source: Source, at: PerAxis<Id>) -> Id {
        let (buffer, program) = (self.loaded[&source.value], self.symbols.program);
        let (from, border) = (self.symbols.size(buffer), source.border.map(|fill| self.node(fill)));
        let (kind, range) = (program.kind(source.value), program.ranges[source.value]);
        let inside = PerAxis::from_fn(|axis| self.inside(at[axis], from[axis], source.border));
        let along_row = self.linear(at.x, Axis::X, DEEPEST).filter(|_| !self.graph.nodes[at.y].varies);
        let is_transposed = border == Border::Nearest && !self.graph.nodes[at.x].varies;
        let crossed = self.linear(at.x, Axis::Y, DEEPEST).zip(self.linear(at.y, Axis::X, DEEPEST));

        let (pixel, unchecked) = match (along_row, crossed) {
            (Some((scale, offset)), _) if scale != 0 => {
                let (fill, work) = (border.constant(), Work::Strided { buffer, scale, border });
                let range = fill.map_or(range, |fill| range.union(self.graph.nodes[fill].range));
                let roots = [inside.y, offset].into_iter().chain(fill).collect();
                let line = self.graph.phase(work, roots, &[(kind, range)], None)[0];
                (self.graph.tap(line, Point::ZERO), &[Axis::Y][..])
            }
            (_, Some((x, y))) if is_transposed && x.0 != 0 && y.0 != 0 && self.is_uniform(y.1) => {
                let work = Work::Transposed { buffer, scales: [x.0, y.0] };
                let line = self.graph.phase(work, vec![x.1, y.1], &[(kind, range)], None)[0];
                (self.graph.tap(line, Point::ZERO), &[][..])
            }
            _ => {
                let PerAxis { x, y } = inside.map(|position| self.graph.apart(position));
                let pixel = self.graph.add(Node::Gather { buffer, x, y }, kind, range);
                (self.graph.apart(pixel), &Axis::BOTH[..])
            }
        };
        let Some(fill) = border.constant() else { return pixel };
        unchecked.iter().fold(pixel, |pixel, &axis| {
            let is_inside = self.graph.elem(Elem::Eq, &[inside[axis], at[axis]]);
            self.graph.elem(Elem::Select, &[is_inside, pixel, fill])
        })
    }

    /// Whether a node that is the same along each row is also the same in all rows.
    fn is_uniform(&mut self, id: Id) -> bool {
        self.linear(id, Axis::Y, DEEPEST).is_some_and(|(scale, _)| scale == 0)
    }

    /// The inputs of a loop but for its tables, and their nodes.
    fn inputs(&mut self, looped: &PixelLoop, is_vectorised: bool) -> (Vec<Value>, Vec<Id>) {
        let values = &self.symbols.program.module.values;
        let inputs =
            Vec::from_iter(looped.inputs.iter().copied().filter(|&it| values[it].ty.shape.is_empty()));
        let roots = inputs.iter().map(|&input| self.operand(input, is_vectorised)).collect();
        (inputs, roots)
    }

    fn operand(&mut self, value: Value, is_vectorised: bool) -> Id {
        let id = self.node(value);
        if is_vectorised { id } else { self.graph.apart(id) }
    }

    fn pixel_loop(&mut self, looped: &Arc<PixelLoop>, nest: &Nest) {
        let (program, (inputs, roots)) = (self.symbols.program, self.inputs(looped, false));
        let stages =
            nest.stages.iter().filter(|it| matches!(&it.expr, Expr::Loop(own) if Arc::ptr_eq(own, looped)));
        let results = Vec::from_iter(stages.map(|stage| stage.value));
        let types = Vec::from_iter(results.iter().map(|&it| (program.kind(it), program.ranges[it])));
        let work = Work::Loop { looped: looped.clone(), inputs, results: results.clone() };
        for (result, line) in results.into_iter().zip(self.graph.phase(work, roots, &types, None)) {
            let id = self.graph.tap(line, Point::ZERO);
            self.define(result, id);
        }
    }

    fn sinks(&mut self, nest: &Nest) -> PhaseId {
        let (program, mut values, mut roots, mut states) =
            (self.symbols.program, Vec::new(), Vec::new(), Vec::new());
        if let Some(looped) = nest.recurrence() {
            let goes_down = matches!(looped.body.kind, ir::LoopKind::Recurrence { axis: Axis::Y, .. });
            (values, roots) = self.inputs(looped, goes_down);
            let carried = looped.body.carried.iter().filter(|_| goes_down);
            states.extend(carried.map(|it| (program.kind(it.current), range_of_carried(program, it))));
        } else if let Sink::Call { routine: Routine::Scan(_, way, _), buffer: Some(buffer), .. } =
            nest.sinks[0]
            && way.axis == Axis::Y
        {
            states.push((program.buffers[buffer].storage.kind(), program.buffers[buffer].range));
        }
        for sink in nest.sinks.iter().filter(|_| nest.recurrence().is_none()) {
            for &value in sink.values() {
                let root = match *sink {
                    Sink::Reduce { combine: Combine::Sum, .. }
                        if self.symbols.program.kind(value) == Kind::Float =>
                    {
                        self.whole_row(value)
                    }
                    Sink::Call { routine: Routine::Scan(_, way, _), .. } => {
                        self.operand(value, way.axis == Axis::Y)
                    }
                    Sink::Call { routine: Routine::Histogram(_) | Routine::Scatter(_), .. } => {
                        self.operand(value, false)
                    }
                    Sink::Store { .. } if nest.sinks.len() == 1 => {
                        let id = self.node(value);
                        self.graph.rejoined(id)
                    }
                    _ => self.node(value),
                };
                values.push(value);
                roots.push(root);
            }
        }
        self.graph.phase(Work::Sinks(values), roots, &states, None);
        self.graph.phases.keys().next_back().expect("it has just been added")
    }

    /// A node whose values along the row lie side by side in memory.
    fn whole_row(&mut self, value: Value) -> Id {
        let id = self.node(value);
        if self.loaded.get(&value).is_some_and(|&it| self.symbols.program.buffers[it].layout.channel().1 == 1)
        {
            return id;
        }
        let line = self.graph.line(id, None);
        self.graph.tap(line, Point::ZERO)
    }
}
