//! Operations on integer lanes.

use iced_x86::Mnemonic::{self, *};
use lir::{Half, Packed, Relation, Sign, Widening, Width};

use super::assembler::AsmOperand::{self, Byte};
use super::{Emitter, MASK};

fn by_width(width: Width, mnemonics: [Mnemonic; 3]) -> Mnemonic {
    mnemonics[width as usize]
}

fn by_sign<T>(sign: Sign, signed: T, unsigned: T) -> T {
    if sign == Sign::Signed { signed } else { unsigned }
}

fn minimum(sign: Sign, width: Width) -> Mnemonic {
    by_width(width, by_sign(sign, [Vpminsb, Vpminsw, Vpminsd], [Vpminub, Vpminuw, Vpminud]))
}

fn maximum(sign: Sign, width: Width) -> Mnemonic {
    by_width(width, by_sign(sign, [Vpmaxsb, Vpmaxsw, Vpmaxsd], [Vpmaxub, Vpmaxuw, Vpmaxud]))
}

pub fn extension(sign: Sign, from: Width, to: Width) -> Mnemonic {
    by_sign(sign, [Vpmovsxbw, Vpmovsxbd, Vpmovsxwd], [Vpmovzxbw, Vpmovzxbd, Vpmovzxwd])
        [from as usize + to as usize - 1]
}

/// A word with `lane` in each lane.
fn each(width: Width, lane: u32) -> u32 {
    width.repeated(lane as i32) as u32
}

/// The bits of a lane.
fn ones(width: Width) -> u32 {
    u32::MAX >> (32 - width.bits())
}

impl Emitter {
    pub fn integers(&mut self, packed: Packed, width: Width, dest: AsmOperand, [a, b, c]: [AsmOperand; 3]) {
        let single = match (packed, width, b) {
            (Packed::Add, ..) => by_width(width, [Vpaddb, Vpaddw, Vpaddd]),
            (Packed::Sub, ..) => by_width(width, [Vpsubb, Vpsubw, Vpsubd]),
            (Packed::Mul, Width::W8, _) => return self.byte_product(dest, a, b),
            (Packed::Mul, Width::W16, _) => Vpmullw,
            (Packed::Mul, ..) => Vpmulld,
            (Packed::MulHigh(sign), Width::W16, _) => by_sign(sign, Vpmulhw, Vpmulhuw),
            (Packed::MulHigh(sign), ..) => return self.high_product(sign, dest, a, b),
            (Packed::Div, ..) => return self.quotient(dest, a, b),
            (Packed::Abs, ..) => return self.asm.op(by_width(width, [Vpabsb, Vpabsw, Vpabsd]), &[dest, a]),
            (Packed::Min(sign), ..) => minimum(sign, width),
            (Packed::Max(sign), ..) => maximum(sign, width),
            (Packed::And, ..) => Vpand,
            (Packed::Or, ..) => Vpor,
            (Packed::Xor, ..) => Vpxor,
            (Packed::Shl | Packed::Shr(_), _, AsmOperand::Word(count)) => {
                return self.shift(packed, width, dest, a, (count as u32 & ones(width)).min(width.bits()));
            }
            (Packed::Shl, Width::W32, _) => Vpsllvd,
            (Packed::Shr(sign), Width::W32, _) => by_sign(sign, Vpsravd, Vpsrlvd),
            (Packed::Compare(relation, sign), ..) => {
                return self.compare(relation, sign, width, dest, [a, b]);
            }
            (Packed::Select, ..) => return self.select(dest, a, b, c),
            (Packed::Widen(Widening { half, sign }), ..) => {
                let low = a.sized(self.asm.register_bytes / 2);
                let narrow = if half == Half::Low { low } else { self.upper_half(dest, a) };
                return self.asm.op(extension(sign, width, width.double()), &[dest, narrow]);
            }
            (Packed::DotPairs, ..) => [Vpmaddubsw, Vpmaddwd][width as usize],
            (Packed::Saturate { from, to }, ..) => {
                self.saturate([from, to], width, dest, [a, b]);
                return self.put_in_order(dest);
            }
            (Packed::SaturateInterleaved { from, to }, ..) => {
                self.saturate([from, to], width, dest, [a, b]);
                let size = width.bytes() as usize;
                let order =
                    self.asm.bytes(|at| (at / size % 2 * 8 + at % 16 / (2 * size) * size + at % size) as u8);
                return self.asm.op(Vpshufb, &[dest, dest, order]);
            }
            (Packed::Even | Packed::Odd, ..) => {
                return self.every_other(packed == Packed::Odd, width, dest, [a, b]);
            }
            (Packed::Permute, ..) => return self.permute(width, dest, [a, b], c),
            _ => unreachable!("x86 has no {packed:?} of {width:?}"),
        };
        self.asm.op(single, &[dest, a, b]);
    }

