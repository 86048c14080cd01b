//! Turns a kernel's operations into AArch64, with the NEON instructions that every Armv8 processor has.
//!
//! The code is a function of Arm's procedure call standard. It leaves alone `x18`, which some platforms reserve, and
//! the frame pointer.

mod arithmetic;
mod assembler;
mod channels;
mod forms;
mod instruction;
mod memory;
mod pointers;
#[cfg(test)]
mod tests;

use std::ops::Range;

use machine::host::Isa;
use rustc_hash::FxHashMap;

use self::assembler::{Assembler, Line};
use self::channels::Channels;
use self::instruction::{Condition, Datum, Direction, Inst, SP, V, X};
use self::pointers::Pointers;
use super::VectorUnit;
use super::code::{Op, RowCode, RowSource, RowStep};
use super::isa::{Instruction, SCALAR_REGISTERS};
use super::native::{AllocatedKernel, Encoder, MachineCode};

/// The arguments.
const POINTERS: X = X(0);
const CONSTANTS: X = X(1);
const SCRATCH: X = X(2);
const VECTORS: X = X(3);
const STOP: X = X(4);
/// For the steps of one instruction: an address that no access can encode, and any other value.
const FAR: X = X(16);
const SPARE: X = X(17);
/// The registers that a function must preserve. Of the vectors, only the lower halves count.
const PRESERVED: Range<u8> = 19..29;
const PRESERVED_VECTORS: Range<u8> = 8..16;

/// For the steps of one instruction. A destination may also be a source, so it is written last.
const TEMPORARIES: [V; 4] = [V(16), V(17), V(18), V(19)];

/// The allocator's registers follow the temporaries, so that the preserved ones come last.
fn vector(number: u8) -> V {
    TEMPORARIES[3].after(usize::from(number) + 1)
}

fn scalar(number: u8) -> X {
    X(STOP.0 + 1 + number)
}

/// A schedule takes all the registers that it may. This leaves it those of the plain order, and any others that the
/// tables and the waiting channels have no use for.
pub fn registers_for_schedule(plain: &RowCode, unit: &VectorUnit) -> u32 {
    let mut spare = plain.first_unused(false) as u8..unit.registers as u8;
    let needed = spare.start;
    memory::plan_tables(plain, &mut spare);
    let has_channels = plain.ops().any(Op::is_strided);
    let left = spare.len().saturating_sub(if has_channels { channels::WANTED_REGISTERS } else { 0 });
    u32::from(needed) + left as u32
}

pub struct Neon;

impl Encoder for Neon {
    fn lack(&self, _: Isa) -> Option<String> {
        let is_here = cfg!(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"));
        (!is_here).then(|| "this processor is not a 64-bit Arm".into())
    }

    fn encode(&self, kernel: &AllocatedKernel) -> MachineCode {
        let asm = Emitter::new(kernel).function(kernel.code);
        let (constants, code) = (asm.constant_bytes(), asm.words().into_iter().flat_map(u32::to_le_bytes));
        MachineCode { constants, versions: vec![code.collect()], listing: Box::new(move || asm.listing()) }
    }
}

struct Emitter {
    asm: Assembler,
    pointers: Pointers,
    /// The first register of each table that stays in registers, and how many it has, by its pointer.
    tables: FxHashMap<usize, (V, usize)>,
    channels: Channels,
    /// One more than the highest of the allocator's registers that anything uses.
    vectors_used: u8,
    /// Which of those are known to hold no signalling NaN.
    is_quiet: [bool; 32],
}

impl Emitter {
    fn new(kernel: &AllocatedKernel) -> Self {
        let code = kernel.code;
        let mut spare = code.first_unused(false) as u8..kernel.unit.registers as u8;
        let tables = memory::plan_tables(code, &mut spare);
        let channels = Channels::plan(kernel, &mut spare);
        let free = (code.first_unused(true)..SCALAR_REGISTERS).map(|number| scalar(number as u8));
        let free = free.chain((scalar(SCALAR_REGISTERS as u8).0..FAR.0).chain(PRESERVED).map(X));
        let pointers = Pointers::new(code, free.collect());
        let (asm, is_quiet) = Default::default();
        Self { asm, pointers, tables, channels, vectors_used: spare.start, is_quiet }
    }

