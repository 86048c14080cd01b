//! Lane packing: maps the vectors of a legalised function onto SIMD registers.
//!
//! Legalisation leaves a word or a flag for each lane. Here each vector gets lanes of 8, 16 or 32 bits, as its range
//! and its demanded bits allow, and so takes several registers or part of one. A value may have narrow lanes if no
//! higher bit is demanded, or if its range says how to extend it.
//!
//! ```text
//! s = a + b, on 64 lanes of bytes    =>    s0 = widening_add(low a, low b); s1 = widening_add(high a, high b)
//! ```
//!
//! | Step | Module |
//! |---|---|
//! | The range of each word | `ranges` |
//! | The least width of each value, and the one that its users want | `widths` |
//! | A value at another width; scalars and patterns as vectors | `convert`, `patterns`, `masks` |
//! | The operations | `arithmetic`, `sums`, `pairs`, `memory`, `shuffles` |
//! | Their order | `order` |

mod abilities;
mod arithmetic;
mod convert;
mod masks;
mod memory;
mod order;
mod pairs;
mod patterns;
mod ranges;
mod shuffles;
mod sums;
mod widths;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use ir::{Kind, Pass, Passes, Range};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::abilities::Abilities;
use self::pairs::Pairs;
use self::patterns::ConstantPool;
use self::widths::Widths;
use crate::{Builder, Function, Inst, Op, Packed, Pattern, Type, Unit, Usage, Val, Var, Width, Word};

/// The registers of one value, from its first lanes to its last. Lanes and mask bits past the last are undefined.
type RegisterList = SmallVec<[Val; 4]>;

#[derive(Clone)]
enum PackedValue {
    Scalar(Val),
    /// Made where it is used, at the width that is needed there.
    Pattern(Pattern),
    Vector(Width, RegisterList),
}

struct Packer<'a> {
    source: &'a Function,
    usage: &'a Usage,
    widths: Widths,
    pairs: Pairs,
    passes: Passes,
    register_bytes: u32,
    abilities: Abilities,
    looks_up_bytes: bool,
    builder: Builder,
    forms: SecondaryMap<Val, Option<PackedValue>>,
    /// The vectors whose lanes are known to hold their whole values, and not only the demanded bits.
    exact: EntitySet<Val>,
    variables: PrimaryMap<Var, (Width, SmallVec<[Var; 4]>)>,
    table: ConstantPool,
    /// The latest minimum or maximum of each two values.
    extremes: FxHashMap<(Word, crate::Args), Val>,
    /// The lane count of the current instruction.
    lanes: u32,
}

pub fn pack(source: &Function, usage: &Usage, passes: &Passes, packing: Abilities) -> Function {
    let (register_bytes, abilities) = (packing.register_bytes, packing);
    // Each use of a value requests its conversions again, and relies on value numbering to share them.
    let mut builder = Builder::with_objects(&passes.with(Pass::ValueNumbering), source.objects.clone());
    builder.function_mut().transfers = source.transfers.clone();
    let widths = Widths::of(source, usage, passes, packing);
    let mut packer = Packer {
        source,
        usage,
        pairs: Pairs::of(source, usage, &widths, passes, packing),
        widths,
        passes: *passes,
        register_bytes,
        abilities,
        looks_up_bytes: packing.looks_up_bytes,
        table: ConstantPool::reserve(&mut builder),
        builder,
        forms: SecondaryMap::with_capacity(source.insts.len()),
        exact: EntitySet::new(),
        variables: PrimaryMap::new(),
        extremes: FxHashMap::default(),
        lanes: 0,
    };
    packer.declare_variables();
    for (value, inst) in &source.insts {
        if !matches!(inst.op, Op::Const(_)) && usage.is_live(value) && !packer.pairs.absorbs(value) {
            packer.builder.set_origin(inst.origin);
            packer.lanes = inst.lanes;
            packer.forms[value] = packer.lower(value, inst);
            if abilities.prefers_saturation && packer.is_exact(value, inst) {
                packer.exact.insert(value);
            }
        }
    }
    let mut function = packer.builder.finish();
    packer.table.fill(&mut function);
    order::reorder(&mut function, abilities.overlapped_registers);
    function
}

