//! Type legalisation: rewrites a function so that every value is one 32-bit word or one flag.
//!
//! An integer whose range fits an i32 or a u32 is one word, and its range picks the signed or the unsigned form of
//! each operation. Any other integer is a pair of words. Selection skips the words that turn out to be unused.
//!
//! ```text
//! c = a + b  (64 bits)    =>    c.low = a.low + b.low; c.high = a.high + b.high + carry(a.low, b.low)
//! ```

mod bools;
mod convert;
mod demand;
mod divide;
mod idioms;
mod integers;
mod lanes;
mod pairs;
mod words;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::{Elem, Kind, Literal, Passes, Range, Storage};

use self::demand::DemandedBits;
use self::pairs::WordPair;
use self::words::WordBuilder;
use crate::{Access, Args, Function, Inst, Op, Sign, Unit, Val, Var, Word};

/// An optional operation is used only if it `is_available`, and is otherwise expanded. If the function `is_packed`
/// into lanes afterwards, it keeps the ranges that packing could not infer again.
pub fn legalise(
    source: &Function,
    passes: &Passes,
    is_packed: bool,
    is_available: &dyn Fn(Word) -> bool,
) -> Function {
    let mut legaliser = Legaliser {
        source,
        demand: DemandedBits::of(source),
        words: WordBuilder::new(passes, source.objects.clone(), is_packed),
        values: SecondaryMap::with_capacity(source.insts.len()),
        variables: PrimaryMap::new(),
        passes: *passes,
        is_available,
    };
    legaliser.declare_variables();
    for (value, inst) in &source.insts {
        legaliser.words.builder().set_origin(inst.origin);
        legaliser.words.builder().set_lanes(legaliser.lanes_of(inst));
        legaliser.values[value] =
            legaliser.lower(value, inst).map(|parts| legaliser.with_range(value, parts));
    }
    Function { transfers: source.transfers.clone(), ..legaliser.words.finish() }
}

/// A low word, and a high word unless that is only the extension of the low one.
#[derive(Clone, Copy, Debug)]
struct Halves<T> {
    low: T,
    high: Option<T>,
}

impl From<Val> for Halves<Val> {
    fn from(low: Val) -> Self {
        Self { low, high: None }
    }
}

impl From<WordPair> for Halves<Val> {
    fn from(pair: WordPair) -> Self {
        Self { low: pair.low, high: Some(pair.high) }
    }
}

struct Legaliser<'a> {
    source: &'a Function,
    demand: DemandedBits,
    words: WordBuilder,
    /// A bool is a flag or a word, whichever was cheaper.
    values: SecondaryMap<Val, Option<Halves<Val>>>,
    variables: PrimaryMap<Var, Halves<Var>>,
    passes: Passes,
    is_available: &'a dyn Fn(Word) -> bool,
}

