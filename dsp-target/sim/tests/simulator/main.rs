//! The simulator against the manual. Expected values and cycle counts are worked out by hand.

mod arithmetic;
mod baselines;
mod coupling;
mod faults;
mod harness;
mod movement;
mod timing;
mod transfers;
