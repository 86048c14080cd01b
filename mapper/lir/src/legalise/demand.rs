//! Known-bits and demanded-bits analysis: which bits of each value can be set, and which are used.
//!
//! Legalisation computes only the demanded low bits of a value. Its other bits are undefined. In `(a * b) & 255`,
//! the product needs only its low word.

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Elem, Kind};

use crate::{Function, Inst, Op, Val, Var};

const ALL: u32 = 64;

/// The forms in which a bool is used.
#[derive(Clone, Copy, Default)]
struct Forms {
    flag: bool,
    word: bool,
}

#[derive(Default)]
pub(super) struct DemandedBits {
    possible_ones: SecondaryMap<Val, i64>,
    bits: SecondaryMap<Val, u32>,
    forms: SecondaryMap<Val, Forms>,
    read_as_word: EntitySet<Var>,
}

impl DemandedBits {
    pub fn of(function: &Function) -> Self {
        let mut demand = Self::default();
        for (value, inst) in &function.insts {
            demand.possible_ones[value] = demand.infer_ones(function, inst);
        }
        for (value, inst) in function.insts.iter().rev() {
            if !inst.ty.is_wide() {
                demand.bits[value] = demand.bits[value].min(32);
            }
            if demand.bits[value] > 0 || !inst.op.gives_value() {
                demand.visit(function, value, inst);
            }
        }
        demand
    }

    /// How many low bits of the value are used. More than 32 only if its range needs two words.
    pub fn bits(&self, value: Val) -> u32 {
        self.bits[value]
    }

    pub fn is_only_used_as_word(&self, value: Val) -> bool {
        self.forms[value].word && !self.forms[value].flag
    }

    pub fn is_read_as_word(&self, variable: Var) -> bool {
        self.read_as_word.contains(variable)
    }

    pub fn are_disjoint(&self, a: Val, b: Val) -> bool {
        self.possible_ones[a] & self.possible_ones[b] == 0
    }

    /// Whether `value`, which is `operand & mask`, has the same demanded bits as `operand`.
    pub fn mask_is_needless(&self, value: Val, operand: Val, mask: i64) -> bool {
        (self.possible_ones[operand] & !mask).trailing_zeros() >= self.bits[value]
    }

    fn infer_ones(&self, function: &Function, inst: &Inst) -> i64 {
        let ones = |position| self.possible_ones[inst.arg(position)];
        let constant = inst.args[1].and_then(|operand| function.integer(operand));
        let inferred = match (inst.op, constant) {
            _ if inst.ty.kind != Kind::Int => -1,
            (Op::Const(_), _) => inst.ty.range.min,
            (Op::Assume(_), _) => ones(0),
            (Op::Neighbour { .. }, _) => inst.operands().fold(0, |all, each| all | self.possible_ones[each]),
            (Op::Elem(Elem::And), _) => ones(0) & ones(1),
            (Op::Elem(Elem::Or | Elem::Xor), _) => ones(0) | ones(1),
            (Op::Elem(Elem::Select), _) => ones(1) | ones(2),
            (Op::Elem(Elem::Shl), Some(count)) => ones(0) << count.clamp(0, 63),
            (Op::Elem(Elem::Shr), Some(count)) => ones(0) >> count.clamp(0, 63),
            _ => -1,
        };
        let range = inst.ty.range;
        if range.min < 0 { inferred } else { inferred & (u64::MAX >> (ALL - range.bits())) as i64 }
    }

    fn visit(&mut self, function: &Function, value: Val, inst: &Inst) {
        if let Op::Get(variable) = inst.op
            && self.forms[value].word
        {
            self.read_as_word.insert(variable);
        }
        for (position, operand) in inst.args.into_iter().enumerate() {
            let Some(operand) = operand else { continue };
            if function.insts[operand].ty.kind == Kind::Bool {
                let wanted = self.forms_of_operand(value, inst, position);
                let forms = &mut self.forms[operand];
                *forms = Forms { flag: forms.flag || wanted.flag, word: forms.word || wanted.word };
                self.bits[operand] = 32;
            } else {
                self.bits[operand] =
                    self.bits[operand].max(self.bits_of_operand(function, value, inst, position));
            }
        }
    }

    fn forms_of_operand(&self, value: Val, inst: &Inst, position: usize) -> Forms {
        match (inst.op, position) {
            (Op::Elem(Elem::Not | Elem::And | Elem::Or | Elem::Xor), _) => self.forms[value],
            (Op::Set(_) | Op::AnyLane, 0) => Forms::default(),
            (Op::Elem(Elem::Select) | Op::If | Op::BreakIf, 0)
            | (Op::AnyLane | Op::Compress | Op::Expand, 1)
            | (Op::CountLanes, _)
            | (Op::Store(_), 2) => Forms { flag: true, word: false },
            _ => Forms { flag: false, word: true },
        }
    }

    fn bits_of_operand(&self, function: &Function, value: Val, inst: &Inst, position: usize) -> u32 {
        use Elem::*;
        let bits = self.bits[value];
        let constant = inst.args[1].and_then(|operand| function.integer(operand));
        match (inst.op, position, constant) {
            (Op::Store(access), 1, _) => 8 * access.storage.bytes(),
            (Op::Set(variable), ..) if function.variables[variable].is_wide() => ALL,
            (Op::Elem(FromBits) | Op::Load(_) | Op::Store(_) | Op::Set(_) | Op::Repeat { .. }, ..) => 32,
            (Op::Induction(_) | Op::Transfer(_) | Op::Intrinsic(_) | Op::Effect(_), ..) => 32,
            _ if inst.ty.kind != Kind::Int => ALL,
            (Op::Elem(And), 0, Some(mask @ 1..)) if !self.mask_is_needless(value, inst.arg(0), mask) => {
                bits.min(mask.ilog2() + 1)
            }
            (Op::Elem(Shl), 0, Some(count)) => bits.saturating_sub(count.clamp(0, 63) as u32).max(1),
            (Op::Elem(Shr), 0, Some(count)) => ALL.min(bits + count.clamp(0, 63) as u32),
            (Op::Elem(Shl), 0, None) | (Op::Elem(Add | Sub | Mul | And | Or | Xor | Select), ..) => bits,
            (Op::Assume(_) | Op::Forget | Op::Neighbour { .. } | Op::AnyLane, ..) => bits,
            (Op::Shuffle(_) | Op::Lane(_) | Op::Compress | Op::Expand, ..) => bits,
            _ => ALL,
        }
    }
}
