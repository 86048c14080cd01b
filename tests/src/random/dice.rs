//! Seeded choices.

use std::ops::RangeInclusive;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Dice(ChaCha8Rng);

impl Dice {
    /// Each `purpose` gets its own stream, so that a change to one leaves the others as they were.
    pub fn new(seed: u64, purpose: &str) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator
            .set_stream(purpose.bytes().fold(0, |hash: u64, byte| hash.wrapping_mul(257) ^ u64::from(byte)));
        Self(generator)
    }

    pub fn bits(&mut self) -> i64 {
        self.0.next_u64() as i64
    }

    pub fn between(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.0.random_range(range)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.between(0..=count as i64 - 1) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
