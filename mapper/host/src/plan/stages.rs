//! Makes a pass of all the images that wait for some others.

use ir::{Border, Definitions, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::{Buffered, measure};
use super::{Home, Image, ImageInfo, Line, Pass, Planner, Source, Stage, Step};
use crate::Error;
use crate::rows::{Definition, Layout, Rows, Task};

/// An image of more operations than this is stored, if a later pass would compute it again.
const WORTH_AN_IMAGE: u32 = 24;

impl Planner<'_, '_> {
    /// Brings values into memory.
    pub(super) fn store(&mut self, values: &[Value]) -> Result<(), Error> {
        let mut stores: Vec<(Value, Image)> = Vec::new();
        for &value in values {
            if !self.stored.contains_key(&value) && stores.iter().all(|&(other, _)| other != value) {
                stores.push((value, self.place_for(value)));
            }
        }
        self.write(stores)
    }

    /// Buffers that hold values in these layouts.
    pub(super) fn in_temporaries(&mut self, wanted: &[(Value, Layout)]) -> Result<Vec<Image>, Error> {
        let mut stores = Vec::new();
        let image = |&(value, layout): &(Value, Layout)| match self.stored.get(&value) {
            Some(&image) if self.images[image] == (ImageInfo { layout, home: Home::Temporary }) => image,
            _ => {
                let image = self.temporary(layout);
                stores.push((value, image));
                image
            }
        };
        let images = wanted.iter().map(image).collect();
        self.write(stores)?;
        Ok(images)
    }

    /// One pass that writes these images, and what it would be a waste to compute again.
    pub(super) fn write(&mut self, mut stores: Vec<(Value, Image)>) -> Result<(), Error> {
        if stores.is_empty() {
            return Ok(());
        }
        let values: Vec<Value> = stores.iter().map(|&(value, _)| value).collect();
        for value in self.worth_storing(&values, &values) {
            stores.push((value, self.place_for(value)));
        }
        let targets: Vec<_> =
            stores.iter().map(|&(value, image)| (value, self.images[image].layout)).collect();
        let pixel_bytes: usize = targets.iter().map(|(_, layout)| layout.element_bytes()).sum();
        let bytes = self.facts.module.size.map(u64::from).into_iter().product::<u64>() * pixel_bytes as u64;
        let pass = self.pass(&targets, bytes)?;
        self.steps.push(Step::Pass { pass, targets: stores.iter().map(|&(_, image)| image).collect() });
        for (value, image) in stores.into_iter().filter(|&(_, image)| self.images[image].layout.channels == 1)
        {
            if !self.stored.contains_key(&value) {
                self.stored.insert(value, image);
            }
        }
        Ok(())
    }

    /// The operands of a routine, which may not ask for `all` their pixels.
    pub(super) fn source(&mut self, operands: &[Value], all: bool) -> Result<Source, Error> {
        if !self.passes.enabled(ir::Pass::Fuse) {
            self.store(operands)?;
        } else if all {
            self.store(&self.worth_storing(operands, &[]))?;
        }
        let planar =
            |value| self.stored.get(value).copied().filter(|&image| self.images[image].layout.channels == 1);
        if let Some(images) = operands.iter().map(planar).collect() {
            return Ok(Source::Stored(images));
        }
        let target = |&value: &Value| (value, Layout::planar(self.facts.storage(value, Border::Nearest)));
        let computed = (!all).then(|| self.computed.clone());
        let pass = self.pass(&operands.iter().map(target).collect::<Vec<_>>(), 0)?;
        computed.into_iter().for_each(|computed| self.computed = computed);
        Ok(Source::Computed(pass))
    }

    /// The images that wait and that `values` need, each after its sources.
    pub(super) fn cone(&self, values: &[Value]) -> Vec<Value> {
        let (mut cone, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<(Value, bool)> = values.iter().rev().map(|&value| (value, false)).collect();
        while let Some((value, has_sources)) = pending.pop() {
            if has_sources {
                cone.push(value);
            } else if !self.stored.contains_key(&value) && seen.insert(value) {
                pending.push((value, true));
                pending.extend(self.facts.sources(value).into_iter().map(|source| (source, false)));
            }
        }
        cone
    }

    /// The operations of each image of a cone, with those of its sources.
    pub(super) fn work(&self, cone: &[Value]) -> FxHashMap<Value, u32> {
        let mut work = FxHashMap::default();
        for &value in cone {
            let sources =
                self.facts.sources(value).into_iter().filter_map(|source| work.get(&source).copied());
            work.insert(value, sources.fold(self.facts.work(value), u32::saturating_add));
        }
        work
    }

    /// Of what `values` need, the outputs and the costly images that later steps need too, unless `stored` has them.
    fn worth_storing(&self, values: &[Value], stored: &[Value]) -> Vec<Value> {
        let cone = self.cone(values);
        let (work, mut left_for_later, mut worth) = (self.work(&cone), FxHashSet::default(), Vec::new());
        for &value in cone.iter().rev().filter(|value| !stored.contains(value)) {
            let reads_later = |user: &Value| match work.contains_key(user) {
                true => left_for_later.contains(user),
                false => {
                    self.facts.is_image(*user)
                        && !self.computed.contains(*user)
                        && !self.stored.contains_key(user)
                }
            };
            if self.demands[value] > 0 || self.facts.users[value].iter().any(reads_later) {
                match work[&value] > WORTH_AN_IMAGE || self.home(value).is_some() {
                    true => worth.push(value),
                    false => _ = left_for_later.insert(value),
                }
            }
        }
        worth
    }

    fn pass(&mut self, targets: &[(Value, Layout)], written_bytes: u64) -> Result<Pass, Error> {
        let values: Vec<Value> = targets.iter().map(|&(value, _)| value).collect();
        let cone = self.cone(&values);
        let (buffered, borders, last) = self.line_buffers(&cone, &values);
        let layout = |line: &Buffered| Layout::planar(self.facts.storage(line.value, line.border));
        let mut stages = Vec::new();
        for stage in 0..=last {
            let find = |value: Value, border: Option<Border>| {
                let is_it = |line: &Buffered| {
                    line.value == value
                        && line.stage < stage
                        && border.is_none_or(|border| border == line.border)
                };
                let line = buffered
                    .iter()
                    .position(is_it)
                    .map(|line| (Rows::Line(line), layout(&buffered[line]), buffered[line].border));
                let border = border.or(borders.get(&value).copied()).unwrap_or(Border::Nearest);
                let image = self
                    .stored
                    .get(&value)
                    .map(|&image| (Rows::Image(image), self.images[image].layout, border));
                if image.is_some() && self.holds(value, border) { image } else { line.or(image) }
            };
            let lines = buffered.iter().enumerate().filter(|(_, line)| line.stage == stage);
            let mut stores: Vec<_> =
                lines.map(|(position, line)| (line.value, Rows::Line(position), layout(line))).collect();
            let results = targets.iter().enumerate().filter(|_| stage == last);
            stores
                .extend(results.map(|(position, &(value, layout))| (value, Rows::Target(position), layout)));
            let has_loop = stores.iter().any(|&(value, ..)| {
                !self.stored.contains_key(&value)
                    && matches!(self.facts.definition(value), Definition::Loop(_))
            });
            let task = Task {
                facts: self.facts,
                stores,
                find: &find,
                written_bytes: if stage == last { written_bytes } else { 0 },
                has_loop,
            };
            stages.push(Stage { kernel: self.compiler.borrow_mut().compile(&task)?, lead: 0 });
        }
        let lines = buffered.iter().map(|line| Line {
            storage: layout(line).storage,
            border: line.border,
            rows: 0,
            margin: 0,
        });
        let mut pass = Pass {
            stages,
            lines: lines.collect(),
            targets: targets.iter().map(|&(_, layout)| layout).collect(),
        };
        measure(&mut pass, &buffered);
        for (line, buffered) in pass.lines.iter().zip(buffered) {
            self.note(
                self.facts.origin(buffered.value),
                format!("a rolling buffer of {} rows of {}", line.rows, line.storage),
            );
        }
        self.computed.extend(cone);
        Ok(pass)
    }
}
