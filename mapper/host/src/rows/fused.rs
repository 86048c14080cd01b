//! The groups of operations that NEON does in one instruction, and the rules that find them.

use codegen::select::Term::{Int, OfConstant};
use codegen::select::{A, Apply, B, C, K, Term, not};
use ir::Range;
use lir::{Half, Packed, Relation, Sign, Widening, Width, Word};

/// `sum` has the width of the result, and `k` is a plain constant. Where lanes of two sizes meet, the width that goes
/// with it is the smaller, and `ab` is the lanes of `a` and then of `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fused {
    /// `sum, a, b`
    MulAdd,
    MulSub,
    WideMulAdd(Widening),
    WideMulSub(Widening),
    /// `sum, a, k`
    ShrAdd(Sign),
    /// `a, b, k`: `a + (b << k)`. Its two instructions are cheaper than a product.
    ShlAdd,
    /// `narrow, k`
    WideShl(Widening),
    /// `narrow, narrow`, for a constant factor that fits.
    WideMul(Widening),
    /// `narrow, wide`
    MulNarrow(Widening),
    /// `abs(a - b)`
    Distance(Sign),
    WideDistance(Widening),
    /// `(a + b) >> 1`, and `(a + b + 1) >> 1`
    Mean(Sign),
    RoundedMean(Sign),
    SaturatedAdd(Sign),
    SaturatedSub(Sign),
    /// `a, b, k`: `ab >> k`, at half the width.
    NarrowShr,
    RoundedNarrowShr,
    SaturatedShr(Sign, Sign),
    /// `a | !b`
    OrNot,
    /// `a & b != 0`
    Overlap,
}

/// A pattern, the instruction for it, and that instruction's sources.
pub type FusedRule = (Term, (Fused, Width), Vec<Term>);

impl Fused {
    /// How many sources come before `k`.
    pub fn registers(self) -> Option<usize> {
        use Fused::*;
        match self {
            WideShl(_) => Some(1),
            ShrAdd(_) | ShlAdd | NarrowShr | RoundedNarrowShr | SaturatedShr(..) => Some(2),
            _ => None,
        }
    }

    /// Whether the result is built in the register of the first source.
    pub fn is_tied(self) -> bool {
        use Fused::*;
        matches!(self, MulAdd | MulSub | WideMulAdd(_) | WideMulSub(_) | ShrAdd(_))
            || matches!(self, NarrowShr | RoundedNarrowShr | SaturatedShr(..))
    }
}

type OfWord = fn(i32) -> Option<i32>;

/// The unsigned value in each lane of a constant.
fn lane<const WIDTH: usize>(word: i32) -> u32 {
    word.cast_unsigned() >> (32 - Width::ALL[WIDTH].bits())
}

/// The count in each lane, if it is from 1 to `MOST`.
fn count<const WIDTH: usize, const MOST: u32>(word: i32) -> Option<i32> {
    Some(lane::<WIDTH>(word)).filter(|count| (1..=MOST).contains(count)).map(u32::cast_signed)
}

fn log2<const WIDTH: usize>(word: i32) -> Option<i32> {
    lane::<WIDTH>(word).is_power_of_two().then(|| lane::<WIDTH>(word).ilog2() as i32)
}

/// The shift for a plain factor, if it is shorter than a narrow lane.
fn narrow_log2<const WIDTH: usize>(factor: i32) -> Option<i32> {
    log2::<2>(factor).filter(|&count| count < Width::ALL[WIDTH].bits() as i32)
}

/// `SCALE * factor` in each narrow lane, if it fits.
fn narrow_factor<const WIDTH: usize, const IS_SIGNED: bool, const SCALE: i64>(factor: i32) -> Option<i32> {
    let (width, factor) = (Width::ALL[WIDTH], SCALE * i64::from(factor));
    let storage = width.storage(if IS_SIGNED { Sign::Signed } else { Sign::Unsigned });
    Range::of(storage).contains(Range::exactly(factor)).then(|| width.repeated(factor as i32))
}

