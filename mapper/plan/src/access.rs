//! Describes each shift and gather by the simplest map that it is, however its coordinates are spelt.
//!
//! | Coordinate | Index |
//! |---|---|
//! | `X + 1`, `(X + 1) % WIDTH` | Shifted |
//! | `WIDTH - 1 - X`, `2 * Y`, `X >> 1` | A resampling if the target takes it, and else Affine |
//! | `X ^ 1`, where the target has shuffles | Shuffled |
//! | `X + dx`, for a scalar in a short range | Displaced |
//! | `X + dx`, for any scalar, where the target can | Moved |
//! | `X + (img & 3)`, `X & ~7` | Near |
//! | Anything else | Computed |

use std::sync::Arc;

use ir::taps::{is_one_run, is_rectangle};
use ir::{
    Affine, Axis, Border, Combine, Definitions, Elem, Filter, Literal, Op, Pass, Passes, Range, Size, Value,
};

use crate::facts::Facts;
use crate::nest::{Direction, Expr, Index, Routine, Shuffle, Source};
use crate::space::{PerAxis, Point, Reach, Span};
use crate::target::Target;

/// Bounds the search of a coordinate for `X` or `Y`, which can visit both operands at each level.
const DEEPEST_COORDINATE: u32 = 8;
/// An image with more shifts than this has none of them made by a routine.
const MOST_LONE_SHIFTS: usize = 2;

pub(crate) struct Accesses<'a> {
    pub facts: &'a Facts<'a>,
    pub target: &'a dyn Target,
    pub passes: Passes,
}

