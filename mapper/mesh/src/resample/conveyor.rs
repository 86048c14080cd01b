//! Moves words round a ring of PEs, by a timetable that is made at compile time.
//!
//! A *belt* is a register that hops on in every cycle, and there is one for each direction. At the start of each
//! *period*, every sender puts its next word on. The period is the shortest at which no word that is still on its way
//! meets another sender, so a word may ride for several periods, or *laps*. That keeps the busiest link full.
//!
//! ```text
//! a flip on 64 PEs:  trips of up to 31 hops each way, and a new word on each belt every 16 hops
//! ```

use ir::{Axis, Range, Storage};
use kernel::graph::KernelBuilder;
use lir::{Builder, Val};

use crate::repeat::Repetition;

/// Emits the last step for the word with a number.
type Settle<'a> = &'a dyn Fn(&mut Builder, Val);

/// The cycles that a period takes besides its hops. It is an estimate.
const CYCLES_TO_LOAD: i64 = 2;
/// At about this many places, the ring is tried for where words should go the other way round.
const TURNS_TRIED: i32 = 16;

/// The PEs that words pass, numbered as *stations*.
#[derive(Clone, Copy)]
pub enum Ring {
    /// A row or a column, of this many PEs.
    Line(Axis, i32),
    /// A staircase of hops to the north-east. A station is the column less the row, modulo this number.
    Stairs(i32),
}

impl Ring {
    pub fn stations(self) -> i32 {
        let (Self::Line(_, stations) | Self::Stairs(stations)) = self;
        stations
    }

    /// The station that lies so many steps higher.
    fn after(self, station: i32, steps: i32) -> usize {
        let stride = if matches!(self, Self::Stairs(_)) { 2 } else { 1 };
        (station + stride * steps).rem_euclid(self.stations()) as usize
    }

    /// The value that is one step higher, or lower.
    fn step(self, lir: &mut Builder, value: Val, higher: bool) -> Val {
        match self {
            Self::Line(axis, _) => lir.neighbour(value, axis, higher, None),
            Self::Stairs(_) => {
                let beside = lir.neighbour(value, Axis::X, higher, None);
                lir.neighbour(beside, Axis::Y, !higher, None)
            }
        }
    }
}

/// A station wants the words of the one that is `ahead` steps higher, round the ring.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trip {
    pub to: i32,
    pub ahead: i32,
}

/// The words that come from one side.
struct Belt {
    higher: bool,
    /// For each station, the most steps that its words go.
    reach: Vec<i32>,
    /// For each number of steps, whether a trip has that many.
    lengths: Vec<bool>,
}

impl Belt {
    fn new(ring: Ring, trips: &[Trip], turn: i32, higher: bool) -> Self {
        let stations = ring.stations() as usize;
        let mut belt = Self { higher, reach: vec![0; stations], lengths: vec![false; stations] };
        for trip in trips.iter().filter(|trip| trip.ahead > 0 && (trip.ahead <= turn) == higher) {
            let steps = if higher { trip.ahead } else { ring.stations() - trip.ahead };
            let reach = &mut belt.reach[ring.after(trip.to, trip.ahead)];
            (*reach, belt.lengths[steps as usize]) = (steps.max(*reach), true);
        }
        belt.lengths.truncate(belt.lengths.iter().rposition(|&is_used| is_used).unwrap_or(0) + 1);
        belt
    }

    fn longest(&self) -> i32 {
        self.lengths.len() as i32 - 1
    }

    fn laps(&self, period: i32) -> i32 {
        if period == 0 { 1 } else { (self.longest() + period - 1) / period }
    }

    /// The shortest period with which every word arrives within `laps`.
    fn period(&self, ring: Ring, laps: i32) -> i32 {
        let is_clear = |&period: &i32| {
            (0..).zip(&self.reach).all(|(sender, &reach)| {
                let mut passed = (period..reach).step_by(period as usize);
                passed.all(|steps| {
                    self.reach[ring.after(sender, if self.higher { -steps } else { steps })] == 0
                })
            })
        };
        ((self.longest() + laps - 1) / laps..self.longest()).find(is_clear).unwrap_or(self.longest())
    }

