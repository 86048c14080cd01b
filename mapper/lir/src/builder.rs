//! Builds a function. On the way it infers ranges, folds constants and applies scoped value numbering.

use cranelift_entity::{EntityRef, PrimaryMap};
use ir::{Axis, Elem, Kind, Literal, Origin, Pass, Passes, Range, Storage};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Access, Args, Function, Inst, Object, ObjectInfo, Op, Pattern, Place, Role, Type, Unit, Val, Var, to_args,
};

/// A value, or an integer constant.
#[derive(Clone, Copy, Debug)]
pub enum Arg {
    Val(Val),
    Int(i64),
}

impl From<Val> for Arg {
    fn from(value: Val) -> Self {
        Self::Val(value)
    }
}

impl From<i64> for Arg {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

/// Appends instructions to a function.
///
/// A value made inside a construct must not be used after it. Folding may give a scalar where the operands
/// were vectors, so everything that takes a vector takes a scalar too.
pub struct Builder {
    pub(super) function: Function,
    pub(super) passes: Passes,
    origin: Origin,
    pub(super) lanes: u32,
    pub(super) full_row_bytes: i32,
    pub(super) patterns: FxHashMap<Vec<i64>, Pattern>,
    constants: FxHashMap<Literal, Val>,
    /// The external object that has taken the role of each.
    pub(super) moved: FxHashMap<Object, Object>,
    pub(super) numbered: FxHashMap<(Op, Args, u32), Val>,
    /// The keys that were added to `numbered` inside constructs, oldest first.
    pub(super) scoped: Vec<(Op, Args, u32)>,
    /// For each open construct, the length of `scoped` at its start.
    pub(super) open: Vec<usize>,
}

macro_rules! binary_operations {
    ($($name:ident $elem:ident),*) => {$(
        pub fn $name(&mut self, a: impl Into<Arg>, b: impl Into<Arg>) -> Val {
            let operands = self.pair(a.into(), b.into());
            self.elem(Elem::$elem, &operands)
        }
    )*};
}

impl Builder {
    pub fn new(passes: &Passes) -> Self {
        Self {
            function: Function::default(),
            passes: *passes,
            origin: Origin::new(0),
            lanes: 0,
            full_row_bytes: 0,
            patterns: FxHashMap::default(),
            constants: FxHashMap::default(),
            moved: FxHashMap::default(),
            numbered: FxHashMap::default(),
            scoped: Vec::new(),
            open: Vec::new(),
        }
    }

    pub fn finish(self) -> Function {
        assert!(self.open.is_empty(), "a construct is still open");
        self.function
    }

    /// What has been built so far.
    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn kind(&self, value: Val) -> Kind {
        self.ty(value).kind
    }

    pub fn unit(&self, value: Val) -> Unit {
        self.ty(value).unit
    }

    pub fn range(&self, value: Val) -> Range {
        self.ty(value).range
    }

    pub fn literal(&self, value: Val) -> Option<Literal> {
        self.function.literal(value)
    }

    pub fn constant(&mut self, literal: Literal) -> Val {
        if let Some(&value) = self.constants.get(&literal) {
            return value;
        }
        let ty = Type { kind: literal.kind(), unit: Unit::Scalar, range: Range::of_literal(literal) };
        let value = self.push(Op::Const(literal), [None; 3], ty);
        self.constants.insert(literal, value);
        value
    }

    pub fn int(&mut self, value: i64) -> Val {
        self.constant(Literal::Int(value))
    }

    pub fn bool(&mut self, value: bool) -> Val {
        self.constant(Literal::Bool(value))
    }

    /// An operation with M's semantics. The result is a vector if it depends on one.
    pub fn elem(&mut self, elem: Elem, operands: &[Val]) -> Val {
        let kinds: SmallVec<[Kind; 3]> = operands.iter().map(|&value| self.kind(value)).collect();
        assert!(accepts(elem, &kinds), "{elem} does not take {kinds:?}");
        let literals: Option<SmallVec<[Literal; 3]>> =
            operands.iter().map(|&value| self.literal(value)).collect();
        if let Some(literals) = literals {
            return self.constant(elem.fold(&literals));
        }
        let mut operands = SmallVec::<[Val; 3]>::from_slice(operands);
        if elem.is_commutative() {
            operands.sort_by_key(|&value| (self.literal(value).is_some(), value));
        }
        let ranges: SmallVec<[Range; 3]> = operands.iter().map(|&value| self.range(value)).collect();
        let kind = elem.result_kind(&kinds);
        let range = elem.range_of_kind(kind, &ranges);
        if let Some(value) = range.single() {
            return self.constant(Literal::of_kind(kind, value));
        }
        if let Some(simpler) = self.simplify(elem, &operands) {
            return self.assume(simpler, range);
        }
        let unit = self.widest_unit(&operands);
        self.pure(Op::Elem(elem), to_args(&operands), Type { kind, unit, range })
    }

