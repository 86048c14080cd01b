//! Sums of f32 runs, in M's order: a power of two first, and that in halves.
//!
//! Each PE doubles the stretches that touch its own block, and fetches the others. Beyond the image, such a stretch is
//! copies of one cell, or the mirror image of a stretch nearer by. The mirror image is summed *backward*, with its
//! power of two last. If it is all one power of two, that only swaps the operands of its additions, so the two sums are the same.

use super::recipe::{Demand, Method, Recipe, Step};

impl Recipe {
    /// If the image is mirrored at its edges, `overlap` is how many cells it has in common with its mirror image.
    pub fn by_halves(demand: Demand, overlap: Option<i32>) -> Self {
        let mut recipe = Self::new(Method::Halves, demand);
        for cell in 0..demand.length {
            let run = recipe.halves(cell + demand.span.low, cell + demand.span.high + 1, false, overlap);
            recipe.push(Step::Finish(cell, run));
        }
        recipe
    }

    fn halves(&mut self, start: i32, end: i32, is_backward: bool, overlap: Option<i32>) -> usize {
        let (Demand { length, shares, .. }, cells) = (self.demand, end - start);
        let is_backward = is_backward && !(cells as u32).is_power_of_two();
        let key = if is_backward { (end, start) } else { (start, end) };
        if let Some(&step) = self.known.get(&key) {
            return step;
        }
        let higher = start >= length;
        let step = if cells == 1 {
            Step::Cell(start)
        } else if shares && (higher || end <= 0) {
            let back = if higher { length } else { -length };
            let step = self.halves(start - back, end - back, is_backward, overlap);
            match overlap.map(|overlap| if higher { 2 * length - overlap } else { overlap }) {
                Some(twice) => Step::HopOr {
                    step,
                    higher,
                    edge: self.halves(twice - end, twice - start, !is_backward, overlap),
                },
                None => Step::Hop { step, higher, cells },
            }
        } else {
            let first = 1 << (cells - 1).ilog2();
            let cut = if is_backward { end - first } else { start + first };
            Step::Join(
                self.halves(start, cut, is_backward, overlap),
                self.halves(cut, end, is_backward, overlap),
            )
        };
        let step = self.push(step);
        self.known.insert(key, step);
        step
    }
}
