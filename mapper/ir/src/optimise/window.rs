//! Shifts and templates seen as one thing: taps on a source.

use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;

use crate::graph::Graph;
use crate::{Border, Filter, InstKind, Literal, Module, Op, Tap, Task, Value};

/// The greatest offset in a template that M allows. Recovery makes none that reaches further.
pub(super) const MOST_OFFSET: i64 = mlang::limits::TEMPLATE_SIDE as i64 / 2;

#[derive(Clone)]
pub(super) struct WindowMatch {
    /// None for a shift, which is a filter of every sort.
    pub filter: Option<Filter>,
    pub source: Value,
    pub taps: Arc<[Tap]>,
    pub border: Border,
}

impl WindowMatch {
    pub fn of(graph: &Graph, op: &Op) -> Option<Self> {
        match *op {
            Op::Template { filter, source, ref taps, border } => {
                Some(Self { filter: Some(filter), source, taps: taps.clone(), border })
            }
            Op::Shift { source, dx, dy, border } => {
                let offset =
                    |value| graph.integer(value).filter(|it| (-MOST_OFFSET..=MOST_OFFSET).contains(it));
                let tap = Tap::unit(offset(dx)? as i32, offset(dy)? as i32);
                Some(Self { filter: None, source, taps: Arc::new([tap]), border })
            }
            _ => None,
        }
    }

    pub fn defining(graph: &Graph, value: Value) -> Option<Self> {
        Self::of(graph, graph.op(value)?)
    }
}

/// Whether the module has at least `least` shifts and templates.
pub(super) fn has_windows(module: &Module, least: usize) -> bool {
    let mut found = 0;
    module.body.walk(&mut |inst| {
        found += usize::from(matches!(
            inst.kind,
            InstKind::Eval { op: Op::Shift { .. } | Op::Template { .. }, .. }
        ));
    });
    found >= least
}

/// Which kernel call computes each value. A template that swallowed another call's work would take it out of that
/// call's task.
pub(super) struct Tasks(SecondaryMap<Value, Option<Task>>);

impl Tasks {
    pub fn of(module: &Module) -> Self {
        let mut tasks = SecondaryMap::new();
        module.body.walk(&mut |inst| {
            if let InstKind::Eval { dest, .. } = inst.kind {
                tasks[dest] = module.origins[inst.origin].task;
            }
        });
        Self(tasks)
    }

    pub fn may_absorb(&self, user: Value, operand: Value) -> bool {
        self.0[operand].is_none() || self.0[operand] == self.0[user]
    }
}

pub(super) fn weight(tap: &Tap) -> i64 {
    tap.weight.integer().unwrap_or(1)
}

/// One tap for each offset, in reading order. A linear filter's weights are added, and the others' are all 1.
pub(super) fn merge_taps(filter: Filter, taps: impl Iterator<Item = (i32, i32, i64)>) -> Arc<[Tap]> {
    let mut weights = BTreeMap::new();
    for (dx, dy, weight) in taps {
        let total: &mut i64 = weights.entry((dy, dx)).or_default();
        *total = if filter == Filter::Linear { total.wrapping_add(weight) } else { 1 };
    }
    let non_zero = weights.into_iter().filter(|entry| entry.1 != 0);
    non_zero.map(|((dy, dx), weight)| Tap { dx, dy, weight: Literal::Int(weight) }).collect()
}
