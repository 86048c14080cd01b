//! A kernel's operations after register allocation. The encoders and the portable path start from this form.

use std::fmt;

use codegen::mir::{self, Address};
use codegen::{Allocated, LinearOp};
use cranelift_entity::EntityRef;
use ir::Origin;
use rustc_hash::FxHashMap;

use super::isa::Instruction;
use super::{ROW_STRIDE, RowOperand};

#[derive(Clone, Debug)]
pub struct RowCode {
    pub steps: Vec<RowStep>,
    /// The position of each label among the steps.
    pub labels: Vec<usize>,
    /// The pixels of a row that one iteration computes.
    pub lanes: usize,
    pub spill_bytes: usize,
    /// Given if it prefetches for another kernel. The call's pointer with this index is the start, and the next the stride.
    pub prefetching: Option<usize>,
}

/// A prefetch among so many operations keeps memory about as busy as one core can.
const STEPS_OF_A_PREFETCH: usize = 8;

#[derive(Clone, Copy, Debug)]
pub enum RowStep {
    Do(Op),
    Label(usize),
    /// Taken if there is no test, or if "the scalar register is zero" equals the test's bool.
    Jump {
        label: usize,
        test: Option<(u8, bool)>,
    },
    /// Starts the one counted loop, over the vectors of a row. The call gives their number, which is not zero.
    BeginRow,
    EndRow,
}

#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub instruction: Instruction,
    pub dest: u8,
    pub sources: [RowSource; 3],
    pub source_count: usize,
    pub place: RowAddress,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowSource {
    Register(u8),
    Word(i32),
}

/// The address of an access.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowAddress {
    /// The index of its base among the call's pointers, or `None` for the spill area.
    pub pointer: Option<usize>,
    /// A scalar register that holds a byte offset. Without one, a load or a store moves a whole register.
    pub index: Option<u8>,
    pub offset: i32,
    /// The bytes from one lane's element to the next one's, and the element's offset within those.
    pub pitch: usize,
    pub within: usize,
}

impl Op {
    /// A source that is always a register.
    pub fn register(&self, position: usize) -> u8 {
        match self.sources[position] {
            RowSource::Register(number) => number,
            RowSource::Word(_) => unreachable!("{:?} takes no constant there", self.instruction),
        }
    }

    /// A source that is always a constant.
    pub fn word(&self, position: usize) -> i32 {
        match self.sources[position] {
            RowSource::Word(word) => word,
            RowSource::Register(_) => unreachable!("{:?} takes no register there", self.instruction),
        }
    }

    /// Whether it loads or stores one of several elements of each pixel.
    pub fn is_strided(&self) -> bool {
        let (Instruction::Load(width) | Instruction::Store(width)) = self.instruction else { return false };
        self.place.index.is_some() && self.place.pitch > width.bytes() as usize
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use Instruction::*;
        let reads_scalars = matches!(self.instruction, ScalarCopy | ScalarAdd | ScalarLoad | ScalarStore);
        let file = |is_scalar| if is_scalar { 's' } else { 'v' };
        let mut operands = Vec::new();
        if !matches!(self.instruction, Store(_) | ScalarStore) {
            operands.push(format!("{}{}", file(self.instruction.gives_scalar()), self.dest));
        }
        if self.instruction.is_access() {
            let RowAddress { pointer, index, offset, within, .. } = self.place;
            let start = pointer.map_or("spills".into(), |pointer| format!("p{pointer}"));
            let index = index.map_or(String::new(), |index| format!("+s{index}"));
            operands.push(format!("[{start}{index}{:+}]", offset + within as i32));
        }
        operands.extend(self.sources[..self.source_count].iter().map(|source| match source {
            RowSource::Register(number) => format!("{}{number}", file(reads_scalars)),
            RowSource::Word(word) => format!("{word:#x}"),
        }));
        write!(f, "{} {}", self.instruction.spelling(), operands.join(", "))
    }
}