/// [`narrow_factor`] for a width and a sign.
fn factor_of<const SCALE: i64>(width: Width, sign: Sign) -> Term {
    OfConstant(match (width, sign) {
        (Width::W8, Sign::Signed) => narrow_factor::<0, true, SCALE>,
        (Width::W8, Sign::Unsigned) => narrow_factor::<0, false, SCALE>,
        (_, Sign::Signed) => narrow_factor::<1, true, SCALE>,
        (_, Sign::Unsigned) => narrow_factor::<1, false, SCALE>,
    })
}

pub fn widenings() -> impl Iterator<Item = Widening> {
    [Half::Low, Half::High].into_iter().flat_map(|half| Sign::BOTH.map(|sign| Widening { half, sign }))
}

/// Each at every width, whether or not a rule selects it there.
pub fn instructions() -> impl Iterator<Item = (Fused, Width)> {
    use Fused::*;
    let mut all = vec![MulAdd, MulSub, ShlAdd, NarrowShr, RoundedNarrowShr, OrNot, Overlap];
    for sign in Sign::BOTH {
        all.extend([ShrAdd, Distance, Mean, RoundedMean, SaturatedAdd, SaturatedSub].map(|of| of(sign)));
        all.extend(Sign::BOTH.map(|to| SaturatedShr(sign, to)));
    }
    for how in widenings() {
        all.extend([WideMul, WideMulAdd, WideMulSub, WideShl, MulNarrow, WideDistance].map(|of| of(how)));
    }
    all.into_iter().flat_map(|fused| Width::ALL.map(|width| (fused, width)))
}

/// The first rule that matches is taken, so the larger patterns come first.
pub fn rules() -> Vec<FusedRule> {
    let mut rules = Vec::new();
    for width in Width::ALL {
        let mut add =
            |pattern, fused, sources: &[Term]| rules.push((pattern, (fused, width), sources.into()));
        if width < Width::W32 {
            widening(width, &mut add);
            narrowing(width, &mut add);
        }
        same_width(width, &mut add);
    }
    rules.push((Word::FlagOr.of([A, not(B)]), (Fused::OrNot, Width::W8), vec![A, B]));
    rules
}

fn same_width(width: Width, rule: &mut dyn FnMut(Term, Fused, &[Term])) {
    use Packed::*;
    let at = |packed| Word::Packed(packed, width);
    let log2 = OfConstant([log2::<0> as OfWord, log2::<1>, log2::<2>][width as usize]);
    let count = OfConstant([count::<0, 8> as OfWord, count::<1, 16>, count::<2, 32>][width as usize]);
    rule(at(Add).of([A, at(Mul).of([B, K])]), Fused::ShlAdd, &[A, B, log2]);
    rule(at(Add).of([C, at(Mul).of([A, B])]), Fused::MulAdd, &[C, A, B]);
    rule(at(Sub).of([C, at(Mul).of([A, B])]), Fused::MulSub, &[C, A, B]);
    rule(at(Or).of([A, at(Xor).of([B, Int(-1)])]), Fused::OrNot, &[A, B]);
    for sign in Sign::BOTH {
        rule(at(Add).of([C, at(Shr(sign)).of([A, K])]), Fused::ShrAdd(sign), &[C, A, count.clone()]);
        let [greater, lesser] = [Max(sign), Min(sign)].map(|extreme| at(extreme).of([A, B]));
        rule(at(Sub).of([greater, lesser]), Fused::Distance(sign), &[A, B]);
        let is_set = |term| at(Compare(Relation::Ne, sign)).of([term, Int(0)]);
        rule(is_set(at(And).of([A, B])), Fused::Overlap, &[A, B]);
        rule(is_set(A), Fused::Overlap, &[A, A]);
    }
}

