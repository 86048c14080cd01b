//! Boolean functions of a few variables.

/// Row `r` has variable `v` true if bit `v` of `r` is set.
#[derive(Clone, PartialEq)]
pub(super) struct TruthTable(Vec<u64>);

impl TruthTable {
    pub const VARIABLES: usize = 15;
    const WORDS: usize = 1 << (Self::VARIABLES - 6);

    pub fn constant(truth: bool) -> Self {
        Self(vec![if truth { u64::MAX } else { 0 }; Self::WORDS])
    }

    pub fn variable(variable: usize) -> Self {
        let within_word =
            (0..64).filter(|row| row >> variable & 1 == 1).fold(0, |word, row: u64| word | 1 << row);
        let word = |word: usize| if (word << 6) >> variable & 1 == 1 { u64::MAX } else { within_word };
        Self((0..Self::WORDS).map(word).collect())
    }

    pub fn row(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    /// The function with its variables below `count`, which is at least 6, fixed as in `row`.
    pub fn with_low_variables(&self, count: usize, row: usize) -> Self {
        let word = |word: usize| if self.row((word << 6) >> count << count | row) { u64::MAX } else { 0 };
        Self((0..Self::WORDS).map(word).collect())
    }

    pub fn not(&self) -> Self {
        Self(self.0.iter().map(|word| !word).collect())
    }

    pub fn and(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a & b)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    pub fn xor(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a ^ b)
    }

    fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&a, &b)| combine(a, b)).collect())
    }
}