    /// Whether some trip ends this many steps into a period.
    fn stops_after(&self, steps: i64, period: i32) -> bool {
        self.lengths.iter().skip(steps as usize).step_by(period as usize).any(|&is_used| is_used)
    }

    /// Whether `station` is a sender, from a constant with a bit for each.
    fn is_sender(&self, lir: &mut Builder, station: Val) -> Val {
        let bits =
            |stations: &[i32]| stations.iter().rev().fold(0, |bits, &reach| 2 * bits + i64::from(reach > 0));
        let masks: Vec<i64> = self.reach.chunks(32).map(bits).collect();
        let mut mask = lir.int(masks[0]);
        for (pair, first) in masks.windows(2).zip((32..).step_by(32)).filter(|(pair, _)| pair[0] != pair[1]) {
            let is_before = lir.lt(station, first);
            mask = lir.select(is_before, mask, pair[1]);
        }
        let bit = lir.and(station, 31);
        let shifted = lir.shr(mask, bit);
        let own = lir.and(shifted, 1);
        lir.ne(own, 0)
    }
}

/// Both belts, and their timetable. In each period a PE sees a word in each *slot*: its own in slot 0, and then one
/// after each step of each belt.
pub struct Conveyor {
    ring: Ring,
    /// Words from up to this many steps ahead come from the higher side.
    turn: i32,
    belts: [Belt; 2],
    periods: [i32; 2],
    /// Whether some station wants its own words.
    keeps_own: bool,
}

impl Conveyor {
    /// The fastest timetable for each station to send so many `words`.
    pub fn new(ring: Ring, trips: &[Trip], words: i32) -> Self {
        let (stations, keeps_own) = (ring.stations(), trips.iter().any(|trip| trip.ahead == 0));
        let mut turns = vec![stations / 2];
        if let Ring::Line(..) = ring {
            turns.extend(
                (0..stations).step_by((stations / TURNS_TRIED).max(1) as usize).chain([stations - 1]),
            );
        }
        let best = |turn: i32| {
            let belts = [true, false].map(|higher| Belt::new(ring, trips, turn, higher));
            let longest = belts[0].longest().max(belts[1].longest()).max(1);
            let laps =
                std::iter::successors(Some(1), |&laps| (laps < longest).then_some(laps + 1 + laps / 3));
            let cycles = |periods: &[i32; 2]| {
                let laps = belts[0].laps(periods[0]).max(belts[1].laps(periods[1]));
                i64::from(words + laps - 1) * (i64::from(periods[0] + periods[1]) + CYCLES_TO_LOAD)
            };
            let periods = laps.map(|laps| belts.each_ref().map(|belt| belt.period(ring, laps)));
            let periods = periods.min_by_key(cycles).expect("one lap is possible");
            (cycles(&periods), Self { ring, turn, belts, periods, keeps_own })
        };
        turns.into_iter().map(best).min_by_key(|&(cycles, _)| cycles).expect("there is a turn").1
    }

    /// The steps of both belts in a period.
    pub fn steps(&self) -> i32 {
        self.periods[0] + self.periods[1]
    }

    /// The most periods by which a word can be late.
    pub fn most_lag(&self) -> i32 {
        self.belts[0].laps(self.periods[0]).max(self.belts[1].laps(self.periods[1])) - 1
    }

    /// `slot * per_slot + lag * per_lag`, for the slot in which the words from `ahead` steps higher arrive, and the
    /// periods by which they are late. It is undefined for a trip that was not planned.
    pub fn arrival(&self, lir: &mut Builder, ahead: Val, per_slot: i32, per_lag: i32) -> Val {
        let (per_slot, stations) = (i64::from(per_slot), i64::from(self.ring.stations()));
        let on_belt = |lir: &mut Builder, side: usize| {
            let (belt, period) = (&self.belts[side], self.periods[side]);
            let steps = if belt.higher { ahead } else { lir.sub(stations, ahead) };
            let slot = lir.add(steps, i64::from(if belt.higher { 0 } else { self.periods[0] }));
            let place = lir.mul(slot, per_slot);
            if belt.laps(period) == 1 {
                return place;
            }
            let earlier = lir.sub(steps, 1);
            let earlier = lir.assume(earlier, Range::new(0, stations));
            let lag = lir.div(earlier, i64::from(period));
            let moved = lir.mul(lag, i64::from(per_lag) - i64::from(period) * per_slot);
            lir.add(place, moved)
        };
        let place = match self.periods {
            [_, 0] => on_belt(lir, 0),
            [0, _] => on_belt(lir, 1),
            _ => {
                let (is_higher, [higher, lower]) =
                    (lir.le(ahead, i64::from(self.turn)), [0, 1].map(|side| on_belt(lir, side)));
                lir.select(is_higher, higher, lower)
            }
        };
        let is_right_for_own =
            self.steps() == 0 || self.periods[0] > 0 && self.belts[0].laps(self.periods[0]) == 1;
        if !self.keeps_own || is_right_for_own {
            return place;
        }
        let is_own = lir.eq(ahead, 0);
        lir.select(is_own, 0, place)
    }

