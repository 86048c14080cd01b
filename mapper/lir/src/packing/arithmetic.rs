//! The operations that work lane by lane.

use ir::{Elem, Pass};

use super::widths::Idiom;
use super::{PackedValue, Packer, RegisterList};
use crate::{Compared, Inst, Op, Packed, Sign, Val, Width, Word};

impl Packer<'_> {
    pub(super) fn compute(&mut self, value: Val, word: Word, inst: &Inst) -> PackedValue {
        if let Some(idiom) = self.widths.idiom(value) {
            return self.idiom(idiom, inst);
        }
        if let Some(registers) = self.sum_of_pairs(value) {
            return PackedValue::Vector(Width::W16, registers);
        }
        let width = self.width_for(value, inst);
        let (a, b) = (inst.arg(0), inst.args[1].unwrap_or(inst.arg(0)));
        let narrowed = |sign| Sign::extending(self.widths.joint(sign, a, b));
        let packed = match word {
            Word::Add | Word::Sub => return PackedValue::Vector(width, self.sum(value, width)),
            Word::Mul => return PackedValue::Vector(width, self.product(a, b, width)),
            Word::Select => return PackedValue::Vector(width, self.select(inst, width)),
            Word::AbsDiff(sign) => return PackedValue::Vector(width, self.distance(sign, a, b, width)),
            Word::FromFlag => {
                let count = self.count(width);
                let [one, zero] = [1, 0].map(|bit| RegisterList::from_elem(self.filled(bit, width), count));
                let masks = self.masks(a, width);
                return PackedValue::Vector(
                    width,
                    self.each(Word::Packed(Packed::Select, width), &[&masks, &one, &zero]),
                );
            }
            Word::FlagNot | Word::FlagAnd | Word::FlagOr | Word::FlagXor => {
                let width = self.width_of_comparisons(word, a, b).unwrap_or(width);
                let (x, y) = (self.masks(a, width), self.masks(b, width));
                return PackedValue::Vector(width, self.each(word, &[&x, &y][..inst.operands().count()]));
            }
            Word::And
                if self.source.word(b).is_some_and(|mask| width.repeated(mask) == -1)
                    && self.home(a).is_some() =>
            {
                return PackedValue::Vector(width, self.registers(a, width));
            }
            Word::Shr(_) if self.takes_upper_half(value, a, b, width) => {
                let whole = self.registers(a, width);
                return PackedValue::Vector(width.half(), self.in_pairs(Packed::Odd, width.half(), &whole));
            }
            Word::Shr(sign) => Some(Packed::Shr(Sign::extending(self.widths.joint(sign, a, a)))),
            Word::Min(sign) => Some(Packed::Min(narrowed(sign))),
            Word::Max(sign) => Some(Packed::Max(narrowed(sign))),
            Word::Compare(relation, Compared::Int(sign)) => {
                let may_be_signed =
                    ir::Range::of(width.storage(Sign::Signed)).contains(self.widths.joint(sign, a, b));
                let is_signed = may_be_signed && !self.abilities.is_orthogonal;
                Some(Packed::Compare(relation, if is_signed { Sign::Signed } else { narrowed(sign) }))
            }
            Word::MulHigh(sign) => Some(Packed::MulHigh(sign)),
            Word::Div => Some(Packed::Div),
            Word::Abs => Some(Packed::Abs),
            Word::And => Some(Packed::And),
            Word::Or => Some(Packed::Or),
            Word::Xor => Some(Packed::Xor),
            Word::Shl => Some(Packed::Shl),
            _ => None,
        };
        let (x, y) = (self.registers(a, width), self.registers(b, width));
        let other_means = self.opposite_extreme(value, word, inst, width).map(|opposite| {
            let sum = self.each(Word::Packed(Packed::Add, width), &[&x, &y]);
            self.each(Word::Packed(Packed::Sub, width), &[&sum, &opposite])
        });
        let word = packed.map_or(word, |packed| Word::Packed(packed, width));
        if let Some(other_means) = other_means {
            return PackedValue::Vector(width, self.each(word, &[&x, &y, &other_means]));
        }
        PackedValue::Vector(width, self.each(word, &[&x, &y][..inst.operands().count()]))
    }

    /// Logic on masks of one width stays at that width, if it can become the guard of a comparison.
    fn width_of_comparisons(&self, logic: Word, a: Val, b: Val) -> Option<Width> {
        let is_own_comparison = |flag: Val| {
            matches!(self.source.insts[flag].op, Op::Word(Word::Compare(_, Compared::Int(_))))
                && self.usage.uses[flag] == 1
        };
        let can_guard =
            matches!(logic, Word::FlagAnd | Word::FlagOr) && (is_own_comparison(a) || is_own_comparison(b));
        self.home(a)
            .filter(|_| can_guard && self.abilities.has_mask_registers && self.home(a) == self.home(b))
    }

    /// For a minimum, the maximum of the same operands if it is already computed, and the reverse. The two add up to
    /// the operands' sum.
    fn opposite_extreme(
        &mut self,
        value: Val,
        word: Word,
        inst: &Inst,
        width: Width,
    ) -> Option<RegisterList> {
        let opposite = match word {
            Word::Min(sign) => Word::Max(sign),
            Word::Max(sign) => Word::Min(sign),
            _ => return None,
        };
        self.extremes.insert((word, inst.args), value);
        let opposite = *self.extremes.get(&(opposite, inst.args))?;
        let is_at_hand =
            self.usage.are_side_by_side(self.source, opposite, value) && self.home(opposite) == Some(width);
        (is_at_hand && self.passes.enabled(Pass::BalanceSlots)).then(|| self.registers(opposite, width))
    }

    /// Whether a right shift by half the width can be the narrowing that would follow it.
    fn takes_upper_half(&self, value: Val, a: Val, count: Val, width: Width) -> bool {
        self.passes.enabled(Pass::Select)
            && self.widths.wanted(value) < width
            && self.home(a).is_some()
            && self.source.word(count) == Some(width.bits() as i32 / 2)
    }

    fn select(&mut self, inst: &Inst, width: Width) -> RegisterList {
        let packed = if self.is_scalar(inst.arg(0)) { Packed::Overwrite } else { Packed::Select };
        let guards = self.guards(inst.arg(0), width);
        let (a, b) = (self.registers(inst.arg(1), width), self.registers(inst.arg(2), width));
        self.each(Word::Packed(packed, width), &[&guards, &a, &b])
    }

    fn distance(&mut self, sign: Sign, a: Val, b: Val, width: Width) -> RegisterList {
        let (x, y) = (self.registers(a, width), self.registers(b, width));
        let at_width = |packed| Word::Packed(packed, width);
        let range = |value| self.widths.joint(sign, value, value);
        let difference = Elem::Sub.range(&[range(a), range(b)]);
        if ir::Range::of(width.storage(Sign::Signed)).contains(difference) && !self.abilities.has_distance {
            let difference = self.each(at_width(Packed::Sub), &[&x, &y]);
            return self.each(at_width(Packed::Abs), &[&difference]);
        }
        let sign = Sign::extending(self.widths.joint(sign, a, b));
        let [greater, lesser] =
            [Packed::Max(sign), Packed::Min(sign)].map(|packed| self.each(at_width(packed), &[&x, &y]));
        self.each(at_width(Packed::Sub), &[&greater, &lesser])
    }

    fn idiom(&mut self, idiom: Idiom, inst: &Inst) -> PackedValue {
        match idiom {
            Idiom::Saturated { source, from: range, width, sign } => {
                let from = Width::holding(range).max(self.home(source).unwrap_or(Width::W8));
                let registers = self.registers(source, from);
                let is_signed = ir::Range::of(from.storage(Sign::Signed)).contains(range);
                let reading = if is_signed { Sign::Signed } else { Sign::Unsigned };
                PackedValue::Vector(width, self.saturate(registers, [(from, reading), (width, sign)]))
            }
            Idiom::Fraction { factor, shift, width, sign } => {
                let mut registers = self.registers(inst.arg(0), width);
                let stages = [(Packed::MulHigh(sign), factor), (Packed::Shr(sign), shift)];
                for &(packed, constant) in &stages[..1 + usize::from(shift > 0)] {
                    let constant = RegisterList::from_elem(self.filled(constant, width), registers.len());
                    registers = self.each(Word::Packed(packed, width), &[&registers, &constant]);
                }
                PackedValue::Vector(width, registers)
            }
        }
    }
}
