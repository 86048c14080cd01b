//! Translates one stage of a nest to nodes of the graph. Every target does that here, and says only where the
//! operands lie.

use ir::{Axis, Elem, Filter, Kind, Range, Value};
use plan::{
    Affine, Buffer, Domain, Expr, Index, Nest, PerAxis, Point, Program, Reach, Resampling, Samples, Shuffle,
    Sink, Source, Stage,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::logic::word_logic;
use crate::graph::{Grid, KernelBuilder, Node, NodeExpr, Shifted, View};
use crate::stencil;

/// The stages of a nest, by their values.
pub struct Stages<'p> {
    pub program: &'p Program,
    pub nest: &'p Nest,
    /// Each stage's position, and how often the nest reads it.
    index: FxHashMap<Value, (usize, u32)>,
    pub resamplings: Vec<Resampling>,
    /// The stages that follow from resamplings and scalars alone. They are defined outside the image too.
    unbounded: FxHashSet<Value>,
}

impl<'p> Stages<'p> {
    pub fn of(program: &'p Program, nest: &'p Nest) -> Self {
        let mut index: FxHashMap<_, _> =
            nest.stages.iter().zip(0..).map(|(it, place)| (it.value, (place, 0))).collect();
        let read = nest.stages.iter().flat_map(|stage| stage.expr.operands());
        for value in read.chain(nest.sinks.iter().flat_map(Sink::values).copied()) {
            index.entry(value).and_modify(|(_, reads)| *reads += 1);
        }
        let mut unbounded = FxHashSet::default();
        for Stage { value, expr, .. } in &nest.stages {
            let is_unbounded = |operand: &Value| unbounded.contains(operand) || program.is_scalar(*operand);
            match expr {
                Expr::Elem(_, operands) if !operands.iter().all(is_unbounded) => {}
                Expr::Elem(..) | Expr::Resample(..) => _ = unbounded.insert(*value),
                _ => {}
            }
        }
        Self { program, nest, index, resamplings: plan::resamplings(program, nest), unbounded }
    }

    /// `None` for a scalar.
    pub fn get(&self, value: Value) -> Option<&'p Stage> {
        self.index.get(&value).map(|&(place, _)| &self.nest.stages[place])
    }

    /// The buffer that a stage loads, if it is a load.
    pub fn buffer(&self, value: Value) -> Option<Buffer> {
        if let Expr::Load(buffer) = self.get(value)?.expr { Some(buffer) } else { None }
    }

    /// The expression of a stage that has a single reader.
    fn private(&self, value: Value) -> Option<&'p Expr> {
        self.get(value).filter(|_| self.index[&value].1 == 1).map(|stage| &stage.expr)
    }
}

/// Where a target finds what a stage reads.
pub trait Operands<'a> {
    fn builder(&mut self) -> &mut KernelBuilder<'a>;
    fn grid(&self) -> Grid;
    /// An earlier stage, or a scalar.
    fn node(&mut self, value: Value) -> Node;
    fn coordinate(&mut self, axis: Axis) -> Node;
    /// A source that can be read at the offsets of `reach`.
    fn padded(&mut self, source: Source, reach: Reach) -> Node;
    /// A loaded table, as a view with a stride of zero between cells.
    fn table(&mut self, table: Value) -> View;
    /// An image that can be read at the offsets of the resampling's reach. Each call for it gives the same node.
    fn resampled(&mut self, _: &Resampling) -> Node {
        unreachable!("the target resamples nothing")
    }
    /// A loaded image, shifted by two scalars.
    fn moved(&mut self, _: Source, _offsets: PerAxis<Value>) -> Node {
        unreachable!("the target moves no reads")
    }

    /// Reads `source` at computed coordinates, which lie inside it.
    fn gather(&mut self, _source: Value, _at: PerAxis<Node>) -> Node {
        unreachable!("the target stores what it gathers")
    }
    /// Reads a padded image at computed offsets, which count from the lowest corner of `reach`.
    fn displaced(&mut self, _padded: Node, _offsets: PerAxis<Node>, _: Reach) -> Node {
        unreachable!("the target indexes no halo")
    }
}

