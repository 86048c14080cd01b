//! How much the search may do. Work is counted, never timed, so every computer finds the same listing.

/// The work at an effort of 1, in units of one pair of small weights compared.
const WORK: f64 = 2e9;
/// The widest beam at an effort of 1. Small filters gain nothing from more, so they end early.
const WIDTH: f64 = 4096.0;
/// The widest beam at any effort, and the most that its width times its depth can be. They bound the memory.
const MOST_WIDTH: usize = 1 << 17;
const MOST_STATES: usize = 1 << 23;

pub struct Budget<'a> {
    effort: f64,
    progress: &'a mut dyn FnMut(f64),
    spent: u64,
    /// The value of `spent` at which the search at hand ends.
    end: u64,
}

impl Budget<'_> {
    /// `effort` is a multiple of the default work. `progress` is told, now and then, what fraction is done.
    pub fn new(effort: f64, progress: &mut dyn FnMut(f64)) -> Budget<'_> {
        Budget { effort, progress, spent: 0, end: (effort * WORK) as u64 }
    }

    /// Lets `search` spend one of this many equal parts of what is left.
    pub(crate) fn with_share<T>(&mut self, parts: u64, search: impl FnOnce(&mut Self) -> T) -> T {
        let end = self.end;
        self.end = self.spent + self.left() / parts;
        let result = search(self);
        self.end = end;
        result
    }

    pub(crate) fn left(&self) -> u64 {
        self.end.saturating_sub(self.spent)
    }

    pub(crate) fn widest(&self, depth: usize) -> usize {
        ((self.effort * WIDTH) as usize).min(MOST_WIDTH).min(MOST_STATES / depth.max(1))
    }

    pub(crate) fn spend(&mut self, work: u64) {
        self.spent += work;
        (self.progress)((self.spent as f64 / (self.effort * WORK)).min(1.0));
    }
}
