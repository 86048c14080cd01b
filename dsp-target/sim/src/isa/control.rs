//! Control flow, the coupling of the units, and the DMA.

use super::{Direction, Field, Instruction, Meaning, Table, Unit};
use crate::slots::Slot;

const NUMBER: Field = Field::Value("sa");
const MOST_LEFT_UNAWAITED: u32 = 1024;

pub(super) fn define(table: &mut Table) {
    for (name, fields, meaning) in [
        ("jump", &[Field::Label][..], Meaning::Jump),
        ("loop", &[NUMBER], Meaning::Loop),
        ("fork", &[], Meaning::Fork),
        ("join", &[], Meaning::Join),
        ("signal", &[], Meaning::Signal),
        ("wait", &[], Meaning::Wait),
    ] {
        table.add(name, Instruction::meaning(fields, Slot::Branch, meaning));
    }
    for (stem, slot) in [("dma", Slot::ScalarMem), ("vdma", Slot::VectorMem)] {
        let count = [Field::Constant(MOST_LEFT_UNAWAITED)];
        table.add(format!("{stem}.wait"), Instruction::meaning(&count, slot, Meaning::AwaitTransfers));
        for (name, direction, memory) in [
            ("get.v", Direction::Get, Unit::Vector),
            ("get.s", Direction::Get, Unit::Scalar),
            ("put.v", Direction::Put, Unit::Vector),
            ("put.s", Direction::Put, Unit::Scalar),
        ] {
            for fields in [&[NUMBER; 3][..], &[NUMBER; 6]] {
                let transfer = Instruction::meaning(fields, slot, Meaning::Transfer(direction, memory));
                table.add(format!("{stem}.{name}"), transfer);
            }
        }
    }
}
