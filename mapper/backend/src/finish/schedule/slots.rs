//! Which slots and unpipelined units are taken in each cycle.

use crate::finish::program::Issue;
use crate::target::{OpcodeInfo, Tables};

/// With a period, cycles that differ by a multiple of it share their slots. Without one, cycles must be asked
/// for in rising order.
pub struct Reservations<'t> {
    tables: &'t Tables,
    period: Option<u32>,
    /// By row, then by slot.
    taken: Vec<u32>,
    /// The latest cycle in the one row of a table without a period.
    latest: u32,
    /// The unit, first cycle and length of each hold that can still matter.
    holds: Vec<(usize, u32, u32)>,
}

impl<'t> Reservations<'t> {
    pub fn new(tables: &'t Tables, period: Option<u32>) -> Self {
        let taken = vec![0; period.unwrap_or(1) as usize * tables.slots.len()];
        Self { tables, period, taken, latest: 0, holds: Vec::new() }
    }

    fn row(&self, cycle: u32) -> usize {
        self.period.map_or(0, |period| (cycle % period) as usize * self.tables.slots.len())
    }

    pub fn free_slot(&self, info: &OpcodeInfo, cycle: u32) -> Option<usize> {
        if let Some(unit) = info.holds {
            let collides = |&(other, start, length): &(usize, u32, u32)| {
                let period = self.period.map_or(i64::MAX, i64::from);
                let since = (i64::from(cycle) - i64::from(start)).rem_euclid(period);
                other == unit && (since < length.into() || period - since < info.latency.into())
            };
            if self.holds.iter().any(collides) {
                return None;
            }
        }
        let is_fresh = self.period.is_none() && cycle != self.latest;
        let mut slots = info.slots;
        while slots != 0 {
            let slot = slots.trailing_zeros() as usize;
            if is_fresh || self.taken[self.row(cycle) + slot] < self.tables.slots[slot].count {
                return Some(slot);
            }
            slots &= slots - 1;
        }
        None
    }

    pub fn take(&mut self, info: &OpcodeInfo, Issue { cycle, slot }: Issue) {
        if self.period.is_none() && cycle != self.latest {
            self.taken.fill(0);
            self.latest = cycle;
        }
        let row = self.row(cycle);
        self.taken[row + slot] += 1;
        if let Some(unit) = info.holds {
            self.holds.retain(|&(other, ..)| self.period.is_some() || other != unit);
            self.holds.push((unit, cycle, info.latency));
        }
    }

    /// Gives back the slot of an operation that holds no unit.
    pub fn give_back(&mut self, Issue { cycle, slot }: Issue) {
        let row = self.row(cycle);
        self.taken[row + slot] -= 1;
    }
}
