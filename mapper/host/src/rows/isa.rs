//! The host's vector unit, as tables and hooks for the shared back end.
//!
//! All paths share these instructions, and differ in their registers and in which rules select them. An
//! instruction becomes a few of the processor's, or one routine of the portable path.

use std::sync::LazyLock;

use codegen::mir::{File, Op, Opcode, Operand, Reg, Unit};
use codegen::target::{
    Arithmetic, Effect, FileInfo, Limit, OpcodeInfo, SlotInfo, Spill, SpillHome, Tables, TargetIsa,
};
use cranelift_entity::{EntityRef, PrimaryMap};
use ir::{Elem, Origin, Storage};
use lir::{Compared, Half, Packed, Relation, Sign, Widening, Width, Word};
use machine::host::Isa;
use routines::processor;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fused::{self, Fused};

pub const VECTORS: File = File::numbered(0);
pub const SCALARS: File = File::numbered(1);
pub const SCALAR_REGISTERS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// A comparison gives all ones or all zeros in each lane, which is what a selection takes.
    Lanes(Word),
    /// `!a & b`
    AndNot,
    /// Any function of three bits, by its truth table. The first source's bit is the highest of the index.
    Logic(u8),
    Fused(Fused, Width),
    /// Copies a register, or broadcasts a word into one.
    Copy,
    Load(Width),
    LoadWidened(Storage, Width),
    Broadcast(Width),
    /// Loads each 32-bit lane from its own byte offset.
    Gather(Storage),
    /// Looks each byte up in a table of bytes, whose length is the second source.
    LookUp,
    Store(Width),
    /// A scalar that is not zero if a mask holds in any lane.
    AnyLane(Width),
    ScalarCopy,
    ScalarAdd,
    ScalarLoad,
    ScalarStore,
    Jump,
    Repeat,
}

/// Each instruction and its name, by opcode.
static INSTRUCTIONS: LazyLock<Vec<(Instruction, String)>> =
    LazyLock::new(|| Instruction::all().into_iter().map(|each| (each, each.spelling())).collect());

impl Instruction {
    pub fn of(opcode: Opcode) -> Self {
        INSTRUCTIONS[opcode.index()].0
    }

    /// The packed operations that map directly to instructions, with their operand counts.
    pub fn words() -> Vec<(Word, usize)> {
        use Packed::*;
        let mut packed =
            vec![(And, Width::W32, 2), (Or, Width::W32, 2), (Xor, Width::W32, 2), (Div, Width::W32, 2)];
        let relations = [Relation::Eq, Relation::Ne, Relation::Lt, Relation::Le];
        for width in Width::ALL {
            let mut add = |operands, operations: &[Packed]| {
                packed.extend(operations.iter().map(|&operation| (operation, width, operands)));
            };
            add(1, &[Abs]);
            add(2, &[Add, Sub, Mul, Shl]);
            add(3, &[Select, Permute]);
            for sign in Sign::BOTH {
                add(2, &[Min(sign), Max(sign), Shr(sign)]);
                add(2, &relations.map(|relation| Compare(relation, sign)));
                if width > Width::W8 {
                    add(2, &[MulHigh(sign)]);
                }
                if width < Width::W32 {
                    add(1, &[Half::Low, Half::High].map(|half| Widen(Widening { half, sign })));
                }
            }
            if width < Width::W32 {
                let [signed, unsigned] = Sign::BOTH;
                let narrowings = [(signed, signed), (signed, unsigned), (unsigned, unsigned)];
                add(2, &narrowings.map(|(from, to)| Saturate { from, to }));
                add(2, &narrowings.map(|(from, to)| SaturateInterleaved { from, to }));
                add(2, &[Even, Odd, DotPairs]);
                for how in fused::widenings() {
                    add(2, &[WideAdd(how), WideSub(how), WideMul(how), AddNarrow(how), SubNarrow(how)]);
                }
            }
        }
        let floats = {
            use Elem::*;
            [Neg, Abs, Sqrt, Floor, Ceil, Round, Add, Sub, Mul, Div, Min, Max]
        };
        (packed.into_iter().map(|(packed, width, operands)| (Word::Packed(packed, width), operands)))
            .chain(floats.map(|elem| (Word::Float(elem), elem.arity())))
            .chain(relations.map(|relation| (Word::Compare(relation, Compared::Float), 2)))
            .chain(
                Sign::BOTH
                    .into_iter()
                    .flat_map(|sign| [(Word::ToFloat(sign), 1), (Word::FromFloat(sign), 1)]),
            )
            .chain([(Word::FromBoundedFloat, 1)])
            .collect()
    }

