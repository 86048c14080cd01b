//! Where the cycles of a run go: by word, by source line, and over time.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use machine::simulation::{Event, Issued, Observer, State, Stopwatch};

use super::activity::{Activity, Recorder};
use super::timeline::{Subject, Timeline};
use super::{Inspector, Place};
use crate::{Arguments, Error};

/// Further kernels have no track in the timeline.
const MOST_KERNEL_TRACKS: usize = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// Of issuing, stalling and branching.
    pub cycles: u64,
    pub stall_cycles: u64,
}

pub struct Profile {
    /// For each word, how often it issued and what that cost in all.
    pub words: Vec<(u64, Cost)>,
    /// In the order of the source. The operations of a word share its cost equally.
    pub lines: Vec<(Place, Cost)>,
    /// The cycles in which a DSP's units were loosely coupled. Both ran, so costs count them twice.
    pub loose_cycles: u64,
    /// The cycles in which one unit waited for the other. They are no word's cost.
    pub idle_cycles: u64,
    pub timeline: Timeline,
    pub activity: Option<Activity>,
}

impl Inspector<'_> {
    /// Runs once. `with_activity` also records what each PE of a mesh does, which takes several times as long.
    pub fn profile(&self, arguments: &Arguments, with_activity: bool) -> Result<Profile, Error> {
        let mut profiler = Profiler::new(self, with_activity);
        let statistics = self.observe(arguments, &mut profiler)?.statistics;
        let Profiler { words, loose_cycles, idle_cycles, mut timeline, recorder, .. } = profiler;
        timeline.end_at(statistics.map_or(0, |counted| counted.cycles));
        let activity = recorder.map(Recorder::into_activity);
        Ok(Profile { lines: self.lines(&words), words, loose_cycles, idle_cycles, timeline, activity })
    }

    fn lines(&self, costs: &[(u64, Cost)]) -> Vec<(Place, Cost)> {
        let places = |word: usize| self.words[word].iter().filter_map(|operation| operation.place.as_ref());
        // A `nop` counts for the lines of the word before it, or else for the first line of all.
        let mut owners: Vec<&Place> = (0..costs.len()).flat_map(places).take(1).collect();
        let mut shares = BTreeMap::<&Place, [f64; 2]>::new();
        for (word, (_, cost)) in costs.iter().enumerate() {
            if places(word).next().is_some() {
                owners = places(word).collect();
            }
            for &owner in &owners {
                let [busy, stalled] = shares.entry(owner).or_default();
                *busy += (cost.cycles - cost.stall_cycles) as f64 / owners.len() as f64;
                *stalled += cost.stall_cycles as f64 / owners.len() as f64;
            }
        }
        // Rounding the running sums keeps the totals exact.
        let mut sums = [0.0_f64; 2];
        let line = |(place, share): (&Place, [f64; 2])| {
            let [busy, stall_cycles] = [0, 1].map(|part| {
                let before = sums[part].round();
                sums[part] += share[part];
                (sums[part].round() - before) as u64
            });
            (place.clone(), Cost { cycles: busy + stall_cycles, stall_cycles })
        };
        shares.into_iter().map(line).collect()
    }
}

struct Profiler<'a> {
    words: Vec<(u64, Cost)>,
    /// A word whose branch or switch has a cost, which counts only if another word follows.
    pending: Option<(usize, u64)>,
    loose_cycles: u64,
    idle_cycles: u64,
    timeline: Timeline,
    /// For each word, the tracks of the units that it has work for.
    units: Vec<Vec<usize>>,
    kernels: Stopwatch<'a>,
    recorder: Option<Recorder>,
}

