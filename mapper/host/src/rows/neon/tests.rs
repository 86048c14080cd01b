//! The expected words are those that LLVM's assembler gives for the same text.

use lir::Sign::{Signed, Unsigned};

use super::assembler::{Assembler, Line};
use super::forms::*;
use super::instruction::Address::{Indexed, Offset};
use super::instruction::Datum::{Byte, Pointer, Vector, Word};
use super::instruction::Direction::{Load, Store};
use super::instruction::Inst::{self, *};
use super::instruction::{Condition, SP, V, X};

const ON_ZERO: Condition = Condition::Word { tested: X(5), is_zero: true };

#[test]
fn each_class_of_instruction_has_its_text_and_its_word() {
    let op = |form, size, is_upper, operands| Compute { form, size, is_upper, operands };
    let check = |inst: Inst, text, word| assert_eq!((&inst.to_string()[..], inst.word()), (text, word));
    check(op(SUB, 1, false, [1, 2, 31]), "sub v1.8h, v2.8h, v31.8h", 0x6E7F_8441);
    check(op(AT_LEAST.of(Unsigned), 2, false, [30, 2, 3]), "cmhs v30.4s, v2.4s, v3.4s", 0x6EA3_3C5E);
    check(op(BIF, 0, false, [1, 2, 3]), "bif v1.16b, v2.16b, v3.16b", 0x6EE3_1C41);
    check(op(ORR, 0, false, [1, 2, 2]), "mov v1.16b, v2.16b", 0x4EA2_1C41);
    check(op(MLSL.of(Signed), 1, true, [1, 2, 3]), "smlsl2 v1.4s, v2.8h, v3.8h", 0x4E63_A041);
    check(op(SUBW.of(Unsigned), 0, false, [1, 2, 3]), "usubw v1.8h, v2.8h, v3.8b", 0x2E23_3041);
    check(op(SQXTUN, 0, true, [1, 2, 0]), "sqxtun2 v1.16b, v2.8h", 0x6E21_2841);
    check(op(SHL, 2, false, [1, 2, 31]), "shl v1.4s, v2.4s, #31", 0x4F3F_5441);
    check(op(SHR.of(Signed), 0, false, [1, 2, 8]), "sshr v1.16b, v2.16b, #8", 0x4F08_0441);
    check(op(RSHRN, 1, false, [1, 2, 16]), "rshrn v1.4h, v2.4s, #16", 0x0F10_8C41);
    check(op(FDIV, 3, false, [1, 2, 3]), "fdiv v1.2d, v2.2d, v3.2d", 0x6E63_FC41);
    check(op(FRINTP, 2, false, [1, 2, 0]), "frintp v1.4s, v2.4s", 0x4EA1_8841);
    check(Fill(V(9), 165), "movi v9.16b, #165", 0x4F05_E4A9);
    check(
        LookUp { dest: V(1), table: V(31), registers: 2, items: V(3), keeps: true },
        "tbx v1.16b, {v31.16b, v0.16b}, v3.16b",
        0x4E03_33E1,
    );
    check(Greatest(V(1), V(2)), "umaxv s1, v2.4s", 0x6EB0_A841);
    check(Extract(X(17), V(2), 3), "smov x17, v2.s[3]", 0x4E1C_2C51);
    check(Access(Load, Vector(V(1), 4), Offset(X(2), 65520)), "ldr q1, [x2, #65520]", 0x3DFF_FC41);
    check(Access(Store, Vector(V(1), 4), Offset(X(2), -256)), "stur q1, [x2, #-256]", 0x3C90_0041);
    check(Access(Load, Vector(V(1), 1), Indexed(X(2), X(3))), "ldr h1, [x2, x3]", 0x7C63_6841);
    check(Access(Load, Byte(X(1)), Offset(X(4), 0)), "ldrb w1, [x4]", 0x3940_0081);
    check(Access(Store, Word(X(5)), Offset(X(2), 8)), "str w5, [x2, #8]", 0xB900_0845);
    check(Pair(Store, [Pointer(X(19)), Pointer(X(20))], SP, 16), "stp x19, x20, [sp, #16]", 0xA901_53F3);
    check(Pair(Load, [Vector(V(8), 3), Vector(V(9), 3)], SP, 32), "ldp d8, d9, [sp, #32]", 0x6D42_27E8);
    check(
        Pixels { direction: Store, first: V(4), elements: 2, size: 2, at: X(3) },
        "st2 {v4.4s, v5.4s}, [x3]",
        0x4C00_8864,
    );
    check(
        Lane { direction: Load, vector: V(4), lane: 7, size: 1, at: X(3) },
        "ld1 {v4.h}[7], [x3]",
        0x4D40_5864,
    );
    check(Broadcast(V(4), 1, X(3)), "ld1r {v4.8h}, [x3]", 0x4D40_C464);
    check(
        AddConstant { dest: SP, source: SP, constant: -32, is_word: false },
        "sub sp, sp, #32",
        0xD100_83FF,
    );
    check(
        AddConstant { dest: X(1), source: X(2), constant: 8192, is_word: true },
        "add w1, w2, #8192",
        0x1140_0841,
    );
    check(SetHalf { dest: X(5), half: 65535, is_upper: true }, "movk w5, #65535, lsl #16", 0x72BF_FFE5);
}

#[test]
fn branches_reach_their_labels() {
    let mut asm = Assembler { lines: vec![Line::Label(0)], ..Assembler::default() };
    let counted = Condition::Counted { is_zero: false };
    [Branch(ON_ZERO, 1), Branch(Condition::Always, 0), Branch(counted, 0)]
        .into_iter()
        .for_each(|it| asm.push(it));
    asm.lines.push(Line::Label(1));
    asm.push(Return);
    assert_eq!(asm.words(), [0x3400_0065, 0x17FF_FFFF, 0x54FF_FFC1, 0xD65F_03C0]);
}

#[test]
fn a_branch_over_a_mebibyte_skips_a_longer_one() {
    let mut asm = Assembler { lines: vec![Line::Label(0)], ..Assembler::default() };
    (0..1 << 18).for_each(|_| asm.push(Return));
    asm.push(Branch(ON_ZERO, 0));
    asm.lengthen_branches(1);
    assert_eq!(asm.words()[1 << 18..], [0x3500_0045, 0x17FB_FFFF]);
}

#[test]
fn a_far_offset_is_added_beforehand() {
    let mut asm = Assembler::default();
    asm.access(Load, Vector(V(0), 4), X(2), -70_001);
    let texts = Vec::from_iter(asm.listing().into_iter().map(|(_, line)| line[10..].to_owned()));
    assert_eq!(texts, ["sub x16, x2, #69632", "sub x16, x16, #369", "ldr q0, [x16]"]);
}
