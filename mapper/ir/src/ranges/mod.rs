//! Range analysis: the integers that each value can hold, on every pixel and in every element.

mod floats;
mod loops;

use cranelift_entity::SecondaryMap;

use crate::graph::{Graph, Term};
use crate::{
    Border, Combine, Elem, Envelope, Filter, Kind, Module, Op, Pass, Passes, Range, Tap, Type, Value,
};

pub(crate) use floats::Interval;

/// How many operations deep a value is worked out again under a condition.
const REFINEMENT_DEPTH: u32 = 4;

/// A range for each value. It holds wherever the value is defined, whatever mask its uses are under.
///
/// A carried value has one range for its `current` and its `result`, which holds everything that the loop ever
/// puts there. A counted loop's index has the range of the values that the body sees.
#[derive(Clone, Debug)]
pub struct Ranges {
    table: SecondaryMap<Value, Range>,
    intervals: SecondaryMap<Value, Interval>,
    /// The ranges that the assumptions now in force have replaced.
    replaced: Vec<(Value, Range)>,
    use_conditions: bool,
}

impl std::ops::Index<Value> for Ranges {
    type Output = Range;

    fn index(&self, value: Value) -> &Range {
        &self.table[value]
    }
}

impl Ranges {
    /// Without [`Pass::Ranges`], this only propagates forward, and conditions and trip counts say nothing.
    pub fn of(module: &Module, passes: &Passes) -> Self {
        loops::analyse(module, passes)
    }

    pub fn table(&self) -> &SecondaryMap<Value, Range> {
        &self.table
    }

    pub(crate) fn new(passes: &Passes) -> Self {
        let use_conditions = passes.enabled(Pass::Ranges);
        let intervals = SecondaryMap::with_default(Interval::FULL);
        Self {
            table: SecondaryMap::with_default(Range::FULL),
            intervals,
            replaced: Vec::new(),
            use_conditions,
        }
    }

    pub(crate) fn set(&mut self, value: Value, range: Range) {
        self.table[value] = range;
    }

    /// Bounds the result of an operation on f32.
    pub(crate) fn set_interval(&mut self, graph: &Graph, value: Value, op: &Op) {
        if self.use_conditions && graph.kind(value) == Kind::Float {
            self.intervals[value] = self.interval_of(op).unwrap_or(Interval::FULL);
        }
    }

    /// The range of the index of a loop over `start..end`.
    pub(crate) fn of_index(&self, start: Value, end: Value) -> Range {
        Range::new(self[start].min, self[end].max.saturating_sub(1).max(self[start].min))
    }

