//! Moves in which each PE takes one other PE's cells as they are: flips and shifts by whole blocks, broadcasts, and
//! the transposition of the array. A PE then needs only one slot of the conveyor, and a guard keeps that.

use ir::Axis;
use kernel::graph::{KernelBuilder, confine};
use lir::{Builder, Val};
use plan::Point;

use super::conveyor::{Conveyor, Ring, Trip};
use super::planes::{Planes, Sheet};
use crate::geometry::Geometry;

/// A shorter period has no time to spare for the addresses of a second copy.
const FEWEST_STEPS_TO_SETTLE: i32 = 24;

impl Geometry {
    /// Each of the first `holders` PEs `p` along an axis takes the cells of PE `scale * p + offset`.
    pub(super) fn move_blocks(
        &self,
        builder: &mut KernelBuilder,
        planes: Planes,
        (axis, holders): (Axis, i32),
        [scale, offset]: [i64; 2],
        home: Option<&Planes>,
    ) -> Planes {
        let stations = i64::from(self.array[axis]);
        let [scale, offset] = [scale - 1, offset].map(|term| term.rem_euclid(stations));
        let trip = |to: i32| Trip { to, ahead: ((scale * i64::from(to) + offset) % stations) as i32 };
        let trips: Vec<Trip> = (0..holders).map(trip).collect();
        let lir = &mut builder.lir;
        let station = self.index(lir, axis);
        let scaled = lir.mul(station, scale);
        let ahead = lir.add(scaled, offset);
        let ahead = lir.rem(ahead, stations);
        carry(builder, planes, Ring::Line(axis, self.array[axis]), &trips, [station, ahead], home)
    }

    /// Whether so many PEs are still in the array when it is transposed.
    pub(super) fn can_transpose(&self, used: Point) -> bool {
        used.x <= self.array.y && used.y <= self.array.x
    }

    /// Swaps the axes of the cells, and of the `used` PEs that hold them.
    pub(super) fn transpose(
        &self,
        builder: &mut KernelBuilder,
        planes: Planes,
        used: Point,
        home: Option<&Planes>,
    ) -> Planes {
        // Stairs close to a ring only in a square array. In another, no word goes half-way round so long a one.
        let stations =
            if self.array.x == self.array.y { self.array.x } else { 2 * (self.array.x + self.array.y) };
        let trip = |ahead: i32| Trip { to: (-ahead).rem_euclid(stations), ahead: ahead.rem_euclid(stations) };
        let trips: Vec<Trip> = (1 - used.y..used.x).map(trip).collect();
        let lir = &mut builder.lir;
        let [column, row] = Axis::BOTH.map(|axis| self.index(lir, axis));
        let place = [(column, row), (row, column)].map(|(a, b)| {
            let raised = lir.add(a, i64::from(stations));
            let difference = lir.sub(raised, b);
            lir.rem(difference, i64::from(stations))
        });
        carry(builder, planes.with_axes_swapped(), Ring::Stairs(stations), &trips, place, home)
    }
}

/// Each `station` takes the cells of the one that is `ahead`. They go on to their `home` while later words travel.
fn carry(
    builder: &mut KernelBuilder,
    planes: Planes,
    ring: Ring,
    trips: &[Trip],
    [station, ahead]: [Val; 2],
    home: Option<&Planes>,
) -> Planes {
    if trips.iter().all(|trip| trip.ahead == 0) {
        return planes;
    }
    let (planes, from) = planes.evenly_spaced(builder);
    let (across, channels) = (from.words(Axis::X), planes.layouts.len() as i32);
    let (words, bytes) = (across * channels * from.extent.y, from.word().bytes() as i32);
    let conveyor = Conveyor::new(ring, trips, words);
    builder.note(format!("blocks move whole: a word leaves each PE every {} steps", conveyor.steps()));

    // Where words are late, the first periods store before the start. Where they are not, the last store past the end.
    let (lir, most_lag) = (&mut builder.lir, conveyor.most_lag());
    let moved = planes.allocate(lir, planes.extent, most_lag * bytes);
    let [own_slot, lag] =
        [[1, 0], [0, 1]].map(|[per_slot, per_lag]| conveyor.arrival(lir, ahead, per_slot, per_lag));
    let lag = confine(lir, lag, most_lag.into());
    let back = lir.mul(lag, -i64::from(bytes));
    let locate = |lir: &mut Builder, sheet: Sheet, number: Val| {
        let (run, word) = (lir.div(number, i64::from(across)), lir.rem(number, i64::from(across)));
        let (row, channel) = (lir.div(run, i64::from(channels)), lir.rem(run, i64::from(channels)));
        let row_start = lir.mul(row, i64::from(sheet.layout.strides.y));
        let further = lir.mul(channel, i64::from(sheet.next_channel));
        (lir.add(row_start, further), word)
    };
    let home = home
        .and_then(|home| Some((home, home.first_channel()?)))
        .filter(|_| conveyor.steps() >= FEWEST_STEPS_TO_SETTLE);
    let settle = home.map(|(_, to)| {
        let kept = moved.layouts[0];
        move |lir: &mut Builder, number: Val| {
            let (index, (start, word)) = (lir.mul(number, i64::from(bytes)), locate(lir, to, number));
            let value = lir.load(kept.place(Point::ZERO, Some(index)), to.word());
            to.store(lir, Axis::X, start, word, value);
        }
    });
    conveyor.run(
        builder,
        station,
        (words, from.word()),
        |lir, number| {
            let (start, word) = locate(lir, from, number);
            from.load(lir, Axis::X, start, word)
        },
        |lir, period, slot, word| {
            let (is_own, further) = (lir.eq(own_slot, slot), lir.mul(period, i64::from(bytes)));
            let index = lir.add(back, further);
            lir.store(moved.layouts[0].place(Point::ZERO, Some(index)), from.word(), word, Some(is_own));
        },
        settle.as_ref().map(|settle| settle as _),
    );
    home.map_or(moved, |(home, _)| home.clone())
}
