//! Expands sums of f32 into sums of integers. M's sum is exact and is rounded once, so any order gives it.
//!
//! The terms are scaled by a power of two that makes them all integers. Mostly their total then fits 64 bits:
//!
//! ```text
//! sum(a)  →  f32(sum(i64(a / unit))) * unit
//! ```
//!
//! If it does not, a loop adds up the terms' digits in base 2³⁰ from the lowest on, and keeps what rounding needs.
//! Infinities and NaNs are looked for apart, and only if there are any.

use super::scatter::Bins;
use crate::build::Builder;
use crate::ranges::Interval;
use crate::{Combine, Elem, Kind, Op, Range, Storage, Type, Value};

const DIGIT_BITS: i64 = 30;
const BASE: f32 = (1 << DIGIT_BITS) as f32;
const FRACTION_BITS: i64 = 23;
const SIZE_BITS: i64 = 0x7FFF_FFFF;
const EXPONENT_BIAS: i64 = 127;
/// The exponent field of infinities and NaN.
const NOT_FINITE: i64 = 255;

/// The value of an operation that adds f32 `terms`, which lie in `interval`.
pub(super) fn exact_sum(
    builder: &mut Builder,
    op: &Op,
    terms: Value,
    interval: Interval,
    result: &Type,
) -> Value {
    let sum = FloatSum::new(builder, op, terms, result.clone());
    let Some((grain, bits)) = interval.grain.zip(interval.bits()) else { return sum.of_any_terms(builder) };
    let places = BitSpan { lowest: builder.int(grain.into()), count: builder.int(bits.into()) };
    sum.of_finite_terms(builder, places)
}

/// The bits that the finite terms can have set: the exponent of the lowest, and how many there are.
#[derive(Clone, Copy)]
struct BitSpan {
    lowest: Value,
    count: Value,
}

struct FloatSum<'a> {
    op: &'a Op,
    terms: Value,
    result: Type,
    /// No result has more terms than 2 to this power.
    growth: i64,
}

impl<'a> FloatSum<'a> {
    fn new(builder: &Builder, op: &'a Op, terms: Value, result: Type) -> Self {
        let count = match (op, builder.ty(terms).size()) {
            (_, None) => builder.ty(terms).elements() as u64,
            (&Op::Scan { axis, .. }, Some(size)) => size[axis].greatest() as u64,
            (_, Some(size)) => size.pixels(),
        };
        Self { op, terms, result, growth: count.next_power_of_two().ilog2().into() }
    }

    /// Combines one value for each term into the results that the term belongs to.
    fn for_each_result(&self, builder: &mut Builder, combine: Combine, values: Value) -> Value {
        let (source, bins) =
            (self.one_for_each_term(builder, values), Bins { op: self.op, result: &self.result });
        match *self.op {
            Op::Reduce { .. } => builder.op(Op::Reduce { combine, source }),
            Op::Scan { axis, backward, .. } => builder.op(Op::Scan { combine, source, axis, backward }),
            _ if combine == Combine::Sum => bins.fill(builder, combine, source),
            // All of no terms hold, but an empty bin is false.
            _ => {
                let fails = builder.not(source);
                let any = bins.extreme(builder, Combine::Max, fails);
                builder.not(any)
            }
        }
    }

    fn over_all(&self, builder: &mut Builder, combine: Combine, values: Value) -> Value {
        let source = self.one_for_each_term(builder, values);
        builder.op(Op::Reduce { combine, source })
    }

    fn one_for_each_term(&self, builder: &mut Builder, values: Value) -> Value {
        builder.spread(values, &builder.ty(self.terms).with_kind(builder.graph.kind(values)))
    }

