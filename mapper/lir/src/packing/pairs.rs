//! Weighted sums of bytes that lie side by side in memory, for a target that multiplies and adds two at once.
//!
//! A register of bytes, read as lanes of 16 bits, has an even lane and the odd one after it in each. So in a
//! function with such sums, a wide value has its even lanes in its first register and its odd ones in its second.
//! Widening and narrowing then move nothing between lanes.
//!
//! ```text
//! 3 * p[x] + 5 * p[x + 1]    =>    even = dot_pairs(load p, [3, 5]); odd = dot_pairs(load p + 1, [3, 5])
//! ```

use cranelift_entity::EntitySet;
use ir::{Pass, Passes, Storage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::widths::Widths;
use super::{Abilities, Packer, RegisterList};
use crate::{
    Access, Function, Half, Inst, Object, Op, Packed, Sign, Unit, Usage, Val, Widening, Width, Word,
};

/// Splitting a wide load into even and odd lanes costs about what this many pairs save.
const PAIRS_FOR_A_WIDE_LOAD: usize = 4;
/// A factor is not multiplied out if that makes a greater weight, which might not pair.
const GREATEST_WEIGHT: u16 = 64;

/// Where a load of bytes starts.
type ByteAddress = (Object, Option<Val>, i32);

#[derive(Clone, Copy)]
struct ByteTap {
    place: ByteAddress,
    load: Val,
    weight: i16,
}

/// A sum in lanes of 16 bits.
#[derive(Default)]
struct PairedSum {
    taps: Vec<ByteTap>,
    /// The remaining terms, each with whether it is subtracted.
    others: Vec<(Val, bool)>,
    /// The operations that it replaces.
    inner: Vec<Val>,
}

#[derive(Default)]
pub(super) struct Pairs {
    sums: FxHashMap<Val, PairedSum>,
    absorbed: EntitySet<Val>,
    alternates: bool,
    /// Every second byte from an address on. The odd bytes of one load are the even bytes of the next.
    widened: FxHashMap<ByteAddress, Val>,
}

fn place_of(inst: &Inst, function: &Function) -> Option<ByteAddress> {
    let Op::Load(Access { object, offset, storage: Storage::U8 | Storage::Bool, stride: 1 }) = inst.op else {
        return None;
    };
    (!is_gather(inst, function)).then_some((object, inst.args[0], offset))
}

fn is_gather(load: &Inst, function: &Function) -> bool {
    load.args[0].is_some_and(|index| function.insts[index].ty.unit == Unit::Vector)
}

/// Both weights as the bytes of one lane, if the taps are neighbours and their sum cannot overflow.
fn paired(left: ByteTap, right: ByteTap) -> Option<i32> {
    let (object, index, offset) = left.place;
    let [low, high] = [i8::try_from(left.weight).ok()?, i8::try_from(right.weight).ok()?];
    (right.place == (object, index, offset + 1) && (left.weight + right.weight).abs() <= 128)
        .then(|| i16::from_le_bytes([low as u8, high as u8]).into())
}

impl PairedSum {
    fn of(function: &Function, usage: &Usage, root: Val) -> Self {
        let (mut sum, mut pending) = (Self::default(), vec![(root, false)]);
        while let Some((value, is_negative)) = pending.pop() {
            let (inst, sign) = (&function.insts[value], if is_negative { -1 } else { 1 });
            let is_own = value == root || usage.uses[value] == 1;
            if let Some(taps) = sum.taps_of(function, usage, value) {
                sum.taps.extend(
                    taps.into_iter().map(|tap| ByteTap { weight: tap.weight.wrapping_mul(sign), ..tap }),
                );
            } else if is_own && let Op::Word(Word::Add | Word::Sub) | Op::Assume(_) = inst.op {
                sum.inner.extend((value != root).then_some(value));
                pending.extend(
                    inst.operands().zip([is_negative, is_negative != (inst.op == Op::Word(Word::Sub))]),
                );
            } else {
                sum.others.push((value, is_negative));
            }
        }
        sum.taps.sort_by_key(|tap| tap.place);
        sum
    }

    /// The taps of a load, of its multiple, or of a multiple of a sum of such that nothing else uses.
    fn taps_of(&mut self, function: &Function, usage: &Usage, value: Val) -> Option<Vec<ByteTap>> {
        let tap = |value: Val, weight| {
            let load = function.unassumed(value);
            Some(vec![ByteTap { place: place_of(&function.insts[load], function)?, load, weight }])
        };
        let inst = &function.insts[value];
        let (Op::Word(Word::Mul), Some(factor)) =
            (inst.op, inst.args[1].and_then(|factor| function.word(factor)))
        else {
            return tap(value, 1);
        };
        let (scaled, factor) = (inst.arg(0), factor as i16);
        tap(scaled, factor).or_else(|| {
            let is_own = [value, scaled].iter().all(|&each| usage.uses[each] == 1);
            let Self { mut taps, others, inner } = is_own.then(|| Self::of(function, usage, scaled))?;
            taps.iter_mut().for_each(|tap| tap.weight = tap.weight.wrapping_mul(factor));
            let is_gain =
                others.is_empty() && taps.iter().all(|tap| tap.weight.unsigned_abs() <= GREATEST_WEIGHT);
            self.inner.extend(inner.into_iter().chain([value, scaled]).filter(|_| is_gain));
            is_gain.then_some(taps)
        })
    }

    fn pair_count(&self) -> usize {
        self.taps.array_windows().filter(|&&[left, right]| paired(left, right).is_some()).count()
    }
}

impl Pairs {
    pub fn of(
        function: &Function,
        usage: &Usage,
        widths: &Widths,
        passes: &Passes,
        packing: Abilities,
    ) -> Self {
        let live = || function.insts.iter().rev().filter(|&(value, _)| usage.is_live(value));
        let is_wide = |access: Access, inst: &Inst| {
            access.storage.bytes() > 1 && access.stride > 0 && !is_gather(inst, function)
        };
        // This needs straight-line code on whole registers, in which only accesses depend on the order of the lanes.
        let allows = |inst: &Inst| match inst.op {
            Op::Load(access) => !is_wide(access, inst) || access.storage.bytes() == 2,
            Op::Store(access) => access.storage.bytes() == 1,
            Op::Word(_) | Op::Assume(_) => {
                inst.ty.unit == Unit::Scalar || inst.lanes == packing.register_bytes
            }
            Op::Get(variable) | Op::Set(variable) => function.variables[variable].unit == Unit::Scalar,
            op => matches!(op, Op::Const(_) | Op::Induction(_) | Op::Repeat { .. } | Op::End),
        };
        if !(packing.multiplies_pairs && passes.enabled(Pass::Select) && live().all(|(_, inst)| allows(inst)))
        {
            return Self::default();
        }
        let (mut pairs, mut seen, mut count) = (Self::default(), EntitySet::new(), 0);
        for (root, inst) in live() {
            let is_sum = matches!(inst.op, Op::Word(Word::Add | Word::Sub)) && inst.ty.unit == Unit::Vector;
            if is_sum && widths.least(root) == Width::W16 && !seen.contains(root) {
                let sum = PairedSum::of(function, usage, root);
                seen.extend(sum.inner.iter().copied());
                if sum.pair_count() > 0 {
                    count += sum.pair_count();
                    pairs.absorbed.extend(sum.inner.iter().copied());
                    pairs.sums.insert(root, sum);
                }
            }
        }
        let wide_loads =
            live().filter(|(_, inst)| matches!(inst.op, Op::Load(access) if is_wide(access, inst)));
        let wide_loads: FxHashSet<_> = wide_loads.map(|(_, inst)| (inst.op, inst.args)).collect();
        pairs.alternates = count > PAIRS_FOR_A_WIDE_LOAD * wide_loads.len();
        if pairs.alternates { pairs } else { Self::default() }
    }

    /// Whether a wide value is split into a register of even lanes and one of odd lanes.
    pub fn alternates(&self) -> bool {
        self.alternates
    }

    pub fn absorbs(&self, value: Val) -> bool {
        self.absorbed.contains(value)
    }
}

impl Packer<'_> {
    /// The 16-bit lanes of a sum that has paired taps.
    pub(super) fn sum_of_pairs(&mut self, root: Val) -> Option<RegisterList> {
        let PairedSum { taps, others, .. } = self.pairs.sums.remove(&root)?;
        let mut total: RegisterList =
            [Half::Low, Half::High].map(|half| self.weigh(&taps, half)).into_iter().collect();
        for &(other, is_negative) in &others {
            let (packed, addend) =
                (if is_negative { Packed::Sub } else { Packed::Add }, self.registers(other, Width::W16));
            total = self.each(Word::Packed(packed, Width::W16), &[&total, &addend]);
        }
        if self.fits(root, Width::W16) && others.iter().all(|&(other, _)| self.is_whole(other, Width::W16)) {
            self.exact.insert(root);
        }
        Some(total)
    }

    /// The odd lanes take their pairs from the other end, so that they use the loads of the even ones.
    fn weigh(&mut self, taps: &[ByteTap], half: Half) -> Val {
        let mut taps = taps.to_vec();
        if half == Half::Low {
            taps.reverse();
        }
        let (mut added, mut subtracted) = (Vec::new(), Vec::new());
        while let Some(tap) = taps.pop() {
            let bytes = self.registers(tap.load, Width::W8)[0];
            let both = taps
                .last()
                .copied()
                .and_then(|next| if half == Half::Low { paired(tap, next) } else { paired(next, tap) });
            taps.pop_if(|_| both.is_some());
            let alone = i8::try_from(tap.weight).ok().filter(|weight| weight.unsigned_abs() > 1);
            let alone = alone.map(|weight| i32::from(weight as u8) << (8 * half as u32));
            if let Some(weights) = both.or(alone) {
                added.push(self.with_constant(Packed::DotPairs, Width::W8, bytes, weights));
                continue;
            }
            let lanes = self.widen_interleaved(bytes, Width::W8, Widening { half, sign: Sign::Unsigned });
            match tap.weight {
                1 => added.push(lanes),
                -1 => subtracted.push(lanes),
                weight => added.push(self.with_constant(Packed::Mul, Width::W16, lanes, weight.into())),
            }
        }
        let first = self.fold(Word::Packed(Packed::Add, Width::W16), &added, Unit::Vector);
        subtracted.insert(0, first);
        self.fold(Word::Packed(Packed::Sub, Width::W16), &subtracted, Unit::Vector)
    }

    /// The constant fills the lanes of the result.
    fn with_constant(&mut self, packed: Packed, width: Width, operand: Val, constant: i32) -> Val {
        let constant = self.filled(constant, if packed == Packed::DotPairs { width.double() } else { width });
        self.packed(packed, width, &[operand, constant])
    }

    /// The even lanes for the low half, and the odd ones for the high.
    pub(super) fn widen_interleaved(
        &mut self,
        narrow: Val,
        from: Width,
        Widening { half, sign }: Widening,
    ) -> Val {
        let (wide, bits, function) = (from.double(), from.bits() as i32, self.builder.function());
        let place = place_of(&function.insts[narrow], function)
            .filter(|_| from == Width::W8 && sign == Sign::Unsigned);
        let place = place.map(|(object, index, offset)| (object, index, offset + half as i32));
        if let Some(&known) = place.and_then(|place| self.pairs.widened.get(&place)) {
            return known;
        }
        let lanes = match (half, sign) {
            (Half::High, _) => self.with_constant(Packed::Shr(sign), wide, narrow, bits),
            (_, Sign::Unsigned) => self.with_constant(Packed::And, wide, narrow, (1 << bits) - 1),
            _ => {
                let raised = self.with_constant(Packed::Shl, wide, narrow, bits);
                self.with_constant(Packed::Shr(sign), wide, raised, bits)
            }
        };
        self.pairs.widened.extend(place.map(|place| (place, lanes)));
        lanes
    }

    /// The equivalent of a narrowing, for a value that is split into `even` and `odd` lanes.
    pub(super) fn narrow_interleaved(&mut self, packed: Packed, to: Width, [even, odd]: [Val; 2]) -> Val {
        let (wide, bits) = (to.double(), to.bits() as i32);
        let [low, high] = match packed {
            Packed::Saturate { from, to: sign } => {
                return self.packed(Packed::SaturateInterleaved { from, to: sign }, to, &[even, odd]);
            }
            Packed::Even => [(Packed::And, even, (1 << bits) - 1), (Packed::Shl, odd, bits)],
            _ => [(Packed::Shr(Sign::Unsigned), even, bits), (Packed::And, odd, -1 << bits)],
        }
        .map(|(packed, lanes, constant)| self.with_constant(packed, wide, lanes, constant));
        self.packed(Packed::Or, wide, &[low, high])
    }
}
