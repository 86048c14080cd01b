//! Chooses between forms of a module by mapping them: run-time versions if they pay, and row buffers if they fit.

use codegen::{Error, Mapped};
use ir::Note;

/// The share of the cycles that a second form must save, which is about the error of a prediction.
const LEAST_GAIN: f64 = 0.05;

/// Maps an optimised module with `map`, in two forms if that is faster at the parameters' defaults.
pub fn best(
    module: ir::Module,
    passes: &ir::Passes,
    map: impl Fn(ir::Module) -> Result<(ir::Module, Mapped), Error>,
) -> Result<(ir::Module, Mapped), Error> {
    let map = |module| within_memory(module, &map);
    let Some(versioning::Versions { module: both, guard, origin }) = versioning::versions(&module, passes)
    else {
        return map(module);
    };
    let (mut kept, versioned) = (map(module)?, map(both));
    let without = kept.1.predicted_cycles;
    let text = match versioned {
        Err(Error::TooBig { .. }) => "no versions: two forms do not fit the machine".into(),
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

/// The optimiser only estimates the memory that the rows of an f32 template take. If that was too little, it gets fewer.
fn within_memory<T>(module: ir::Module, map: impl Fn(ir::Module) -> Result<T, Error>) -> Result<T, Error> {
    if !ir::buffers_row_sums(&module) {
        return map(module);
    }
    let (rows, mut refusal) = (module.costs.buffered_rows, None);
    for buffered_rows in [rows, rows / 2, rows / 4, 0] {
        let mut module = module.clone();
        module.costs.buffered_rows = buffered_rows;
        match map(module) {
            Err(error @ Error::TooBig { .. }) => refusal = refusal.or(Some(error)),
            outcome => return outcome,
        }
    }
    Err(refusal.expect("there was a try"))
}
