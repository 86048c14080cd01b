//! Keeps a schedule within the register files.
//!
//! The spiller has made the block fit in program order. An operation may issue early only if the remaining
//! operations still fit in that order afterwards, as in Dijkstra's banker's algorithm. So the scheduler never runs
//! out of registers and never backtracks.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::graph::Lists;
use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{Op, Reg};
use crate::target::Tables;

/// How far ahead of the first waiting operation one may be taken, which bounds the work for each.
const WINDOW: usize = 1024;
/// An operation at most this far ahead of program order may take the last free registers.
const NEAR: usize = 12;

#[derive(Clone, Copy)]
struct TrackedReg {
    file: usize,
    enters: bool,
}

#[derive(Clone, Copy, Default)]
struct RegMention {
    value: u32,
    file: u8,
    writes: bool,
    /// Whether the register is not live before it.
    is_birth: bool,
    leaves: bool,
}

/// Which operations mention which registers, apart from the registers that are live all through the block.
pub struct RegUsage {
    values: Vec<TrackedReg>,
    mentions: Lists<RegMention>,
    users: Lists<u32>,
    ops: usize,
    /// By file, the registers that are live at the start.
    entering: Vec<i32>,
}

impl RegUsage {
    pub fn of_block(cfg: &Cfg, ranges: &LiveRanges, block: usize) -> Self {
        let ends = |reg| (ranges.of[reg].enters(block), ranges.of[reg].leaves(block));
        Self::new(cfg, &cfg.blocks[block].ops, ranges.crossing(block).to_vec(), ends)
    }

    /// `ends` says whether a register is live at the start and at the end; `crossing` counts those that are both.
    pub fn new(cfg: &Cfg, ops: &[Op], crossing: Vec<i32>, ends: impl Fn(Reg) -> (bool, bool)) -> Self {
        let mut numbers: FxHashMap<Reg, u32> =
            FxHashMap::with_capacity_and_hasher(ops.len(), Default::default());
        let (mut values, mut entering) = (Vec::with_capacity(ops.len()), crossing);
        let mut all: Vec<(u32, RegMention)> = Vec::with_capacity(3 * ops.len());
        for (node, op) in (0..).zip(ops) {
            let first = all.len();
            op.regs().for_each(|reg| {
                let (file, (enters, leaves)) = (cfg.regs[reg].index(), ends(reg));
                if enters && leaves {
                    return;
                }
                let known = values.len() as u32;
                let value = *numbers.entry(reg).or_insert_with(|| {
                    entering[file] += i32::from(enters);
                    values.push(TrackedReg { file, enters });
                    values.len() as u32 - 1
                });
                if all[first..].iter().all(|(_, mention)| mention.value != value) {
                    let (writes, is_birth) = (op.dests.contains(&reg), !enters && value == known);
                    all.push((node, RegMention { value, file: file as u8, writes, is_birth, leaves }));
                }
            });
        }
        let users = Lists::new(values.len(), all.iter().map(|&(node, mention)| (mention.value, node)));
        Self { mentions: Lists::new(ops.len(), all.iter().copied()), users, values, ops: ops.len(), entering }
    }

    /// The pressure on `file` just after each operation, in program order.
    fn profile(&self, file: usize) -> impl Iterator<Item = i32> + '_ {
        (0..self.ops).scan(self.entering[file], move |live, node| {
            let mut unread = 0;
            for mention in self.mentions.of(node) {
                if usize::from(mention.file) == file {
                    let users = self.users.of(mention.value as usize);
                    let dies = !mention.leaves && users[users.len() - 1] == node as u32;
                    *live += i32::from(mention.is_birth) - i32::from(dies);
                    unread += i32::from(dies && mention.writes);
                }
            }
            Some(*live + unread)
        })
    }

    /// By file, the peak pressure in program order.
    pub fn peaks(&self) -> Vec<i32> {
        (0..self.entering.len()).map(|file| self.profile(file).fold(self.entering[file], i32::max)).collect()
    }

    /// By file, the most registers that any order can need.
    pub fn totals(&self) -> Vec<i32> {
        let mut totals = self.entering.clone();
        self.values.iter().for_each(|value| totals[value.file] += i32::from(!value.enters));
        totals
    }
}

/// One file that some order would overflow.
#[derive(Clone)]
struct WatchedFile {
    file: usize,
    limit: i16,
    live: i16,
    /// Results of the current word that nothing reads.
    unread: i16,
    /// The pressure after each unscheduled operation, if those ran in program order.
    profile: Vec<i16>,
}

/// What issuing one operation now does to one file.
#[derive(Default)]
struct Change {
    born: i16,
    freed: i16,
    unread: i16,
    /// The waiting operations that become the last to read a register.
    new_last_readers: SmallVec<[usize; 4]>,
}