fn widening(width: Width, rule: &mut dyn FnMut(Term, Fused, &[Term])) {
    use Packed::*;
    let (at, wide) = (|packed| Word::Packed(packed, width), |packed| Word::Packed(packed, width.double()));
    let log2 = OfConstant([narrow_log2::<0> as OfWord, narrow_log2::<1>][width as usize]);
    let repeated: [OfWord; 2] = [|factor| Some(Width::W16.repeated(factor)), Some];
    for how in widenings() {
        let (product, scaled) = (|| at(WideMul(how)).of([A, B]), || at(WideScale(how)).of([A, K]));
        let (factor, negated) = (factor_of::<1>(width, how.sign), factor_of::<-1>(width, how.sign));
        let (add, sub) = (Fused::WideMulAdd(how), Fused::WideMulSub(how));
        for (packed, same, opposite) in [(Add, add, sub), (Sub, sub, add)] {
            rule(wide(packed).of([C, product()]), same, &[C, A, B]);
            rule(wide(packed).of([C, scaled()]), same, &[C, A, factor.clone()]);
            rule(wide(packed).of([C, scaled()]), opposite, &[C, A, negated.clone()]);
        }
        rule(scaled(), Fused::WideShl(how), &[A, log2.clone()]);
        rule(scaled(), Fused::WideMul(how), &[A, factor]);
        rule(scaled(), Fused::MulNarrow(how), &[A, OfConstant(repeated[width as usize])]);
        rule(wide(Abs).of([at(WideSub(how)).of([A, B])]), Fused::WideDistance(how), &[A, B]);
    }
}

/// A sum that is about to be shifted may have wrapped, so only a result that drops its upper bits can be rounded.
fn narrowing(width: Width, rule: &mut dyn FnMut(Term, Fused, &[Term])) {
    use Packed::*;
    let (at, wide) = (|packed| Word::Packed(packed, width), |packed| Word::Packed(packed, width.double()));
    let (each, bits) = (|value| Int(width.double().repeated(value)), width.bits() as i32);
    let count = || OfConstant([count::<1, 8> as OfWord, count::<2, 16>][width as usize]);
    let shifted =
        |sign, terms: [Term; 2], count: Term| terms.map(|it| wide(Shr(sign)).of([it, count.clone()]));
    let raised = |terms: [Term; 2], count: i32| terms.map(|it| wide(Add).of([it, each(1 << (count - 1))]));
    for sign in Sign::BOTH {
        let halves = |packed: fn(Widening) -> Packed| {
            [Half::Low, Half::High].map(|half| at(packed(Widening { half, sign })).of([A, B]))
        };
        for shift in Sign::BOTH {
            let mean = |sums| at(Even).of(shifted(shift, sums, each(1)));
            rule(mean(halves(WideAdd)), Fused::Mean(sign), &[A, B]);
            rule(mean(raised(halves(WideAdd), 1)), Fused::RoundedMean(sign), &[A, B]);
        }
        rule(at(Even).of(halves(WideSub).map(|it| wide(Abs).of([it]))), Fused::Distance(sign), &[A, B]);
        for from in [Sign::Signed, sign] {
            rule(at(Saturate { from, to: sign }).of(halves(WideAdd)), Fused::SaturatedAdd(sign), &[A, B]);
        }
        let saturate = at(Saturate { from: Sign::Signed, to: sign });
        rule(saturate.of(halves(WideSub)), Fused::SaturatedSub(sign), &[A, B]);
    }
    rule(at(Odd).of(raised([A, B], bits)), Fused::RoundedNarrowShr, &[A, B, Int(bits)]);
    for sign in Sign::BOTH {
        for count in 1..=bits {
            let rounded = at(Even).of(shifted(sign, raised([A, B], count), each(count)));
            rule(rounded, Fused::RoundedNarrowShr, &[A, B, Int(count)]);
        }
        rule(at(Even).of(shifted(sign, [A, B], K)), Fused::NarrowShr, &[A, B, count()]);
    }
    let [signed, unsigned] = [Sign::Signed, Sign::Unsigned];
    // An unsigned shift clears the top bit, so its result is the same with either sign.
    let signs = [[signed; 3], [signed, signed, unsigned], [unsigned, signed, unsigned], [unsigned; 3]];
    for [shift, from, to] in signs {
        let saturated = at(Saturate { from, to }).of(shifted(shift, [A, B], K));
        rule(saturated, Fused::SaturatedShr(shift, to), &[A, B, count()]);
    }
}