impl Legaliser<'_> {
    fn declare_variables(&mut self) {
        let mut builder = self.words.builder();
        for (variable, ty) in &self.source.variables {
            let is_flag = ty.kind == Kind::Bool && !self.demand.is_read_as_word(variable);
            let keeps_range = self.words.is_packed && ty.kind != Kind::Float && !ty.is_wide();
            let range = if keeps_range { ty.range } else { Range::FULL };
            builder.set_lanes(self.source.variable_lanes[variable]);
            let mut declare =
                || builder.variable(if is_flag { Kind::Bool } else { Kind::Int }, ty.unit, range);
            let (low, high) = (declare(), ty.is_wide().then(declare));
            if let Some(high) = high {
                builder.pair_variables(low, high);
            }
            self.variables.push(Halves { low, high });
        }
    }

    fn lower(&self, value: Val, inst: &Inst) -> Option<Halves<Val>> {
        if !inst.op.gives_value() {
            self.lower_effect(inst);
            return None;
        }
        if self.demand.bits(value) == 0 {
            return None;
        }
        let words = &self.words;
        Some(match inst.op {
            Op::Const(Literal::Int(constant)) => words.constant_pair(constant).into(),
            Op::Const(literal) => words.builder().constant(literal).into(),
            Op::Elem(elem) => self.lower_elem(value, elem, inst),
            Op::Assume(_) if self.needs_high(value) => self.pair(inst.arg(0)).into(),
            Op::Assume(_) | Op::Forget => self.low(inst.arg(0)).into(),
            Op::LaneIndex(_) => words.pure(inst.op, [None; 3], Kind::Int, Unit::Vector).into(),
            Op::Neighbour { .. } => self
                .each_word(value, |half| words.neighbour(inst.op, half(inst.arg(0)), inst.args[1].map(half))),
            Op::AnyLane => {
                let guard = inst.args[1].map(|guard| self.flag(guard));
                match inst.ty.kind {
                    Kind::Bool => words.any_lane(self.low(inst.arg(0)), guard).into(),
                    _ => self.each_word(value, |half| words.any_lane(half(inst.arg(0)), guard)),
                }
            }
            Op::Load(access) => {
                let index = inst.args[0].map(|index| self.low(index));
                let Halves { low, high } = word_accesses(access);
                let load = |access| words.push(Op::Load(access), [index, None, None], inst.ty.unit);
                Halves { low: load(low), high: high.filter(|_| self.needs_high(value)).map(load) }
            }
            Op::Get(variable) => {
                let Halves { low, high } = self.variables[variable];
                let get = |variable| words.builder().get(variable);
                Halves { low: get(low), high: high.map(get) }
            }
            Op::Intrinsic(_) => words.pure(inst.op, self.words_of(inst), Kind::Int, inst.ty.unit).into(),
            Op::Induction(_) => {
                words.push(inst.op, [Some(self.low(inst.arg(0))), None, None], Unit::Scalar).into()
            }
            _ => self.across_lanes(value, inst),
        })
    }

    fn lower_elem(&self, value: Val, elem: Elem, inst: &Inst) -> Halves<Val> {
        let (a, b) = (inst.arg(0), inst.arg(elem.arity() - 1));
        match (elem, self.source.insts[b].ty.kind) {
            (Elem::Select, _) => {
                let condition = self.flag(a);
                self.each_word(value, |half| self.words.select(condition, half(inst.arg(1)), half(b)))
            }
            (Elem::BoolToInt | Elem::ToBits | Elem::FromBits, _) => self.word(a).into(),
            (Elem::IntToFloat, _) => self.int_to_float(a).into(),
            (Elem::FloatToInt(storage), _) => self.float_to_int(a, storage),
            (_, Kind::Bool) => self.logic(value, elem, a, b).into(),
            _ if elem.is_comparison() => self.comparison(elem, a, b).into(),
            (_, Kind::Float) => {
                self.words.apply(Word::Float(elem), &[self.low(a), self.low(b)][..elem.arity()]).into()
            }
            (_, Kind::Int) => self.arithmetic(value, elem, a, b),
        }
    }

    fn lower_effect(&self, inst: &Inst) {
        let operand = inst.args[0];
        match inst.op {
            Op::Store(access) => self.store(access, inst),
            Op::Set(variable) => self.set(variable, inst.arg(0)),
            Op::Repeat { independent, expected } => {
                self.words.builder().begin_expected_repeat(self.low(inst.arg(0)), independent, expected)
            }
            Op::Transfer(_) | Op::Await(_) | Op::Keep(_) => {
                let operands = inst.args.map(|operand| operand.map(|operand| self.low(operand)));
                self.words.builder().effect(inst.op, operands);
            }
            Op::Effect(_) => {
                let operands = self.words_of(inst);
                self.words.builder().effect(inst.op, operands);
            }
            Op::Loop => self.words.builder().begin_loop(),
            Op::Else => self.words.builder().begin_else(),
            Op::End => self.words.builder().end(),
            _ => {
                let condition = self.flag(operand.expect("a branch has a condition"));
                let mut builder = self.words.builder();
                if inst.op == Op::If { builder.begin_if(condition) } else { builder.break_if(condition) }
            }
        }
    }

    fn store(&self, access: Access, inst: &Inst) {
        let (index, value) = (inst.args[0].map(|index| self.low(index)), inst.arg(1));
        let guard = inst.args[2].map(|guard| self.flag(guard));
        let Some(guard) = self.words.builder().open_guard(guard) else { return };
        let Halves { low, high } = word_accesses(access);
        let store = |access, word| self.words.builder().effect(Op::Store(access), [index, Some(word), guard]);
        store(low, self.word(value));
        if let Some(high) = high {
            store(high, self.high(value));
        }
    }

    fn set(&self, variable: Var, value: Val) {
        let Halves { low, high } = self.variables[variable];
        let ty = self.words.builder().function().variables[low];
        let set = |variable, word| self.words.builder().effect(Op::Set(variable), [Some(word), None, None]);
        set(
            low,
            if ty.kind == Kind::Bool {
                self.words.flag_in(ty.unit, self.flag(value))
            } else {
                self.word(value)
            },
        );
        if let Some(high) = high {
            set(high, self.high(value));
        }
    }

    /// Makes each needed word of `value` from the same word of its operands.
    fn each_word(&self, value: Val, make: impl Fn(&dyn Fn(Val) -> Val) -> Val) -> Halves<Val> {
        let low = make(&|operand| self.word(operand));
        Halves { low, high: self.needs_high(value).then(|| make(&|operand| self.high(operand))) }
    }

    fn range(&self, value: Val) -> Range {
        self.source.insts[value].ty.range
    }

    /// A signedness with which one word can hold both values.
    fn common_sign(&self, a: Val, b: Val) -> Option<Sign> {
        Sign::holding(self.range(a).union(self.range(b)))
    }

    fn needs_high(&self, value: Val) -> bool {
        self.demand.bits(value) > 32
    }

    fn parts(&self, value: Val) -> Halves<Val> {
        self.values[value].expect("an operand is demanded")
    }

    fn low(&self, value: Val) -> Val {
        self.parts(value).low
    }

    /// The low word, with a bool as 0 or 1.
    fn word(&self, value: Val) -> Val {
        self.words.word(self.low(value))
    }

    fn words_of(&self, inst: &Inst) -> Args {
        inst.args.map(|operand| operand.map(|operand| self.word(operand)))
    }

    fn flag(&self, value: Val) -> Val {
        self.words.flag(self.low(value))
    }

    fn high(&self, value: Val) -> Val {
        let (Halves { low, high }, range) = (self.parts(value), self.range(value));
        match Range::new(range.min >> 32, range.max >> 32).single() {
            Some(only) => self.words.int(only),
            None => high.unwrap_or_else(|| self.words.sar(low, 31)),
        }
    }

    fn pair(&self, value: Val) -> WordPair {
        WordPair { low: self.low(value), high: self.high(value) }
    }
}

fn word_accesses(access: Access) -> Halves<Access> {
    if access.storage != Storage::I64 {
        return Halves { low: access, high: None };
    }
    let low = Access { storage: Storage::I32, stride: 2 * access.stride, ..access };
    Halves { low, high: Some(Access { offset: low.offset + 4, ..low }) }
}
