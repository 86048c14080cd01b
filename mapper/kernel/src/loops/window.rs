//! Sliding windows along a line, computed so that neighbouring cells share most of the work.
//!
//! ```text
//! s[y] = a[y] + … + a[y + 6]  →  s[y] = s[y - 1] + a[y + 6] - a[y - 1]
//! ```

use ir::{Axis, Combine};
use lir::Val;
use plan::Point;

use super::cell::Cells;
use super::key::{Key, Partial};
use crate::graph::{Node, Pick, Window};

/// For `n` cells, pairs take `n / 2` operations a window. The other methods take at least 2, and so gain only above 4.
const SHORT_WINDOW: i32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum WindowMethod {
    /// Two neighbouring windows combine their common cells once, and then each adds its own.
    Pairs,
    /// Each sum is the previous one, plus the cell that enters and minus the cell that leaves.
    Running,
    /// Van Herk and Gil–Werman: a window is a suffix of one segment of the line and a prefix of the next.
    Segments(Combine),
}

impl Window {
    fn method(self) -> WindowMethod {
        match self.pick {
            _ if self.length <= SHORT_WINDOW => WindowMethod::Pairs,
            Pick::Sum => WindowMethod::Running,
            Pick::Rank(0) => WindowMethod::Segments(Combine::Min),
            Pick::Rank(rank) if rank == self.length - 1 => WindowMethod::Segments(Combine::Max),
            Pick::Rank(_) => WindowMethod::Pairs,
        }
    }

    pub fn method_name(self) -> &'static str {
        match self.method() {
            WindowMethod::Pairs if self.length == 2 => "pairs",
            WindowMethod::Pairs => "shared pairs",
            WindowMethod::Running => "a running sum",
            WindowMethod::Segments(_) => "van Herk segments",
        }
    }

    pub fn runs_down(self) -> bool {
        self.method() == WindowMethod::Running && self.axis == Axis::Y
    }

    /// The operations for `count` neighbouring windows.
    pub fn operations(self, count: f64) -> f64 {
        let length = f64::from(self.length);
        let inner_rank = matches!(self.pick, Pick::Rank(rank) if rank > 0 && rank < self.length - 1);
        match self.method() {
            WindowMethod::Pairs if inner_rank => {
                (count / 2.0).ceil() * (length - 2.0) * (length - 1.0) / 2.0 + 2.0 * count
            }
            WindowMethod::Pairs => (count / 2.0).ceil() * (length - 2.0) + count,
            WindowMethod::Running => length - 1.0 + 2.0 * (count - 1.0),
            WindowMethod::Segments(_) => (count / (length - 1.0)).ceil() * (length - 3.0) + 2.0 * count,
        }
    }

    /// After how many cells the pattern of sharing repeats.
    pub fn period(self) -> i32 {
        match self.method() {
            WindowMethod::Pairs if self.length > 2 => 2,
            WindowMethod::Pairs | WindowMethod::Running => 1,
            WindowMethod::Segments(_) => self.length - 1,
        }
    }

    /// How many partial results are live as the window slides.
    pub fn history(self) -> i32 {
        match self.method() {
            WindowMethod::Pairs => 0,
            WindowMethod::Running => 1,
            WindowMethod::Segments(_) => self.length - 1,
        }
    }
}

/// The compare-exchanges of Batcher's odd-even merge sort, each as the places of its lesser and greater result.
pub fn sorting_network(count: usize) -> Vec<(usize, usize)> {
    let mut exchanges = Vec::new();
    for run in (0..).map(|level| 1 << level).take_while(|&run| run < count) {
        for distance in (0..).map(|level| run >> level).take_while(|&distance| distance > 0) {
            let partners = |&low: &usize| {
                let starts_pair = (low + 2 * distance - distance % run) % (2 * distance) < distance;
                starts_pair && low >= distance % run && low / (2 * run) == (low + distance) / (2 * run)
            };
            exchanges.extend((0..count - distance).filter(partners).map(|low| (low, low + distance)));
        }
    }
    exchanges
}

impl Cells<'_, '_> {
    pub fn window(&mut self, key: Key, window: Window, source: Node) -> Val {
        match window.method() {
            WindowMethod::Pairs => self.in_pairs(key, window, source),
            WindowMethod::Running => self.running_sum(key, window, source),
            WindowMethod::Segments(combine) => self.by_segments(key, window, source, combine),
        }
    }