    fn all() -> Vec<Self> {
        use Instruction::*;
        let mut all =
            vec![AndNot, Copy, LookUp, ScalarCopy, ScalarAdd, ScalarLoad, ScalarStore, Jump, Repeat];
        all.extend(super::logic::triples().map(|triple| Logic(triple.table)).collect::<FxHashSet<_>>());
        all.extend(fused::instructions().map(|(fused, width)| Fused(fused, width)));
        all.extend(Self::words().into_iter().map(|(word, _)| Lanes(word)));
        for width in Width::ALL {
            all.extend([Load(width), Broadcast(width), Store(width), AnyLane(width)]);
            for storage in Sign::BOTH.map(|sign| width.storage(sign)) {
                all.push(Gather(storage));
                all.extend(
                    Width::ALL.into_iter().filter(|&to| to > width).map(|to| LoadWidened(storage, to)),
                );
            }
        }
        all
    }

    /// Such as `min.unsigned.w8`.
    pub fn spelling(self) -> String {
        let text = format!("{self:?}").to_lowercase();
        let is_telling = |word: &&str| !["", "lanes", "packed", "widening", "half", "sign"].contains(word);
        text.split(|c: char| !c.is_alphanumeric()).filter(is_telling).collect::<Vec<_>>().join(".")
    }

    pub fn gives_scalar(self) -> bool {
        matches!(self, Self::ScalarCopy | Self::ScalarAdd | Self::ScalarLoad | Self::AnyLane(_))
    }

    pub fn gives_vector(self) -> bool {
        !self.gives_scalar() && !matches!(self, Self::Store(_) | Self::ScalarStore)
    }

    pub fn is_access(self) -> bool {
        self.effect(0).bytes().is_some()
    }

    /// The cycles until a small Arm core, such as the Cortex-A55, has the result.
    fn latency(self) -> u32 {
        use Packed::*;
        match self {
            Self::Lanes(Word::Packed(Add | Sub | And | Or | Xor | Min(_) | Max(_) | Compare(..), _))
            | Self::Lanes(Word::Packed(Select | Shl | Shr(_), _))
            | Self::AndNot
            | Self::Copy => 2,
            Self::Lanes(Word::Packed(
                Widen(_) | WideAdd(_) | WideSub(_) | AddNarrow(_) | SubNarrow(_),
                _,
            )) => 3,
            _ if self.gives_vector() && !matches!(self, Self::Jump | Self::Repeat) => 4,
            _ => 1,
        }
    }

    fn effect(self, register_bytes: u32) -> Effect {
        match self {
            Self::Lanes(_) | Self::AndNot | Self::Logic(_) | Self::Fused(..) | Self::AnyLane(_) => {
                Effect::Compute
            }
            Self::Copy | Self::ScalarCopy => Effect::Copy,
            Self::Load(_) | Self::LoadWidened(..) | Self::Broadcast(_) => {
                Effect::Load { bytes: register_bytes }
            }
            Self::Gather(_) | Self::LookUp => Effect::Gather,
            Self::Store(_) => Effect::Store { bytes: register_bytes },
            Self::ScalarAdd => Effect::Add,
            Self::ScalarLoad => Effect::Load { bytes: 4 },
            Self::ScalarStore => Effect::Store { bytes: 4 },
            Self::Jump | Self::Repeat => Effect::Control,
        }
    }
}