    /// The range of an operation's result.
    pub(crate) fn of_op(&mut self, graph: &Graph, op: &Op, ty: &Type) -> Range {
        if ty.kind == Kind::Float {
            return Range::FULL;
        }
        let union =
            |ranges: &mut dyn Iterator<Item = Range>| ranges.reduce(Range::union).unwrap_or(Range::FULL);
        match *op {
            Op::Const(ref literals) => union(&mut literals.iter().copied().map(Range::of_literal)),
            Op::Input { index, .. } => Range::of(graph.inputs[index]),
            Op::Param { index } => Range::of(graph.params[index]),
            Op::Side(side) => side.range(),
            Op::Coordinate(axis) => Range::new(0, ty.size().map_or(0, |size| size[axis].greatest() - 1)),
            Op::Elem(Elem::Select, ref operands)
                if ty.kind == Kind::Int && self[operands[0]].single().is_none() =>
            {
                let [condition, a, b] = [operands[0], operands[1], operands[2]];
                self.given(graph, a, condition, true).union(self.given(graph, b, condition, false))
            }
            _ if let Some(envelope) = Envelope::of(op, self, |value| graph.op(value)) => {
                self[envelope.source]
            }
            Op::Elem(elem, ref operands) if graph.kind(operands[0]) == Kind::Float => {
                self.of_floats(elem, operands)
            }
            Op::Elem(elem, ref operands) => {
                self.of_elem(elem, operands, ty.kind, |ranges, operand| ranges[operand])
            }
            Op::Array(ref items) => union(&mut items.iter().map(|&item| self[item])),
            Op::Index { array, index } => match graph.op(array) {
                Some(Op::Const(literals)) if ty.shape.is_empty() && literals.len() <= 1024 => {
                    let reached = self[index].intersect(Range::new(0, literals.len() as i64 - 1));
                    let reached = &literals[reached.min as usize..=reached.max as usize];
                    union(&mut reached.iter().copied().map(Range::of_literal))
                }
                _ => self[array],
            },
            Op::Insert { array, item, .. } => self[array].union(self[item]),
            Op::Matmul { left, right } => {
                let terms = graph.ty(right).shape[0].into();
                Elem::Mul.range(&[self[left], self[right]]).sum_of(terms, terms)
            }
            Op::Sample { .. } => Range::FULL,
            Op::Template { filter: Filter::Linear, source, ref taps, border } => {
                weighted_sum(self.with_border(source, border), taps)
            }
            Op::Shift { source, border, .. }
            | Op::At { source, border, .. }
            | Op::Template { source, border, .. } => self.with_border(source, border),
            // However its bins are added up, a histogram counts each pixel at most once.
            Op::Reduce { combine: Combine::Sum, source } | Op::Scan { combine: Combine::Sum, source, .. }
                if matches!(graph.op(source), Some(Op::Histogram { combine: Combine::Sum, .. })) =>
            {
                self[source]
            }
            Op::Reduce { combine: Combine::Sum, source } => {
                let summed = graph.ty(source);
                let [fewest, most] = summed
                    .size()
                    .map_or([summed.elements() as u64; 2], |size| [size.fewest_pixels(), size.pixels()]);
                self[source].sum_of(fewest, most)
            }
            Op::Scan { combine: Combine::Sum, source, axis, .. } => self[source]
                .sum_of(1, ty.size().map_or(ty.elements() as u64, |size| size[axis].greatest() as u64)),
            Op::Histogram { source, weight: None, .. } => {
                Range::exactly(1).sum_of(0, graph.size(source).pixels())
            }
            // Along an axis that a coordinate follows, only a few pixels send to each cell.
            Op::Scatter { combine: Combine::Sum, value, x, y } => {
                let mut senders = graph.size(value).greatest().map(u64::from);
                for map in [x, y]
                    .into_iter()
                    .filter_map(|it| graph.coordinates(self).map(it))
                    .filter(|map| map.scale != 0)
                {
                    let most = map.divisor.unsigned_abs().div_ceil(map.scale.unsigned_abs());
                    senders[map.axis as usize] = senders[map.axis as usize].min(most.into());
                }
                self[value].sum_of(0, senders[0] * senders[1])
            }
            Op::Scatter { combine, value, .. } | Op::Histogram { combine, weight: Some(value), .. } => {
                self[value].sum_of(0, if combine == Combine::Sum { graph.size(value).pixels() } else { 1 })
            }
            Op::Layer { .. } => Range::FULL,
            Op::Channel { range, .. } => range,
            Op::Grow { .. } => Range::BOOL,
            // A chequerboard has the most regions, or with diagonals every other pixel of every other row.
            Op::Label { mask, diagonal } => {
                let size = graph.size(mask);
                let [across, down] = size.greatest().map(|side| u64::from(side.div_ceil(2)));
                Range::new(0, if diagonal { across * down } else { size.pixels().div_ceil(2) } as i64)
            }
            Op::Splat(source)
            | Op::Transpose(source)
            | Op::Reshape(source)
            | Op::Slice { table: source, .. }
            | Op::Swizzle { array: source, .. }
            | Op::Reduce { source, .. }
            | Op::Scan { source, .. } => self[source],
        }
    }

    fn of_elem(
        &mut self,
        elem: Elem,
        operands: &[Value],
        kind: Kind,
        mut of_operand: impl FnMut(&mut Self, Value) -> Range,
    ) -> Range {
        let mut ranges = [Range::FULL; 3];
        for (range, &operand) in ranges.iter_mut().zip(operands) {
            *range = of_operand(self, operand);
        }
        let range = elem.range_of_kind(kind, &ranges[..operands.len()]);
        let is_square = elem == Elem::Mul && operands[0] == operands[1] && range != Range::FULL;
        if is_square { range.intersect(Range::NATURAL) } else { range }
    }

    fn with_border(&self, source: Value, border: Border) -> Range {
        self[source].union(self[border.constant().unwrap_or(source)])
    }

