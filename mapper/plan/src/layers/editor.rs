//! A module whose operations can be added and replaced in any order. They are put in order at the end.

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{
    Block, Elem, Inst, InstKind, Kind, Literal, Module, Op, Origin, Passes, Range, Ranges, Type, Value,
    ValueInfo,
};
use rustc_hash::FxHashMap;

pub struct Editor<'m> {
    original: &'m Module,
    module: Module,
    pub ranges: SecondaryMap<Value, Range>,
    pub entries: SecondaryMap<Value, Entry>,
    /// The results of the original operations, in program order.
    pub order: Vec<Value>,
    /// The element-wise operations of each run that have at most one image among their operands.
    numbered: FxHashMap<(u32, Op), Value>,
}

#[derive(Clone, Default)]
pub struct Entry {
    pub op: Option<Op>,
    pub origin: Option<Origin>,
    /// Numbers the runs of operations between loops and branches. Operations move only within their run.
    pub run: u32,
    pub uses: u32,
    /// The most sums of products on a path to it. Sums of one depth cannot depend on each other.
    pub depth: u32,
    /// Whether it is a term of such a sum.
    pub is_term: bool,
    /// The element-wise operations on images that read it.
    pub readers: Vec<Value>,
}

impl<'m> Editor<'m> {
    pub fn new(original: &'m Module, passes: &Passes) -> Self {
        let (ranges, (entries, order, numbered)) =
            (Ranges::of(original, passes).table().clone(), Default::default());
        let mut editor = Self { original, module: original.declarations(), ranges, entries, order, numbered };
        editor.index(&original.body, &mut 0);
        original.use_counts().iter().for_each(|(value, &uses)| editor.entries[value].uses = uses);
        editor
    }

    fn index(&mut self, block: &Block, run: &mut u32) {
        for inst in &block.insts {
            let InstKind::Eval { dest, ref op } = inst.kind else {
                for inner in inst.kind.blocks() {
                    *run += 1;
                    self.index(inner, run);
                }
                *run += 1;
                continue;
            };
            self.entries[dest] =
                Entry { op: Some(op.clone()), origin: Some(inst.origin), run: *run, ..Entry::default() };
            self.order.push(dest);
            if let Op::Elem(_, operands) = op
                && self.is_image(dest)
            {
                operands.iter().for_each(|&operand| self.entries[operand].readers.push(dest));
                if self.only_image(operands).is_some() {
                    self.numbered.insert((*run, op.clone()), dest);
                }
            }
        }
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.module.values[value].ty
    }

    pub fn is_image(&self, value: Value) -> bool {
        self.ty(value).is_image()
    }

    pub fn op(&self, value: Value) -> Option<&Op> {
        self.entries[value].op.as_ref()
    }

    pub fn elem(&self, value: Value) -> Option<(Elem, &[Value])> {
        if let Op::Elem(elem, operands) = self.op(value)? { Some((*elem, operands)) } else { None }
    }

    pub fn literal(&self, value: Value) -> Option<Literal> {
        if let Op::Const(literals) = self.op(value)? { Some(literals[0]) } else { None }
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        self.literal(value)?.integer()
    }

    /// The position of the one image among some operands.
    pub fn only_image(&self, operands: &[Value]) -> Option<usize> {
        let mut images = (0..operands.len()).filter(|&place| self.is_image(operands[place]));
        images.next().filter(|_| images.next().is_none())
    }

    /// Adds an operation, which will stand just before the first that needs it.
    pub fn add(&mut self, op: Op, ty: Type, range: Range) -> Value {
        let value = self.module.values.push(ValueInfo { ty, name: None });
        self.ranges[value] = range;
        self.entries[value].op = Some(op);
        value
    }

    /// An element-wise operation, for use in a run.
    pub fn compute(&mut self, run: u32, elem: Elem, operands: &[Value]) -> Value {
        let key = (run, Op::Elem(elem, operands.into()));
        self.numbered.get(&key).copied().unwrap_or_else(|| {
            let kinds: Vec<Kind> = operands.iter().map(|&operand| self.ty(operand).kind).collect();
            let ranges: Vec<Range> = operands.iter().map(|&operand| self.ranges[operand]).collect();
            let widest =
                operands.iter().find(|&&operand| !self.ty(operand).is_single()).unwrap_or(&operands[0]);
            let ty = self.ty(*widest).with_kind(elem.result_kind(&kinds));
            let range = elem.range_of_kind(ty.kind, &ranges);
            let value = self.add(key.1.clone(), ty, range);
            self.numbered.insert(key, value);
            value
        })
    }

    pub fn constant(&mut self, run: u32, literal: Literal) -> Value {
        let key = (run, Op::Const([literal].into()));
        self.numbered.get(&key).copied().unwrap_or_else(|| {
            let value = self.add(key.1.clone(), Type::scalar(literal.kind()), Range::of_literal(literal));
            self.numbered.insert(key, value);
            value
        })
    }

    /// A table of some scalars.
    pub fn table(&mut self, items: &[Value]) -> Value {
        let literals: Option<Vec<Literal>> = items.iter().map(|&item| self.literal(item)).collect();
        let op = literals.map_or_else(|| Op::Array(items.into()), |literals| Op::Const(literals.into()));
        self.add(op, Type::table(self.ty(items[0]).kind, items.len()), self.range_of(items))
    }

    pub fn range_of(&self, values: &[Value]) -> Range {
        values.iter().map(|&value| self.ranges[value]).reduce(Range::union).expect("there are values")
    }

    pub fn finish(mut self, passes: &Passes) -> Module {
        self.module.body = self.ordered(&self.original.body, &mut EntitySet::new());
        ir::remove_dead_code(&mut self.module, passes);
        ir::rewrite(&mut self.module, passes, &mut ());
        self.module
    }

    /// The block as it is now, with each operation after those that it reads.
    fn ordered(&self, block: &Block, placed: &mut EntitySet<Value>) -> Block {
        let mut insts = Vec::new();
        for inst in &block.insts {
            let InstKind::Eval { dest, .. } = inst.kind else {
                let mut inst = inst.clone();
                inst.kind.blocks_mut().for_each(|inner| *inner = self.ordered(inner, placed));
                insts.push(inst);
                continue;
            };
            let mut pending = vec![(dest, false)];
            while let Some((value, is_ready)) = pending.pop() {
                let Entry { op: Some(op), origin, .. } = &self.entries[value] else { continue };
                if is_ready {
                    let kind = InstKind::Eval { dest: value, op: op.clone() };
                    insts.push(Inst { kind, origin: origin.unwrap_or(inst.origin) });
                } else if placed.insert(value) {
                    pending.push((value, true));
                    pending.extend(op.operands().into_iter().rev().map(|operand| (operand, false)));
                }
            }
        }
        Block { insts, yields: block.yields.clone() }
    }
}
