//! Offers a target the counted loops whose steps read only the neighbours of each pixel, so that it can run several
//! steps for each transfer or halo exchange (time tiling).
//!
//! The target sees a step as a function from images to images. For that, the step's nests are lowered with each store
//! *forwarded* to the loads that follow it, so that they become one graph.

use ir::{Kind, Pass};
use lir::{Builder, Unit, Val, Var};
use plan::{Buffer, Counter, Domain, Expr, Layout, Loop, Point, Step};
use rustc_hash::FxHashMap;

use super::ProgramLowering;
use super::mapping::Tiled;
use crate::graph::{Grid, KernelBuilder, Node, Variable, View};

/// The stores that are forwarded to loads instead of being emitted.
pub(super) struct Forwarded {
    /// The loop's images, and what has been stored in them.
    pub carried: Vec<Buffer>,
    pub next: FxHashMap<Buffer, Node>,
    /// Whether this is a step, which forwards its temporaries too. The loop's entry stores its temporaries.
    pub is_step: bool,
    pub contents: FxHashMap<Buffer, Node>,
    /// Whether the code is a dead trial, and so must set no scalar.
    pub is_trial: bool,
}

/// A loop that a target may tile in time.
pub struct TimeLoop<'l, 'a> {
    lowering: &'l mut ProgramLowering<'a>,
    looped: &'a Loop,
    counter: Counter,
    images: Vec<Buffer>,
    /// The first value of each image, until it has been stored.
    firsts: Option<Vec<Node>>,
}

impl<'a> ProgramLowering<'a> {
    /// Runs a loop's entry, and as many of its steps as the target tiles.
    pub(super) fn enter_loop(&mut self, looped: &'a Loop) -> Option<Tiled> {
        let outcome = self.wants_time_tiles(looped).then(|| self.check_steps(looped));
        let outcome = match outcome {
            Some(Ok(counter)) => self.offer(looped, counter),
            refused => {
                self.steps(&looped.entry);
                Err(refused?.err()?.to_string())
            }
        };
        outcome.map_err(|reason| self.builder.note_at(looped.origin, format!("no time tiles: {reason}"))).ok()
    }

    fn wants_time_tiles(&self, looped: &Loop) -> bool {
        let (style, mut reads_neighbours) = (self.builder.style, false);
        let is_wanted =
            self.builder.passes.enabled(Pass::TimeTile) && !style.compact && self.mapping.tiles_time(style);
        for step in looped.body.iter().filter(|_| is_wanted) {
            step.walk(&mut |step| reads_neighbours |= exprs(step).any(|expr| expr.neighbours().is_some()));
        }
        reads_neighbours && !self.images(looped).is_empty()
    }

    fn images(&self, looped: &Loop) -> Vec<Buffer> {
        let is_image = |&buffer: &Buffer| matches!(self.program.buffers[buffer].domain, Domain::Image(_));
        looped.carried.iter().copied().filter(is_image).collect()
    }

    fn check_steps(&self, looped: &Loop) -> Result<Counter, &'static str> {
        let counter = looped.counter.ok_or("the number of steps is not known when the loop starts")?;
        if !self.builder.passes.enabled(Pass::Fuse) {
            return Err("they need `fuse`");
        }
        let domain = self.program.buffers[self.images(looped)[0]].domain;
        let differs = |other: Domain| matches!(other, Domain::Image(_)) && other != domain;
        if self.images(looped).iter().any(|&image| differs(self.program.buffers[image].domain)) {
            return Err("the images differ in size");
        }
        for step in &looped.body {
            let (read, written) = step.accesses();
            let [mut read, mut written] =
                [read, written].map(|it| it.into_iter().map(|it| self.program.buffers[it]));
            let is_local = |expr: &Expr| {
                !matches!(expr, Expr::Read(..) | Expr::Resample(..)) || expr.neighbours().is_some()
            };
            let has_bits = read.any(|it| it.layout == Layout::Bits)
                || written.clone().any(|it| it.layout == Layout::Bits);
            return Err(match step {
                Step::Layer(_) => "a step has a layer",
                Step::Break(..) => "the loop can end early",
                Step::If { .. } | Step::Loop(_) => "a step has a branch or a loop",
                _ if exprs(step).any(|expr| matches!(expr, Expr::Loop(_))) => "a step has a branch or a loop",
                _ if exprs(step).any(|expr| self.sliding_window(expr).is_some()) => {
                    "a step has a sliding window"
                }
                _ if written.any(|info| matches!(info.domain, Domain::Table(_))) => "a step changes a table",
                Step::Nest(nest) if differs(nest.domain) => "the images differ in size",
                _ if has_bits => "an image is a bit plane",
                Step::Nest(nest)
                    if nest.stores().count() < nest.sinks.len() || !exprs(step).all(is_local) =>
                {
                    "a pixel can depend on any other of the step before"
                }
                _ => continue,
            });
        }
        let has_bits =
            self.images(looped).iter().any(|&image| self.program.buffers[image].layout == Layout::Bits);
        if has_bits { Err("an image is a bit plane") } else { Ok(counter) }
    }

    fn offer(&mut self, looped: &'a Loop, counter: Counter) -> Result<Tiled, String> {
        let (images, (next, contents)) = (self.images(looped), Default::default());
        self.forwarded =
            Some(Forwarded { carried: images.clone(), next, is_step: false, contents, is_trial: false });
        let unpadded = looped.entry.iter().take_while(|step| !matches!(step, Step::Halo(..))).count();
        self.steps(&looped.entry[..unpadded]);
        let next = self.forwarded.take().expect("it is set").next;
        let firsts = Some(images.iter().map(|image| next[image]).collect());
        self.builder.lir.set_origin(looped.origin);
        let (mapping, mut offered) =
            (self.mapping, TimeLoop { lowering: self, looped, counter, images, firsts });
        let outcome = mapping.run_time_tiles(&mut offered);
        if !matches!(outcome, Ok(Tiled::All)) {
            offered.enter();
            self.steps(&looped.entry[unpadded..]);
        }
        outcome
    }
}