/// Translates any stage but a load, a slice or a loop.
pub fn translate<'a>(stages: &Stages, operands: &mut dyn Operands<'a>, stage: &Stage) -> Node {
    match stage.expr {
        Expr::Coordinate(axis) => operands.coordinate(axis),
        Expr::Splat(source) => operands.node(source),
        Expr::Elem(norm @ (Elem::Add | Elem::Max), ref terms)
            if let Some(magnitude) = magnitude(stages, operands, norm, terms) =>
        {
            magnitude
        }
        // Such a stage may be another one at an offset, as the sums along two rows of a strided template are.
        Expr::Elem(elem, ref values) if stages.unbounded.contains(&stage.value) => {
            let reads = Vec::from_iter(values.iter().map(|&value| uncropped(operands, value)));
            let result = operands.builder().elem_at(elem, &reads);
            operands.builder().crop(result, Range::FULL)
        }
        Expr::Elem(elem, ref values) => {
            let (nodes, grid): (Vec<Node>, _) =
                (values.iter().map(|&value| operands.node(value)).collect(), operands.grid());
            if grid.is_packed() {
                word_logic(operands.builder(), grid, elem, &nodes)
            } else {
                let builder = operands.builder();
                builder.joined_ramps(grid, elem, &nodes).unwrap_or_else(|| builder.elem(elem, &nodes))
            }
        }
        Expr::Lookup { table, index } => {
            let (view, index, grid) = (operands.table(table), operands.node(index), operands.grid());
            let length = stages.program.module.values[table].ty.elements() as i64;
            look_up(operands.builder(), grid, view, index, length, stages.program.ranges[table])
        }
        Expr::Stencil(source, filter, ref taps) => {
            let padded = operands.padded(source, Reach::of_taps(taps));
            stencil::apply(operands.builder(), filter, taps, padded)
        }
        Expr::Resample(..) => {
            let reads =
                stages.resamplings.iter().flat_map(|group| group.reads.iter().map(move |read| (group, read)));
            let (group, &(_, offset)) =
                { reads }.find(|(_, read)| read.0 == stage.value).expect("it is in a group");
            let node = operands.resampled(group);
            operands.builder().crop(Shifted { node, offset }, Range::FULL)
        }
        Expr::Read(source, PerAxis { x: Index::Moved(x), y: Index::Moved(y) }) => {
            operands.moved(source, PerAxis::new(x, y))
        }
        Expr::Read(source, ref at) => match (stage.expr.neighbours(), &at.x) {
            (Some((_, reach)), _) => near(operands, source, at, reach),
            (None, Index::Shuffled(shuffle)) => shuffled(stages, operands, source.value, shuffle),
            (None, _) => {
                let at = gathered_at(stages, operands, source.value, at);
                operands.gather(source.value, at)
            }
        },
        Expr::Load(_) | Expr::Slice { .. } | Expr::Loop(_) => unreachable!("the target translates it"),
    }
}

/// The coordinates of a gather, clamped into its source.
pub fn gathered_at<'a>(
    stages: &Stages,
    operands: &mut dyn Operands<'a>,
    source: Value,
    at: &PerAxis<Index>,
) -> PerAxis<Node> {
    let size = stages.program.extent(stages.nest.domain);
    let from = stages.program.extent(Domain::of(&stages.program.module.values[source].ty));
    PerAxis::from_fn(|axis| {
        // A target can tell from the bare coordinate that no pixel moves along this axis.
        if at[axis] == Index::Affine(Affine::shifted(axis, 0)) && size[axis] == from[axis] {
            let own = operands.coordinate(axis);
            return operands.builder().sampled(own, Some(Samples::of_coordinate(size, axis)));
        }
        let (position, last) = (position(operands, &at[axis], size), i64::from(from[axis]) - 1);
        let samples = match at[axis] {
            Index::Affine(Affine { axis, scale, offset, divisor }) => {
                let [scale, offset, divisor] = [scale, offset, divisor].map(i64::from);
                Some(Samples::of_coordinate(size, axis).map(|own| (scale * own + offset).div_euclid(divisor)))
            }
            _ => operands.builder().samples(position),
        };
        let inside = clamped(operands.builder(), position, last);
        // A scalar is the same for all pixels, wherever it points.
        let samples = samples.unwrap_or_else(|| Samples::of_coordinate(size, axis).map(|_| last / 2));
        operands.builder().sampled(inside, Some(samples.map(|position| position.clamp(0, last))))
    })
}

