//! Interval analysis of f32 values. Rounding is monotonic, so the bounds follow from f32 arithmetic on bounds.

use cranelift_entity::SecondaryMap;

use super::Ranges;
use crate::{Border, Elem, Filter, Kind, Literal, Module, Op, Pass, Passes, Value};

/// The exponent of the least positive f32.
const LEAST_EXPONENT: i32 = -149;
const GREATEST_EXPONENT: i32 = 127;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    /// These bound every value but NaN.
    low: f32,
    high: f32,
    /// If given, every value is finite, and a multiple of 2 to this power.
    pub grain: Option<i32>,
}

pub(crate) struct Intervals(SecondaryMap<Value, Interval>);

impl std::ops::Index<Value> for Intervals {
    type Output = Interval;

    fn index(&self, value: Value) -> &Interval {
        &self.0[value]
    }
}

impl Intervals {
    /// Nothing is known of what loops and branches define, or of anything without [`Pass::Ranges`].
    pub fn of(module: &Module, passes: &Passes) -> Self {
        let mut intervals = Self(SecondaryMap::with_default(Interval::FULL));
        if passes.enabled(Pass::Ranges) {
            let ranges = Ranges::of(module, passes);
            module.body.walk_ops(|dest, op| {
                if module.values[dest].ty.kind == Kind::Float {
                    intervals.0[dest] = intervals.of_op(op, &ranges).unwrap_or(Interval::FULL);
                }
            });
        }
        intervals
    }

    fn of_op(&self, op: &Op, ranges: &Ranges) -> Option<Interval> {
        let around = |source, border: Border| self[source].union(self[border.constant().unwrap_or(source)]);
        match *op {
            Op::Const(ref literals) => {
                literals.iter().copied().map(Interval::exactly).reduce(Interval::union)
            }
            Op::Array(ref items) => items.iter().map(|&item| self[item]).reduce(Interval::union),
            Op::Elem(Elem::IntToFloat, ref operands) => {
                let range = ranges[operands[0]];
                Some(Interval::around([range.min as f32, range.max as f32], Some(0)))
            }
            Op::Elem(Elem::Select, ref operands) => Some(self[operands[1]].union(self[operands[2]])),
            Op::Elem(elem, ref operands) => self[operands[0]].apply(elem, self[operands[operands.len() - 1]]),
            Op::Template { filter: Filter::Linear, source, ref taps, border } => {
                let pixel = around(source, border);
                crate::taps::sum_order(taps).fold(
                    &mut (),
                    &|_, tap| pixel.apply(Elem::Mul, Interval::exactly(tap.weight)),
                    &|_, a, b| a?.apply(Elem::Add, b?),
                )
            }
            Op::Shift { source, border, .. }
            | Op::At { source, border, .. }
            | Op::Template { source, border, .. } => Some(around(source, border)),
            Op::Splat(source) | Op::Index { array: source, .. } => Some(self[source]),
            _ => None,
        }
    }
}

/// The exponent of the highest set bit of a finite number that is not zero.
fn exponent(number: f32) -> i32 {
    (f64::from(number.abs()).to_bits() >> 52) as i32 - 1023
}

impl Interval {
    const FULL: Self = Self { low: f32::NEG_INFINITY, high: f32::INFINITY, grain: None };

    fn around<const N: usize>(bounds: [f32; N], grain: Option<i32>) -> Self {
        if bounds.iter().any(|bound| bound.is_nan()) {
            return Self::FULL;
        }
        let grain = grain.filter(|_| bounds.iter().all(|bound| bound.is_finite()));
        Self {
            low: bounds.into_iter().fold(f32::INFINITY, f32::min),
            high: bounds.into_iter().fold(f32::NEG_INFINITY, f32::max),
            grain: grain.map(|grain| grain.clamp(LEAST_EXPONENT, GREATEST_EXPONENT)),
        }
    }

    fn exactly(literal: Literal) -> Self {
        let number = literal.real() as f32;
        let fraction_bits = 52 - literal.real().to_bits().trailing_zeros().min(52) as i32;
        let grain = if number == 0.0 { GREATEST_EXPONENT } else { exponent(number) - fraction_bits };
        Self::around([number], Some(grain))
    }

    pub fn magnitude(self) -> f32 {
        self.high.max(-self.low)
    }

    /// How many bits there are from the grain up to the greatest magnitude.
    pub fn bits(self) -> Option<i32> {
        Some((exponent(self.magnitude()) + 1 - self.grain?).max(0))
    }

    fn finer_grain(self, other: Self) -> Option<i32> {
        Some(self.grain?.min(other.grain?))
    }

    fn union(self, other: Self) -> Self {
        Self::around([self.low, self.high, other.low, other.high], self.finer_grain(other))
    }

    /// An operation of one operand has it for both.
    fn apply(self, elem: Elem, other: Self) -> Option<Self> {
        let corners = |grain| {
            let at = |a, b| elem.fold(&[Literal::float(a), Literal::float(b)][..elem.arity()]).real() as f32;
            let (a, b) = (self, other);
            Self::around([at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)], grain)
        };
        Some(match elem {
            Elem::Neg | Elem::Add | Elem::Sub => corners(self.finer_grain(other)),
            Elem::Mul => corners(self.grain.zip(other.grain).map(|(a, b)| a + b)),
            Elem::Div if other.low > 0.0 || other.high < 0.0 => {
                // No quotient but 0 is below the grain over the divisor, and each has 24 bits.
                let grain = self.grain.filter(|_| other.grain.is_some());
                corners(grain.map(|grain| grain - exponent(other.magnitude()) - 24))
            }
            Elem::Floor | Elem::Ceil | Elem::Round => corners(self.grain.map(|_| 0)),
            Elem::Abs => Self::around([self.low.max(-self.high).max(0.0), self.magnitude()], self.grain),
            Elem::Sqrt => Self::around([0.0, self.high.sqrt()], None),
            // Where one operand is NaN, the result is the other.
            Elem::Min | Elem::Max => [(self, other), (other, self)]
                .into_iter()
                .filter_map(|(maybe_nan, rest)| maybe_nan.grain.is_none().then_some(rest))
                .fold(corners(self.finer_grain(other)), Self::union),
            _ => return None,
        })
    }
}
