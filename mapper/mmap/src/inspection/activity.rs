//! What each PE of a mesh does, in a bounded number of periods that lengthen as the run goes on.

use std::ops::Range;

use machine::simulation::State;

const MOST_PERIODS: usize = 128;
/// A larger array is mapped in square groups of PEs.
const MOST_CELLS_A_SIDE: usize = 128;

pub struct Activity {
    /// The columns and rows of PEs.
    pub mesh: [usize; 2],
    /// The PEs along each side of a cell of the map.
    pub group: usize,
    pub periods: Vec<Period>,
}

/// Counts of operations. The vectors have an item for each cell, in reading order, summed over its PEs.
#[derive(Clone)]
pub struct Period {
    pub cycles: Range<u64>,
    pub issued: Vec<u64>,
    /// Those that no predicate disabled.
    pub enabled: Vec<u64>,
    /// Those that left a new value in a register.
    pub changed: Vec<u64>,
}

impl Period {
    /// This period together with the one that follows it.
    pub fn and(mut self, next: &Period) -> Period {
        self.cycles.end = next.cycles.end;
        for (sums, more) in [
            (&mut self.issued, &next.issued),
            (&mut self.enabled, &next.enabled),
            (&mut self.changed, &next.changed),
        ] {
            sums.iter_mut().zip(more).for_each(|(sum, count)| *sum += count);
        }
        self
    }
}

pub(super) struct Recorder {
    activity: Activity,
    /// The least length of a period.
    cycles: u64,
    /// The cycle after the latest word.
    pub now: u64,
    latest_word: usize,
}

impl Recorder {
    pub fn new(mesh: [usize; 2]) -> Recorder {
        let group = mesh[0].max(mesh[1]).div_ceil(MOST_CELLS_A_SIDE);
        Recorder {
            activity: Activity { mesh, group, periods: Vec::new() },
            cycles: 1,
            now: 0,
            latest_word: 0,
        }
    }

    /// A period ends with an iteration of a loop if one ends in time, so that the map does not flicker.
    pub fn before(&mut self, word: usize, state: &mut dyn State) {
        let repeats = word <= std::mem::replace(&mut self.latest_word, word);
        if self.now - self.start() >= if repeats { self.cycles } else { 2 * self.cycles - 1 } {
            self.close_period(state);
        }
    }

    pub fn close_period(&mut self, state: &mut dyn State) {
        let (cycles, Some(counts)) = (self.start()..self.now, state.take_activity()) else { return };
        let Activity { mesh: [columns, rows], group, ref mut periods } = self.activity;
        if periods.len() == MOST_PERIODS {
            *periods =
                periods.as_chunks().0.iter().map(|[first, second]| first.clone().and(second)).collect();
            self.cycles *= 2;
        }
        let by_cell = |count: &dyn Fn(usize) -> u64| {
            let mut sums = vec![0; columns.div_ceil(group) * rows.div_ceil(group)];
            for row in 0..rows {
                let cells = sums[row / group * columns.div_ceil(group)..].iter_mut();
                for (sum, left) in cells.zip((0..columns).step_by(group)) {
                    *sum += (left..columns.min(left + group))
                        .map(|column| count(row * columns + column))
                        .sum::<u64>();
                }
            }
            sums
        };
        periods.push(Period {
            cycles,
            issued: by_cell(&|_| counts.operations),
            enabled: by_cell(&|element| counts.enabled[element].into()),
            changed: by_cell(&|element| counts.changed[element].into()),
        });
    }

    pub fn into_activity(self) -> Activity {
        self.activity
    }

    fn start(&self) -> u64 {
        self.activity.periods.last().map_or(0, |period| period.cycles.end)
    }
}
