//! Runs the envelopes from both ends of a line one after the other, as Rosenfeld and Pfaltz's distance transform does.
//! No stage then joins them, and the source is read once.
//!
//! ```text
//! min(from_the_west(a), from_the_east(a))  →  from_the_east(from_the_west(a))
//! ```

use ir::build::Rebuild;
use ir::{Definitions, Elem, Envelope, Kind, Op, Pass, Value};

use super::Expander;
use crate::nest::{Direction, Routine};

impl Expander<'_> {
    /// If an operation joins two such envelopes: the one that is to stay, and the other, which nothing else needs.
    pub(super) fn opposite_envelopes(&self, op: &Op) -> Option<(Value, Envelope)> {
        let (facts, Op::Elem(elem @ (Elem::Min | Elem::Max), operands)) = (self.facts, op) else {
            return None;
        };
        let envelope =
            |value: Value| Some((value, Envelope::of(facts.op(value)?, &facts.ranges, |it| facts.op(it))?));
        let mut pair = [envelope(operands[0])?, envelope(operands[1])?];
        pair.sort_by_key(|(_, envelope)| envelope.backward);
        let [(first, forward), (second, backward)] = pair;
        let are_opposite =
            Envelope { backward: true, scan: backward.scan, ..forward } == backward && !forward.backward;
        let scan = Routine::Scan(backward.combine, Direction { axis: backward.axis, backward: true }, None);
        let is_spare = facts.use_count(second) == 1 && facts.use_count(backward.scan) == 1;
        (are_opposite
            && is_spare
            && forward.combine.elem(Kind::Int) == *elem
            && self.has(scan)
            && self.accesses.passes.enabled(Pass::Fuse))
        .then_some((first, backward))
    }
}

pub(super) fn chained(rebuild: &mut Rebuild, first: Value, second: Envelope) -> Value {
    let (Envelope { combine, axis, backward, .. }, [before, after]) = (second, second.steps());
    let (first, ramp, builder) = (rebuild.get(first), rebuild.get(second.ramp), &mut rebuild.new);
    let source = builder.binary(before, first, ramp);
    let scan = builder.op(Op::Scan { combine, source, axis, backward });
    builder.binary(after, scan, ramp)
}
