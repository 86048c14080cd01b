//! Runs a pass on demand, for the operands of a routine or a recurrence.

use super::Run;
use super::pass::{Bound, Raster};
use super::region::Region;
use super::tile::Images;
use crate::Error;
use crate::lower::RowPass;

/// A pass whose sources are in memory.
pub struct Producer<'a> {
    pub bound: Bound<'a>,
    sources: Vec<Raster>,
}

impl<'a> Producer<'a> {
    pub fn new(run: &Run<'a>, pass: &'a RowPass) -> Self {
        Self {
            bound: Bound::new(run, pass),
            sources: pass.sources.iter().map(|it| run.raster(it.buffer)).collect(),
        }
    }

    pub fn fill(&self, region: Region, targets: &[Raster]) -> Result<(), Error> {
        self.bound.tile(region, Images { sources: &self.sources, targets, stay_in_cache: true })
    }
}
