//! Width inference: the narrowest lanes that each value allows, and the lanes that its users want.
//!
//! ```text
//! u8((a + b) >> 1), for bytes a and b  →  the sum in 16-bit lanes, and the result in 8-bit ones
//! ```

use cranelift_entity::SecondaryMap;
use ir::{Kind, Pass, Passes, Range};
use rustc_hash::FxHashMap;

use super::Abilities;
use super::memory::Strides;
use super::ranges::{self, read};
use crate::{Compared, Function, Inst, Op, Sign, Type, Usage, Val, Width, Word};

/// A cheaper instruction sequence for a value, which fixes its width.
#[derive(Clone, Copy)]
pub(super) enum Idiom {
    /// `source`, which lies in `from`, clamped to the lanes of this width and sign.
    Saturated { source: Val, from: Range, width: Width, sign: Sign },
    /// The high half of a narrow product of the first operand and `factor`, shifted right.
    Fraction { factor: i32, shift: i32, width: Width, sign: Sign },
}

pub(super) struct Widths {
    ranges: SecondaryMap<Val, Range>,
    /// How many low bits are demanded.
    demanded: SecondaryMap<Val, u32>,
    least: SecondaryMap<Val, Width>,
    wanted: SecondaryMap<Val, Width>,
    idioms: FxHashMap<Val, Idiom>,
    register_bytes: u32,
    abilities: Abilities,
    pub strides: Strides,
}

/// A flag takes the one mask that all its lanes fit.
pub(super) fn of_variable(ty: Type) -> Width {
    if ty.kind == Kind::Bool { Width::W8 } else { Width::holding(ty.range) }
}

impl Widths {
    pub fn of(function: &Function, usage: &Usage, passes: &Passes, packing: Abilities) -> Self {
        let mut widths = Self {
            ranges: ranges::of(function),
            demanded: SecondaryMap::new(),
            least: SecondaryMap::with_default(Width::W32),
            wanted: SecondaryMap::with_default(Width::W32),
            idioms: FxHashMap::default(),
            register_bytes: packing.register_bytes,
            abilities: packing,
            strides: Strides::of(packing, passes),
        };
        for (value, inst) in function.insts.iter().rev().filter(|&(value, _)| usage.is_live(value)) {
            widths.least[value] = widths.find_least(function, value, inst);
            if passes.enabled(Pass::Select) && inst.ty.unit == crate::Unit::Vector {
                let idiom = widths.saturation(function, inst).or_else(|| widths.fraction(function, inst));
                widths.idioms.extend(idiom.map(|idiom| (value, idiom)));
            }
            for (position, operand) in inst.args.into_iter().enumerate() {
                let Some(operand) = operand else { continue };
                let bits = widths.bits_of_operand(function, value, inst, position);
                widths.demanded[operand] = widths.demanded[operand].max(bits);
                let width = widths.width_of_operand(function, value, inst, position);
                widths.wanted[operand] = widths.wanted[operand].min(width);
            }
        }
        widths
    }

    pub fn range(&self, value: Val) -> Range {
        self.ranges[value]
    }

    /// How a value in narrow lanes is extended.
    pub fn sign(&self, value: Val) -> Sign {
        Sign::extending(self.ranges[value])
    }

    pub fn is_all_looked_at(&self, value: Val) -> bool {
        self.demanded[value] == Width::W32.bits()
    }

    pub fn least(&self, value: Val) -> Width {
        self.least[value]
    }

    /// The narrowest width at which any user takes the value.
    pub fn wanted(&self, value: Val) -> Width {
        self.wanted[value]
    }

    pub fn idiom(&self, value: Val) -> Option<Idiom> {
        self.idioms.get(&value).copied()
    }

    /// The range of both values, for an operation that reads words with this sign.
    pub fn joint(&self, sign: Sign, a: Val, b: Val) -> Range {
        read(sign, self.ranges[a].union(self.ranges[b]))
    }

    fn find_least(&self, function: &Function, value: Val, inst: &Inst) -> Width {
        use Word::*;
        let wrapping = Width::holding(self.ranges[value]).min(Width::of_bits(self.demanded[value]));
        let joint = |sign| Width::holding(self.joint(sign, inst.arg(0), inst.arg(1)));
        // A negative count is as much too large in narrow lanes as in wide ones.
        let count = || Width::holding(self.ranges[inst.arg(1)]);
        let is_rare =
            |word| word == Div || matches!(word, Shl | Shr(_)) && function.word(inst.arg(1)).is_none();
        match inst.op {
            Op::Word(word) if !self.abilities.is_orthogonal && is_rare(word) => Width::W32,
            Op::Word(Add | Sub | Mul | And | Or | Xor | Select | FromFlag) => wrapping,
            Op::Shuffle(_) | Op::Compress | Op::Expand | Op::Assume(_) => wrapping,
            Op::Word(FlagNot | FlagAnd | FlagOr | FlagXor) => Width::W8,
            Op::Word(Min(sign) | Max(sign) | AbsDiff(sign) | Compare(_, Compared::Int(sign))) => joint(sign),
            Op::Word(Div) => joint(Sign::Unsigned),
            Op::Word(Abs) => Width::holding(self.ranges[inst.arg(0)].union(Range::exactly(-1))),
            Op::Word(Shl) => wrapping.max(count()),
            Op::Word(Shr(sign)) => {
                let looked_at = Width::of_bits(self.bits_of_operand(function, value, inst, 0));
                Width::holding(read(sign, self.ranges[inst.arg(0)])).min(looked_at).max(count())
            }
            _ => Width::W32,
        }
    }

