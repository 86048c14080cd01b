//! Plans minimum and maximum filters. A cell may be counted twice, so long runs are built from overlapping short ones.
//!
//! ```text
//! min of a[0..7]  →  p = min(a, a@1); q = min(p, p@2); min(q, q@3)
//! ```

use std::collections::BTreeMap;

use ir::{Axis, Combine, Elem};
use plan::Point;

use crate::graph::{KernelBuilder, Node, Pick, Shifted, Window};

/// A footprint as runs along one axis: for each length, where the runs start.
type Runs = BTreeMap<i32, Vec<Point>>;

pub fn apply(
    builder: &mut KernelBuilder,
    combine: Combine,
    offsets: &[Point],
    padded: Node,
    planned: bool,
) -> (Shifted, String) {
    let elem = builder.combiner(combine, padded);
    if !planned {
        let reads = offsets.iter().map(|&offset| Shifted { node: padded, offset }).collect();
        return (combine_all(builder, elem, reads), "tap by tap".to_string());
    }
    let first = builder.style.first_axis;
    let cheapest = [first, first.other()].into_iter().min_by_key(|&axis| steps(offsets, axis));
    let axis = cheapest.expect("there are two axes");
    let window = |axis, length| Window {
        pick: Pick::Rank(if combine == Combine::Min { 0 } else { length - 1 }),
        axis,
        length,
    };

    let (mut shorter, mut reads, mut methods) = ((1, Shifted::from(padded)), Vec::new(), Vec::new());
    let runs = runs(offsets, axis);
    for (&length, starts) in &runs {
        let (known, run) = shorter;
        let run = if known < length && length <= 2 * known {
            builder.elem_at(elem, &[run, run.moved(Point::along(axis, length - known))])
        } else {
            methods.extend((length > 1).then(|| builder.method_name(window(axis, length), padded)));
            builder.window_or_run(window(axis, length), padded.into())
        };
        shorter = (length, run);
        for (height, corners) in self::runs(starts, axis.other()) {
            methods.extend((height > 1).then(|| builder.method_name(window(axis.other(), height), padded)));
            let rectangle = builder.window_or_run(window(axis.other(), height), run);
            reads.extend(corners.into_iter().map(|corner| rectangle.moved(corner)));
        }
    }
    methods.sort_unstable();
    methods.dedup();
    let shape =
        if reads.len() == 1 { "separable".to_string() } else { format!("{} rectangles", reads.len()) };
    let how = if methods.is_empty() {
        "tap by tap".to_string()
    } else {
        format!("{shape}, by {}", methods.join(" and "))
    };
    (combine_all(builder, elem, reads), how)
}

/// Roughly how many steps the plan along `axis` has.
fn steps(offsets: &[Point], axis: Axis) -> usize {
    let rectangles =
        |starts| runs(starts, axis.other()).into_values().map(|corners| corners.len()).sum::<usize>();
    runs(offsets, axis).values().map(|starts| 1 + rectangles(starts)).sum()
}

fn runs(offsets: &[Point], axis: Axis) -> Runs {
    let mut sorted = offsets.to_vec();
    sorted.sort_unstable_by_key(|offset| (offset[axis.other()], offset[axis]));
    let mut runs = Runs::new();
    for run in sorted.chunk_by(|&a, &b| b == a + Point::along(axis, 1)) {
        runs.entry(run.len() as i32).or_default().push(run[0]);
    }
    runs
}

/// A tree, so that a long list does not make a deep graph.
pub fn combine_all(builder: &mut KernelBuilder, elem: Elem, mut reads: Vec<Shifted>) -> Shifted {
    const CHAIN: usize = 16;
    while reads.len() > 1 {
        let chain = |chain: &[Shifted]| {
            chain[1..].iter().fold(chain[0], |all, &read| builder.elem_at(elem, &[all, read]))
        };
        reads = reads.chunks(CHAIN).map(chain).collect();
    }
    reads[0]
}
