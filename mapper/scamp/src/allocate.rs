//! Gives a plan's values their registers.
//!
//! Going back from the outputs, any free register is as good as another, except that the input must arrive in `A`.
//! So it is enough to keep, at each point, one assignment for each value that `A` can hold.

use smallvec::{SmallVec, smallvec};

use crate::offset::Offset;
use crate::plan::{INPUT, Instruction, Operation, Plan, Value};

/// `A` is 0.
pub type Register = usize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Macro {
    pub operation: Operation,
    pub result: Register,
    pub operands: SmallVec<[Register; 3]>,
    /// The registers that a halving may destroy, other than its operand's.
    pub scratch: SmallVec<[Register; 2]>,
    pub shift: Offset,
}

/// The live value in each register.
type File = SmallVec<[Option<Value>; 6]>;

/// Gives `None` if the plan needs more registers.
pub fn allocate(plan: &Plan, registers: usize) -> Option<Vec<Macro>> {
    let last: File = (0..registers).map(|register| plan.outputs.get(register).copied()).collect();
    // For each point from the last, its files, each with the position of the file that follows it.
    let mut points = vec![vec![(last, 0)]];
    for (index, instruction) in plan.instructions.iter().enumerate().rev() {
        let mut files: Vec<(File, usize)> = Vec::new();
        for (position, (after, _)) in points.last()?.iter().enumerate() {
            for before in files_before(instruction, register_of(after, index + 1)?, after) {
                if files.iter().all(|(other, _)| other[0] != before[0]) {
                    files.push((before, position));
                }
            }
        }
        points.push(files);
    }
    let first = points.pop()?;
    let (mut before, mut next) = first.into_iter().min_by_key(|(file, _)| file[0] != Some(INPUT))?;
    let mut macros = Vec::new();
    if let Some(result @ 1..) = register_of(&before, INPUT) {
        let (operands, scratch) = (smallvec![0], SmallVec::new());
        macros.push(Macro { operation: Operation::Move, result, operands, scratch, shift: Offset::ZERO });
    }
    for (instruction, value) in plan.instructions.iter().zip(1..) {
        let (after, following) = points.pop()?.swap_remove(next);
        macros.push(assign(instruction, register_of(&after, value)?, &before, &after)?);
        (before, next) = (after, following);
    }
    Some(macros)
}

fn register_of(file: &File, value: Value) -> Option<Register> {
    file.iter().position(|&held| held == Some(value))
}

/// The ways to place the operands that die in `instruction`, those that work in place first.
fn files_before(instruction: &Instruction, result: Register, after: &File) -> Vec<File> {
    let mut files = vec![after.clone()];
    files[0][result] = None;
    let apart = instruction.operands.last().filter(|_| instruction.operation.keeps_last_operand_apart());
    for &operand in apart.into_iter().chain(&instruction.operands) {
        let place = |file: &File| -> SmallVec<[File; 2]> {
            if file.contains(&Some(operand)) {
                return smallvec![file.clone()];
            }
            let is_open = |&register: &Register| {
                file[register].is_none() && (register != result || apart != Some(&operand))
            };
            let mut open = [result].into_iter().chain(0..file.len()).filter(is_open);
            let first = open.next();
            let other_kind = open.find(|&register| (register == 0) != (first == Some(0)));
            let placed = |register: Register| {
                let mut file = file.clone();
                file[register] = Some(operand);
                file
            };
            first.into_iter().chain(other_kind).map(placed).collect()
        };
        files = files.iter().flat_map(place).collect();
    }
    files
}

fn assign(instruction: &Instruction, result: Register, before: &File, after: &File) -> Option<Macro> {
    let &Instruction { operation, shift, .. } = instruction;
    let operands: SmallVec<[Register; 3]> =
        instruction.operands.iter().map(|&value| register_of(before, value)).collect::<Option<_>>()?;
    // An operand that dies is the second register that its halving destroys.
    let needed = match operation {
        Operation::Halve if after[operands[0]].is_none() => 1,
        Operation::Halve => 2,
        _ => 0,
    };
    let is_idle = |&register: &Register| before[register].is_none() && after[register].is_none();
    let scratch: SmallVec<_> = (0..after.len()).filter(is_idle).take(needed).collect();
    (scratch.len() == needed).then_some(Macro { operation, result, operands, scratch, shift })
}
