//! Turns a kernel's operations into x86-64, with AVX-512 or AVX2.
//!
//! The code is a function of the System V convention: `rdi` points to the rows' pointers, `rsi` to the constants,
//! `rdx` to the spilled values and `r8` to the flag that stops it, and `rcx` counts the vectors.

mod assembler;
mod delay;
mod features;
mod floats;
mod gather;
mod integers;
mod interleave;
mod listing;
mod memory;
mod pointers;

use iced_x86::{Code as Form, Mnemonic, Register};
use lir::{Sign, Width, Word};
use machine::host::Isa;
use routines::processor;
use rustc_hash::FxHashMap;

use self::assembler::{AsmLine, AsmOperand, Assembler, vector};
use self::features::{Features, missing_feature};
use self::pointers::Pointers;
use super::code::{Op, RowCode, RowSource, RowStep};
use super::isa::{Instruction, SCALAR_REGISTERS, takes_memory};
use super::logic::OPERANDS;
use super::native::{AllocatedKernel, Encoder, MachineCode};
use super::{Channel, RowOperand, RowPart, VectorUnit};

/// The allocator's scalar registers, which a function must preserve.
const SCALARS: [Register; SCALAR_REGISTERS] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

pub struct X86;

impl Encoder for X86 {
    fn lack(&self, isa: Isa) -> Option<String> {
        missing_feature(isa).map(|feature| format!("this processor has no {feature}"))
    }

    fn encode(&self, &AllocatedKernel { code, operands, rows, unit, task }: &AllocatedKernel) -> MachineCode {
        let mut emitter = Emitter::new(unit, code);
        let mut versions = Vec::new();
        let fills_lines = |operand: &RowOperand| {
            let Channel { storage, channels, .. } = operand.layout;
            let width = Width::of(storage);
            storage.bytes() <= 4
                && if channels == 1 {
                    emitter.used_bytes(width) >= 32
                } else {
                    emitter.permutes(width, channels)
                }
        };
        // With several rows, ordinary stores overflow the last-level cache that many times sooner.
        let streams = processor::gains_by_streaming(task.written_bytes * rows as u64)
            && operands.iter().filter(|operand| operand.is_written).all(fills_lines);
        for part in
            [RowPart::End, RowPart::Middle, RowPart::AlignedMiddle].into_iter().take(2 + usize::from(streams))
        {
            (emitter.asm.lines, emitter.asm.origin) = Default::default();
            emitter.streams = part == RowPart::AlignedMiddle;
            if part != RowPart::End {
                emitter.plan_delays(code, operands, rows, unit.registers);
            }
            emitter.pointers = Pointers::new(code, emitter.free_registers(code));
            emitter.pointers.fetch_ahead(operands, rows, code.lanes, part);
            emitter.function(code);
            versions.push(emitter.asm.encode());
        }
        let Assembler { lines, constants, register_bytes, .. } = emitter.asm;
        let listed = constants.clone();
        MachineCode {
            constants,
            versions,
            listing: Box::new(move || listing::of(&lines, &listed, register_bytes)),
        }
    }
}

#[allow(unsafe_code)]
pub fn fence() {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { std::arch::x86_64::_mm_sfence() }
}

struct Emitter {
    asm: Assembler,
    lanes: usize,
    permutes_bytes: bool,
    /// Temporaries for the steps of one instruction. A destination may also be a source, so it is written last.
    temporaries: [AsmOperand; 3],
    pointers: Pointers,
    /// Whether its stores bypass the caches.
    streams: bool,
    delayed: Vec<delay::Delayed>,
    joined: FxHashMap<usize, interleave::Joined>,
    gathers: FxHashMap<usize, gather::Gathered>,
}

impl Emitter {
    fn new(unit: &VectorUnit, code: &RowCode) -> Self {
        let bytes = unit.register_bytes as usize;
        let temporaries = [0, 1, 2].map(|number| vector(unit.registers + number, bytes));
        Self {
            gathers: gather::plan(code),
            asm: Assembler::new(bytes, Features::detect(unit.isa)),
            lanes: code.lanes,
            permutes_bytes: unit.permutes_bytes,
            temporaries,
            pointers: Pointers::default(),
            streams: false,
            delayed: Vec::new(),
            joined: interleave::plan(code),
        }
    }

