//! The DSP's selection rules: on words for the SU, and on packed registers and masks for the VU.

use codegen::mir::{File, Opcode, Operand, Unit};
use codegen::select::Term::{Int, OfConstant};
use codegen::select::{A, AccessPattern, Apply, B, C, Instructions, K, Packing, Rule, Term, not};
use ir::{Axis, Elem, Storage};
use lir::packing::Abilities;
use lir::{Compared, Half, Op, Packed, Relation, Sign, Widening, Width, Word};

use crate::isa::{Isa, MASKS, SCALARS, VECTORS};

const SIGNED: Sign = Sign::Signed;
const UNSIGNED: Sign = Sign::Unsigned;
const SIGNS: [(Sign, char); 2] = [(SIGNED, 'i'), (UNSIGNED, 'u')];
const HALVES: [(Half, &str); 2] = [(Half::Low, "lo"), (Half::High, "hi")];

/// Each relation's name, and that of its opposite among integers.
const RELATIONS: [(Relation, &str, &str); 4] = [
    (Relation::Eq, "eq", "ne"),
    (Relation::Ne, "ne", "eq"),
    (Relation::Lt, "lt", "ge"),
    (Relation::Le, "le", "gt"),
];

const FLOATS: [(Elem, &str); 12] = [
    (Elem::Neg, "neg"),
    (Elem::Abs, "abs"),
    (Elem::Sqrt, "sqrt"),
    (Elem::Floor, "floor"),
    (Elem::Ceil, "ceil"),
    (Elem::Round, "round"),
    (Elem::Add, "add"),
    (Elem::Sub, "sub"),
    (Elem::Mul, "mul"),
    (Elem::Div, "div"),
    (Elem::Min, "min"),
    (Elem::Max, "max"),
];

struct Rules<'a> {
    isa: &'a Isa,
    rules: Vec<Rule>,
    /// The unit of the results of the rules that are being added.
    unit: Unit,
}

