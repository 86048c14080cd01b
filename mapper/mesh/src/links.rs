//! How a line of cells continues into the next PE, and past the image's edge.
//!
//! Each lane of a packed word acts as a PE of its own, so a *station* is a PE or such a lane. A cell outside a
//! station's block belongs to the next station, one hop away. That leaves only the few cells just outside the image,
//! each of which copies a pixel whose position is known at compile time.

use ir::{Axis, Range};
use kernel::graph::{BorderRule, Grid, Line, Padding};
use lir::{Builder, Val};

use crate::bit_planes::pools::hop;
use crate::geometry::{Geometry, lane_mask, lane_step};

impl Geometry {
    /// The cell at `position` of a line that continues as `padding` says.
    pub fn continue_line(&self, line: &mut dyn Line, grid: Grid, padding: Padding, position: i32) -> Val {
        let (axis, length) = (padding.axis, grid.extent[padding.axis]);
        if (0..length).contains(&position) {
            let own = line.own(position);
            let overhanging = self.overhanging(grid, padding, position);
            if let (BorderRule::Constant(fill), 2.., 1) =
                (padding.border, overhanging.len(), grid.lanes[axis])
            {
                let (fill, index) = (line.filled(fill), self.index(line.lir(), axis));
                let is_inside = line.lir().lt(index, i64::from(overhanging.start));
                return line.lir().select(is_inside, own, fill);
            }
            return overhanging.fold(own, |old, station| {
                let new = self.stand_in(line, grid, padding, station, position);
                self.patch(line.lir(), grid, axis, station, [new, old])
            });
        }
        let higher = position >= length;
        let nearer = line.continued(if higher { position - length } else { position + length });
        let station = if higher { self.stations(grid, axis) - 1 } else { 0 };
        let is_read = station * length + position < self.size[axis] + padding.span.high;
        let wraps_itself = padding.border == BorderRule::Wrap && !self.is_ragged(axis);
        let edge = (is_read && !wraps_itself).then(|| self.stand_in(line, grid, padding, station, position));
        next_station(line.lir(), grid, nearer, axis, higher, edge)
    }

    fn stations(&self, grid: Grid, axis: Axis) -> i32 {
        self.holders(grid, axis) * grid.lanes[axis]
    }

    /// How many words lie side by side along an axis, at one cell of the blocks.
    fn holders(&self, grid: Grid, axis: Axis) -> i32 {
        if axis == Axis::X { self.array.x / grid.pool } else { self.array.y * grid.pool }
    }

    /// The stations in which this cell lies past the image's edge, but near enough to be read.
    pub fn overhanging(
        &self,
        grid: Grid,
        Padding { axis, span, .. }: Padding,
        position: i32,
    ) -> std::ops::Range<i32> {
        let length = grid.extent[axis];
        let first_from = |coordinate: i32| (coordinate - position + length - 1).div_euclid(length);
        first_from(self.size[axis])..first_from(self.size[axis] + span.high).min(self.stations(grid, axis))
    }

    /// The value that the border rule gives one station's cell. It is undefined in other stations.
    fn stand_in(
        &self,
        line: &mut dyn Line,
        grid: Grid,
        padding: Padding,
        station: i32,
        position: i32,
    ) -> Val {
        let (axis, length) = (padding.axis, grid.extent[padding.axis]);
        let distance = |position: i32| (-position).max(position + 1 - length);
        match grid.source(padding.border, axis, station * length + position, self.size[axis]) {
            // A reflected pixel is often one that the station fetches anyway. It must be nearer, or two cells could
            // wait for each other.
            Ok(pixel)
                if let own = pixel - station * length
                    && (1..distance(position)).contains(&distance(own))
                    && (padding.span.low..length + padding.span.high).contains(&own)
                    && !self.is_ragged(axis) =>
            {
                line.continued(own)
            }
            Ok(pixel) => {
                let value = line.own(pixel % length);
                self.transfer(line.lir(), grid, axis, value, [pixel / length, station])
            }
            Err(fill) => line.filled(fill),
        }
    }

