//! Turns a kernel's operations into x86-64, with AVX-512 or AVX2.
//!
//! The code is a function of the System V convention: `rdi` points to the rows' pointers, `rsi` to the constants,
//! `rdx` to the spilled values and `r8` to the flag that stops it, and `rcx` counts the vectors.

mod assembler;
mod delay;
mod floats;
mod integers;
mod memory;
mod pages;

use backend::lir::Word;
use iced_x86::{Code as Form, Formatter, IntelFormatter, Mnemonic, Register};
use ir::Origin;
use machine::host::Isa;

use self::assembler::{Arg, Assembler, Line, label_of, vector};
use self::pages::Pages;
pub use self::pages::fence;
use super::code::{Code, Op, Source, Step};
use super::isa::{Instruction, SCALAR_REGISTERS};
use super::{Operand, Part, Task, VectorUnit};
use crate::Error;

/// The allocator's scalar registers, which a function must preserve.
const SCALARS: [Register; SCALAR_REGISTERS] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

const TRAP: u8 = 0xCC;

/// From how many bytes on a kernel's stores bypass the caches: where it works on one row at a time, and on several.
/// One row's ordinary stores are the faster as long as the last cache holds them.
const STREAMED_BYTES: [u64; 2] = [24 << 20, 6 << 20];

pub fn missing_feature(isa: Isa) -> Option<&'static str> {
    macro_rules! features {
        ($($name:tt)*) => { [$(($name, is_x86_feature_detected!($name))),*] };
    }
    let features = features!("avx2" "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vbmi");
    let needed = if isa == Isa::Avx512 { features.len() } else { 1 };
    features.into_iter().take(needed).find(|(_, is_present)| !is_present).map(|(name, _)| name)
}

/// A kernel's code, in a version for each [`Part`] of a row that has its own.
pub struct Native {
    pages: Pages,
    /// Where each version starts, in the order of the parts.
    entries: Vec<usize>,
    /// Those of the last version, which does most of the work.
    lines: Vec<Line>,
    constants: Vec<u8>,
    register_bytes: usize,
}

impl Native {
    pub fn new(
        code: &Code,
        operands: &[Operand],
        rows: usize,
        unit: &VectorUnit,
        task: &Task,
    ) -> Result<Self, Error> {
        let mut emitter = Emitter::new(unit, code.lanes);
        let (mut bytes, mut entries) = (Vec::new(), Vec::new());
        let fills_lines = |operand: &Operand| {
            let bytes = operand.layout.pixel_bytes();
            operand.layout.channels == 1 && bytes <= 4 && code.lanes * bytes >= 32
        };
        let streams = task.written_bytes
            >= std::env::var("NT").map_or(STREAMED_BYTES[usize::from(rows > 1)], |v| v.parse().unwrap())
            && operands.iter().filter(|operand| operand.is_written).all(fills_lines);
        for part in [Part::End, Part::Middle, Part::AlignedMiddle].into_iter().take(2 + usize::from(streams))
        {
            emitter.asm.lines.clear();
            emitter.memory =
                memory::State::new(operands, rows, task.facts.module.size[0] as usize, code.lanes, part);
            if part != Part::End {
                emitter.plan_delays(code, operands, rows, unit.registers);
            }
            emitter.function(code);
            bytes.resize(bytes.len().next_multiple_of(64), TRAP);
            entries.push(bytes.len());
            bytes.extend(emitter.asm.encode());
        }
        let Assembler { lines, constants, register_bytes, .. } = emitter.asm;
        Ok(Self { pages: Pages::new(&constants, &bytes)?, entries, lines, constants, register_bytes })
    }

    /// The pages, and where in their code a call starts.
    pub fn version(&self, part: Part) -> (&Pages, usize) {
        (&self.pages, self.entries[(part as usize).min(self.entries.len() - 1)])
    }

    pub fn listing(&self) -> Vec<(Option<Origin>, String)> {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_space_after_operand_separator(true);
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        let line = |line: &Line| match line {
            Line::Label(label) => (None, format!(".L{label}:")),
            Line::Instruction(instruction, origin) => {
                let mut text = String::new();
                match label_of(instruction) {
                    Some(label) => {
                        formatter.format_mnemonic(instruction, &mut text);
                        text += &format!(" .L{label}");
                    }
                    None => formatter.format(instruction, &mut text),
                }
                (*origin, text)
            }
        };
        let constant = |(position, bytes): (usize, &[u8])| {
            let words: Vec<_> =
                bytes.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_le_bytes(word))).collect();
            let shown = if words.iter().all(|word| *word == words[0]) {
                format!("each word {}", words[0])
            } else {
                words.join(" ")
            };
            (None, format!("; [rsi+{:#x}] holds {shown}", position * bytes.len()))
        };
        self.lines
            .iter()
            .map(line)
            .chain(self.constants.chunks(self.register_bytes).enumerate().map(constant))
            .collect()
    }
}

struct Emitter {
    asm: Assembler,
    lanes: usize,
    /// The registers that hold the steps of one instruction. A destination may be a source, so it is written last.
    temporaries: [Arg; 3],
    memory: memory::State,
    delayed: Vec<delay::Delayed>,
}

impl Emitter {
    fn new(unit: &VectorUnit, lanes: usize) -> Self {
        let bytes = unit.register_bytes as usize;
        let temporaries = [0, 1, 2].map(|number| vector(unit.registers + number, bytes));
        Self {
            asm: Assembler::new(bytes),
            lanes,
            temporaries,
            memory: memory::State::default(),
            delayed: Vec::new(),
        }
    }

