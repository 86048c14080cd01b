//! A value that the program must compute, with the facts that the search asks about it.

use super::mass::mass;
use crate::offset::Offset;
use crate::polynomial::{Polynomial, Term};
use crate::range::Swing;

#[derive(Clone, Debug)]
pub struct Goal {
    pub value: Polynomial,
    pub mass: i32,
    /// The corners of the bounding box.
    pub low: Offset,
    pub high: Offset,
    /// The place of the term that is nearest to the pixel itself.
    pub nearest: Offset,
    /// The exponent of the greatest power of two that divides every weight.
    pub twos: u32,
    /// The exponent of the greatest power of two that some weight reaches.
    pub top: u32,
    pub swing: Swing,
    /// The same for goals that differ only by a shift, a sign and a power of two.
    pub shape: u64,
    pub hash: u64,
}

impl Goal {
    /// `value` is not zero.
    pub fn new(value: Polynomial) -> Goal {
        let first = value.terms()[0];
        let (mut low, mut high, mut bits, mut total) = (first.at, first.at, 0, 0);
        let (mut swing, mut nearest) = (Swing::default(), first.at);
        for &Term { at, weight } in value.terms() {
            (low.x, high.x, high.y) = (low.x.min(at.x), high.x.max(at.x), at.y);
            bits |= weight.unsigned_abs();
            total += mass(weight);
            swing = swing.replacing(0, weight.into());
            nearest = std::cmp::min_by_key(nearest, at, |at| at.hops());
        }
        let twos = bits.trailing_zeros();
        let shape = value.terms().iter().fold(0, |hash, term| {
            hash_with(
                hash,
                Term { at: term.at - first.at, weight: (term.weight >> twos) * first.weight.signum() },
            )
        });
        let hash = hash_with(shape, first);
        Goal { swing, nearest, value, mass: total, low, high, twos, top: bits.ilog2(), shape, hash }
    }

    pub fn first(&self) -> Term {
        self.value.terms()[0]
    }

    /// Whether it is one pixel, anywhere, times a power of two of either sign.
    pub fn is_monomial(&self) -> bool {
        self.low == self.high && self.twos == self.top
    }

    /// Whether it is the input times a power of two.
    pub fn is_atom(&self) -> bool {
        self.is_monomial() && self.low == Offset::ZERO && self.swing.up > 0
    }

    /// The shift that turns `other` into this goal, if there is one.
    pub fn shift_from(&self, other: &Goal) -> Option<Offset> {
        let is_copy = self.shape == other.shape && self.first().weight == other.first().weight;
        is_copy.then(|| self.low - other.low)
    }
}

fn hash_with(hash: u64, Term { at, weight }: Term) -> u64 {
    let place = u64::from(at.x.cast_unsigned()) << 16 | u64::from(at.y.cast_unsigned());
    scramble(hash ^ (place << 32 | u64::from(weight.cast_unsigned())))
}

/// Spreads a hash over all bits, so that sums of hashes make good hashes of sets.
pub fn scramble(hash: u64) -> u64 {
    let hash = (hash ^ hash >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash ^ hash >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}