    /// Moves a value from one station to another, the short way round.
    fn transfer(&self, lir: &mut Builder, grid: Grid, axis: Axis, value: Val, [from, to]: [i32; 2]) -> Val {
        let (lanes, count) = (grid.lanes[axis], self.holders(grid, axis));
        let ahead = (from / lanes - to / lanes).rem_euclid(count);
        let (hops, higher) = if 2 * ahead <= count { (ahead, true) } else { (count - ahead, false) };
        let moved = (0..hops).fold(value, |value, _| hop(lir, grid, value, axis, higher, None));
        shift_lanes(lir, grid, moved, i64::from(to % lanes - from % lanes) * lane_step(grid, axis))
    }

    /// The new value in one station, and the old one in all others.
    fn patch(&self, lir: &mut Builder, grid: Grid, axis: Axis, station: i32, [new, old]: [Val; 2]) -> Val {
        let index = self.index(lir, axis);
        let is_there = lir.eq(index, i64::from(station / grid.lanes[axis]));
        if grid.lanes[axis] == 1 {
            return lir.select(is_there, new, old);
        }
        let lane = lir.select(is_there, lane_mask(grid, axis, station % grid.lanes[axis]), 0);
        let difference = lir.xor(new, old);
        let change = lir.and(difference, lane);
        lir.xor(old, change)
    }
}

/// The value in the next higher or lower station. The last one takes its own lanes of `edge`, or wraps round.
pub fn next_station(
    lir: &mut Builder,
    grid: Grid,
    value: Val,
    axis: Axis,
    higher: bool,
    edge: Option<Val>,
) -> Val {
    across_lanes(lir, grid, value, axis, if higher { 1 } else { -1 }, edge)
}

/// The value so many `stations` higher. Those beyond the array hold `fill` in each lane, or wrap round.
pub fn station_after(
    lir: &mut Builder,
    grid: Grid,
    value: Val,
    axis: Axis,
    stations: i32,
    fill: Option<Val>,
) -> Val {
    let (hops, rest) = (stations.abs() / grid.lanes[axis], stations % grid.lanes[axis]);
    let moved = (0..hops).fold(value, |value, _| hop(lir, grid, value, axis, stations > 0, fill));
    if rest == 0 { moved } else { across_lanes(lir, grid, moved, axis, rest, fill) }
}

/// The same for at most the lanes of one word, which the last PE takes from the far end of `edge`.
fn across_lanes(
    lir: &mut Builder,
    grid: Grid,
    value: Val,
    axis: Axis,
    stations: i32,
    edge: Option<Val>,
) -> Val {
    let (higher, kept_lanes) = (stations > 0, grid.lanes[axis] - stations.abs());
    if kept_lanes == 0 {
        return hop(lir, grid, value, axis, higher, edge);
    }
    let step = -i64::from(stations) * lane_step(grid, axis);
    let across = i64::from(stations.signum() * kept_lanes) * lane_step(grid, axis);
    // Shifts drop the other lanes of the word's outer axis. Along the inner one, they need a mask.
    let is_inner = axis == Axis::X && grid.lanes.y > 1;
    let lanes = if higher { 0..stations } else { kept_lanes..grid.lanes[axis] };
    let leaving =
        if is_inner { lanes.map(|lane| lane_mask(grid, axis, lane)).sum() } else { grid.all_lanes() };
    let sent = lir.and(value, leaving);
    let kept = if is_inner { lir.xor(value, sent) } else { value };
    let edge = edge.map(|edge| {
        let placed = shift_lanes(lir, grid, edge, -across);
        lir.and(placed, leaving)
    });
    let received = hop(lir, grid, sent, axis, higher, edge);
    let (falling, rising) =
        if higher { ((kept, step), (received, across)) } else { ((received, across), (kept, step)) };
    let (low, high) = (lir.shr(falling.0, -falling.1), lir.shl(rising.0, rising.1));
    let joined = lir.add(high, low);
    let joined = lir.and(joined, if is_inner { i64::from(u32::MAX) } else { grid.all_lanes() });
    lir.assume(joined, Range::new(0, grid.all_lanes()))
}

/// Shifts every lane up by `bits` bits, or down if that is negative.
fn shift_lanes(lir: &mut Builder, grid: Grid, word: Val, bits: i64) -> Val {
    match bits {
        0 => word,
        ..0 => lir.shr(word, -bits),
        _ => {
            let shifted = lir.shl(word, bits);
            lir.and(shifted, grid.all_lanes())
        }
    }
}
