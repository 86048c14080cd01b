//! Which values a register can hold without saturating.
//!
//! No pixel is negative, so a filter is greatest where only its positive weights meet bright pixels, and least where
//! only its negative ones do. Its *gain* is the larger of those two sums.

use crate::filters::Weights;
use crate::polynomial::Polynomial;

/// The sum of a filter's positive weights, and that of the magnitudes of its negative ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Swing {
    pub up: i64,
    pub down: i64,
}

impl Swing {
    pub fn of(filter: &Polynomial) -> Swing {
        filter.terms().iter().fold(Swing::default(), |swing, term| swing.replacing(0, term.weight.into()))
    }

    /// The swing once a weight has gone from `old` to `new`.
    pub fn replacing(self, old: i64, new: i64) -> Swing {
        Swing { up: self.up - old.max(0) + new.max(0), down: self.down + old.min(0) - new.min(0) }
    }

    pub fn gain(self) -> i64 {
        self.up.max(self.down)
    }
}

/// The filters of a pass's input that stay in range.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// The greatest gain from the image to a register, in units of the finest weight.
    limit: i64,
    /// What earlier passes have made of the image.
    input: Swing,
}

impl Range {
    pub const UNLIMITED: Range = Range { limit: i64::MAX, input: Swing { up: 1, down: 0 } };

    /// The least range that holds the input and the outputs.
    pub fn needed_by(weights: &Weights) -> Range {
        let gains = weights.outputs.iter().map(|output| Swing::of(output).gain());
        Range { limit: gains.fold(1 << weights.halvings, i64::max), ..Range::UNLIMITED }
    }

    pub fn holds(self, Swing { up, down }: Swing) -> bool {
        let reach = |same: i64, opposite: i64| {
            self.input.up.saturating_mul(same).saturating_add(self.input.down.saturating_mul(opposite))
        };
        reach(up, down).max(reach(down, up)) <= self.limit
    }

    /// The same range for weights whose unit is larger by this power of two.
    pub fn coarser(self, bits: u32) -> Range {
        Range { limit: self.limit >> bits, ..self }
    }

    /// The range of a second pass, which reads the result of `first`.
    pub fn after(self, first: &Polynomial) -> Range {
        Range { input: Swing::of(first), ..self }
    }
}