impl RowCode {
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.numbered_ops().map(|(_, op)| op)
    }

    /// Each operation, with its position among the steps.
    pub fn numbered_ops(&self) -> impl Iterator<Item = (usize, &Op)> {
        let steps = self.steps.iter().enumerate();
        steps.filter_map(
            |(position, step)| if let RowStep::Do(op) = step { Some((position, op)) } else { None },
        )
    }

    pub fn op(&self, position: usize) -> &Op {
        let RowStep::Do(op) = &self.steps[position] else { unreachable!("step {position} is no operation") };
        op
    }

    /// The positions of each group of stores that writes all the elements of some pixels.
    pub fn pixel_stores(&self) -> Vec<Vec<usize>> {
        let (mut groups, mut open) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (position, step) in self.steps.iter().enumerate() {
            let RowStep::Do(op @ Op { instruction, place, dest, .. }) = *step else {
                open.clear();
                continue;
            };
            match instruction {
                Instruction::Store(width) if op.is_strided() => {
                    let stores = open.entry((place.pointer, place.index, place.offset, width)).or_default();
                    stores.push(position);
                    if stores.len() * width.bytes() as usize == place.pitch {
                        groups.push(std::mem::take(stores));
                    }
                }
                _ if instruction.gives_scalar() => open.retain(|&(_, index, ..), _| index != Some(dest)),
                _ => {}
            }
        }
        groups
    }

    /// One more than the highest scalar or vector register in use.
    pub fn first_unused(&self, is_scalar: bool) -> usize {
        let writers = self.ops().filter(|op| op.instruction.gives_scalar() == is_scalar);
        writers.map(|op| usize::from(op.dest) + 1).max().unwrap_or(0)
    }
}

impl RowCode {
    /// The objects are the operands in their order, and then the places of spilled values.
    pub fn new(allocated: &Allocated, operands: &[RowOperand], lanes: usize) -> Self {
        let number = |reg| allocated.numbers[reg] as u8;
        let scalar_spills = allocated.vector_memory.next_multiple_of(8);
        let place = |Address { object, base, offset }: Address, instruction| {
            let Some(operand) = operands.get(object.index()) else {
                let is_scalar = matches!(instruction, Instruction::ScalarLoad | Instruction::ScalarStore);
                let start = allocated.addresses[object] + if is_scalar { scalar_spills } else { 0 };
                return RowAddress { offset: start as i32 + offset, ..RowAddress::default() };
            };
            let place = RowAddress {
                pointer: Some(operand.first_pointer),
                index: base.map(number),
                offset,
                ..RowAddress::default()
            };
            if !operand.rows.moves() {
                return place;
            }
            let row = (offset + ROW_STRIDE / 2).div_euclid(ROW_STRIDE);
            let (offset, pitch) = (offset - row * ROW_STRIDE, operand.layout.pixel_bytes());
            let within = if base.is_some() { offset.rem_euclid(pitch as i32) } else { 0 };
            let pointer = Some(operand.first_pointer + (row - operand.reach.y.low) as usize);
            RowAddress { pointer, offset: offset - within, pitch, within: within as usize, ..place }
        };
        let op = |op: &mir::Op| {
            let instruction = Instruction::of(op.opcode);
            let source = |position| match op.sources.get(position) {
                Some(&mir::Operand::Reg(reg)) => RowSource::Register(number(reg)),
                Some(&mir::Operand::Int(word)) => RowSource::Word(word),
                Some(&mir::Operand::Float(bits)) => RowSource::Word(bits as i32),
                _ => RowSource::Word(0),
            };
            Op {
                instruction,
                dest: op.dests.first().copied().map_or(0, number),
                sources: std::array::from_fn(source),
                source_count: op.sources.len(),
                place: op.address.map(|address| place(address, instruction)).unwrap_or_default(),
                origin: op.origin,
            }
        };
        let step = |line: &LinearOp| match line {
            LinearOp::Op(repeat) if Instruction::of(repeat.opcode) == Instruction::Repeat => {
                RowStep::BeginRow
            }
            LinearOp::Op(other) => RowStep::Do(op(other)),
            &LinearOp::Label(label) => RowStep::Label(label),
            &LinearOp::Jump(ref jump, label) => {
                RowStep::Jump { label, test: jump.guard.map(|guard| (number(guard.reg), guard.negated)) }
            }
            LinearOp::EndRepeat => RowStep::EndRow,
        };
        let spill_bytes = (scalar_spills + allocated.scalar_memory) as usize;
        let (steps, mut labels): (Vec<RowStep>, _) = (allocated.lines.iter().map(step).collect(), Vec::new());
        for (position, step) in steps.iter().enumerate() {
            if let RowStep::Label(label) = *step {
                labels.resize(labels.len().max(label + 1), 0);
                labels[label] = position;
            }
        }
        Self { steps, labels, lanes, spill_bytes, prefetching: None }
    }

    pub fn gathers(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, RowStep::Do(Op { instruction: Instruction::Gather(_), .. })))
    }

    /// The positions of the steps before which it prefetches.
    pub fn prefetches(&self) -> impl Iterator<Item = usize> {
        let [begin, end] = [RowStep::BeginRow, RowStep::EndRow].map(|mark| {
            self.steps.iter().position(|step| std::mem::discriminant(step) == std::mem::discriminant(&mark))
        });
        let body = self.prefetching.and(begin).zip(end).map_or(0..0, |(begin, end)| begin + 1..end);
        body.step_by(STEPS_OF_A_PREFETCH)
    }
}
