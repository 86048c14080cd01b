//! Finds the affine map that a coordinate is, however the program spells it.
//!
//! | Coordinate of a read | Map | Border |
//! |---|---|---|
//! | `WIDTH - 1 - X`, `X + X + 1`, `(3 * X + 1) >> 1` | By algebra | Any |
//! | `X << 1 \| 1`, `i32(floor(X * 0.5))` | By fitting its values | Any |
//! | `(X + 5) % WIDTH` | `X + 5` | `wrap` |
//! | `min(2 * X, WIDTH - 1)` | `2 * X` | `nearest` |

use cranelift_entity::PrimaryMap;
use num_integer::Integer;
use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::{Axis, Border, Elem, Kind, Literal, Op, Range, Ranges, Side, Size, Value, ValueInfo};

/// Bounds the algebra, which can visit both operands at each level.
const DEEPEST: u32 = 10;
/// A coordinate is evaluated for every column or row, so it must be short.
const MOST_EVALUATED: usize = 32;
const GREATEST_FITTED_DIVISOR: usize = 16;
/// Targets work out a map in 32 bits, also some way outside the image.
const GREATEST_DIVIDEND: i64 = 1 << 30;
const MARGIN: i64 = 256;

/// `(scale * p + offset) / divisor`, rounded down, where `p` is the pixel's coordinate along `axis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    pub axis: Axis,
    pub scale: i32,
    pub offset: i32,
    pub divisor: i32,
}

impl Affine {
    /// In lowest terms. The divisor must be positive.
    pub fn new(axis: Axis, scale: i64, offset: i64, divisor: i64) -> Option<Self> {
        let [scale, divisor] = [i32::try_from(scale).ok()?, i32::try_from(divisor).ok()?].map(i64::from);
        let common = scale.gcd(&divisor);
        let offset = offset.div_euclid(common).try_into().ok()?;
        Some(Self { axis, scale: (scale / common) as i32, offset, divisor: (divisor / common) as i32 })
    }

    /// The pixel's own coordinate, moved by a constant.
    pub const fn shifted(axis: Axis, offset: i32) -> Self {
        Self { axis, scale: 1, offset, divisor: 1 }
    }

    /// The constant by which it moves the coordinate along `own`, if it does no more.
    pub fn shift_along(self, own: Axis) -> Option<i32> {
        (self == Self::shifted(own, self.offset)).then_some(self.offset)
    }

    pub fn at(self, p: i64) -> i64 {
        (i64::from(self.scale) * p + i64::from(self.offset)).div_euclid(self.divisor.into())
    }

    /// Its values over an image.
    pub fn over(self, size: Size) -> Range {
        Range::exactly(self.at(0)).union(Range::exactly(self.at(size[self.axis].greatest() - 1)))
    }

    /// Whether it can be worked out in 32 bits, over an image and its margins.
    pub fn suits(self, size: Size) -> bool {
        let [scale, offset, divisor] = self.terms();
        scale.abs() * (size[self.axis].greatest() + MARGIN) + offset.abs() + divisor < GREATEST_DIVIDEND
    }

    /// This map of the position that `first` gives. Two roundings are one only if no scale comes between them.
    pub fn after(self, first: Self) -> Option<Self> {
        let [_, offset, divisor] = self.terms();
        first.times(self.scale.into())?.plus(offset)?.divided(divisor)
    }

    pub(crate) fn plus(self, term: i64) -> Option<Self> {
        let [scale, offset, divisor] = self.terms();
        Self::new(self.axis, scale, term.checked_mul(divisor)?.checked_add(offset)?, divisor)
    }

    pub(crate) fn divided(self, by: i64) -> Option<Self> {
        let [scale, offset, divisor] = self.terms();
        Self::new(self.axis, scale, offset, divisor.checked_mul(by).filter(|_| by > 0)?)
    }

    fn times(self, factor: i64) -> Option<Self> {
        let [scale, offset, divisor] = self.terms();
        match factor {
            1 => Some(self),
            -1 => Self::new(self.axis, -scale, divisor - 1 - offset, divisor),
            _ if divisor > 1 && factor != 0 => None,
            _ => Self::new(self.axis, scale.checked_mul(factor)?, offset.checked_mul(factor)?, 1),
        }
    }

