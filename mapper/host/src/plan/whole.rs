//! Plans the operations that need the whole image, and joins those that one pass over it can answer together.

use ir::{Axis, Border, Combine, Definitions, Elem, Op, Pass, Range, Value};

use super::{Planner, Routine, Source, Step};
use crate::Error;
use crate::routines::{Scan, Way};
use crate::rows::Layout;

impl Planner<'_, '_> {
    pub(super) fn reduce(&mut self, dest: Value, combine: Combine, source: Value) -> Result<(), Error> {
        let Some(&counts) = self.histograms.get(&source) else {
            return self.whole(dest, Routine::Reduce(combine), &[source]);
        };
        self.note(self.facts.origin(dest), "a reduction, read from the histogram".into());
        self.steps.push(Step::FromCounts { dest, combine, counts });
        Ok(())
    }

    pub(super) fn histogram(
        &mut self,
        dest: Value,
        source: Value,
        bins: usize,
        weight: Option<Value>,
    ) -> Result<(), Error> {
        let counts_all =
            weight.is_none() && Range::new(0, bins as i64 - 1).contains(self.facts.ranges[source]);
        if counts_all && self.passes.enabled(Pass::Fuse) {
            self.histograms.insert(source, dest);
        }
        let routine = Routine::Histogram { bins, storage: self.facts.storage(dest, Border::Nearest) };
        self.whole(dest, routine, &[source].into_iter().chain(weight).collect::<Vec<_>>())
    }

    pub(super) fn scan(
        &mut self,
        dest: Value,
        combine: Combine,
        source: Value,
        axis: Axis,
        backward: bool,
    ) -> Result<(), Error> {
        let earlier = self.deferred_scans.remove(&source);
        let (mut scan, source) = earlier.unwrap_or((Scan { combine, x: None, y: None }, source));
        *(if axis == Axis::X { &mut scan.x } else { &mut scan.y }) =
            Some(if backward { Way::Backward } else { Way::Forward });
        let goes_across = |&user: &Value| matches!(self.facts.op(user), Some(&Op::Scan { combine: next, axis: along, .. }) if next == combine && along != axis);
        let is_private = self.facts.uses[dest] == 1 && self.passes.enabled(Pass::Fuse);
        if earlier.is_none() && is_private && self.facts.users[dest].iter().any(goes_across) {
            self.computed.insert(dest);
            self.deferred_scans.insert(dest, (scan, source));
            return Ok(());
        }
        self.whole(dest, Routine::Scan(scan), &[source])
    }

    pub(super) fn whole(&mut self, dest: Value, routine: Routine, operands: &[Value]) -> Result<(), Error> {
        let layout = Layout::planar(self.facts.storage(dest, Border::Nearest));
        // Its operands are not to be stored for its own sake.
        self.computed.insert(dest);
        let (source, image) = match routine {
            Routine::Shift { .. } => {
                let source = self
                    .stored
                    .get(&operands[0])
                    .copied()
                    .filter(|&image| self.images[image].layout == layout);
                let source = source
                    .map_or_else(|| self.in_temporaries(&[(operands[0], layout)]), |image| Ok(vec![image]))?;
                (Source::Stored(source), Some(self.temporary(layout)))
            }
            _ => {
                let source = self.source(operands, !matches!(routine, Routine::Pixel { .. }))?;
                (source, self.facts.is_image(dest).then(|| self.place_for(dest)))
            }
        };
        image.into_iter().for_each(|image| self.stored.insert(dest, image));
        let scalar = if image.is_some() { self.by_product(dest, routine) } else { Some(dest) };
        self.computed.extend(scalar);
        let origin = self.facts.origin(dest);
        let fused = if matches!(source, Source::Computed(_)) {
            ", on strips that are computed as it asks for them"
        } else {
            ""
        };
        self.note(origin, format!("{}{fused}", routine.description()));
        self.steps.push(Step::Whole { routine, source, scalar, image, origin });
        Ok(())
    }

    /// The reduction of a routine's result that the routine knows anyway.
    fn by_product(&self, result: Value, routine: Routine) -> Option<Value> {
        let user = |value: Value, test: fn(&Op) -> bool| {
            self.facts.users[value].iter().copied().find(|&user| self.facts.op(user).is_some_and(test))
        };
        match routine {
            _ if !self.passes.enabled(Pass::Fuse) => None,
            Routine::Grow { .. } => {
                user(user(result, |op| matches!(op, Op::Elem(Elem::BoolToInt, _)))?, |op| {
                    matches!(op, Op::Reduce { combine: Combine::Sum, .. })
                })
            }
            Routine::Label { .. } => {
                user(result, |op| matches!(op, Op::Reduce { combine: Combine::Max, .. }))
            }
            _ => None,
        }
    }
}

impl Routine {
    pub fn description(self) -> &'static str {
        match self {
            Self::Reduce(_) => "a reduction",
            Self::Scan(Scan { x: Some(_), y: Some(_), .. }) => "scans along both axes at once",
            Self::Scan(_) => "a scan",
            Self::Histogram { .. } => "a histogram",
            Self::Grow { .. } => "a region",
            Self::Label { .. } => "the labels of regions",
            Self::Pixel { .. } => "one pixel",
            Self::Shift { .. } => "a shifted copy",
        }
    }
}
