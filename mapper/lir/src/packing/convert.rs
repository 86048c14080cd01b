//! Converts a value's registers or masks to the lane width that a user needs.

use super::{PackedValue, Packer, RegisterList};
use crate::{Half, Inst, Op, Packed, Relation, Sign, Val, Widening, Width};

/// How register `at` of a wide value is read from register `at / 2` of a narrow one.
pub(super) fn widening(at: usize, sign: Sign) -> Widening {
    Widening { half: [Half::Low, Half::High][at % 2], sign }
}

impl Packer<'_> {
    /// A constant stays a constant.
    pub(super) fn registers(&mut self, value: Val, width: Width) -> RegisterList {
        match self.form(value) {
            PackedValue::Scalar(scalar) => {
                RegisterList::from_elem(self.broadcast(scalar, width), self.count(width))
            }
            PackedValue::Pattern(pattern) => {
                let values = &self.source.patterns[pattern];
                values.chunks(self.capacity(width)).map(|values| self.pattern(values, width)).collect()
            }
            PackedValue::Vector(from, registers)
                if from > width && self.exact.contains(value) && self.fits(value, width) =>
            {
                self.saturate(registers, [(from, Sign::Signed), (width, self.widths.sign(value))])
            }
            PackedValue::Vector(from, registers) => {
                self.resize(registers, from, width, self.widths.sign(value))
            }
        }
    }

    pub(super) fn is_whole(&self, value: Val, width: Width) -> bool {
        (self.is_scalar(value) || self.exact.contains(value)) && self.fits(value, width)
    }

    pub(super) fn fits(&self, value: Val, width: Width) -> bool {
        Width::holding(self.widths.range(value)) <= width
    }

    /// Whether the lanes of a value that was just computed hold all its bits.
    pub(super) fn is_exact(&self, value: Val, inst: &Inst) -> bool {
        let Some(width) = self.home(value) else { return false };
        match inst.op {
            _ if self.widths.is_all_looked_at(value) => true,
            Op::Load(_) => true,
            Op::Word(_) | Op::Assume(_) => {
                self.fits(value, width) && inst.operands().all(|operand| self.is_whole(operand, width))
            }
            _ => false,
        }
    }

    /// Narrows from one type of lanes to another.
    pub(super) fn saturate(
        &mut self,
        mut registers: RegisterList,
        [(mut from, reading), (width, sign)]: [(Width, Sign); 2],
    ) -> RegisterList {
        while from > width {
            from = from.half();
            let to = if from == width { sign } else { reading };
            registers = self.in_pairs(Packed::Saturate { from: reading, to }, from, &registers);
        }
        registers
    }

    pub(super) fn resize(
        &mut self,
        mut registers: RegisterList,
        mut from: Width,
        to: Width,
        sign: Sign,
    ) -> RegisterList {
        if from < to
            && !self.pairs.alternates()
            && let Some(loaded) = self.load_widened(registers[0], from.storage(sign), to)
        {
            return loaded;
        }
        while from < to {
            let count = self.count(from.double());
            let widen = |at: usize| match self.pairs.alternates() {
                true => self.widen_interleaved(registers[at / 2], from, widening(at, sign)),
                false => self.packed(Packed::Widen(widening(at, sign)), from, &[registers[at / 2]]),
            };
            registers = (0..count).map(widen).collect();
            from = from.double();
        }
        while from > to {
            from = from.half();
            registers = self.in_pairs(Packed::Even, from, &registers);
        }
        registers
    }

    /// Combines the registers two by two. An odd one is paired with itself.
    pub(super) fn in_pairs(&mut self, packed: Packed, width: Width, registers: &[Val]) -> RegisterList {
        let join = |pair: [Val; 2]| match self.pairs.alternates() {
            true => self.narrow_interleaved(packed, width, pair),
            false => self.packed(packed, width, &pair),
        };
        registers.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1]]).map(join).collect()
    }

    pub(super) fn masks(&mut self, flag: Val, width: Width) -> RegisterList {
        let (mut from, mut masks) = match self.form(flag) {
            PackedValue::Vector(from, masks) => (from, masks),
            PackedValue::Pattern(pattern) => return self.constant_masks(pattern, width),
            PackedValue::Scalar(_) => {
                return RegisterList::from_elem(self.uniform_mask(flag), self.count(width));
            }
        };
        if !self.abilities.has_mask_registers {
            return match self.abilities.prefers_saturation && from > width {
                true => self.saturate(masks, [(from, Sign::Signed), (width, Sign::Signed)]),
                false => self.resize(masks, from, width, Sign::Signed),
            };
        }
        if from < width {
            let (each, count) = (self.capacity(from) / self.capacity(width), self.count(width));
            let part = |at: usize| match at % each {
                0 => masks[at / each],
                part => {
                    let part = self.int(part as i32);
                    self.packed(Packed::MaskPart, width, &[masks[at / each], part])
                }
            };
            return (0..count).map(part).collect();
        }
        while from > width && masks.len() > 1 {
            masks = self.in_pairs(Packed::MaskJoin, from, &masks);
            from = from.half();
        }
        masks
    }

    fn uniform_mask(&mut self, flag: Val) -> Val {
        if let Some(constant) = self.source.word(flag) {
            let bits = self.int(-i32::from(constant != 0));
            return self.packed(Packed::MaskFill, Width::W8, &[bits]);
        }
        let scalar = self.scalar(flag);
        let operands = [self.broadcast(scalar, Width::W8), self.int(0)];
        self.packed(Packed::Compare(Relation::Ne, Sign::Signed), Width::W8, &operands)
    }

    /// A guard for each register: a scalar one serves for all.
    pub(super) fn guards(&mut self, flag: Val, width: Width) -> RegisterList {
        match self.form(flag) {
            PackedValue::Scalar(scalar) => RegisterList::from_elem(scalar, self.count(width)),
            _ => self.masks(flag, width),
        }
    }

    fn broadcast(&mut self, scalar: Val, width: Width) -> Val {
        match self.builder.function().word(scalar) {
            Some(_) if width == Width::W32 => scalar,
            Some(constant) => self.filled(constant, width),
            None => self.packed(Packed::Splat, width, &[scalar]),
        }
    }

    /// Puts a constant in a register, for an instruction that cannot encode it.
    pub(super) fn in_register(&mut self, operand: Val) -> Val {
        match self.builder.literal(operand) {
            Some(_) => self.packed(Packed::Move, Width::W32, &[operand]),
            None => operand,
        }
    }
}