fn exprs(step: &Step) -> impl Iterator<Item = &Expr> {
    let stages = if let Step::Nest(nest) = step { &nest.stages[..] } else { &[] };
    stages.iter().map(|stage| &stage.expr)
}

impl AsMut<Builder> for TimeLoop<'_, '_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.lowering.builder.lir
    }
}

impl<'a> TimeLoop<'_, 'a> {
    pub fn builder(&mut self) -> &mut KernelBuilder<'a> {
        &mut self.lowering.builder
    }

    /// The grid of its images.
    pub fn grid(&self) -> Grid {
        self.lowering.grid(self.images[0])
    }

    /// The first index, and the one after the last.
    pub fn bounds(&mut self) -> [Val; 2] {
        [self.counter.start, self.counter.end].map(|bound| self.lowering.scalar(bound))
    }

    pub fn likely_count(&self) -> Option<i64> {
        self.counter.likely
    }

    /// The view in which each image lies between steps, and after the last.
    pub fn homes(&mut self) -> Vec<View> {
        self.images.iter().filter_map(|&image| self.lowering.variable(image).view()).collect()
    }

    /// The initial value of each image. It is not stored in its home before [`enter`](Self::enter).
    pub fn firsts(&self) -> Vec<Node> {
        self.firsts.clone().expect("the loop has not been entered")
    }

    /// The loop-carried scalars.
    pub fn scalars(&mut self) -> Vec<Var> {
        let buffers = &self.lowering.program.buffers;
        let scalars = self.looped.carried.iter().filter(|&&buffer| buffers[buffer].domain == Domain::Scalar);
        scalars.map(|&buffer| self.lowering.scalar_variable(buffer)).collect()
    }

    pub fn has_displaced_reads(&self) -> bool {
        let is_displaced = |expr: &Expr| {
            matches!(expr, Expr::Read(..))
                && expr.neighbours().is_some_and(|(_, reach)| reach.growth() != Point::ZERO)
        };
        self.looped.body.iter().flat_map(exprs).any(is_displaced)
    }

    /// Stores the first value of each image in its home, unless that has been done.
    pub fn enter(&mut self) {
        let Some(firsts) = self.firsts.take() else { return };
        let variables: Vec<Variable> =
            self.images.iter().map(|&image| self.lowering.variable(image)).collect();
        self.builder().set(&variables.iter().zip(firsts).collect::<Vec<_>>());
    }

    /// Lowers steps that never run, to see what they read and cost.
    pub fn trial<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let (scope, noted) = (self.builder().enter_scope(), self.builder().notes.len());
        let seen = look(self);
        self.builder().leave_scope(scope);
        self.builder().notes.truncate(noted);
        seen
    }

    /// Does the scalar work of a step, and returns the images after it. `number` is `None` in a trial. The step starts
    /// from `images`, or from the homes if none are given.
    pub fn step(&mut self, number: Option<Val>, images: &[Node]) -> Vec<Node> {
        let ([start, _], lowering) = (self.bounds(), &mut *self.lowering);
        // A variable hides the index's value, so that every copy of the step has the ranges that were planned for.
        let (range, lir) = (lowering.program.ranges[self.counter.index], &mut lowering.builder.lir);
        let variable = lir.variable(Kind::Int, Unit::Scalar, range);
        if let Some(number) = number {
            let index = lir.add(start, number);
            let index = lir.assume(index, range);
            lir.set(variable, index);
        }
        let index = lir.get(variable);
        lowering.in_range.insert(self.counter.index);
        lowering.define(self.counter.index, index);

        let mut contents = FxHashMap::default();
        for (place, &image) in self.images.iter().enumerate() {
            let variable = lowering.variable(image);
            contents
                .insert(image, images.get(place).copied().unwrap_or_else(|| lowering.builder.get(&variable)));
        }
        let (carried, next) = (self.images.clone(), contents.clone());
        lowering.forwarded =
            Some(Forwarded { carried, next, is_step: true, contents, is_trial: number.is_none() });
        lowering.steps(&self.looped.body);
        lowering.builder.lir.set_origin(self.looped.origin);
        let next = lowering.forwarded.take().expect("it is set").next;
        self.images.iter().map(|image| next[image]).collect()
    }
}
