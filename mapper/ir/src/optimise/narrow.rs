//! Narrows the declared range of each carried value to what range analysis proves.
//!
//! ```text
//! for … carrying (n = 0 in 0..=255) { n = (n + 1) & 7 }  →  for … carrying (n = 0 in 0..=7) { … }
//! ```

use crate::build::simplify;
use crate::{Block, InstKind, Module, Passes, Ranges};

/// Records in each loop what the analysis proves of its carried values, and simplifies with that.
pub(crate) fn narrow_carried(module: &mut Module, passes: &Passes) -> bool {
    module.body.any(&|inst| matches!(inst, InstKind::Loop(_)))
        && record(&Ranges::of(module, passes), &mut module.body)
        && simplify(module, passes)
}

/// Whether any range is new.
fn record(ranges: &Ranges, block: &mut Block) -> bool {
    let mut changed = false;
    for inst in &mut block.insts {
        if let InstKind::Loop(looped) = &mut inst.kind {
            for carried in &mut looped.carried {
                changed |= carried.range != ranges[carried.current];
                carried.range = ranges[carried.current];
            }
        }
        inst.kind.blocks_mut().for_each(|block| changed |= record(ranges, block));
    }
    changed
}
