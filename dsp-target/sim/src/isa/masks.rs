//! Operations on masks, and reading them as scalars.

use super::Field::Constant;
use super::{Delay, Effect, Field, Instruction, MASK, MASK_OUT, SCALAR_OUT, Table};
use crate::lanes::first_lanes;
use crate::slots::Slot;

/// A mnemonic, its sources, and its result.
type MaskOp = (&'static str, &'static [Field], fn(u64, u64) -> u64);

const ROWS: &[MaskOp] = &[
    ("mand", &[MASK, MASK], |a, b| a & b),
    ("mor", &[MASK, MASK], |a, b| a | b),
    ("mxor", &[MASK, MASK], |a, b| a ^ b),
    ("mandn", &[MASK, MASK], |a, b| a & !b),
    ("morn", &[MASK, MASK], |a, b| a | !b),
    ("mnot", &[MASK], |a, _| !a),
    ("mmov", &[MASK], |a, _| a),
    ("mmov", &[Constant(u32::MAX)], |bits, _| bits << 32 | bits),
    ("mfirst", &[Constant(64)], |count, _| first_lanes(count as usize)),
    ("mshl", &[MASK, Constant(64)], |a, count| a.unbounded_shl(count as u32)),
    ("mshr", &[MASK, Constant(64)], |a, count| a.unbounded_shr(count as u32)),
    ("mextract.16", &[MASK, Constant(3)], field::<16>),
    ("mextract.32", &[MASK, Constant(1)], field::<32>),
    ("mconcat.16", &[MASK, MASK], |a, b| field::<16>(a, 0) | field::<16>(b, 0) << 16),
    ("mconcat.32", &[MASK, MASK], |a, b| field::<32>(a, 0) | b << 32),
    ("mcount.16", &[MASK], |a, _| field::<16>(a, 0).count_ones().into()),
    ("mcount.32", &[MASK], |a, _| field::<32>(a, 0).count_ones().into()),
    ("mcount.64", &[MASK], |a, _| a.count_ones().into()),
];

const READS: &[MaskOp] =
    &[("mread.16", &[MASK, Constant(3)], field::<16>), ("mread.32", &[MASK, Constant(1)], field::<32>)];

fn field<const BITS: usize>(mask: u64, index: u64) -> u64 {
    mask >> (BITS as u64 * index) & first_lanes(BITS)
}

pub(super) fn define(table: &mut Table) {
    for &(name, sources, function) in ROWS {
        let fields = [&[MASK_OUT], sources].concat();
        table.add(name, Instruction::new(&fields, Slot::VectorAlu, Delay::Integer, Effect::Mask(function)));
    }
    for &(name, sources, function) in READS {
        let fields = [&[SCALAR_OUT], sources].concat();
        table.add(name, Instruction::new(&fields, Slot::ScalarAlu, Delay::Broadcast, Effect::Mask(function)));
    }
}
