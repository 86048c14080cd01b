//! Writes a module's body. Each operation is folded, simplified and numbered as it is added.

mod control;
mod positions;
mod rebuild;
mod template;

use std::hash::BuildHasher;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::{
    Block, Elem, Inst, InstKind, Kind, Literal, Module, Op, Origin, Pass, Passes, Range, Ranges, Size,
    Spread, Type, Value, ValueInfo,
};

pub use control::Header;
pub use rebuild::{Rebuild, Rewrite, rebuild_by};
pub(crate) use rebuild::{rebuild, simplify};
pub use template::TemplateRead;

/// How deep rules may call on further rules. It bounds the work on each operation.
const RULE_DEPTH: u32 = 12;

pub struct Builder {
    pub graph: Graph,
    pub ranges: Ranges,
    pub passes: Passes,
    /// Given to each new instruction.
    pub origin: Origin,
    insts: Vec<Inst>,
    /// The visible values by the hashes of their definitions, and the order in which they came into view. Whole
    /// definitions as keys would push a long program out of the cache.
    numbered: FxHashMap<u64, Value>,
    visible: Vec<u64>,
    rule_depth: u32,
}

impl Builder {
    pub fn new(module: &Module, passes: &Passes) -> Self {
        Self {
            graph: Graph::empty(module),
            ranges: Ranges::new(passes),
            passes: *passes,
            origin: Origin::new(0),
            insts: Vec::with_capacity(module.body.insts.len()),
            numbered: FxHashMap::with_capacity_and_hasher(module.body.insts.len(), Default::default()),
            visible: Vec::new(),
            rule_depth: 0,
        }
    }

    /// Replaces the body and the values of `module`.
    pub fn finish(self, module: &mut Module, yields: Vec<Value>) {
        module.values = self.graph.values;
        module.body = Block { insts: self.insts, yields };
    }

    pub fn ty(&self, value: Value) -> &Type {
        self.graph.ty(value)
    }

    /// Names a value that has no name yet. Constants are shared too widely for a name to mean much.
    pub fn name(&mut self, value: Value, name: Option<&Arc<str>>) {
        if name.is_some() && self.graph.values[value].name.is_none() && self.graph.literal(value).is_none() {
            self.graph.values[value].name = name.cloned();
        }
    }

    /// The value of `op`, with exactly the type `ty`.
    pub fn typed(&mut self, mut op: Op, ty: &Type) -> Value {
        let value = match op {
            Op::Splat(value) => value,
            Op::Const(_) | Op::Input { .. } | Op::Param { .. } | Op::Coordinate(_) | Op::Slice { .. } => {
                self.append(op, ty.clone())
            }
            Op::Reshape(_) | Op::Layer { .. } => self.append(op, ty.clone()),
            Op::Scatter { .. } => {
                self.normalise_operands(&mut op);
                self.append(op, ty.clone())
            }
            _ => self.op(op),
        };
        self.spread(value, ty)
    }

    /// The value of an operation whose operands decide its type. If it turns out to be the same on every pixel or
    /// in every element, it may lack that part of the type: see [`Builder::spread`].
    pub fn op(&mut self, mut op: Op) -> Value {
        self.normalise_operands(&mut op);
        if self.rule_depth < RULE_DEPTH {
            self.rule_depth += 1;
            let simpler = self.simplify(&op);
            self.rule_depth -= 1;
            if let Some(value) = simpler {
                return value;
            }
        }
        self.verbatim(op)
    }

    /// The value of an operation as it stands, with no rule applied to it.
    pub fn verbatim(&mut self, op: Op) -> Value {
        let ty = op.result_type(&self.graph.values).expect("the other operations are added with their type");
        self.append(op, ty)
    }

    /// Pixel operations take their operands unspread, and whole-image operations take true images. Their size must
    /// come from one of the operands.
    fn normalise_operands(&mut self, op: &mut Op) {
        match op {
            Op::Elem(elem, operands) => {
                operands.iter_mut().for_each(|operand| *operand = self.plain(*operand));
                if elem.is_commutative() && self.rank(operands[0]) > self.rank(operands[1]) {
                    operands.swap(0, 1);
                }
            }
            Op::Index { index, .. } => *index = self.plain(*index),
            Op::At { x, y, .. } => (*x, *y) = (self.plain(*x), self.plain(*y)),
            Op::Scatter { .. } | Op::Histogram { .. } | Op::Grow { .. } => {
                let size = op.operands().iter().find_map(|&it| self.ty(it).size()).expect("one is an image");
                op.map_operands(|value| self.image(value, size))
            }
            _ => {}
        }
    }

