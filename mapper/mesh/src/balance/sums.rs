//! Reassociates short sums. They wrap, so any order gives the same result.
//!
//! - Terms join in the order in which they arrive, and a doubling that comes first is an addition.
//! - A small constant comes in through the carries, of this sum or of the one whose copies it adds up.
//! - An absolute value takes the last term, as an absolute difference.

use codegen::select::Selector;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use ir::{Kind, Literal, Range};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::survey::{BlockSurvey, Legalised, RawBuilder};
use lir::{Op, Sign, Val, Word};

/// A sum is emitted at its last addition, so a longer one would keep too many terms in registers.
const MOST_TERMS: usize = 8;
/// Sums of smaller magnitudes do not wrap.
const WRAPS: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Aim {
    /// Rebuild a sum only to save an operation.
    Operations,
    /// Rebuild every sum to finish early, even with more operations.
    Latency,
}

#[derive(Clone, Default)]
struct FlatSum {
    /// Weights and values, in the order in which they are added.
    terms: SmallVec<[(i32, Val); MOST_TERMS]>,
    constant: i32,
    /// The operations that the sum replaces, besides its last one.
    inner: SmallVec<[Val; MOST_TERMS]>,
    /// If set, the result is the absolute difference of the sum and this value.
    distance_from: Option<Val>,
}

struct SumPlanner<'p> {
    survey: &'p BlockSurvey<'p>,
    aim: Aim,
    /// The cycle in which each value is ready, if operations wait only for their operands.
    arrivals: SecondaryMap<Val, u32>,
    /// A bound on the magnitude of each value.
    magnitudes: SecondaryMap<Val, u32>,
}

/// The function with its sums rebuilt, if any is.
pub(super) fn rewrite(survey: &BlockSurvey, selector: &Selector, aim: Aim) -> Option<Legalised> {
    let sums = SumPlanner::new(survey, selector, aim).plan(selector.has(Word::AbsDiff(Sign::Signed)));
    if sums.is_empty() {
        return None;
    }
    let mut writer = RawBuilder::like(survey);
    let mut values: SecondaryMap<Val, Option<Val>> = SecondaryMap::new();
    for &value in &survey.live {
        let inst = survey.inst(value);
        let new = |old: Val| values[old].expect("a value is made before it is used");
        writer.origin = inst.origin;
        values[value] = Some(match sums.get(&value) {
            Some(sum) => sum.write(&mut writer, new),
            None => writer.copy(inst, inst.args.map(|arg| arg.map(new))),
        });
    }
    writer.finish()
}

impl<'p> SumPlanner<'p> {
    fn new(survey: &'p BlockSurvey, selector: &Selector, aim: Aim) -> Self {
        let mut planner =
            Self { survey, aim, arrivals: SecondaryMap::new(), magnitudes: SecondaryMap::new() };
        for &value in &survey.live {
            let inst = survey.inst(value);
            let beside = inst.operands().filter(|&operand| survey.block[operand] == survey.block[value]);
            planner.arrivals[value] = beside.map(|operand| planner.arrivals[operand]).max().unwrap_or(0)
                + selector.info(inst.op, inst.ty.unit).map_or(0, |info| info.latency);
            planner.magnitudes[value] = planner.magnitude(value).min(WRAPS);
        }
        planner
    }

    fn magnitude(&self, value: Val) -> u32 {
        let inst = self.survey.inst(value);
        let operands = inst.operands().map(|operand| self.magnitudes[operand]);
        match inst.op {
            Op::Const(_) => self.survey.function.word(value).map_or(WRAPS, i32::unsigned_abs),
            Op::Load(access) if access.storage.bytes() <= 2 => {
                let range = Range::of(access.storage);
                range.max.max(-range.min) as u32
            }
            Op::Word(Word::Add | Word::Sub | Word::AbsDiff(Sign::Signed)) => {
                operands.fold(0, u32::saturating_add)
            }
            Op::Word(Word::Mul) => operands.fold(1, u32::saturating_mul),
            Op::Word(Word::Abs | Word::Min(_) | Word::Max(_)) | Op::Neighbour { .. } => {
                operands.fold(0, u32::max)
            }
            _ => WRAPS,
        }
    }

