//! Decides whether a loop over whole images runs a few vectors at a time, with its state in registers.

use ir::{Definitions, Elem, InstKind, Op};
use plan::Facts;

use crate::dsp::Dsp;

/// Whether a loop should run for a few vectors at a time. Its state then stays on the chip, but its scalar work is
/// repeated for every few vectors.
pub(crate) fn pays_on_registers(dsp: Dsp, facts: &Facts, looped: &ir::Loop) -> bool {
    let images = carried_images(facts, looped);
    if !suits(facts, looped) || !fits_registers(facts, &looped.body) {
        return false;
    }
    let (lanes, mut vector_cycles) = (f64::from(dsp.costs.lanes()), 0.0);
    looped.body.walk_ops(|dest, _| vector_cycles += f64::from(facts.is_image(dest)));
    let bytes: u32 = images.iter().map(|&image| facts.storage(image).bytes()).sum();
    let transfers = 2.0 * f64::from(bytes) * lanes / dsp.dma.bytes_per_cycle;
    let waits = 2.0 * dsp.dma.latency * lanes / facts.size(images[0]).pixels() as f64;
    scalar_cycles(facts, looped) <= transfers.max(vector_cycles) + waits
}

/// Whether the loops in a block can all run on registers.
pub(crate) fn fits_registers(facts: &Facts, block: &ir::Block) -> bool {
    !block.any(&|inst| matches!(inst, InstKind::Loop(inner) if !suits(facts, inner)))
}

fn suits(facts: &Facts, looped: &ir::Loop) -> bool {
    facts.counts_in_a_word(looped) && !carried_images(facts, looped).is_empty()
}

fn carried_images(facts: &Facts, looped: &ir::Loop) -> Vec<ir::Value> {
    looped.carried.iter().map(|it| it.current).filter(|&it| facts.is_image(it)).collect()
}

/// Estimates the cycles of an iteration's scalar work. Latencies count only if a result is carried or tested.
fn scalar_cycles(facts: &Facts, looped: &ir::Loop) -> f64 {
    /// An estimate for a branch with its condition, a division, or a load with its address.
    const BRANCH_CYCLES: f64 = 12.0;
    let carries_scalars =
        |looped: &ir::Loop| looped.carried.iter().any(|carried| !facts.is_image(carried.current));
    let (mut operations, mut latencies, mut is_serial) = (0.0, 0.0, carries_scalars(looped));
    looped.body.walk(&mut |inst| match &inst.kind {
        InstKind::Eval { dest, op } if !facts.is_image(*dest) && !op.operands().is_empty() => {
            operations += 1.0;
            latencies += match op {
                Op::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _) | Op::Index { .. } => BRANCH_CYCLES,
                _ => 2.0,
            };
        }
        InstKind::Eval { .. } => {}
        InstKind::Loop(inner) => is_serial |= carries_scalars(inner),
        InstKind::Break { condition, .. } if ir::tested_by(facts, *condition).is_some() => {}
        _ => (latencies, is_serial) = (latencies + BRANCH_CYCLES, true),
    });
    if is_serial { latencies } else { operations / 2.0 }
}
