//! Gathers by smooth maps, such as rotations and lens corrections. The pixels of one block then read from a few
//! neighbouring blocks, its *patch*, however far away those are.
//!
//! The blocks move along the rows and then down the columns, as in Catmull and Smith's two-pass warp:
//!
//! 1. Each PE learns which blocks of its row are in the patches of its column. Those are its *strip*.
//! 2. The blocks pass along the rows, and each PE keeps its strip.
//! 3. The strips pass down the columns, and each PE keeps its patch.
//! 4. Every pixel looks itself up, once.

use ir::{Axis, Combine, Kind, Range};
use kernel::graph::{Action, Addressing, KernelBuilder, Node, View, confine, when_expected};
use kernel::lower::Gather;
use lir::{Builder, Expected, Place, Role, Unit, Val};
use plan::{PerAxis, Point};

use crate::geometry::Geometry;
use crate::tour::{BlockWords, Leg};

/// A patch, and a strip, take at most `1 / SHARE_OF_MEMORY` of a PE's memory.
const SHARE_OF_MEMORY: i64 = 8;
/// The sides that a patch may have, in blocks. A turned block touches three each way.
const PATCH_SIDES: Range = Range::new(3, 8);
/// A tour of fewer rows of PEs takes less time than finding the patches.
const FEWEST_ROWS: i64 = 5;

/// Gathers whose sources lie in one block of memory.
pub struct Warp<'w> {
    pub gathers: &'w [Gather],
    pub block: BlockWords,
    /// For each gather, its source in that block, and its result.
    pub views: &'w [[View; 2]],
    /// The least and the greatest distance to any block that is read.
    pub legs: PerAxis<Leg>,
}

/// What samples of the coordinates suggest.
#[derive(Clone, Copy)]
struct Forecast {
    /// Whether there is room for the patches and the strips.
    fits: Expected,
    /// One for each block of the longest strip, and one that finds no more.
    turns: Expected,
}

impl Geometry {
    /// Does the gathers if they go far and their patches are small. Returns whether it has, which is known at run time,
    /// and how likely that is.
    pub fn try_warp(&self, builder: &mut KernelBuilder, warp: &Warp) -> (Val, Option<Expected>) {
        let room = builder.costs.memory as i64 / SHARE_OF_MEMORY / warp.block.bytes;
        let (side, no) = (room.isqrt().min(PATCH_SIDES.max), builder.lir.bool(false));
        if !PATCH_SIDES.contains(Range::exactly(side))
            || builder.style.compact
            || self.pixels().fits_registers()
        {
            return (no, None);
        }
        let longest_strip = room.min(self.array.x.into());
        let likely = self.forecast(builder, &warp.gathers[0], side, longest_strip);
        let is_far = warp.legs.y.expect(|it| f64::from(it.max - it.min + 1 >= FEWEST_ROWS));
        let lir = &mut builder.lir;
        let (is_done, further) = (
            lir.variable(Kind::Bool, Unit::Scalar, Range::BOOL),
            lir.sub(warp.legs.y.last, warp.legs.y.first),
        );
        let goes_far = lir.le(FEWEST_ROWS - 1, further);
        lir.set(is_done, no);
        when_expected(builder, goes_far, is_far, |builder| {
            // The program has the tour's code too, so this is kept short.
            let (scope, style) = (builder.enter_scope(), builder.style);
            builder.style.compact = true;
            let fits = self.warp(builder, warp, side, longest_strip, likely);
            builder.lir.set(is_done, fits);
            builder.leave_scope(scope);
            builder.style = style;
            builder.note(format!(
                "if they reach {FEWEST_ROWS} rows of PEs and each block reads within {side} x {side} others, it fetches only those"
            ));
        });
        let both = |(far, it): (Expected, Forecast)| {
            Expected::new(far.mean() * it.fits.mean(), it.fits.depends_on_data)
        };
        (builder.lir.get(is_done), is_far.zip(likely).map(both))
    }

