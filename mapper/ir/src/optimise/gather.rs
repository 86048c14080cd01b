//! Finds templates in sums, minima and maxima of shifted images, so that one written with `@` is planned like
//! one written with `correlate`, `erode` or `dilate`.
//!
//! ```text
//! a@(-1, 0) + 2 * a + a@(1, 0)  →  correlate(a, [1, 2, 1])
//! ```

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::window::{Tasks, WindowMatch, has_windows, merge_taps, weight};
use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::graph::{Graph, Term};
use crate::taps::{extent, is_rank_one, is_too_large, sum_order};
use crate::{Axis, Border, Combine, Elem, Filter, Kind, Literal, Module, Op, Passes, Tap, Value};

/// A template of one row or column and up to this many taps has no structure that merging could spoil.
const MOST_LOOSE_TAPS: usize = 9;
/// How many operations may lie between a shift and the sum that it is a tap of.
const FUNCTION_DEPTH: u32 = 3;

struct Gatherer {
    graph: Graph,
    uses: SecondaryMap<Value, u32>,
    tasks: Tasks,
    /// Whether a value is used only as part of a larger expression of its own sort.
    is_inner: SecondaryMap<Value, bool>,
}

/// An operand of an expression as a whole, in the new module.
struct Leaf {
    value: Value,
    weight: i64,
    window: Option<WindowMatch>,
}

pub(crate) fn gather_templates(module: &mut Module, passes: &Passes) -> bool {
    if !has_windows(module, 1) {
        return false;
    }
    let (graph, uses, tasks) = (Graph::of(module), module.use_counts(), Tasks::of(module));
    let mut is_inner = SecondaryMap::new();
    module.body.walk_ops(|dest, op| {
        if let Some(filter) = sort_of(&graph, dest) {
            for operand in op.operands() {
                let is_alike =
                    sort_of(&graph, operand) == Some(filter) && graph.ty(operand) == graph.ty(dest);
                is_inner[operand] = is_alike && uses[operand] == 1 && tasks.may_absorb(dest, operand);
            }
        }
    });
    rebuild(module, passes, &mut Gatherer { graph, uses, tasks, is_inner })
}

/// The filter that an image's definition could be part of.
fn sort_of(graph: &Graph, value: Value) -> Option<Filter> {
    match (graph.term(value), graph.kind(value)) {
        _ if !graph.ty(value).is_image() => None,
        (Term::Binary(Elem::Min, ..), _) | (Term::Binary(Elem::And, ..), Kind::Bool) => Some(Filter::Min),
        (Term::Binary(Elem::Max, ..), _) | (Term::Binary(Elem::Or, ..), Kind::Bool) => Some(Filter::Max),
        (Term::Binary(Elem::Add | Elem::Sub, ..), _) => Some(Filter::Linear),
        (_, Kind::Int) => scaled(graph, value).and(Some(Filter::Linear)),
        _ => None,
    }
}

/// The operand and the constant factor of an integer product.
fn scaled(graph: &Graph, value: Value) -> Option<(Value, i64)> {
    match graph.term(value) {
        Term::Unary(Elem::Neg, x) => Some((x, -1)),
        Term::Binary(Elem::Mul, x, k) => Some((x, graph.integer(k)?)),
        Term::Binary(Elem::Shl, x, k) => Some((x, 1 << graph.integer(k)?.clamp(0, 63))),
        _ => None,
    }
}

/// The window that defines a new value. A function of images that are all shifted alike is a shift of that function.
fn window_of(builder: &mut Builder, value: Value) -> Option<WindowMatch> {
    WindowMatch::defining(&builder.graph, value).or_else(|| shifted_function(builder, value, FUNCTION_DEPTH))
}

fn shifted_function(builder: &mut Builder, value: Value, depth: u32) -> Option<WindowMatch> {
    let Some(Op::Elem(elem, operands)) = builder.graph.op(value).cloned() else {
        return WindowMatch::defining(&builder.graph, value).filter(|window| window.filter.is_none());
    };
    let (mut shift, mut sources, mut fills) = (None::<WindowMatch>, operands.clone(), operands.clone());
    for (place, &operand) in operands.iter().enumerate() {
        if builder.ty(operand).is_image() {
            let own = shifted_function(builder, operand, depth.checked_sub(1)?)?;
            (sources[place], fills[place]) = (own.source, own.border.constant().unwrap_or(operand));
            let first = shift.get_or_insert(own.clone());
            (first.taps == own.taps && first.border.map(drop) == own.border.map(drop)).then_some(())?;
        }
    }
    let (shift, source) = (shift?, builder.elem(elem, &sources));
    let border = shift.border.map(|_| builder.elem(elem, &fills));
    (builder.ty(source) == builder.ty(value)).then_some(WindowMatch { source, border, ..shift })
}

