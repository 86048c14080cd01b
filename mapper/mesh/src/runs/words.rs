//! Shifts rows of narrow cells as whole words.
//!
//! The part of the shift that is less than a word comes first, so that no word travels in vain.

use ir::{Axis, Storage};
use kernel::graph::{BorderRule, WORD_BYTES};
use lir::{Builder, Val};
use plan::Point;

use super::lanes::{Cells, Lanes};
use crate::chain::Link;

/// A shift along the rows of an image that the array divides. The border rule does not turn the row round.
pub struct WordShift {
    pub from: Cells,
    pub to: Cells,
    pub width: i32,
    pub offset: i32,
    pub border: BorderRule,
}

impl WordShift {
    pub fn cells_in_a_word(&self) -> i32 {
        (WORD_BYTES / self.from.storage.bytes() as i32).max(1)
    }

    pub fn is_possible(&self) -> bool {
        let count = self.cells_in_a_word();
        count > 1
            && self.width % count == 0
            && [self.from, self.to].iter().all(|cells| cells.fill_words(Axis::X, count))
            && !matches!(self.border, BorderRule::Mirror | BorderRule::Reflect)
    }

    pub fn emit(&self, lir: &mut Builder, row: Val) {
        let (count, higher) = (self.cells_in_a_word(), self.offset > 0);
        let (lanes, words) = (Lanes { axis: Axis::Y, count, lines: self.width }, self.width / count);
        let place = |lir: &mut Builder, cells: Cells, cell: i32| {
            let start = lir.mul(row, i64::from(cells.layout.strides.y));
            cells.layout.place(Point::new(cell, 0), Some(start))
        };
        let load = |lir: &mut Builder, cell: i32, storage: Storage| {
            let place = place(lir, self.from, cell);
            lir.load(place, storage)
        };
        let outside = match self.border {
            BorderRule::Nearest => {
                Some(load(lir, if higher { self.width - 1 } else { 0 }, self.from.unsigned()))
            }
            border => border.constant(),
        };
        let edge = outside.map(|cell| {
            let word = lanes.spread(lir, cell);
            lir.and(word, i64::from(u32::MAX))
        });
        let link = Link { axis: Axis::X, higher, edge };
        let fetch = |lir: &mut Builder, line: &[Val], word: i32| {
            link.hop(lir, line[word.rem_euclid(words) as usize], word.div_euclid(words).abs())
        };
        let own: Vec<Val> = (0..words).map(|word| load(lir, word * count, Storage::U32)).collect();
        let (whole, rest) = (self.offset / count, self.offset % count);
        let funnel = |word: i32| {
            let (first, bits) =
                (word + rest.div_euclid(count), i64::from(rest.rem_euclid(count)) * lanes.bits());
            let low = fetch(lir, &own, first);
            if rest == 0 {
                return low;
            }
            let high = fetch(lir, &own, first + 1);
            let (low, high) = (lir.shr(low, bits), lir.mul(high, 1 << (32 - bits)));
            let both = lir.add(low, high);
            lir.and(both, i64::from(u32::MAX))
        };
        let aligned: Vec<Val> = (0..words).map(funnel).collect();
        for word in 0..words {
            let (value, place) = (fetch(lir, &aligned, word + whole), place(lir, self.to, word * count));
            lir.store(place, Storage::U32, value, None);
        }
    }
}
