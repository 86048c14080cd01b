//! Releases each temporary after the last step that reads it, by a backward liveness analysis.
//!
//! ```text
//! nest { v0 = load b1; store b2, v0 }  →  nest { v0 = load b1; store b2, v0 }; release b1
//! ```

use rustc_hash::FxHashSet;

use crate::nest::Buffer;
use crate::program::{Program, Step};

type Live = FxHashSet<Buffer>;

pub(crate) fn release_dead_buffers(program: &mut Program) {
    let buffers = &program.buffers;
    release(&mut program.body, &mut Live::default(), &Live::default(), &|buffer| {
        buffers[buffer].is_temporary()
    });
}

/// `live` is what is read after the steps, and becomes what they need before them. `at_break` is the same for the
/// end of the loop around them.
fn release(steps: &mut Vec<Step>, live: &mut Live, at_break: &Live, is_temporary: &impl Fn(Buffer) -> bool) {
    let mut backward = Vec::with_capacity(steps.len());
    for mut step in steps.drain(..).rev() {
        let (read, written) = accesses(std::slice::from_ref(&step));
        let mut dead: Vec<Buffer> =
            read.union(&written).copied().filter(|it| !live.contains(it) && is_temporary(*it)).collect();
        dead.sort_unstable();
        // A step's blocks see only what they mention, so that the work for each is bounded by its size.
        let mut after: Live = read.union(&written).copied().filter(|buffer| live.contains(buffer)).collect();
        after.iter().for_each(|buffer| _ = live.remove(buffer));
        match &mut step {
            Step::If { then, otherwise, .. } => {
                for arm in [then, otherwise] {
                    let mut before = after.clone();
                    release(arm, &mut before, at_break, is_temporary);
                    live.extend(before);
                }
            }
            Step::Loop(looped) => {
                let (read, written) = accesses(&looped.body);
                let mut going_round = after.clone();
                going_round.extend(read.difference(&written).chain(&looped.carried));
                release(&mut looped.body, &mut going_round.clone(), &after, is_temporary);
                release(&mut looped.entry, &mut going_round, at_break, is_temporary);
                live.extend(going_round);
            }
            Step::Break(..) => live.extend(at_break),
            _ => {
                after.retain(|buffer| !written.contains(buffer));
                live.extend(after.into_iter().chain(read));
            }
        }
        backward.extend((!dead.is_empty()).then_some(Step::Release(dead)));
        backward.push(step);
    }
    steps.extend(backward.into_iter().rev());
}

/// What some steps read and write, at any depth.
fn accesses(steps: &[Step]) -> (Live, Live) {
    let (mut read, mut written) = (Live::default(), Live::default());
    for step in steps {
        step.walk(&mut |step| {
            let (reads, writes) = step.accesses();
            read.extend(reads);
            written.extend(writes);
        });
    }
    (read, written)
}