    fn forecast(
        &self,
        builder: &KernelBuilder,
        gather: &Gather,
        side: i64,
        longest_strip: i64,
    ) -> Option<Forecast> {
        let (at, from) = (
            PerAxis::new(builder.samples(gather.at.x)?, builder.samples(gather.at.y)?),
            self.sized(gather.from.image),
        );
        let spans = PerAxis::from_fn(|axis| at[axis].spans(self.block));
        let blocks = |axis: Axis, position: f64| (position / f64::from(from.block[axis])).floor() as i64;
        let is_small = |&axis: &Axis| spans[axis].iter().all(|&span| blocks(axis, span - 1.0) + 2 <= side);
        let half =
            PerAxis::from_fn(|axis| (spans[axis].iter().sum::<f64>() / spans[axis].len() as f64 - 1.0) / 2.0);
        let patch = |axis: Axis, centre: f64| {
            let [first, last] = [-half[axis], half[axis]]
                .map(|it| blocks(axis, centre + it).clamp(0, (from.used(axis) - 1).into()));
            Range::new(first, last.max(first))
        };
        let mut length = 1;
        for (xs, ys) in at.x.columns(self.used(Axis::Y)).zip(at.y.columns(self.used(Axis::Y))) {
            let mut strips = vec![None::<Range>; self.array.y as usize];
            for (columns, rows) in xs.into_iter().zip(ys).map(|(x, y)| (patch(Axis::X, x), patch(Axis::Y, y)))
            {
                for strip in &mut strips[rows.min as usize..=rows.max as usize] {
                    *strip = Some(strip.map_or(columns, |it| it.union(columns)));
                }
            }
            length = strips.iter().flatten().fold(length, |most, it| most.max(it.max - it.min + 1));
        }
        let expected = |mean: f64| Expected::new(mean, at.x.depend_on_data || at.y.depend_on_data);
        let fits = Axis::BOTH.iter().all(is_small) && length <= longest_strip;
        Some(Forecast {
            fits: expected(fits.into()),
            turns: expected((length + 1).min(self.array.x.into()) as f64),
        })
    }

    fn warp(
        &self,
        builder: &mut KernelBuilder,
        warp: &Warp,
        side: i64,
        longest_strip: i64,
        likely: Option<Forecast>,
    ) -> Val {
        let (grid, from, bytes) = (self.pixels(), self.sized(warp.gathers[0].from.image), warp.block.bytes);
        let per_block = PerAxis::new(bytes, side * bytes);
        let (mut keys, mut owners) = (Vec::new(), PerAxis::<Vec<Node>>::default());
        for (gather, &[source, _]) in warp.gathers.iter().zip(warp.views) {
            let strides = builder.layout(source).strides;
            let terms = Axis::BOTH.map(|axis| {
                let (length, coordinate) = (
                    i64::from(from.block[axis]),
                    builder.confine(gather.at[axis], i64::from(from.size[axis]) - 1),
                );
                let (owner, cell) = (builder.div(coordinate, length), builder.rem(coordinate, length));
                owners[axis].push(owner);
                [(per_block[axis], owner.into()), (strides[axis].into(), cell.into())]
            });
            let key = builder.weighted_sum(terms.as_flattened()).node;
            keys.push(builder.store(grid, key));
        }
        let patch = self.bounds(builder, owners);
        let (first, length) = self.strip(builder, patch, warp.legs.y);

        let lir = &mut builder.lir;
        let [x, y] = [patch.x, patch.y].map(|[low, high]| lir.sub(high, low));
        let (widest, is_long) = (lir.max(x, y), lir.lt(longest_strip, length));
        let is_wide = lir.le(side, widest);
        let overflows = lir.or(is_long, is_wide);
        let overflows = lir.any_lane(overflows, None);
        let fits = lir.not(overflows);
        when_expected(builder, fits, likely.map(|it| it.fits), |builder| {
            let scope = builder.enter_scope();
            let [strip, kept] = [longest_strip + 1, side * side].map(|blocks| {
                let object = builder.lir.object(Unit::Vector, (blocks * bytes) as u64, Role::Scratch);
                BlockWords { place: Place { object, index: None, offset: 0 }, bytes }
            });
            self.fill_strip(builder, warp, strip, first, longest_strip);
            self.fill_patch(
                builder,
                warp,
                [strip, kept],
                [first, length],
                patch.map(|[low, _]| low),
                (side, likely),
            );

            let [x, y] = Axis::BOTH.map(|axis| builder.lir.mul(patch[axis][0], per_block[axis]));
            let corner = builder.lir.add(x, y);
            let corner = builder.uniform(corner);
            let look_up = |((gather, &[source, result]), key): ((&Gather, &[View; 2]), Node)| {
                let (storage, offset) = (builder.views[source].storage, builder.sub(key, corner));
                let offset = builder.confine(
                    offset,
                    side * side * bytes - builder.layout(source).offset as i64 - i64::from(storage.bytes()),
                );
                let blocks =
                    Addressing { object: kept.place.object, strides: Point::ZERO, ..builder.layout(source) };
                let blocks = builder.view_of(blocks, storage);
                Action::store(
                    result,
                    builder.lookup(grid, blocks, offset, builder.graph[gather.source].range),
                )
            };
            let actions = Vec::from_iter(warp.gathers.iter().zip(warp.views).zip(keys).map(look_up));
            builder.overwrite(grid, &actions);
            builder.leave_scope(scope);
        });
        fits
    }