/// A position as some node plus a constant.
fn with_constant_term(builder: &KernelBuilder, position: Node) -> (Node, i64) {
    let constant = |node| builder.lir.function().integer(builder.as_uniform(node)?);
    match &builder.graph[position].expr {
        NodeExpr::Elem(Elem::Add, terms)
            if terms[0].offset == Point::ZERO
                && builder.graph[terms[0].node].range.bits() <= u32::BITS
                && let Some(term @ -64..=64) = constant(terms[1].node) =>
        {
            (terms[0].node, term)
        }
        _ => (position, 0),
    }
}

/// A word plus a constant may need two words, so the word is clamped first.
fn clamped(builder: &mut KernelBuilder, position: Node, last: i64) -> Node {
    let (base, term) = with_constant_term(builder, position);
    if builder.graph[position].range.bits() <= u32::BITS {
        return builder.clamp(position, Range::new(0, last));
    }
    let inside = builder.clamp(base, Range::new(-term, last - term));
    builder.add(inside, term)
}

/// The element of a view at an index, which is clamped to `length`. The elements lie in `range`.
pub fn look_up(
    builder: &mut KernelBuilder,
    grid: Grid,
    view: View,
    index: Node,
    length: i64,
    range: Range,
) -> Node {
    if let Some(samples) = builder.samples(index) {
        let bytes = i64::from(builder.views[view].storage.bytes());
        builder.expect_accesses(view, &samples.map(|index| index.clamp(0, length - 1) * bytes));
    }
    let (places, loaded) = (Range::new(0, length - 1), &builder.graph[builder.resolve(index)].expr);
    let fits =
        matches!(*loaded, NodeExpr::Load(from) if places.contains(builder.views[from].certain_range()));
    let index = if fits { index } else { builder.clamp(index, places) };
    // Inferred ranges do not hold in the cells outside the image.
    let index = builder.confine(index, length - 1);
    let bytes = builder.mul(index, i64::from(builder.views[view].storage.bytes()));
    builder.lookup(grid, view, bytes, range)
}

/// The node and the offset of which a stage is a crop.
fn uncropped<'a>(operands: &mut dyn Operands<'a>, value: Value) -> Shifted {
    let mut read = Shifted::from(operands.node(value));
    while let NodeExpr::Crop(source, _) = operands.builder().graph[read.node].expr {
        read = source.moved(read.offset);
    }
    read
}

fn near<'a>(operands: &mut dyn Operands<'a>, source: Source, at: &PerAxis<Index>, reach: Reach) -> Node {
    let (padded, grid) = (operands.padded(source, reach), operands.grid());
    if reach.growth() == Point::ZERO {
        return operands
            .builder()
            .crop(Shifted { node: padded, offset: grid.in_cells(reach).low() }, Range::FULL);
    }
    operands.builder().note("offsets that vary at run time are near enough to read a halo");
    let from_low = PerAxis::from_fn(|axis| {
        let offset = match at[axis] {
            Index::Displaced(offset, _) => operands.node(offset),
            Index::Near(wanted, _) => {
                let (wanted, own) = (operands.node(wanted), operands.coordinate(axis));
                operands.builder().sub(wanted, own)
            }
            _ => operands.builder().term(i64::from(reach[axis].low)),
        };
        let from_low = operands.builder().sub(offset, i64::from(reach[axis].low));
        let from_low = operands.builder().confine(from_low, reach[axis].growth().into());
        let wanted = if let Index::Near(wanted, _) = at[axis] { Some(operands.node(wanted)) } else { None };
        let samples = wanted.and_then(|wanted| operands.builder().samples(wanted));
        operands
            .builder()
            .sampled(from_low, samples.map(|it| it.zip(&it.coordinate(axis), |wanted, own| wanted - own)))
    });
    let along = if grid.channels > 1 {
        operands.builder().mul(from_low.x, i64::from(grid.channels))
    } else {
        from_low.x
    };
    operands.displaced(padded, from_low.with(Axis::X, along), grid.in_cells(reach))
}