impl Accesses<'_> {
    /// The routine that an operation calls for, if it is more than a stage or a reduction.
    pub fn routine(&self, dest: Value, op: &Op) -> Option<Routine> {
        let is_image = self.facts.is_image(dest);
        Some(match *op {
            _ if let Some(rectangle) = self.rectangle(op) => rectangle,
            Op::Scan { combine, axis, backward, .. } if is_image => {
                Routine::Scan(combine, Direction { axis, backward }, None)
            }
            Op::Histogram { combine, .. } => Routine::Histogram(combine),
            Op::Reshape(_) => Routine::Reshape,
            Op::Scatter { combine, .. } => Routine::Scatter(combine),
            Op::Grow { diagonal, .. } => Routine::Grow { diagonal },
            Op::Label { diagonal, .. } => Routine::Label { diagonal },
            Op::At { x, y, .. } if !is_image => Routine::Pixel(PerAxis::new(x, y)),
            Op::Shift { dx, dy, border, .. } if self.read(op).is_none() => {
                Routine::Shift(PerAxis::new(dx, dy), border)
            }
            _ => return None,
        })
    }

    /// A template that fills a rectangle, or a constant shift, if the target is faster with a routine for it.
    pub fn rectangle(&self, op: &Op) -> Option<Routine> {
        let (source, combine, reach) = match self.read(op)? {
            Expr::Stencil(source, filter, taps) if is_rectangle(&taps) => {
                let combine = match filter {
                    Filter::Min => Combine::Min,
                    Filter::Max => Combine::Max,
                    Filter::Linear if taps.iter().all(|tap| tap.weight == Literal::Int(1)) => Combine::Sum,
                    Filter::Linear if is_one_run(&taps) && taps[0].weight == Literal::float(1.0) => {
                        Combine::Sum
                    }
                    Filter::Linear | Filter::Median => return None,
                };
                (source, combine, Reach::of_taps(&taps))
            }
            Expr::Read(source, PerAxis { x: Index::Shifted(x), y: Index::Shifted(y) }) => {
                (source, Combine::Max, Reach::at(Point::new(x, y)))
            }
            Expr::Resample(source, map) => {
                let offset = Point::new(map.x.shift_along(Axis::X)?, map.y.shift_along(Axis::Y)?);
                (source, Combine::Max, Reach::at(offset))
            }
            _ => return None,
        };
        let (size, storage) = (self.facts.size(source.value), self.facts.storage(source.value));
        let is_alike = op
            .operands()
            .iter()
            .filter(|&&it| self.facts.is_image(it))
            .all(|&it| self.facts.size(it) == size);
        // Shifts of one image share their hops or their halo.
        let reads = || {
            self.facts
                .users(source.value)
                .flatten()
                .filter(|it| matches!(it.op, Op::Shift { .. } | Op::At { .. }))
        };
        let is_taken = self.passes.enabled(Pass::PlanTemplates)
            && !self.passes.uses_generic_routines()
            && is_alike
            && size.channels() == 1
            && reach != Reach::default()
            && self.target.takes_rectangle(size, reach, storage, source.border)
            && (reach.growth() != Point::ZERO || reads().nth(MOST_LONE_SHIFTS).is_none());
        is_taken.then_some(Routine::Rectangle(combine, reach, source.border))
    }

    /// A template, a gather or a shift as a stage, with no halo yet. A shift that can go far is none, and nor is a
    /// gather whose coordinates its border rule must fold first.
    pub fn read(&self, op: &Op) -> Option<Expr> {
        let source = |value, border| Source { value, border, halo: None };
        match *op {
            Op::Template { filter, source: value, ref taps, border } => {
                Some(Expr::Stencil(source(value, border), filter, taps.clone()))
            }
            Op::Shift { source: value, dx, dy, border } => {
                self.shift(source(value, border), PerAxis::new(dx, dy))
            }
            Op::Sample { source: value, u, v } => {
                Some(Expr::Read(source(value, Border::Nearest), PerAxis::new(u, v).map(Index::Sampled)))
            }
            Op::At { source: value, x, y, border } => {
                let size = [x, y].into_iter().find_map(|it| self.facts.module.values[it].ty.size())?;
                let affine =
                    self.facts.coordinates().read(op).map(|(map, rule)| (source(value, rule), map.into()));
                self.at(source(value, border), PerAxis::new(x, y), size, affine)
            }
            _ => None,
        }
    }

    /// The reach of some offsets, if the target can read `source` at them from a halo.
    pub fn halo(&self, source: Value, offsets: PerAxis<Range>) -> Option<Reach> {
        let reach = Reach::new(Span::near(offsets.x)?, Span::near(offsets.y)?);
        let (size, storage) = (self.facts.size(source), self.facts.storage(source));
        (reach.growth() == Point::ZERO || self.target.indexes_halo(size, reach, storage)).then_some(reach)
    }

    fn shift(&self, source: Source, offsets: PerAxis<Value>) -> Option<Expr> {
        let (ranges, size) = (offsets.map(|offset| self.facts.ranges[offset]), self.facts.size(source.value));
        if let Some(reach) = self.halo(source.value, ranges) {
            return Some(near(source, reach, |axis, span| Index::Displaced(offsets[axis], span)));
        }
        // Any storage that holds the pixels then holds the border's constant.
        let fits = |fill: Value| {
            self.facts.ranges[source.value].contains(self.facts.ranges[fill])
                || self.facts.ranges[fill] == Range::exactly(0)
        };
        if self.target.moves_reads()
            && !self.passes.uses_generic_routines()
            && source.border.constant().is_none_or(fits)
        {
            return Some(Expr::Read(source, offsets.map(Index::Moved)));
        }
        let map = |axis| Affine::new(axis, 1, ranges[axis].single()?, 1).filter(|map| map.suits(size));
        self.resample(source, PerAxis::new(map(Axis::X)?, map(Axis::Y)?), size)
    }

    fn at(
        &self,
        source: Source,
        at: PerAxis<Value>,
        size: Size,
        affine: Option<(Source, PerAxis<Affine>)>,
    ) -> Option<Expr> {
        let (is_alike, is_clamped) =
            (self.facts.size(source.value) == size, source.border == Border::Nearest);
        let shifted = || {
            let (source, map) = affine?;
            let span = |axis| map[axis].shift_along(axis).map(Span::at).filter(|span| span.is_near());
            Some(Expr::Read(
                source,
                PerAxis::new(span(Axis::X)?, span(Axis::Y)?).map(|it| Index::Shifted(it.low)),
            ))
        };
        let shuffled = || {
            let shuffle = Arc::new(is_clamped.then(|| self.shuffle(at, size))??);
            Some(Expr::Read(source, PerAxis::new(Index::Shuffled(shuffle), Index::Shifted(0))))
        };
        let displaced = || {
            let offsets =
                PerAxis::from_fn(|axis| self.displacement(at[axis], axis, 0).unwrap_or(Range::FULL));
            Some(near(source, self.halo(source.value, offsets)?, |axis, span| Index::Near(at[axis], span)))
        };
        let gathered = || {
            let map = |position| {
                self.facts.coordinates().map(position).filter(|map| map.scale != 0 && map.suits(size))
            };
            is_clamped
                .then(|| Expr::Read(source, at.map(|it| map(it).map_or(Index::Computed(it), Index::Affine))))
        };
        let nearby = is_alike.then(|| shifted().or_else(shuffled).or_else(displaced)).flatten();
        nearby.or_else(|| affine.and_then(|(source, map)| self.resample(source, map, size))).or_else(gathered)
    }

    fn resample(&self, source: Source, map: PerAxis<Affine>, size: Size) -> Option<Expr> {
        let is_taken = self.target.resamples(self.facts.size(source.value), size, map);
        (is_taken && !self.passes.uses_generic_routines()).then_some(Expr::Resample(source, map))
    }

    /// How far a coordinate lies from the pixel's own.
    fn displacement(&self, coordinate: Value, axis: Axis, depth: u32) -> Option<Range> {
        let ranges = &self.facts.ranges;
        let of = |value| (depth < DEEPEST_COORDINATE).then(|| self.displacement(value, axis, depth + 1))?;
        let moved = |elem: Elem, base: Value, by: Value| Some(elem.range(&[of(base)?, ranges[by]]));
        let flipped = |base: Value, bits: Value| {
            let most = ranges[bits].single().unwrap_or(Elem::Or.range(&[ranges[bits]; 2]).max).max(0);
            (ranges[bits].min >= 0).then_some(Elem::Add.range(&[of(base)?, Range::new(-most, most)]))
        };
        let rounded = |base: Value, most: i64| {
            (most >= 0).then_some(Elem::Sub.range(&[of(base)?, Range::new(0, most.max(0))]))
        };
        match self.facts.op(coordinate)? {
            Op::Coordinate(own) => (*own == axis).then_some(Range::exactly(0)),
            Op::Elem(elem, operands) => match (*elem, &operands[..]) {
                (Elem::Add, &[a, b]) => moved(Elem::Add, a, b).or_else(|| moved(Elem::Add, b, a)),
                (Elem::Sub, &[a, b]) => moved(Elem::Sub, a, b),
                (Elem::Xor, &[a, b]) => flipped(a, b).or_else(|| flipped(b, a)),
                (Elem::And, &[a, mask]) => rounded(a, !ranges[mask].single()?),
                (Elem::Mul | Elem::Shl, &[quotient, _]) => {
                    let (scale, _) = self.scale(coordinate, [Elem::Mul, Elem::Shl])?;
                    let (divisor, a) = self.scale(quotient, [Elem::Div, Elem::Shr])?;
                    rounded(a, scale - 1).filter(|_| scale == divisor)
                }
                (Elem::Min | Elem::Max, &[a, b]) | (Elem::Select, &[_, a, b]) => Some(of(a)?.union(of(b)?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The positive constant by which `value` scales an operand, by either operation, and that operand.
    fn scale(&self, value: Value, [plain, shift]: [Elem; 2]) -> Option<(i64, Value)> {
        let Op::Elem(elem, operands) = self.facts.op(value)? else { return None };
        let scale = match self.facts.ranges[*operands.get(1)?].single()? {
            scale @ 1.. if *elem == plain => scale,
            bits @ 0..32 if *elem == shift => 1 << bits,
            _ => return None,
        };
        Some((scale, operands[0]))
    }

    /// Evaluates the coordinate for every column, if it depends on nothing but `X`.
    fn shuffle(&self, at: PerAxis<Value>, size: Size) -> Option<Shuffle> {
        let lanes = i64::from(self.target.capabilities().shuffle_lanes);
        let stays_in_row =
            size[Axis::Y].greatest() == 1 || self.facts.op(at.y) == Some(&Op::Coordinate(Axis::Y));
        if lanes == 0 || !stays_in_row || !self.passes.enabled(Pass::ModuloAccess) {
            return None;
        }
        let (Axis::X, wanted) = self.facts.coordinates().evaluate(at.x)? else { return None };
        let source = |(column, wanted): (i64, i64)| {
            let source = wanted.clamp(0, size[Axis::X].greatest() - 1);
            (source / lanes == column / lanes).then_some(source as usize)
        };
        shortest_runs(&(0..).zip(wanted).map(source).collect::<Option<Vec<_>>>()?, lanes as u32)
    }
}

/// A read within a reach. `varying` gives the index along an axis whose offset is no constant.
fn near(source: Source, reach: Reach, varying: impl Fn(Axis, Span) -> Index) -> Expr {
    let index = |axis| {
        if reach[axis].growth() == 0 { Index::Shifted(reach[axis].low) } else { varying(axis, reach[axis]) }
    };
    Expr::Read(source, PerAxis::from_fn(index))
}

/// The shortest runs, of up to `longest` pixels, that give each column its source.
fn shortest_runs(sources: &[usize], longest: u32) -> Option<Shuffle> {
    (0..=longest.ilog2()).map(|bits| 1 << bits).find_map(|run: usize| {
        let within = |(column, &source): (usize, &usize)| {
            (source / run == column / run).then_some((source % run) as u8)
        };
        let places: Vec<u8> = sources.iter().enumerate().map(within).collect::<Option<_>>()?;
        let (whole, last) = places.split_at(places.len() / run * run);
        let mut order = places[..run.min(places.len())].to_vec();
        order.resize(run, 0);
        let last = [last, &order[last.len()..]].concat();
        whole.chunks(run).all(|chunk| chunk == order).then_some(Shuffle { order, last })
    })
}
