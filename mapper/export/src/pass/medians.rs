//! Medians: a network of minima and maxima over sorted columns, or for a large template a sliding histogram.

use std::sync::Arc;

use ir::taps::is_rectangle;
use ir::{Elem, Kind, Range, Storage, Tap};
use plan::{Point, Reach};

use super::graph::{Graph, Id, Work};
use super::stencils::Window;
use crate::target::slides_median;

/// A lower window changes so few counts at each step that it needs no histograms of its columns.
const LEAST_COLUMN: i32 = 4;

/// The template's median is the value of a rank among some that are still in question.
struct Selection {
    rank: usize,
    count: usize,
}

pub fn median(graph: &mut Graph, window: Window, taps: &Arc<[Tap]>) -> Id {
    let fill = window.border.constant().unwrap_or(window.source);
    let range = graph.nodes[window.source].range.union(graph.nodes[fill].range);
    if slides_median(taps, range.storage()) {
        let (source, reach) = (window.line(graph), Reach::of_taps(taps));
        let (work, counter) =
            match is_rectangle(taps) && range.storage() == Storage::U8 && reach.growth().y >= LEAST_COLUMN {
                true => (Work::ColumnMedian { source, reach }, Storage::U8),
                false => (Work::Median { source, taps: taps.clone() }, Storage::U16),
            };
        let counts = (Kind::Int, Range::of(counter));
        let line = graph.phase(work, Vec::new(), &[(Kind::Int, range), counts], None)[0];
        return graph.tap(line, Point::ZERO);
    }
    let reach = Reach::of_taps(taps);
    let mut lists: Vec<Vec<Id>> = if is_rectangle(taps) && reach.growth().area() > 0 {
        // Neighbouring pixels share their sorted columns.
        let column = Vec::from_iter((reach.y.low..=reach.y.high).map(|dy| Tap::unit(0, dy)));
        let pixels = window.pixels(graph, &column);
        let sorted = sort(graph, &pixels);
        let lines = graph.fill(sorted, Some(window.border));
        let column_at = |dx| lines.iter().map(|&line| graph.tap(line, Point::new(dx, 0))).collect();
        let columns = Vec::from_iter((reach.x.low..=reach.x.high).map(column_at));
        return of_sorted_columns(graph, &columns);
    } else {
        window.pixels(graph, taps).into_iter().map(|pixel| vec![pixel]).collect()
    };
    Selection { rank: taps.len() / 2, count: taps.len() }.among(graph, &mut lists)
}

/// Sorts across the columns too. Each entry is then known to lie above those before it and below those after it in both
/// directions, which rules most out.
fn of_sorted_columns(graph: &mut Graph, columns: &[Vec<Id>]) -> Id {
    let (width, height) = (columns.len(), columns[0].len());
    let (count, rank) = (width * height, width * height / 2);
    let (mut selection, mut lists) = (Selection { rank, count: 0 }, Vec::new());
    for y in 0..height {
        let mut row = Vec::new();
        for (x, entry) in sort(graph, &Vec::from_iter(columns.iter().map(|it| it[y]))).into_iter().enumerate()
        {
            if (width - x) * (height - y) > count - rank {
                selection.rank -= 1;
            } else if (x + 1) * (y + 1) <= rank + 1 {
                row.push(entry);
            }
        }
        selection.count += row.len();
        lists.push(row);
    }
    selection.among(graph, &mut lists)
}

impl Selection {
    /// Merges the two shortest of some sorted lists, and drops what has too many values above or below it.
    fn among(mut self, graph: &mut Graph, lists: &mut Vec<Vec<Id>>) -> Id {
        loop {
            lists.sort_by_key(|list| std::cmp::Reverse(list.len()));
            let [a, b] = [(); 2].map(|()| lists.pop().unwrap_or_default());
            let mut merged = merge(graph, &a, &b);
            if lists.is_empty() {
                return merged[self.rank];
            }
            let (length, too_low) = (merged.len(), self.rank.saturating_sub(self.count - merged.len()));
            merged.truncate(self.rank + 1);
            merged.drain(..too_low);
            (self.rank, self.count) = (self.rank - too_low, self.count - (length - merged.len()));
            lists.push(merged);
        }
    }
}

fn sort(graph: &mut Graph, values: &[Id]) -> Vec<Id> {
    if values.len() < 2 {
        return values.into();
    }
    let (first, second) = values.split_at(values.len() / 2);
    let [first, second] = [first, second].map(|half| sort(graph, half));
    merge(graph, &first, &second)
}

/// Batcher's odd-even merge, for lists of any lengths.
fn merge(graph: &mut Graph, a: &[Id], b: &[Id]) -> Vec<Id> {
    let exchange =
        |graph: &mut Graph, pair: [Id; 2]| [Elem::Min, Elem::Max].map(|elem| graph.elem(elem, &pair));
    match (a, b) {
        ([], only) | (only, []) => only.into(),
        (&[a], &[b]) => exchange(graph, [a, b]).into(),
        _ => {
            let every_second =
                |list: &[Id], first| Vec::from_iter(list.iter().copied().skip(first).step_by(2));
            let [even, odd] =
                [0, 1].map(|first| merge(graph, &every_second(a, first), &every_second(b, first)));
            let (mut merged, pairs) = (vec![even[0]], odd.len().min(even.len() - 1));
            (0..pairs).for_each(|place| merged.extend(exchange(graph, [odd[place], even[place + 1]])));
            merged.extend(odd[pairs..].iter().chain(&even[pairs + 1..]));
            merged
        }
    }
}