impl Rules<'_> {
    fn rule(&self, pattern: Term, name: &str, sources: impl Into<Vec<Term>>) -> Rule {
        Rule::new(pattern, self.isa.name(name), sources).only_on(self.unit)
    }

    fn add(&mut self, pattern: Term, name: &str, sources: impl Into<Vec<Term>>) {
        self.rules.push(self.rule(pattern, name, sources));
    }

    /// An instruction that takes the operation's operands as they are.
    fn plain(&mut self, word: Word, operands: usize, name: &str) {
        let operands = &[A, B, C][..operands];
        self.add(Term::Apply(word, operands.into()), name, operands);
    }

    fn scalar_combinations(&mut self) {
        let log2 = |k: i32| (k.count_ones() == 1).then_some(k.trailing_zeros() as i32);
        self.add(C + A * B, "mad", [A, B, C]);
        self.add(A * Int(2), "add", [A, A]);
        self.add(A * K, "shl", [A, OfConstant(log2)]);
        self.add(A & !B, "andn", [A, B]);
        self.add(A | !B, "orn", [A, B]);
        self.add(!A, "not", [A]);
        for (relation, name, opposite) in RELATIONS {
            self.plain(Word::Compare(relation, Compared::Float), 2, &format!("f{name}"));
            let is_ordered = matches!(relation, Relation::Lt | Relation::Le);
            for (sign, suffix) in
                [(SIGNED, ""), (UNSIGNED, "u")].into_iter().take(1 + usize::from(is_ordered))
            {
                let comparison = Word::Compare(relation, Compared::Int(sign));
                self.plain(comparison, 2, &format!("{name}{suffix}"));
                self.add(not(comparison.of([A, B])), &format!("{opposite}{suffix}"), [A, B]);
            }
        }
    }

    fn scalar_operations(&mut self) {
        use Word::*;
        let words = [Add, Sub, Mul, Div, And, Or, Xor, Shl, FlagAnd, FlagOr, FlagXor];
        for (word, name) in words.into_iter().zip("add sub mul divu and or xor shl and or xor".split(' ')) {
            self.plain(word, 2, name);
        }
        for (sign, suffix, shift) in [(SIGNED, "", "sar"), (UNSIGNED, "u", "shr")] {
            for (word, name) in
                [(MulHigh(sign), "mulh"), (AbsDiff(sign), "absdiff"), (Min(sign), "min"), (Max(sign), "max")]
            {
                self.plain(word, 2, &format!("{name}{suffix}"));
            }
            self.plain(Shr(sign), 2, shift);
        }
        for (word, name) in [(Abs, "abs"), (LeadingZeros, "clz"), (FromFlag, "mov")] {
            self.plain(word, 1, name);
        }
        self.plain(Select, 3, "sel");
        self.add(not(A), "eq", [A, Int(0)]);
        for (flag, name, twin) in [(Carry, "addco", Add), (Borrow, "subbo", Sub)] {
            self.rules.push(self.rule(flag.of([A, B]), name, [A, B]).after(twin));
        }
        for (elem, name) in FLOATS {
            self.plain(Float(elem), elem.arity(), &format!("f{name}"));
        }
        self.conversions("", "");
    }

    fn conversions(&mut self, prefix: &str, suffix: &str) {
        for (sign, letter) in SIGNS {
            self.plain(Word::ToFloat(sign), 1, &format!("{prefix}{letter}tof{suffix}"));
            self.plain(Word::FromFloat(sign), 1, &format!("{prefix}fto{letter}{suffix}"));
        }
    }

    fn out_of_vectors(&mut self) {
        for width in Width::ALL {
            for (sign, letter) in SIGNS {
                self.plain(
                    Word::Packed(Packed::Extract(sign), width),
                    2,
                    &format!("vextract.{letter}{}", width.bits()),
                );
            }
        }
        self.plain(Word::Packed(Packed::MaskBits, Width::W16), 2, "mread.32");
        self.plain(Word::Packed(Packed::MaskBits, Width::W32), 2, "mread.16");
    }

    /// `width` is that of the narrow operands.
    fn widening(&mut self, width: Width) {
        let (bits, add) = (width.bits(), Word::Packed(Packed::Add, width.double()));
        let at = |packed| Word::Packed(packed, width);
        for ((half, which), (sign, letter)) in
            HALVES.into_iter().flat_map(|half| SIGNS.map(|sign| (half, sign)))
        {
            let (how, suffix) = (Widening { half, sign }, format!("{which}.{letter}{bits}"));
            for (product, kind) in [(Packed::WideMul(how), ""), (Packed::WideScale(how), ":scale")] {
                self.add(add.of([C, at(product).of([A, B])]), &format!("vmadw.{suffix}{kind}"), [A, B, C]);
                self.plain(at(product), 2, &format!("vmulw.{suffix}{kind}"));
            }
            self.plain(at(Packed::Widen(how)), 1, &format!("vwiden.{suffix}"));
            self.plain(at(Packed::WideAdd(how)), 2, &format!("vaddw.{suffix}"));
            self.plain(at(Packed::WideSub(how)), 2, &format!("vsubw.{suffix}"));
            self.plain(at(Packed::AddNarrow(how)), 2, &format!("vaddx.{suffix}"));
            self.plain(at(Packed::SubNarrow(how)), 2, &format!("vsubx.{suffix}"));
        }
        for (from, to, [wide, narrow]) in
            [(SIGNED, SIGNED, ['i', 'i']), (SIGNED, UNSIGNED, ['i', 'u']), (UNSIGNED, UNSIGNED, ['u', 'u'])]
        {
            self.plain(
                at(Packed::Saturate { from, to }),
                2,
                &format!("vnarrow.{wide}{}.{narrow}{bits}", 2 * bits),
            );
        }
    }

    fn lane_combinations(&mut self, width: Width) {
        use Packed::*;
        let (at, name) =
            (|packed| Word::Packed(packed, width), |name: &str| format!("{name}.{}", width.bits()));
        let inverted = |term| at(Xor).of([term, Int(-1)]);
        self.add(at(Add).of([C, at(Mul).of([A, B])]), &name("vmad"), [A, B, C]);
        for (packed, mnemonic) in [(Add, "vadd"), (Sub, "vsub")] {
            let pattern = at(packed).of([A, at(Select).of([C, B, Int(0)])]);
            self.rules.push(self.rule(pattern, &name(mnemonic), [A, B]).guarded());
        }
        self.add(at(Mul).of([A, Int(width.repeated(2))]), &name("vadd"), [A, A]);
        self.add(at(And).of([A, inverted(B)]), &name("vandn"), [A, B]);
        self.add(at(Or).of([A, inverted(B)]), &name("vorn"), [A, B]);
        self.add(inverted(A), &name("vnot"), [A]);
        for (sign, letter) in SIGNS {
            for (relation, direct, opposite) in RELATIONS {
                let is_ordered = matches!(relation, Relation::Lt | Relation::Le);
                let suffix = format!(
                    "{}{}",
                    if is_ordered { letter.to_string() } else { String::new() },
                    width.bits()
                );
                self.plain(at(Compare(relation, sign)), 2, &format!("v{direct}.{suffix}"));
                self.add(
                    not(at(Compare(relation, sign)).of([A, B])),
                    &format!("v{opposite}.{suffix}"),
                    [A, B],
                );
            }
        }
    }

    fn lane_operations(&mut self, width: Width) {
        use Packed::*;
        let (at, bits) = (|packed| Word::Packed(packed, width), width.bits());
        let by_operands: [&[(Packed, &str)]; 4] = [
            &[(Index, "vindex")],
            &[(Abs, "vabs"), (Splat, "vsplat")],
            &[
                (Add, "vadd"),
                (Sub, "vsub"),
                (Mul, "vmul"),
                (And, "vand"),
                (Or, "vor"),
                (Xor, "vxor"),
                (Shl, "vshl"),
                (Even, "veven"),
                (Odd, "vodd"),
                (Zip(Half::Low), "vzip.lo"),
                (Zip(Half::High), "vzip.hi"),
                (Duplicate, "vdup"),
                (Compress, "vcompress"),
                (Expand, "vexpand"),
            ],
            &[(Select, "vsel"), (Slide, "vslide"), (Permute, "vshuffle")],
        ];
        for (operands, operations) in by_operands.into_iter().enumerate() {
            for &(packed, name) in operations {
                self.plain(at(packed), operands, &format!("{name}.{bits}"));
            }
        }
        for (sign, letter) in SIGNS {
            for (packed, name) in
                [(MulHigh(sign), "vmulh"), (Min(sign), "vmin"), (Max(sign), "vmax"), (Shr(sign), "vshr")]
            {
                self.plain(at(packed), 2, &format!("{name}.{letter}{bits}"));
            }
        }
        self.plain(at(MaskCount), 1, &format!("mcount.{}", self.isa.vector_bytes / width.bytes()));
        self.plain(at(Div), 2, &format!("vdiv.u{bits}"));
        self.rules
            .push(self.rule(at(Overwrite).of([C, B, A]), &format!("vmov.{bits}:guarded"), [B]).guarded());
    }

    fn floats_and_masks(&mut self) {
        for (elem, name) in FLOATS {
            self.plain(Word::Float(elem), elem.arity(), &format!("v{name}.f32"));
        }
        for (relation, name, _) in RELATIONS {
            self.plain(Word::Compare(relation, Compared::Float), 2, &format!("v{name}.f32"));
        }
        self.conversions("v", ".32");
        self.plain(Word::Packed(Packed::Move, Width::W32), 1, "vmov.32");
        self.add(Word::FlagAnd.of([A, not(B)]), "mandn", [A, B]);
        self.add(Word::FlagOr.of([A, not(B)]), "morn", [A, B]);
        for (word, name) in [(Word::FlagAnd, "mand"), (Word::FlagOr, "mor"), (Word::FlagXor, "mxor")] {
            self.plain(word, 2, name);
        }
        self.plain(Word::FlagNot, 1, "mnot");
        self.plain(Word::Packed(Packed::MaskFill, Width::W8), 1, "mmov");
        for (width, lanes) in [(Width::W16, 32), (Width::W32, 16)] {
            self.plain(Word::Packed(Packed::MaskPart, width), 2, &format!("mextract.{lanes}"));
            self.plain(Word::Packed(Packed::MaskJoin, width), 2, &format!("mconcat.{lanes}"));
        }
    }
}

