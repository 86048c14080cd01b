//! Scalar optimisations on the control-flow graph. [`clean`] removes copies and dead code.

mod coalesce;
mod dead;
mod if_convert;
mod liveness;
mod propagate;
mod sink;
#[cfg(test)]
mod tests;
mod webs;

use ir::{Pass, Passes};

pub use self::dead::remove_dead;
pub use self::if_convert::if_convert;
use crate::cfg::{Cfg, LiveRanges};

pub fn clean(cfg: &mut Cfg, passes: Passes) {
    let propagates = passes.enabled(Pass::CopyPropagation);
    let ranges = LiveRanges::new(cfg);
    webs::split(cfg, &ranges);
    if propagates {
        propagate::propagate(cfg, &ranges);
    }
    if passes.enabled(Pass::DeadCode) {
        remove_dead(cfg);
    }
    if propagates {
        coalesce::coalesce(cfg);
        sink::sink(cfg);
    }
}
