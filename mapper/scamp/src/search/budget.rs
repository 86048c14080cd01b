//! How much the search may do. Work is counted, never timed, so every computer finds the same listing.

use std::cell::Cell;
use std::rc::Rc;

/// The work at an effort of 1, in pairs of terms compared.
const WORK: f64 = 3e8;
/// The widest beam at an effort of 1. Small filters gain nothing from more, so they end early.
const WIDTH: f64 = 4096.0;
/// The widest beam at any effort, which bounds the memory.
const MOST_WIDTH: usize = 1 << 17;

#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The work, as a multiple of the default.
    pub factor: f64,
    /// Is told, now and then, what fraction of the work is done.
    pub progress: Option<fn(f64)>,
}

pub struct Budget {
    effort: Effort,
    /// By this budget and all its shares.
    spent: Rc<Cell<u64>>,
    /// The value of `spent` at which this one ends.
    end: u64,
}

impl Budget {
    pub fn new(effort: Effort) -> Budget {
        Budget { effort, spent: Rc::default(), end: (effort.factor * WORK) as u64 }
    }

    /// One of this many equal parts of what is left.
    pub fn share(&self, parts: u64) -> Budget {
        Budget { effort: self.effort, spent: self.spent.clone(), end: self.spent.get() + self.left() / parts }
    }

    pub fn left(&self) -> u64 {
        self.end.saturating_sub(self.spent.get())
    }

    pub fn widest(&self) -> usize {
        ((self.effort.factor * WIDTH) as usize).min(MOST_WIDTH)
    }

    pub fn spend(&mut self, work: u64) {
        self.spent.set(self.spent.get() + work);
        if let Some(report) = self.effort.progress {
            report((self.spent.get() as f64 / (self.effort.factor * WORK)).min(1.0));
        }
    }
}