impl Rewrite for Gatherer {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, _: &Op) -> Option<Value> {
        let filter = sort_of(&self.graph, dest).filter(|_| !self.is_inner[dest])?;
        if (filter, self.graph.kind(dest)) == (Filter::Linear, Kind::Float) {
            return self.float_sum(rebuild, dest);
        }
        let leaf = |(old, weight)| {
            let value = rebuild.get(old);
            let window = window_of(&mut rebuild.new, value).filter(|window| {
                let merges =
                    window.filter.is_none() || (window.filter == Some(filter) && self.uses[old] == 1);
                merges && self.tasks.may_absorb(dest, old) && self.graph.ty(old) == self.graph.ty(dest)
            });
            Leaf { value, weight, window }
        };
        let leaves = self.operands(dest, filter).into_iter().map(leaf).collect();
        let terms = merge(&mut rebuild.new, filter, leaves)?;
        Some(combine(&mut rebuild.new, filter, terms))
    }
}

impl Gatherer {
    /// The operands of the whole expression at `root` with their weights, from left to right.
    fn operands(&self, root: Value, filter: Filter) -> Vec<(Value, i64)> {
        let (mut pending, mut found) = (vec![(root, 1i64)], Vec::new());
        while let Some((value, weight)) = pending.pop() {
            let is_own = value == root || self.is_inner[value];
            match (scaled(&self.graph, value).filter(|_| filter == Filter::Linear), self.graph.term(value)) {
                // A product that others share is still a tap.
                (Some((x, factor)), _) if is_own || sort_of(&self.graph, x).is_none() => {
                    pending.push((x, weight.wrapping_mul(factor)));
                }
                (_, Term::Binary(elem, a, b)) if is_own => {
                    pending.extend([
                        (b, if elem == Elem::Sub { weight.wrapping_neg() } else { weight }),
                        (a, weight),
                    ]);
                }
                _ => found.push((value, weight)),
            }
        }
        found
    }

    /// The terms of an f32 sum in the order of addition, each with the operation that brings it in.
    fn float_terms(&self, root: Value) -> Vec<(Elem, Value)> {
        let (mut terms, mut sum) = (Vec::new(), root);
        while let (true, Term::Binary(elem, a, b)) = (sum == root || self.is_inner[sum], self.graph.term(sum))
        {
            let (earlier, last) =
                if elem == Elem::Add && self.is_inner[b] && !self.is_inner[a] { (b, a) } else { (a, b) };
            terms.push((elem, last));
            sum = earlier;
        }
        terms.push((Elem::Add, sum));
        terms.reverse();
        terms
    }

    /// An f32 sum is a template only as far as it adds its taps in reading order, and the template does too.
    fn float_sum(&self, rebuild: &mut Rebuild, root: Value) -> Option<Value> {
        let terms: Vec<_> =
            self.float_terms(root).into_iter().map(|(elem, term)| (elem, rebuild.get(term))).collect();
        let builder = &mut rebuild.new;
        let mut taps: Vec<_> =
            terms.iter().map_while(|&(elem, term)| float_tap(builder, elem, term)).collect();
        let first_two = taps.get_mut(..2)?;
        first_two.sort_by_key(|(tap, ..)| (tap.dy, tap.dx));
        let (source, border) = (first_two[0].1, first_two[0].2.or(first_two[1].2)?);
        let fits = |pair: &[(Tap, Value, Option<Border>)]| {
            pair.iter().all(|it| it.1 == source && it.2.is_none_or(|own| own == border))
                && (pair[0].0.dy, pair[0].0.dx) < (pair[1].0.dy, pair[1].0.dx)
        };
        let count = 1 + taps.windows(2).take_while(|pair| fits(pair)).count();
        let taps: Vec<Tap> = taps[..count].iter().map(|it| it.0).collect();
        let count = (1..=count).take_while(|&count| sum_order(&taps[..count]).is_sequential()).count();
        if count < 2 || !builder.ty(source).is_image() {
            return None;
        }
        let template = builder.template(Filter::Linear, source, taps[..count].into(), border);
        Some(terms[count..].iter().fold(template, |sum, &(elem, term)| builder.binary(elem, sum, term)))
    }
}

