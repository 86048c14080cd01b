//! Releases each image and table after the last step that reads it, so that its memory can be used again.

use rustc_hash::FxHashSet;

use super::{Routine, Slot, Source, Step};

type Live = FxHashSet<Slot>;

/// `live` is what is read after the steps, and becomes what they need before them. `at_break` is the same for the
/// end of the loop around them.
pub fn release_dead(steps: &mut Vec<Step>, live: &mut Live, at_break: &Live) {
    let mut backward = Vec::with_capacity(steps.len());
    for mut step in steps.drain(..).rev() {
        let (mut read, mut written) = (Vec::new(), Vec::new());
        mentions(&step, &mut read, &mut written);
        let mut seen = Live::default();
        let dead: Vec<Slot> = read
            .iter()
            .chain(&written)
            .copied()
            .filter(|slot| !live.contains(slot) && seen.insert(*slot))
            .collect();
        // A step's blocks see only what they mention, so that the work for each is bounded by its size.
        let own = |live: &Live| -> Live {
            read.iter().chain(&written).copied().filter(|slot| live.contains(slot)).collect()
        };
        match &mut step {
            Step::If { condition, then, otherwise } => {
                let after = own(live);
                after.iter().for_each(|slot| _ = live.remove(slot));
                for arm in [then, otherwise] {
                    let mut before = after.clone();
                    release_dead(arm, &mut before, at_break);
                    live.extend(before);
                }
                live.insert(Slot::Scalar(*condition));
            }
            Step::Loop { body, .. } => {
                let (after, changed): (Live, Live) = (own(live), written.iter().copied().collect());
                live.extend(read.iter().filter(|slot| !changed.contains(slot)));
                release_dead(body, &mut own(live), &after);
            }
            Step::Break => live.clone_from(at_break),
            other => {
                if let Step::Scalar { op, consumes, .. } = other {
                    *consumes =
                        op.operands().first().is_some_and(|&first| dead.contains(&Slot::Scalar(first)));
                }
                written.iter().for_each(|slot| _ = live.remove(slot));
                live.extend(read);
            }
        }
        backward.extend((!dead.is_empty()).then_some(Step::Release(dead)));
        backward.push(step);
    }
    steps.extend(backward.into_iter().rev());
}

/// What a step reads and writes, at any depth.
fn mentions(step: &Step, read: &mut Vec<Slot>, written: &mut Vec<Slot>) {
    match step {
        Step::Scalar { dest, op, .. } => {
            read.extend(op.operands().into_iter().map(Slot::Scalar));
            written.push(Slot::Scalar(*dest));
        }
        Step::FromCounts { dest, counts, .. } => {
            read.push(Slot::Scalar(*counts));
            written.push(Slot::Scalar(*dest));
        }
        Step::Pass { pass, targets } => {
            read.extend(pass.reads());
            written.extend(targets.iter().copied().map(Slot::Image));
        }
        Step::Whole { routine, source, scalar, image, .. } => {
            match source {
                Source::Stored(images) => read.extend(images.iter().copied().map(Slot::Image)),
                Source::Computed(pass) => read.extend(pass.reads()),
            }
            let scalars = match *routine {
                Routine::Pixel { x, y } => [Some(x), Some(y), None],
                Routine::Shift { dx, dy, border } => [Some(dx), Some(dy), border.constant()],
                _ => [None; 3],
            };
            read.extend(scalars.into_iter().flatten().map(Slot::Scalar));
            written.extend(scalar.map(Slot::Scalar).into_iter().chain(image.map(Slot::Image)));
        }
        Step::Move(moves) => {
            read.extend(moves.iter().map(|&(_, source)| source));
            written.extend(moves.iter().map(|&(dest, _)| dest));
        }
        Step::If { condition, then, otherwise } => {
            read.push(Slot::Scalar(*condition));
            then.iter().chain(otherwise).for_each(|inner| mentions(inner, read, written));
        }
        Step::Loop { counted, body } => {
            if let Some([index, start, end]) = counted.map(|values| values.map(Slot::Scalar)) {
                read.extend([start, end]);
                written.push(index);
            }
            body.iter().for_each(|inner| mentions(inner, read, written));
        }
        Step::Break | Step::Release(_) => {}
    }
}
