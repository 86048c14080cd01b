//! A nest's stores, as the targets of draws.

use codegen::Error;
use ir::{Range, Value};
use lir::Val;
use plan::{Buffer, Expr, Nest, Point, Sink};

use super::Lowering;
use super::buffers::scratch;
use super::draws::{Draw, Reads};
use crate::fragment::{Position, Stages};
use crate::view::View;

/// Gives, at a position, the value of each of the chosen stores.
pub type Compute<'c> = &'c dyn Fn(&mut Stages, Position, &[usize]) -> Vec<Val>;

/// One word of the elements of a store.
#[derive(Clone, Copy)]
struct Word {
    store: usize,
    is_high: bool,
    view: View,
}

/// Up to four words that lie side by side in each pixel.
type Target = Vec<Word>;

impl Lowering<'_> {
    pub(super) fn nest(&mut self, nest: &Nest) -> Result<(), Error> {
        self.lir.set_origin(nest.origin);
        let reads = Reads { nest, views: nest.loads().map(|buffer| (buffer, self.view(buffer))).collect() };
        // The last sink comes first, since the stores may overwrite what it reads.
        match nest.sinks.last() {
            Some(&Sink::Reduce { combine, value, result }) => self.reduce(&reads, combine, value, result)?,
            Some(Sink::Call { routine, operands, buffer, result }) => {
                self.call(&reads, *routine, operands, *buffer, *result)?
            }
            _ => {}
        }
        if let Some(looped) = nest.recurrence() {
            return self.recurrence(&reads, looped);
        }
        let (mut views, mut values, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for (buffer, value) in nest.stores() {
            let (info, mut view) = (self.program.buffers[buffer], self.view(buffer));
            if let Some(source) = loaded(nest, value).filter(|&it| !self.program.buffers[it].is_variable)
                && info.is_temporary()
                && !info.is_variable
            {
                self.buffers.alias(buffer, reads.views[&source]);
                continue;
            }
            if reads.views.values().any(|read| read.object == view.object) {
                if self.buffers.swap_halves(buffer, &mut self.lir) {
                    view = self.view(buffer);
                } else {
                    copies.push((view, scratch(&mut self.lir, view.storage, view.extent)));
                    view = copies[copies.len() - 1].1;
                }
            }
            views.push(view);
            values.push(value);
        }
        self.fill(&reads, &views, &|stages, at, chosen| {
            chosen.iter().map(|&store| stages.value(values[store], at)).collect()
        })?;
        self.fill(&reads, &Vec::from_iter(copies.iter().map(|copy| copy.0)), &|stages, at, chosen| {
            chosen
                .iter()
                .map(|&store| stages.fragment.fetch(copies[store].1, at, false, Range::FULL))
                .collect()
        })
    }

    /// Fills views of one extent.
    pub(super) fn fill(&mut self, reads: &Reads, views: &[View], compute: Compute) -> Result<(), Error> {
        let words = views.iter().zip(0..).flat_map(|(view, store)| {
            view.words().into_iter().zip([false, true]).map(move |(view, is_high)| Word {
                store,
                is_high,
                view,
            })
        });
        let mut words = Vec::from_iter(words);
        words.sort_by_key(|word| (word.view.object, word.view.offset, word.view.channel));
        let runs = words.chunk_by(|a, b| b.view == View { channel: a.view.channel + 1, ..a.view });
        let targets = Vec::from_iter(runs.flat_map(|run| run.chunks(4)).map(Target::from));
        for targets in targets.chunks(self.machine.targets as usize) {
            self.draws_of(reads, targets, compute)?.into_iter().for_each(|draw| self.start(draw));
        }
        Ok(())
    }

    /// Targets that need more registers or constants together than a shader has get draws of their own.
    fn draws_of(&mut self, reads: &Reads, targets: &[Target], compute: Compute) -> Result<Vec<Draw>, Error> {
        let mut chosen = Vec::from_iter(targets.iter().flatten().map(|word| word.store));
        chosen.dedup();
        let extent: Point = targets[0][0].view.extent;
        let lanes = if targets.iter().all(|target| target[0].view.channels == 1) { 4 } else { 1 };
        let build = |stages: &mut Stages| {
            let columns = stages.fragment.columns;
            let lanes = (0..columns.lanes).map(|lane| {
                let at = stages.lane(lane);
                compute(stages, at, &chosen)
            });
            let (lanes, fragment) = (Vec::from_iter(lanes), &mut stages.fragment);
            for target in targets {
                let mut value = |lane: &[Val], word: &Word| {
                    let value =
                        lane[chosen.iter().position(|&store| store == word.store).expect("it is chosen")];
                    if word.is_high { fragment.lir.shr(value, 32) } else { value }
                };
                let (binding, words) = match target[0].view {
                    view @ View { channels: 1, .. } => (
                        view.in_texels(columns, 0),
                        lanes.iter().map(|lane| value(lane, &target[0])).collect(),
                    ),
                    view => (
                        view.binding(view.channel, target.len() as u32),
                        target.iter().map(|word| value(&lanes[0], word)).collect(),
                    ),
                };
                fragment.export(binding, words);
            }
        };
        let halves = match (self.draws(reads, extent, lanes, &build), targets) {
            (Err(Error::TooBig { .. }), [only]) if only.len() > 1 => {
                let (first, second) = only.split_at(only.len() / 2);
                [vec![first.to_vec()], vec![second.to_vec()]]
            }
            (Err(Error::TooBig { .. }), [_, _, ..]) => {
                let (first, second) = targets.split_at(targets.len() / 2);
                [first.to_vec(), second.to_vec()]
            }
            (draws, _) => return draws,
        };
        let mut draws = self.draws_of(reads, &halves[0], compute)?;
        draws.extend(self.draws_of(reads, &halves[1], compute)?);
        Ok(draws)
    }

    /// Where a stage lies. It is stored first, unless it is a load.
    pub(super) fn in_memory(&mut self, reads: &Reads, value: Value) -> Result<View, Error> {
        if let Some(buffer) = loaded(reads.nest, value) {
            return Ok(reads.views[&buffer]);
        }
        let view =
            scratch(&mut self.lir, self.program.storage(value), self.program.extent(reads.nest.domain));
        self.fill(reads, &[view], &|stages, at, _| vec![stages.value(value, at)]).map(|()| view)
    }
}

/// The buffer that a stage is a copy of.
pub fn loaded(nest: &Nest, value: Value) -> Option<Buffer> {
    match nest.stages.iter().find(|stage| stage.value == value)?.expr {
        Expr::Load(buffer) => Some(buffer),
        Expr::Splat(source) => loaded(nest, source),
        _ => None,
    }
}
