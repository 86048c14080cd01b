//! A template at some of its pixels, as arithmetic on one read for each tap.

use num_integer::Integer;

use crate::build::Builder;
use crate::optimise::window::WindowMatch;
use crate::taps::{is_rank_one, is_rectangle, rows, sum_order};
use crate::{Combine, Elem, Filter, Kind, Literal, Tap, Value};

pub(super) const MOST_TAPS: usize = 128;
const MOST_MEDIAN_TAPS: usize = 25;
/// With running sums or van Herk's segments, a line of any length takes about so many operations.
const LONGEST_LINE: usize = 6;

/// About how many operations a pixel takes if all are computed, and if only those of every `step`th row are. None if
/// the code for the second would be too long.
pub(super) fn operations(filter: Filter, taps: &[Tap], step: i64) -> Option<[usize; 2]> {
    let (count, down) = (taps.len(), rows(taps).count());
    let across = count / down;
    match filter {
        Filter::Median => (count <= MOST_MEDIAN_TAPS).then_some([2 * count, count * count.ilog2() as usize]),
        _ if count > MOST_TAPS => None,
        // The rows of one result are also rows of the next, and the kernels find that.
        _ if separates(filter, taps) => {
            let is_flat = taps.iter().all(|tap| tap.weight == taps[0].weight);
            let line = |length: usize| if is_flat { length.min(LONGEST_LINE) } else { length };
            Some([line(across) + line(down), across * down.min(step as usize) + down])
        }
        _ => Some([count; 2]),
    }
}

/// `pixels` has the one under each tap.
pub(super) fn apply(builder: &mut Builder, window: &WindowMatch, pixels: &[Value]) -> Value {
    let (Some(filter), taps) = (window.filter, &window.taps[..]) else { return pixels[0] };
    let (kind, across) = (builder.graph.kind(pixels[0]), taps.len() / rows(taps).count());
    let weight = |tap: &Tap| tap.weight.integer().unwrap_or(1);
    let line = |builder: &mut Builder, terms: &mut dyn Iterator<Item = (Value, i64)>| {
        let elem = match filter {
            Filter::Min => Combine::Min.elem(kind),
            Filter::Max => Combine::Max.elem(kind),
            _ => Elem::Add,
        };
        let product =
            |(pixel, weight)| if weight == 1 { pixel } else { builder.with_int(Elem::Mul, pixel, weight) };
        let products: Vec<Value> = terms.map(product).collect();
        products.into_iter().reduce(|a, b| builder.binary(elem, a, b)).expect("a line has a tap")
    };
    match filter {
        Filter::Median => median(builder, pixels.to_vec()),
        Filter::Linear if kind == Kind::Float => {
            let product = |builder: &mut Builder, tap: &Tap| {
                let place = taps.iter().position(|other| other == tap).expect("it is one of the taps");
                let weight = builder.literal(tap.weight);
                builder.binary(Elem::Mul, pixels[place], weight)
            };
            sum_order(taps).fold(builder, &product, &|builder, a, b| builder.binary(Elem::Add, a, b))
        }
        _ if separates(filter, taps) => {
            let common = taps[..across].iter().fold(0, |common: i64, tap| common.gcd(&weight(tap)));
            let row: Vec<i64> = taps[..across].iter().map(|tap| weight(tap) / common).collect();
            let sum = |pixels: &[Value]| line(builder, &mut pixels.iter().copied().zip(row.iter().copied()));
            let sums: Vec<Value> = pixels.chunks(across).map(sum).collect();
            line(
                builder,
                &mut sums.into_iter().zip(taps.chunks(across).map(|taps| weight(&taps[0]) / row[0])),
            )
        }
        _ => line(builder, &mut pixels.iter().copied().zip(taps.iter().map(weight))),
    }
}

fn separates(filter: Filter, taps: &[Tap]) -> bool {
    let is_small = |tap: &Tap| matches!(tap.weight, Literal::Int(weight) if i32::try_from(weight).is_ok());
    if filter == Filter::Linear { taps.iter().all(is_small) && is_rank_one(taps) } else { is_rectangle(taps) }
}

/// Batcher's merge exchange sort. What the middle value does not need is dead code.
fn median(builder: &mut Builder, mut pixels: Vec<Value>) -> Value {
    let count = pixels.len();
    let halvings =
        |from: usize| std::iter::successors(Some(from), |it| Some(it / 2)).take_while(|&it| it > 0);
    let top = count.next_power_of_two() / 2;
    for bit in halvings(top) {
        let merges = halvings(top).take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, wanted) in [(bit, 0)].into_iter().chain(merges) {
            for low in (0..count - distance).filter(|low| low & bit == wanted) {
                let pair = [pixels[low], pixels[low + distance]];
                [pixels[low], pixels[low + distance]] =
                    [Elem::Min, Elem::Max].map(|it| builder.elem(it, &pair));
            }
        }
    }
    pixels[count / 2]
}
