//! Evaluates the scalars that control a program: loop counts, branch conditions and transfer sizes.
//!
//! Only the backward slice of those values is evaluated, and no pixel is known. A value that depends on the data
//! gets a guess: the value that it would have if every unknown byte were [`GUESS`].

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::transfers::TransferSize;
use super::{Basis, ParameterDefaults, Predictor};
use crate::cfg::{BasicBlock, Cfg};
use crate::mir::{Guard, Object, Op, Opcode, Operand, Reg, Role, Unit};
use crate::select::Meanings;
use crate::target::Effect;

/// A transfer's sources are its two ends, the bytes of a row, and the rows if there are several.
const FROM: usize = 1;
const SIZE: std::ops::Range<usize> = 2..4;

/// The middle of a byte's range. A word made of these bytes is positive, so it reads the same signed or unsigned.
const GUESS: u8 = 0x7F;
const UNKNOWN: KnownWord = KnownWord { word: i32::from_le_bytes([GUESS; 4]), basis: Basis::Data };

#[derive(Clone, Copy)]
pub struct KnownWord {
    pub word: i32,
    pub basis: Basis,
}

type Bytes = Vec<(u8, Basis)>;

/// For an operation by which the vector unit can compute scalars, the scalar one.
pub type StandIns = SecondaryMap<Opcode, Option<Opcode>>;

pub struct ScalarEvaluator<'a> {
    cfg: &'a Cfg<'a>,
    meanings: &'a Meanings,
    stand_ins: &'a StandIns,
    /// By block, the positions of the operations in the slice.
    slices: Vec<Vec<usize>>,
    /// The object that each end of a transfer points into.
    pointees: SecondaryMap<Reg, Option<Object>>,
    values: SecondaryMap<Reg, KnownWord>,
    memory: FxHashMap<Object, Bytes>,
    /// The results of the current word. Its other operations must not see them.
    results: Vec<(Reg, KnownWord)>,
}

impl<'a> ScalarEvaluator<'a> {
    pub fn new(cfg: &'a Cfg<'a>, predictor: &'a Predictor, defaults: &ParameterDefaults) -> Self {
        let Predictor { meanings, stand_ins, .. } = predictor;
        let known = |bytes: &[u8], basis| bytes.iter().map(|&byte| (byte, basis)).collect();
        let data = cfg.objects.iter().filter_map(|(object, info)| match &info.role {
            Role::Data(bytes) => Some((object, known(bytes, Basis::Constants))),
            _ => None,
        });
        let params = defaults.iter().map(|(object, bytes)| (*object, known(bytes, Basis::Parameters)));
        let mut pointees = SecondaryMap::new();
        for op in cfg.blocks.iter().flat_map(|block| &block.ops) {
            if cfg.tables.effect(op) == Effect::Address {
                pointees[op.dests[0]] = op.address.map(|address| address.object);
            }
        }
        let (slices, memory) = (slices(cfg, stand_ins), data.chain(params).collect());
        Self {
            cfg,
            meanings,
            stand_ins,
            slices,
            pointees,
            values: SecondaryMap::with_default(UNKNOWN),
            memory,
            results: Vec::new(),
        }
    }

    /// How many operations of a block are in the slice.
    pub fn size(&self, block: usize) -> usize {
        self.slices[block].len()
    }

    pub fn value(&self, operand: Operand) -> Option<KnownWord> {
        Some(self.value_or_guess(operand)).filter(|known| known.basis != Basis::Data)
    }

    fn value_or_guess(&self, operand: Operand) -> KnownWord {
        match operand {
            Operand::Reg(reg) => self.values[reg],
            Operand::Int(word) => KnownWord { word, basis: Basis::Constants },
            Operand::Float(_) | Operand::Fixed(_) => UNKNOWN,
        }
    }

    /// Whether a guard holds, as 0 or 1.
    pub fn condition(&self, guard: Option<Guard>) -> Option<KnownWord> {
        Some(self.guess(guard)).filter(|known| known.basis != Basis::Data)
    }

    /// Whether a guard holds, guessed if it depends on the data.
    pub fn guess(&self, guard: Option<Guard>) -> KnownWord {
        let Some(Guard { reg, negated }) = guard else { return self.value_or_guess(Operand::Int(1)) };
        KnownWord { word: ((self.values[reg].word != 0) != negated).into(), ..self.values[reg] }
    }

