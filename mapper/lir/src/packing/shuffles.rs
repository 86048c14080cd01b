//! The operations that move values between lanes, or out of them.

use ir::{Kind, Range};

use super::{PackedValue, Packer, RegisterList};
use crate::{Compared, Half, Inst, Op, Packed, Pattern, Relation, Sign, Unit, Val, Width, Word};

/// A lane of a register.
type LaneRef = (Val, usize);

/// Which lane of its two operands a fixed shuffle gives to `lane`.
fn source_of(packed: Packed, constant: usize, lane: usize, capacity: usize) -> usize {
    match packed {
        Packed::Slide => lane + constant,
        Packed::Even => 2 * lane,
        Packed::Odd => 2 * lane + 1,
        Packed::Zip(half) => {
            lane % 2 * capacity + lane / 2 + if half == Half::High { capacity / 2 } else { 0 }
        }
        _ => constant,
    }
}

impl Packer<'_> {
    pub(super) fn shuffle(&mut self, value: Val, pattern: Pattern, inst: &Inst) -> PackedValue {
        let width = self.width_for(value, inst);
        let operands = [inst.arg(0), inst.arg(1)].map(|operand| self.registers(operand, width));
        let (lanes, capacity) = (self.lanes as usize, self.capacity(width));
        let pick = |&source: &i64| {
            let source = source.rem_euclid(2 * lanes as i64) as usize;
            (operands[source / lanes][source % lanes / capacity], source % lanes % capacity)
        };
        let picks: Vec<LaneRef> = self.source.patterns[pattern].iter().map(pick).collect();
        PackedValue::Vector(
            width,
            picks.chunks(capacity).map(|picks| self.collect(picks.to_vec(), width)).collect(),
        )
    }

    /// A register with `picks` in its first lanes. Each shuffle merges two of the source registers.
    fn collect(&mut self, mut picks: Vec<LaneRef>, width: Width) -> Val {
        loop {
            let a = picks[0].0;
            let b = picks.iter().map(|pick| pick.0).find(|&other| other != a).unwrap_or(a);
            let is_met = |pick: &LaneRef| pick.0 == a || pick.0 == b;
            let wanted: Vec<Option<LaneRef>> = picks.iter().map(|pick| Some(*pick).filter(is_met)).collect();
            let merged = self.fixed_shuffle([a, b], &wanted, width).unwrap_or_else(|| {
                let source = |(register, lane): LaneRef| {
                    (lane + if register == a { 0 } else { self.capacity(width) }) as i64
                };
                let sources: Vec<i64> = wanted.iter().map(|pick| pick.map_or(0, source)).collect();
                let operands = [a, b, self.pattern(&sources, width)];
                self.packed(Packed::Permute, width, &operands)
            });
            if wanted.iter().all(Option::is_some) {
                return merged;
            }
            for (lane, pick) in picks.iter_mut().enumerate().filter(|(_, pick)| is_met(pick)) {
                *pick = (merged, lane);
            }
        }
    }

    /// A fixed shuffle, which needs no register for its pattern.
    fn fixed_shuffle(&mut self, [a, b]: [Val; 2], wanted: &[Option<LaneRef>], width: Width) -> Option<Val> {
        let capacity = self.capacity(width);
        let is_uniform = |register: Val| {
            let op = self.builder.function().insts[register].op;
            matches!(op, Op::Const(_) | Op::Word(Word::Packed(Packed::Splat, _)))
        };
        let fits = |operands: [Val; 2], packed, constant| {
            wanted.iter().enumerate().all(|(lane, pick)| {
                let source = source_of(packed, constant, lane, capacity);
                pick.is_none_or(|(register, lane)| {
                    register == operands[source / capacity]
                        && (lane == source % capacity || is_uniform(register))
                })
            })
        };
        let plain = [Packed::Even, Packed::Odd, Packed::Zip(Half::Low), Packed::Zip(Half::High)];
        let with_constant = |packed| (0..capacity).map(move |constant| (packed, constant));
        let shuffles = with_constant(Packed::Slide)
            .chain(with_constant(Packed::Duplicate))
            .chain(plain.map(|packed| (packed, 0)));
        let mut choices = shuffles.flat_map(|shuffle| [([a, b], shuffle), ([b, a], shuffle)]);
        let (operands, (packed, constant)) =
            choices.find(|&(operands, (packed, constant))| fits(operands, packed, constant))?;
        let ([a, b], number) = (operands.map(|operand| self.in_register(operand)), self.int(constant as i32));
        Some(match packed {
            Packed::Slide if constant == 0 => a,
            Packed::Slide => self.packed(packed, width, &[a, b, number]),
            Packed::Duplicate => self.packed(packed, width, &[a, number]),
            _ => self.packed(packed, width, &[a, b]),
        })
    }

    /// Compresses or expands. For a value of several registers, it does so to the lane numbers and then permutes.
    pub(super) fn regroup(&mut self, value: Val, inst: &Inst) -> PackedValue {
        let packed = if inst.op == Op::Compress { Packed::Compress } else { Packed::Expand };
        let width = self.width_for(value, inst);
        let registers = self.registers(inst.arg(0), width);
        let mask = self.masks(inst.arg(1), Width::W8)[0];
        if let [only] = registers[..] {
            return PackedValue::Vector(
                width,
                RegisterList::from_elem(self.packed(packed, width, &[mask, only]), 1),
            );
        }
        let operands = [mask, self.packed(Packed::Index, Width::W8, &[])];
        let sources = RegisterList::from_elem(self.packed(packed, Width::W8, &operands), 1);
        let sources = self.resize(sources, Width::W8, width, Sign::Unsigned);
        PackedValue::Vector(
            width,
            sources.into_iter().map(|sources| self.permute(&registers, sources, width)).collect(),
        )
    }

    /// Each lane takes the one that `sources` names among those of an even number of registers.
    pub(super) fn permute(&mut self, registers: &[Val], sources: Val, width: Width) -> Val {
        let mut result = self.packed(Packed::Permute, width, &[registers[0], registers[1], sources]);
        for at in (2..registers.len()).step_by(2) {
            let later = self.packed(Packed::Permute, width, &[registers[at], registers[at + 1], sources]);
            let start = self.filled((at * self.capacity(width)) as i32, width);
            let is_earlier =
                self.packed(Packed::Compare(Relation::Lt, Sign::Unsigned), width, &[sources, start]);
            result = self.packed(Packed::Select, width, &[is_earlier, result, later]);
        }
        result
    }

    pub(super) fn lane(&mut self, value: Val, lane: u32) -> Val {
        let width = self.home(value).unwrap_or(Width::W32);
        let (registers, capacity) = (self.registers(value, width), self.capacity(width));
        self.extract(
            registers[lane as usize / capacity],
            lane as usize % capacity,
            width,
            self.widths.sign(value),
        )
    }

    fn extract(&mut self, register: Val, lane: usize, width: Width, sign: Sign) -> Val {
        let operands = [self.in_register(register), self.int(lane as i32)];
        self.emit(Word::Packed(Packed::Extract(sign), width), &operands, Unit::Scalar)
    }

    pub(super) fn count_lanes(&mut self, flags: Val) -> Val {
        let width = Width::of_bits(8 * self.register_bytes / self.lanes);
        let mask = self.masks(flags, width)[0];
        let count = self.packed(Packed::MaskCount, width, &[mask]);
        self.mask_bits(count, self.capacity(Width::W32), 0)
    }

    /// One word of the bits of a mask with `lanes` lanes.
    fn mask_bits(&mut self, mask: Val, lanes: usize, which: i32) -> Val {
        let width = if lanes <= self.capacity(Width::W32) { Width::W32 } else { Width::W16 };
        let operands = [mask, self.int(which)];
        self.emit(Word::Packed(Packed::MaskBits, width), &operands, Unit::Scalar)
    }

    pub(super) fn any_lane(&mut self, inst: &Inst) -> Val {
        let (value, guard) = (inst.arg(0), inst.args[1]);
        let range = self.widths.range(value);
        let width = self.home(value).unwrap_or(Width::holding(range));
        let zeros = RegisterList::from_elem(self.int(0), self.count(width));
        let guards = guard.map(|guard| self.masks(guard, width));
        if !Range::BOOL.contains(range) {
            let mut registers = self.registers(value, width);
            if let Some(guards) = guards {
                registers = self.each(Word::Packed(Packed::Select, width), &[&guards, &registers, &zeros]);
            }
            let mut all = self.fold(Word::Packed(Packed::Or, width), &registers, Unit::Vector);
            for step in (0..self.used(width).ilog2()).rev() {
                let (register, distance) = (self.in_register(all), self.int(1 << step));
                let later = self.packed(Packed::Slide, width, &[register, register, distance]);
                all = self.packed(Packed::Or, width, &[register, later]);
            }
            return self.extract(all, 0, width, Sign::extending(range));
        }
        let mut masks = if self.source.insts[value].ty.kind == Kind::Bool {
            self.masks(value, width)
        } else {
            let registers = self.registers(value, width);
            self.each(Word::Packed(Packed::Compare(Relation::Ne, Sign::Signed), width), &[&registers, &zeros])
        };
        if let Some(guards) = guards {
            masks = self.each(Word::FlagAnd, &[&masks, &guards]);
        }
        let (mask, lanes) = (self.fold(Word::FlagOr, &masks, Unit::Vector), self.used(width));
        let words: RegisterList = match self.abilities.has_mask_registers {
            true => (0..lanes.div_ceil(32)).map(|which| self.mask_bits(mask, lanes, which as i32)).collect(),
            false => RegisterList::from_elem(
                self.emit(Word::Packed(Packed::MaskBits, width), &[mask], Unit::Scalar),
                1,
            ),
        };
        let bits = self.fold(Word::Or, &words, Unit::Scalar);
        self.emit(Word::Compare(Relation::Ne, Compared::Int(Sign::Signed)), &[bits, zeros[0]], Unit::Scalar)
    }

    pub(super) fn fold(&mut self, word: Word, values: &[Val], unit: Unit) -> Val {
        values[1..].iter().fold(values[0], |all, &next| self.emit(word, &[all, next], unit))
    }
}
