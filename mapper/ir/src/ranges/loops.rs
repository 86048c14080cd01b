//! Ranges through branches and loops.
//!
//! A loop nest is swept as a whole a bounded number of times, so that the work does not multiply with its depth.
//! Carried ranges first widen until they hold, and then narrow by conditions and trip counts.

use cranelift_entity::SecondaryMap;

use super::Ranges;
use crate::graph::{Graph, Term};
use crate::{Block, Carried, Elem, InstKind, Kind, Loop, LoopKind, Module, Passes, Range, Value};

const WIDENING_SWEEPS: u32 = 12;
const NARROWING_SWEEPS: u32 = 5;
/// How many definitions are followed from a yield back to the value that it replaces.
const TRACE_STEPS: u32 = 128;
const UPPER_THRESHOLDS: [i64; 5] = [0, 0xFF, 0x7FFF, 0xFFFF, 0x7FFF_FFFF];
const LOWER_THRESHOLDS: [i64; 4] = [0, -0x80, -0x8000, -0x8000_0000];

#[derive(Clone, Copy, PartialEq)]
enum SweepPhase {
    /// Guesses that carried values keep to their first ranges.
    Start,
    Widen,
    /// Takes each carried range as the loop declares it.
    Declared,
    Narrow,
}

/// How a value that a branch or a loop defines relates to others.
#[derive(Clone, Copy, Default)]
enum Merge {
    #[default]
    Unknown,
    Either(Value, Value),
    /// A loop's result differs from its initial value by this much.
    Drifted(Value, Range),
}

/// What a yield or a `Break` does to a carried value.
#[derive(Clone, Copy)]
struct Update {
    range: Range,
    /// The values that it stores other than the one already there.
    fresh: Option<Range>,
    /// The difference from the value already there.
    change: Option<Range>,
    /// By how much its magnitude can exceed that of the value already there.
    growth: Option<u32>,
}

impl Update {
    fn or(self, other: Self) -> Self {
        Self {
            range: self.range.union(other.range),
            fresh: either(self.fresh, other.fresh),
            change: self.change.zip(other.change).map(|(a, b)| a.union(b)),
            growth: self.growth.zip(other.growth).map(|(a, b)| a.max(b)),
        }
    }
}

fn either(a: Option<Range>, b: Option<Range>) -> Option<Range> {
    a.into_iter().chain(b).reduce(Range::union)
}

/// The sum, unless it may wrap.
fn exact(elem: Elem, a: Range, b: Range) -> Option<Range> {
    Some(elem.range(&[a, b])).filter(|&range| range != Range::FULL)
}

struct RangeAnalysis<'a> {
    graph: &'a Graph,
    ranges: Ranges,
    merges: SecondaryMap<Value, Merge>,
    /// None outside loops.
    phase: Option<SweepPhase>,
    changed: bool,
    /// For each enclosing loop, its carried values and what its `Break`s have stored in them.
    loops: Vec<(&'a [Carried], Vec<Option<Update>>)>,
    steps_left: u32,
}

pub(super) fn analyse(module: &Module, passes: &Passes) -> Ranges {
    let graph = Graph::of(module);
    let mut analysis = RangeAnalysis {
        graph: &graph,
        ranges: Ranges::new(passes),
        merges: SecondaryMap::new(),
        phase: None,
        changed: false,
        loops: Vec::new(),
        steps_left: 0,
    };
    analysis.block(&module.body);
    analysis.ranges
}

