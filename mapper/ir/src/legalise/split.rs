//! Splits arrays into single elements and flat tables, and drops the `Where` around instructions.
//!
//! ```text
//! rgb * [2, 3, 4]  →  r * 2; g * 3; b * 4
//! ```

use cranelift_entity::SecondaryMap;

use super::tables::{Parts, is_table};
use crate::build::{Builder, Header};
use crate::graph::Graph;
use crate::{
    Block, Combine, Elem, InstKind, Kind, Loop, LoopKind, Module, Op, Passes, Range, Shape, Type, Value,
};

struct Splitter<'a> {
    old: &'a Graph,
    new: Builder,
    parts: SecondaryMap<Value, Option<Parts>>,
}

pub(crate) fn split_arrays(module: &mut Module, passes: &Passes) -> bool {
    let old = Graph::of(module);
    let mut splitter = Splitter { old: &old, new: Builder::new(module, passes), parts: SecondaryMap::new() };
    splitter.insts(&module.body);
    let mut yields = Vec::new();
    for (&value, port) in module.body.yields.iter().zip(&module.outputs) {
        splitter.new.origin = port.origin;
        if port.ty.is_image() || port.ty.shape.is_empty() {
            yields.extend(splitter.pack(&[value]));
        } else {
            yields.push(splitter.new.table(&splitter.get(value)));
        }
    }
    splitter.new.finish(module, yields);
    module.is_split = true;
    true
}

/// About how many operations splitting adds to the module.
pub fn growth_by_splitting(module: &Module) -> u64 {
    let (ty, mut added) = (|value: Value| &module.values[value].ty, 0);
    module.body.walk_ops(|dest, op| {
        let elements = if is_table(ty(dest)) { 1 } else { ty(dest).elements() };
        let operations = match *op {
            Op::Matmul { right, .. } if ty(dest).is_image() => 2 * elements * ty(right).shape[0] as usize,
            Op::Index { array, index } if ty(array).is_image() && ty(index).is_image() => {
                ty(array).elements()
            }
            _ => elements,
        };
        added += operations as u64 - 1;
    });
    added
}

fn element_type(ty: &Type) -> Type {
    Type { shape: Shape::new(), ..*ty }
}

/// How many values stand for one of this type where a loop or a branch passes it on.
fn width(ty: &Type) -> usize {
    if is_table(ty) { 1 } else { ty.elements() }
}