    /// Multiplies the odd bytes and the even bytes separately, in 16-bit lanes.
    fn byte_product(&mut self, dest: AsmOperand, a: AsmOperand, b: AsmOperand) {
        let [odd, even, _] = self.temporaries;
        self.asm.op(Vpsrlw, &[odd, a, Byte(8)]);
        self.with_words(Vpand, even, b, 0xFF00_FF00);
        self.asm.op(Vpmullw, &[odd, odd, even]);
        self.asm.op(Vpmullw, &[even, a, b]);
        self.with_words(Vpand, even, even, 0x00FF_00FF);
        self.asm.op(Vpor, &[dest, even, odd]);
    }

    fn high_product(&mut self, sign: Sign, dest: AsmOperand, a: AsmOperand, b: AsmOperand) {
        let ([odd, even, _], product) = (self.temporaries, by_sign(sign, Vpmuldq, Vpmuludq));
        self.asm.op(Vpsrlq, &[odd, a, Byte(32)]);
        self.asm.op(Vpsrlq, &[even, b, Byte(32)]);
        self.asm.op(product, &[odd, odd, even]);
        self.asm.op(product, &[even, a, b]);
        self.asm.op(Vpsrlq, &[even, even, Byte(32)]);
        let high_words = self.asm.bytes(|at| if at % 8 < 4 { 0 } else { 0xFF });
        self.asm.op(Vpand, &[odd, odd, high_words]);
        self.asm.op(Vpor, &[dest, even, odd]);
    }

    /// Divides in f64, which holds every word exactly and never rounds such a quotient up to a whole number. The
    /// conversions are signed, so words go in and out offset by 2³¹. A zero divisor converts to -2³¹, and so gives 0.
    fn quotient(&mut self, dest: AsmOperand, a: AsmOperand, b: AsmOperand) {
        const TOWARD_ZERO: AsmOperand = Byte(0b1011);
        let ([dividend, divisor, low], half) = (self.temporaries, self.asm.register_bytes / 2);
        let bias = self.asm.bytes(|at| 2f64.powi(31).to_le_bytes()[at % 8]);
        for (is_upper, result) in [(false, low), (true, dividend)] {
            for (real, word) in [(dividend, a), (divisor, b)] {
                self.with_words(Vpxor, real, word, 1 << 31);
                let words = if is_upper { self.upper_half(real, real) } else { real.sized(half) };
                self.asm.op(Vcvtdq2pd, &[real, words]);
                self.asm.op(Vaddpd, &[real, real, bias]);
            }
            self.asm.op(Vdivpd, &[dividend, dividend, divisor]);
            self.asm.op(Vroundpd, &[dividend, dividend, TOWARD_ZERO]);
            self.asm.op(Vsubpd, &[dividend, dividend, bias]);
            self.asm.op(Vcvttpd2dq, &[result.sized(half), dividend]);
        }
        let insert = if self.asm.is_avx512() { Vinserti64x4 } else { Vinserti128 };
        self.asm.op(insert, &[dest, low, dividend.sized(half), Byte(1)]);
        self.with_words(Vpxor, dest, dest, 1 << 31);
    }

    /// Bytes are shifted as 16-bit lanes, and the bits that cross between them are masked off.
    pub fn shift(&mut self, packed: Packed, width: Width, dest: AsmOperand, a: AsmOperand, count: u32) {
        let mnemonics = match packed {
            Packed::Shl => [Vpsllw, Vpsllw, Vpslld],
            Packed::Shr(Sign::Signed) => [Vpsrlw, Vpsraw, Vpsrad],
            _ => [Vpsrlw, Vpsrlw, Vpsrld],
        };
        let is_signed = packed == Packed::Shr(Sign::Signed);
        let count = count.min(width.bits() - u32::from(is_signed));
        self.asm.op(by_width(width, mnemonics), &[dest, a, Byte(count as u8)]);
        if width == Width::W8 {
            self.with_words(
                Vpand,
                dest,
                dest,
                each(width, if packed == Packed::Shl { 0xFF << count } else { 0xFF >> count }),
            );
            for mnemonic in [Vpxor, Vpsubb].into_iter().filter(|_| is_signed) {
                self.with_words(mnemonic, dest, dest, each(width, 0x80 >> count));
            }
        }
    }

