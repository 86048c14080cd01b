//! Matches one rule at one value.

use lir::{Function, Op, Val, Word};
use smallvec::SmallVec;

use super::cover::{FlagTest, InstTile, TileSource};
use super::rule::{CONSTANT_NAME, Rule, Term};
use crate::mir::Opcode;

/// The values that a pattern's names stand for, and the operations inside it.
#[derive(Clone, Default)]
struct Bindings {
    names: [Option<Val>; 4],
    inner: SmallVec<[Val; 2]>,
}

pub(super) struct RuleMatch {
    pub tile: InstTile,
    /// The operations that the tile computes besides its root.
    pub inner: SmallVec<[Val; 2]>,
    pub twin: Option<Word>,
}

pub(super) struct Matcher<'a> {
    pub function: &'a Function,
    pub root: Val,
    /// Whether an operation may be computed as part of the root's instruction.
    pub may_absorb: &'a dyn Fn(Val) -> bool,
}

impl Matcher<'_> {
    pub fn apply(&self, rule: &Rule, opcode: Opcode) -> Option<RuleMatch> {
        let found = self.matches(&rule.pattern, self.root, Bindings::default())?;
        let [a, b, c, _] = found.names;
        if rule.needs_scalar_first && self.rank(a?) >= self.rank(b?) {
            return None;
        }
        let source = |term: &Term| match *term {
            Term::Value(name) | Term::Constant(name) => found.names[name].map(TileSource::Value),
            Term::Int(value) => Some(TileSource::Int(value)),
            Term::OfConstant(compute) => {
                compute(self.function.word(found.names[CONSTANT_NAME]?)?).map(TileSource::Int)
            }
            Term::Apply(..) => None,
        };
        let mut tile = InstTile::new(opcode, rule.sources.iter().map(source).collect::<Option<_>>()?);
        tile.has_twin = rule.twin.is_some();
        if rule.is_guarded {
            (tile.guard, tile.otherwise) = (Some(FlagTest::of(self.function, c?)), a);
        }
        Some(RuleMatch { tile, inner: found.inner, twin: rule.twin })
    }

    /// Constants, then other scalars, then vectors.
    fn rank(&self, value: Val) -> impl Ord {
        (self.function.word(value).is_none(), self.function.insts[value].ty.unit)
    }

    fn matches(&self, term: &Term, value: Val, mut found: Bindings) -> Option<Bindings> {
        match term {
            Term::Constant(_) if self.function.word(value).is_none() => None,
            &(Term::Value(name) | Term::Constant(name)) => {
                (*found.names[name].get_or_insert(value) == value).then_some(found)
            }
            &Term::Int(constant) => (self.function.word(value) == Some(constant)).then_some(found),
            Term::OfConstant(_) => None,
            Term::Apply(word, terms) => {
                let inst = &self.function.insts[value];
                if inst.op != Op::Word(*word) || (value != self.root && !(self.may_absorb)(value)) {
                    return None;
                }
                found.inner.extend((value != self.root).then_some(value));
                let in_order = |positions: [usize; 3]| {
                    let mut pairs = terms.iter().zip(positions);
                    pairs.try_fold(found.clone(), |found, (term, at)| self.matches(term, inst.arg(at), found))
                };
                in_order([0, 1, 2]).or_else(|| word.is_commutative().then(|| in_order([1, 0, 2]))?)
            }
        }
    }
}