    fn of_any_terms(&self, builder: &mut Builder) -> Value {
        let bits = builder.unary(Elem::ToBits, self.terms);
        let sizes = builder.with_int(Elem::And, bits, SIZE_BITS);
        // Just below its own size, a zero wraps round to the greatest.
        let just_below = builder.with_int(Elem::Add, sizes, -1);
        let just_below = builder.with_int(Elem::And, just_below, SIZE_BITS);
        let least = self.extreme_exponent(builder, Combine::Min, just_below);
        let greatest = self.extreme_exponent(builder, Combine::Max, sizes);
        // The last bit of a subnormal is that of the least normal number.
        let least = builder.with_int(Elem::Max, least, 1);
        let lowest = builder.with_int(Elem::Add, least, -EXPONENT_BIAS - FRACTION_BITS);
        let all_finite = builder.with_int(Elem::Lt, greatest, NOT_FINITE);
        let finite_sum = |builder: &mut Builder, greatest| {
            let top = builder.with_int(Elem::Add, greatest, 1 - EXPONENT_BIAS);
            let count = builder.binary(Elem::Sub, top, lowest);
            self.of_finite_terms(builder, BitSpan { lowest, count })
        };
        if matches!(self.op, Op::Reduce { .. }) {
            let finite = |builder: &mut Builder| finite_sum(builder, greatest);
            return builder.choose(all_finite, &self.result, finite, |builder| {
                let unused = builder.float(0.0);
                self.with_infinities(builder, unused)
            });
        }
        let greatest_finite = |builder: &mut Builder| {
            let is_finite = builder.with_int(Elem::Lt, sizes, NOT_FINITE << FRACTION_BITS);
            let zero = builder.int(0);
            let sizes = builder.select(is_finite, sizes, zero);
            self.extreme_exponent(builder, Combine::Max, sizes)
        };
        let greatest = builder.choose(all_finite, &Type::scalar(Kind::Int), |_| greatest, greatest_finite);
        let finite = finite_sum(builder, greatest);
        builder.choose(all_finite, &self.result, |_| finite, |builder| self.with_infinities(builder, finite))
    }

    /// The exponent field of the least or the greatest of some f32s without sign, which are given by their bits.
    fn extreme_exponent(&self, builder: &mut Builder, combine: Combine, sizes: Value) -> Value {
        let extreme = self.over_all(builder, combine, sizes);
        builder.with_int(Elem::Shr, extreme, FRACTION_BITS)
    }