    /// In each PE, the least and the greatest of some PEs' positions. They are in the wrong order if it has no pixels.
    fn bounds(&self, builder: &mut KernelBuilder, positions: PerAxis<Vec<Node>>) -> PerAxis<[Val; 2]> {
        let (grid, beyond) = (self.pixels(), i64::from(self.array.x.max(self.array.y)));
        let inside = self.inside(builder, grid);
        let stored = positions.map(|positions| {
            [(Combine::Min, beyond), (Combine::Max, -1)].map(|(combine, neutral)| {
                let elem = combine.elem(Kind::Int);
                let best =
                    positions[1..].iter().fold(positions[0], |all, &it| builder.elem(elem, &[all, it]));
                let best = builder.select(inside, best, neutral);
                (combine, builder.store(grid, best))
            })
        });
        stored.map(|pair| pair.map(|(combine, image)| builder.fold(grid, combine, image)))
    }

    /// The first block of each PE's strip, and how many it has.
    fn strip(&self, builder: &mut KernelBuilder, patch: PerAxis<[Val; 2]>, leg: Leg) -> (Val, Val) {
        let (lir, beyond) = (&mut builder.lir, i64::from(self.array.x.max(self.array.y)));
        let (row, ends) = (
            self.index(lir, Axis::Y),
            [beyond, -1].map(|start| {
                let (end, start) =
                    (lir.variable(Kind::Int, Unit::Vector, Range::new(-1, beyond)), lir.int(start));
                lir.set(end, start);
                end
            }),
        );
        self.ride(builder, (Axis::Y, false), leg, &[patch.x, patch.y].concat(), |lir, passing, _| {
            let (is_below, is_above) = (lir.le(passing[2], row), lir.le(row, passing[3]));
            let is_read = lir.and(is_below, is_above);
            for ((end, combine), &theirs) in ends.into_iter().zip([Combine::Min, Combine::Max]).zip(passing) {
                let own = lir.get(end);
                let wider = lir.elem(combine.elem(Kind::Int), &[own, theirs]);
                let wider = lir.select(is_read, wider, own);
                lir.set(end, wider);
            }
        });
        let [first, last] = ends.map(|end| builder.lir.get(end));
        let further = builder.lir.sub(last, first);
        (first, builder.lir.add(further, 1))
    }

    /// Blocks that are in no strip land after the longest.
    fn fill_strip(
        &self,
        builder: &mut KernelBuilder,
        warp: &Warp,
        strip: BlockWords,
        first: Val,
        longest: i64,
    ) {
        warp.block.in_groups(builder, |builder, start, count| {
            let words = warp.block.load(&mut builder.lir, start, count);
            self.ride(builder, (Axis::X, true), warp.legs.x, &words, |lir, words, distance| {
                let column = self.owner(lir, Axis::X, distance);
                let slot = lir.sub(column, first);
                let slot = confine(lir, slot, longest);
                let further = lir.mul(slot, strip.bytes);
                let index = lir.add(further, start);
                strip.store(lir, index, words, None);
            });
        });
    }

