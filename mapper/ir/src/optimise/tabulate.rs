//! Turns a costly function of one narrow image into a look-up. The same operations run once on a table of all
//! the values that the image can take, so the bits stay the same. A table of constants is folded.
//!
//! ```text
//! pow(img / 255.0, g)  →  pow([0, 1, …, 255] / 255.0, g)[img]
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{Rebuild, Rewrite, rebuild};
use crate::graph::Graph;
use crate::{Costs, Elem, Kind, Literal, Module, Op, Passes, Range, Ranges, Type, Value};

const MOST_ENTRIES: i128 = 1024;
/// Bounds the work of searching and folding, in operations times entries.
const MOST_WORK: u64 = 1 << 20;
/// A function that is barely dearer than a look-up may pack or fuse better, so it must cost this many times as much.
const LEAST_RATIO: f64 = 2.0;
const SHARED_ROUNDS: f64 = 8.0;

/// Pixel operations, in order, whose last depends on no image but `argument`.
struct PixelFunction {
    argument: Value,
    domain: Range,
    steps: Vec<Value>,
}

struct Tabulator {
    graph: Graph,
    functions: FxHashMap<Value, PixelFunction>,
}

pub(crate) fn tabulate_functions(module: &mut Module, passes: &Passes) -> bool {
    let (graph, ranges) = (Graph::of(module), Ranges::of(module, passes));
    let mut functions = FxHashMap::default();
    let mut work = 0;
    for (result, argument) in results(module, &graph, &ranges) {
        let function =
            PixelFunction { argument, domain: ranges[argument], steps: steps(&graph, result, argument) };
        work += function.steps.len() as u64 * function.entries();
        if work > MOST_WORK {
            break;
        }
        let costs = Costs { pixels: module.pixels_per_lane(graph.size(argument)), ..module.costs };
        if function.pays(&graph, &ranges, costs) {
            functions.insert(result, function);
        }
    }
    !functions.is_empty() && rebuild(module, passes, &mut Tabulator { graph, functions })
}

/// Each function of one narrow image that something else reads, with that image.
fn results(module: &Module, graph: &Graph, ranges: &Ranges) -> Vec<(Value, Value)> {
    let is_narrow = |value: Value| {
        let (least, greatest) = ranges[value].wide();
        graph.kind(value) == Kind::Int && greatest - least < MOST_ENTRIES
    };
    let mut arguments: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let (mut other_uses, mut found) = (module.use_counts(), Vec::new());
    module.body.walk_ops(|dest, op| {
        let Op::Elem(_, operands) = op else { return };
        let images = || operands.iter().copied().filter(|&operand| graph.ty(operand).is_image());
        let mut theirs = images().map(|image| arguments[image].or(is_narrow(image).then_some(image)));
        if let Some(argument) =
            theirs.next().flatten().filter(|&first| theirs.all(|other| other == Some(first)))
        {
            arguments[dest] = Some(argument);
            images().for_each(|image| other_uses[image] -= 1);
            found.push((dest, argument));
        }
    });
    // A function of a coordinate is computed once for a row or a column anyway.
    found.retain(|&(dest, argument)| {
        other_uses[dest] > 0 && !matches!(graph.op(argument), Some(Op::Coordinate(_)))
    });
    found
}

fn steps(graph: &Graph, result: Value, argument: Value) -> Vec<Value> {
    let (mut pending, mut seen) = (vec![result], FxHashSet::default());
    while let Some(value) = pending.pop() {
        if value != argument && graph.ty(value).is_image() && seen.insert(value) {
            pending.extend(step(graph, value).1);
        }
    }
    let mut steps: Vec<Value> = seen.into_iter().collect();
    steps.sort_unstable();
    steps
}

fn step(graph: &Graph, value: Value) -> (Elem, &[Value]) {
    let Some(Op::Elem(elem, operands)) = graph.op(value) else {
        unreachable!("a function has pixel operations")
    };
    (*elem, operands)
}

impl PixelFunction {
    fn entries(&self) -> u64 {
        self.domain.max.abs_diff(self.domain.min) + 1
    }

    /// Each lane has a copy of the table, whose entries are computed first unless they are constants.
    fn pays(&self, graph: &Graph, ranges: &Ranges, costs: Costs) -> bool {
        let (mut cost, mut is_constant) = (0.0, true);
        for &value in &self.steps {
            let (elem, operands) = step(graph, value);
            cost += costs.of_elem(elem, graph, ranges, value, operands);
            is_constant &=
                operands.iter().all(|&value| graph.ty(value).is_image() || graph.literal(value).is_some());
        }
        let result = self.steps[self.steps.len() - 1];
        let words = if graph.kind(result) == Kind::Int && ranges[result].bits() > 32 { 2.0 } else { 1.0 };
        // An entry is loaded, and stored where the pixels are.
        let entries = self.entries() as f64;
        // Where lanes share the work, each takes a few entries, and its operations wait for one another.
        let computing = (entries * cost).min(entries * costs.shared_entry + SHARED_ROUNDS * cost);
        let making = 2.0 * words * entries + if is_constant { 0.0 } else { computing };
        LEAST_RATIO * costs.pixels * words * costs.look_up + making < costs.pixels * cost
    }
}

impl Rewrite for Tabulator {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, _: &Op) -> Option<Value> {
        let function = self.functions.get(&dest)?;
        let Range { min, max } = function.domain;
        let domain = rebuild.new.literals((min..=max).map(Literal::Int).collect());
        let mut tables = FxHashMap::from_iter([(function.argument, domain)]);
        for &value in &function.steps {
            let (elem, operands) = step(&self.graph, value);
            let copy =
                |operand: &Value| tables.get(operand).copied().unwrap_or_else(|| rebuild.get(*operand));
            let operands: Vec<Value> = operands.iter().map(copy).collect();
            tables.insert(value, rebuild.new.elem(elem, &operands));
        }
        let argument = rebuild.get(function.argument);
        let table = rebuild
            .new
            .spread(tables[&dest], &Type::table(self.graph.kind(dest), function.entries() as usize));
        let index = rebuild.new.with_int(Elem::Sub, argument, min);
        Some(rebuild.new.index(table, index))
    }
}