    /// A number of rows that depends on the data is the one expected, or else one.
    pub fn transfer_size(&self, transfer: &Op) -> TransferSize {
        let expected = transfer.address.and_then(|near| self.cfg.objects[near.object].traffic.rows);
        let unknown = [1.0, expected.map_or(1.0, |rows| rows.mean())];
        let [row_bytes, rows] = [0, 1].map(|factor| {
            let known = transfer.sources.get(SIZE.start + factor).and_then(|&source| self.value(source));
            known.map_or(unknown[factor], |known| f64::from(known.word.max(0)))
        });
        TransferSize { row_bytes, rows }
    }

    /// Evaluates the operations of a block that lie in `positions`. The operation after them, or else the block's last,
    /// can then read its operands.
    pub fn advance(&mut self, block: usize, positions: std::ops::Range<usize>) {
        let first = self.slices[block].partition_point(|&position| position < positions.start);
        let end = self.slices[block].partition_point(|&position| position < positions.end);
        let BasicBlock { ops, issues, .. } = &self.cfg.blocks[block];
        let cycle = |position: usize| issues.get(position).or(issues.last()).map(|issue| issue.cycle);
        let mut word = positions.start.checked_sub(1).and_then(cycle);
        for index in first..=end {
            let position = if index < end { self.slices[block][index] } else { positions.end };
            if word.is_none() || word != cycle(position) {
                self.finish_word();
            }
            word = cycle(position);
            if index < end {
                self.evaluate(&ops[position]);
            }
        }
    }

    /// Makes the results of these blocks unknown, because they may have run any number of times.
    pub fn forget(&mut self, blocks: std::ops::Range<usize>) {
        self.finish_word();
        for block in blocks {
            for index in 0..self.slices[block].len() {
                self.forget_results(&self.cfg.blocks[block].ops[self.slices[block][index]]);
            }
        }
        self.finish_word();
    }

    fn finish_word(&mut self) {
        self.results.drain(..).for_each(|(reg, value)| self.values[reg] = value);
    }

    fn forget_results(&mut self, op: &Op) {
        self.results.extend(
            op.dests.iter().map(|&dest| (dest, KnownWord { basis: Basis::Data, ..self.values[dest] })),
        );
        if let Some(object) = written_object(self.cfg, op) {
            self.memory.remove(&object);
        }
    }

    fn evaluate(&mut self, op: &Op) {
        let outcome = match self.guess(op.guard) {
            KnownWord { word: 0, basis } => (basis != Basis::Data).then_some(()),
            guard => self.carry_out(op, guard.basis),
        };
        if outcome.is_none() {
            self.forget_results(op);
        }
    }

    fn carry_out(&mut self, op: &Op, mut basis: Basis) -> Option<()> {
        let is_scalar = op.dests.iter().all(|&dest| self.cfg.unit(dest) == Unit::Scalar);
        let opcode = self.stand_ins[op.opcode].or(is_scalar.then_some(op.opcode))?;
        let effect = self.cfg.tables.opcodes[opcode].effect;
        if effect == Effect::Fence {
            return self.transfer(op);
        }
        let base = op.address.and_then(|address| address.base).map_or(Operand::Int(0), Operand::Reg);
        let mut word = |operand| {
            let known = self.value_or_guess(operand);
            basis = basis.max(known.basis);
            known.word
        };
        let start = word(base).wrapping_add(op.address.map_or(0, |address| address.offset));
        let sources: SmallVec<[i32; 3]> = op.sources.iter().map(|&source| word(source)).collect();
        match effect {
            Effect::Store { bytes } => {
                let object = self.value(base).and(op.address)?.object;
                let size = self.cfg.objects[object].bytes as usize;
                let memory = self.memory.entry(object).or_insert_with(|| vec![(GUESS, Basis::Data); size]);
                let cells = memory.get_mut(start as usize..)?.get_mut(..bytes as usize)?;
                cells.iter_mut().zip(sources[0].to_le_bytes()).for_each(|(cell, byte)| *cell = (byte, basis));
            }
            Effect::Load { bytes } => {
                let memory =
                    self.memory.get(&op.address?.object).and_then(|memory| memory.get(start as usize..));
                let mut word = 0_u32;
                for index in 0..bytes as usize {
                    let cell = memory.and_then(|cells| cells.get(index)).unwrap_or(&(GUESS, Basis::Data));
                    (word, basis) = ((word | u32::from(cell.0)).rotate_right(8), basis.max(cell.1));
                }
                let (unused, is_signed) = (32 - 8 * bytes, self.meanings.is_signed_load(opcode));
                let word =
                    if is_signed { word.cast_signed() >> unused } else { (word >> unused).cast_signed() };
                self.results.push((op.dests[0], KnownWord { word, basis }));
            }
            Effect::Copy => self.results.push((op.dests[0], KnownWord { word: sources[0], basis })),
            Effect::Address => self.results.push((op.dests[0], KnownWord { word: start, basis })),
            _ => {
                for (from_last, &dest) in op.dests.iter().rev().enumerate() {
                    let result = self.meanings.result(opcode, from_last, &sources);
                    self.results.push((dest, result.map_or(UNKNOWN, |word| KnownWord { word, basis })));
                }
            }
        }
        Some(())
    }