    /// Replaces the results that have a term that is not finite. A NaN counts as both infinities.
    fn with_infinities(&self, builder: &mut Builder, finite: Value) -> Value {
        let [high, low, nan] = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN].map(|it| builder.float(it));
        let [below_high, above_low] = [(self.terms, high), (low, self.terms)].map(|(a, b)| {
            let is_inside = builder.binary(Elem::Lt, a, b);
            self.for_each_result(builder, Combine::Min, is_inside)
        });
        let (if_below, if_not) =
            (builder.select(above_low, finite, low), builder.select(above_low, high, nan));
        builder.select(below_high, if_below, if_not)
    }

    /// A result that has a term that is not finite is undefined.
    fn of_finite_terms(&self, builder: &mut Builder, places: BitSpan) -> Value {
        let fits = builder.with_int(Elem::Le, places.count, (63 - self.growth).min(2 * DIGIT_BITS));
        // A table is short, so the size of its code counts for more than its time.
        if !builder.ty(self.terms).is_image() && builder.graph.literal(fits).is_none() {
            return self.digit_by_digit(builder, places);
        }
        let at_once = |builder: &mut Builder| self.at_once(builder, places);
        builder.choose(fits, &self.result, at_once, |builder| self.digit_by_digit(builder, places))
    }

    fn at_once(&self, builder: &mut Builder, places: BitSpan) -> Value {
        let scaled = self.in_units_of(builder, places.lowest);
        let integers = match builder.graph.integer(places.count) {
            Some(bits @ ..32) => {
                let most = (1 << bits) - 1;
                builder.unary(Elem::FloatToInt(Range::new(-most, most).storage()), scaled)
            }
            // Two conversions to 32 bits are much cheaper than one to 64.
            _ => {
                let (high, low) = split_off_digit(builder, scaled);
                let high = builder.unary(Elem::FloatToInt(Storage::I32), high);
                let high = builder.with_int(Elem::Shl, high, DIGIT_BITS);
                builder.binary(Elem::Add, high, low)
            }
        };
        let total = self.for_each_result(builder, Combine::Sum, integers);
        let total = builder.unary(Elem::IntToFloat, total);
        times_power_of_two(builder, total, places.lowest)
    }

    /// The total's digits are balanced around zero, so the highest that is not zero gives its sign. That digit, the
    /// next and the sign of the rest decide how it rounds.
    fn digit_by_digit(&self, builder: &mut Builder, places: BitSpan) -> Value {
        let [of_terms, of_total] = [1, 2 + self.growth].map(|more_bits| {
            let bits = builder.with_int(Elem::Add, places.count, more_bits + DIGIT_BITS - 1);
            let bits = builder.with_int(Elem::Max, bits, 0);
            builder.with_int(Elem::Div, bits, DIGIT_BITS)
        });
        let (integers, half) = (self.result.with_kind(Kind::Int), 1 << (DIGIT_BITS - 1));
        let (zero, nothing) = (builder.int(0), builder.float(0.0));
        let (zeros, nothing) = (builder.spread(zero, &integers), builder.spread(nothing, &self.result));
        let within = |most: i64| Range::new(-most, most);
        let inits =
            [(zeros, within(1 << self.growth)), (zeros, within(2 * half + 1)), (nothing, Range::FULL)];
        // `rest` is twice the previous digit, plus the sign of all before that.
        let [.., rounded] =
            builder.repeat([zero, of_total], inits, |builder, [carry, rest, rounded], index| {
                let offset = builder.with_int(Elem::Mul, index, DIGIT_BITS);
                let place = builder.binary(Elem::Add, places.lowest, offset);
                let has_terms = builder.binary(Elem::Lt, index, of_terms);
                let add_digits = |builder: &mut Builder| {
                    let scaled = self.in_units_of(builder, place);
                    let (_, digits) = split_off_digit(builder, scaled);
                    let digits = builder.clamp(digits, within(half));
                    let column = self.for_each_result(builder, Combine::Sum, digits);
                    builder.binary(Elem::Add, carry, column)
                };
                let column = builder.choose(has_terms, &integers, add_digits, |_| carry);
                let raised = builder.with_int(Elem::Add, column, half);
                let carry = builder.with_int(Elem::Shr, raised, DIGIT_BITS);
                let digit = builder.with_int(Elem::And, raised, 2 * half - 1);
                let digit = builder.with_int(Elem::Add, digit, -half);

                let leading = builder.with_int(Elem::Shl, digit, DIGIT_BITS + 1);
                let leading = builder.binary(Elem::Add, leading, rest);
                let leading = builder.unary(Elem::IntToFloat, leading);
                let last_place = builder.with_int(Elem::Add, place, -(DIGIT_BITS + 1));
                let leading = times_power_of_two(builder, leading, last_place);
                let is_zero = builder.with_int(Elem::Eq, digit, 0);

                let (twice, sign) = (builder.with_int(Elem::Shl, digit, 1), builder.clamp(rest, within(1)));
                [carry, builder.binary(Elem::Add, twice, sign), builder.select(is_zero, rounded, leading)]
            });
        rounded
    }

    fn in_units_of(&self, builder: &mut Builder, place: Value) -> Value {
        let down = builder.unary(Elem::Neg, place);
        times_power_of_two(builder, self.terms, down)
    }
}

/// The nearest count of `BASE` as an f32, and the nearest integer to what is left. A number that has overflowed is a
/// multiple of `BASE`, and rightly leaves NaN, which converts to 0.
fn split_off_digit(builder: &mut Builder, number: Value) -> (Value, Value) {
    let high = builder.with_float(Elem::Mul, number, 1.0 / BASE);
    let high = builder.unary(Elem::Round, high);
    let taken = builder.with_float(Elem::Mul, high, BASE);
    let low = builder.binary(Elem::Sub, number, taken);
    (high, builder.unary(Elem::FloatToInt(Storage::I32), low))
}

/// The power may be no f32, but its two halves are.
fn times_power_of_two(builder: &mut Builder, number: Value, exponent: Value) -> Value {
    let first = match builder.graph.integer(exponent) {
        Some(-126..=127) => exponent,
        _ => builder.with_int(Elem::Shr, exponent, 1),
    };
    [first, builder.binary(Elem::Sub, exponent, first)].into_iter().fold(number, |number, exponent| {
        let field = builder.with_int(Elem::Add, exponent, EXPONENT_BIAS);
        let bits = builder.with_int(Elem::Shl, field, FRACTION_BITS);
        let power = builder.unary(Elem::FromBits, bits);
        builder.binary(Elem::Mul, number, power)
    })
}
