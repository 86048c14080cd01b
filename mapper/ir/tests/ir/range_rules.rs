//! Each operation's range rule, on every pair of intervals of a domain.

use mmap_ir::{Elem, Kind, Literal, Passes, Range};

use crate::check_results;

use crate::rules::integer_corners;

/// Set `MMAP_RANGE_BITS=8` for the long run: a billion pairs of intervals for each operation and sign.
const BITS: u32 = 5;

/// The hull of the results grows with each interval, so that a pair of intervals costs one step.
fn check(elem: Elem, domain: &[i64]) {
    let (arity, kind) = (elem.arity(), elem.result_kind(&[Kind::Int; 2]));
    let result = |a, b| Range::of_literal(elem.fold(&[Literal::Int(a), Literal::Int(b)][..arity]));
    let second = if arity == 2 { domain } else { &domain[..1] };
    let results: Vec<Vec<_>> =
        domain.iter().map(|&a| second.iter().map(|&b| result(a, b)).collect()).collect();
    for (first, &a_min) in domain.iter().enumerate() {
        let mut columns = results[first].clone();
        for (&a_max, row) in domain.iter().zip(&results).skip(first) {
            columns.iter_mut().zip(row).for_each(|(hull, &result)| *hull = hull.union(result));
            for (start, &b_min) in second.iter().enumerate() {
                let mut hull = columns[start];
                for (&b_max, &column) in second[start..].iter().zip(&columns[start..]) {
                    hull = hull.union(column);
                    let operands = &[Range::new(a_min, a_max), Range::new(b_min, b_max)][..arity];
                    let claimed = elem.range_of_kind(kind, operands);
                    assert!(claimed.contains(hull), "{elem} of {operands:?} reaches {hull}, not {claimed}");
                }
            }
        }
    }
}

fn check_all(domain: &[i64]) {
    let on_integers = |elem: &Elem| elem.accepts(Kind::Int) && elem.arity() < 3;
    Elem::all().filter(on_integers).for_each(|elem| check(elem, domain));
}

#[test]
fn every_interval_of_narrow_integers() {
    let bits = std::env::var("MMAP_RANGE_BITS").map_or(BITS, |bits| bits.parse().unwrap());
    for least in [-(1 << (bits - 1)), 0] {
        check_all(&(least..least + (1 << bits)).collect::<Vec<_>>());
    }
}

#[test]
fn every_interval_between_the_corners_of_wide_ones() {
    check_all(&integer_corners(&[0, 1, 6, 31, 32, 62, 63]));
}

#[test]
fn operations_on_whole_images_at_their_extremes() {
    let extremes = [
        "label((X + Y) % 2 == 0, 4)",
        "label(X % 2 == 0 && Y % 2 == 0, 8)",
        "histogram(img / 256, 2)[0]",
        "sum(max(img, 254))",
    ];
    for extreme in extremes {
        let source = format!("input img: image<u8>; output out: image<i64>; out = {extreme};");
        check_results(&source, &[[1, 1], [3, 5], [4, 3], [4, 4]], &[Passes::all()]);
    }
}
