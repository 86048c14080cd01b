//! Runs a listing on filters in place of pixels, in arithmetic that is exact or fails.

use std::collections::BTreeMap;

use super::{Content, Listing};

/// Weights are fixed-point numbers.
const ONE: i128 = 1 << 64;
/// The chip's library drops any further steps.
const MOST_BUS_STEPS: usize = 1024;

/// What is known of a listing that computes its filters.
#[derive(Debug, PartialEq)]
pub struct Proof {
    /// The outputs are exact on the pixels that are at least this far from the edge.
    pub margin: usize,
    /// The greatest magnitude that a register reaches for inputs from 0 to 1.
    pub gain: f64,
    /// The registers that are overwritten, and hold no output.
    pub scratch: Vec<usize>,
}

#[derive(Default)]
struct Filter {
    /// The non-zero weights, sorted by `[x, y]`.
    weights: Vec<([i32; 2], i128)>,
    /// How far to the west and north, and to the east and south, the data has passed through other PEs.
    travelled: [[i32; 2]; 2],
}

impl Filter {
    /// The sum of the positive weights, or of the negative ones if that is larger.
    fn gain(&self) -> i128 {
        let sum = |sign: i128| {
            self.weights.iter().map(|(_, weight)| (sign * weight).max(0)).fold(0, i128::saturating_add)
        };
        sum(1).max(sum(-1))
    }
}

impl Content for Filter {
    fn zero(&self) -> Filter {
        Filter::default()
    }

    fn plus(mut self, sign: i8, other: &Filter) -> Result<Filter, String> {
        self.weights.extend(other.weights.iter().map(|&(at, weight)| (at, weight * i128::from(sign))));
        self.weights.sort_by_key(|&(at, _)| at);
        let mut weights = Vec::with_capacity(self.weights.len());
        for terms in self.weights.chunk_by(|a, b| a.0 == b.0) {
            let sum = terms
                .iter()
                .try_fold(0_i128, |sum, term| sum.checked_add(term.1))
                .ok_or("a weight overflows")?;
            weights.extend((sum != 0).then_some((terms[0].0, sum)));
        }
        let travelled =
            [0, 1].map(|side| [0, 1].map(|axis| self.travelled[side][axis].max(other.travelled[side][axis])));
        Ok(Filter { weights, travelled })
    }

    fn of_neighbour(mut self, hop: [i32; 2]) -> Filter {
        for (axis, step) in hop.into_iter().enumerate() {
            self.weights.iter_mut().for_each(|(at, _)| at[axis] += step);
            self.travelled[0][axis] = (self.travelled[0][axis] - step).max(0);
            self.travelled[1][axis] = (self.travelled[1][axis] + step).max(0);
        }
        self
    }

    fn halved(mut self) -> Result<Filter, String> {
        if self.weights.iter().any(|(_, weight)| weight % 2 != 0) {
            return Err("a weight underflows".into());
        }
        self.weights.iter_mut().for_each(|(_, weight)| *weight /= 2);
        Ok(self)
    }
}

impl Listing {
    /// Fails unless registers `A`, `B`, … end with these weights of the pixels of `A`, given by `[x, y]`.
    /// If the chip `saturates`, no register may have a greater gain than the input and the outputs.
    pub fn prove(&self, wanted: &[BTreeMap<[i32; 2], f64>], saturates: bool) -> Result<Proof, String> {
        if self.counts().bus_steps > MOST_BUS_STEPS {
            return Err(format!("it takes more than {MOST_BUS_STEPS} bus steps"));
        }
        let (input, mut gain) = (Filter { weights: vec![([0, 0], ONE)], ..Filter::default() }, ONE);
        let outputs = self.execute(input, wanted.len(), |filter| {
            gain = gain.max(filter.gain());
            Ok(())
        })?;
        for (index, (found, wanted)) in outputs.iter().zip(wanted).enumerate() {
            // Scaling by a power of two is exact.
            let fixed = |weight: f64| {
                Some(weight * ONE as f64).filter(|scaled| scaled.fract() == 0.0).map(|scaled| scaled as i128)
            };
            let wanted = wanted.iter().map(|(&at, &weight)| (at, fixed(weight)));
            if !wanted.eq(found.weights.iter().map(|&(at, weight)| (at, Some(weight)))) {
                return Err(format!("output {index} is another filter"));
            }
        }
        if saturates && gain > outputs.iter().map(Filter::gain).fold(ONE, i128::max) {
            return Err("a register saturates".into());
        }
        let margin = outputs.iter().flat_map(|output| output.travelled).flatten().max().unwrap_or(0);
        Ok(Proof {
            margin: margin as usize,
            gain: gain as f64 / ONE as f64,
            scratch: self.written().range(wanted.len()..).copied().collect(),
        })
    }
}