/// A term of an f32 sum as a tap on a source, with the border if it is shifted.
fn float_tap(builder: &mut Builder, elem: Elem, term: Value) -> Option<(Tap, Value, Option<Border>)> {
    let (pixel, factor) = match builder.graph.term(term) {
        Term::Unary(Elem::Neg, x) => (x, -1.0),
        Term::Binary(Elem::Mul, x, k) => match builder.graph.term(k) {
            Term::Float(factor) => (x, Some(factor).filter(|it| it.is_finite() && *it != 0.0)?),
            _ => (term, 1.0),
        },
        _ => (term, 1.0),
    };
    let weight = Literal::float(if elem == Elem::Sub { -factor } else { factor });
    Some(match window_of(builder, pixel).filter(|window| window.filter.is_none()) {
        Some(window) => (Tap { weight, ..window.taps[0] }, window.source, Some(window.border)),
        None => (Tap { dx: 0, dy: 0, weight }, pixel, None),
    })
}

/// The weighted terms that remain when the leaves on each source are one template, if any are.
fn merge(builder: &mut Builder, filter: Filter, mut leaves: Vec<Leaf>) -> Option<Vec<(Value, i64)>> {
    let windows = leaves.iter().rev().filter_map(|leaf| leaf.window.as_ref());
    let borders: FxHashMap<Value, Border> = windows.map(|window| (window.source, window.border)).collect();
    let (mut groups, mut places) = (Vec::<Vec<&Leaf>>::new(), FxHashMap::default());
    for leaf in &mut leaves {
        // The source itself is the centre tap, under any border.
        if let Some(&border) = borders.get(&leaf.value) {
            leaf.window = Some(WindowMatch {
                filter: None,
                source: leaf.value,
                taps: [Tap::unit(0, 0)].into(),
                border,
            });
        }
        let key = leaf.window.as_ref().map(|window| (window.source, window.border));
        let place = key.map_or(groups.len(), |key| *places.entry(key).or_insert(groups.len()));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(leaf);
    }
    let (mut terms, mut merged) = (Vec::new(), false);
    for group in groups {
        match template_of(builder, filter, &group) {
            Some(template) => {
                terms.push((template, 1));
                merged = true;
            }
            None => terms.extend(group.iter().map(|leaf| (leaf.value, leaf.weight))),
        }
    }
    merged.then_some(terms)
}

fn template_of(builder: &mut Builder, filter: Filter, group: &[&Leaf]) -> Option<Value> {
    let windows: Vec<_> =
        group.iter().map(|leaf| leaf.window.as_ref()).collect::<Option<_>>().filter(|_| group.len() > 1)?;
    let weighted = group.iter().zip(&windows).flat_map(|(leaf, window)| {
        window.taps.iter().map(|tap| (tap.dx, tap.dy, weight(tap).wrapping_mul(leaf.weight)))
    });
    let (taps, first) = (merge_taps(filter, weighted), windows[0]);
    let is_loose = |window: &&WindowMatch| {
        window.taps.len() <= MOST_LOOSE_TAPS
            && Axis::BOTH.iter().any(|&axis| extent(&window.taps, axis).single().is_some())
    };
    let are_rows_of_one =
        windows.iter().all(|window| window.taps.len() == first.taps.len()) && is_rank_one(&taps);
    let are_shifts = windows.iter().all(|window| window.filter.is_none());
    let keeps_structure = windows.iter().all(is_loose) || are_rows_of_one;
    let pays = are_shifts || (keeps_structure && !is_too_large(filter, &taps, Kind::Int));
    pays.then(|| builder.template(filter, first.source, taps, first.border))
}

fn combine(builder: &mut Builder, filter: Filter, mut terms: Vec<(Value, i64)>) -> Value {
    // Constants go last, where they fold into one.
    terms.sort_by_key(|&(value, _)| (!builder.ty(value).is_image(), builder.graph.literal(value).is_some()));
    let kind = builder.graph.kind(terms[0].0);
    let elem = match filter {
        Filter::Min => Combine::Min.elem(kind),
        Filter::Max => Combine::Max.elem(kind),
        _ => return weighted_sum(builder, &terms),
    };
    terms[1..].iter().fold(terms[0].0, |so_far, term| builder.binary(elem, so_far, term.0))
}

/// Images of one weight are added before they are multiplied.
fn weighted_sum(builder: &mut Builder, terms: &[(Value, i64)]) -> Value {
    let (zero, mut sums) = (builder.int(0), BTreeMap::new());
    for &(value, weight) in terms {
        let sum = sums.entry((!builder.ty(value).is_image(), weight.wrapping_abs())).or_insert(zero);
        *sum = builder.binary(if weight < 0 { Elem::Sub } else { Elem::Add }, *sum, value);
    }
    sums.into_iter().fold(zero, |total, ((_, weight), sum)| {
        let product = builder.with_int(Elem::Mul, sum, weight);
        builder.binary(Elem::Add, total, product)
    })
}
