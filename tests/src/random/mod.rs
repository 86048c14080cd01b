//! The random-program tester: seeded, well-typed M programs, run on the interpreter and on a simulator.
//!
//! A seed and a [`Variant`] of the compiler's options fix a [`Case`]: a program, its inputs, an image size and
//! a machine. [`Case::try_on_target`] compares the two, and [`Case::shrunk`] cuts a failure down. The `hunt` binary
//! does this for as many seeds as wanted.

mod automata;
mod canvases;
mod case;
mod channels;
mod dice;
mod expressions;
mod filters;
mod generator;
mod helpers;
mod inputs;
mod kernels;
mod mutants;
mod neighbours;
mod parallel;
mod script;
mod setup;
mod statements;
mod tables;
#[cfg(test)]
mod tests;
mod time_loops;
mod windows;

pub use case::{Case, Outcome};
#[cfg(test)]
pub(crate) use dice::Dice;
pub use parallel::for_each_seed;
pub use setup::{Family, Setup, Variant};
