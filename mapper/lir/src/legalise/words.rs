//! Builds operations on words and flags, and folds those with constant operands.

use std::cell::{RefCell, RefMut};

use cranelift_entity::PrimaryMap;
use ir::{Elem, Kind, Literal, Passes, Range, Storage};
use smallvec::SmallVec;

use crate::{
    Arg, Args, Builder, Compared, Function, Object, ObjectInfo, Op, Relation, Sign, Type, Unit, Val, Word,
    to_args,
};

/// The cell lets calls nest, so that the software routines read as formulas.
pub(super) struct WordBuilder {
    builder: RefCell<Builder>,
    /// Whether vectors are to be packed into registers afterwards.
    pub is_packed: bool,
}

macro_rules! binary_operations {
    ($($name:ident $word:expr;)*) => {$(
        pub fn $name(&self, a: impl Into<Arg>, b: impl Into<Arg>) -> Val {
            self.binary($word, a, b)
        }
    )*};
}

impl WordBuilder {
    pub fn new(passes: &Passes, objects: PrimaryMap<Object, ObjectInfo>, is_packed: bool) -> Self {
        Self { builder: RefCell::new(Builder::with_objects(passes, objects)), is_packed }
    }

    pub fn finish(self) -> Function {
        self.builder.into_inner().finish()
    }