impl Splitter<'_> {
    fn get(&self, old: Value) -> Parts {
        self.parts[old].clone().expect("a value is defined before its uses")
    }

    fn element(&mut self, old: Value, position: usize) -> Value {
        self.new.element(&self.get(old), position)
    }

    /// An element with the spread of the old value.
    fn exact_element(&mut self, old: Value, position: usize) -> Value {
        let element = self.element(old, position);
        self.new.spread(element, &element_type(self.old.ty(old)))
    }

    fn set(&mut self, old: Value, parts: Parts) {
        let info = &self.old.values[old];
        match (&parts, &info.name) {
            (Parts::Table(table), name) => self.new.name(*table, name.as_ref()),
            (Parts::Elements(elements), name) if info.ty.shape.is_empty() => {
                self.new.name(elements[0], name.as_ref())
            }
            (Parts::Elements(elements), Some(name)) => {
                for (position, &element) in elements.iter().enumerate() {
                    self.new.name(element, Some(&format!("{name}[{position}]").into()));
                }
            }
            (Parts::Elements(_), None) => {}
        }
        self.parts[old] = Some(parts);
    }

    fn pack(&mut self, old: &[Value]) -> Vec<Value> {
        let mut packed = Vec::new();
        for &value in old {
            match self.old.ty(value) {
                ty if is_table(ty) => packed.push(self.new.table(&self.get(value))),
                ty => packed.extend((0..ty.elements()).map(|position| self.exact_element(value, position))),
            }
        }
        packed
    }

    fn unpack(&mut self, old: impl IntoIterator<Item = Value>, mut packed: &[Value]) {
        for value in old {
            let ty = self.old.ty(value);
            let (own, rest) = packed.split_at(width(ty));
            self.set(value, if is_table(ty) { Parts::Table(own[0]) } else { Parts::Elements(own.into()) });
            packed = rest;
        }
    }

    fn insts(&mut self, block: &Block) {
        for inst in &block.insts {
            self.new.origin = inst.origin;
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    let parts = self.op(op, self.old.ty(*dest));
                    self.set(*dest, parts);
                }
                InstKind::Where { body, .. } => self.insts(body),
                InstKind::If { condition, then, otherwise, results } => {
                    let condition = self.element(*condition, 0);
                    let [then, otherwise] = [(then, true), (otherwise, false)].map(|(arm, truth)| {
                        let scope = self.new.open_arm(condition, truth);
                        self.insts(arm);
                        let yields = self.pack(&arm.yields);
                        self.new.close_arm(scope, yields)
                    });
                    let merged = self.new.branch(condition, then, otherwise);
                    self.unpack(results.iter().copied(), &merged);
                }
                InstKind::Loop(looped) => self.looped(looped),
                InstKind::Break { condition, values } => {
                    let (condition, values) = (self.element(*condition, 0), self.pack(values));
                    self.new.break_if(condition, values);
                }
            }
        }
    }

    fn looped(&mut self, Loop { kind, carried, body }: &Loop) {
        let header = match *kind {
            LoopKind::Counted { start, end, .. } => {
                Header::Counted { start: self.element(start, 0), end: self.element(end, 0) }
            }
            LoopKind::Open => Header::Open,
            LoopKind::Recurrence { axis, backward } => Header::Recurrence { axis, backward },
            LoopKind::PerPixel { active } => {
                let before = carried.iter().take_while(|carried| carried.current != active);
                Header::PerPixel { active: before.map(|carried| width(self.old.ty(carried.current))).sum() }
            }
        };
        let inits =
            carried.iter().flat_map(|it| self.pack(&[it.init]).into_iter().map(|init| (init, it.range)));
        let inits = inits.collect();
        let open = self.new.open_loop(header, inits);
        self.unpack(carried.iter().map(|carried| carried.current), &open.current);
        if let (LoopKind::Counted { index, .. }, Some(new)) = (*kind, open.index()) {
            self.unpack([index], &[new]);
        }
        self.insts(body);
        let next = self.pack(&body.yields);
        let results = self.new.close_loop(open, next);
        self.unpack(carried.iter().map(|carried| carried.result), &results);
    }

    fn op(&mut self, op: &Op, ty: &Type) -> Parts {
        let is_array = !ty.shape.is_empty();
        match *op {
            Op::Input { index, .. } if is_array && ty.is_image() => {
                let element = |element| Op::Input { index, element: Some(element) };
                (0..ty.elements() as u32).map(|it| self.new.typed(element(it), &element_type(ty))).collect()
            }
            Op::Const(_) | Op::Input { .. } | Op::Param { .. } if is_array => {
                Parts::Table(self.new.typed(op.clone(), &Type::table(ty.kind, ty.elements())))
            }
            Op::Histogram { bins, .. } => self.histogram(op, bins, ty),
            Op::Elem(..) | Op::Splat(_) if is_table(ty) => self.on_tables(op, ty),
            Op::Splat(operand) => {
                (0..ty.elements()).map(|position| self.element(operand, position)).collect()
            }
            Op::Array(ref items) => {
                let items: Vec<_> = items.iter().map(|&item| self.get(item)).collect();
                self.new.concatenate(&items, ty)
            }
            Op::Index { array, index } => {
                let index = self.element(index, 0);
                self.new.item(&self.get(array), self.old.ty(array), index)
            }
            Op::Swizzle { array, ref items } => {
                let item = |&position: &u32| {
                    let index = self.new.int(position.into());
                    self.new.item(&self.get(array), self.old.ty(array), index)
                };
                let items: Vec<_> = items.iter().map(item).collect();
                self.new.concatenate(&items, ty)
            }
            Op::Insert { array, index, item } if is_table(ty) => self.store(array, index, item),
            Op::Insert { array, index, item } => {
                let index = self.element(index, 0);
                self.new.replace_item(&self.get(array), ty, index, &self.get(item))
            }
            Op::Slice { .. } => self.on_tables(op, ty),
            Op::Reshape(array) if !self.old.ty(array).is_image() => self.get(array),
            Op::Reshape(image) => {
                let channels =
                    (0..self.old.ty(image).elements()).map(|channel| self.exact_element(image, channel));
                let channels = Vec::from_iter(channels);
                let whole = self.new.interleave(&channels);
                self.new.table_of(whole, ty)
            }
            Op::Transpose(matrix) if let Some(Op::Array(columns)) = self.old.op(matrix) => {
                self.new.side_by_side(&Vec::from_iter(columns.iter().map(|&column| self.get(column))), ty)
            }
            Op::Transpose(matrix) => self.new.transpose(&self.get(matrix), ty),
            Op::Matmul { left, right } => {
                self.new.matmul(&self.get(left), &self.get(right), self.old.ty(right).shape[0] as usize, ty)
            }
            Op::Reduce { combine, source } | Op::Scan { combine, source, .. }
                if !self.old.ty(source).is_image() =>
            {
                let is_float_sum = combine == Combine::Sum && ty.kind == Kind::Float;
                match self.get(source) {
                    Parts::Elements(elements) if !is_array && !is_float_sum => {
                        let combined = |a, b| self.new.binary(combine.elem(ty.kind), a, b);
                        elements.iter().copied().reduce(combined).into_iter().collect()
                    }
                    _ => self.on_tables(op, ty),
                }
            }
            _ => (0..ty.elements()).map(|position| self.on_elements(op, ty, position)).collect(),
        }
    }

    /// One histogram for each element of the weights, and then their bins side by side.
    fn histogram(&mut self, op: &Op, bins: u32, ty: &Type) -> Parts {
        let (each, elements) = (Type::table(ty.kind, bins as usize), ty.item().elements());
        let of_element = |position| {
            let mut op = op.clone();
            op.map_operands(|operand| self.exact_element(operand, position));
            Parts::Table(self.new.typed(op, &each))
        };
        let tables: Vec<Parts> = (0..elements).map(of_element).collect();
        if let [only] = &tables[..] {
            return only.clone();
        }
        self.new.side_by_side(&tables, ty)
    }

    fn on_tables(&mut self, op: &Op, ty: &Type) -> Parts {
        let mut op = op.clone();
        op.map_operands(|operand| {
            if self.old.ty(operand).shape.is_empty() {
                self.element(operand, 0)
            } else {
                self.new.table(&self.get(operand))
            }
        });
        if ty.shape.is_empty() {
            return Parts::from_iter([self.new.op(op)]);
        }
        Parts::Table(self.new.typed(op, &Type::table(ty.kind, ty.elements())))
    }

    fn on_elements(&mut self, op: &Op, ty: &Type, position: usize) -> Value {
        let mut op = op.clone();
        if let Op::Elem(elem, operands) = &mut op {
            operands.iter_mut().for_each(|operand| *operand = self.element(*operand, position));
            return match operands[..] {
                [condition, a, b] => self.new.select(condition, a, b),
                _ => self.new.elem(*elem, operands),
            };
        }
        op.map_operands(|operand| self.exact_element(operand, position));
        let element = self.new.typed(op, &element_type(ty));
        self.new.graph.unspread(element)
    }

    /// A store to a table. `t[i][j] = v` arrives as a row that is read, changed and put back, and becomes one write.
    fn store(&mut self, array: Value, index: Value, mut item: Value) -> Parts {
        let (mut holder, mut path) = ((array, index), vec![index]);
        while let Some(&Op::Insert { array: row, index, item: inner }) = self.old.op(item)
            && self.old.op(row) == Some(&Op::Index { array: holder.0, index: holder.1 })
        {
            (holder, item) = ((row, index), inner);
            path.push(index);
        }
        let (ty, table) = (self.old.ty(array), self.new.table(&self.get(array)));
        let path: Vec<_> = path.into_iter().map(|index| self.element(index, 0)).collect();
        let (start, item) = (self.start_of(&path, ty), self.get(item));
        Parts::Table(self.new.write(table, start, &item))
    }

    /// Where the part at `path` starts in a flat table of type `ty`; past its end if an index is out of range.
    fn start_of(&mut self, path: &[Value], ty: &Type) -> Value {
        if ty.shape.len() == 1 {
            return path[0];
        }
        let builder = &mut self.new;
        let (mut start, mut inside, mut stride) = (builder.int(0), builder.bool(true), ty.elements() as i64);
        for (&index, &length) in path.iter().zip(&ty.shape) {
            let positions = Range::new(0, i64::from(length) - 1);
            stride /= i64::from(length);
            let clamped = builder.clamp(index, positions);
            let (valid, offset) =
                (builder.binary(Elem::Eq, index, clamped), builder.with_int(Elem::Mul, clamped, stride));
            (inside, start) =
                (builder.binary(Elem::And, inside, valid), builder.binary(Elem::Add, start, offset));
        }
        let end = builder.int(ty.elements() as i64);
        builder.select(inside, start, end)
    }
}
