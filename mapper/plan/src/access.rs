//! Describes each shift and gather by the simplest map that it is, however its coordinates are spelt.
//!
//! | Coordinate | Index |
//! |---|---|
//! | `X + 1`, `WIDTH - 1 - X`, `2 * Y`, `X >> 1` | Affine |
//! | `X ^ 1`, where the target has shuffles | Shuffled |
//! | `X + dx`, for a scalar in a short range | Displaced |
//! | `X + (img & 3)`, `X & ~7` | Near |
//! | Anything else | Computed |

use std::sync::Arc;

use ir::{Axis, Border, Definitions, Elem, Kind, Literal, Op, Pass, Passes, Range, Value};
use rustc_hash::FxHashMap;

use crate::facts::Facts;
use crate::nest::{Affine, Direction, Expr, Index, Routine, Shuffle, Source};
use crate::space::{PerAxis, Reach, Span};
use crate::target::Target;

/// Bounds the search of a coordinate for `X` or `Y`, which can visit both operands at each level.
const DEEPEST_COORDINATE: u32 = 8;
/// A shuffle's coordinate is evaluated for every column, so it must be short.
const LONGEST_SHUFFLE: usize = 32;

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
            Op::Scan { combine, axis, backward, .. } if is_image => {
                Routine::Scan(combine, Direction { axis, backward }, None)
            }
            Op::Histogram { .. } => Routine::Histogram,
            Op::Grow { diagonal, .. } => Routine::Grow { diagonal },
            Op::Label { diagonal, .. } => Routine::Label { diagonal },
            Op::At { x, y, .. } if !is_image => Routine::Pixel(PerAxis::new(x, y)),
            Op::Shift { dx, dy, border, .. } if self.read(op).is_none() => {
                Routine::Shift(PerAxis::new(dx, dy), border)
            }
            _ => return None,
        })
    }

    /// A template, a gather or a shift as a stage, with no halo yet. A shift that can go far is none.
    pub fn read(&self, op: &Op) -> Option<Expr> {
        let source = |value, border| Source { value, border, halo: None };
        Some(match *op {
            Op::Template { filter, source: value, ref taps, border } => {
                Expr::Stencil(source(value, border), filter, taps.clone())
            }
            Op::Shift { source: value, dx, dy, border } => {
                let offsets = PerAxis::new(dx, dy);
                let reach = self.halo(value, offsets.map(|offset| self.facts.ranges[offset]))?;
                let index = |axis| match reach[axis] {
                    Span { low, high } if low == high => Index::shifted(axis, low),
                    span => Index::Displaced(offsets[axis], span),
                };
                Expr::Read(source(value, border), PerAxis::from_fn(index))
            }
            Op::At { source: value, x, y } if self.facts.is_image(x) || self.facts.is_image(y) => {
                Expr::Read(source(value, Border::Nearest), self.indices(value, PerAxis::new(x, y)))
            }
            _ => return None,
        })
    }

    /// The reach of some offsets, if the target can read `source` at them from a halo.
    pub fn halo(&self, source: Value, offsets: PerAxis<Range>) -> Option<Reach> {
        let reach = Reach::new(Span::near(offsets.x)?, Span::near(offsets.y)?);
        let is_constant = reach.growth().x == 0 && reach.growth().y == 0;
        (is_constant || self.target.indexes_halo(reach, self.facts.storage(source))).then_some(reach)
    }

    fn indices(&self, source: Value, at: PerAxis<Value>) -> PerAxis<Index> {
        if let Some(shuffle) = self.shuffle(at) {
            return PerAxis::new(Index::Shuffled(Arc::new(shuffle)), Index::shifted(Axis::Y, 0));
        }
        let offsets = PerAxis::from_fn(|axis| self.displacement(at[axis], axis, 0).unwrap_or(Range::FULL));
        let reach = self.halo(source, offsets);
        PerAxis::from_fn(|axis| match reach.map(|reach| reach[axis]) {
            Some(Span { low, high }) if low == high => Index::shifted(axis, low),
            Some(span) => Index::Near(at[axis], span),
            None => self.affine(at[axis], 0).map_or(Index::Computed(at[axis]), Index::Affine),
        })
    }

    fn affine(&self, coordinate: Value, depth: u32) -> Option<Affine> {
        let of = |value: Value| (depth < DEEPEST_COORDINATE).then(|| self.affine(value, depth + 1))?;
        let constant = |value: Value| i32::try_from(self.facts.ranges[value].single()?).ok();
        // `base * factor + term`. A quotient has been rounded, so it can only be moved.
        let scaled = |base: Value, factor: i32, term: i32| {
            let base = of(base).filter(|base| base.divisor == 1 || factor == 1)?;
            let offset = base.offset.checked_mul(factor)?.checked_add(term.checked_mul(base.divisor)?)?;
            Some(Affine { scale: base.scale.checked_mul(factor)?, offset, ..base })
        };
        if let Some((divisor, base)) = self.scale(coordinate, [Elem::Div, Elem::Shr]) {
            let base = of(base)?;
            return Some(Affine { divisor: base.divisor.checked_mul(divisor.try_into().ok()?)?, ..base });
        }
        match self.facts.op(coordinate)? {
            &Op::Coordinate(axis) => Some(Affine { axis, scale: 1, offset: 0, divisor: 1 }),
            Op::Elem(elem, operands) => match (*elem, &operands[..]) {
                (Elem::Neg, &[a]) => scaled(a, -1, 0),
                (Elem::Add, &[a, b]) if let Some(b) = constant(b) => scaled(a, 1, b),
                (Elem::Add, &[a, b]) => {
                    let (a, b) = (of(a)?, of(b)?);
                    let (scale, offset) = (a.scale.checked_add(b.scale)?, a.offset.checked_add(b.offset)?);
                    (a.axis == b.axis && a.divisor == 1 && b.divisor == 1).then_some(Affine {
                        scale,
                        offset,
                        ..a
                    })
                }
                (Elem::Sub, &[a, b]) if let Some(a) = constant(a) => scaled(b, -1, a),
                (Elem::Sub, &[a, b]) => scaled(a, 1, constant(b)?.checked_neg()?),
                (Elem::Mul, &[a, b]) => scaled(a, constant(b)?, 0),
                (Elem::Shl, &[a, b]) => scaled(a, 1 << constant(b).filter(|bits| (0..31).contains(bits))?, 0),
                _ => None,
            },
            _ => None,
        }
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
    fn shuffle(&self, at: PerAxis<Value>) -> Option<Shuffle> {
        let (lanes, [width, height]) = (self.target.capabilities().shuffle_lanes, self.facts.module.size);
        let stays_in_row = height == 1 || self.facts.op(at.y) == Some(&Op::Coordinate(Axis::Y));
        let is_known = self.facts.module.side(Axis::X).single().is_some();
        if lanes == 0 || !is_known || !stays_in_row || !self.passes.enabled(Pass::ModuloAccess) {
            return None;
        }
        let (mut steps, mut values) = (Vec::new(), FxHashMap::default());
        self.list_steps(at.x, &mut steps, 0)?;
        let source = |column: i64| {
            for &step in &steps {
                let value = match (self.constant(step), self.facts.op(step)) {
                    (Some(constant), _) => constant,
                    (None, Some(Op::Elem(elem, operands))) => {
                        elem.fold(&operands.iter().map(|operand| values[operand]).collect::<Vec<_>>())
                    }
                    _ => Literal::Int(column),
                };
                values.insert(step, value);
            }
            let source = values[&at.x].integer()?.clamp(0, i64::from(width) - 1);
            (source / i64::from(lanes) == column / i64::from(lanes)).then_some(source as usize)
        };
        shortest_runs(&(0..width.into()).map(source).collect::<Option<Vec<_>>>()?, lanes)
    }

    /// Lists a value after its operands, if it depends on nothing but `X`.
    fn list_steps(&self, value: Value, steps: &mut Vec<Value>, depth: usize) -> Option<()> {
        if steps.contains(&value) {
            return Some(());
        }
        if self.constant(value).is_none() {
            match self.facts.op(value).filter(|_| depth + steps.len() < LONGEST_SHUFFLE)? {
                Op::Coordinate(Axis::X) => {}
                Op::Elem(_, operands) => {
                    operands.iter().try_for_each(|&operand| self.list_steps(operand, steps, depth + 1))?;
                }
                _ => return None,
            }
        }
        steps.push(value);
        Some(())
    }

    fn constant(&self, value: Value) -> Option<Literal> {
        let kind = self.facts.module.values[value].ty.kind;
        Some(Literal::of_kind(kind, self.facts.ranges[value].single().filter(|_| kind != Kind::Float)?))
    }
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
