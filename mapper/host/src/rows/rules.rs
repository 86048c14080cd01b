//! The host's selection rules.

use codegen::mir::{File, Opcode, Operand, Unit};
use codegen::select::Term::{Int, OfConstant};
use codegen::select::{A, AccessPattern, Apply, B, C, Instructions, K, Packing, Rule, Term, not};
use ir::Axis;
use lir::packing::Abilities;
use lir::{Op, Packed, Relation, Sign, Width, Word};
use machine::host::Isa;

use super::fused;
use super::isa::{Instruction, SCALARS, VECTORS, VectorUnit};
use super::logic::{self, Formula};

/// If each lane of a constant is a power of two, the equivalent shift counts.
fn log2<const WIDTH: usize>(factor: i32) -> Option<i32> {
    let width = Width::ALL[WIDTH];
    let lane = factor.cast_unsigned() >> (32 - width.bits());
    lane.is_power_of_two().then(|| width.repeated(lane.ilog2() as i32))
}

impl Instructions for VectorUnit {
    fn rules(&self) -> Vec<Rule> {
        use Packed::*;
        let mut rules = Vec::new();
        let mut rule = |pattern: Term, instruction, sources: &[Term]| {
            rules.push(Rule::new(pattern, self.name(instruction), sources));
        };
        let choice = Word::FlagXor.of([C, Word::FlagAnd.of([A, Word::FlagXor.of([B, C])])]);
        rule(choice, Instruction::Lanes(Word::Packed(Select, Width::W32)), &[A, B, C]);
        for Formula { pattern, table } in logic::triples().filter(|_| self.isa == Isa::Avx512) {
            rule(pattern, Instruction::Logic(table), &[A, B, C]);
        }
        for (pattern, (fused, width), sources) in
            if self.isa == Isa::Neon { fused::rules() } else { Vec::new() }
        {
            rule(pattern, Instruction::Fused(fused, width), &sources);
        }
        let lanes = |packed, width| Instruction::Lanes(Word::Packed(packed, width));
        let [and, or, xor] = [And, Or, Xor].map(|logic| lanes(logic, Width::W32));
        for (width, log2) in Width::ALL.into_iter().zip([log2::<0>, log2::<1>, log2::<2>]) {
            let at = |packed| Word::Packed(packed, width);
            rule(at(Mul).of([A, Int(width.repeated(2))]), lanes(Add, width), &[A, A]);
            rule(at(Mul).of([A, K]), lanes(Shl, width), &[A, OfConstant(log2)]);
            rule(at(Select).of([A, Int(-1), Int(0)]), Instruction::Copy, &[A]);
            rule(at(Select).of([A, B, Int(0)]), and, &[A, B]);
            rule(at(Select).of([A, Int(0), B]), Instruction::AndNot, &[A, B]);
            rule(at(Select).of([A, Int(-1), B]), or, &[A, B]);
            rule(at(And).of([B, at(Xor).of([A, Int(-1)])]), Instruction::AndNot, &[A, B]);
            if width > Width::W8 {
                let (is_negative, sign) =
                    (Compare(Relation::Lt, Sign::Signed), width.repeated(width.bits() as i32 - 1));
                rule(at(is_negative).of([A, Int(0)]), lanes(Shr(Sign::Signed), width), &[A, Int(sign)]);
            }
            // A mask is -1 where it is true.
            let count = || at(Select).of([B, Int(width.repeated(1)), Int(0)]);
            rule(at(Add).of([A, count()]), lanes(Sub, width), &[A, B]);
            for sign in Sign::BOTH {
                let [eq, ne, lt, le] = [Relation::Eq, Relation::Ne, Relation::Lt, Relation::Le]
                    .map(|relation| Compare(relation, sign));
                for (comparison, opposite) in [(eq, ne), (ne, eq), (lt, le), (le, lt)] {
                    rule(not(at(comparison).of([A, B])), lanes(opposite, width), &[B, A]);
                }
            }
            for (logic, instruction) in [(And, and), (Or, or), (Xor, xor)] {
                rule(at(logic).of([A, B]), instruction, &[A, B]);
            }
            rule(at(MaskBits).of([A]), Instruction::AnyLane(width), &[A]);
        }
        rule(Word::FlagAnd.of([B, not(A)]), Instruction::AndNot, &[A, B]);
        for (logic, instruction) in [(Word::FlagAnd, and), (Word::FlagOr, or), (Word::FlagXor, xor)] {
            rule(logic.of([A, B]), instruction, &[A, B]);
        }
        rule(not(A), xor, &[A, Int(-1)]);
        rule(Word::Packed(Move, Width::W32).of([A]), Instruction::Copy, &[A]);
        rule(Word::Packed(MaskFill, Width::W8).of([A]), Instruction::Copy, &[A]);
        for (word, count) in Instruction::words() {
            let operands = &[A, B, C][..count];
            rule(Term::Apply(word, operands.into()), Instruction::Lanes(word), operands);
        }
        // Only the test of a mask gives a scalar.
        let on_its_unit = |rule: Rule| {
            let is_test = matches!(rule.word(), Word::Packed(MaskBits, _));
            rule.only_on(if is_test { Unit::Scalar } else { Unit::Vector })
        };
        rules.into_iter().map(on_its_unit).collect()
    }