    /// The sums to rebuild, by their last operations.
    fn plan(&self, has_distance: bool) -> FxHashMap<Val, FlatSum> {
        let (mut sums, mut absorbed) = (FxHashMap::default(), EntitySet::new());
        for &root in self.survey.live.iter().rev() {
            if absorbed.contains(root) {
                continue;
            }
            let rebuilt = match self.survey.word(root) {
                _ if sums.contains_key(&root) => sums.remove(&root),
                Some(Word::Abs) if has_distance => self.distance(root),
                _ => self.sum(root).and_then(|mut sum| {
                    let has_carries = sum.carries_constant();
                    let earlier = if has_carries { None } else { self.hand_constant_back(&mut sum) };
                    let gains = has_carries || earlier.is_some();
                    sums.extend(earlier);
                    (gains || self.aim == Aim::Latency && !sum.inner.is_empty()).then_some(sum)
                }),
            };
            if let Some(sum) = rebuilt {
                absorbed.extend(sum.inner.iter().copied());
                sums.insert(root, sum);
            }
        }
        sums
    }

    /// Whether a value is a sum or a difference whose carry is not used.
    fn is_link(&self, value: Val) -> bool {
        let next = self.survey.function.insts.get(Val::new(value.index() + 1));
        matches!(self.survey.word(value), Some(Word::Add | Word::Sub))
            && !next.is_some_and(|next| matches!(next.op, Op::Word(Word::Carry | Word::Borrow)))
    }

    fn sum(&self, root: Val) -> Option<FlatSum> {
        let function = self.survey.function;
        let (mut sum, mut waiting) = (FlatSum::default(), SmallVec::<[(i32, Val); MOST_TERMS]>::new());
        waiting.push((1, self.is_link(root).then_some(root)?));
        while let Some((weight, value)) = waiting.pop() {
            let inst = self.survey.inst(value);
            let is_own = value == root || self.survey.is_private(value, root);
            if let Some(constant) = function.word(value) {
                sum.constant = sum.constant.wrapping_add(constant.wrapping_mul(weight));
            } else if is_own && self.is_link(value) && sum.inner.len() + 2 < MOST_TERMS {
                let sign = if inst.op == Op::Word(Word::Sub) { -weight } else { weight };
                waiting.extend([(sign, inst.arg(1)), (weight, inst.arg(0))]);
                sum.inner.extend((value != root).then_some(value));
            } else if is_own
                && self.survey.word(value) == Some(Word::Mul)
                && let Some(factor) = function.word(inst.arg(1))
            {
                sum.terms.push((factor.wrapping_mul(weight), inst.arg(0)));
                sum.inner.push(value);
            } else {
                sum.terms.push((weight, value));
            }
        }
        // Flags and masked terms fuse with their additions as carries and guards, in their present order.
        let joins =
            |&(_, term): &(i32, Val)| matches!(self.survey.word(term), Some(Word::FromFlag | Word::Select));
        (!sum.terms.is_empty() && !sum.terms.iter().any(joins)).then(|| self.ordered(sum))
    }

    fn ordered(&self, mut sum: FlatSum) -> FlatSum {
        sum.terms.sort_by_key(|&(_, term)| self.arrivals[term]);
        // Starting from a term of weight 1 takes no operation.
        let reach = match (self.aim, sum.terms[0].0) {
            (Aim::Operations, _) => MOST_TERMS,
            (Aim::Latency, -1) => 2,
            (Aim::Latency, _) => 1,
        };
        if let Some(plain) = sum.terms.iter().take(reach).position(|&(weight, _)| weight == 1) {
            sum.terms[..=plain].rotate_right(1);
        }
        sum
    }

