//! Parts of a goal that are worth a register, because they occur twice.

use smallvec::SmallVec;

use super::mass::mass;
use crate::offset::Offset;
use crate::polynomial::{Polynomial, Term};

/// How to choose what two weights have in common.
#[derive(Clone, Copy)]
pub enum Sharing {
    /// Whatever leaves the least mass.
    Lightest,
    /// The smaller weight, as in a division that leaves no negative remainder.
    Smaller,
}

impl Sharing {
    fn common(self, a: i32, b: i32) -> i32 {
        let (smaller, bits) = match a.signum() * b.signum() {
            1 => (a.signum() * a.abs().min(b.abs()), a.signum() * (a.abs() & b.abs())),
            _ => (0, 0),
        };
        let left = |&part: &i32| mass(part) + mass(a - part) + mass(b - part);
        match self {
            Sharing::Lightest => [0, smaller, bits, a, b].into_iter().min_by_key(left).unwrap_or(0),
            Sharing::Smaller => smaller,
        }
    }

    /// The part of `ours` that is also in `sign * theirs.moved(shift)`.
    pub fn common_part(self, ours: &Polynomial, sign: i32, theirs: &Polynomial, shift: Offset) -> Polynomial {
        let shared = ours.terms().iter().filter_map(|&Term { at, weight }| {
            let other = theirs.terms()[theirs.position(at - shift)?].weight;
            Some(Term { at, weight: self.common(weight, sign * other) })
        });
        shared.collect()
    }

    /// A part `q` such that `value` holds `q + sign * q.moved(step)`. `step` points forward in reading order.
    pub fn repeated_part(self, value: &Polynomial, sign: i32, step: Offset) -> Polynomial {
        let mut left: SmallVec<[i32; 32]> = value.terms().iter().map(|term| term.weight).collect();
        let shared = value.terms().iter().enumerate().filter_map(|(index, &Term { at, .. })| {
            let partner = value.position(at + step)?;
            let weight = self.common(left[index], sign * left[partner]);
            left[partner] -= sign * weight;
            Some(Term { at, weight })
        });
        shared.collect()
    }
}
