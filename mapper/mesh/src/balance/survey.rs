//! The analysis that the rewrites share, and the builder with which they emit a new function.

use cranelift_entity::{EntityRef, SecondaryMap};
use ir::{Kind, Literal, Note, Origin, Range};
use rustc_hash::FxHashSet;

pub(super) use codegen::Legalised;
use lir::{Args, Function, Inst, Op, Type, Unit, Usage, Val, Word, to_args};

pub(super) struct BlockSurvey<'f> {
    pub function: &'f Function,
    notes: &'f [Note],
    /// The live instructions, in program order.
    pub live: Vec<Val>,
    pub uses: SecondaryMap<Val, u32>,
    pub last_user: SecondaryMap<Val, Option<Val>>,
    /// The basic block of each instruction. A marker ends its block.
    pub block: SecondaryMap<Val, u32>,
}

impl<'f> BlockSurvey<'f> {
    pub fn of(Legalised { function, notes }: &'f Legalised) -> Self {
        let usage = Usage::of(function);
        let (mut live, mut last_user, mut block) = (Vec::new(), SecondaryMap::new(), SecondaryMap::new());
        let mut current = 0;
        for (value, inst) in function.insts.iter().filter(|&(value, _)| usage.is_live(value)) {
            live.push(value);
            inst.operands().for_each(|operand| last_user[operand] = Some(value));
            block[value] = current;
            current += u32::from(inst.op.is_marker());
        }
        Self { function, notes, live, uses: usage.uses, last_user, block }
    }

    pub fn size(&self) -> usize {
        self.live.len()
    }

    pub fn inst(&self, value: Val) -> &'f Inst {
        &self.function.insts[value]
    }

    /// The operation that computes a value on the vector unit.
    pub fn word(&self, value: Val) -> Option<Word> {
        match *self.inst(value) {
            Inst { op: Op::Word(word), ty: Type { unit: Unit::Vector, .. }, .. } => Some(word),
            _ => None,
        }
    }

    /// Whether `value` is used just once, in the block of `user`.
    pub fn is_private(&self, value: Val, user: Val) -> bool {
        self.uses[value] == 1 && self.block[value] == self.block[user]
    }
}

/// Appends instructions unchanged. The usual builder would fold and share what the rewrites have separated.
pub(super) struct RawBuilder {
    pub function: Function,
    pub origin: Origin,
    notes: Vec<Note>,
    noted: FxHashSet<Origin>,
}

impl RawBuilder {
    /// An empty function with the variables and the objects of the surveyed one.
    pub fn like(survey: &BlockSurvey) -> Self {
        let source = survey.function;
        let (variables, pairs, objects) =
            (source.variables.clone(), source.pairs.clone(), source.objects.clone());
        Self {
            function: Function { variables, pairs, objects, ..Function::default() },
            origin: Origin::new(0),
            notes: survey.notes.to_vec(),
            noted: FxHashSet::default(),
        }
    }

    /// Records that the current source line is rewritten.
    pub fn note(&mut self, text: &str) {
        if self.noted.insert(self.origin) {
            self.notes.push(Note { origin: self.origin, text: text.to_string() });
        }
    }

    /// The new function, if anything in it is rewritten.
    pub fn finish(self) -> Option<Legalised> {
        (!self.noted.is_empty()).then_some(Legalised { function: self.function, notes: self.notes })
    }

    /// Declares that every iteration of the loops among these constructs uses the same scratch word.
    pub fn share_memory_in(&mut self, constructs: &[Val]) {
        for &construct in constructs {
            if let Op::Repeat { independent, .. } = &mut self.function.insts[construct].op {
                *independent = false;
            }
        }
    }

    pub fn copy(&mut self, inst: &Inst, args: Args) -> Val {
        self.function.insts.push(Inst { args, ..*inst })
    }

    pub fn vector(&mut self, op: Op, args: Args, kind: Kind) -> Val {
        self.push(op, args, Type { kind, unit: Unit::Vector, range: Range::FULL })
    }

    /// As in legalisation, an operation on scalars is a scalar: a vector unit cannot combine a scalar's flag.
    pub fn word(&mut self, word: Word, operands: &[Val]) -> Val {
        let units = operands.iter().map(|&operand| self.function.insts[operand].ty.unit);
        let unit = units.max().unwrap_or(Unit::Scalar);
        let kind = if word.gives_flag() { Kind::Bool } else { Kind::Int };
        self.push(Op::Word(word), to_args(operands), Type { kind, unit, range: Range::FULL })
    }

    pub fn int(&mut self, value: i32) -> Val {
        let literal = Literal::Int(value.into());
        let ty = Type { kind: Kind::Int, unit: Unit::Scalar, range: Range::of_literal(literal) };
        self.push(Op::Const(literal), [None; 3], ty)
    }

    fn push(&mut self, op: Op, args: Args, ty: Type) -> Val {
        self.function.insts.push(Inst { op, args, ty, lanes: 0, origin: self.origin })
    }
}
