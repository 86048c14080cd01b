//! NEON's arithmetic instructions, by the classes in which Arm encodes them.

use lir::Sign;

/// How an operand is written, for a given size of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Whole,
    /// One half of a register. The mnemonic for the upper half ends in 2.
    Half,
    /// A register of lanes twice that size.
    Wide,
    LeftCount,
    RightCount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub name: &'static str,
    /// Without the operands and the size.
    pub bits: u32,
    pub operands: &'static [Kind],
    /// A floating-point instruction has one bit for its size, which counts from 4 bytes.
    pub is_float: bool,
}

/// An instruction for signed lanes, and its twin for unsigned ones.
#[derive(Clone, Copy)]
pub struct Signed(Form, &'static str);

/// The bit that tells such twins apart. Other instructions have it as a part of their opcode.
const U: u32 = 1 << 29;
/// A further bit of a floating-point opcode.
const O: u32 = 1 << 23;

impl Signed {
    pub fn of(self, sign: Sign) -> Form {
        if sign == Sign::Signed { self.0 } else { self.0.twin(self.1) }
    }
}

impl Form {
    const fn new(name: &'static str, bits: u32, operands: &'static [Kind]) -> Self {
        Self { name, bits, operands, is_float: false }
    }

    const fn twin(self, name: &'static str) -> Self {
        Self { name, bits: self.bits | U, ..self }
    }

    const fn or(self, unsigned: &'static str) -> Signed {
        Signed(self, unsigned)
    }

    const fn float(self, bits: u32) -> Self {
        Self { bits: self.bits | bits, is_float: true, ..self }
    }
}

use Kind::*;

const fn same(name: &'static str, opcode: u32) -> Form {
    Form::new(name, 0x0E20_0400 | opcode << 11, &[Whole; 3])
}

/// It must be given lanes of bytes, since the size's bits choose the function.
const fn bitwise(name: &'static str, function: u32) -> Form {
    Form::new(name, 0x0E20_1C00 | function << 22, &[Whole; 3])
}

const fn long(name: &'static str, opcode: u32) -> Form {
    Form::new(name, 0x0E20_0000 | opcode << 12, &[Wide, Half, Half])
}

const fn wide(name: &'static str, opcode: u32) -> Form {
    Form::new(name, 0x0E20_0000 | opcode << 12, &[Wide, Wide, Half])
}

const fn unary(name: &'static str, opcode: u32) -> Form {
    Form::new(name, 0x0E20_0800 | opcode << 12, &[Whole; 2])
}

const fn narrow(name: &'static str, opcode: u32) -> Form {
    Form::new(name, 0x0E20_0800 | opcode << 12, &[Half, Wide])
}

const fn shift(name: &'static str, opcode: u32, operands: &'static [Kind]) -> Form {
    Form::new(name, 0x0F00_0400 | opcode << 11, operands)
}

pub const ADD: Form = same("add", 0b10000);
pub const SUB: Form = ADD.twin("sub");
pub const MUL: Form = same("mul", 0b10011);
pub const MLA: Form = same("mla", 0b10010);
pub const MLS: Form = MLA.twin("mls");
pub const MAX: Signed = same("smax", 0b01100).or("umax");
pub const MIN: Signed = same("smin", 0b01101).or("umin");
pub const ABD: Signed = same("sabd", 0b01110).or("uabd");
pub const HADD: Signed = same("shadd", 0b00000).or("uhadd");
pub const RHADD: Signed = same("srhadd", 0b00010).or("urhadd");
pub const QADD: Signed = same("sqadd", 0b00001).or("uqadd");
pub const QSUB: Signed = same("sqsub", 0b00101).or("uqsub");
pub const GREATER: Signed = same("cmgt", 0b00110).or("cmhi");
pub const AT_LEAST: Signed = same("cmge", 0b00111).or("cmhs");
pub const CMTST: Form = same("cmtst", 0b10001);
pub const CMEQ: Form = CMTST.twin("cmeq");
/// Each lane has its own count, and a negative one shifts right.
pub const SHIFT: Signed = same("sshl", 0b01000).or("ushl");
pub const ABS: Form = unary("abs", 0b01011);
pub const NEG: Form = ABS.twin("neg");
pub const UZP1: Form = Form::new("uzp1", 0x0E00_1800, &[Whole; 3]);
pub const UZP2: Form = Form::new("uzp2", 0x0E00_5800, &[Whole; 3]);

pub const AND: Form = bitwise("and", 0);
pub const BIC: Form = bitwise("bic", 1);
pub const ORR: Form = bitwise("orr", 2);
pub const ORN: Form = bitwise("orn", 3);
pub const EOR: Form = AND.twin("eor");
pub const BSL: Form = BIC.twin("bsl");
pub const BIT: Form = ORR.twin("bit");
pub const BIF: Form = ORN.twin("bif");
pub const MVN: Form = unary("", 0b00101).twin("mvn");

pub const ADDL: Signed = long("saddl", 0b0000).or("uaddl");
pub const SUBL: Signed = long("ssubl", 0b0010).or("usubl");
pub const ABDL: Signed = long("sabdl", 0b0111).or("uabdl");
pub const MLAL: Signed = long("smlal", 0b1000).or("umlal");
pub const MLSL: Signed = long("smlsl", 0b1010).or("umlsl");
pub const MULL: Signed = long("smull", 0b1100).or("umull");
pub const ADDW: Signed = wide("saddw", 0b0001).or("uaddw");
pub const SUBW: Signed = wide("ssubw", 0b0011).or("usubw");
pub const QXTN: Signed = narrow("sqxtn", 0b10100).or("uqxtn");
pub const SQXTUN: Form = narrow("xtn", 0b10010).twin("sqxtun");

pub const SHL: Form = shift("shl", 0b01010, &[Whole, Whole, LeftCount]);
pub const SHR: Signed = shift("sshr", 0b00000, &[Whole, Whole, RightCount]).or("ushr");
pub const SRA: Signed = shift("ssra", 0b00010, &[Whole, Whole, RightCount]).or("usra");
pub const SHLL: Signed = shift("sshll", 0b10100, &[Wide, Half, LeftCount]).or("ushll");
pub const SHRN: Form = shift("shrn", 0b10000, &[Half, Wide, RightCount]);
pub const SQSHRUN: Form = SHRN.twin("sqshrun");
pub const RSHRN: Form = shift("rshrn", 0b10001, &[Half, Wide, RightCount]);
pub const QSHRN: Signed = shift("sqshrn", 0b10010, &[Half, Wide, RightCount]).or("uqshrn");

pub const FADD: Form = same("fadd", 0b11010).float(0);
pub const FSUB: Form = same("fsub", 0b11010).float(O);
pub const FMUL: Form = same("fmul", 0b11011).float(U);
pub const FDIV: Form = same("fdiv", 0b11111).float(U);
pub const FMAXNM: Form = same("fmaxnm", 0b11000).float(0);
pub const FMINNM: Form = same("fminnm", 0b11000).float(O);
pub const FCMEQ: Form = same("fcmeq", 0b11100).float(0);
pub const FCMGE: Form = same("fcmge", 0b11100).float(U);
pub const FCMGT: Form = same("fcmgt", 0b11100).float(U | O);
pub const FABS: Form = unary("fabs", 0b01111).float(O);
pub const FNEG: Form = FABS.twin("fneg");
pub const FSQRT: Form = unary("fsqrt", 0b11111).float(U | O);
pub const FRINTN: Form = unary("frintn", 0b11000).float(0);
pub const FRINTM: Form = unary("frintm", 0b11001).float(0);
pub const FRINTP: Form = unary("frintp", 0b11000).float(O);
/// Rounds ties to even, saturates, and gives 0 for a NaN, just as M does.
pub const FCVTN: Signed = unary("fcvtns", 0b11010).float(0).or("fcvtnu");
pub const FCVTZU: Form = unary("fcvtzu", 0b11011).float(U | O);
pub const CVTF: Signed = unary("scvtf", 0b11101).float(0).or("ucvtf");
