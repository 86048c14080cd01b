//! Turns a kernel's operations into x86-64, with AVX-512 or AVX2.
//!
//! The code is a function of the System V convention: `rdi` points to the rows' pointers, `rsi` to the constants,
//! `rdx` to the spilled values and `r8` to the flag that stops it, and `rcx` counts the vectors.

mod assembler;
mod floats;
mod integers;
mod memory;
mod pages;

use backend::lir::Word;
use iced_x86::{Code as Form, Formatter, IntelFormatter, Mnemonic, Register};
use ir::Origin;
use machine::host::Isa;

use self::assembler::{Arg, Assembler, Line, label_of, vector};
use self::pages::Function;
pub use self::pages::fence;
use super::code::{Code, Op, Source, Step};
use super::isa::{Instruction, SCALAR_REGISTERS};
use super::{Call, Operand, Task, VectorUnit};
use crate::Error;

/// The allocator's scalar registers, which a function must preserve.
const SCALARS: [Register; SCALAR_REGISTERS] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

pub fn missing_feature(isa: Isa) -> Option<&'static str> {
    macro_rules! features {
        ($($name:tt)*) => { [$(($name, is_x86_feature_detected!($name))),*] };
    }
    let features = features!("avx2" "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vbmi");
    let needed = if isa == Isa::Avx512 { features.len() } else { 1 };
    features.into_iter().take(needed).find(|(_, is_present)| !is_present).map(|(name, _)| name)
}

pub struct Native {
    cached: Function,
    /// The same with stores that bypass the caches.
    streaming: Option<Function>,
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
        let encoded = |streams| {
            let ahead =
                memory::rows_ahead(operands, rows, task.facts.module.size[0] as usize, code.lanes, streams);
            let mut emitter = Emitter::new(unit, code.lanes, ahead, streams);
            emitter.function(code);
            Ok::<_, Error>((
                Function::new(&emitter.asm.constants.clone(), &emitter.asm.encode())?,
                emitter.asm,
            ))
        };
        let fills_lines = |operand: &Operand| {
            operand.layout.channels == 1
                && operand.layout.element_bytes() <= 4
                && code.lanes * operand.layout.element_bytes() >= 32
        };
        let streams = task.streams && operands.iter().filter(|operand| operand.is_written).all(fills_lines);
        let ((cached, plain), streaming) = (encoded(false)?, streams.then(|| encoded(true)).transpose()?);
        let (streaming, shown) = streaming.unzip();
        let Assembler { lines, constants, register_bytes, .. } = shown.unwrap_or(plain);
        Ok(Self { cached, streaming, lines, constants, register_bytes })
    }

    pub fn function(&self, call: &Call) -> &Function {
        self.streaming.as_ref().filter(|_| call.streams).unwrap_or(&self.cached)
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
}

impl Emitter {
    fn new(unit: &VectorUnit, lanes: usize, ahead: Vec<Option<memory::Ahead>>, streams: bool) -> Self {
        let bytes = unit.register_bytes as usize;
        let temporaries = [0, 1, 2].map(|number| vector(unit.registers + number, bytes));
        Self { asm: Assembler::new(bytes), lanes, temporaries, memory: memory::State::new(ahead, streams) }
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
                    self.instruction(op);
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
