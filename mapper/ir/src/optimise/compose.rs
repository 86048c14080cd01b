//! Joins a chain of passes, such as a row filter and then a column filter, into one template.
//!
//! A border rule applies to each pass's own operand, so the chain and the joined template can differ at the edges.
//! They are joined only where they do not.
//!
//! ```text
//! erode(erode(a, box(3, 3)), box(3, 3))  →  erode(a, box(5, 5))
//! ```

use std::sync::Arc;

use cranelift_entity::SecondaryMap;

use super::window::{MOST_OFFSET, Tasks, WindowMatch, has_windows, merge_taps, weight};
use crate::build::{Rebuild, Rewrite, rebuild};
use crate::graph::Graph;
use crate::taps::is_too_large;
use crate::taps::{extent, is_rectangle};
use crate::{Axis, Border, Elem, Filter, Kind, Module, Op, Passes, Range, Tap, Value};

const CENTRE: Range = Range::exactly(0);
/// Bounds the work of joining two templates.
const MOST_PRODUCTS: usize = 1 << 14;

struct Composer {
    uses: SecondaryMap<Value, u32>,
    tasks: Tasks,
}

pub(crate) fn compose_templates(module: &mut Module, passes: &Passes) -> bool {
    has_windows(module, 2)
        && rebuild(module, passes, &mut Composer { uses: module.use_counts(), tasks: Tasks::of(module) })
}

impl Rewrite for Composer {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        let (&Op::Shift { source, .. } | &Op::Template { source, .. }) = op else { return None };
        let graph = &rebuild.new.graph;
        let outer = WindowMatch::of(graph, &rebuild.copy_of(op))?;
        let inner = WindowMatch::defining(graph, outer.source)?;
        let would_be_repeated = inner.filter.is_some() && self.uses[source] > 1;
        if would_be_repeated || !self.tasks.may_absorb(dest, source) || !is_exact(graph, &outer, &inner) {
            return None;
        }
        let taps = joined_taps(graph.kind(inner.source), &outer, &inner)?;
        Some(match outer.filter.or(inner.filter) {
            Some(filter) => rebuild.new.template(filter, inner.source, taps, inner.border),
            None => rebuild.new.shift(inner.source, taps[0], inner.border),
        })
    }
}

fn are_boxes_of_one_extreme(outer: &WindowMatch, inner: &WindowMatch) -> bool {
    matches!(outer.filter, Some(Filter::Min | Filter::Max))
        && outer.filter == inner.filter
        && [outer, inner].iter().all(|window| is_rectangle(&window.taps))
}

fn is_exact(graph: &Graph, outer: &WindowMatch, inner: &WindowMatch) -> bool {
    let keeps_constant = |outside| match inner.filter {
        Some(Filter::Linear) if graph.kind(outside) == Kind::Float => false,
        Some(Filter::Linear) => {
            graph.integer(outside) == Some(0) || inner.taps.iter().map(weight).fold(0, i64::wrapping_add) == 1
        }
        _ => true,
    };
    outer.border == inner.border
        && outer.border.constant().is_none_or(keeps_constant)
        && Axis::BOTH.into_iter().all(|axis| is_exact_along(axis, outer, inner))
}

/// Whether filtering the continued source gives the continuation of the filtered source, as far as `outer` looks.
fn is_exact_along(axis: Axis, outer: &WindowMatch, inner: &WindowMatch) -> bool {
    let (far, near) = (extent(&outer.taps, axis), extent(&inner.taps, axis));
    if far == CENTRE || near == CENTRE {
        return true;
    }
    match outer.border {
        Border::Wrap => true,
        Border::Mirror | Border::Reflect => inner.filter.is_some() && is_symmetric(&inner.taps, axis),
        Border::Nearest | Border::Constant(_) => {
            let one_way = far.union(near).min >= 0 || far.union(near).max <= 0;
            one_way
                || (are_boxes_of_one_extreme(outer, inner) && far.contains(CENTRE) && near.contains(CENTRE))
        }
    }
}

/// An f32 sum is never symmetric, since its order is not.
fn is_symmetric(taps: &[Tap], axis: Axis) -> bool {
    taps.iter().all(|tap| {
        let place = if axis == Axis::X { (tap.dy, -tap.dx) } else { (-tap.dy, tap.dx) };
        let opposite = taps.binary_search_by_key(&place, |tap| (tap.dy, tap.dx));
        tap.weight.kind() != Kind::Float && opposite.is_ok_and(|position| taps[position].weight == tap.weight)
    })
}

/// The taps of the joined template, if there is one and it is no more work than the chain.
fn joined_taps(kind: Kind, outer: &WindowMatch, inner: &WindowMatch) -> Option<Arc<[Tap]>> {
    let reach = |axis| Elem::Add.range(&[extent(&outer.taps, axis), extent(&inner.taps, axis)]);
    let fits = Axis::BOTH.into_iter().all(|axis| Range::new(-MOST_OFFSET, MOST_OFFSET).contains(reach(axis)));
    if !fits || outer.taps.len() * inner.taps.len() > MOST_PRODUCTS {
        return None;
    }
    let moved = |taps: &[Tap], by: Tap| {
        taps.iter().map(|&tap| Tap { dx: tap.dx + by.dx, dy: tap.dy + by.dy, ..tap }).collect()
    };
    let filter = match (outer.filter, inner.filter) {
        (None, _) => return Some(moved(&inner.taps, outer.taps[0])),
        (_, None) => return Some(moved(&outer.taps, inner.taps[0])),
        (Some(Filter::Median), _) => return None,
        (Some(Filter::Linear), _) if kind == Kind::Float => return None,
        (Some(filter), other) => Some(filter).filter(|_| other == Some(filter))?,
    };
    let products = outer.taps.iter().flat_map(|a| {
        inner.taps.iter().map(move |b| (a.dx + b.dx, a.dy + b.dy, weight(a).wrapping_mul(weight(b))))
    });
    let taps = merge_taps(filter, products);
    let is_line = |window: &WindowMatch, across| extent(&window.taps, across).single().is_some();
    let separates = Axis::BOTH.into_iter().any(|axis| is_line(outer, axis) && is_line(inner, axis.other()));
    let pays = separates
        || are_boxes_of_one_extreme(outer, inner)
        || taps.len() <= outer.taps.len() + inner.taps.len();
    (pays && !is_too_large(filter, &taps, kind)).then_some(taps)
}