    binary_operations!(add Add, sub Sub, mul Mul, div Div, rem Rem, min Min, max Max, and And, or Or, xor Xor);
    binary_operations!(shl Shl, shr Shr, eq Eq, ne Ne, lt Lt, le Le);

    pub fn not(&mut self, value: Val) -> Val {
        self.elem(Elem::Not, &[value])
    }

    pub fn select(&mut self, condition: Val, a: impl Into<Arg>, b: impl Into<Arg>) -> Val {
        let [a, b] = self.pair(a.into(), b.into());
        self.elem(Elem::Select, &[condition, a, b])
    }

    /// The same bits, known to lie in `range`. It costs nothing.
    pub fn assume(&mut self, value: Val, range: Range) -> Val {
        let ty = self.ty(value);
        if ty.kind == Kind::Float || range.contains(ty.range) {
            return value;
        }
        let range = ty.range.intersect(range);
        if let Some(only) = range.single() {
            return self.constant(Literal::of_kind(ty.kind, only));
        }
        let value = self.function.unassumed(value);
        self.pure(Op::Assume(range), to_args(&[value]), Type { range, ..ty })
    }

    /// The low 32 bits of an integer, as an i32 with the full range. It costs nothing.
    pub fn forget(&mut self, value: Val) -> Val {
        if let Some(known) = self.function.integer(value) {
            return self.int((known as i32).into());
        }
        let ty = Type { kind: Kind::Int, unit: self.unit(value), range: Range::of(Storage::I32) };
        self.pure(Op::Forget, to_args(&[value]), ty)
    }

    pub fn object(&mut self, unit: Unit, bytes: u64, role: Role) -> Object {
        self.function.objects.push(ObjectInfo::new(unit, bytes, role))
    }

    pub fn load(&mut self, place: Place, storage: Storage) -> Val {
        let (index, access) = self.access(place, storage);
        let unit = self.function.objects[place.object].unit;
        let ty = Type { kind: storage.kind(), unit, range: Range::of(storage) };
        self.push(Op::Load(access), [index, None, None], ty)
    }

    /// Stores the low bits of `value`, in the lanes where `guard` holds.
    pub fn store(&mut self, place: Place, storage: Storage, value: Val, guard: Option<Val>) {
        let Some(guard) = self.open_guard(guard) else { return };
        let (index, access) = self.access(place, storage);
        let unit = self.function.objects[place.object].unit;
        assert!(self.unit(value) <= unit, "a vector is stored to a scalar object");
        assert!(guard.is_none_or(|guard| self.unit(guard) <= unit), "a scalar store has a vector guard");
        self.effect(Op::Store(access), [index, Some(value), guard]);
    }

    /// Each lane's position along an axis that has `count` lanes.
    pub fn lane_index(&mut self, axis: Axis, count: u32) -> Val {
        if count <= 1 {
            return self.int(0);
        }
        let ty = Type { kind: Kind::Int, unit: Unit::Vector, range: Range::new(0, i64::from(count) - 1) };
        self.pure(Op::LaneIndex(axis), [None; 3], ty)
    }

    /// The value in the lane with the next higher or lower index. The last lane takes `edge`, or wraps round.
    pub fn neighbour(&mut self, value: Val, axis: Axis, higher: bool, edge: Option<Val>) -> Val {
        let ty = self.ty(value);
        if ty.unit == Unit::Scalar && edge.is_none_or(|edge| edge == value) {
            return value;
        }
        let range = edge.map_or(ty.range, |edge| ty.range.union(self.range(edge)));
        let ty = Type { kind: ty.kind, unit: Unit::Vector, range };
        self.pure(Op::Neighbour { axis, higher }, [Some(value), edge, None], ty)
    }

