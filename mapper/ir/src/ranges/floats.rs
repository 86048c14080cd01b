//! Interval analysis of f32 values. Rounding is monotonic, so the bounds follow from f32 arithmetic on bounds.

use super::Ranges;
use crate::{Border, Elem, Filter, Literal, Op, Range, Value};

/// The exponent of the least positive f32.
const LEAST_EXPONENT: i32 = -149;
const GREATEST_EXPONENT: i32 = 127;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    /// These bound every value but NaN.
    low: f32,
    high: f32,
    /// Whether no value is NaN.
    is_number: bool,
    /// If given, every value is finite, and a multiple of 2 to this power.
    pub grain: Option<i32>,
}

impl Ranges {
    /// Nothing is known of what loops and branches define, or of anything without [`Pass::Ranges`](crate::Pass).
    pub(crate) fn interval(&self, value: Value) -> Interval {
        self.intervals[value]
    }

    /// The range of a comparison of f32s, or of a conversion from one.
    pub(super) fn of_floats(&self, elem: Elem, operands: &[Value]) -> Range {
        let [a, b] = [operands[0], operands[operands.len() - 1]].map(|it| self.interval(it));
        let (are_numbers, are_apart) = (a.is_number && b.is_number, a.high < b.low || b.high < a.low);
        let are_equal = are_numbers && operands.len() == 2 && operands[0] == operands[1];
        let (always, never) = match elem {
            Elem::FloatToInt(_) => {
                let [low, high] =
                    [a.low, a.high].map(|it| Range::of_literal(elem.fold(&[Literal::float(it)])));
                return low.union(high).union(if a.is_number { low } else { Range::exactly(0) });
            }
            Elem::Lt => (are_numbers && a.high < b.low, b.high <= a.low),
            Elem::Le => (are_numbers && a.high <= b.low, b.high < a.low),
            Elem::Eq => (are_equal, are_apart),
            Elem::Ne => (are_apart, are_equal),
            _ => return elem.range(&[Range::FULL]),
        };
        Range::new(always.into(), (!never).into())
    }

    pub(super) fn interval_of(&self, op: &Op) -> Option<Interval> {
        let of = |value: Value| self.intervals[value];
        let around = |source, border: Border| of(source).union(of(border.constant().unwrap_or(source)));
        match *op {
            Op::Const(ref literals) => {
                literals.iter().copied().map(Interval::exactly).reduce(Interval::union)
            }
            Op::Array(ref items) => items.iter().map(|&item| of(item)).reduce(Interval::union),
            Op::Elem(Elem::IntToFloat, ref operands) => {
                let range = self[operands[0]];
                Some(Interval::around([range.min as f32, range.max as f32], Some(0)))
            }
            Op::Elem(Elem::FromBits, _) => None,
            Op::Elem(Elem::Select, ref operands) => Some(of(operands[1]).union(of(operands[2]))),
            Op::Elem(elem, ref operands) => of(operands[0]).apply(elem, of(operands[operands.len() - 1])),
            Op::Template { filter: Filter::Linear, source, ref taps, border } => {
                let pixel = Some(around(source, border)).filter(|it| it.magnitude().is_finite())?;
                crate::taps::sum_order(taps).fold(
                    &mut (),
                    &|_, tap| pixel.apply(Elem::Mul, Interval::exactly(tap.weight)),
                    &|_, a, b| a?.apply(Elem::Add, b?),
                )
            }
            Op::Shift { source, border, .. }
            | Op::At { source, border, .. }
            | Op::Template { source, border, .. } => Some(around(source, border)),
            Op::Sample { .. } => Some(Interval::around([0.0, 1.0], None)),
            Op::Splat(source) | Op::Index { array: source, .. } => Some(of(source)),
            _ => None,
        }
    }
}

/// The exponent of the highest set bit of a finite number that is not zero.
fn exponent(number: f32) -> i32 {
    (f64::from(number.abs()).to_bits() >> 52) as i32 - 1023
}

impl Interval {
    pub(super) const FULL: Self =
        Self { low: f32::NEG_INFINITY, high: f32::INFINITY, is_number: false, grain: None };

    fn around<const N: usize>(bounds: [f32; N], grain: Option<i32>) -> Self {
        if bounds.iter().any(|bound| bound.is_nan()) {
            return Self::FULL;
        }
        let grain = grain.filter(|_| bounds.iter().all(|bound| bound.is_finite()));
        Self {
            low: bounds.into_iter().fold(f32::INFINITY, f32::min),
            high: bounds.into_iter().fold(f32::NEG_INFINITY, f32::max),
            is_number: true,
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
        let hull = Self::around([self.low, self.high, other.low, other.high], self.finer_grain(other));
        Self { is_number: self.is_number && other.is_number, ..hull }
    }

    /// Whether no value is NaN, and each is less than all those of `other`.
    pub fn is_below(self, other: Self) -> bool {
        self.is_number && other.is_number && self.high < other.low
    }

    /// An operation of one operand has it for both.
    fn apply(self, elem: Elem, other: Self) -> Option<Self> {
        let corners = |grain| {
            let at = |a, b| elem.fold(&[Literal::float(a), Literal::float(b)][..elem.arity()]).real() as f32;
            let (a, b) = (self, other);
            Self::around([at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)], grain)
        };
        let is_finite = |it: Self| it.is_number && it.magnitude().is_finite();
        let is_number = match elem {
            Elem::Min | Elem::Max => self.is_number || other.is_number,
            _ => is_finite(self) && is_finite(other) && (elem != Elem::Sqrt || self.low >= 0.0),
        };
        let bounds = match elem {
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
                .filter_map(|(maybe_nan, rest)| (!maybe_nan.is_number).then_some(rest))
                .fold(corners(self.finer_grain(other)), Self::union),
            _ => return None,
        };
        Some(Self { is_number, ..bounds })
    }
}