    /// The general registers that neither the allocator nor the call needs.
    fn free_registers(&self, code: &RowCode) -> Vec<Register> {
        let mut free = if self.gathers.is_empty() { gather::OFFSETS.to_vec() } else { Vec::new() };
        free.extend(code.prefetching.is_none().then_some(pointers::CURSOR));
        free.extend(code.labels.is_empty().then_some(Register::R8));
        free.extend(self.delayed.is_empty().then_some(delay::BEHIND));
        let waits_in_memory = self.delayed.iter().any(|delayed| matches!(delayed.held, AsmOperand::Mem(..)));
        let spills = code.ops().any(|op| op.instruction.is_access() && op.place.pointer.is_none());
        free.extend(
            (!spills && !waits_in_memory && self.joined.is_empty() && self.gathers.is_empty())
                .then_some(Register::RDX),
        );
        free.extend(&SCALARS[code.first_unused(true)..]);
        free
    }

    fn function(&mut self, code: &RowCode) {
        use AsmOperand::{Byte, Label, Mem, Reg};
        let (row, exit) = (code.labels.len(), code.labels.len() + 1);
        let saved = SCALARS.into_iter().enumerate();
        let saved = saved
            .filter(|&(number, register)| number < code.first_unused(true) || self.pointers.uses(register));
        let saved: Vec<Register> = saved.map(|(_, register)| register).collect();
        saved.iter().for_each(|&register| self.asm.exact(Form::Push_r64, &[Reg(register)]));
        self.load_pinned_pointers(code);
        let mut prefetches = code.prefetches().peekable();
        for (position, step) in code.steps.iter().enumerate() {
            prefetches
                .next_if_eq(&position)
                .and(code.prefetching)
                .into_iter()
                .for_each(|it| self.prefetch(it + 1));
            match *step {
                RowStep::Do(ref op) => {
                    self.asm.origin = Some(op.origin);
                    if !self.delay(position, op) && !self.join(position, op) {
                        self.instruction(position, op);
                    }
                }
                RowStep::Label(label) => self.label(label),
                RowStep::Jump { label, test } => {
                    if code.labels[label] < position {
                        self.asm.exact(Form::Cmp_rm8_imm8, &[Mem(Register::R8, Register::None, 0), Byte(0)]);
                        self.asm.exact(Form::Jne_rel32_64, &[Label(exit)]);
                    }
                    let jump = test.map_or(Form::Jmp_rel32_64, |(tested, on_zero)| {
                        self.asm.exact(Form::Test_rm32_r32, &[scalar(tested); 2]);
                        if on_zero { Form::Je_rel32_64 } else { Form::Jne_rel32_64 }
                    });
                    self.asm.exact(jump, &[Label(label)]);
                }
                RowStep::BeginRow => self.label(row),
                RowStep::EndRow => {
                    self.asm.exact(Form::Dec_rm64, &[Reg(Register::RCX)]);
                    self.asm.exact(Form::Jne_rel32_64, &[Label(row)]);
                }
            }
        }
        self.store_last_results();
        self.label(exit);
        saved.iter().rev().for_each(|&register| self.asm.exact(Form::Pop_r64, &[Reg(register)]));
        self.asm.exact(Form::VEX_Vzeroupper, &[]);
        self.asm.exact(Form::Retnq, &[]);
    }

    fn label(&mut self, label: usize) {
        self.pointers.forget_rotating();
        self.asm.lines.push(AsmLine::Label(label));
    }

    fn instruction(&mut self, position: usize, op: &Op) {
        let dest = self.vector(op.dest);
        let [a, b, c] = op.sources.map(|source| match source {
            RowSource::Register(number) => self.vector(number),
            RowSource::Word(word) => AsmOperand::Word(word),
        });
        let b = match (op.instruction, b) {
            (Instruction::Lanes(word), AsmOperand::Word(constant)) if takes_memory(word) => {
                self.asm.words(constant as u32)
            }
            _ => b,
        };
        match op.instruction {
            Instruction::Lanes(Word::Packed(packed, width)) => self.integers(packed, width, dest, [a, b, c]),
            Instruction::Lanes(word) => self.floats(word, dest, a, b),
            Instruction::AndNot => self.asm.op(Mnemonic::Vpandn, &[dest, a, b]),
            Instruction::Logic(table) => self.logic(table, dest, [a, b, c]),
            Instruction::Copy => self.copy(dest, a),
            Instruction::Gather(storage) => {
                self.gather(position, op, Sign::extending(ir::Range::of(storage)), Width::of(storage))
            }
            Instruction::AnyLane(width) => self.any_lane(scalar(op.dest), a.sized(self.used_bytes(width))),
            Instruction::ScalarCopy | Instruction::ScalarAdd => self.scalar_arithmetic(op),
            _ => self.access(op, dest, a),
        }
    }

