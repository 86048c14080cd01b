//! The reservation table: which slots and unpipelined units are taken in each cycle.
//!
//! An operation that can issue in several kinds of slot reserves only a place in their pool. It gets its slot once
//! its word is complete.

use super::DepGraph;
use crate::cfg::{BasicBlock, IssuePoint};
use crate::target::{OpcodeInfo, Tables};

/// With a period, it is a modulo reservation table. Without one, cycles must be queried in rising order.
pub struct Reservations<'t> {
    tables: &'t Tables,
    period: Option<u32>,
    /// By row, then by the first slot that the operations can take: those that have no choice, and those that have.
    taken: Vec<[u32; 2]>,
    /// For each slot, how many more of its places can go to the rest of its pool. Empty if there is no limit.
    spare: Vec<u32>,
    /// For each unit, how many more holds would fit the period than are expected. Empty if there is no limit.
    spare_holds: Vec<u32>,
    /// The latest cycle in the one row of a table without a period.
    latest: u32,
    /// The unit, first cycle and length of each *hold*, which is one use of an unpipelined unit.
    holds: Vec<(usize, u32, u32)>,
}

fn members(mut slots: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (slots != 0).then(|| slots.trailing_zeros() as usize);
        slots &= slots.wrapping_sub(1);
        slot
    })
}

fn first_slot(info: &OpcodeInfo) -> usize {
    info.slots.trailing_zeros() as usize
}

fn has_choice(info: &OpcodeInfo) -> bool {
    !info.slots.is_power_of_two()
}

impl<'t> Reservations<'t> {
    pub fn new(tables: &'t Tables, period: Option<u32>) -> Self {
        let taken = vec![[0; 2]; period.unwrap_or(1) as usize * tables.slots.len()];
        Self {
            tables,
            period,
            taken,
            spare: Vec::new(),
            spare_holds: Vec::new(),
            latest: 0,
            holds: Vec::new(),
        }
    }

    /// The table that a loop's schedule fills.
    pub fn of(graph: &DepGraph<'t>, issues: &[IssuePoint], period: u32) -> Self {
        let mut taken = Self::new(graph.tables, Some(period));
        issues.iter().enumerate().for_each(|(node, &issue)| taken.take(graph.info(node), issue));
        taken
    }

