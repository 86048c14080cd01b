//! Register allocation in two phases, as in Appel and George: spilling, and later assignment.
//!
//! [`spill`] lowers the register pressure to the size of each file. The scheduler then keeps it there, so [`assign`]
//! never has to spill.

mod belady;
mod demote;
mod linear_scan;
mod reorder;
mod spill;

pub use self::linear_scan::assign;
pub use self::reorder::{RETRIES, may_gain_from_spills};
pub use self::spill::spill;