impl<'a> Profiler<'a> {
    fn new(inspector: &'a Inspector, with_activity: bool) -> Profiler<'a> {
        let (mesh, words) = (inspector.mesh(), &inspector.words);
        let is_dsp = mesh.is_none() && !inspector.is_gpu();
        let units = match mesh {
            Some(_) => array_sim::SlotCounts::NAMES.to_vec(),
            None if is_dsp => vec!["Scalar unit", "Vector unit"],
            None => [&["controller"][..], &gpu_sim::SLOTS].concat(),
        };
        let unit_of = |slot: &str| match is_dsp {
            true => usize::from(slot.starts_with("vector")),
            false => units.iter().position(|&unit| unit == slot).unwrap_or(0),
        };
        let kernels = &inspector.listing.kernels;
        let subjects = units.iter().copied().map(Subject::Unit);
        let subjects = subjects.chain([Subject::Dma, Subject::Coupling].into_iter().filter(|_| is_dsp));
        let subjects =
            subjects.chain((0..kernels.declared.len().min(MOST_KERNEL_TRACKS)).map(Subject::Kernel));
        Profiler {
            words: vec![Default::default(); words.len()],
            pending: None,
            loose_cycles: 0,
            idle_cycles: 0,
            timeline: Timeline::new(subjects),
            units: words
                .iter()
                .map(|word| word.iter().map(|operation| unit_of(operation.slot)).collect())
                .collect(),
            kernels: Stopwatch::new(kernels, words.len()),
            recorder: mesh.filter(|_| with_activity).map(Recorder::new),
        }
    }

    /// `idle` of the cycles are spent waiting for the other unit.
    fn stall(&mut self, word: usize, cycles: Range<u64>, idle: u64) {
        if !cycles.is_empty() {
            let (own, (_, cost)) = (cycles.end - cycles.start - idle, &mut self.words[word]);
            cost.cycles += own;
            cost.stall_cycles += own;
            self.idle_cycles += idle;
            self.units[word].iter().for_each(|&unit| self.timeline.wait(unit, cycles.clone()));
        }
    }
}

impl Observer for Profiler<'_> {
    fn wants_activity(&self) -> bool {
        self.recorder.is_some()
    }

    fn before(&mut self, word: usize, state: &mut dyn State) {
        if let Some((word, cycles)) = self.pending.take() {
            self.words[word].1.cycles += cycles;
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.before(word, state));
    }

    fn after(&mut self, issued: &Issued, _: &mut dyn State) -> ControlFlow<()> {
        let &Issued { word, earliest, cycle, idle, end, penalty } = issued;
        self.words[word].0 += 1;
        self.words[word].1.cycles += 1;
        self.pending = Some((word, penalty));
        self.stall(word, earliest..cycle, idle);
        self.units[word].iter().for_each(|&unit| self.timeline.work(unit, cycle..cycle + 1));
        self.stall(word, cycle + 1..end, 0);
        self.timeline.note_word(word, earliest..end);
        for &kernel in self.kernels.served_by(word).iter().take_while(|&&kernel| kernel < MOST_KERNEL_TRACKS)
        {
            self.timeline.work(self.timeline.track_of(Subject::Kernel(0)) + kernel, earliest..end + penalty);
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.now = end);
        ControlFlow::Continue(())
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Transfer { start, moving } => {
                let track = self.timeline.track_of(Subject::Dma);
                self.timeline.wait(track, start..moving.start);
                self.timeline.work(track, moving);
            }
            Event::Wait { word, cycles } if word < self.words.len() => self.stall(word, cycles, 0),
            Event::Idle { word, cycles } => self.stall(word, cycles.clone(), cycles.end - cycles.start),
            Event::Wait { .. } => {}
            Event::Loose { fork, join, switch, cycles } => {
                let track = self.timeline.track_of(Subject::Coupling);
                self.timeline.wait(track, cycles.start - switch..cycles.start);
                self.timeline.work(track, cycles.clone());
                self.timeline.wait(track, cycles.end..cycles.end + switch);
                self.timeline.forks += 1;
                self.loose_cycles += cycles.end - cycles.start;
                self.words[fork].1.cycles += switch;
                self.pending = Some((join, switch));
            }
        }
    }

    fn finish(&mut self, state: &mut dyn State) {
        self.recorder.iter_mut().for_each(|recorder| recorder.close_period(state));
    }
}