    fn sum(self, other: Self) -> Option<Self> {
        let ([scale, offset, divisor], [other_scale, other_offset, _]) = (self.terms(), other.terms());
        match (self.scale, other.scale) {
            (_, 0) => self.plus(other_offset),
            (0, _) => other.plus(offset),
            _ if self.axis != other.axis => None,
            _ if other.divisor == 1 => {
                Self::new(self.axis, scale + other_scale * divisor, offset + other_offset * divisor, divisor)
            }
            _ => (divisor == 1).then(|| other.sum(self))?,
        }
    }

    /// The map that gives these values at 0, 1 and so on, if there is one with a small divisor.
    fn fitted(axis: Axis, values: &[i64]) -> Option<Self> {
        values.iter().all(|value| value.unsigned_abs() < GREATEST_DIVIDEND as u64).then_some(())?;
        (1..values.len().min(GREATEST_FITTED_DIVISOR + 1)).find_map(|period| {
            let (scale, divisor) = (values[period] - values[0], period as i64);
            let offset = (0..).zip(&values[..period]).map(|(p, value)| divisor * value - scale * p).max()?;
            let map = Self::new(axis, scale, offset, divisor)?;
            (0..).zip(values).all(|(p, &value)| map.at(p) == value).then_some(map)
        })
    }

    fn terms(self) -> [i64; 3] {
        [self.scale, self.offset, self.divisor].map(i64::from)
    }
}

/// What is needed to see through a coordinate.
#[derive(Clone, Copy)]
pub struct Coordinates<'a, F> {
    pub values: &'a PrimaryMap<Value, ValueInfo>,
    pub ranges: &'a Ranges,
    pub definition: F,
}

impl Graph {
    pub fn coordinates<'a>(
        &'a self,
        ranges: &'a Ranges,
    ) -> Coordinates<'a, impl Fn(Value) -> Option<&'a Op>> {
        Coordinates { values: &self.values, ranges, definition: |value| self.op(value) }
    }
}

