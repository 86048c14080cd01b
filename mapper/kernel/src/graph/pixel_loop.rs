//! A loop whose state stays in registers, as a node of the graph.

use ir::{InstKind, Kind, Loop, LoopKind, Op, Range, Value};
use lir::{Type, Unit};
use plan::{PerAxis, PixelLoop, Program};
use rustc_hash::FxHashMap;

use super::{Grid, KernelBuilder, Node, NodeExpr, NodeInfo, View};

/// The assumed trip count of a loop whose count is unknown. It is a guess, and affects only costs.
const USUAL_ITERATIONS: f64 = 8.0;

/// A [`PixelLoop`], with the types of its values.
#[derive(Debug)]
pub struct TypedLoop {
    pub body: Loop,
    /// The values that it reads from outside, except tables, in ascending order.
    pub inputs: Vec<Value>,
    /// For a loop that is not per-pixel: a mask outside which the initial values may serve as the results.
    pub gate: Option<Value>,
    /// The type of each value. A target without scalar arithmetic keeps scalars in vectors, equal in all lanes.
    pub types: FxHashMap<Value, Type>,
    /// What each look-up reads, by its result.
    pub tables: FxHashMap<Value, LookupTable>,
}

#[derive(Clone, Copy, Debug)]
pub struct LookupTable {
    pub view: View,
    pub last: i64,
}

impl TypedLoop {
    /// Scalars go to the given unit. `table` returns the view of a table, with a stride of zero between cells.
    pub fn new(
        program: &Program,
        looped: &PixelLoop,
        scalars: Unit,
        mut table: impl FnMut(Value) -> View,
    ) -> Self {
        let ty = |value: Value| &program.module.values[value].ty;
        let (mut defined, mut tables) = (looped.body.defined(), FxHashMap::default());
        looped.body.body.walk(&mut |inst| defined.extend(inst.kind.defined()));
        looped.body.body.walk_ops(|dest, op| {
            if let Op::Index { array, .. } = *op {
                tables
                    .insert(dest, LookupTable { view: table(array), last: ty(array).elements() as i64 - 1 });
            }
        });
        let typed = |value: Value| {
            let unit = if ty(value).is_image() { Unit::Vector } else { scalars };
            (value, Type { kind: ty(value).kind, unit, range: program.ranges[value] })
        };
        let inputs = looped.inputs.iter().copied().filter(|&input| ty(input).shape.is_empty()).collect();
        Self {
            body: looped.body.clone(),
            inputs,
            gate: looped.gate,
            types: defined.into_iter().map(typed).collect(),
            tables,
        }
    }

    /// For a per-pixel loop, the position of the carried mask of active pixels.
    pub fn mask(&self) -> Option<usize> {
        mask_of(&self.body)
    }

    /// Whether it is, or holds, a per-pixel loop.
    pub fn has_masks(&self) -> bool {
        let is_masked = |inst: &InstKind| matches!(inst, InstKind::Loop(inner) if mask_of(inner).is_some());
        self.mask().is_some() || self.body.body.any(&is_masked)
    }

    /// Whether an input has any use besides initialising a carried value.
    pub fn reads_again(&self, input: Value) -> bool {
        self.body.body.yields.contains(&input) || self.body.body.any(&|inst| inst.operands().contains(&input))
    }

    /// The types of the images that are carried, by inner loops too.
    pub fn state(&self) -> Vec<Type> {
        let mut carried = self.body.carried.clone();
        self.body.body.walk(&mut |inst| {
            if let InstKind::Loop(inner) = &inst.kind {
                carried.extend(&inner.carried);
            }
        });
        carried.iter().filter_map(|carried| self.image(carried.current)).collect()
    }

    pub fn image(&self, value: Value) -> Option<Type> {
        self.types.get(&value).copied().filter(|ty| ty.unit == Unit::Vector)
    }

    pub fn iterations(&self, looped: &Loop) -> f64 {
        let LoopKind::Counted { index, .. } = looped.kind else { return USUAL_ITERATIONS };
        let Range { min, max } = self.types[&index].range;
        max.abs_diff(min).min(u8::MAX.into()) as f64 + 1.0
    }
}

pub fn mask_of(looped: &Loop) -> Option<usize> {
    let LoopKind::PerPixel { active } = looped.kind else { return None };
    looped.carried.iter().position(|carried| carried.current == active)
}

impl KernelBuilder<'_> {
    /// The nodes of some results of a loop. It takes one operand for each of the loop's inputs.
    pub fn looped(
        &mut self,
        looped: TypedLoop,
        grid: Grid,
        operands: &[Node],
        results: &[Value],
    ) -> Vec<Node> {
        let types: Vec<Type> = results.iter().map(|result| looped.types[result]).collect();
        let expr = NodeExpr::Loop(self.graph.add_loop(looped), operands.to_vec());
        let info = self.graph.describe(expr, Kind::Bool, Range::BOOL, self.lir.origin());
        let varies = PerAxis::new(true, true);
        let whole = self.graph.insert(NodeInfo { grid: Some(grid), varies, is_certain: false, ..info });
        let outcome =
            |(&result, ty): (&Value, Type)| self.node(NodeExpr::Outcome(whole, result), ty.kind, ty.range);
        results.iter().zip(types).map(outcome).collect()
    }
}
