//! Channels that lie evenly spaced in one object, so that a loop can go through them.

use ir::{Range, Storage};
use lir::{Builder, Place, Val};
use plan::Point;

use super::{LayerCall, apply};
use crate::graph::Addressing;

/// They are interleaved if the pitch is one element.
#[derive(Clone, Copy, Debug)]
pub struct Planes {
    /// That of the first channel.
    pub layout: Addressing,
    pub storage: Storage,
    pub count: i32,
    /// The bytes from one channel to the next.
    pub pitch: i32,
}

impl Planes {
    /// Some channels, in as few runs as their order allows.
    pub fn runs(channels: impl IntoIterator<Item = Addressing>, storage: Storage) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for layout in channels {
            let longer = runs.last().map(|&run| {
                let pitch = if run.count == 1 { layout.offset - run.layout.offset } else { run.pitch };
                Self { pitch, count: run.count + 1, ..run }
            });
            match longer.filter(|run| run.channel(run.count - 1) == layout).zip(runs.last_mut()) {
                Some((longer, last)) => *last = longer,
                None => runs.push(Self { layout, storage, count: 1, pitch: 0 }),
            }
        }
        runs
    }

    pub fn channel(self, channel: i32) -> Addressing {
        Addressing {
            offset: self.layout.offset.wrapping_add(channel.wrapping_mul(self.pitch)),
            ..self.layout
        }
    }

    pub(super) fn place(self, channel: i32, cell: Point, index: Val) -> Place {
        self.channel(channel).place(cell, Some(index))
    }
}

/// Runs `body` so many times, with scalars that go from their starts by constant steps.
pub fn stepping<const N: usize>(
    lir: &mut Builder,
    count: i32,
    starts: [(Val, i32); N],
    body: impl FnOnce(&mut Builder, [Val; N]),
) {
    if count <= 1 {
        return body(lir, starts.map(|(start, _)| start));
    }
    let times = lir.int(count.into());
    lir.begin_repeat(times, true);
    let mut made: Vec<((Val, i32), Val)> = Vec::new();
    let scalars = starts.map(|(start, step)| {
        let (Range { min, max }, distance) = (lir.range(start), i64::from(step) * i64::from(count - 1));
        let known = made.iter().find(|known| known.0 == (start, step)).map(|known| known.1);
        let scalar = known.unwrap_or_else(|| {
            lir.induction(start, step, Range::new(min + distance.min(0), max + distance.max(0)))
        });
        made.push(((start, step), scalar));
        scalar
    });
    body(lir, scalars);
    lir.end();
}

/// Runs `body` for each block of some items, with scalars that move by a constant step for each item. If the block
/// does not divide the items, the last one moves back.
pub(super) fn in_blocks<const N: usize>(
    lir: &mut Builder,
    items: i32,
    block: i32,
    starts: [(Val, i32); N],
    body: impl FnOnce(&mut Builder, [Val; N]),
) {
    if items % block == 0 {
        return stepping(lir, items / block, starts.map(|(start, step)| (start, step * block)), body);
    }
    let (count, zero) = (lir.int((items / block + 1).into()), lir.int(0));
    lir.begin_repeat(count, false);
    let first = lir.induction(zero, block, Range::new(0, items.into()));
    let first = lir.min(first, i64::from(items - block));
    let scalars = starts.map(|(start, step)| {
        let distance = lir.mul(first, i64::from(step));
        lir.add(start, distance)
    });
    body(lir, scalars);
    lir.end();
}

/// A row of at most so many cells is copied without a loop.
const UNROLLED_ROW: i32 = 8;

impl LayerCall<'_> {
    /// Takes the sources, which are the channels of `runs`, through the layer's first steps. A cell may be a vector.
    pub fn prepare(&self, lir: &mut Builder, runs: &[Planes], factors: Planes, extent: Point) {
        let (mut first, lanes) = (0, lir.lanes().max(1) as i32);
        let width = if extent.x <= UNROLLED_ROW { extent.x } else { 1 };
        let block = Point::new(
            width,
            if width == extent.x && extent.area() <= UNROLLED_ROW.into() { extent.y } else { 1 },
        );
        for &run in runs {
            let [zero, number] = [0, first].map(|start| lir.int(start.into()));
            let (from, to) = (run.layout.strides, factors.layout.strides);
            stepping(
                lir,
                run.count,
                [(number, 1), (zero, run.pitch), (zero, factors.pitch)],
                |lir, [channel, source, target]| {
                    let arguments = self.arguments(lir, &self.layer.before, channel, 0);
                    stepping(
                        lir,
                        extent.y / block.y,
                        [(source, from.y), (target, to.y)],
                        |lir, [source, target]| {
                            let along = [(source, from.x * lanes), (target, to.x * lanes)];
                            stepping(lir, extent.x / block.x, along, |lir, [source, target]| {
                                let cells = || block.points().map(|cell| Point::new(cell.x * lanes, cell.y));
                                let loaded = Vec::from_iter(
                                    cells().map(|cell| lir.load(run.place(0, cell, source), run.storage)),
                                );
                                for (cell, loaded) in cells().zip(loaded) {
                                    let factor = apply(lir, &self.layer.before, &arguments, loaded);
                                    let factor = lir.assume(factor, self.layer.factors);
                                    lir.store(
                                        factors.place(first, cell, target),
                                        factors.storage,
                                        factor,
                                        None,
                                    );
                                }
                            });
                        },
                    );
                },
            );
            first += run.count;
        }
    }
}
