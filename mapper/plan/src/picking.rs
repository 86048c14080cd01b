//! Moves an index that differs from pixel to pixel back through the stages that make the array, so that each pixel
//! computes only the channel that it picks.
//!
//! ```text
//! ([a + t[s - 256 * i] for i in 0..8] - b)[k]  →  a + t[s - 256 * k] - b[k]
//! ```
//!
//! The items of an array are matched by anti-unification: they must be one formula but for some constants.

use ir::build::{Builder, Rebuild, Rewrite};
use ir::{Elem, InstKind, Kind, Literal, Module, Op, Pass, Passes, Range, Value};
use rustc_hash::FxHashMap;

/// Among fewer items, a few selections are cheaper than an index.
const FEWEST_ITEMS: usize = 4;
/// Bounds the search through the stages of an array, and through the formula of its items.
const DEEPEST: u32 = 12;
const MOST_STEPS: usize = 200;

pub fn push_indices_back(module: &mut Module, passes: &Passes) {
    let picks = |inst: &InstKind| matches!(inst, InstKind::Eval { op, .. } if picked(module, op).is_some());
    if passes.enabled(Pass::Algebra) && module.body.any(&picks) {
        ir::rewrite(module, passes, &mut Picker);
    }
}

/// The array and the index, if each pixel picks one of its own channels.
fn picked(module: &Module, op: &Op) -> Option<(Value, Value)> {
    let &Op::Index { array, index } = op else { return None };
    let (ty, is_image) = (&module.values[array].ty, module.values[index].ty.is_image());
    (is_image && ty.is_image() && ty.shape.len() == 1 && ty.elements() >= FEWEST_ITEMS)
        .then_some((array, index))
}

struct Picker;

impl Rewrite for Picker {
    fn op(&mut self, rebuild: &mut Rebuild, _: Value, op: &Op) -> Option<Value> {
        let (array, index) = picked(rebuild.old, op)?;
        let (array, index, builder) = (rebuild.get(array), rebuild.get(index), &mut rebuild.new);
        let last = builder.ty(array).elements() as i64 - 1;
        let (index, known) = (builder.clamp(index, Range::new(0, last)), FxHashMap::default());
        // What a failed attempt has written is dead code.
        Pick { builder, index, known, steps: 0 }.of_array(array, DEEPEST)
    }
}

struct Pick<'b> {
    builder: &'b mut Builder,
    index: Value,
    known: FxHashMap<Vec<Value>, Value>,
    steps: usize,
}

impl Pick<'_> {
    /// The picked item, if that needs no more than one selection among the channels of another array.
    fn of_array(&mut self, array: Value, depth: u32) -> Option<Value> {
        self.steps += 1;
        match self.builder.graph.op(array).filter(|_| depth > 0 && self.steps < MOST_STEPS)?.clone() {
            Op::Array(items) => self.of_items(items, DEEPEST),
            Op::Elem(elem, operands) => {
                let (mut items, mut selections, mut formulas) = (Vec::new(), 0, 0);
                for operand in operands {
                    let is_array = !self.builder.ty(operand).shape.is_empty();
                    let own = is_array.then(|| self.of_array(operand, depth - 1));
                    formulas += usize::from(matches!(own, Some(Some(_))));
                    selections += usize::from(own == Some(None));
                    items.push(own.map_or(operand, |own| {
                        own.unwrap_or_else(|| self.builder.index(operand, self.index))
                    }));
                }
                (formulas > 0 && selections <= 1).then(|| self.builder.elem(elem, &items))
            }
            _ => None,
        }
    }

    fn of_items(&mut self, items: Vec<Value>, depth: u32) -> Option<Value> {
        let items = Vec::from_iter(items.into_iter().map(|item| self.builder.graph.unspread(item)));
        if items.iter().all(|&item| item == items[0]) {
            return Some(items[0]);
        }
        if let Some(&known) = self.known.get(&items) {
            return Some(known);
        }
        self.steps += 1;
        (depth > 0 && self.steps < MOST_STEPS && self.builder.ty(items[0]).shape.is_empty()).then_some(())?;
        let graph = &self.builder.graph;
        let picked = if let Some(literals) = items.iter().map(|&item| graph.literal(item)).collect() {
            self.of_constants(literals)
        } else if let Some((base, addends)) = offsets(self.builder, &items) {
            let addend = self.of_constants(addends);
            self.builder.binary(Elem::Add, base, addend)
        } else {
            let ops = items.iter().map(|&item| graph.op(item).cloned()).collect::<Option<Vec<Op>>>()?;
            let is_alike = |op: &Op| match (op, &ops[0]) {
                (Op::Elem(elem, _), Op::Elem(first, _)) => elem == first,
                (Op::Index { array, .. }, Op::Index { array: first, .. }) => {
                    array == first && !graph.ty(*array).is_image()
                }
                _ => false,
            };
            ops.iter().all(is_alike).then_some(())?;
            let column =
                |place: usize| self.of_items(ops.iter().map(|op| op.operands()[place]).collect(), depth - 1);
            let mut operands =
                (0..ops[0].operands().len()).map(column).collect::<Option<Vec<_>>>()?.into_iter();
            let mut op = ops[0].clone();
            op.map_operands(|_| operands.next().expect("it has as many"));
            self.builder.op(op)
        };
        self.known.insert(items, picked);
        Some(picked)
    }

    /// A product if they are evenly spaced, and else a look-up.
    fn of_constants(&mut self, literals: Vec<Literal>) -> Value {
        if let [Literal::Int(first), Literal::Int(second), ..] = literals[..]
            && let step = second.wrapping_sub(first)
            && (0..)
                .zip(&literals)
                .all(|(at, &it)| it == Literal::Int(first.wrapping_add(step.wrapping_mul(at))))
        {
            let further = self.builder.with_int(Elem::Mul, self.index, step);
            return self.builder.with_int(Elem::Add, further, first);
        }
        let table = self.builder.literals(literals.into());
        self.builder.index(table, self.index)
    }
}

/// Integers as one value plus a constant for each. Algebra has dropped the constants that are 0.
fn offsets(Builder { graph, .. }: &Builder, items: &[Value]) -> Option<(Value, Vec<Literal>)> {
    let parts = |&item: &Value| match graph.op(item) {
        Some(Op::Elem(Elem::Add, terms)) if let Some(addend) = graph.literal(terms[1]) => (terms[0], addend),
        _ => (item, Literal::Int(0)),
    };
    let (bases, addends): (Vec<Value>, _) = items.iter().map(parts).unzip();
    (graph.kind(items[0]) == Kind::Int && bases.iter().all(|&base| base == bases[0]))
        .then_some((bases[0], addends))
}