    fn transfer(&self, op: Op) -> &'static str {
        assert!(matches!(op, Op::Load(_)), "a kernel has no `{op}`");
        self.name(Instruction::ScalarLoad)
    }

    fn instruction(&self, mnemonic: &'static str, _: Unit) -> Opcode {
        self.by_name[mnemonic]
    }

    fn word_file(&self, unit: Unit) -> File {
        if unit == Unit::Vector { VECTORS } else { SCALARS }
    }

    fn vector_flag_file(&self) -> File {
        VECTORS
    }

    fn lane_index(&self, _: Axis) -> Operand {
        unreachable!("coordinates are loaded")
    }

    fn packing(&self) -> Option<&dyn Packing> {
        Some(self)
    }
}

impl Packing for VectorUnit {
    fn abilities(&self) -> Abilities {
        Abilities {
            register_bytes: self.register_bytes,
            looks_up_bytes: self.look_up().is_some(),
            has_mask_registers: false,
            widens_in_arithmetic: self.isa == Isa::Neon,
            has_flexible_accesses: true,
            is_orthogonal: false,
            prefers_saturation: self.is_x86(),
            multiplies_pairs: self.is_x86(),
            has_distance: self.isa == Isa::Neon,
            overlapped_registers: if self.isa == Isa::Portable { 0 } else { self.registers * 7 / 8 },
            table_registers: if self.isa == Isa::Avx512 { 4 } else { 0 },
        }
    }

    fn access(&self, op: Op, addressing: AccessPattern) -> Opcode {
        let (Op::Load(access) | Op::Store(access)) = op else { unreachable!("`{op}` is no access") };
        let width = Width::of(access.storage);
        let storage = width.storage(Sign::extending(ir::Range::of(access.storage)));
        self.opcode(match (op, addressing) {
            (Op::Store(_), _) => Instruction::Store(width),
            (_, AccessPattern::Indexed) => Instruction::Gather(storage),
            _ if access.stride == 0 => Instruction::Broadcast(width),
            (_, AccessPattern::Lanes(0)) => Instruction::Load(width),
            (_, AccessPattern::Lanes(lanes)) => {
                Instruction::LoadWidened(storage, Width::of_bits(8 * self.register_bytes / lanes))
            }
        })
    }

    fn look_up(&self) -> Option<Opcode> {
        (!self.permutes_bytes).then(|| self.opcode(Instruction::LookUp))
    }

    fn start(&self, _: Unit, _: Unit) -> Opcode {
        unreachable!("the host has no transfers")
    }
}
