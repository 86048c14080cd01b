//! M's arithmetic on constants. The reference interpreter has its own, so that neither can confirm the other.

use crate::{Combine, Elem, Kind, Literal, Range, Storage};

impl Literal {
    pub fn zero(kind: Kind) -> Self {
        Self::of_kind(kind, 0)
    }

    /// A whole number as a literal of the given kind.
    pub fn of_kind(kind: Kind, value: i64) -> Self {
        match kind {
            Kind::Bool => Self::Bool(value != 0),
            Kind::Int => Self::Int(value),
            Kind::Float => Self::float(value as f32),
        }
    }

    /// An integer's value, or a bool's as 0 or 1.
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::Float(_) => None,
        }
    }

    /// The nearest real number.
    pub fn real(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Float(bits) => f32::from_bits(bits).into(),
        }
    }
}

impl Combine {
    /// `Min` for `Max` and `Max` for `Min`. A sum is its own.
    pub fn opposite(self) -> Self {
        match self {
            Self::Sum => Self::Sum,
            Self::Min => Self::Max,
            Self::Max => Self::Min,
        }
    }

    /// The value that changes nothing when combined with values of this kind and range.
    pub fn identity(self, kind: Kind, range: crate::Range) -> Literal {
        match (self, kind) {
            (Self::Sum, _) => Literal::zero(kind),
            (_, Kind::Float) => Literal::float(f32::NAN),
            (Self::Min, _) => Literal::of_kind(kind, range.max),
            (Self::Max, _) => Literal::of_kind(kind, range.min),
        }
    }

    /// The operation that combines two elements of this kind.
    pub fn elem(self, kind: Kind) -> Elem {
        match (self, kind) {
            (Self::Sum, _) => Elem::Add,
            (Self::Min, Kind::Bool) => Elem::And,
            (Self::Max, Kind::Bool) => Elem::Or,
            (Self::Min, _) => Elem::Min,
            (Self::Max, _) => Elem::Max,
        }
    }
}

impl Elem {
    pub fn all() -> impl Iterator<Item = Self> {
        use Elem::*;
        let plain =
            [Neg, Not, Abs, Add, Sub, Mul, Div, Rem, Shl, Shr, And, Or, Xor, Min, Max, Eq, Ne, Lt, Le];
        let others = [Select, Sqrt, Floor, Ceil, Round, ReduceAngle, BoolToInt, IntToFloat, ToBits, FromBits];
        plain
            .into_iter()
            .chain(others)
            .chain([Exp2, Log2, Pow, Sin, Cos, InverseSqrt])
            .chain(Storage::ALL.map(FloatToInt))
    }

    pub fn arity(self) -> usize {
        use Elem::*;
        match self {
            Select => 3,
            Add | Sub | Mul | Div | Rem | Shl | Shr | And | Or | Xor | Min | Max | Eq | Ne | Lt | Le => 2,
            Pow => 2,
            _ => 1,
        }
    }

    pub fn is_commutative(self) -> bool {
        use Elem::*;
        matches!(self, Add | Mul | And | Or | Xor | Min | Max | Eq | Ne)
    }

    pub fn is_approximate(self) -> bool {
        use Elem::*;
        matches!(self, Exp2 | Log2 | Pow | Sin | Cos | InverseSqrt)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    pub fn result_kind(self, operands: &[Kind]) -> Kind {
        match self {
            Self::Eq | Self::Ne | Self::Lt | Self::Le => Kind::Bool,
            Self::Select => operands[1],
            Self::BoolToInt | Self::FloatToInt(_) | Self::ToBits => Kind::Int,
            Self::IntToFloat | Self::FromBits => Kind::Float,
            _ => operands[0],
        }
    }

    /// Whether the operation is defined on operands of this kind (`Select`'s condition aside).
    pub fn accepts(self, kind: Kind) -> bool {
        use Elem::*;
        match self {
            Select | Min | Max | Eq | Ne | Lt | Le => true,
            Neg | Abs | Add | Sub | Mul | Div => kind != Kind::Bool,
            Not | And | Or | Xor => kind != Kind::Float,
            Rem | Shl | Shr | IntToFloat | FromBits => kind == Kind::Int,
            Sqrt | Floor | Ceil | Round | ReduceAngle | FloatToInt(_) | ToBits => kind == Kind::Float,
            Exp2 | Log2 | Pow | Sin | Cos | InverseSqrt => kind == Kind::Float,
            BoolToInt => kind == Kind::Bool,
        }
    }

    /// The result on constants of a kind that the operation accepts.
    pub fn fold(self, operands: &[Literal]) -> Literal {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        match (self, first, last) {
            (Self::Select, ..) => operands[if first.integer() == Some(0) { 2 } else { 1 }],
            (Self::Not, Literal::Bool(a), _) => Literal::Bool(!a),
            (Self::BoolToInt, Literal::Bool(a), _) => Literal::Int(a.into()),
            (_, Literal::Float(a), Literal::Float(b)) => {
                self.fold_floats(f32::from_bits(a), f32::from_bits(b))
            }
            _ => match self.fold_integers(first.integer().unwrap_or(0), last.integer().unwrap_or(0)) {
                Literal::Int(value) => Literal::of_kind(first.kind(), value),
                other => other,
            },
        }
    }

    fn fold_integers(self, a: i64, b: i64) -> Literal {
        let rounds_up = || b != 0 && a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
        Literal::Int(match self {
            Self::Neg => a.wrapping_neg(),
            Self::Not => !a,
            Self::Abs => a.wrapping_abs(),
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div | Self::Rem if b == 0 => 0,
            Self::Div => a.wrapping_div(b) - i64::from(rounds_up()),
            Self::Rem => a.wrapping_rem(b) + if rounds_up() { b } else { 0 },
            Self::Shl => a << b.clamp(0, 63),
            Self::Shr => a >> b.clamp(0, 63),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::IntToFloat => return Literal::float(a as f32),
            Self::FromBits => return Literal::Float(a as u32),
            Self::BoolToInt => a,
            _ => return self.compare(a, b),
        })
    }

    fn fold_floats(self, a: f32, b: f32) -> Literal {
        let result = match self {
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min | Self::Max if a.is_nan() => b,
            Self::Min | Self::Max if b.is_nan() => a,
            Self::Min => std::cmp::min_by(a, b, f32::total_cmp),
            Self::Max => std::cmp::max_by(a, b, f32::total_cmp),
            Self::ReduceAngle => crate::angles::reduce(a),
            Self::Sqrt => a.sqrt(),
            Self::Exp2 => f64::from(a).exp2() as f32,
            Self::Log2 => f64::from(a).log2() as f32,
            Self::Pow => f64::from(a).powf(b.into()) as f32,
            Self::Sin => f64::from(a).sin() as f32,
            Self::Cos => f64::from(a).cos() as f32,
            Self::InverseSqrt => 1.0 / a.sqrt(),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Round => a.round_ties_even(),
            Self::ToBits => return Literal::Int(a.to_bits().into()),
            Self::FloatToInt(storage) => {
                let range = Range::of(storage);
                return Literal::Int((a.round_ties_even() as i64).clamp(range.min, range.max));
            }
            _ => return self.compare(a, b),
        };
        // One NaN, so that the compiler's output does not depend on the host's.
        Literal::float(if result.is_nan() { f32::NAN } else { result })
    }

    fn compare<T: PartialOrd>(self, a: T, b: T) -> Literal {
        Literal::Bool(match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Lt => a < b,
            Self::Le => a <= b,
            _ => unreachable!("{self} is not defined on this kind"),
        })
    }
}