    fn bits_of_operand(&self, function: &Function, value: Val, inst: &Inst, position: usize) -> u32 {
        use Word::*;
        let bits = self.demanded[value];
        match (inst.op, position, inst.args[1].and_then(|operand| function.word(operand))) {
            (Op::Store(access), 1, _) => 8 * access.storage.bytes(),
            (Op::Word(And), 0, Some(mask @ 1..)) => bits.min(mask.ilog2() + 1),
            (Op::Word(Shr(_)), 0, Some(count @ 0..32)) => (bits + count as u32).min(32),
            (Op::Word(Shl), 0, _) | (Op::Word(Add | Sub | Mul | And | Or | Xor), ..) => bits,
            (Op::Word(Select), 1.., _) | (Op::Compress | Op::Expand, 0, _) => bits,
            (Op::Assume(_) | Op::Shuffle(_), ..) => bits,
            _ => 32,
        }
    }

    fn width_of_operand(&self, function: &Function, value: Val, inst: &Inst, position: usize) -> Width {
        match inst.op {
            Op::Store(access) if position > 0 && !self.strides.is_indexed(function, access, inst) => {
                Width::of(access.storage)
            }
            Op::Set(variable) => of_variable(function.variables[variable]),
            Op::Assume(_) => self.wanted[value],
            Op::CountLanes => Width::W8,
            _ => self.least[value].max(self.wanted[value]),
        }
    }

    /// One or two bounds that leave just the values of a narrower type.
    fn saturation(&self, function: &Function, inst: &Inst) -> Option<Idiom> {
        let Op::Word(Word::Min(reading) | Word::Max(reading)) = inst.op else { return None };
        let bounded = |inst: &Inst| {
            let is_bound = [Word::Min(reading), Word::Max(reading)].map(Op::Word).contains(&inst.op);
            (is_bound && function.word(inst.arg(1)).is_some()).then(|| inst.arg(0))
        };
        // The ranges of words may be too wide, so the bounds are applied again, exactly.
        let apply = |range: Range, inst: &Inst| {
            let word = function.word(inst.arg(1)).expect("a bound is a constant");
            let bound = if reading == Sign::Signed { word.into() } else { word.cast_unsigned().into() };
            let pick = if inst.op == Op::Word(Word::Min(reading)) { i64::min } else { i64::max };
            Range::new(pick(range.min, bound), pick(range.max, bound))
        };
        let inner = bounded(inst)?;
        let types = [Width::W8, Width::W16].map(|width| [(width, Sign::Unsigned), (width, Sign::Signed)]);
        bounded(&function.insts[inner]).into_iter().chain([inner]).find_map(|source| {
            let from = read(reading, self.ranges[source]);
            let clamped =
                apply(if source == inner { from } else { apply(from, &function.insts[inner]) }, inst);
            let is_signed = Range::of(Width::holding(from).storage(Sign::Signed)).contains(from);
            let (width, sign) = types.into_iter().flatten().find(|&(width, sign)| {
                let to = Range::of(width.storage(sign));
                Width::holding(from) > width
                    && (is_signed || sign == Sign::Unsigned)
                    && from.overlaps(to)
                    && from.intersect(to) == clamped
            })?;
            // In a single register, two narrowings cost more than one bound and the shuffles after it.
            let is_dearer = source == inner
                && inst.lanes * Width::W32.bytes() <= self.register_bytes
                && Width::holding(from) > width.double();
            (!is_dearer).then_some(Idiom::Saturated { source, from, width, sign })
        })
    }

    /// A narrow dividend has so few values that the factor is checked on all of them.
    fn fraction(&self, function: &Function, inst: &Inst) -> Option<Idiom> {
        let Op::Word(Word::MulHigh(sign)) = inst.op else { return None };
        let (range, word) = (read(sign, self.ranges[inst.arg(0)]), function.word(inst.arg(1))?);
        let exact = if sign == Sign::Signed { i64::from(word) } else { word.cast_unsigned().into() };
        let sign = Sign::extending(range.union(Range::exactly(exact)));
        let holds = |width: Width, range| Range::of(width.storage(sign)).contains(range);
        let widths = [Width::W8, Width::W16]
            .into_iter()
            .skip((!self.abilities.is_orthogonal).into())
            .filter(|&width| holds(width, range));
        let mut shifts = widths.flat_map(|width| (0..width.bits()).map(move |shift| (width, shift)));
        shifts.find_map(|(width, shift)| {
            let (scale, below) = (width.bits() + shift, exact >> (32 - width.bits() - shift));
            let is_exact = |factor: i64| {
                (range.min..=range.max).rev().all(|x| (x * factor) >> scale == (x * exact) >> 32)
            };
            let factor = [below, below + 1]
                .into_iter()
                .find(|&factor| holds(width, Range::exactly(factor)) && is_exact(factor))?;
            Some(Idiom::Fraction { factor: factor as i32, shift: shift as i32, width, sign })
        })
    }
}
