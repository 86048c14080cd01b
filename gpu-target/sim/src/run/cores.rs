//! The cores' clocks in one draw. In each cycle, each core issues one word of a resident group that is ready.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::rc::Rc;

use machine::GpuMachine;
use machine::simulation::{Issued, Observer, Stop};

use super::bus::{Bus, Cache};
use super::draw::Draw;
use super::pixels::Shading;
use super::trace::{GROUPS, GroupView, NOWHERE, Trace};
use crate::code::Kind;
use crate::statistics::Statistics;

/// Shorter sleeps are kept in a wheel with a set of groups for each cycle, and longer ones in a heap.
const WHEEL: usize = 64;
/// So that the cores end at about the same time, a small draw is dealt out in this many runs for each.
const RUNS_FOR_A_CORE: usize = 4;

/// A group in a core.
struct Resident {
    trace: Rc<Trace>,
    group: usize,
    step: usize,
    /// When its last result arrives.
    end: u64,
}

struct Core {
    /// A seat with no group takes the next one when it wakes.
    seats: Vec<Option<Resident>>,
    /// A bit for each seat. The lowest that is ready goes first.
    ready: u64,
    wheel: [u64; WHEEL],
    later: BinaryHeap<Reverse<(u64, usize)>>,
    /// For each seat and operation, when the result arrives, and whether that waits for memory.
    scoreboard: Vec<(u64, bool)>,
    cache: Cache,
    /// The groups that it has been dealt, and those of them that have been traced but have no seat yet.
    dealt: Range<usize>,
    traced: (Rc<Trace>, Range<usize>),
    /// Until when some group waits for memory, and until when some group does anything.
    waits_for_memory: u64,
    end: u64,
}

pub struct Cores<'a, 'o> {
    draw: &'a Draw<'a>,
    shading: Shading<'a>,
    bus: Bus,
    undealt: Range<usize>,
    run_groups: usize,
    now: u64,
    observer: Option<&'a mut (dyn Observer + 'o)>,
    /// The cycle after the first core's last word.
    observed: u64,
    counted: &'a mut Statistics,
}

