//! Register allocation.

mod belady;
mod demote;
mod linear_scan;
mod reorder;
mod spill;

pub use self::linear_scan::assign;
pub use self::reorder::{RETRIES, may_gain_from_spills};
pub use self::spill::spill;
