//! Chooses how many copies of the bins a scatter keeps.
//!
//! Lanes that share a copy must first combine their values for equal bins, by comparing the vector with rotations of
//! itself. So more copies make a pixel cheaper, but take more memory, and longer to clear and to merge.

use std::fmt;

use ir::{Combine, Range, Storage};
use kernel::Work;
use kernel::graph::KernelBuilder;

use super::Scatter;
use crate::dsp::Dsp;

/// The most sets of tables: enough to hide a load's latency.
const MOST_SETS: i64 = 8;
/// The share of the free vector memory that the tables may take. It is an estimate of what leaves room for tiles.
const MEMORY_SHARE: f64 = 0.7;
/// The tiles get at least about this many rows of 32-bit pixels, in bands up to this wide.
const TILE_ROWS: u64 = 12;
const TILE_COLUMNS: i32 = 1024;
/// An estimate of the cycles that a gather takes if its lanes ask for any banks.
const RANDOM_BANK_CYCLES: f64 = 3.0;

#[derive(Clone, Copy)]
pub(super) struct TableLayout {
    /// The bins of one pass. One more takes the pixels that are left out.
    pub bins: i64,
    pub passes: i64,
    /// Lane `i` counts in table `i % tables`. The tables' entries are interleaved, so each has banks of its own.
    pub tables: i64,
    /// Vectors use the sets in turn, because a count must be stored before it can be loaded again.
    pub sets: i64,
    pub lanes: i64,
    pub storage: Storage,
    /// Whether there is one table, whose entries can go out as they are.
    pub is_final: bool,
    pub cycles_per_vector: f64,
}

impl TableLayout {
    /// `range` is that of a bin at any time.
    pub fn fastest(builder: &KernelBuilder, dsp: Dsp, scatter: Scatter, range: Range) -> Self {
        let storage = match range.storage().bytes() {
            5.. => Storage::I64,
            _ if range.min < 0 => Storage::I32,
            _ => Storage::U32,
        };
        let (costs, lanes) = (builder.costs, i64::from(builder.costs.word_lanes()));
        let free = costs.memory.saturating_sub(builder.resident_bytes);
        let tiles = TILE_ROWS * 4 * (dsp.size.x.min(TILE_COLUMNS) as u64 + 3 * u64::from(costs.lanes()));
        let room = (MEMORY_SHARE * free as f64).min(free.saturating_sub(tiles).max(free / 4) as f64);
        let columns = (dsp.size.x as u64).div_ceil(lanes as u64) as i64;
        let vectors = (columns * i64::from(dsp.size.y)) as f64;
        let [bytes, total_bytes] =
            [storage, builder.views[scatter.target].storage].map(|it| f64::from(it.bytes()));
        let (words, rotation) = (bytes / 4.0, rotation_work(builder, scatter));

        let candidate = |(tables, sets): (i64, i64)| {
            let copies = (tables * sets) as f64;
            let is_final = copies == 1.0 && bytes == total_bytes;
            let entries = room / (copies * bytes + if is_final { 0.0 } else { total_bytes }) - 1.0;
            let most = (entries as u64 / lanes as u64).max((copies == 1.0).into()) * lanes as u64;
            let passes = (most > 0).then(|| scatter.bins.div_ceil(most))?;
            let bins = scatter.bins.div_ceil(passes).next_multiple_of(lanes as u64) as i64;

            let accesses = 2.0 * words * ((lanes / tables) as f64).min(RANDOM_BANK_CYCLES);
            let work = rotation * (lanes / tables - 1) as f64 + Work::memory(accesses * costs.slots.memory);
            // Half of a loop's overhead is about the time from a load to the next one that depends on it.
            let recurrence = (costs.loop_overhead / 2.0 + accesses) / sets as f64;
            let cycles_per_vector = costs.interval(work).max(recurrence);
            let upkeep = 1.5 * copies * words + f64::from(tables > 1) * costs.loop_overhead;
            let pass = vectors * cycles_per_vector + (bins / lanes) as f64 * upkeep + 4.0 * dsp.dma.latency;
            let layout = Self {
                bins,
                passes: passes as i64,
                tables,
                sets,
                lanes,
                storage,
                is_final,
                cycles_per_vector,
            };
            Some((passes as f64 * pass, layout))
        };
        let tables = (0..=lanes.ilog2()).map(|bits| 1 << bits);
        let choices = tables.flat_map(|tables| (1..=MOST_SETS.min(columns)).map(move |sets| (tables, sets)));
        choices.filter_map(candidate).min_by(|a, b| a.0.total_cmp(&b.0)).expect("one table is a choice").1
    }
}

/// The work of comparing a vector with one rotation of itself, and combining the values of equal bins.
fn rotation_work(builder: &KernelBuilder, Scatter { combine, value, .. }: Scatter) -> Work {
    let words = builder.costs.words(builder.graph[value].kind, builder.graph[value].range);
    let rotated = 1.0 + if builder.as_uniform(value).is_some() { 0.0 } else { words };
    let combined = if combine == Combine::Sum { builder.costs.sums(words) } else { Work::arithmetic(words) };
    Work::memory(rotated) + Work::arithmetic(1.0) + combined
}

impl fmt::Display for TableLayout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { sets, passes, .. } = self;
        match self.lanes / self.tables {
            1 => write!(f, "{sets} sets of tables, with one for each lane, in {passes} passes"),
            lanes => write!(f, "{sets} sets of tables, with one for every {lanes} lanes, in {passes} passes"),
        }
    }
}
