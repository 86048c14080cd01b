//! Finds where goals and atoms occur in other goals, and keeps the occurrences that promise most.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::goal::Goal;
use super::mass::{TERM, total_mass};
use super::overlap::{Overlap, SIGNS};
use crate::offset::Offset;

/// How many of each kind are tried from one state.
const REMOVALS: usize = 10;
const SPLITS: usize = 5;

/// A goal that holds `sign` times a source, shifted: the whole of it, or a part.
#[derive(Clone, Copy)]
pub struct Occurrence {
    /// The mass that is expected to go when the source is taken out.
    gain: i32,
    pub target: usize,
    pub source: usize,
    pub sign: i32,
    pub shift: Offset,
}

/// How a macro joins a source and the rest of the target.
#[derive(Clone, Copy)]
pub enum Form {
    /// The source is added to, or subtracted from, the rest.
    Direct,
    /// The negated rest is subtracted from the source.
    Reversed,
    /// The source and this other one are added to the rest.
    Triple(usize),
}

pub struct Survey<'a> {
    /// The state's goals, and then atoms that could be brought in.
    sources: &'a [&'a Goal],
    has_spare_register: bool,
    removals: Vec<(Occurrence, Form)>,
    splits: Vec<Occurrence>,
}

impl<'a> Survey<'a> {
    pub fn new(sources: &'a [&'a Goal], has_spare_register: bool) -> Survey<'a> {
        Survey {
            sources,
            has_spare_register,
            removals: Vec::with_capacity(256),
            splits: Vec::with_capacity(64),
        }
    }

    pub fn add(&mut self, target: usize, is_loose: bool, overlap: &mut Overlap) {
        let goal = self.sources[target];
        let slack = if is_loose { Offset::REACH } else { 0 };
        // Turning the signs round is no help to a goal that has no negative ones.
        let reversal_price = if goal.swing.down > 0 { 0 } else { TERM };
        let mut aligned = SmallVec::<[Occurrence; 16]>::new();
        for (source, &other) in self.sources.iter().enumerate() {
            let may_split = self.has_spare_register && goal.low != goal.high && other.low != other.high;
            if source == target && !may_split {
                continue;
            }
            for (shift, found) in overlap.lay(goal, other).matches() {
                for (side, sign) in SIGNS.into_iter().enumerate() {
                    let gaining = |gain| Occurrence { gain, target, source, sign, shift };
                    if may_split && found.shared[side] > TERM && (source != target || shift > Offset::ZERO) {
                        self.splits.push(gaining(found.shared[side]));
                    }
                    // No macro shifts what it subtracts.
                    let reach = slack + if sign > 0 { Offset::REACH } else { 0 };
                    let gain = found.cancelled[side] - other.mass;
                    if source == target || found.cancelled[side] <= 0 || gain < -TERM || shift.hops() > reach
                    {
                        continue;
                    }
                    self.removals.push((gaining(gain), Form::Direct));
                    if sign > 0 && self.has_spare_register {
                        self.removals.push((gaining(gain - reversal_price), Form::Reversed));
                    }
                    if sign > 0 && gain > 0 && shift.hops() <= slack {
                        aligned.push(gaining(gain));
                    }
                }
            }
        }
        self.add_triples(&aligned);
    }

    /// The addition of three does not shift, so its sources must lie where the target does.
    fn add_triples(&mut self, aligned: &[Occurrence]) {
        for (index, first) in aligned.iter().enumerate() {
            for second in aligned[..index].iter().filter(|second| second.shift == first.shift) {
                let [goal, a, b] =
                    [first.target, first.source, second.source].map(|index| self.sources[index]);
                let rest = goal.value.less(1, &a.value, first.shift).less(1, &b.value, first.shift);
                let gain = goal.mass - total_mass(&rest);
                self.removals.push((Occurrence { gain, ..*first }, Form::Triple(second.source)));
            }
        }
    }

    /// The best sources to take out whole, and the best parts to split off.
    pub fn best(mut self) -> (Vec<(Occurrence, Form)>, Vec<Occurrence>) {
        self.removals.sort_by_key(|(occurrence, _)| Reverse(occurrence.gain));
        self.removals.truncate(REMOVALS);
        self.splits.sort_by_key(|occurrence| Reverse(occurrence.gain));
        self.splits.truncate(SPLITS);
        (self.removals, self.splits)
    }
}