    pub fn builder(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    /// The low 32 bits of `value`.
    pub fn int(&self, value: i64) -> Val {
        self.builder().int((value as i32).into())
    }

    pub fn float(&self, value: f32) -> Val {
        self.builder().constant(Literal::float(value))
    }

    pub fn bool(&self, value: bool) -> Val {
        self.builder().bool(value)
    }

    pub fn constant(&self, value: Val) -> Option<i32> {
        self.builder().function().word(value)
    }

    pub fn is_flag(&self, value: Val) -> bool {
        self.builder().kind(value) == Kind::Bool
    }

    /// Whether a flag is a comparison's result, or its negation.
    pub fn is_comparison(&self, flag: Val) -> bool {
        let flag = self.operands_of(Word::FlagNot, flag).map_or(flag, |(opposite, _)| opposite);
        matches!(self.builder().function().insts[flag].op, Op::Word(Word::Compare(..)))
    }

    pub fn unit(&self, value: Val) -> Unit {
        self.builder().unit(value)
    }

    binary_operations! {
        add Word::Add;
        sub Word::Sub;
        mul Word::Mul;
        mul_high Word::MulHigh(Sign::Unsigned);
        div Word::Div;
        and Word::And;
        or Word::Or;
        xor Word::Xor;
        shl Word::Shl;
        shr Word::Shr(Sign::Unsigned);
        sar Word::Shr(Sign::Signed);
        eq Word::Compare(Relation::Eq, Compared::Int(Sign::Signed));
        ne Word::Compare(Relation::Ne, Compared::Int(Sign::Signed));
        less Word::Compare(Relation::Lt, Compared::Int(Sign::Signed));
        below Word::Compare(Relation::Lt, Compared::Int(Sign::Unsigned));
        both Word::FlagAnd;
        either Word::FlagOr;
    }

    pub fn not(&self, flag: Val) -> Val {
        self.apply(Word::FlagNot, &[flag])
    }

    pub fn select(&self, flag: Val, a: impl Into<Arg>, b: impl Into<Arg>) -> Val {
        self.apply(Word::Select, &[flag, self.value(a.into()), self.value(b.into())])
    }

    pub fn binary(&self, word: Word, a: impl Into<Arg>, b: impl Into<Arg>) -> Val {
        self.apply(word, &[self.value(a.into()), self.value(b.into())])
    }

    /// A bool in either form as 0 or 1. Any other word stays as it is.
    pub fn word(&self, value: Val) -> Val {
        if self.is_flag(value) { self.apply(Word::FromFlag, &[value]) } else { value }
    }

    /// A bool in either form as a flag. A scalar 0 or 1 serves as one.
    pub fn flag(&self, value: Val) -> Val {
        if let Some((flag, _)) = self.operands_of(Word::FromFlag, value) {
            return flag;
        }
        match (self.with_constant(Word::Xor, value), self.constant(value)) {
            (Some((opposite, 1)), _) => self.not(self.flag(opposite)),
            (_, Some(constant)) => self.bool(constant != 0),
            _ if self.is_flag(value) || self.unit(value) == Unit::Scalar => value,
            _ => self.ne(value, 0),
        }
    }

    /// A flag that `unit` can combine with its own.
    pub fn flag_in(&self, unit: Unit, flag: Val) -> Val {
        if self.unit(flag) == unit || self.constant(flag).is_some() {
            return flag;
        }
        let not_zero = Word::Compare(Relation::Ne, Compared::Int(Sign::Signed));
        self.pure(Op::Word(not_zero), to_args(&[flag, self.int(0)]), Kind::Bool, unit)
    }

    pub fn neighbour(&self, hop: Op, value: Val, edge: Option<Val>) -> Val {
        if self.unit(value) == Unit::Scalar && edge.is_none_or(|edge| edge == value) {
            return value;
        }
        self.pure(hop, [Some(value), edge, None], Kind::Int, Unit::Vector)
    }

    pub fn any_lane(&self, value: Val, guard: Option<Val>) -> Val {
        if self.constant(value) == Some(0) {
            return value;
        }
        let (value, guard) = match (guard, self.operands_of(Word::FlagAnd, value)) {
            (None, Some((a, b))) if self.operands_of(Word::FlagNot, a).is_some() => (b, Some(a)),
            (None, Some((a, b))) => (a, Some(b)),
            _ => (value, guard),
        };
        let Some(guard) = self.builder().open_guard(guard) else { return self.int(0) };
        let value = if self.unit(value) == Unit::Scalar { self.word(value) } else { value };
        let guard = guard.map(|guard| self.flag_in(Unit::Vector, guard));
        self.pure(Op::AnyLane, [Some(value), guard, None], Kind::Int, Unit::Scalar)
    }

    pub fn push(&self, op: Op, args: Args, unit: Unit) -> Val {
        self.builder().push(op, args, Type { kind: Kind::Int, unit, range: Range::FULL })
    }

    pub fn pure(&self, op: Op, args: Args, kind: Kind, unit: Unit) -> Val {
        self.builder().pure(op, args, Type { kind, unit, range: Range::of_kind(kind) })
    }

    pub fn apply(&self, word: Word, operands: &[Val]) -> Val {
        let mut operands = SmallVec::<[Val; 3]>::from_slice(operands);
        if word.is_commutative() {
            operands.sort_by_key(|&value| (self.constant(value).is_some(), value));
        }
        if let Some(simpler) = self.simplify(word, &operands) {
            return simpler;
        }
        let unit = self.builder().widest_unit(&operands);
        if self.is_packed
            && unit == Unit::Vector
            && let Some(spelled) = self.spell_for_lanes(word, &operands)
        {
            return spelled;
        }
        if matches!(word, Word::FlagAnd | Word::FlagOr | Word::FlagXor) {
            operands.iter_mut().for_each(|flag| *flag = self.flag_in(unit, *flag));
        }
        self.pure(
            Op::Word(word),
            to_args(&operands),
            if word.gives_flag() { Kind::Bool } else { Kind::Int },
            unit,
        )
    }

    /// The first and the last operand of a value that `word` computes.
    pub fn operands_of(&self, word: Word, value: Val) -> Option<(Val, Val)> {
        let inst = self.builder().function().insts[value];
        (inst.op == Op::Word(word)).then(|| (inst.arg(0), inst.args[1].unwrap_or(inst.arg(0))))
    }

    pub fn with_constant(&self, word: Word, value: Val) -> Option<(Val, i32)> {
        let (left, right) = self.operands_of(word, value)?;
        Some((left, self.constant(right)?))
    }

    fn value(&self, arg: Arg) -> Val {
        match arg {
            Arg::Val(value) => value,
            Arg::Int(value) => self.int(value),
        }
    }

    fn simplify(&self, word: Word, operands: &[Val]) -> Option<Val> {
        use Word::*;
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        if word == Select {
            return self.simplify_select(a, operands[1], b);
        }
        match (word, self.constant(a), self.constant(b)) {
            (_, Some(a), Some(b)) => {
                let result = word.fold(a, b).or_else(|| fold_by_language(word, a, b))?;
                Some(if word.gives_flag() { self.bool(result != 0) } else { self.int(result.into()) })
            }
            (_, _, Some(constant)) => self.simplify_with_constant(word, a, constant),
            (Shl | Shr(_) | Div, Some(0), _) => Some(a),
            (Sub, Some(0), _) => {
                let (x, factor) = self.with_constant(Mul, b)?;
                Some(self.mul(x, -i64::from(factor)))
            }
            (FlagNot, ..) => Some(self.operands_of(FlagNot, a)?.0),
            (And | Or | FlagAnd | FlagOr | Min(_) | Max(_), ..) if a == b => Some(a),
            (Sub | Xor, ..) if a == b => Some(self.int(0)),
            _ => None,
        }
    }

    fn simplify_select(&self, flag: Val, a: Val, b: Val) -> Option<Val> {
        match self.constant(flag) {
            Some(0) => Some(b),
            Some(_) => Some(a),
            None if a == b => Some(a),
            None => Some(self.select(self.operands_of(Word::FlagNot, flag)?.0, b, a)),
        }
    }

    fn simplify_with_constant(&self, word: Word, a: Val, constant: i32) -> Option<Val> {
        use Word::*;
        const SIGNED: Compared = Compared::Int(Sign::Signed);
        Some(match (word, constant) {
            (Add | Sub | Or | Xor | Shr(_) | FlagOr | FlagXor, 0) | (Mul | Div | FlagAnd, 1) | (And, -1) => a,
            (Mul | MulHigh(_) | And, 0) | (Or, -1) => self.int(constant.into()),
            (MulHigh(Sign::Unsigned), 1) | (Shl | Shr(Sign::Unsigned), 32..) => self.int(0),
            (Carry | Borrow | FlagAnd | Compare(Relation::Lt, Compared::Int(Sign::Unsigned)), 0) => {
                self.bool(false)
            }
            (FlagOr, 1) => self.bool(true),
            (FlagXor, 1) => self.not(a),
            // One canonical form for both, so that one rule finds every multiply-add.
            (Shl, 0..32) => self.mul(a, 1_i64 << constant),
            (Add | Mul | And | Or | Xor, _) => {
                let (x, inner) = self.with_constant(word, a)?;
                self.binary(word, x, i64::from(word.fold(inner, constant)?))
            }
            (Shr(_), 0..32) => {
                let (x, inner @ 0..32) = self.with_constant(word, a)? else { return None };
                let count = i64::from(inner + constant);
                self.binary(word, x, if word == Shr(Sign::Signed) { count.min(31) } else { count })
            }
            // The sign of a difference of two unsigned words.
            (Compare(Relation::Lt, SIGNED), 0) => {
                let (minuend, borrow) = self.operands_of(Sub, a)?;
                self.operands_of(FromFlag, borrow).filter(|_| self.constant(minuend) == Some(0))?.0
            }
            (Compare(Relation::Eq | Relation::Ne, SIGNED), 0) => self.binary(word, self.bit_in_place(a)?, 0),
            _ => return None,
        })
    }

    /// `x & 1 << k` for a value that is `x >> k & 1`.
    fn bit_in_place(&self, value: Val) -> Option<Val> {
        let (shifted, 1) = self.with_constant(Word::And, value)? else { return None };
        let shift = |sign| self.with_constant(Word::Shr(sign), shifted);
        let (x, count @ 0..32) = shift(Sign::Unsigned).or_else(|| shift(Sign::Signed))? else { return None };
        Some(self.and(x, 1_i64 << count))
    }
}

/// Folds a word operation on constants by M's own arithmetic. A vector unit may lack the scalar instruction.
fn fold_by_language(word: Word, a: i32, b: i32) -> Option<i32> {
    let floats = [a, b].map(|bits| Literal::Float(bits as u32));
    let integer = |sign, word: i32| if sign == Sign::Signed { word.into() } else { i64::from(word as u32) };
    let result = match word {
        Word::Float(elem) => elem.fold(&floats[..elem.arity()]),
        Word::Compare(relation, Compared::Float) => {
            [Elem::Eq, Elem::Ne, Elem::Lt, Elem::Le][relation as usize].fold(&floats)
        }
        Word::FromFloat(Sign::Signed) | Word::FromBoundedFloat => {
            Elem::FloatToInt(Storage::I32).fold(&floats[..1])
        }
        Word::FromFloat(Sign::Unsigned) => Elem::FloatToInt(Storage::U32).fold(&floats[..1]),
        Word::ToFloat(sign) => Elem::IntToFloat.fold(&[Literal::Int(integer(sign, a))]),
        Word::AbsDiff(sign) => Literal::Int((integer(sign, a) - integer(sign, b)).abs()),
        _ => return None,
    };
    Some(if let Literal::Float(bits) = result { bits as i32 } else { result.integer()? as i32 })
}
