//! Sums and products that read narrow operands directly, through widening instructions.
//!
//! A sum of n terms takes n - 1 instructions if it starts from a wide term or from two narrow ones, because each
//! product then fuses with an addition. So a few terms at a time are reassociated into such an order.
//!
//! ```text
//! 2 * b + a + c  (bytes)    =>    s = widening_add(a, c); s = widening_multiply_add(s, b, 2)
//! ```

use ir::{Pass, Range, Storage};
use smallvec::SmallVec;

use super::convert::widening;
use super::{Packer, RegisterList};
use crate::{Op, Packed, Sign, Val, Widening, Width, Word};

/// More would keep the terms of a long sum in registers until its end.
const MOST_TERMS: usize = 4;

/// In the order in which they are added.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AddendClass {
    Narrow,
    Product,
    Wide,
}

#[derive(Clone, Copy)]
struct Addend {
    value: Val,
    is_negative: bool,
    class: AddendClass,
    /// A variable may be loop-carried, so it is added last to keep the recurrence short.
    is_variable: bool,
}

type Addends = SmallVec<[Addend; MOST_TERMS]>;

impl Packer<'_> {
    pub(super) fn sum(&mut self, root: Val, width: Width) -> RegisterList {
        let mut terms = self.terms(root, width);
        terms.sort_by_key(|term| (term.is_variable, term.class));
        let mut total = self.first_of(&mut terms, width);
        for Addend { value, is_negative, class, .. } in terms {
            total = if class == AddendClass::Narrow {
                let packed = if is_negative { Packed::SubNarrow } else { Packed::AddNarrow };
                let (narrow, sign) = (self.registers(value, width.half()), self.widths.sign(value));
                let add =
                    |at| self.packed(packed(widening(at, sign)), width.half(), &[total[at], narrow[at / 2]]);
                (0..total.len()).map(add).collect()
            } else {
                let (packed, addend) =
                    match self.scaled(value).filter(|_| is_negative && class == AddendClass::Product) {
                        Some((x, factor)) => (Packed::Add, self.scale(x, factor.wrapping_neg(), width)),
                        None => (
                            if is_negative { Packed::Sub } else { Packed::Add },
                            self.registers(value, width),
                        ),
                    };
                self.each(Word::Packed(packed, width), &[&total, &addend])
            };
        }
        total
    }

    fn terms(&self, root: Val, width: Width) -> Addends {
        let is_own = |value| {
            self.passes.enabled(Pass::Select)
                && self.usage.uses[value] == 1
                && self.usage.are_side_by_side(self.source, value, root)
                && self.home(value) == Some(width)
        };
        let op = |value: Val| self.source.insts[value].op;
        let term = |value, is_negative| {
            let class = match op(value) {
                _ if self.is_narrow(value, width) => AddendClass::Narrow,
                Op::Word(Word::Mul) if is_own(value) => AddendClass::Product,
                _ => AddendClass::Wide,
            };
            Addend { value, is_negative, class, is_variable: matches!(op(value), Op::Get(_)) }
        };
        let is_sum = |term: &Addend| {
            matches!(op(term.value), Op::Word(Word::Add | Word::Sub))
                && (term.value == root || is_own(term.value))
        };
        let mut terms = Addends::from_elem(term(root, false), 1);
        while let Some(at) = terms.iter().position(is_sum).filter(|_| terms.len() < MOST_TERMS) {
            let (inst, is_negative) = (&self.source.insts[terms[at].value], terms[at].is_negative);
            terms[at] = term(inst.arg(0), is_negative);
            terms.insert(at + 1, term(inst.arg(1), is_negative != (inst.op == Op::Word(Word::Sub))));
        }
        terms
    }

    /// Takes one or two terms to start from. The leftmost term of a sum is positive, so there is one.
    fn first_of(&mut self, terms: &mut Addends, width: Width) -> RegisterList {
        let narrow = || (0..terms.len()).filter(|&at| terms[at].class == AddendClass::Narrow);
        let pairs = narrow().flat_map(|first| narrow().map(move |second| (first, second)));
        let pair = pairs.filter(|&(first, second)| first != second && !terms[first].is_negative).find_map(
            |(first, second)| {
                Some((first, second, self.common_sign(terms[first].value, terms[second].value, width)?))
            },
        );
        if let Some((first, second, sign)) = pair {
            let (a, b) = (terms[first], terms[second]);
            terms.remove(first.max(second));
            terms.remove(first.min(second));
            let packed = if b.is_negative { Packed::WideSub } else { Packed::WideAdd };
            return self.of_narrow(packed, sign, [a.value, b.value], width);
        }
        let positive = (0..terms.len()).filter(|&at| !terms[at].is_negative);
        let first = positive.min_by_key(|&at| (std::cmp::Reverse(terms[at].class), terms[at].is_variable));
        let first = terms.remove(first.expect("a sum has a positive term"));
        self.registers(first.value, width)
    }

    pub(super) fn product(&mut self, a: Val, b: Val, width: Width) -> RegisterList {
        if let Some(product) = self.product_of_halves(a, b, width) {
            return product;
        }
        if let Some(factor) = self.source.word(b) {
            return self.scale(a, factor, width);
        }
        let can_be_narrow = |value| self.is_narrow(value, width) || self.home(value).is_none();
        if [a, b].into_iter().all(can_be_narrow)
            && [a, b].into_iter().any(|value| self.is_narrow(value, width))
            && let Some(sign) = self.common_sign(a, b, width)
        {
            return self.of_narrow(Packed::WideMul, sign, [a, b], width);
        }
        let (x, y) = (self.registers(a, width), self.registers(b, width));
        self.each(Word::Packed(Packed::Mul, width), &[&x, &y])
    }

    /// Words whose values fit their lower halves, of which one has an upper half of zero.
    fn product_of_halves(&mut self, a: Val, b: Val, width: Width) -> Option<RegisterList> {
        let is_short = |value| Range::of(Storage::I16).contains(self.widths.range(value));
        let has_zeros = |value| self.widths.range(value).min >= 0 && self.is_whole(value, Width::W16);
        let is_shift = self.source.word(b).is_some_and(|factor| factor.count_ones() == 1);
        let is_possible =
            self.abilities.multiplies_pairs && self.passes.enabled(Pass::Select) && width == Width::W32;
        (is_possible && is_short(a) && is_short(b) && (has_zeros(a) || has_zeros(b)) && !is_shift).then(
            || {
                let (x, y) = (self.registers(a, width), self.registers(b, width));
                self.each(Word::Packed(Packed::DotPairs, Width::W16), &[&x, &y])
            },
        )
    }

    fn scale(&mut self, value: Val, factor: i32, width: Width) -> RegisterList {
        if !self.is_narrow(value, width) {
            let registers = self.registers(value, width);
            let factor = RegisterList::from_elem(self.filled(factor, width), registers.len());
            return self.each(Word::Packed(Packed::Mul, width), &[&registers, &factor]);
        }
        let (narrow, sign, factor) =
            (self.registers(value, width.half()), self.widths.sign(value), self.int(factor));
        let scale = |at| Packed::WideScale(widening(at, sign));
        (0..self.count(width))
            .map(|at| self.packed(scale(at), width.half(), &[narrow[at / 2], factor]))
            .collect()
    }

    /// `x` and `k` of a product `x * k`.
    fn scaled(&self, product: Val) -> Option<(Val, i32)> {
        let inst = &self.source.insts[product];
        Some((inst.args[0]?, self.source.word(inst.args[1]?)?))
    }

    fn of_narrow(
        &mut self,
        packed: fn(Widening) -> Packed,
        sign: Sign,
        operands: [Val; 2],
        width: Width,
    ) -> RegisterList {
        let [a, b] = operands.map(|value| self.registers(value, width.half()));
        let each = |at| packed(widening(at, sign));
        (0..self.count(width))
            .map(|at| self.packed(each(at), width.half(), &[a[at / 2], b[at / 2]]))
            .collect()
    }

    fn is_narrow(&self, value: Val, width: Width) -> bool {
        self.abilities.widens_in_arithmetic
            && self.passes.enabled(Pass::Select)
            && self.home(value).is_some_and(|home| home < width)
    }

    /// A signedness with which lanes of half this width can hold both values.
    fn common_sign(&self, a: Val, b: Val, width: Width) -> Option<Sign> {
        let range: Range = self.widths.joint(Sign::Signed, a, b);
        (Width::holding(range) < width).then(|| Sign::extending(range))
    }
}