    /// Rewrites `abs(rest + x)` as the absolute difference of `-rest` and `x`, for the last `x` for which that pays.
    fn distance(&self, root: Val) -> Option<FlatSum> {
        let operand = self.survey.inst(root).arg(0);
        let is_exact = self.survey.is_private(operand, root) && self.magnitudes[operand] < WRAPS;
        let sum = self.sum(operand).filter(|sum| is_exact && sum.terms.len() > 1)?;
        let without = |position: usize| {
            let mut rest = sum.clone();
            let (sign @ (1 | -1), last) = rest.terms.remove(position) else { return None };
            rest.terms.iter_mut().for_each(|(weight, _)| *weight = weight.wrapping_mul(-sign));
            rest.inner.push(operand);
            let constant = rest.constant.wrapping_mul(-sign);
            Some(self.ordered(FlatSum { constant, distance_from: Some(last), ..rest }))
        };
        let mut rests = (0..sum.terms.len()).rev().filter_map(without);
        rests.find(|rest| self.aim == Aim::Latency || rest.operations() < sum.operations())
    }

    /// If all the terms are one earlier sum and its hops, and nothing else uses those, adds the constant to that sum.
    fn hand_constant_back(&self, sum: &mut FlatSum) -> Option<(Val, FlatSum)> {
        let total = sum.terms.iter().fold(0i32, |total, &(weight, _)| total.wrapping_add(weight));
        let share =
            sum.constant.checked_div(total).filter(|&share| share > 0 && share * total == sum.constant)?;
        let (mut reads, mut source) = (FxHashMap::<Val, u32>::default(), None);
        let mut waiting: Vec<Val> = sum.terms.iter().map(|&(_, term)| term).collect();
        while let Some(value) = waiting.pop() {
            let (inst, count) = (self.survey.inst(value), reads.entry(value).or_default());
            *count += 1;
            match inst.op {
                Op::Neighbour { .. } if *count > 1 => {}
                Op::Neighbour { .. } if reads.len() <= 2 * MOST_TERMS => waiting.extend(inst.operands()),
                _ if *source.get_or_insert(value) == value => {}
                _ => return None,
            }
        }
        let source =
            source.filter(|_| reads.iter().all(|(&value, &count)| self.survey.uses[value] == count))?;
        let mut earlier = self.sum(source)?;
        earlier.constant = earlier.constant.wrapping_add(share);
        earlier.carries_constant().then(|| {
            sum.constant = 0;
            (source, earlier)
        })
    }
}

impl FlatSum {
    fn carries_constant(&self) -> bool {
        let additions = self.terms[1..].iter().filter(|&&(weight, _)| weight == 1).count();
        (1..=additions + usize::from(self.terms[0].0 == 2)).contains(&(self.constant as usize))
    }

    fn operations(&self) -> usize {
        let starts = self.terms[0].0 != 1 || self.constant != 0 && !self.carries_constant();
        self.terms.len() - 1 + usize::from(starts)
    }

    fn write(&self, writer: &mut RawBuilder, new: impl Fn(Val) -> Val) -> Val {
        writer.note("terms are added as they arrive, with small constants as carries");
        let mut carries = if self.carries_constant() { self.constant } else { 0 };
        let constant = self.constant - carries;
        let mut add = |writer: &mut RawBuilder, a, b| {
            let sum = writer.word(Word::Add, &[a, b]);
            if carries == 0 {
                return sum;
            }
            carries -= 1;
            let set = writer.vector(Op::Const(Literal::Bool(true)), [None; 3], Kind::Bool);
            let carry = writer.word(Word::FromFlag, &[set]);
            writer.word(Word::Add, &[sum, carry])
        };
        let mut total = None;
        for &(weight, term) in &self.terms {
            let term = new(term);
            let so_far = total.or_else(|| (constant != 0 || weight == -1).then(|| writer.int(constant)));
            total = Some(match (so_far, weight) {
                (None, 1) => term,
                (None, 2) => add(writer, term, term),
                (Some(so_far), 1) => add(writer, so_far, term),
                (Some(so_far), -1) => writer.word(Word::Sub, &[so_far, term]),
                _ => {
                    let factor = writer.int(weight);
                    let product = writer.word(Word::Mul, &[term, factor]);
                    so_far.map_or(product, |so_far| writer.word(Word::Add, &[so_far, product]))
                }
            });
        }
        let total = total.expect("a sum has a term");
        self.distance_from.map_or(total, |last| writer.word(Word::AbsDiff(Sign::Signed), &[total, new(last)]))
    }
}