    /// The strips go one block at a time, until the longest has gone.
    fn fill_patch(
        &self,
        builder: &mut KernelBuilder,
        warp: &Warp,
        [strip, kept]: [BlockWords; 2],
        [first, length]: [Val; 2],
        corner: PerAxis<Val>,
        (side, likely): (i64, Option<Forecast>),
    ) {
        let (lir, columns) = (&mut builder.lir, i64::from(self.array.x));
        let most = lir.int(columns);
        lir.begin_expected_repeat(most, false, likely.map(|it| it.turns));
        let zero = lir.int(0);
        let slot = lir.induction(zero, 1, Range::new(0, columns - 1));
        let is_filled = lir.lt(slot, length);
        let is_needed = lir.any_lane(is_filled, None);
        let is_over = lir.not(is_needed);
        lir.break_if(is_over);
        let (column, further) = (lir.add(first, slot), lir.mul(slot, strip.bytes));
        strip.in_groups(builder, |builder, start, count| {
            let index = builder.lir.add(further, start);
            let riders = [vec![column], strip.load(&mut builder.lir, index, count)].concat();
            self.ride(builder, (Axis::Y, true), warp.legs.y, &riders, |lir, passing, distance| {
                let block = PerAxis::new(passing[0], self.owner(lir, Axis::Y, distance));
                let [x, y] = Axis::BOTH.map(|axis| {
                    let within = lir.sub(block[axis], corner[axis]);
                    lir.and(within, i64::from(u32::MAX))
                });
                let furthest = lir.max(x, y);
                let is_wanted = lir.lt(furthest, side);
                let [x, y] =
                    [(x, kept.bytes), (y, side * kept.bytes)].map(|(blocks, bytes)| lir.mul(blocks, bytes));
                let index = lir.add(x, y);
                let index = lir.add(index, start);
                let index = lir.forget(index);
                kept.store(lir, index, &passing[1..], Some(is_wanted));
            });
        });
        builder.lir.end();
    }

    /// The position along an axis of the PE at this distance.
    fn owner(&self, lir: &mut Builder, axis: Axis, distance: Val) -> Val {
        let (own, count) = (self.index(lir, axis), i64::from(self.array[axis]));
        let ahead = lir.add(distance, count - self.no_distance(axis));
        let position = lir.add(own, ahead);
        lir.rem(position, count)
    }

    /// Calls `visit` for each distance of a leg, with the values of the PE that is so far ahead, or else so far behind.
    fn ride(
        &self,
        builder: &mut KernelBuilder,
        (axis, is_ahead): (Axis, bool),
        leg: Leg,
        values: &[Val],
        visit: impl FnOnce(&mut Builder, &[Val], Val),
    ) {
        let lir = &mut builder.lir;
        let riders = Vec::from_iter(values.iter().map(|&value| {
            let rider = lir.variable(Kind::Int, Unit::Vector, lir.range(value));
            lir.set(rider, value);
            rider
        }));
        let hop = |lir: &mut Builder, higher: bool| {
            let own = Vec::from_iter(riders.iter().map(|&rider| lir.get(rider)));
            for (&rider, &value) in riders.iter().zip(&own) {
                let next = lir.neighbour(value, axis, higher, None);
                lir.set(rider, next);
            }
            own
        };
        let offset = lir.sub(leg.first, self.no_distance(axis));
        for sign in [1, -1] {
            let forward = lir.mul(offset, sign);
            let count = lir.max(forward, 0);
            let expected = leg.expect(|it| (sign * (it.min - self.no_distance(axis))).max(0) as f64);
            lir.begin_expected_repeat(count, true, expected);
            hop(lir, is_ahead == (sign > 0));
            lir.end();
        }
        let distance = self.begin_leg(builder, axis, leg, 1);
        let passing = hop(&mut builder.lir, is_ahead);
        visit(&mut builder.lir, &passing, distance);
        builder.lir.end();
    }
}