/// Which of the five loads, from `u8` to `32`, extends this type.
fn extending(storage: Storage) -> usize {
    match storage {
        Storage::Bool | Storage::U8 => 0,
        Storage::I8 => 1,
        Storage::U16 => 2,
        Storage::I16 => 3,
        _ => 4,
    }
}

impl Instructions for Isa {
    fn rules(&self) -> Vec<Rule> {
        let mut rules = Rules { isa: self, rules: Vec::new(), unit: Unit::Scalar };
        rules.scalar_combinations();
        rules.scalar_operations();
        rules.out_of_vectors();
        rules.unit = Unit::Vector;
        rules.widening(Width::W8);
        rules.widening(Width::W16);
        for width in Width::ALL {
            rules.lane_combinations(width);
            rules.lane_operations(width);
        }
        rules.floats_and_masks();
        rules.rules
    }

    fn transfer(&self, op: Op) -> &'static str {
        match op {
            Op::Load(access) => ["ld.u8", "ld.i8", "ld.u16", "ld.i16", "ld.32"][extending(access.storage)],
            Op::Store(access) => ["st.8", "st.16", "st.32"][Width::of(access.storage) as usize],
            Op::AddressOf(_) => "add:address",
            Op::Await(_) => "dma.wait",
            Op::Keep(_) => "nop:keep",
            _ => unreachable!("packing leaves no `{op}`"),
        }
    }

    fn instruction(&self, mnemonic: &'static str, _: Unit) -> Opcode {
        self.opcode(mnemonic)
    }

    fn word_file(&self, unit: Unit) -> File {
        if unit == Unit::Vector { VECTORS } else { SCALARS }
    }

    fn vector_flag_file(&self) -> File {
        MASKS
    }

    fn lane_index(&self, _: Axis) -> Operand {
        unreachable!("the DSP's lanes have no axes")
    }

    fn packing(&self) -> Option<&dyn Packing> {
        Some(self)
    }
}

