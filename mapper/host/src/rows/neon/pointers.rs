//! Keeps addresses in the general registers that a kernel leaves free.
//!
//! An access adds either an index or a constant to its base, never both. So a row that is accessed at several offsets
//! has its pointer and its index added up in a register, which is advanced whenever the index is.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::instruction::{Address, Datum, Direction, Inst, X};
use super::{Emitter, POINTERS, SCRATCH, scalar};
use crate::rows::code::{Op, RowAddress, RowCode, RowSource};
use crate::rows::isa::Instruction;

/// How many registers take turns, if there are too few for all the bases.
const ROTATING: usize = 4;

/// A pointer, and the scalar register that has been added to it.
type Base = (usize, Option<u8>);

pub struct Pointers {
    /// The bases that stay in a register for the whole call.
    pinned: Vec<(X, Base)>,
    /// The registers that cache the others, the least recently used first.
    rotating: Vec<(X, Option<Base>)>,
    /// Whether a pointer's accesses need their index added beforehand.
    is_summed: FxHashMap<usize, bool>,
}

impl Pointers {
    pub fn new(code: &RowCode, mut free: Vec<X>) -> Self {
        let accesses = || code.ops().filter_map(|op| Some((op.place.pointer?, op)));
        let (mut is_summed, mut uses) = (FxHashMap::default(), FxHashMap::<Base, usize>::default());
        for (pointer, op) in accesses() {
            let is_plain = matches!(op.instruction, Instruction::Load(_) | Instruction::Store(_));
            *is_summed.entry(pointer).or_default() |= !is_plain || op.is_strided() || op.place.offset != 0;
        }
        for (pointer, op) in accesses() {
            *uses.entry((pointer, op.place.index.filter(|_| is_summed[&pointer]))).or_default() += 1;
        }
        let mut wanted = Vec::from_iter(uses.keys().copied());
        wanted.sort_unstable_by_key(|base| (Reverse(uses[base]), *base));
        let turns = if wanted.len() > free.len() { ROTATING } else { 0 };
        let rotating = free.drain(..turns).map(|register| (register, None)).collect();
        Self { pinned: free.into_iter().zip(wanted).collect(), rotating, is_summed }
    }

    /// The registers that take turns are never preserved ones.
    pub fn uses(&self, register: X) -> bool {
        self.pinned.iter().any(|&(known, _)| known == register)
    }

    pub fn forget_rotating(&mut self) {
        self.rotating.iter_mut().for_each(|(_, held)| *held = None);
    }
}

impl Emitter {
    /// Those with an index are loaded when that is set.
    pub fn load_pinned_pointers(&mut self) {
        for (register, base) in self.pointers.pinned.clone() {
            if base.1.is_none() {
                self.load_base(register, base);
            }
        }
    }

    fn load_base(&mut self, register: X, (pointer, index): Base) {
        self.asm.access(Direction::Load, Datum::Pointer(register), POINTERS, 8 * pointer as i32);
        if let Some(index) = index {
            self.asm.push(Inst::Add(register, register, scalar(index)));
        }
    }

    /// Brings the sums up to date, after an operation that wrote a scalar.
    pub fn follow_index(&mut self, op: &Op) {
        let index = Some(op.dest);
        self.pointers.rotating.iter_mut().for_each(|(_, held)| _ = held.take_if(|base| base.1 == index));
        for (register, base) in self.pointers.pinned.clone().into_iter().filter(|(_, base)| base.1 == index) {
            match (op.instruction, op.sources) {
                (Instruction::ScalarAdd, [RowSource::Register(source), RowSource::Word(step), _])
                    if source == op.dest =>
                {
                    self.asm.add(register, register, step, false);
                }
                _ => self.load_base(register, base),
            }
        }
    }

    /// The register to which the place's offset is added. A plain load or store goes through [`Self::move_datum`].
    pub fn base(&mut self, RowAddress { pointer, index, .. }: RowAddress) -> X {
        let Some(base) = pointer.map(|pointer| (pointer, index)) else { return SCRATCH };
        if let Some(&(register, _)) = self.pointers.pinned.iter().find(|(_, known)| *known == base) {
            return register;
        }
        let rotating = &mut self.pointers.rotating;
        let position = rotating.iter().position(|&(_, held)| held == Some(base));
        let (register, _) = rotating.remove(position.unwrap_or(0));
        rotating.push((register, Some(base)));
        if position.is_none() {
            self.load_base(register, base);
        }
        register
    }

    pub fn move_datum(&mut self, direction: Direction, datum: Datum, place: RowAddress) {
        if let Some((pointer, index)) = place.pointer.zip(place.index)
            && !self.pointers.is_summed[&pointer]
        {
            let base = self.base(RowAddress { index: None, ..place });
            return self.asm.push(Inst::Access(direction, datum, Address::Indexed(base, scalar(index))));
        }
        let base = self.base(place);
        self.asm.access(direction, datum, base, place.offset);
    }
}
