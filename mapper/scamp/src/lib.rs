//! Internal to mmap, with no stable API: maps linear filters onto the SCAMP-5 vision chip.
//!
//! [`Filters`] are read from the image IR. Planning finds a short sequence of macros for them, allocation gives it
//! registers, and `check` proves the text of the listing by code of its own.

mod allocate;
mod check;
mod direct;
mod drift;
mod error;
mod filters;
mod listing;
mod nonlinear;
mod offset;
mod plan;
mod planner;
mod polynomial;
mod range;
mod search;
#[cfg(test)]
mod tests;

use std::time::Instant;

use ndarray::{Array2, ArrayView2};

pub use check::Counts;
pub use error::Error;
pub use filters::{Filters, Rounding};
pub use search::Budget;

/// What the planner must know of a chip.
#[derive(Clone, Copy, Debug)]
pub struct Chip {
    /// The analogue registers.
    pub registers: usize,
    /// Whether no register's gain may exceed 1, or that of the outputs if that is greater.
    pub saturates: bool,
}

/// A listing that has been proved to compute its filters.
pub struct Kernel {
    pub text: String,
    pub counts: Counts,
    /// The listing and the program agree on the pixels that are at least this far from the edge.
    pub margin: usize,
    /// The greatest magnitude that a register reaches for inputs from 0 to 1.
    pub gain: f64,
    pub filters: Filters,
    /// How the listing was found.
    pub method: String,
    listing: check::Listing,
}

/// Finds a short listing for `filters`.
pub fn map(filters: Filters, chip: Chip, budget: Budget) -> Result<Kernel, Error> {
    let (macros, method) = planner::shortest(&filters.weights, chip, budget)?;
    let body = listing::body(&macros);
    let listing = check::Listing::parse(&body, chip.registers).map_err(Error::Internal)?;
    let proof = listing.prove(&filters.weights.real(), chip.saturates).map_err(Error::Internal)?;
    let (counts, margin) = (listing.counts(), proof.margin.max(drift::reach(&filters.module)));
    let text = listing::heading(&filters, &counts, &proof) + &body;
    Ok(Kernel { text, counts, margin, gain: proof.gain, filters, method, listing })
}

impl Kernel {
    /// Runs the listing on a noiseless array of the image's size. Gives `None` once the deadline has passed.
    pub fn run(&self, image: ArrayView2<f32>, deadline: Option<Instant>) -> Option<Vec<Array2<f32>>> {
        self.listing.run(image, self.filters.module.outputs.len(), deadline)
    }

    /// How far each output may be from the program's f32 result, if no pixel's magnitude is above `peak`.
    pub fn tolerances(&self, peak: f64) -> Vec<f64> {
        let rounding = self.filters.rounding.iter().map(|rounding| rounding.total * peak);
        drift::errors(&self.filters.module, peak).into_iter().zip(rounding).map(|(a, b)| a + b).collect()
    }
}