    fn function(&mut self, code: &Code) {
        use Arg::{Byte, Label, Mem, Reg};
        let (row, exit) = (code.labels.len(), code.labels.len() + 1);
        let written = |step: &Step| match *step {
            Step::Do(Op {
                instruction:
                    Instruction::ScalarCopy
                    | Instruction::ScalarAdd
                    | Instruction::ScalarLoad
                    | Instruction::AnyLane(_),
                dest,
                ..
            }) => usize::from(dest) + 1,
            _ => 0,
        };
        let saved = &SCALARS[..code.steps.iter().map(written).max().unwrap_or(0)];
        saved.iter().for_each(|&register| self.asm.exact(Form::Push_r64, &[Reg(register)]));
        for (position, step) in code.steps.iter().enumerate() {
            match *step {
                Step::Do(ref op) => {
                    self.asm.origin = Some(op.origin);
                    if !self.delay(position, op) {
                        self.instruction(op);
                    }
                }
                Step::Label(label) => self.label(label),
                Step::Jump { label, test } => {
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
                Step::BeginRow => self.label(row),
                Step::EndRow => {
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
        self.memory.forget_pointers();
        self.asm.lines.push(Line::Label(label));
    }

    fn instruction(&mut self, op: &Op) {
        let dest = self.vector(op.dest);
        let [a, b, c] = op.sources.map(|source| match source {
            Source::Register(number) => self.vector(number),
            Source::Word(word) => Arg::Word(word),
        });
        match op.instruction {
            Instruction::Lanes(Word::Packed(packed, width)) => self.integers(packed, width, dest, [a, b, c]),
            Instruction::Lanes(word) => self.floats(word, dest, a, b),
            Instruction::AndNot => self.asm.op(Mnemonic::Vpandn, &[dest, a, b]),
            Instruction::Copy => self.copy(dest, a),
            Instruction::AnyLane(width) => self.any_lane(scalar(op.dest), a.sized(self.used_bytes(width))),
            Instruction::ScalarCopy | Instruction::ScalarAdd => self.scalar_arithmetic(op),
            _ => self.access(op, dest, a),
        }
    }

    fn scalar_arithmetic(&mut self, op: &Op) {
        let dest = scalar(op.dest);
        match op.sources {
            [Source::Word(word), ..] => self.asm.exact(Form::Mov_r32_imm32, &[dest, Arg::Word(word)]),
            [Source::Register(base), Source::Word(step), _] => {
                self.asm
                    .exact(Form::Lea_r32_m, &[dest, Arg::Mem(SCALARS[base as usize], Register::None, step)]);
            }
            _ => unreachable!("only constants are added to scalars"),
        }
    }

    fn any_lane(&mut self, dest: Arg, mask: Arg) {
        if !self.asm.is_avx512() {
            return self.asm.op(Mnemonic::Vpmovmskb, &[dest, mask]);
        }
        self.asm.op(Mnemonic::Vptestmd, &[MASK, mask, mask]);
        self.asm.op(Mnemonic::Kmovw, &[dest, MASK]);
    }

    fn vector(&self, number: u8) -> Arg {
        vector(number.into(), self.asm.register_bytes)
    }

    fn copy(&mut self, dest: Arg, source: Arg) {
        match source {
            Arg::Word(0) => self.asm.op(Mnemonic::Vpxor, &[dest.sized(16); 3]),
            Arg::Word(word) => {
                let constant = self.asm.words(word as u32);
                self.copy(dest, constant);
            }
            _ if source == dest => {}
            _ => self.asm.op(Mnemonic::Vmovdqu, &[dest, source]),
        }
    }

    /// An instruction whose last operand has the same word all along.
    fn with_words(&mut self, mnemonic: Mnemonic, dest: Arg, source: Arg, word: u32) {
        let constant = self.asm.words(word);
        self.asm.op(mnemonic, &[dest, source, constant]);
    }

    /// The upper half of `source`, in the lower half of `dest`.
    fn upper_half(&mut self, dest: Arg, source: Arg) -> Arg {
        let half = dest.sized(self.asm.register_bytes / 2);
        let extract = if self.asm.is_avx512() { Mnemonic::Vextracti64x4 } else { Mnemonic::Vextracti128 };
        self.asm.op(extract, &[half, source, Arg::Byte(1)]);
        half
    }

    fn select(&mut self, dest: Arg, mask: Arg, a: Arg, b: Arg) {
        if !self.asm.is_avx512() {
            return self.asm.op(Mnemonic::Vpblendvb, &[dest, b, a, mask]);
        }
        // The instruction overwrites its first operand, and a truth table says which is which.
        let (operands, table) = match dest {
            _ if dest == a => ([a, mask, b], 0xE2),
            _ if dest == b => ([b, mask, a], 0xB8),
            _ => ([mask, a, b], 0xCA),
        };
        self.copy(dest, operands[0]);
        self.asm.op(Mnemonic::Vpternlogd, &[dest, operands[1], operands[2], Arg::Byte(table)]);
    }
}

/// Holds the result of a comparison, with AVX-512, until it is a vector.
const MASK: Arg = Arg::Reg(Register::K1);

/// The low word of one of the allocator's scalar registers.
fn scalar(number: u8) -> Arg {
    Arg::Reg(Register::EAX + (SCALARS[number as usize] as u32 - Register::RAX as u32))
}
