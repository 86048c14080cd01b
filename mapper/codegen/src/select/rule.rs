//! The language of selection rules.

use std::ops;

use lir::Word;
use rustc_hash::FxHashMap;

use super::Instructions;
use crate::mir::{Opcode, Unit};

/// A pattern, or an operand of the instruction that replaces one.
///
/// The operators build word operations. A commutative one matches in either order, the written one first.
#[derive(Clone, Debug)]
pub enum Term {
    /// Any value.
    Value(usize),
    /// Any constant.
    Constant(usize),
    Int(i32),
    Apply(Word, Vec<Term>),
    /// An operand that is computed from `K`. The rule does not match where there is none.
    OfConstant(fn(i32) -> Option<i32>),
}

pub const A: Term = Term::Value(0);
pub const B: Term = Term::Value(1);
pub const C: Term = Term::Value(2);
pub const K: Term = Term::Constant(CONSTANT_NAME);
pub(super) const CONSTANT_NAME: usize = 3;

/// Lets a rule write `Word::Min.of([A, B])`.
pub trait Apply {
    fn of<const N: usize>(self, operands: [Term; N]) -> Term;
}

impl Apply for Word {
    fn of<const N: usize>(self, operands: [Term; N]) -> Term {
        Term::Apply(self, operands.into())
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $word:ident,)*) => {$(
        impl ops::$operator for Term {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Word::$word.of([self, other])
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,);

impl ops::Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        self ^ Term::Int(-1)
    }
}

/// The opposite of a flag.
pub fn not(flag: Term) -> Term {
    Word::FlagNot.of([flag])
}

/// One instruction that computes a pattern.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(super) pattern: Term,
    pub(super) mnemonic: &'static str,
    pub(super) sources: Vec<Term>,
    unit: Option<Unit>,
    pub(super) twin: Option<Word>,
    pub(super) is_guarded: bool,
    pub(super) needs_scalar_first: bool,
}

impl Rule {
    pub fn new(pattern: Term, mnemonic: &'static str, sources: impl Into<Vec<Term>>) -> Self {
        let sources = sources.into();
        Self {
            pattern,
            mnemonic,
            sources,
            unit: None,
            twin: None,
            is_guarded: false,
            needs_scalar_first: false,
        }
    }

    #[must_use]
    pub fn only_on(self, unit: Unit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// The instruction has two results, and the first is `twin` of the same operands.
    #[must_use]
    pub fn after(self, twin: Word) -> Self {
        Self { twin: Some(twin), ..self }
    }

    /// The instruction runs where the flag `C` holds, and elsewhere the result is `A`.
    #[must_use]
    pub fn guarded(self) -> Self {
        Self { is_guarded: true, ..self }
    }

    /// Matches only if `A` is a scalar and `B` a vector, or `A` a constant.
    #[must_use]
    pub fn if_scalar_first(self) -> Self {
        Self { needs_scalar_first: true, ..self }
    }

    /// The operation at the root of the pattern.
    pub fn word(&self) -> Word {
        let Term::Apply(word, _) = self.pattern else { panic!("a pattern starts with an operation") };
        word
    }

    /// Whether the pattern is all that a scalar instruction computes, for any sources.
    pub(super) fn defines_scalar_instruction(&self) -> bool {
        let is_new_name = |(position, source): (usize, &Term)| {
            let is_same =
                |earlier: &Term| matches!((earlier, source), (Term::Value(a), Term::Value(b)) if a == b);
            matches!(source, Term::Value(_)) && !self.sources[..position].iter().any(is_same)
        };
        self.unit != Some(Unit::Vector)
            && !self.is_guarded
            && self.sources.iter().enumerate().all(is_new_name)
    }

    pub(super) fn is_one_to_one(&self) -> bool {
        matches!(&self.pattern, Term::Apply(_, operands) if operands.iter().all(|term| matches!(term, Term::Value(_))))
    }
}

/// A target's rules, found by the operation at the root of their patterns.
pub(super) struct RuleTable(FxHashMap<(Word, Unit), Vec<(Rule, Opcode)>>);

impl RuleTable {
    /// Without `combine`, only the rules that cover one operation.
    pub fn new(target: &dyn Instructions, combine: bool) -> Self {
        let mut table: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for rule in target.rules().into_iter().filter(|rule| combine || rule.is_one_to_one()) {
            for unit in [Unit::Scalar, Unit::Vector] {
                if rule.unit.is_none_or(|only| only == unit) {
                    let opcode = target.instruction(rule.mnemonic, unit);
                    table.entry((rule.word(), unit)).or_default().push((rule.clone(), opcode));
                }
            }
        }
        Self(table)
    }

    pub fn rules(&self, word: Word, unit: Unit) -> &[(Rule, Opcode)] {
        self.0.get(&(word, unit)).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, word: Word) -> bool {
        [Unit::Scalar, Unit::Vector].into_iter().all(|unit| !self.rules(word, unit).is_empty())
    }
}