impl Packer<'_> {
    fn declare_variables(&mut self) {
        for (variable, ty) in &self.source.variables {
            self.lanes = self.source.variable_lanes[variable];
            let width = widths::of_variable(*ty);
            let count = if ty.unit == Unit::Vector { self.count(width) } else { 1 };
            let parts = (0..count).map(|_| self.builder.variable(ty.kind, ty.unit, Range::FULL)).collect();
            self.variables.push((width, parts));
        }
    }

    fn lower(&mut self, value: Val, inst: &Inst) -> Option<PackedValue> {
        let is_vector = |object| self.source.objects[object].unit == Unit::Vector;
        Some(match inst.op {
            Op::Assume(_) => self.form(inst.arg(0)),
            Op::EachLane(pattern) => PackedValue::Pattern(pattern),
            Op::Word(word) if let Some(flag) = self.constant_flag(word, inst) => flag,
            Op::Word(word) if inst.ty.unit == Unit::Vector => self.compute(value, word, inst),
            Op::Load(access) if is_vector(access.object) => self.load(access, inst),
            Op::Store(access) if is_vector(access.object) => {
                self.store(access, inst);
                return None;
            }
            Op::Transfer(transfer) => {
                self.start(transfer, inst);
                return None;
            }
            Op::Shuffle(pattern) => self.shuffle(value, pattern, inst),
            Op::Compress | Op::Expand => self.regroup(value, inst),
            Op::Lane(lane) => PackedValue::Scalar(self.lane(inst.arg(0), lane)),
            Op::CountLanes => PackedValue::Scalar(self.count_lanes(inst.arg(0))),
            Op::AnyLane => PackedValue::Scalar(self.any_lane(inst)),
            Op::Get(variable) => {
                let (width, parts) = &self.variables[variable];
                let registers: RegisterList = parts.iter().map(|&part| self.builder.get(part)).collect();
                match inst.ty.unit {
                    Unit::Vector => PackedValue::Vector(*width, registers),
                    _ => PackedValue::Scalar(registers[0]),
                }
            }
            Op::Set(variable) => {
                self.set(variable, inst.arg(0));
                return None;
            }
            _ => return self.copy_scalar(inst).map(PackedValue::Scalar),
        })
    }

    fn set(&mut self, variable: Var, value: Val) {
        let (width, parts) = self.variables[variable].clone();
        let registers = match self.source.variables[variable] {
            Type { unit: Unit::Scalar, .. } => RegisterList::from_elem(self.scalar(value), 1),
            Type { kind: Kind::Bool, .. } => self.masks(value, width),
            _ => self.registers(value, width),
        };
        for (part, register) in parts.into_iter().zip(registers) {
            self.builder.effect(Op::Set(part), crate::to_args(&[register]));
        }
    }

    fn copy_scalar(&mut self, inst: &Inst) -> Option<Val> {
        let args = inst.args.map(|operand| operand.map(|operand| self.scalar(operand)));
        let first = || args[0].expect("a construct that has an operand keeps it");
        match inst.op {
            Op::Repeat { independent, expected } => {
                self.builder.begin_expected_repeat(first(), independent, expected)
            }
            Op::Loop => self.builder.begin_loop(),
            Op::If => self.builder.begin_if(first()),
            Op::Else => self.builder.begin_else(),
            Op::End => self.builder.end(),
            Op::Word(_) if self.passes.enabled(Pass::ValueNumbering) => {
                return Some(self.builder.pure(inst.op, args, inst.ty));
            }
            _ => return Some(self.builder.push(inst.op, args, inst.ty)),
        }
        None
    }

    fn form(&mut self, value: Val) -> PackedValue {
        match self.source.literal(value) {
            Some(literal) => PackedValue::Scalar(self.builder.constant(literal)),
            None => self.forms[value].clone().expect("a value is made before it is used"),
        }
    }

    fn scalar(&mut self, value: Val) -> Val {
        match self.form(value) {
            PackedValue::Scalar(scalar) => scalar,
            _ => unreachable!("{value} is a vector, where only a scalar will do"),
        }
    }

    fn is_scalar(&self, value: Val) -> bool {
        self.source.insts[value].ty.unit == Unit::Scalar
    }

    /// The width at which a value is in registers already.
    fn home(&self, value: Val) -> Option<Width> {
        match self.forms[value] {
            Some(PackedValue::Vector(width, _)) => Some(width),
            _ => None,
        }
    }

    /// The least width, unless both the operands and the users are wider: then narrowing would gain nothing. Where
    /// narrowing is expensive, one result is narrowed rather than several operands.
    fn width_for(&self, value: Val, inst: &Inst) -> Width {
        let homes = || inst.operands().filter_map(|operand| self.home(operand));
        let width =
            self.widths.least(value).max(homes().max().unwrap_or(Width::W32).min(self.widths.wanted(value)));
        let shared = homes().min().filter(|_| self.abilities.prefers_saturation && homes().count() > 1);
        width.max(shared.unwrap_or(width))
    }

    /// The lanes of a whole register.
    fn capacity(&self, width: Width) -> usize {
        (self.register_bytes / width.bytes()) as usize
    }

    /// The lanes of each register that are in use.
    fn used(&self, width: Width) -> usize {
        self.capacity(width).min(self.lanes as usize)
    }

    /// How many registers a value takes.
    fn count(&self, width: Width) -> usize {
        assert!(self.lanes > 0, "a vector has no lanes");
        (self.lanes as usize).div_ceil(self.capacity(width))
    }

    fn int(&mut self, value: i32) -> Val {
        self.builder.int(value.into())
    }

    /// A constant operand with lanes of this width.
    fn filled(&mut self, value: i32, width: Width) -> Val {
        self.int(width.repeated(value))
    }

    fn emit(&mut self, word: Word, operands: &[Val], unit: Unit) -> Val {
        let mut args = crate::to_args(operands);
        if word.is_commutative() {
            let is_constant =
                |value: Option<Val>| value.and_then(|value| self.builder.literal(value)).is_some();
            args[..2].sort_by_key(|&value| (is_constant(value), value));
        }
        let kind = if word.gives_flag() { Kind::Bool } else { Kind::Int };
        self.builder.pure(Op::Word(word), args, Type { kind, unit, range: Range::of_kind(kind) })
    }

    fn packed(&mut self, packed: Packed, width: Width, operands: &[Val]) -> Val {
        self.emit(Word::Packed(packed, width), operands, Unit::Vector)
    }

    /// Applies `word` to the operands register by register.
    fn each(&mut self, word: Word, operands: &[&RegisterList]) -> RegisterList {
        let operands_at =
            |at: usize| operands.iter().map(|registers| registers[at]).collect::<RegisterList>();
        (0..operands[0].len()).map(|at| self.emit(word, &operands_at(at), Unit::Vector)).collect()
    }
}