impl Packing for Isa {
    fn abilities(&self) -> Abilities {
        Abilities {
            register_bytes: self.vector_bytes,
            looks_up_bytes: false,
            has_mask_registers: true,
            widens_in_arithmetic: true,
            has_flexible_accesses: false,
            is_orthogonal: true,
            prefers_saturation: false,
            multiplies_pairs: false,
            has_distance: false,
            table_registers: 4,
            overlapped_registers: 0,
        }
    }

    fn access(&self, op: Op, addressing: AccessPattern) -> Opcode {
        let (Op::Load(access) | Op::Store(access)) = op else { unreachable!("`{op}` is no access") };
        let width = Width::of(access.storage);
        let (bits, modulo) =
            (width.bits(), if access.stride > 1 { format!(".mod{}", access.stride) } else { String::new() });
        self.opcode(&match (op, addressing) {
            (Op::Load(_), AccessPattern::Indexed) => {
                format!("vgather.{}", ["u8", "i8", "u16", "i16", "32"][extending(access.storage)])
            }
            (Op::Load(_), _) => format!("vld{modulo}.{bits}"),
            (_, AccessPattern::Indexed) => format!("vscatter.{bits}"),
            (_, AccessPattern::Lanes(lanes)) => {
                let part =
                    ["", ".half", ".quarter"][(self.vector_bytes / (lanes * width.bytes())).ilog2() as usize];
                format!("vst{modulo}{part}.{bits}")
            }
        })
    }

    fn start(&self, from: Unit, to: Unit) -> Opcode {
        self.opcode(match (from, to) {
            (_, Unit::Vector) => "dma.get.v",
            (_, Unit::Scalar) => "dma.get.s",
            (Unit::Vector, _) => "dma.put.v",
            _ => "dma.put.s",
        })
    }
}
