//! Finds the results that choose between two values by a flag, so that a guarded move can compute them.

use cranelift_entity::EntitySet;
use ir::Kind;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::survey::BlockSurvey;
use lir::{Op, Sign, Unit, Val, Word};

/// A place where one or two guarded moves can replace an arithmetic operation.
pub(super) struct MoveSite {
    pub test: Test,
    pub moves: SmallVec<[Move; 2]>,
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Less(Sign, Val, Val),
    Set(Val),
    Clear(Val),
}

/// `result` is `fetched` where the test holds, and `kept` elsewhere.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub result: Val,
    pub kept: Val,
    pub fetched: Val,
}

struct SiteFinder<'s> {
    survey: &'s BlockSurvey<'s>,
    /// The minima, by their block, their sign and their operands in rising order.
    minima: FxHashMap<(u32, Sign, [Val; 2]), Val>,
}

pub(super) fn find(survey: &BlockSurvey) -> Vec<MoveSite> {
    let mut finder = SiteFinder { survey, minima: FxHashMap::default() };
    for &value in &survey.live {
        if let Some(Word::Min(sign)) = survey.word(value) {
            finder.minima.insert((survey.block[value], sign, finder.operands(value)), value);
        }
    }
    let mut claimed = EntitySet::new();
    let sites = survey.live.iter().filter_map(|&value| match survey.word(value)? {
        Word::Max(sign) => finder.exchange(value, sign).or_else(|| finder.insertion(value, sign)),
        Word::Select => finder.selection(value),
        _ => None,
    });
    sites
        .filter(|site| {
            site.moves.iter().all(|each| finder.is_held(each.kept) && finder.is_held(each.fetched))
        })
        .filter(|site| site.moves.iter().all(|each| claimed.insert(each.result)))
        .collect()
}

impl SiteFinder<'_> {
    /// `min(a, b)` and `max(a, b)`.
    fn exchange(&self, high: Val, sign: Sign) -> Option<MoveSite> {
        let [a, b] = self.operands(high);
        let low = self.minimum(high, sign, a, b).filter(|_| a != b)?;
        let moves =
            smallvec![Move { result: high, kept: a, fetched: b }, Move { result: low, kept: b, fetched: a }];
        Some(MoveSite { test: Test::Less(sign, a, b), moves })
    }

    /// `min(new, lower)` and `max(lower, min(new, upper))`, which put a value into a sorted pair. As `lower` is at
    /// most `upper`, both depend on whether `new` is below `lower`.
    fn insertion(&self, middle: Val, sign: Sign) -> Option<MoveSite> {
        let is = |word, value| self.survey.word(value) == Some(word);
        let both_ways = |value| {
            let [a, b] = self.operands(value);
            [(a, b), (b, a)].into_iter()
        };
        let (lower, capped) = both_ways(middle).find(|&(lower, capped)| {
            is(Word::Min(sign), lower)
                && is(Word::Min(sign), capped)
                && self.survey.is_private(capped, middle)
                && both_ways(capped).any(|(_, upper)| self.are_sorted(lower, upper, sign))
        })?;
        let (new, _) = both_ways(capped).find(|&(_, upper)| self.are_sorted(lower, upper, sign))?;
        let low = self.minimum(middle, sign, new, lower)?;
        let moves = smallvec![
            Move { result: middle, kept: capped, fetched: lower },
            Move { result: low, kept: lower, fetched: new }
        ];
        Some(MoveSite { test: Test::Less(sign, new, lower), moves })
    }

    /// A select is left alone if instruction selection can guard the operation of one of its arms.
    fn selection(&self, result: Val) -> Option<MoveSite> {
        let inst = self.survey.inst(result);
        let (flag, a, b) = (inst.arg(0), inst.arg(1), inst.arg(2));
        let can_be_guarded = |side| {
            self.survey.word(side).is_some_and(|word| word != Word::Select)
                && self.survey.is_private(side, result)
        };
        let (test, kept, fetched) = match self.survey.inst(b).op {
            Op::Load(_) | Op::Neighbour { .. } => (Test::Clear(flag), a, b),
            _ => (Test::Set(flag), b, a),
        };
        (a != b && !can_be_guarded(a) && !can_be_guarded(b))
            .then(|| MoveSite { test, moves: smallvec![Move { result, kept, fetched }] })
    }

    fn are_sorted(&self, lower: Val, upper: Val, sign: Sign) -> bool {
        self.survey.word(upper) == Some(Word::Max(sign)) && self.operands(upper) == self.operands(lower)
    }

    fn minimum(&self, beside: Val, sign: Sign, a: Val, b: Val) -> Option<Val> {
        self.minima.get(&(self.survey.block[beside], sign, [a.min(b), a.max(b)])).copied()
    }

    fn operands(&self, value: Val) -> [Val; 2] {
        let (a, b) = (self.survey.inst(value).arg(0), self.survey.inst(value).arg(1));
        [a.min(b), a.max(b)]
    }

    /// Whether a value is a word in a vector register.
    fn is_held(&self, value: Val) -> bool {
        let inst = self.survey.inst(value);
        inst.ty.unit == Unit::Vector
            && inst.ty.kind != Kind::Bool
            && !matches!(inst.op, Op::Const(_) | Op::LaneIndex(_))
    }
}
