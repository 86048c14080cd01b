//! Evenly spaced positions along one side of an image (a strided interval).

use num_integer::Integer;

use crate::{Affine, Axis, Border};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lattice {
    first: i64,
    last: i64,
    /// It may be 0 if there is one position.
    step: i64,
}

impl Lattice {
    fn new(a: i64, b: i64, step: i64) -> Self {
        Self { first: a.min(b), last: a.max(b), step: if a == b { 0 } else { step.abs() } }
    }

    pub fn whole(length: i64) -> Self {
        Self::new(0, length - 1, 1)
    }

    pub fn step(self) -> i64 {
        self.step.max(1)
    }

    pub fn count(self) -> i64 {
        (self.last - self.first) / self.step() + 1
    }

    pub fn union(self, other: Self) -> Self {
        let step = self.step.gcd(&other.step).gcd(&(self.first - other.first));
        Self::new(self.first.min(other.first), self.last.max(other.last), step)
    }

    /// What these positions read through `map`, in a source of this `length`.
    pub fn read(self, map: Affine, length: i64, border: Border) -> Self {
        let (step, rest) = (self.step * i64::from(map.scale)).div_rem(&map.divisor.into());
        let reached = Self::new(map.at(self.first), map.at(self.last), if rest == 0 { step } else { 1 });
        let (Self { first, last, .. }, step) = (reached, reached.step());
        match border {
            _ if first >= 0 && last < length => reached,
            Border::Nearest => Self::new(first.clamp(0, length - 1), last.clamp(0, length - 1), 1),
            Border::Constant(_) => {
                let first = first.max(first.rem_euclid(step));
                let last = last.min(length - 1 - (length - 1 - last).rem_euclid(step));
                // The step stays, so that the positions outside get numbers outside, whatever joins the lattice.
                if first <= last { Self { first, last, step } } else { Self::whole(length) }
            }
            _ => Self::whole(length),
        }
    }

    /// From the number of each position to the position.
    pub fn positions(self, axis: Axis) -> Affine {
        Affine { axis, scale: self.step() as i32, offset: self.first as i32, divisor: 1 }
    }

    /// The numbers of the positions that `map` gives.
    pub fn numbers(self, map: Affine) -> Option<Affine> {
        map.plus(-self.first)?.divided(self.step())
    }
}
