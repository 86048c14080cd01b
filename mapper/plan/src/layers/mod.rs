//! Finds layers in weighted sums of many channels, however they are spelt.
//!
//! It knows no loop by its shape. Loops over channels are unrolled on trial and arrays are split, which leaves only
//! sums of products. Those that read the same pixels are rolled up again, into one operation.
//!
//! | Step | Module |
//! |---|---|
//! | Unroll the loops that select channels | `unroll` |
//! | Trace weights back through tables that only rearrange others | `rearranged` |
//! | Read each sum as a list of products | `sums` |
//! | Gather the sums that belong together | `grouping` |
//! | Find their table of weights, and the steps before and after that all channels share | `operands` |
//! | Look up definitions, and add operations | `editor` |

mod editor;
mod grouping;
mod operands;
mod rearranged;
mod sums;
mod unroll;

use ir::{Module, Op, Pass, Passes};

use self::editor::Editor;
use crate::target::Target;

/// Fewer products with weights known only at run time stay in a nest, which can keep the weights in registers.
const FEWEST_PRODUCTS: usize = 64;
/// Unrolling may leave this many operations on each channel of the widest image, beyond the optimiser's room.
const OPERATIONS_PER_CHANNEL: usize = 16;

pub fn recover_layers(module: &mut Module, target: &dyn Target, passes: &Passes) {
    if !target.has_layers() || !passes.enabled(Pass::RecoverLayers) || passes.uses_generic_routines() {
        return;
    }
    let images = module.values.values().filter(|value| value.ty.is_image());
    let channels = images.map(|value| value.ty.elements()).max().unwrap_or(0);
    if let Some(mut trial) = unroll::loops_over_channels(module, passes) {
        let has_layers = roll_up(&mut trial, passes);
        let room = module.costs.room as usize + OPERATIONS_PER_CHANNEL * channels;
        if (has_layers || channels > unroll::FEW_CHANNELS) && pixel_operations(&trial) <= room {
            *module = trial;
            return;
        }
    }
    roll_up(module, passes);
}

/// Says whether it found a layer.
fn roll_up(module: &mut Module, passes: &Passes) -> bool {
    ir::split(module, passes);
    if pixel_operations(module) < FEWEST_PRODUCTS {
        return false;
    }
    let mut editor = Editor::new(module, passes);
    rearranged::see_through(&mut editor);
    let sums = sums::find(&mut editor);
    let candidates = grouping::candidates(&mut editor, sums);
    let found =
        candidates.iter().filter(|candidate| operands::make_layer(&mut editor, candidate).is_some()).count();
    if found > 0 {
        *module = editor.finish(passes);
    }
    found > 0
}

fn pixel_operations(module: &Module) -> usize {
    let mut count = 0;
    module.body.walk_ops(|dest, op| {
        count += match op {
            Op::Template { taps, .. } => taps.len(),
            _ => usize::from(module.values[dest].ty.is_image()),
        }
    });
    count
}