/// Whether an operation is one instruction of x86, whose last operand may be in memory.
pub fn takes_memory(word: Word) -> bool {
    use Packed::*;
    matches!(
        word,
        Word::Packed(Add | Sub | And | Or | Xor | Min(_) | Max(_) | DotPairs, _)
            | Word::Packed(Mul | MulHigh(_), Width::W16)
            | Word::Packed(Mul, Width::W32)
            | Word::Float(Elem::Add | Elem::Sub | Elem::Mul | Elem::Div)
    )
}

/// Whether x86's own minimum or maximum with this constant follows M's rules. It gives the constant for a NaN or a tie.
fn is_plain_bound(elem: Elem, bound: Operand) -> bool {
    let bound = match bound {
        Operand::Float(bits) => f32::from_bits(bits),
        Operand::Int(word) => f32::from_bits(word.cast_unsigned()),
        _ => return false,
    };
    !bound.is_nan() && (bound != 0.0 || bound.is_sign_negative() == (elem == Elem::Min))
}

/// The vector unit of one path.
#[derive(Clone)]
pub struct VectorUnit {
    pub isa: Isa,
    pub register_bytes: u32,
    /// The registers that the allocator may use. The encoder reserves the others as temporaries.
    pub registers: u32,
    /// The most pixels of a row that one iteration computes.
    pub most_lanes: u32,
    pub permutes_bytes: bool,
    tables: Tables,
    opcodes: FxHashMap<Instruction, Opcode>,
    pub(super) by_name: FxHashMap<&'static str, Opcode>,
}

impl VectorUnit {
    pub fn new(isa: Isa) -> Self {
        let (register_bytes, registers) = match isa {
            Isa::Avx512 => (64, 29),
            Isa::Avx2 => (32, 13),
            Isa::Neon => (16, 28),
            Isa::Portable => (super::portable::REGISTER_BYTES as u32, super::portable::REGISTERS as u32),
        };
        let rows = || INSTRUCTIONS.iter().zip((0..).map(Opcode::new));
        let opcodes: FxHashMap<_, _> =
            rows().map(|((instruction, _), opcode)| (*instruction, opcode)).collect();
        let info = |(instruction, name): &'static (Instruction, String)| OpcodeInfo {
            mnemonic: name,
            slots: 1,
            latency: if isa == Isa::Neon { instruction.latency() } else { 1 },
            holds: None,
            effect: instruction.effect(register_bytes),
        };
        let limit = |size: u32| Limit::fixed(size.into(), "registers or bytes");
        let file = |prefix, registers, unit, bytes: u32| FileInfo {
            prefix,
            registers: limit(registers),
            unit,
            bits: 8 * bytes,
            spill: Spill::Memory { bytes },
        };
        let tables = Tables {
            slots: vec![SlotInfo { name: "core", count: 1 }],
            pools: Vec::new(),
            files: PrimaryMap::from_iter([
                file("v", registers, Unit::Vector, register_bytes),
                file("s", SCALAR_REGISTERS as u32, Unit::Scalar, 4),
            ]),
            opcodes: INSTRUCTIONS.iter().map(info).collect(),
            jump: opcodes[&Instruction::Jump],
            repeat: opcodes[&Instruction::Repeat],
            branch_penalty: 0,
            instruction_words: limit(u32::MAX),
            scalar_memory: limit(u32::MAX),
            vector_memory: limit(u32::MAX),
            external_memory: limit(0),
            dma: None,
        };
        let by_name = rows().map(|((_, name), opcode)| (name.as_str(), opcode)).collect();
        let permutes_bytes = isa == Isa::Avx512 && processor::permutes_bytes();
        // With registers as narrow as NEON's, a short loop would spend too much on its counting.
        let most_lanes = if isa == Isa::Neon { 4 * register_bytes } else { register_bytes };
        Self { isa, register_bytes, registers, most_lanes, permutes_bytes, tables, opcodes, by_name }
    }

    /// The same, with fewer registers for the allocator.
    pub(super) fn limited_to(&self, registers: u32) -> Self {
        let mut unit = self.clone();
        unit.tables.files[VECTORS].registers.size = registers.into();
        unit
    }

    pub(super) fn is_x86(&self) -> bool {
        matches!(self.isa, Isa::Avx512 | Isa::Avx2)
    }

    pub(super) fn opcode(&self, instruction: Instruction) -> Opcode {
        self.opcodes[&instruction]
    }

    pub(super) fn name(&self, instruction: Instruction) -> &'static str {
        self.tables.opcodes[self.opcode(instruction)].mnemonic
    }

    fn by_file(&self, file: File, vector: Instruction, scalar: Instruction) -> Opcode {
        self.opcode(if file == VECTORS { vector } else { scalar })
    }
}

