//! Truth tables.

use crate::netlist::Logic;

/// A function, as its value for each combination of the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table<const N: usize>(pub [u128; N]);

impl<const N: usize> Table<N> {
    pub const TRUE: Self = Self([u128::MAX; N]);

    pub fn input(input: usize) -> Self {
        let bit = |row: usize| (row >> input & 1) as u128;
        Self(std::array::from_fn(|word| (0..128).map(|place| bit(128 * word + place) << place).sum()))
    }

    pub fn with(mut self, logic: Logic, other: Self) -> Self {
        for word in 0..N {
            let (a, b) = (self.0[word], other.0[word]);
            self.0[word] = match logic {
                Logic::And => a & b,
                Logic::Or => a | b,
                Logic::Xor => a ^ b,
                Logic::AndNot => a & !b,
            };
        }
        self
    }

    pub fn avoids(self, other: Self) -> bool {
        self.with(Logic::And, other).0 == [0; N]
    }

    pub fn covers(self, other: Self) -> bool {
        other.with(Logic::AndNot, self).0 == [0; N]
    }
}