    fn function(mut self, code: &RowCode) -> Assembler {
        let [row, exit, free_label] = [0, 1, 2].map(|at| code.labels.len() as i32 + at);
        self.preserve(Direction::Store);
        self.load_pinned_pointers();
        self.load_tables();
        let first_label = code.steps.iter().position(|step| !matches!(step, RowStep::Do(_))).unwrap_or(0);
        let mut is_rewritten = [false; 32];
        for (_, op) in
            code.numbered_ops().filter(|&(at, op)| at > first_label && op.instruction.gives_vector())
        {
            is_rewritten[usize::from(op.dest)] = true;
        }
        for (position, step) in code.steps.iter().enumerate() {
            match *step {
                RowStep::Do(ref op) => {
                    self.asm.origin = Some(op.origin);
                    self.instruction(position, op);
                    self.note_quietness(op);
                }
                RowStep::Label(label) => self.label(label as i32, is_rewritten),
                RowStep::Jump { label, test } => {
                    if code.labels[label] < position {
                        self.asm.access(Direction::Load, Datum::Byte(SPARE), STOP, 0);
                        self.asm.push(Inst::Branch(Condition::Word { tested: SPARE, is_zero: false }, exit));
                    }
                    let tested = |(tested, is_zero)| Condition::Word { tested: scalar(tested), is_zero };
                    self.asm.push(Inst::Branch(test.map_or(Condition::Always, tested), label as i32));
                }
                RowStep::BeginRow => self.label(row, is_rewritten),
                RowStep::EndRow => {
                    self.asm.push(Inst::CountDown(VECTORS));
                    self.asm.push(Inst::Branch(Condition::Counted { is_zero: false }, row));
                }
            }
        }
        self.label(exit, is_rewritten);
        self.preserve(Direction::Load);
        self.asm.push(Inst::Return);
        self.asm.lengthen_branches(free_label);
        self.asm
    }

    fn label(&mut self, label: i32, is_rewritten: [bool; 32]) {
        self.pointers.forget_rotating();
        self.is_quiet
            .iter_mut()
            .zip(is_rewritten)
            .for_each(|(is_quiet, is_rewritten)| *is_quiet &= !is_rewritten);
        self.asm.lines.push(Line::Label(label));
    }

    /// Saves or restores the preserved registers that are used, in pairs, since the stack is aligned to 16 bytes.
    fn preserve(&mut self, direction: Direction) {
        let general = PRESERVED.step_by(2).filter(|&number| self.pointers.uses(X(number)));
        let is_used = |&number: &u8| (0..self.vectors_used).any(|used| vector(used) == V(number));
        let vectors = PRESERVED_VECTORS.step_by(2).filter(is_used);
        let pairs = Vec::from_iter(
            (general.map(|first| [first, first + 1].map(|number| Datum::Pointer(X(number)))))
                .chain(vectors.map(|first| [first, first + 1].map(|number| Datum::Vector(V(number), 3)))),
        );
        let bytes = 16 * pairs.len() as i32;
        self.asm.add(SP, SP, if direction == Direction::Store { -bytes } else { 0 }, false);
        for (pair, offset) in pairs.into_iter().zip((0..).step_by(16)) {
            self.asm.push(Inst::Pair(direction, pair, SP, offset));
        }
        self.asm.add(SP, SP, if direction == Direction::Load { bytes } else { 0 }, false);
    }

    fn instruction(&mut self, position: usize, op: &Op) {
        let dest = vector(op.dest);
        match (op.instruction, op.sources) {
            (Instruction::Lanes(word), _) => self.lanes(word, op),
            (Instruction::Fused(fused, width), _) => self.fused(fused, width, op),
            (Instruction::AndNot, _) => {
                self.asm.op(forms::BIC, 0, [dest, vector(op.register(1)), vector(op.register(0))]);
            }
            (Instruction::Copy, [RowSource::Register(source), ..]) => self.asm.copy(dest, vector(source)),
            (Instruction::Copy, [RowSource::Word(word), ..]) => self.asm.fill(dest, word.cast_unsigned()),
            (Instruction::AnyLane(_), _) => {
                // Negative or not, only the lower word of a scalar is tested.
                self.asm.push(Inst::Greatest(TEMPORARIES[0], vector(op.register(0))));
                self.asm.push(Inst::Extract(scalar(op.dest), TEMPORARIES[0], 0));
            }
            (Instruction::ScalarCopy, [RowSource::Word(word), ..]) => {
                self.asm.push(Inst::SetHalf { dest: scalar(op.dest), half: word as u16, is_upper: false });
                if let half @ 1.. = (word >> 16) as u16 {
                    self.asm.push(Inst::SetHalf { dest: scalar(op.dest), half, is_upper: true });
                }
            }
            (
                Instruction::ScalarCopy | Instruction::ScalarAdd,
                [RowSource::Register(source), RowSource::Word(step), _],
            ) => self.asm.add(scalar(op.dest), scalar(source), step, true),
            _ => self.access(position, op),
        }
        if op.instruction.gives_scalar() {
            self.follow_index(op);
        }
    }
}