    /// The bitwise OR of `value` over the lanes where `guard` holds, as a scalar.
    pub fn any_lane(&mut self, value: Val, guard: Option<Val>) -> Val {
        let Type { kind, unit, range } = self.ty(value);
        let zero = self.constant(Literal::zero(kind));
        let Some(guard) = self.open_guard(guard).filter(|_| value != zero) else { return zero };
        if unit == Unit::Scalar {
            let Some(guard) = guard else { return value };
            let enabled = self.any_lane(guard, None);
            return self.select(enabled, value, zero);
        }
        if let Some(guard) = guard.filter(|&guard| self.unit(guard) == Unit::Scalar) {
            let all = self.any_lane(value, None);
            return self.select(guard, all, zero);
        }
        let top = Range::new(0, range.max.max(0));
        let range = Range::new(range.min.min(0), Elem::Or.range(&[top, top]).max);
        self.pure(Op::AnyLane, [Some(value), guard, None], Type { kind, unit: Unit::Scalar, range })
    }

    pub fn with_objects(passes: &Passes, objects: PrimaryMap<Object, ObjectInfo>) -> Self {
        Self { function: Function { objects, ..Function::default() }, ..Self::new(passes) }
    }

    pub fn function_mut(&mut self) -> &mut Function {
        &mut self.function
    }

    pub fn pair_variables(&mut self, low: Var, high: Var) {
        self.function.pairs.push([low, high]);
    }

    pub fn ty(&self, value: Val) -> Type {
        self.function.insts[value].ty
    }

    pub fn widest_unit(&self, operands: &[Val]) -> Unit {
        operands.iter().map(|&value| self.unit(value)).max().unwrap_or(Unit::Scalar)
    }

    pub fn push(&mut self, op: Op, args: Args, ty: Type) -> Val {
        self.function.insts.push(Inst { op, args, ty, lanes: self.lanes, origin: self.origin })
    }

    /// Appends an instruction, unless an enclosing scope has the same one (value numbering).
    pub fn pure(&mut self, op: Op, args: Args, ty: Type) -> Val {
        if !self.passes.enabled(Pass::ValueNumbering) {
            return self.push(op, args, ty);
        }
        let next = self.function.insts.next_key();
        let key = (
            op,
            args,
            if ty.unit == Unit::Scalar && matches!(op, Op::Elem(_) | Op::Word(_) | Op::Assume(_) | Op::Forget)
            {
                0
            } else {
                self.lanes
            },
        );
        let value = *self.numbered.entry(key).or_insert(next);
        if value == next {
            self.push(op, args, ty);
            if !self.open.is_empty() {
                self.scoped.push(key);
            }
        }
        value
    }

    pub fn effect(&mut self, op: Op, args: Args) {
        self.push(op, args, Type { kind: Kind::Int, unit: Unit::Scalar, range: Range::FULL });
    }

    /// `None` if the guard is always false, and `Some(None)` if it is always true.
    pub fn open_guard(&self, guard: Option<Val>) -> Option<Option<Val>> {
        match guard.and_then(|guard| self.function.integer(guard)) {
            Some(0) => None,
            Some(_) => Some(None),
            None => Some(guard),
        }
    }

    fn access(&mut self, place: Place, storage: Storage) -> (Option<Val>, Access) {
        let unit = self.function.objects[place.object].unit;
        assert!(place.index.is_none_or(|index| self.unit(index) <= unit), "a vector indexes a scalar object");
        let (index, constant) = place.index.map_or((None, 0), |index| self.split_index(index));
        (
            index,
            Access { object: place.object, offset: place.offset.wrapping_add(constant), storage, stride: 1 },
        )
    }

    /// An integer constant beside a value takes that value's kind.
    fn pair(&mut self, a: Arg, b: Arg) -> [Val; 2] {
        let kind = match (a, b) {
            (Arg::Val(value), _) | (_, Arg::Val(value)) => self.kind(value),
            _ => Kind::Int,
        };
        [a, b].map(|arg| match arg {
            Arg::Val(value) => value,
            Arg::Int(value) => self.constant(Literal::of_kind(kind, value)),
        })
    }
}

fn accepts(elem: Elem, kinds: &[Kind]) -> bool {
    kinds.len() == elem.arity()
        && match *kinds {
            [condition, a, b] => condition == Kind::Bool && a == b,
            [a, b] => a == b && elem.accepts(a),
            _ => elem.accepts(kinds[0]),
        }
}