    fn compare(
        &mut self,
        relation: Relation,
        sign: Sign,
        width: Width,
        dest: AsmOperand,
        [a, b]: [AsmOperand; 2],
    ) {
        if self.asm.is_avx512() {
            let comparison =
                by_width(width, by_sign(sign, [Vpcmpb, Vpcmpw, Vpcmpd], [Vpcmpub, Vpcmpuw, Vpcmpud]));
            self.asm.op(comparison, &[MASK, a, b, Byte([0, 4, 1, 2][relation as usize])]);
            return self.asm.op(by_width(width, [Vpmovm2b, Vpmovm2w, Vpmovm2d]), &[dest, MASK]);
        }
        let other = match (relation, sign) {
            (Relation::Lt, Sign::Signed) => {
                return self.asm.op(by_width(width, [Vpcmpgtb, Vpcmpgtw, Vpcmpgtd]), &[dest, b, a]);
            }
            (Relation::Eq | Relation::Ne, _) => b,
            _ => {
                let extreme = if relation == Relation::Le { minimum } else { maximum };
                self.asm.op(extreme(sign, width), &[self.temporaries[0], a, b]);
                self.temporaries[0]
            }
        };
        self.asm.op(by_width(width, [Vpcmpeqb, Vpcmpeqw, Vpcmpeqd]), &[dest, a, other]);
        if matches!(relation, Relation::Ne | Relation::Lt) {
            self.with_words(Vpxor, dest, dest, u32::MAX);
        }
    }

    /// x86 packs within 16-byte chunks: each chunk of the result has 8 bytes from that chunk of each source.
    fn saturate(
        &mut self,
        [from, to]: [Sign; 2],
        width: Width,
        dest: AsmOperand,
        mut sources: [AsmOperand; 2],
    ) {
        if from == Sign::Unsigned {
            for (source, bounded) in sources.iter_mut().zip(self.temporaries) {
                self.with_words(
                    minimum(from, width.double()),
                    bounded,
                    *source,
                    each(width.double(), ones(width)),
                );
                *source = bounded;
            }
        }
        let pack = by_sign(to, [Vpacksswb, Vpackssdw], [Vpackuswb, Vpackusdw])[width as usize];
        self.asm.op(pack, &[dest, sources[0], sources[1]]);
    }

    /// Reorders a saturation's result, so that the first source's lanes come before the second's.
    fn put_in_order(&mut self, dest: AsmOperand) {
        if !self.asm.is_avx512() {
            return self.asm.op(Vpermq, &[dest, dest, Byte(0b11_01_10_00)]);
        }
        let order = self.asm.bytes(|at| if at % 8 == 0 { [0, 2, 4, 6, 1, 3, 5, 7][at / 8] } else { 0 });
        self.copy(self.temporaries[0], order);
        self.asm.op(Vpermq, &[dest, self.temporaries[0], dest]);
    }

    fn every_other(&mut self, is_odd: bool, width: Width, dest: AsmOperand, sources: [AsmOperand; 2]) {
        if self.permutes_bytes {
            let bytes = width.bytes() as usize;
            let order =
                self.asm.bytes(|at| (2 * (at - at % bytes) + at % bytes + usize::from(is_odd) * bytes) as u8);
            return self.permute(Width::W8, dest, sources, order);
        }
        let [first, second, _] = self.temporaries;
        for (part, source) in [first, second].into_iter().zip(sources) {
            match is_odd {
                true => self.shift(Packed::Shr(Sign::Unsigned), width.double(), part, source, width.bits()),
                false => self.with_words(Vpand, part, source, each(width.double(), ones(width))),
            }
        }
        self.saturate([Sign::Signed, Sign::Unsigned], width, dest, [first, second]);
        self.put_in_order(dest);
    }

    fn permute(&mut self, width: Width, dest: AsmOperand, [a, b]: [AsmOperand; 2], order: AsmOperand) {
        let result = if dest == a || dest == b { self.temporaries[0] } else { dest };
        self.copy(result, order);
        self.asm.op(by_width(width, [Vpermi2b, Vpermi2w, Vpermi2d]), &[result, a, b]);
        self.copy(dest, result);
    }
}