#[derive(Clone)]
pub struct Pressure<'u> {
    usage: &'u RegUsage,
    watched: Vec<WatchedFile>,
    issued: Vec<bool>,
    /// By value, how many of its users there are up to the last one that waits.
    waiting_users: Vec<u32>,
    first_waiting: usize,
}

impl<'u> Pressure<'u> {
    pub fn new(tables: &Tables, usage: &'u RegUsage) -> Self {
        Self::within(usage, tables.files.values().map(|file| file.registers.size as i32))
    }

    /// A limit below the peak pressure in program order is raised to that.
    pub fn within(usage: &'u RegUsage, limits: impl Iterator<Item = i32>) -> Self {
        let narrow = |count: i32| count.min(i16::MAX as i32 / 2) as i16;
        let at_risk = limits.zip(usage.totals()).enumerate().filter(|(_, (limit, total))| total > limit);
        let watch = |(file, (limit, _))| {
            let profile: Vec<i16> = usage.profile(file).map(narrow).collect();
            let limit = profile.iter().copied().fold(narrow(limit), i16::max);
            WatchedFile { file, limit, live: narrow(usage.entering[file]), unread: 0, profile }
        };
        let waiting_users = (0..usage.values.len()).map(|value| usage.users.of(value).len() as u32).collect();
        Self {
            usage,
            watched: at_risk.map(watch).collect(),
            issued: vec![false; usage.ops],
            waiting_users,
            first_waiting: 0,
        }
    }

    pub fn is_limiting(&self) -> bool {
        !self.watched.is_empty()
    }

    /// The users of a value, up to the last one that waits and is not `node`.
    fn other_users(&self, value: usize, node: usize) -> &[u32] {
        let users = &self.usage.users.of(value)[..self.waiting_users[value] as usize];
        let last = users.iter().rposition(|&user| user as usize != node && !self.issued[user as usize]);
        &users[..last.map_or(0, |last| last + 1)]
    }

    fn mentions(&self, node: usize, file: usize) -> impl Iterator<Item = &RegMention> {
        self.usage.mentions.of(node).iter().filter(move |mention| usize::from(mention.file) == file)
    }

    fn change(&self, node: usize, file: usize) -> Change {
        let mut change = Change::default();
        for mention in self.mentions(node, file) {
            change.born += i16::from(mention.is_birth);
            match self.other_users(mention.value as usize, node).last() {
                _ if mention.leaves => {}
                None if mention.writes => change.unread += 1,
                None => change.freed += 1,
                Some(&reader) if (reader as usize) < node => change.new_last_readers.push(reader as usize),
                Some(_) => {}
            }
        }
        change
    }

    /// Whether `node` can issue in the current word. If it is far ahead of program order, it must leave `margin`
    /// registers free.
    pub fn admits(&self, node: usize, margin: i16) -> bool {
        let lead = node - self.first_waiting;
        let fits = |watched: &WatchedFile| {
            if !self.mentions(node, watched.file).any(|mention| mention.is_birth) {
                return true;
            }
            let mut change = self.change(node, watched.file);
            if watched.live + watched.unread + change.born - change.freed > watched.limit {
                return false;
            }
            let mut growth = change.born - change.freed - change.unread;
            let limit = watched.limit - if lead > NEAR { margin } else { 0 };
            change.new_last_readers.sort_unstable();
            let mut from = self.first_waiting;
            change.new_last_readers.into_iter().chain([node]).all(|to| {
                let fits = growth <= 0
                    || watched.profile[from..to].iter().copied().fold(0, i16::max) + growth <= limit;
                (from, growth) = (to, growth - 1);
                fits
            })
        };
        lead <= WINDOW && self.watched.iter().all(fits)
    }

    /// Returns whether a register came free.
    pub fn issue(&mut self, node: usize) -> bool {
        let mut frees = false;
        for index in 0..self.watched.len() {
            let change = self.change(node, self.watched[index].file);
            let growth = change.born - change.freed - change.unread;
            let watched = &mut self.watched[index];
            watched.live += growth;
            watched.unread += change.unread;
            if growth != 0 {
                watched.profile[self.first_waiting..node].iter_mut().for_each(|count| *count += growth);
            }
            for reader in change.new_last_readers {
                watched.profile[reader..node].iter_mut().for_each(|count| *count -= 1);
            }
            frees |= growth < 0;
        }
        for mention in self.usage.mentions.of(node) {
            let value = mention.value as usize;
            self.waiting_users[value] = self.other_users(value, node).len() as u32;
        }
        self.issued[node] = true;
        let was_first = node == self.first_waiting;
        while self.issued.get(self.first_waiting) == Some(&true) {
            self.first_waiting += 1;
        }
        frees || was_first
    }

    pub fn next_word(&mut self) {
        self.watched.iter_mut().for_each(|watched| watched.unread = 0);
    }
}
