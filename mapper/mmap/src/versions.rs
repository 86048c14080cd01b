//! Keeps the run-time versions of a program only if the cost model predicts that they pay.

use codegen::Mapped;
use ir::Note;

use crate::{Error, ErrorKind};

/// The share of the cycles that a second form must save, which is about the error of a prediction.
const LEAST_GAIN: f64 = 0.05;

/// Maps an optimised module with `map`, in two forms if that is faster at the parameters' defaults.
pub fn map_best(
    module: ir::Module,
    passes: &ir::Passes,
    map: impl Fn(ir::Module) -> Result<(ir::Module, Mapped), Error>,
) -> Result<(ir::Module, Mapped), Error> {
    let Some(ir::Versions { module: both, guard, origin }) = ir::versions(&module, passes) else {
        return map(module);
    };
    let (mut kept, versioned) = (map(module)?, map(both));
    let without = kept.1.predicted_cycles;
    let text = match versioned {
        Err(error) if error.kind() == ErrorKind::TooBig => {
            "no versions: two forms do not fit the machine".into()
        }
        Err(error) => return Err(error),
        Ok(versioned) => {
            let with = versioned.1.predicted_cycles;
            let pays = (with as f64) < (1.0 - LEAST_GAIN) * without as f64;
            if pays {
                kept = versioned;
            }
            let verdict =
                if pays { "versions: a fast form runs" } else { "no versions: a fast form would run" };
            format!("{verdict} if {guard}, in about {with} cycles against {without}")
        }
    };
    kept.1.notes.push(Note { origin, text });
    Ok(kept)
}
