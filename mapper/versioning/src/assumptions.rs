//! What a guard can test: that a parameter is small, that a loop has its default count, or which way a condition goes.

use cranelift_entity::EntitySet;

use ir::Graph;
use ir::{InstKind, Kind, Loop, LoopKind, Module, Op, Origin, Range, Value};

/// The widths at which a bound is tried: those of bytes, halves and words, and what is left of each beside a pixel.
const BITS: [u32; 9] = [3, 5, 7, 8, 11, 15, 16, 23, 31];
/// A guard reads every element of a parameter.
const MOST_ELEMENTS: usize = 256;
const MOST_ASSUMPTIONS: usize = 12;

/// That every element of a scalar lies in a range.
#[derive(Clone, Copy)]
pub(super) struct RangeAssumption {
    pub value: Value,
    /// The parameter that it is. A program may read that in several places.
    pub param: Option<usize>,
    pub range: Range,
    /// What it lies in anyway.
    limits: Range,
    pub origin: Origin,
}

/// All that holds for the defaults. Parameters come before the conditions on them.
pub(super) fn strongest(module: &Module) -> Vec<RangeAssumption> {
    if module.params.is_empty() {
        return Vec::new();
    }
    let (graph, defaults) = (Graph::of(module), module.settings());
    let (counts, choices) = (counts(module, &graph), choices(module));
    let (mut params, mut conditions) = (Vec::<RangeAssumption>::new(), Vec::new());
    let mut seen = vec![false; module.params.len()];
    module.body.walk(&mut |inst| {
        let InstKind::Eval { dest: value, ref op } = inst.kind else { return };
        match (op, graph.kind(value), defaults[value]) {
            (&Op::Param { index }, Kind::Int, _) if !std::mem::replace(&mut seen[index], true) => {
                let port = &module.params[index];
                let range = port.default.iter().copied().map(Range::of_literal).reduce(Range::union);
                let Some(range) = range.filter(|_| port.default.len() <= MOST_ELEMENTS) else { return };
                let range = if counts.contains(value) { range } else { rounded_out(range) };
                let (param, limits, origin) = (Some(index), Range::of(port.storage), port.origin);
                params.push(RangeAssumption { value, param, range: range.intersect(limits), limits, origin });
            }
            (Op::Const(_), ..) => {}
            (_, Kind::Bool, Some(truth)) if choices.contains(value) => {
                let (range, limits) = (Range::of_literal(truth), Range::BOOL);
                let param = if let Op::Param { index } = *op { Some(index) } else { None };
                conditions.push(RangeAssumption { value, param, range, limits, origin: inst.origin });
            }
            _ => {}
        }
    });
    let all = params.into_iter().chain(conditions);
    all.filter(|assumption| assumption.range != assumption.limits).take(MOST_ASSUMPTIONS).collect()
}

/// The scalars that the bounds of loops are computed from.
fn counts(module: &Module, graph: &Graph) -> EntitySet<Value> {
    let (mut found, mut pending) = (EntitySet::new(), Vec::new());
    module.body.walk(&mut |inst| {
        if let InstKind::Loop(Loop { kind: LoopKind::Counted { start, end, .. }, .. }) = inst.kind {
            pending.extend([start, end]);
        }
    });
    while let Some(value) = pending.pop() {
        if found.insert(value)
            && let Some(Op::Elem(_, operands)) = graph.op(value)
        {
            pending.extend(operands);
        }
    }
    found
}

/// The values that branches and pixel operations read.
fn choices(module: &Module) -> EntitySet<Value> {
    let mut found = EntitySet::new();
    module.body.walk(&mut |inst| match &inst.kind {
        InstKind::If { condition, .. } => _ = found.insert(*condition),
        InstKind::Eval { dest, op } if module.values[*dest].ty.is_image() => found.extend(op.operands()),
        _ => {}
    });
    found
}

fn upper_bounds() -> impl Iterator<Item = i64> {
    BITS.into_iter().map(|bits| (1 << bits) - 1).chain([i64::MAX])
}

fn lower_bounds() -> impl Iterator<Item = i64> {
    std::iter::once(0).chain(upper_bounds().map(|bound| !bound))
}

fn rounded_out(range: Range) -> Range {
    let min = lower_bounds().find(|&bound| bound <= range.min);
    let max = upper_bounds().find(|&bound| bound >= range.max);
    Range::new(min.unwrap_or(i64::MIN), max.unwrap_or(i64::MAX))
}

impl RangeAssumption {
    /// Whether it is about the result of this operation.
    pub fn covers(&self, dest: Value, op: &Op) -> bool {
        dest == self.value || matches!(*op, Op::Param { index } if self.param == Some(index))
    }

    /// With one bound moved out to the next, if something is then left to test.
    pub fn widened(self, upward: bool) -> Option<Self> {
        let Range { min, max } = self.range;
        let bound = match upward {
            true => upper_bounds().find(|&bound| bound > max)?,
            false => lower_bounds().find(|&bound| bound < min)?,
        };
        let range = self.range.union(Range::exactly(bound)).intersect(self.limits);
        (range != self.range && range != self.limits).then_some(Self { range, ..self })
    }

    pub fn describe(&self, module: &Module) -> String {
        let subject = match self.param {
            Some(index) => format!("`{}`", module.params[index].name),
            None => format!("the condition of line {}", module.origins[self.origin].line),
        };
        match (module.values[self.value].ty.kind, self.range.single()) {
            (Kind::Bool, truth) => format!("{subject} is {}", truth == Some(1)),
            (_, Some(only)) => format!("{subject} is {only}"),
            _ if self.range.min == self.limits.min && self.range.min < 0 => {
                format!("{subject} is at most {}", self.range.max)
            }
            _ => format!("{subject} lies in {}", self.range),
        }
    }
}