fn position<'a>(operands: &mut dyn Operands<'a>, index: &Index, size: Point) -> Node {
    match *index {
        Index::Affine(Affine { axis, scale, offset, divisor }) => {
            let (own, builder) = (operands.coordinate(axis), operands.builder());
            let own = builder.crop(own, Range::new(0, i64::from(size[axis]) - 1));
            let (scaled, offset) = (builder.mul(own, i64::from(scale.abs())), i64::from(offset));
            let position = if scale < 0 { builder.sub(offset, scaled) } else { builder.add(scaled, offset) };
            builder.div(position, i64::from(divisor))
        }
        Index::Near(position, _) | Index::Computed(position) => operands.node(position),
        Index::Shifted(_)
        | Index::Displaced(..)
        | Index::Moved(_)
        | Index::Shuffled(_)
        | Index::Sampled(_) => {
            unreachable!("it is no part of a gather")
        }
    }
}

fn shuffled<'a>(stages: &Stages, operands: &mut dyn Operands<'a>, source: Value, shuffle: &Shuffle) -> Node {
    let (source, builder) = (operands.node(source), operands.builder());
    let (run, width) = (shuffle.order.len() as i32, stages.program.extent(stages.nest.domain).x);
    builder.note(format!("runs of {run} pixels are reordered by a shuffle"));
    let [whole, last] = [&shuffle.order, &shuffle.last].map(|order| builder.permuted(source, order.clone()));
    if whole == last {
        return whole;
    }
    let (column, builder) = (operands.coordinate(Axis::X), operands.builder());
    let is_whole = builder.lt(column, i64::from(width / run * run));
    builder.select(is_whole, whole, last)
}

/// A sum or a maximum whose terms include the absolute values of two linear templates of one image, if those are
/// cheaper together.
fn magnitude<'a>(
    stages: &Stages,
    operands: &mut dyn Operands<'a>,
    norm: Elem,
    terms: &[Value],
) -> Option<Node> {
    let template = |absolute: Value| {
        let Expr::Elem(Elem::Abs, operands) = stages.private(absolute)? else { return None };
        let Expr::Stencil(source, Filter::Linear, taps) = stages.private(operands[0])? else { return None };
        (stages.program.kind(source.value) == Kind::Int).then_some((*source, &taps[..]))
    };
    // `(c + |a|) + |b|` has three terms.
    let parts = |&term: &Value| match stages.private(term) {
        Some(Expr::Elem(elem, parts)) if *elem == norm && !parts.iter().all(|&it| template(it).is_some()) => {
            parts.to_vec()
        }
        _ => vec![term],
    };
    let (pair, rest): (Vec<Value>, Vec<Value>) =
        terms.iter().flat_map(parts).partition(|&term| template(term).is_some());
    let [(image, a), (other, b)] =
        <[Value; 2]>::try_from(pair).ok()?.map(|term| template(term).expect("it is one"));
    let padded =
        (image == other).then(|| operands.padded(image, Reach::of_taps(a).union(Reach::of_taps(b))))?;
    let magnitude = stencil::magnitude(operands.builder(), norm, [a, b], padded)?;
    Some(rest.into_iter().fold(magnitude, |total, term| {
        let term = operands.node(term);
        operands.builder().elem(norm, &[total, term])
    }))
}
