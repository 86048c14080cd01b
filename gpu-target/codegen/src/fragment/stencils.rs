//! A template's arithmetic. Pixels share no partial results, so each combines all its taps.

use std::collections::BTreeMap;

use ir::taps::sum_order;
use ir::{Elem, Filter, Kind, Literal, Tap};
use kernel::loops::window::sorting_network;
use lir::{Builder, Val};
use rustc_hash::FxHashMap;

/// `values` has one for each tap.
pub fn combine(lir: &mut Builder, filter: Filter, taps: &[Tap], mut values: Vec<Val>) -> Val {
    match filter {
        Filter::Min => chain(lir, Elem::Min, values),
        Filter::Max => chain(lir, Elem::Max, values),
        Filter::Median => {
            for (low, high) in sorting_network(values.len()) {
                (values[low], values[high]) =
                    (lir.min(values[low], values[high]), lir.max(values[low], values[high]));
            }
            values[values.len() / 2]
        }
        Filter::Linear if lir.kind(values[0]) == Kind::Float => float_sum(lir, taps, &values),
        Filter::Linear => integer_sum(lir, taps, &values),
    }
}

fn chain(lir: &mut Builder, elem: Elem, values: Vec<Val>) -> Val {
    values.into_iter().reduce(|so_far, value| lir.elem(elem, &[so_far, value])).expect("a template has a tap")
}

/// In the language's order.
fn float_sum(lir: &mut Builder, taps: &[Tap], values: &[Val]) -> Val {
    let at = FxHashMap::from_iter(taps.iter().map(|tap| (tap.dx, tap.dy)).zip(values.iter().copied()));
    let product = |lir: &mut Builder, tap: &Tap| match (at[&(tap.dx, tap.dy)], tap.weight) {
        (value, weight) if weight == Literal::float(1.0) => value,
        (value, weight) => {
            let weight = lir.constant(weight);
            lir.mul(value, weight)
        }
    };
    sum_order(taps).fold(lir, &product, &|lir, a, b| lir.add(a, b))
}

/// The taps of each size of weight are added first, and share one product.
fn integer_sum(lir: &mut Builder, taps: &[Tap], values: &[Val]) -> Val {
    let mut by_size = BTreeMap::<i64, Vec<(bool, Val)>>::new();
    for (tap, &value) in taps.iter().zip(values) {
        let weight = tap.weight.integer().expect("an integer's weight is one");
        by_size.entry(weight.wrapping_abs()).or_default().push((weight < 0, value));
    }
    let signed_sum = |lir: &mut Builder, mut terms: Vec<(bool, Val)>| {
        terms.sort_by_key(|term| term.0);
        let add = |sum, &(is_negative, term): &(bool, Val)| {
            if is_negative == terms[0].0 { lir.add(sum, term) } else { lir.sub(sum, term) }
        };
        (terms[0].0, terms[1..].iter().fold(terms[0].1, add))
    };
    let product = |(size, terms)| {
        let (is_negative, sum) = signed_sum(lir, terms);
        (is_negative, lir.mul(sum, size))
    };
    let products = by_size.into_iter().map(product).collect();
    let (is_negative, total) = signed_sum(lir, products);
    if is_negative { lir.sub(0, total) } else { total }
}
