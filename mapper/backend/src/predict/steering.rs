//! The scalars that steer a program: its counts, its conditions and the sizes of its transfers.
//!
//! Only the operations that lead to one of those are evaluated, and no pixel is known.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Basis, Defaults};
use crate::finish::Program;
use crate::mir::{Guard, Object, Op, Operand, Reg, Role, Unit};
use crate::select::Meanings;
use crate::target::Effect;

/// A transfer's sources are its two ends, the bytes of a row, and the rows if there are several.
const FROM: usize = 1;
const SIZE: std::ops::Range<usize> = 2..4;

#[derive(Clone, Copy)]
pub struct Known {
    pub word: i32,
    pub basis: Basis,
}

type Bytes = Vec<Option<(u8, Basis)>>;

pub struct Steering<'a> {
    program: &'a Program<'a>,
    meanings: &'a Meanings,
    /// By block, the positions of the operations that matter.
    slices: Vec<Vec<usize>>,
    /// The object that each end of a transfer points into.
    pointees: SecondaryMap<Reg, Option<Object>>,
    values: SecondaryMap<Reg, Option<Known>>,
    memory: FxHashMap<Object, Bytes>,
}

impl<'a> Steering<'a> {
    pub fn new(program: &'a Program<'a>, meanings: &'a Meanings, defaults: &Defaults) -> Self {
        let known = |bytes: &[u8], basis| bytes.iter().map(|&byte| Some((byte, basis))).collect();
        let data = program.objects.iter().filter_map(|(object, info)| match &info.role {
            Role::Data(bytes) => Some((object, known(bytes, Basis::Constants))),
            _ => None,
        });
        let params = defaults.iter().map(|(object, bytes)| (*object, known(bytes, Basis::Parameters)));
        let mut pointees = SecondaryMap::new();
        for op in program.blocks.iter().flat_map(|block| &block.ops) {
            if program.tables.effect(op) == Effect::Address {
                pointees[op.dests[0]] = op.address.map(|address| address.object);
            }
        }
        let (slices, memory) = (slices(program), data.chain(params).collect());
        Self { program, meanings, slices, pointees, values: SecondaryMap::new(), memory }
    }

    /// How many operations of a block matter.
    pub fn size(&self, block: usize) -> usize {
        self.slices[block].len()
    }

    pub fn value(&self, operand: Operand) -> Option<Known> {
        match operand {
            Operand::Reg(reg) => self.values[reg],
            Operand::Int(word) => Some(Known { word, basis: Basis::Constants }),
            Operand::Float(_) | Operand::Fixed(_) => None,
        }
    }

    /// Whether a guard holds, as 0 or 1.
    pub fn condition(&self, guard: Option<Guard>) -> Option<Known> {
        let Some(Guard { reg, negated }) = guard else { return self.value(Operand::Int(1)) };
        self.values[reg].map(|flag| Known { word: ((flag.word != 0) != negated).into(), ..flag })
    }

    /// A number of rows that depends on the data counts as one.
    pub fn bytes_moved(&self, transfer: &Op) -> f64 {
        let factors = transfer.sources.iter().take(SIZE.end).skip(SIZE.start);
        factors.map(|&factor| self.value(factor).map_or(1.0, |known| f64::from(known.word.max(0)))).product()
    }

    /// Evaluates the operations of a block that lie in `positions`.
    pub fn advance(&mut self, block: usize, positions: std::ops::Range<usize>) {
        let first = self.slices[block].partition_point(|&position| position < positions.start);
        let end = self.slices[block].partition_point(|&position| position < positions.end);
        for index in first..end {
            self.evaluate(&self.program.blocks[block].ops[self.slices[block][index]]);
        }
    }

    /// For blocks that may have run any number of times.
    pub fn forget(&mut self, blocks: std::ops::Range<usize>) {
        for block in blocks {
            for index in 0..self.slices[block].len() {
                self.forget_results(&self.program.blocks[block].ops[self.slices[block][index]]);
            }
        }
    }

    fn forget_results(&mut self, op: &Op) {
        op.dests.iter().for_each(|&dest| self.values[dest] = None);
        if let Some(object) = written_object(self.program, op) {
            self.memory.remove(&object);
        }
    }

    fn evaluate(&mut self, op: &Op) {
        let outcome = match self.condition(op.guard) {
            Some(Known { word: 0, .. }) => Some(()),
            Some(guard) => self.carry_out(op, guard.basis),
            None => None,
        };
        if outcome.is_none() {
            self.forget_results(op);
        }
    }