impl<'a> RangeAnalysis<'a> {
    fn block(&mut self, block: &'a Block) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    let range = self.ranges.of_op(self.graph, op, self.graph.ty(*dest));
                    self.ranges.set(*dest, range);
                    self.ranges.set_interval(self.graph, *dest, op);
                }
                InstKind::Where { body, .. } => self.block(body),
                InstKind::If { condition, then, otherwise, results } => {
                    let (first, second) =
                        (self.arm(then, *condition, true), self.arm(otherwise, *condition, false));
                    for (position, &result) in results.iter().enumerate() {
                        self.ranges.set(result, first[position].union(second[position]));
                        self.merges[result] =
                            Merge::Either(then.yields[position], otherwise.yields[position]);
                    }
                }
                InstKind::Loop(looped) if self.phase.is_some() => self.sweep(looped),
                InstKind::Loop(looped) => self.nest(looped),
                InstKind::Break { condition, values } => {
                    let mark = self.ranges.mark();
                    self.ranges.assume(self.graph, *condition, true);
                    self.leave(values);
                    self.ranges.restore(mark);
                    self.ranges.assume(self.graph, *condition, false);
                }
            }
        }
    }

    fn arm(&mut self, block: &'a Block, condition: Value, truth: bool) -> Vec<Range> {
        let mark = self.ranges.mark();
        self.ranges.assume(self.graph, condition, truth);
        self.block(block);
        let yields = block.yields.iter().map(|&value| self.ranges[value]).collect();
        self.ranges.restore(mark);
        yields
    }

    fn leave(&mut self, values: &[Value]) {
        let Some((carried, mut exits)) = self.loops.pop() else { return };
        for ((carried, &value), exit) in carried.iter().zip(values).zip(&mut exits) {
            let update = self.update(carried, value);
            *exit = Some(exit.map_or(update, |earlier| earlier.or(update)));
        }
        self.loops.push((carried, exits));
    }

    fn nest(&mut self, outermost: &'a Loop) {
        let use_conditions = self.ranges.use_conditions;
        let mut changes = |phase| {
            (self.phase, self.changed) = (Some(phase), false);
            self.sweep(outermost);
            self.phase = None;
            self.changed
        };
        if !use_conditions {
            changes(SweepPhase::Declared);
            return;
        }
        changes(SweepPhase::Start);
        if (0..WIDENING_SWEEPS).all(|_| changes(SweepPhase::Widen)) {
            changes(SweepPhase::Declared);
        }
        (0..NARROWING_SWEEPS).find(|_| !changes(SweepPhase::Narrow));
    }

    fn sweep(&mut self, looped: &'a Loop) {
        for carried in &looped.carried {
            let (now, init) = (self.ranges[carried.current], self.ranges[carried.init]);
            match self.phase {
                Some(SweepPhase::Start) => self.set(carried, init),
                Some(SweepPhase::Widen) => self.set(carried, now.union(init)),
                Some(SweepPhase::Declared) => self.set(carried, carried.range),
                _ => {}
            }
        }
        if let LoopKind::Counted { index, start, end } = looped.kind {
            self.ranges.set(index, self.ranges.of_index(start, end));
        }
        let mark = self.ranges.mark();
        self.loops.push((&looped.carried, vec![None; looped.carried.len()]));
        self.block(&looped.body);
        let yields = looped.carried.iter().zip(&looped.body.yields);
        let updates: Vec<_> = yields.map(|(carried, &next)| self.update(carried, next)).collect();
        let exits = self.loops.pop().unwrap_or_default().1;
        self.ranges.restore(mark);

        let trips = self.most_trips(looped, &updates);
        for ((carried, update), exit) in looped.carried.iter().zip(updates).zip(exits) {
            let update = exit.map_or(update, |exit| update.or(exit));
            match self.phase {
                Some(SweepPhase::Widen) => {
                    self.set(carried, widen(self.ranges[carried.current], update.range))
                }
                Some(SweepPhase::Narrow) => self.narrow(carried, update, trips),
                _ => {}
            }
            // A recurrence drifts from the initial value of another pixel.
            if looped.is_recurrence() {
                self.merges[carried.result] = Merge::Unknown;
            }
        }
    }

    fn set(&mut self, carried: &Carried, range: Range) {
        let range = range.intersect(carried.range);
        self.changed |= range != self.ranges[carried.current];
        self.ranges.set(carried.current, range);
        self.ranges.set(carried.result, range);
    }

    fn narrow(&mut self, carried: &Carried, update: Update, trips: Option<u64>) {
        let init = self.ranges[carried.init];
        let mut range = update.fresh.map_or(init, |fresh| fresh.union(init));
        let drift = update.change.zip(trips).map(|(change, trips)| change.sum_of(0, trips));
        if let Some(drift) = drift.filter(|&drift| drift != Range::FULL) {
            self.merges[carried.result] = Merge::Drifted(carried.init, drift);
            range = range.intersect(Elem::Add.range(&[init, drift]));
        }
        if let Some(((growth, first), trips)) =
            update.growth.zip(magnitude(init)).zip(trips.filter(|&it| it < 1 << 30))
        {
            let most = i64::from(first) + i64::from(growth) * trips as i64;
            range = range.intersect(Range::new(-most, most));
        }
        self.set(carried, range.intersect(self.ranges[carried.current]));
    }

    /// A bound on how often the body starts: from the loop's bounds, or from a value that moves every time.
    fn most_trips(&self, looped: &Loop, updates: &[Update]) -> Option<u64> {
        let counted = match looped.kind {
            LoopKind::Counted { start, end, .. } => Some(self.ranges.of_index(start, end)),
            LoopKind::Recurrence { axis, .. } => {
                looped.carried.first().map(|it| Range::new(1, self.graph.size(it.current)[axis].greatest()))
            }
            _ => None,
        };
        let counters = looped.carried.iter().zip(updates).filter_map(|(carried, update)| {
            let (range, change) = (self.ranges[carried.current], update.change?);
            exact(Elem::Add, range, change).filter(|_| !change.contains(Range::exactly(0))).and(Some(range))
        });
        let trips = counted.into_iter().chain(counters).map(|range| range.max.abs_diff(range.min)).min()?;
        (trips < i64::MAX as u64).then(|| trips + 1)
    }

    fn update(&mut self, carried: &Carried, next: Value) -> Update {
        let range = self.ranges[next];
        if self.phase != Some(SweepPhase::Narrow) || self.graph.kind(next) != Kind::Int {
            return Update { range, fresh: Some(range), change: None, growth: None };
        }
        self.steps_left = TRACE_STEPS;
        let fresh = self.fresh(next, carried.current, self.ranges.mark()).map(|fresh| fresh.intersect(range));
        self.steps_left = TRACE_STEPS;
        let change = self.change(next, carried.current);
        self.steps_left = TRACE_STEPS;
        Update { range, fresh, change, growth: self.growth(next, carried.current) }
    }

    fn step(&mut self) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        Some(())
    }

    /// The range of `value` in the cases where it is not just a copy of `current`.
    fn fresh(&mut self, value: Value, current: Value, mark: usize) -> Option<Range> {
        if value == current {
            return None;
        }
        match (self.step(), self.graph.term(value), self.merges[value]) {
            (Some(()), Term::Choice(condition, a, b), _) => {
                let [a, b] = [(a, true), (b, false)].map(|(arm, truth)| {
                    let before = self.ranges.mark();
                    self.ranges.assume(self.graph, condition, truth);
                    let range = self.fresh(arm, current, mark);
                    self.ranges.restore(before);
                    range
                });
                either(a, b)
            }
            (Some(()), _, Merge::Either(a, b)) => {
                either(self.fresh(a, current, mark), self.fresh(b, current, mark))
            }
            _ => Some(self.ranges.refined(self.graph, value, mark)),
        }
    }

    /// The range of `value - current`, where `value` is `current` with something added.
    fn change(&mut self, value: Value, current: Value) -> Option<Range> {
        if value <= current {
            return (value == current).then_some(Range::exactly(0));
        }
        self.step()?;
        match (self.graph.term(value), self.merges[value]) {
            (Term::Binary(Elem::Add, a, b), _) => match self.change(a, current) {
                Some(change) => exact(Elem::Add, change, self.ranges[b]),
                None => exact(Elem::Add, self.change(b, current)?, self.ranges[a]),
            },
            (Term::Binary(Elem::Sub, a, b), _) => exact(Elem::Sub, self.change(a, current)?, self.ranges[b]),
            (Term::Binary(elem @ (Elem::Min | Elem::Max), a, limit), _) => {
                let change = self.change(a, current)?;
                exact(Elem::Add, self.ranges[current], change)?;
                Some(elem.range(&[change, exact(Elem::Sub, self.ranges[limit], self.ranges[current])?]))
            }
            (Term::Choice(_, a, b), _) | (_, Merge::Either(a, b)) => {
                Some(self.change(a, current)?.union(self.change(b, current)?))
            }
            (_, Merge::Drifted(init, drift)) => exact(Elem::Add, self.change(init, current)?, drift),
            _ => None,
        }
    }

    /// A bound on `abs(value) - abs(current)`. It serves counters that are sometimes reset, which have no `change`.
    fn growth(&mut self, value: Value, current: Value) -> Option<u32> {
        if value <= current || self.step().is_none() {
            return if value == current { Some(0) } else { magnitude(self.ranges[value]) };
        }
        let beside = |this: &mut Self, a: Value, b: Value, most: u32| {
            let own = magnitude(this.ranges[b]).filter(|&own| own <= most)?;
            Some((this.growth(a, current)?, own))
        };
        let term = self.graph.term(value);
        let mut either_way = |a, b, most| beside(self, a, b, most).or_else(|| beside(self, b, a, most));
        let traced = match term {
            Term::Binary(Elem::Add | Elem::Sub, a, b) => {
                either_way(a, b, u32::MAX).and_then(|(a, b)| a.checked_add(b))
            }
            Term::Binary(Elem::Mul, a, b) => either_way(a, b, 1).map(|(growth, _)| growth),
            Term::Binary(Elem::Min | Elem::Max, a, b) | Term::Choice(_, a, b) => {
                self.growth(a, current).zip(self.growth(b, current)).map(|(a, b)| a.max(b))
            }
            _ => None,
        };
        traced.or(magnitude(self.ranges[value]))
    }
}

fn magnitude(range: Range) -> Option<u32> {
    range.min.unsigned_abs().max(range.max.unsigned_abs()).try_into().ok()
}

/// Moves each bound of `now` that `next` passes out to the next usual limit.
fn widen(now: Range, next: Range) -> Range {
    let min = LOWER_THRESHOLDS.into_iter().find(|&limit| limit <= next.min).unwrap_or(i64::MIN);
    let max = UPPER_THRESHOLDS.into_iter().find(|&limit| limit >= next.max).unwrap_or(i64::MAX);
    Range::new(if next.min < now.min { min } else { now.min }, if next.max > now.max { max } else { now.max })
}