    /// Sets aside places in the period for the `coming` operations that have only one kind of slot.
    pub fn expect<'a>(&mut self, coming: impl Iterator<Item = &'a OpcodeInfo>) {
        let Some(period) = self.period.filter(|_| !self.tables.pools.is_empty()) else { return };
        self.spare = self.tables.slots.iter().map(|slot| slot.count * period).collect();
        self.spare_holds = vec![u32::MAX; self.spare.len()];
        for info in coming.filter(|info| !has_choice(info)) {
            self.spare[first_slot(info)] = self.spare[first_slot(info)].saturating_sub(1);
            if let Some(unit) = info.holds {
                self.spare_holds[unit] = self.spare_holds[unit].min(period / info.latency).saturating_sub(1);
            }
        }
    }

    /// Whether a hold from `cycle` on splits a gap between two others so that one fewer fits there.
    fn wastes_hold(&self, info: &OpcodeInfo, cycle: u32) -> bool {
        let (Some(period), false) = (self.period, self.spare_holds.is_empty()) else { return false };
        let others = self.holds.iter().filter(|&&(unit, ..)| Some(unit) == info.holds);
        let since = others.map(|&(_, start, _)| (cycle % period + period - start % period) % period);
        let (Some(before), Some(furthest)) = (since.clone().min(), since.max()) else { return false };
        before % info.latency + (period - furthest) % info.latency >= info.latency
    }

    fn row(&self, cycle: u32) -> usize {
        self.period.map_or(0, |period| (cycle % period) as usize * self.tables.slots.len())
    }

    /// The places of a slot that no operation without a choice has taken.
    fn unclaimed(&self, row: usize, slot: usize) -> u32 {
        self.tables.slots[slot].count - self.taken[row + slot][0]
    }

    /// The other slots of its pool that lose a place if `info` issues in this row. `None` if the pool is full.
    fn crowded_out(&self, info: &OpcodeInfo, row: usize) -> Option<u32> {
        let Some(&pool) = self.tables.pools.iter().find(|&&pool| pool & info.slots != 0) else {
            return Some(0);
        };
        let unclaimed: u32 = members(pool).map(|slot| self.unclaimed(row, slot)).sum();
        let free = unclaimed - self.taken[row + pool.trailing_zeros() as usize][1];
        let losers =
            members(pool).filter(|&slot| info.slots != 1 << slot && free <= self.unclaimed(row, slot));
        (free > 0).then(|| losers.fold(0, |all, slot| all | 1 << slot))
    }

    pub fn free_slot(&self, info: &OpcodeInfo, cycle: u32) -> Option<usize> {
        if let Some(unit) = info.holds {
            let collides = |&(other, start, length): &(usize, u32, u32)| {
                let period = self.period.map_or(i64::MAX, i64::from);
                let since = (i64::from(cycle) - i64::from(start)).rem_euclid(period);
                other == unit && (since < length.into() || period - since < info.latency.into())
            };
            let is_tight = self.spare_holds.get(unit) == Some(&0);
            if self.holds.iter().rev().any(collides) || (is_tight && self.wastes_hold(info, cycle)) {
                return None;
            }
        }
        let (row, slot) = (self.row(cycle), first_slot(info));
        if self.period.is_none() && cycle != self.latest {
            return Some(slot);
        }
        let can_spare = |slot| self.spare.get(slot).is_none_or(|&spare| spare > 0);
        let is_free = (has_choice(info) || self.unclaimed(row, slot) > 0)
            && members(self.crowded_out(info, row)?).all(can_spare);
        is_free.then_some(slot)
    }

    /// The first of some cycles that has room.
    pub fn first_free(&self, info: &OpcodeInfo, cycles: impl IntoIterator<Item = u32>) -> Option<IssuePoint> {
        cycles.into_iter().find_map(|cycle| Some(IssuePoint { cycle, slot: self.free_slot(info, cycle)? }))
    }

    pub fn take(&mut self, info: &OpcodeInfo, IssuePoint { cycle, slot }: IssuePoint) {
        if self.period.is_none() && cycle != self.latest {
            self.taken.fill([0; 2]);
            self.latest = cycle;
        }
        let row = self.row(cycle);
        if !self.spare.is_empty() {
            members(self.crowded_out(info, row).unwrap_or(0)).for_each(|loser| self.spare[loser] -= 1);
        }
        self.taken[row + slot][usize::from(has_choice(info))] += 1;
        if let Some(unit) = info.holds {
            if self.wastes_hold(info, cycle) {
                self.spare_holds[unit] -= 1;
            }
            self.holds.retain(|&(other, ..)| self.period.is_some() || other != unit);
            self.holds.push((unit, cycle, info.latency));
        }
    }

    /// Releases an operation's slot and unit. `expect` must not have been called.
    pub fn give_back(&mut self, info: &OpcodeInfo, IssuePoint { cycle, slot }: IssuePoint) {
        let row = self.row(cycle);
        self.taken[row + slot][usize::from(has_choice(info))] -= 1;
        self.holds.retain(|&(unit, start, _)| (Some(unit), start) != (info.holds, cycle));
    }
}

/// Gives each operation that has a choice one of the slots that the others of its word leave.
pub fn assign_slots(tables: &Tables, block: &mut BasicBlock) {
    if tables.pools.is_empty() {
        return;
    }
    for word in block.words().collect::<Vec<_>>() {
        let mut free: Vec<u32> = tables.slots.iter().map(|slot| slot.count).collect();
        for chooses in [false, true] {
            for position in word.clone() {
                let info = &tables.opcodes[block.ops[position].opcode];
                if has_choice(info) == chooses
                    && let Some(slot) = members(info.slots).find(|&slot| free[slot] > 0)
                {
                    free[slot] -= 1;
                    block.issues[position].slot = slot;
                }
            }
        }
    }
}
