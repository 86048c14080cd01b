//! Lays one goal over another at every shift at once, by visiting each pair of terms.

use std::sync::LazyLock;

use super::goal::Goal;
use super::mass::mass;
use crate::offset::Offset;

pub const SIGNS: [i32; 2] = [1, -1];

/// How well two goals match at one shift, for each of [`SIGNS`].
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub struct Match {
    /// The two masses, less that of the goals' difference.
    pub cancelled: [i32; 2],
    /// The mass saved by computing a common part once.
    pub shared: [i32; 2],
}

impl Match {
    fn of_weights(ours: i32, theirs: i32) -> Match {
        let (a, b, left) = (mass(ours), mass(theirs), [ours - theirs, ours + theirs].map(mass));
        Match { cancelled: left.map(|left| a + b - left), shared: left.map(|left| (a.max(b) - left).max(0)) }
    }
}

/// Most weights have no more bits than this, and their matches are looked up.
const TABLE_BITS: u32 = 5;
const TABLE_SIDE: usize = 2 << TABLE_BITS;

/// Indexed by the low bits of two weights.
static TABLE: LazyLock<[[Match; TABLE_SIDE]; TABLE_SIDE]> = LazyLock::new(|| {
    let weight = |bits: usize| (bits as i32 ^ 1 << TABLE_BITS) - (1 << TABLE_BITS);
    std::array::from_fn(|ours| std::array::from_fn(|theirs| Match::of_weights(weight(ours), weight(theirs))))
});

/// The best matches of two goals over all shifts and signs. It is the same in both directions.
#[derive(Clone, Copy, Default)]
pub struct Likeness {
    /// The greatest two.
    pub cancelled: [i32; 2],
    pub shared: i32,
}

#[derive(Default)]
pub struct Overlap {
    matches: Vec<Match>,
    width: usize,
    first_shift: Offset,
    moving: Vec<(usize, i32)>,
    /// In the units of [`Budget`](super::Budget).
    pub work: u64,
}

impl Overlap {
    pub fn lay(&mut self, fixed: &Goal, moving: &Goal) -> &mut Overlap {
        self.first_shift = fixed.low - moving.high;
        let span = fixed.high - moving.low - self.first_shift;
        let width = span.x as usize + 1;
        let index = |offset: Offset| offset.y as usize * width + offset.x as usize;
        self.width = width;
        self.matches.clear();
        self.matches.resize(index(span) + 1, Match::default());
        self.moving.clear();
        let terms = moving.value.terms().iter();
        self.moving.extend(terms.map(|term| (index(moving.high - term.at), term.weight)));
        let (table, is_in_table) = (&*TABLE, fixed.top.max(moving.top) < TABLE_BITS);
        for term in fixed.value.terms() {
            let start = index(term.at - fixed.low);
            if is_in_table {
                let row = &table[term.weight as usize % TABLE_SIDE];
                self.add(start, |weight| row[weight as usize % TABLE_SIDE]);
            } else {
                self.add(start, |weight| Match::of_weights(term.weight, weight));
            }
        }
        let pair_work = if is_in_table { 1 } else { 5 };
        self.work +=
            (pair_work * fixed.value.terms().len() * self.moving.len() + 2 * self.matches.len()) as u64;
        self
    }

    /// Adds the matches of one fixed term with each moving one.
    fn add(&mut self, start: usize, match_with: impl Fn(i32) -> Match) {
        let matches = &mut self.matches[start..];
        for &(index, weight) in &self.moving {
            let (sum, found) = (&mut matches[index], match_with(weight));
            *sum = Match {
                cancelled: [0, 1].map(|side| sum.cancelled[side] + found.cancelled[side]),
                shared: [0, 1].map(|side| sum.shared[side] + found.shared[side]),
            };
        }
    }

    /// Each shift of the moving goal, with its match.
    pub fn matches(&self) -> impl Iterator<Item = (Offset, Match)> {
        self.matches.chunks(self.width).zip(0..).flat_map(move |(row, y)| {
            row.iter().zip(0..).map(move |(&found, x)| (self.first_shift + Offset { x, y }, found))
        })
    }

    pub fn likeness(&self) -> Likeness {
        let (mut best, mut second, mut shared) = (0, 0, 0);
        for found in &self.matches {
            let cancelled = found.cancelled[0].max(found.cancelled[1]);
            (best, second) = (best.max(cancelled), second.max(best.min(cancelled)));
            shared = shared.max(found.shared[0]).max(found.shared[1]);
        }
        Likeness { cancelled: [best, second], shared }
    }

    /// The most mass that a goal, laid over itself, shares with a shifted copy.
    pub fn repetition(&self) -> i32 {
        let one_half = &self.matches[..self.matches.len() / 2];
        one_half.iter().map(|found| found.shared[0].max(found.shared[1])).max().unwrap_or(0)
    }
}
