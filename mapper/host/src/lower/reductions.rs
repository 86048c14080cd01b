//! Joins reductions over one size into one nest, so that what they share is read and computed once.
//!
//! ```text
//! nest { a = load; low = reduce.min a }; k = 255 * low; nest { a = load; high = reduce.max a }
//!     =>    nest { a = load; low = reduce.min a; high = reduce.max a }; k = 255 * low
//! ```

use plan::{Domain, Nest, Sink, Step};
use rustc_hash::FxHashSet;

/// Bounds the search, and the strips that one nest fills.
const FURTHEST_STEPS: usize = 256;
const MOST_JOINED: usize = 16;

/// Moves into a reduction each later one of its block that needs nothing from the steps between them.
pub fn join(steps: &mut [Step]) {
    for first in 0.. {
        let Some(([.., step], later)) = steps.split_at_mut_checked(first + 1) else { return };
        let Step::Nest(nest) = step else { continue };
        if !is_reduction(nest) {
            continue;
        }
        let mut defined = FxHashSet::from_iter(nest.sinks.iter().filter_map(Sink::result));
        let mut written = FxHashSet::default();
        for step in later.iter_mut().take(FURTHEST_STEPS) {
            written.extend(step.accesses().1);
            match step {
                Step::Nest(other) => {
                    let is_ready = other.loads().all(|buffer| !written.contains(&buffer))
                        && other
                            .stages
                            .iter()
                            .flat_map(|it| it.expr.operands())
                            .all(|it| !defined.contains(&it));
                    defined.extend(other.sinks.iter().filter_map(Sink::result));
                    if is_ready
                        && is_reduction(other)
                        && other.domain == nest.domain
                        && nest.sinks.len() < MOST_JOINED
                    {
                        absorb(nest, other);
                        *step = Step::Release(Vec::new());
                    }
                }
                Step::Scalar(scalar, _) => defined.extend(scalar.dest()),
                Step::Release(_) => {}
                _ => break,
            }
        }
    }
}

fn is_reduction(nest: &Nest) -> bool {
    matches!(nest.domain, Domain::Image(_)) && matches!(nest.sinks[..], [Sink::Reduce { .. }])
}

fn absorb(nest: &mut Nest, other: &mut Nest) {
    let known = FxHashSet::from_iter(nest.stages.iter().map(|stage| stage.value));
    nest.stages.extend(other.stages.drain(..).filter(|stage| !known.contains(&stage.value)));
    nest.sinks.append(&mut other.sinks);
}