    /// The range of `value` on the pixels where `condition` is `truth`.
    pub(crate) fn given(&mut self, graph: &Graph, value: Value, condition: Value, truth: bool) -> Range {
        if self[value].single().is_some() {
            return self[value];
        }
        let mark = self.mark();
        self.assume(graph, condition, truth);
        let range = self.refined(graph, value, mark);
        self.restore(mark);
        range
    }

    /// The range of `value`, worked out again with what has been assumed since `mark`.
    fn refined(&mut self, graph: &Graph, value: Value, mark: usize) -> Range {
        let narrowed = self.replaced[mark..].iter().map(|entry| entry.0);
        match narrowed.filter(|&value| graph.kind(value) == Kind::Int).min() {
            Some(oldest) => self.recompute(graph, value, oldest, REFINEMENT_DEPTH),
            None => self[value],
        }
    }

    /// Values are numbered in order of definition, so those up to `oldest` have nothing to learn from it.
    fn recompute(&mut self, graph: &Graph, value: Value, oldest: Value, depth: u32) -> Range {
        match graph.op(value) {
            Some(Op::Elem(elem, operands)) if depth > 0 && value > oldest => {
                let of_operand =
                    |ranges: &mut Self, operand| ranges.recompute(graph, operand, oldest, depth - 1);
                self.of_elem(*elem, operands, graph.kind(value), of_operand).intersect(self[value])
            }
            _ => self[value],
        }
    }

    /// A point to which [`Ranges::restore`] can return.
    pub(crate) fn mark(&self) -> usize {
        self.replaced.len()
    }

    /// Takes back the assumptions made since `mark`.
    pub(crate) fn restore(&mut self, mark: usize) {
        for (value, range) in self.replaced.drain(mark..).rev() {
            self.table[value] = range;
        }
    }

    /// Narrows ranges to what they are where `condition` is `truth`.
    pub(crate) fn assume(&mut self, graph: &Graph, condition: Value, truth: bool) {
        if !self.use_conditions {
            return;
        }
        graph.consequences(condition, truth, &mut |condition, truth| {
            self.narrow(graph, condition, Range::exactly(truth.into()));
            if let Term::Binary(elem, a, b) = graph.term(condition)
                && graph.kind(a) == Kind::Int
            {
                match (elem, truth) {
                    (Elem::Lt, true) => self.assume_order(graph, a, b, 1),
                    (Elem::Le, true) => self.assume_order(graph, a, b, 0),
                    (Elem::Lt, false) => self.assume_order(graph, b, a, 0),
                    (Elem::Le, false) => self.assume_order(graph, b, a, 1),
                    (Elem::Eq, true) | (Elem::Ne, false) => {
                        self.assume_order(graph, a, b, 0);
                        self.assume_order(graph, b, a, 0);
                    }
                    (Elem::Eq, false) | (Elem::Ne, true) if self[b].single() == Some(self[a].min) => {
                        self.assume_order(graph, b, a, 1);
                    }
                    (Elem::Eq, false) | (Elem::Ne, true) if self[b].single() == Some(self[a].max) => {
                        self.assume_order(graph, a, b, 1);
                    }
                    _ => {}
                }
            }
        });
    }

    /// Assumes `low + gap <= high`.
    fn assume_order(&mut self, graph: &Graph, low: Value, high: Value, gap: i64) {
        self.narrow(graph, low, Range::new(i64::MIN, self[high].max.saturating_sub(gap)));
        self.narrow(graph, high, Range::new(self[low].min.saturating_add(gap), i64::MAX));
    }

    fn narrow(&mut self, graph: &Graph, value: Value, limit: Range) {
        let (before, after) = (self[value], limit.intersect(self[value]));
        if after != before {
            self.replaced.push((value, before));
            self.table[value] = after;
            if let Term::Unary(Elem::Abs, inner) = graph.term(value)
                && after.min >= 0
            {
                self.replaced.push((inner, self[inner]));
                self.table[inner] = Range::new(-after.max, after.max).intersect(self[inner]);
            }
        }
    }
}

fn weighted_sum(source: Range, taps: &[Tap]) -> Range {
    let product = |tap: &Tap| Elem::Mul.range(&[source, Range::of_literal(tap.weight)]);
    taps.iter().map(product).fold(Range::exactly(0), |sum, product| Elem::Add.range(&[sum, product]))
}