    /// Follows the transfers that copy a whole object, as those of parameters and tables do.
    fn transfer(&mut self, op: &Op) -> Option<()> {
        let (near, from) = (op.address?.object, self.pointees[op.sources[FROM].reg()?]?);
        if from != near {
            let TransferSize { row_bytes, rows } = self.transfer_size(op);
            let is_whole = |bytes: &&Bytes| bytes.len() as f64 == row_bytes * rows;
            let bytes = self.memory.get(&from).filter(is_whole)?.clone();
            self.memory.insert(near, bytes);
        }
        Some(())
    }
}

/// The scalar object that an operation may change.
fn written_object(cfg: &Cfg, op: &Op) -> Option<Object> {
    let (effect, object) = (cfg.tables.effect(op), op.address?.object);
    let writes = effect.is_store() || effect == Effect::Fence;
    (writes && cfg.objects[object].unit == Unit::Scalar).then_some(object)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ValueHome {
    Reg(Reg),
    Object(Object),
}

/// By block, the operations that a count, a condition or the size of a transfer may depend on.
fn slices(cfg: &Cfg, stand_ins: &StandIns) -> Vec<Vec<usize>> {
    let is_scalar = |reg: &Reg| cfg.unit(*reg) == Unit::Scalar;
    let has_forks = cfg.blocks.iter().any(|block| cfg.switches(block));
    let (mut writers, mut wanted) = (FxHashMap::<ValueHome, SmallVec<[_; 2]>>::default(), Vec::new());
    for (index, block) in cfg.blocks.iter().enumerate() {
        for (position, op) in block.ops.iter().enumerate() {
            let regs =
                op.dests.iter().copied().filter(|dest| has_forks || is_scalar(dest)).map(ValueHome::Reg);
            for holder in regs.chain(written_object(cfg, op).map(ValueHome::Object)) {
                writers.entry(holder).or_default().push((index, position));
            }
            match cfg.tables.effect(op) {
                Effect::Control => wanted.extend(op.reads().map(ValueHome::Reg)),
                Effect::Fence => {
                    let sizes =
                        op.sources.iter().take(SIZE.end).skip(SIZE.start).filter_map(|size| size.reg());
                    wanted.extend(sizes.chain(op.guard.map(|guard| guard.reg)).map(ValueHome::Reg));
                }
                _ => {}
            }
        }
    }
    let mut slices = vec![Vec::new(); cfg.blocks.len()];
    while let Some(holder) = wanted.pop() {
        for (index, position) in writers.remove(&holder).unwrap_or_default() {
            let op = &cfg.blocks[index].ops[position];
            slices[index].push(position);
            match cfg.tables.effect(op) {
                Effect::Fence => {}
                _ if stand_ins[op.opcode].is_some() => wanted.extend(op.reads().map(ValueHome::Reg)),
                _ if !op.dests.iter().all(is_scalar) => {}
                effect => {
                    wanted.extend(op.reads().filter(is_scalar).map(ValueHome::Reg));
                    let read = op.address.filter(|_| effect != Effect::Address);
                    wanted.extend(read.map(|address| ValueHome::Object(address.object)));
                }
            }
        }
    }
    for slice in &mut slices {
        slice.sort_unstable();
        slice.dedup();
    }
    slices
}
