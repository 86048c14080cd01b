//! Lays one goal over another at every shift at once, by visiting each pair of terms.

use super::goal::Goal;
use super::mass::mass;
use crate::offset::Offset;

pub const SIGNS: [i32; 2] = [1, -1];

/// How well two goals match at one shift, for each of [`SIGNS`].
#[derive(Clone, Copy, Default)]
pub struct Match {
    /// The two masses, less that of the goals' difference.
    pub cancelled: [i32; 2],
    /// The mass saved by computing a common part once.
    pub shared: [i32; 2],
}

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
    moving: Vec<(usize, i32, i32)>,
    /// The pairs of terms visited so far.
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
        self.moving.extend(terms.map(|term| (index(moving.high - term.at), term.weight, mass(term.weight))));
        for term in fixed.value.terms() {
            let (matches, our_mass) = (&mut self.matches[index(term.at - fixed.low)..], mass(term.weight));
            for &(index, weight, their_mass) in &self.moving {
                let found = &mut matches[index];
                for (side, left) in
                    [term.weight - weight, term.weight + weight].map(mass).into_iter().enumerate()
                {
                    found.cancelled[side] += our_mass + their_mass - left;
                    found.shared[side] += (our_mass.max(their_mass) - left).max(0);
                }
            }
        }
        self.work += (fixed.value.terms().len() * self.moving.len() + self.matches.len()) as u64;
        self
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