    /// Orders the operands of commutative operations: images, then scalars, then constants.
    fn rank(&self, value: Value) -> (bool, bool, Value) {
        (matches!(self.graph.op(value), Some(Op::Const(_))), !self.ty(value).is_image(), value)
    }

    /// The value unspread, or the constant that it is known to be at this point.
    fn plain(&mut self, value: Value) -> Value {
        let value = self.graph.unspread(value);
        if matches!(self.graph.op(value), Some(Op::Const(_))) {
            return value;
        }
        self.only_value(self.ranges[value], self.graph.kind(value)).unwrap_or(value)
    }

    fn only_value(&mut self, range: Range, kind: Kind) -> Option<Value> {
        let value = range.single().filter(|_| self.passes.enabled(Pass::Ranges))?;
        Some(self.literal(Literal::of_kind(kind, value)))
    }

    fn append(&mut self, op: Op, ty: Type) -> Value {
        let hash = FxBuildHasher.hash_one((&op, &ty));
        if let Some(&value) = self.numbered.get(&hash)
            && self.graph.op(value) == Some(&op)
            && *self.ty(value) == ty
        {
            return value;
        }
        let range = self.ranges.of_op(&self.graph, &op, &ty);
        if !matches!(op, Op::Const(_) | Op::Splat(_))
            && let Some(constant) = self.only_value(range, ty.kind)
        {
            return constant;
        }
        let dest = self.declare(ty, range);
        self.ranges.set_interval(&self.graph, dest, &op);
        if self.passes.enabled(Pass::ValueNumbering)
            || matches!(op, Op::Const(_) | Op::Input { .. } | Op::Param { .. })
        {
            self.numbered.insert(hash, dest);
            self.visible.push(hash);
        }
        self.graph.ops[dest] = Some(op.clone());
        self.push(InstKind::Eval { dest, op });
        dest
    }

    fn declare(&mut self, ty: Type, range: Range) -> Value {
        let value = self.graph.values.push(ValueInfo { ty, name: None });
        self.ranges.set(value, range);
        value
    }

    fn push(&mut self, kind: InstKind) {
        self.insts.push(Inst { kind, origin: self.origin });
    }

    /// The value with exactly the type `ty`.
    pub fn spread(&mut self, value: Value, ty: &Type) -> Value {
        if self.ty(value) == ty {
            return value;
        }
        let inner = self.graph.unspread(value);
        if self.ty(inner) == ty { inner } else { self.append(Op::Splat(inner), ty.clone()) }
    }

    pub fn image(&mut self, value: Value, size: Size) -> Value {
        self.spread(value, &self.ty(value).with_spread(Spread::Image(size)))
    }

    pub fn literal(&mut self, literal: Literal) -> Value {
        self.append(Op::Const(Arc::new([literal])), Type::scalar(literal.kind()))
    }

    /// A table of one or more literals.
    pub fn literals(&mut self, literals: Arc<[Literal]>) -> Value {
        let ty = Type::table(literals[0].kind(), literals.len());
        self.append(Op::Const(literals), ty)
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.literal(Literal::Int(value))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.literal(Literal::Bool(value))
    }

    pub fn float(&mut self, value: f32) -> Value {
        self.literal(Literal::float(value))
    }

    pub fn elem(&mut self, elem: Elem, operands: &[Value]) -> Value {
        self.op(Op::Elem(elem, SmallVec::from_slice(operands)))
    }

    pub fn unary(&mut self, elem: Elem, a: Value) -> Value {
        self.elem(elem, &[a])
    }

    pub fn binary(&mut self, elem: Elem, a: Value, b: Value) -> Value {
        self.elem(elem, &[a, b])
    }

    /// A binary operation with a constant integer on the right.
    pub fn with_int(&mut self, elem: Elem, a: Value, b: i64) -> Value {
        let b = self.int(b);
        self.binary(elem, a, b)
    }

    /// A binary operation with a constant f32 on the right.
    pub fn with_float(&mut self, elem: Elem, a: Value, b: f32) -> Value {
        let b = self.float(b);
        self.binary(elem, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Elem::Not, a)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if a == b { a } else { self.elem(Elem::Select, &[condition, a, b]) }
    }

    pub fn clamp(&mut self, mut value: Value, range: Range) -> Value {
        if self.graph.kind(value) != Kind::Int {
            return value;
        }
        if range.min > i64::MIN {
            value = self.with_int(Elem::Max, value, range.min);
        }
        if range.max < i64::MAX {
            value = self.with_int(Elem::Min, value, range.max);
        }
        value
    }

    pub fn index(&mut self, array: Value, index: Value) -> Value {
        self.op(Op::Index { array, index })
    }
}
