//! Plans medians as selection networks. Only the exchanges that the result depends on become code.
//!
//! ```text
//! 3 × 3 median  →  sort each line of 3; median(max of the lows, median of the middles, min of the highs)
//! ```

use ir::Elem;
use plan::{Point, Reach};

use crate::graph::{KernelBuilder, Node, Pick, Shifted, Window};
use crate::loops::window::sorting_network;

/// Longer lines are not sorted as windows, because those networks would be larger than the general one.
const LONGEST_SORTED_LINE: i32 = 9;

pub fn apply(
    builder: &mut KernelBuilder,
    offsets: &[Point],
    padded: Node,
    planned: bool,
) -> (Shifted, String) {
    let rank = offsets.len() / 2;
    let extent =
        super::rectangle(offsets).filter(|extent| planned && extent.x.max(extent.y) <= LONGEST_SORTED_LINE);
    let Some(extent) = extent else {
        let reads = offsets.iter().map(|&offset| Shifted { node: padded, offset }).collect();
        return (select(builder, reads, rank), "a selection network".to_string());
    };
    // Sorting the rows and then the columns leaves both sorted. Each entry then has a rectangle of smaller entries and
    // one of larger entries, and those counts rule most entries out.
    let (first, second) = (builder.style.first_axis, builder.style.first_axis.other());
    let corner = Shifted { node: padded, offset: Reach::around(offsets.iter().copied()).low() };
    let (mut candidates, mut lower) = (Vec::new(), 0);
    // The entries in the middle of their lines take the longest, so they join the network last.
    let mut places: Vec<Point> = extent.points().collect();
    places.sort_by_key(|place| place[second].min(extent[second] - 1 - place[second]));
    for place in places {
        let below = (place + Point::ONE).area() as usize - 1;
        let above = (extent - place).area() as usize - 1;
        if above > offsets.len() - 1 - rank {
            lower += 1;
        } else if below <= rank {
            let ranked = |axis| Window { pick: Pick::Rank(place[axis]), axis, length: extent[axis] };
            let line = builder.window(ranked(first), corner);
            candidates.push(builder.window(ranked(second), line));
        }
    }
    let how =
        format!("sorted lines that neighbours share, then a network over {} candidates", candidates.len());
    (select(builder, candidates, rank - lower), how)
}

/// The value that has `rank` others below it.
pub fn select(builder: &mut KernelBuilder, mut values: Vec<Shifted>, rank: usize) -> Shifted {
    for (low, high) in sorting_network(values.len()) {
        let pair = [values[low], values[high]];
        (values[low], values[high]) = (builder.elem_at(Elem::Min, &pair), builder.elem_at(Elem::Max, &pair));
    }
    values[rank]
}