    /// Sends so many `words` of this storage from each `station`. `load` takes a word's number, and `keep` the
    /// period, the slot and what is in it. `settle` takes each word's number, once every PE has kept it.
    /// Without that, no period may access memory that another writes.
    pub fn run(
        &self,
        builder: &mut KernelBuilder,
        station: Val,
        (words, storage): (i32, Storage),
        load: impl Fn(&mut Builder, Val) -> Val,
        keep: impl Fn(&mut Builder, Val, Val, Val),
        settle: Option<Settle>,
    ) {
        let (lir, range) = (&mut builder.lir, Range::of(storage));
        let (zero, sends) = (
            lir.int(0),
            [0, 1].map(|side| {
                let belt = &self.belts[side];
                if belt.laps(self.periods[side]) == 1 { lir.bool(true) } else { belt.is_sender(lir, station) }
            }),
        );
        let periods = Repetition::new(words + self.most_lag(), self.steps() + 4).brief();
        let periods = if settle.is_some() { periods.in_order() } else { periods };
        periods.fold(builder, [zero; 2], range, |builder, period, riding| {
            let number = builder.lir.min(period, i64::from(words) - 1);
            let word = load(&mut builder.lir, number);
            if let Some(settle) = settle {
                // The first word is settled several times, and rightly the last time.
                let number = builder.lir.sub(period, i64::from(self.most_lag()) + 1);
                let number = builder.lir.max(number, 0);
                settle(&mut builder.lir, number);
            }
            if self.keeps_own {
                keep(&mut builder.lir, period, zero, word);
            }
            for (side, first_slot) in [(0, 0), (1, self.periods[0])] {
                let (belt, steps) = (&self.belts[side], self.periods[side]);
                let start = builder.lir.select(sends[side], word, riding[side]);
                let [end] =
                    Repetition::new(steps, 4).fold(builder, [start], range, |builder, done, [moving]| {
                        let lir = &mut builder.lir;
                        *moving = self.ring.step(lir, *moving, belt.higher);
                        if lir.function().integer(done).is_none_or(|done| belt.stops_after(done + 1, steps)) {
                            let slot = lir.add(done, i64::from(first_slot) + 1);
                            keep(lir, period, slot, *moving);
                        }
                    });
                if belt.laps(steps) > 1 {
                    riding[side] = end;
                }
            }
        });
        if let Some(settle) = settle {
            let last = builder.lir.int(i64::from(words) - 1);
            settle(&mut builder.lir, last);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps in a period, for a long message to each of 64 PEs from the one that `source` gives.
    fn steps(source: impl Fn(i32) -> i32) -> i32 {
        let trips: Vec<Trip> =
            (0..64).map(|to| Trip { to, ahead: (source(to) - to).rem_euclid(64) }).collect();
        Conveyor::new(Ring::Line(Axis::X, 64), &trips, 1000).steps()
    }

    #[test]
    fn a_period_is_as_long_as_the_busiest_links_need() {
        assert_eq!(steps(|to| to), 0);
        assert_eq!(steps(|to| (to + 59) % 64), 5);
        // A quarter of the PEs send across the middle, each way.
        assert_eq!(steps(|to| 63 - to), 32);
        // PEs 16..32 send into the upper half.
        assert_eq!(steps(|to| to / 2), 16);
        assert_eq!(steps(|_| 7), 1);
    }
}