impl TargetIsa for VectorUnit {
    fn tables(&self) -> &Tables {
        &self.tables
    }

    fn accepts(&self, op: &Op, _: &PrimaryMap<Reg, File>) -> bool {
        let in_registers = match Instruction::of(op.opcode) {
            Instruction::Copy | Instruction::ScalarCopy | Instruction::Repeat => 0,
            Instruction::ScalarAdd
            | Instruction::LookUp
            | Instruction::Lanes(Word::Packed(Packed::Shl | Packed::Shr(_), _)) => 1,
            Instruction::Lanes(Word::Float(elem @ (Elem::Min | Elem::Max)))
                if self.is_x86() && is_plain_bound(elem, op.sources[1]) =>
            {
                1
            }
            Instruction::Fused(fused, _) => fused.registers().unwrap_or(op.sources.len()),
            // With few registers, a constant is better read from memory each time.
            Instruction::Lanes(word) if self.isa == Isa::Avx2 && takes_memory(word) => 1,
            _ => op.sources.len(),
        };
        op.sources[..in_registers].iter().all(|source| source.reg().is_some())
    }

    fn tied_sources<'a>(&self, op: &'a Op) -> &'a [Operand] {
        match Instruction::of(op.opcode) {
            _ if self.isa != Isa::Neon => &[],
            Instruction::Lanes(Word::Packed(Packed::Select, _)) => &op.sources,
            Instruction::Lanes(Word::Packed(Packed::Saturate { .. }, _)) => &op.sources[..1],
            Instruction::Fused(fused, _) if fused.is_tied() => &op.sources[..1],
            _ => &[],
        }
    }

    fn copy(&self, dest: Reg, file: File, source: Operand, origin: Origin) -> Op {
        Op::new(self.by_file(file, Instruction::Copy, Instruction::ScalarCopy), &[dest], &[source], origin)
    }

    fn save(&self, home: SpillHome, source: Reg, file: File, origin: Origin) -> Op {
        let SpillHome::Memory(address) = home else { unreachable!("both files spill into memory") };
        let store = self.by_file(file, Instruction::Store(Width::W32), Instruction::ScalarStore);
        Op::new(store, &[], &[Operand::Reg(source)], origin).at(address)
    }

    fn restore(&self, dest: Reg, file: File, home: SpillHome, origin: Origin) -> Op {
        let SpillHome::Memory(address) = home else { unreachable!("both files spill into memory") };
        let load = self.by_file(file, Instruction::Load(Width::W32), Instruction::ScalarLoad);
        Op::new(load, &[dest], &[], origin).at(address)
    }

    fn arithmetic(&self, operation: Arithmetic) -> Opcode {
        assert_eq!(operation, Arithmetic::Add, "only pipelined loops need more");
        self.opcode(Instruction::ScalarAdd)
    }
}
