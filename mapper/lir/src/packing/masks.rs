//! Masks that are known at compile time. They are made at each width that wants them, and never converted.

use super::{PackedValue, Packer, RegisterList};
use crate::{Compared, Inst, Packed, Pattern, Relation, Sign, Width, Word};

/// The bits of an immediate, which repeat to fill a mask.
const IMMEDIATE_BITS: usize = 32;

impl Packer<'_> {
    /// A flag that only asks where a pattern is not zero is that pattern.
    pub(super) fn constant_flag(&mut self, word: Word, inst: &Inst) -> Option<PackedValue> {
        let is_test = matches!(word, Word::Compare(Relation::Ne, Compared::Int(_)))
            && self.source.word(inst.arg(1)) == Some(0);
        is_test.then(|| self.form(inst.arg(0))).filter(|form| matches!(form, PackedValue::Pattern(_)))
    }

    pub(super) fn constant_masks(&mut self, pattern: Pattern, width: Width) -> RegisterList {
        let flags: Vec<i64> =
            self.source.patterns[pattern].iter().map(|&value| (value != 0).into()).collect();
        let capacity = self.capacity(width);
        let mask = |flags: &[i64]| {
            let first = &flags[..flags.len().min(IMMEDIATE_BITS)];
            if flags.chunks(IMMEDIATE_BITS).all(|others| others == first) {
                let bits = self.int(first.iter().rfold(0, |bits, &flag| bits << 1 | flag as i32));
                return self.packed(Packed::MaskFill, Width::W8, &[bits]);
            }
            let operands = [self.pattern(flags, width), self.int(0)];
            self.packed(Packed::Compare(Relation::Ne, Sign::Signed), width, &operands)
        };
        flags.chunks(capacity).map(mask).collect()
    }
}