    fn carry_out(&mut self, op: &Op, mut basis: Basis) -> Option<()> {
        let effect = self.program.tables.effect(op);
        if effect == Effect::Fence {
            return self.transfer(op);
        }
        let mut word = |operand| self.value(operand).inspect(|known| basis = basis.max(known.basis));
        let base = op.address.and_then(|address| address.base).map_or(Operand::Int(0), Operand::Reg);
        let start = word(base)?.word.wrapping_add(op.address.map_or(0, |address| address.offset)) as usize;
        let sources: Option<SmallVec<[i32; 3]>> =
            op.sources.iter().map(|&source| Some(word(source)?.word)).collect();
        match effect {
            Effect::Store { bytes } => {
                let object = op.address?.object;
                let size = self.program.objects[object].bytes as usize;
                let memory = self.memory.entry(object).or_insert_with(|| vec![None; size]);
                let cells = memory.get_mut(start..)?.get_mut(..bytes as usize)?;
                for (index, cell) in cells.iter_mut().enumerate() {
                    *cell = sources.as_ref().map(|sources| (sources[0].to_le_bytes()[index], basis));
                }
            }
            Effect::Load { bytes } => {
                let cells = self.memory.get(&op.address?.object)?.get(start..)?.get(..bytes as usize)?;
                let mut word = 0_u32;
                for &cell in cells {
                    (word, basis) = ((word | u32::from(cell?.0)).rotate_right(8), basis.max(cell?.1));
                }
                let (unused, is_signed) = (32 - 8 * bytes, self.meanings.is_signed_load(op.opcode));
                let word =
                    if is_signed { word.cast_signed() >> unused } else { (word >> unused).cast_signed() };
                self.values[op.dests[0]] = Some(Known { word, basis });
            }
            Effect::Copy => self.values[op.dests[0]] = Some(Known { word: sources?[0], basis }),
            _ => {
                let sources = sources?;
                for (from_last, &dest) in op.dests.iter().rev().enumerate() {
                    let result = self.meanings.result(op.opcode, from_last, &sources);
                    self.values[dest] = result.map(|word| Known { word, basis });
                }
            }
        }
        Some(())
    }

    /// Follows the transfers that copy a whole object, as those of parameters and tables do.
    fn transfer(&mut self, op: &Op) -> Option<()> {
        let (near, from) = (op.address?.object, self.pointees[op.sources[FROM].reg()?]?);
        if from != near {
            let is_whole = |bytes: &&Bytes| bytes.len() as f64 == self.bytes_moved(op);
            let bytes = self.memory.get(&from).filter(is_whole)?.clone();
            self.memory.insert(near, bytes);
        }
        Some(())
    }
}

/// The scalar object that an operation may change.
fn written_object(program: &Program, op: &Op) -> Option<Object> {
    let (effect, object) = (program.tables.effect(op), op.address?.object);
    let writes = effect.is_store() || effect == Effect::Fence;
    (writes && program.objects[object].unit == Unit::Scalar).then_some(object)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Reg(Reg),
    Object(Object),
}

/// By block, the operations that a count, a condition or the size of a transfer may depend on.
fn slices(program: &Program) -> Vec<Vec<usize>> {
    let is_scalar = |reg: &Reg| program.tables.files[program.regs[*reg]].unit == Unit::Scalar;
    let (mut writers, mut wanted) = (FxHashMap::<Holder, SmallVec<[_; 2]>>::default(), Vec::new());
    for (index, block) in program.blocks.iter().enumerate() {
        for (position, op) in block.ops.iter().enumerate() {
            let regs = op.dests.iter().copied().filter(is_scalar).map(Holder::Reg);
            for holder in regs.chain(written_object(program, op).map(Holder::Object)) {
                writers.entry(holder).or_default().push((index, position));
            }
            match program.tables.effect(op) {
                Effect::Control => wanted.extend(op.reads().map(Holder::Reg)),
                Effect::Fence => {
                    let sizes =
                        op.sources.iter().take(SIZE.end).skip(SIZE.start).filter_map(|size| size.reg());
                    wanted.extend(sizes.chain(op.guard.map(|guard| guard.reg)).map(Holder::Reg));
                }
                _ => {}
            }
        }
    }
    let mut slices = vec![Vec::new(); program.blocks.len()];
    while let Some(holder) = wanted.pop() {
        for (index, position) in writers.remove(&holder).unwrap_or_default() {
            let op = &program.blocks[index].ops[position];
            slices[index].push(position);
            if program.tables.effect(op) != Effect::Fence {
                wanted.extend(op.reads().map(Holder::Reg));
                wanted.extend(op.address.map(|address| Holder::Object(address.object)));
            }
        }
    }
    for slice in &mut slices {
        slice.sort_unstable();
        slice.dedup();
    }
    slices
}
