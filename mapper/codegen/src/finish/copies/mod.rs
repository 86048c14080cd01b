//! Removes copies and dead operations.

mod coalesce;
mod dead;
mod liveness;
mod propagate;
mod sink;
#[cfg(test)]
mod tests;
mod webs;

pub use dead::remove_dead;
use ir::{Pass, Passes};

use super::lives::Lives;
use super::program::Program;

pub fn clean(program: &mut Program, passes: Passes) {
    let propagates = passes.enabled(Pass::CopyPropagation);
    let lives = Lives::new(program);
    webs::split(program, &lives);
    if propagates {
        propagate::propagate(program, &lives);
    }
    if passes.enabled(Pass::DeadCode) {
        remove_dead(program);
    }
    if propagates {
        coalesce::coalesce(program);
        sink::sink(program);
    }
}
