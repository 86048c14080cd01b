//! How busy each part of a machine is over time, in a bounded number of bins that widen as the run goes on.

use std::ops::Range;

const MOST_BINS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// It works in the cycles in which it issues, and waits while a word with work for it stalls.
    Unit(&'static str),
    /// It works while bytes move, and waits for the first of them.
    Dma,
    /// Work is loosely coupled mode, and waiting is a switch.
    Coupling,
    /// By its index in [`Statistics::kernels`](crate::Statistics::kernels).
    Kernel(usize),
}

pub struct Track {
    pub subject: Subject,
    /// For each bin, the cycles of work and those of waiting.
    pub bins: Vec<[u64; 2]>,
    /// How far it is counted, so that no cycle counts twice.
    until: u64,
}

pub struct Timeline {
    /// A power of two.
    pub bin_cycles: u64,
    pub tracks: Vec<Track>,
    /// For each bin, a word that ran in it.
    pub words: Vec<usize>,
    /// How often the units were loosely coupled.
    pub forks: u64,
}

impl Timeline {
    pub(super) fn new(subjects: impl Iterator<Item = Subject>) -> Timeline {
        let tracks = subjects.map(|subject| Track { subject, bins: vec![[0; 2]; MOST_BINS], until: 0 });
        Timeline { bin_cycles: 1, tracks: tracks.collect(), words: Vec::new(), forks: 0 }
    }

    pub(super) fn track_of(&self, subject: Subject) -> usize {
        self.tracks.iter().position(|track| track.subject == subject).expect("the machine has such a track")
    }

    pub(super) fn work(&mut self, track: usize, cycles: Range<u64>) {
        self.count(track, 0, cycles);
    }

    pub(super) fn wait(&mut self, track: usize, cycles: Range<u64>) {
        self.count(track, 1, cycles);
    }

    pub(super) fn note_word(&mut self, word: usize, cycles: Range<u64>) {
        self.reach(cycles.end);
        let bins = self.bin_of(cycles.end - 1) + 1;
        if bins > self.words.len() {
            self.words.resize(bins, word);
        }
    }

    pub(super) fn end_at(&mut self, cycles: u64) {
        let bins = cycles.div_ceil(self.bin_cycles) as usize;
        self.tracks.iter_mut().for_each(|track| track.bins.truncate(bins));
        self.words.resize(bins, self.words.last().copied().unwrap_or(0));
    }

    fn count(&mut self, track: usize, kind: usize, cycles: Range<u64>) {
        self.reach(cycles.end);
        let mut start = cycles.start.max(self.tracks[track].until);
        while start < cycles.end {
            let bin = self.bin_of(start);
            let end = cycles.end.min((bin as u64 + 1) * self.bin_cycles);
            self.tracks[track].bins[bin][kind] += end - start;
            (start, self.tracks[track].until) = (end, end);
        }
    }

    fn bin_of(&self, cycle: u64) -> usize {
        (cycle >> self.bin_cycles.trailing_zeros()) as usize
    }

    /// Merges pairs of bins until they cover so many cycles.
    fn reach(&mut self, cycles: u64) {
        while cycles > self.bin_cycles * MOST_BINS as u64 {
            self.bin_cycles *= 2;
            self.words = self.words.iter().copied().step_by(2).collect();
            for Track { bins, .. } in &mut self.tracks {
                *bins = bins.as_chunks().0.iter().map(|[a, b]| [a[0] + b[0], a[1] + b[1]]).collect();
                bins.resize(MOST_BINS, [0; 2]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_widen_and_count_each_cycle_once() {
        let mut timeline = Timeline::new([Subject::Dma].into_iter());
        timeline.wait(0, 0..100);
        timeline.work(0, 50..5000);
        timeline.work(0, 4000..5001);
        timeline.end_at(5001);
        let bins = &timeline.tracks[0].bins;
        assert_eq!((timeline.bin_cycles, bins.len()), (8, 626));
        assert_eq!((bins[11], bins[12], bins[13], bins[625]), ([0, 8], [4, 4], [8, 0], [1, 0]));
        assert_eq!(bins.iter().map(|[work, _]| work).sum::<u64>(), 4901);
    }
}