impl<'a, F: Fn(Value) -> Option<&'a Op>> Coordinates<'a, F> {
    /// The maps of a gather's `x` and `y`, and the border rule under which they read what it does.
    pub fn read(&self, op: &Op) -> Option<([Affine; 2], Border)> {
        let &Op::At { source, x, y, border } = op else { return None };
        let size = self.values[x].ty.size().or(self.values[y].ty.size())?;
        let from = self.values[source].ty.size()?;
        let (x, first) = self.line(x, from[Axis::X], size, border)?;
        let (y, second) = self.line(y, from[Axis::Y], size, border)?;
        let agree = first.zip(second).is_none_or(|(first, second)| first == second);
        Some((paired([x, y], size).filter(|_| agree)?, first.or(second).unwrap_or(Border::Nearest)))
    }

    /// The maps of an `x` and a `y` of this size. They follow different axes.
    pub fn pair(&self, [x, y]: [Value; 2], size: Size) -> Option<[Affine; 2]> {
        paired([self.map(x)?, self.map(y)?], size)
    }

    pub fn map(&self, coordinate: Value) -> Option<Affine> {
        let fitted = || self.evaluate(coordinate).and_then(|(axis, values)| Affine::fitted(axis, &values));
        self.by_algebra(coordinate, DEEPEST).or_else(fitted)
    }

    /// A coordinate's value in each column or row, if it depends on nothing else.
    pub fn evaluate(&self, coordinate: Value) -> Option<(Axis, Vec<i64>)> {
        let (mut steps, mut axis) = (Vec::new(), None);
        self.list_steps(coordinate, &mut steps, &mut axis, 0)?;
        let (axis, mut known) = (axis?, FxHashMap::default());
        let value_at = |p: i64| {
            for &step in &steps {
                let value = match (self.constant(step), (self.definition)(step)) {
                    (Some(constant), _) => constant,
                    (None, Some(Op::Elem(elem, operands))) => {
                        let operand = |place: usize| known[&operands[place.min(operands.len() - 1)]];
                        elem.fold(&[0, 1, 2].map(operand)[..operands.len()])
                    }
                    _ => Literal::Int(p),
                };
                known.insert(step, value);
            }
            known[&coordinate].integer()
        };
        let length = self.values[coordinate].ty.size()?[axis].length()?;
        Some((axis, (0..length).map(value_at).collect::<Option<_>>()?))
    }

    /// The map along one `side` of the source, and the border rule that it needs if it leaves the source.
    fn line(
        &self,
        coordinate: Value,
        side: Side,
        size: Size,
        border: Border,
    ) -> Option<(Affine, Option<Border>)> {
        let is = |value: Value, less: i64| {
            side.length().is_some_and(|length| self.ranges[value] == Range::exactly(length - less))
        };
        let (mut position, mut rules) = (coordinate, [border; 2]);
        while let Some(Op::Elem(elem, operands)) = (self.definition)(position) {
            let is_outermost = position == coordinate;
            match (elem, &operands[..]) {
                (Elem::Max, &[_, low]) if self.ranges[low] == Range::exactly(0) => rules[0] = Border::Nearest,
                (Elem::Min, &[_, high]) if is(high, 1) => rules[1] = Border::Nearest,
                (Elem::Rem, &[_, length]) if is_outermost && is(length, 0) => rules = [Border::Wrap; 2],
                (Elem::And, &[_, mask]) if is_outermost && is(mask, 1) && side.greatest.is_power_of_two() => {
                    rules = [Border::Wrap; 2]
                }
                _ => break,
            }
            position = operands[0];
            if matches!(elem, Elem::Rem | Elem::And) {
                break;
            }
        }
        let map = self.map(position)?;
        let reached = map.over(size);
        match [reached.min < 0, reached.max > side.inside().max] {
            [false, false] => Some((map, None)),
            [true, true] => (rules[0] == rules[1]).then_some((map, Some(rules[0]))),
            [is_low, _] => Some((map, Some(rules[usize::from(!is_low)]))),
        }
    }

    fn by_algebra(&self, value: Value, depth: u32) -> Option<Affine> {
        if let Some(constant) = self.ranges[value].single() {
            return Affine::new(Axis::X, 0, constant, 1);
        }
        let of = |operand: Value| self.by_algebra(operand, depth.checked_sub(1)?);
        let power =
            |bits: Value| Some(1 << self.ranges[bits].single().filter(|bits| (0..31).contains(bits))?);
        match (self.definition)(value)? {
            &Op::Coordinate(axis) => Some(Affine::shifted(axis, 0)),
            Op::Elem(elem, operands) => match (*elem, &operands[..]) {
                (Elem::Neg, &[a]) => of(a)?.times(-1),
                (Elem::Add, &[a, b]) => of(a)?.sum(of(b)?),
                (Elem::Sub, &[a, b]) => of(a)?.sum(of(b)?.times(-1)?),
                (Elem::Mul, &[a, b]) => of(a)?.times(self.ranges[b].single()?),
                (Elem::Shl, &[a, b]) => of(a)?.times(power(b)?),
                (Elem::Div, &[a, b]) => of(a)?.divided(self.ranges[b].single()?),
                (Elem::Shr, &[a, b]) => of(a)?.divided(power(b)?),
                _ => None,
            },
            _ => None,
        }
    }

    /// Lists a value after its operands, if it depends on the coordinate along one axis and on nothing else.
    fn list_steps(
        &self,
        value: Value,
        steps: &mut Vec<Value>,
        axis: &mut Option<Axis>,
        depth: usize,
    ) -> Option<()> {
        if steps.contains(&value) {
            return Some(());
        }
        if self.constant(value).is_none() {
            match (self.definition)(value).filter(|_| depth + steps.len() < MOST_EVALUATED)? {
                &Op::Coordinate(own) if *axis.get_or_insert(own) == own => {}
                Op::Elem(_, operands) => {
                    operands.iter().try_for_each(|&it| self.list_steps(it, steps, axis, depth + 1))?;
                }
                _ => return None,
            }
        }
        steps.push(value);
        Some(())
    }

    fn constant(&self, value: Value) -> Option<Literal> {
        match (self.values[value].ty.kind, (self.definition)(value)) {
            (_, Some(Op::Const(literals))) => Some(literals[0]),
            (Kind::Float, _) => None,
            (kind, _) => Some(Literal::of_kind(kind, self.ranges[value].single()?)),
        }
    }
}

/// Gives a constant the axis that the other map leaves free. Along a side of one pixel, any map is a shift.
fn paired([mut x, mut y]: [Affine; 2], size: Size) -> Option<[Affine; 2]> {
    if x.scale == 0 {
        x.axis = if y.scale == 0 { Axis::X } else { y.axis.other() };
    }
    if y.scale == 0 {
        y.axis = x.axis.other();
    }
    let shifted = |map: Affine| match size[map.axis].length() {
        Some(1) => Affine::shifted(map.axis, map.at(0) as i32),
        _ => map,
    };
    (x.axis != y.axis && x.suits(size) && y.suits(size)).then(|| [x, y].map(shifted))
}