    fn in_pairs(&mut self, key: Key, window: Window, source: Node) -> Val {
        let last = window.length - 1;
        let (own, common) = match self.phase(source, window.axis, key.cell, 2) {
            0 => (0, 1..last + 1),
            _ => (last, 0..last),
        };
        let mut common: Vec<Val> = common.map(|step| self.source(key, window, source, step)).collect();
        let own = self.source(key, window, source, own);
        let [lesser, greater] =
            [Combine::Min, Combine::Max].map(|combine| self.builder.combiner(combine, source));
        let lir = &mut self.builder.lir;
        let Pick::Rank(rank) = window.pick else {
            let shared = common[1..].iter().fold(common[0], |sum, &cell| lir.add(sum, cell));
            return lir.add(shared, own);
        };
        // Value numbering shares this sort with the neighbouring window, and what it does not need is dead.
        for (low, high) in sorting_network(common.len()) {
            let pair = [common[low], common[high]];
            (common[low], common[high]) = (lir.elem(lesser, &pair), lir.elem(greater, &pair));
        }
        let capped = common.get(rank as usize).map_or(own, |&above| lir.elem(lesser, &[above, own]));
        if rank == 0 { capped } else { lir.elem(greater, &[common[rank as usize - 1], capped]) }
    }

    fn running_sum(&mut self, key: Key, window: Window, source: Node) -> Val {
        let previous = Key { cell: key.cell - Point::along(window.axis, 1), ..key };
        // Along the lanes, the previous cell may be an undefined one from the end of another row.
        if !self.is_known(previous) || !self.builder.shares_along(window.axis) {
            let zero = self.builder.lir.int(0);
            return (0..window.length).fold(zero, |sum, step| {
                let cell = self.source(key, window, source, step);
                self.builder.lir.add(sum, cell)
            });
        }
        let [left, entered] = [-1, window.length - 1].map(|step| self.source(key, window, source, step));
        let previous = self.value(previous);
        let change = self.builder.lir.sub(entered, left);
        self.builder.lir.add(previous, change)
    }

    fn by_segments(&mut self, key: Key, window: Window, source: Node, combine: Combine) -> Val {
        let segment = window.length - 1;
        let part = |part, step| Key { part, cell: key.cell + Point::along(window.axis, step), ..key };
        let pair = match key.part {
            Partial::Prefix(1) | Partial::Suffix(1) => return self.source(key, window, source, 0),
            Partial::Prefix(count) => {
                [self.value(part(Partial::Prefix(count - 1), 0)), self.source(key, window, source, count - 1)]
            }
            Partial::Suffix(count) if count == segment && self.is_known(part(Partial::Prefix(count), 0)) => {
                return self.value(part(Partial::Prefix(count), 0));
            }
            Partial::Suffix(count) => {
                [self.value(part(Partial::Suffix(count - 1), 1)), self.source(key, window, source, 0)]
            }
            _ => {
                let rest = segment - self.phase(source, window.axis, key.cell, segment);
                [
                    self.value(part(Partial::Suffix(rest), 0)),
                    self.value(part(Partial::Prefix(window.length - rest), rest)),
                ]
            }
        };
        self.builder.lir.elem(self.builder.combiner(combine, source), &pair)
    }

    fn source(&mut self, key: Key, window: Window, source: Node, step: i32) -> Val {
        let source = self.key(source.into(), key.cell + Point::along(window.axis, step));
        self.value(Key { form: key.form, ..source })
    }
}

#[cfg(test)]
mod tests {
    use super::sorting_network;

    #[test]
    fn networks_sort_every_pattern_of_bits() {
        for count in 1..=13 {
            let network = sorting_network(count);
            for pattern in 0..1u32 << count {
                let mut bits: Vec<u32> = (0..count).map(|place| pattern >> place & 1).collect();
                for &(low, high) in &network {
                    (bits[low], bits[high]) = (bits[low] & bits[high], bits[low] | bits[high]);
                }
                assert!(bits.is_sorted(), "{count} values, pattern {pattern:b}");
            }
        }
    }

    #[test]
    fn networks_have_batchers_sizes() {
        assert_eq!([2, 3, 4, 8, 16].map(|count| sorting_network(count).len()), [1, 3, 5, 19, 63]);
    }
}
