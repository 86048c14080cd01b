//! Intervals of integers, and what each element operation does to them.

use crate::{Elem, Kind, Literal, Side, Storage};

/// The values from `min` to `max`, both included. A bool is 0 or 1, and an f32 is always `FULL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Side {
    /// The lengths that it may have.
    pub fn range(self) -> Range {
        Range::new(self.least.into(), self.greatest.into())
    }

    /// The positions that are sure to lie inside.
    pub fn inside(self) -> Range {
        Range::new(0, i64::from(self.least) - 1)
    }
}

impl Storage {
    /// The narrowest storage for such values.
    pub fn holding(kind: Kind, range: Range) -> Self {
        match kind {
            Kind::Bool => Self::Bool,
            Kind::Int => range.storage(),
            Kind::Float => Self::F32,
        }
    }

    /// Whether it holds all the values of its kind that lie in `range`.
    pub fn holds(self, range: Range) -> bool {
        self.kind() != Kind::Int || Range::of(self).contains(range)
    }
}

impl Range {
    pub const FULL: Self = Self::new(i64::MIN, i64::MAX);
    pub const BOOL: Self = Self::new(0, 1);
    pub const NATURAL: Self = Self::new(0, i64::MAX);

    pub const fn new(min: i64, max: i64) -> Self {
        Self { min, max }
    }

    pub const fn exactly(value: i64) -> Self {
        Self::new(value, value)
    }

    pub fn of(storage: Storage) -> Self {
        match storage {
            Storage::Bool => Self::BOOL,
            Storage::U8 => Self::new(0, u8::MAX.into()),
            Storage::I8 => Self::new(i8::MIN.into(), i8::MAX.into()),
            Storage::U16 => Self::new(0, u16::MAX.into()),
            Storage::I16 => Self::new(i16::MIN.into(), i16::MAX.into()),
            Storage::U32 => Self::new(0, u32::MAX.into()),
            Storage::I32 => Self::new(i32::MIN.into(), i32::MAX.into()),
            Storage::I64 | Storage::F32 => Self::FULL,
        }
    }

    pub fn of_kind(kind: Kind) -> Self {
        if kind == Kind::Bool { Self::BOOL } else { Self::FULL }
    }

    pub fn of_literal(literal: Literal) -> Self {
        literal.integer().map_or(Self::FULL, Self::exactly)
    }

    /// The range of a result that is computed exactly and then wraps to 64 bits.
    pub fn wrapping(min: i128, max: i128) -> Self {
        match (i64::try_from(min), i64::try_from(max)) {
            (Ok(min), Ok(max)) => Self::new(min, max),
            _ => Self::FULL,
        }
    }

    pub fn wide(self) -> (i128, i128) {
        (self.min.into(), self.max.into())
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// The common part. A range is never empty: if there is none, this is the nearest value of `other`.
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.min.clamp(other.min, other.max), self.max.clamp(other.min, other.max))
    }

    pub fn contains(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.min <= other.max && other.min <= self.max
    }

    /// The only value, if there is only one.
    pub fn single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    /// The narrowest integer storage that holds the range, unsigned if both would do.
    pub fn storage(self) -> Storage {
        use Storage::*;
        [U8, I8, U16, I16, U32, I32]
            .into_iter()
            .find(|&storage| Self::of(storage).contains(self))
            .unwrap_or(I64)
    }

    /// The fewest bits that hold the range, with a sign bit only if it has negative values. At least 1.
    pub fn bits(self) -> u32 {
        (self.magnitude_bits() + u32::from(self.min < 0)).max(1)
    }

    /// The range of a sum of `fewest..=most` values from this range.
    pub fn sum_of(self, fewest: u64, most: u64) -> Self {
        corners(self, Self::new(fewest as i64, most as i64), |value, count| value * count)
    }

    fn magnitude_bits(self) -> u32 {
        let bits = |value: i64| 64 - (value ^ (value >> 63)).leading_zeros();
        bits(self.min).max(bits(self.max))
    }
}

impl Elem {
    /// The range of the result when the kind of the operands is not known. Prefer [`Elem::range_of_kind`], since
    /// `Not` of 0 or 1 has to allow for both its logical and its bitwise meaning here.
    pub fn range(self, operands: &[Range]) -> Range {
        let range = self.integer_range(operands);
        if self == Self::Not && Range::BOOL.contains(operands[0]) { range.union(Range::BOOL) } else { range }
    }

    /// The range of a result of the given kind.
    pub fn range_of_kind(self, result: Kind, operands: &[Range]) -> Range {
        match (self, result) {
            (_, Kind::Float) => Range::FULL,
            (Self::Not, Kind::Bool) => {
                let operand = operands[0].intersect(Range::BOOL);
                Range::new(1 - operand.max, 1 - operand.min)
            }
            _ => self.integer_range(operands),
        }
    }