impl<'a, 'o> Cores<'a, 'o> {
    pub fn new(
        machine: &GpuMachine,
        draw: &'a Draw,
        shading: Shading<'a>,
        observer: Option<&'a mut (dyn Observer + 'o)>,
        counted: &'a mut Statistics,
    ) -> Self {
        let run_groups =
            draw.groups().div_ceil(RUNS_FOR_A_CORE * machine.cores as usize).min(draw.strip_groups());
        let (bus, undealt) = (Bus::new(machine), 0..draw.groups());
        Self { draw, shading, bus, undealt, run_groups, now: 0, observer, observed: 0, counted }
    }

    /// Gives the cycles from the one after the first core's last word to the end of the draw.
    pub fn run(mut self, machine: &GpuMachine, start: u64) -> Result<Range<u64>, Stop> {
        let (shader, seats) = (self.draw.shader, machine.groups_with(self.draw.shader.registers) as usize);
        let core = |_| Core {
            seats: (0..seats).map(|_| None).collect(),
            ready: u64::MAX >> (64 - seats),
            wheel: [0; WHEEL],
            later: BinaryHeap::new(),
            scoreboard: vec![(0, false); seats * shader.operations],
            cache: Cache::new(machine),
            dealt: 0..0,
            traced: Default::default(),
            waits_for_memory: 0,
            end: start,
        };
        let mut cores = Vec::from_iter((0..machine.cores).map(core));
        // Every core gets some work before any gets more.
        cores.iter_mut().for_each(|core| core.dealt = self.deal());
        (self.now, self.observed) = (start, start);
        let (mut stalls, mut end) = ([0; 3], start);
        loop {
            let mut idle = [0; 3];
            for (number, core) in cores.iter_mut().enumerate() {
                if !self.cycle(core, number == 0)? {
                    idle[if self.now >= core.end {
                        2
                    } else {
                        usize::from(self.now < core.waits_for_memory)
                    }] += 1;
                }
                end = end.max(core.end);
            }
            if self.now >= end {
                break;
            }
            (0..3).for_each(|cause| stalls[cause] += idle[cause]);
            self.now += 1;
        }
        let [operand, memory, draw] = stalls.map(|cycles: u64| cycles / u64::from(machine.cores));
        let counted = self.counted;
        counted.stalls.operand += operand;
        counted.stalls.memory += memory;
        counted.stalls.draw += draw;
        counted.traffic_bytes += self.bus.bytes;
        counted.cache_reads += cores.iter().map(|core| core.cache.reads).sum::<u64>();
        counted.cache_misses += cores.iter().map(|core| core.cache.misses).sum::<u64>();
        Ok(self.observed..end)
    }

    fn deal(&mut self) -> Range<usize> {
        take(&mut self.undealt, self.run_groups)
    }

    /// Whether a word issued.
    #[inline]
    fn cycle(&mut self, core: &mut Core, is_first: bool) -> Result<bool, Stop> {
        core.ready |= std::mem::take(&mut core.wheel[self.now as usize % WHEEL]);
        while let Some(&Reverse((_, seat))) = core.later.peek().filter(|first| first.0.0 <= self.now) {
            core.ready |= 1 << seat;
            core.later.pop();
        }
        while core.ready != 0 {
            let seat = core.ready.trailing_zeros() as usize;
            core.ready &= core.ready - 1;
            if core.seats[seat].is_none() {
                core.seats[seat] = self.next_group(core)?;
            }
            if core.seats[seat].is_some() {
                if is_first && self.observer.is_some() {
                    self.show(core.seats[seat].as_ref().expect("it is taken"))?;
                }
                self.issue(core, seat);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn next_group(&mut self, core: &mut Core) -> Result<Option<Resident>, Stop> {
        if core.traced.1.is_empty() {
            if core.dealt.is_empty() {
                core.dealt = self.deal();
            }
            let groups = take(&mut core.dealt, GROUPS);
            if groups.is_empty() || self.draw.shader.words.is_empty() {
                return Ok(None);
            }
            core.traced = (Rc::new(self.shading.run(groups.clone(), self.now)?), 0..groups.len());
        }
        Ok(core.traced.1.next().map(|group| Resident {
            trace: core.traced.0.clone(),
            group,
            step: 0,
            end: 0,
        }))
    }

    #[inline]
    fn issue(&mut self, core: &mut Core, seat: usize) {
        let (shader, now) = (self.draw.shader, self.now);
        let resident = core.seats[seat].as_mut().expect("it is taken");
        let scoreboard = &mut core.scoreboard[seat * shader.operations..][..shader.operations];
        let (trace, group) = (&*resident.trace, resident.group);
        let step = &trace.steps[resident.step];
        let (word, mut access) = (&shader.words[step.word as usize], step.first_access as usize);
        self.counted.issued.iter_mut().zip(word.slots).for_each(|(issued, more)| *issued += u64::from(more));
        for operation in &word.operations {
            let mut arrival = (now + u64::from(operation.latency), false);
            if let Kind::Read { .. } | Kind::Scatter(_) = operation.kind {
                let (bytes, addresses) =
                    (trace.accesses[access].bytes, trace.addresses_of(&trace.accesses[access], group));
                let addresses = addresses.iter().copied().filter(|&address| address != NOWHERE);
                access += 1;
                arrival.1 = true;
                arrival.0 = match operation.kind {
                    Kind::Scatter(_) => self.bus.transfer(now, addresses.count() as u64 * u64::from(bytes)),
                    _ => core.cache.read(addresses, bytes, now, &mut self.bus) + u64::from(operation.latency),
                };
            }
            scoreboard[operation.number] = arrival;
            resident.end = resident.end.max(arrival.0);
        }
        let (wakes, is_for_memory) = match trace.next_step(group, resident.step + 1) {
            Some(next) => {
                resident.step = next;
                let waits = &shader.words[trace.steps[next].word as usize].waits;
                waits.iter().fold((now + 1, false), |latest, &operation| latest.max(scoreboard[operation]))
            }
            // The seat is free when the results have arrived and the bus has taken them.
            None => {
                let written = match trace.written[group] {
                    0 => 0,
                    bytes => self.bus.transfer(now, bytes.into()),
                };
                let wakes = (resident.end.max(now + 1), false).max((written, true));
                core.seats[seat] = None;
                wakes
            }
        };
        core.end = core.end.max(wakes);
        if is_for_memory {
            core.waits_for_memory = core.waits_for_memory.max(wakes);
        }
        match wakes - now < WHEEL as u64 {
            true => core.wheel[wakes as usize % WHEEL] |= 1 << seat,
            false => core.later.push(Reverse((wakes, seat))),
        }
    }

    #[cold]
    fn show(&mut self, Resident { trace, group, step, .. }: &Resident) -> Result<(), Stop> {
        let Some(observer) = &mut self.observer else { return Ok(()) };
        let word = self.draw.shader.first_word + trace.steps[*step].word as usize;
        let view = |moment: usize| GroupView {
            snapshot: trace.snapshots.get(*step).map(|both| &both[moment]),
            group: *group,
        };
        let (earliest, cycle) = (std::mem::replace(&mut self.observed, self.now + 1), self.now);
        observer.before(word, &mut view(0));
        let issued = Issued { word, earliest, cycle, idle: 0, end: cycle + 1, penalty: 0 };
        match observer.after(&issued, &mut view(1)).is_break() {
            true => Err(Stop::Deadline { cycles: cycle }),
            false => Ok(()),
        }
    }
}

/// Up to `most` from the start of a range.
fn take(range: &mut Range<usize>, most: usize) -> Range<usize> {
    let start = range.start;
    range.start = range.end.min(start + most);
    start..range.start
}