    fn scalar_arithmetic(&mut self, op: &Op) {
        let dest = scalar(op.dest);
        match op.sources {
            [RowSource::Word(word), ..] => {
                self.asm.exact(Form::Mov_r32_imm32, &[dest, AsmOperand::Word(word)])
            }
            [RowSource::Register(base), RowSource::Word(step), _] => {
                self.asm.exact(
                    Form::Lea_r32_m,
                    &[dest, AsmOperand::Mem(SCALARS[base as usize], Register::None, step)],
                );
            }
            _ => unreachable!("only constants are added to scalars"),
        }
    }

    fn any_lane(&mut self, dest: AsmOperand, mask: AsmOperand) {
        if !self.asm.is_avx512() {
            return self.asm.op(Mnemonic::Vpmovmskb, &[dest, mask]);
        }
        self.asm.op(Mnemonic::Vptestmd, &[MASK, mask, mask]);
        self.asm.op(Mnemonic::Kmovw, &[dest, MASK]);
    }

    fn vector(&self, number: u8) -> AsmOperand {
        vector(number.into(), self.asm.register_bytes)
    }

    fn copy(&mut self, dest: AsmOperand, source: AsmOperand) {
        match source {
            AsmOperand::Word(0) => self.asm.op(Mnemonic::Vpxor, &[dest.sized(16); 3]),
            AsmOperand::Word(word) => {
                let constant = self.asm.words(word as u32);
                self.copy(dest, constant);
            }
            _ if source == dest => {}
            _ => self.asm.op(Mnemonic::Vmovdqu, &[dest, source]),
        }
    }

    /// Emits an instruction whose last operand is one word, repeated.
    fn with_words(&mut self, mnemonic: Mnemonic, dest: AsmOperand, source: AsmOperand, word: u32) {
        let constant = self.asm.words(word);
        self.asm.op(mnemonic, &[dest, source, constant]);
    }

    /// The upper half of `source`, in the lower half of `dest`.
    fn upper_half(&mut self, dest: AsmOperand, source: AsmOperand) -> AsmOperand {
        let half = dest.sized(self.asm.register_bytes / 2);
        let extract = if self.asm.is_avx512() { Mnemonic::Vextracti64x4 } else { Mnemonic::Vextracti128 };
        self.asm.op(extract, &[half, source, AsmOperand::Byte(1)]);
        half
    }

    fn select(&mut self, dest: AsmOperand, mask: AsmOperand, a: AsmOperand, b: AsmOperand) {
        if !self.asm.is_avx512() {
            return self.asm.op(Mnemonic::Vpblendvb, &[dest, b, a, mask]);
        }
        let [holds, then, otherwise] = OPERANDS;
        self.logic(holds & then | !holds & otherwise, dest, [mask, a, b]);
    }

    /// The instruction overwrites its first operand, so an operand that is also the destination is moved to the front.
    fn logic(&mut self, table: u8, dest: AsmOperand, mut operands: [AsmOperand; 3]) {
        let (first, mut columns) =
            (operands.iter().position(|&operand| operand == dest).unwrap_or(0), OPERANDS);
        operands.swap(0, first);
        columns.swap(0, first);
        let row = |bit: u8| columns.iter().fold(0, |row, column| row << 1 | column >> bit & 1);
        let table = (0..8).fold(0, |moved, bit| moved | (table >> row(bit) & 1) << bit);
        self.copy(dest, operands[0]);
        self.asm.op(Mnemonic::Vpternlogd, &[dest, operands[1], operands[2], AsmOperand::Byte(table)]);
    }
}

/// Holds the result of a comparison, with AVX-512, until it is a vector.
const MASK: AsmOperand = AsmOperand::Reg(Register::K1);

/// The low word of one of the allocator's scalar registers.
fn scalar(number: u8) -> AsmOperand {
    AsmOperand::Reg(Register::EAX + (SCALARS[number as usize] as u32 - Register::RAX as u32))
}