    fn integer_range(self, operands: &[Range]) -> Range {
        let a = operands[0];
        let b = operands.get(1).copied().unwrap_or(a);
        let count = b.intersect(Range::new(0, 63));
        match self {
            Self::Neg => corners(a, a, |a, _| -a),
            Self::Not => complement(a),
            Self::Abs => {
                let (min, max) = a.wide();
                Range::wrapping(min.max(-max).max(0), max.max(-min))
            }
            Self::Add => corners(a, b, |a, b| a + b),
            Self::Sub => corners(a, b, |a, b| a - b),
            Self::Mul => corners(a, b, |a, b| a * b),
            Self::Div => by_sign_of_divisor(b, |b| corners(a, b, floor_div)),
            Self::Rem => by_sign_of_divisor(b, |b| remainder(a, b)),
            Self::Shl => corners(a, count, |a, count| a << count),
            Self::Shr => corners(a, count, |a, count| a >> count),
            Self::And => and(a, b),
            Self::Or => complement(and(complement(a), complement(b))),
            Self::Xor => xor(a, b),
            Self::Min => Range::new(a.min.min(b.min), a.max.min(b.max)),
            Self::Max => Range::new(a.min.max(b.min), a.max.max(b.max)),
            // Two f32s are both `FULL`, and NaN defeats even `Le`'s corner cases, which `FULL` never reaches.
            Self::Eq => truth(a.single().is_some() && a == b, a.overlaps(b)),
            Self::Ne => truth(!a.overlaps(b), a.single().is_none() || a != b),
            Self::Lt => truth(a.max < b.min, a.min < b.max),
            Self::Le => truth(a.max <= b.min, a.min <= b.max),
            Self::Select => match a.single() {
                Some(0) => operands[2],
                Some(_) => b,
                None => b.union(operands[2]),
            },
            Self::BoolToInt => a.intersect(Range::BOOL),
            Self::FloatToInt(storage) => Range::of(storage),
            Self::ToBits => Range::of(Storage::U32),
            Self::Exp2 | Self::Log2 | Self::Pow | Self::Sin | Self::Cos | Self::InverseSqrt => Range::FULL,
            Self::Sqrt
            | Self::Floor
            | Self::Ceil
            | Self::Round
            | Self::ReduceAngle
            | Self::IntToFloat
            | Self::FromBits => Range::FULL,
        }
    }
}

fn truth(always: bool, sometimes: bool) -> Range {
    Range::new(always.into(), sometimes.into())
}

/// For a function that is monotonic in each operand while the other is fixed.
fn corners(a: Range, b: Range, function: impl Fn(i128, i128) -> i128) -> Range {
    let ((a_min, a_max), (b_min, b_max)) = (a.wide(), b.wide());
    let [p, q, r, s] =
        [(a_min, b_min), (a_min, b_max), (a_max, b_min), (a_max, b_max)].map(|(a, b)| function(a, b));
    Range::wrapping(p.min(q).min(r).min(s), p.max(q).max(r).max(s))
}

fn floor_div(a: i128, b: i128) -> i128 {
    if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) }
}

/// Joins the results for the negative and the positive divisors, and the 0 that a zero divisor gives.
fn by_sign_of_divisor(divisor: Range, result: impl Fn(Range) -> Range) -> Range {
    let negative = (divisor.min < 0).then(|| result(Range::new(divisor.min, divisor.max.min(-1))));
    let positive = (divisor.max > 0).then(|| result(Range::new(divisor.min.max(1), divisor.max)));
    let zero = divisor.contains(Range::exactly(0)).then_some(Range::exactly(0));
    [negative, positive, zero].into_iter().flatten().reduce(Range::union).unwrap_or(Range::FULL)
}

fn remainder(a: Range, divisor: Range) -> Range {
    if divisor.max < 0 {
        Range::new(divisor.min + 1, 0)
    } else if a.min >= 0 && a.max < divisor.min {
        a
    } else if a.min >= 0 {
        Range::new(0, a.max.min(divisor.max - 1))
    } else {
        Range::new(0, divisor.max - 1)
    }
}

fn complement(range: Range) -> Range {
    Range::new(!range.max, !range.min)
}

/// The value with `bits` low bits set.
fn low_bits(bits: u32) -> i64 {
    ((1u64 << bits) - 1) as i64
}

fn and(a: Range, b: Range) -> Range {
    if let (Some(a), Some(b)) = (a.single(), b.single()) {
        return Range::exactly(a & b);
    }
    match (a.min >= 0, b.min >= 0) {
        (true, true) => Range::new(0, a.max.min(b.max)),
        (true, false) if b.max < 0 => Range::new((a.min - !b.min).max(0), a.max),
        (true, false) => Range::new(0, a.max),
        (false, true) => and(b, a),
        (false, false) => {
            let cleared = low_bits(Range::exactly(a.min.min(b.min)).magnitude_bits());
            let min = (!cleared).max(a.min.saturating_add(b.min + 1));
            Range::new(min, if a.max < 0 && b.max < 0 { a.max.min(b.max) } else { a.max.max(b.max) })
        }
    }
}

fn xor(a: Range, b: Range) -> Range {
    if let (Some(a), Some(b)) = (a.single(), b.single()) {
        return Range::exactly(a ^ b);
    }
    let mask = low_bits(a.union(b).magnitude_bits());
    Range::new(if a.min < 0 || b.min < 0 { !mask } else { 0 }, mask)
}
