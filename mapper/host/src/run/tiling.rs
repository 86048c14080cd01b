//! The model of the caches, which prices a pass on tiles of a given shape.
//!
//! A smaller tile keeps its line buffers, and the images between the passes of a chain, in a nearer cache. It pays for
//! that by computing its halo again, and by starting its kernels more often.

use routines::processor::{LAST_CACHE_BYTES, second_cache_bytes};
use routines::threads;

use super::pass::Bound;
use super::region::Region;
use crate::lower::{Phase, SourceImage};
use crate::rows::RowSet;

/// With several tiles each, threads that start late or run slowly still finish together.
const TILES_FOR_A_THREAD: usize = 8;
const WIDTHS: [usize; 4] = [2048, 1024, 512, 256];
const HEIGHTS: [usize; 5] = [128, 64, 32, 16, 8];
/// Estimates, in cycles: of starting a pass on a tile, of a call of a kernel, and of each of its row pointers.
const START_CYCLES: f64 = 2500.0;
const CALL_CYCLES: f64 = 80.0;
const POINTER_CYCLES: f64 = 8.0;
/// What a byte costs that comes from the second-level cache, from the last, or from memory.
const BYTE_CYCLES: [f64; 3] = [0.01, 0.05, 0.2];
const SHUFFLED_BYTE_CYCLES: f64 = 0.06;
/// Each pixel of a row may gather from another row. Those lie a page or more apart, and so compete for few of a cache's sets.
const GATHERED_BYTES: usize = 2048;

/// What a byte costs, of so many that are in use together.
fn byte_cycles(footprint: usize) -> f64 {
    BYTE_CYCLES
        [usize::from(footprint > second_cache_bytes() * 5 / 8) + usize::from(footprint > LAST_CACHE_BYTES)]
}

impl Bound<'_> {
    pub fn threads(&self) -> usize {
        let pixel_bytes = self.pass.image_bytes() as f64 / Region::whole(self.pass.size).area() as f64;
        let cycles = self.pass.cycles_per_pixel().max(pixel_bytes * BYTE_CYCLES[1]);
        threads::count(cycles * Region::whole(self.pass.size).area() as f64)
    }

    /// Each tile recomputes the rows that it shares with its neighbours, so it should have many more of its own.
    pub fn least_rows(&self) -> usize {
        (24 * self.pass.lead().max(1)).max(2 * self.pass.unit())
    }

    /// The tile for a pass that needs no cache: whole rows, and as many as leave work for all threads.
    pub fn strip(&self, threads: usize) -> [usize; 2] {
        let [width, height] = self.pass.size;
        [width, strip_length(height, threads, [self.least_rows(), self.pass.unit()])]
    }

    /// The tiles that are worth pricing, the largest first. A pass alone gains nothing from low ones.
    pub fn shapes(&self, threads: usize, is_alone: bool) -> Vec<[usize; 2]> {
        let [width, rows] = self.strip(threads);
        if self.pass.has_loop() || self.pass.image_bytes() + self.footprint(width) <= second_cache_bytes() {
            return vec![[width, rows]];
        }
        let widths =
            WIDTHS.into_iter().filter(|&it| 3 * it <= 2 * width).map(|it| width.div_ceil(width.div_ceil(it)));
        let heights = HEIGHTS.into_iter().filter(|&it| it < rows && !is_alone);
        let heights = Vec::from_iter([rows].into_iter().chain(heights));
        [width]
            .into_iter()
            .chain(widths)
            .flat_map(|columns| heights.iter().map(move |&rows| self.fitted([columns, rows])))
            .collect()
    }

    /// The least tile that holds one of this shape. Only the last of a row may end inside a vector.
    pub fn fitted(&self, [columns, rows]: [usize; 2]) -> [usize; 2] {
        let (pass, [width, height]) = (self.pass, self.pass.size);
        let columns = if pass.movement.is_some() || pass.has_loop() {
            width
        } else {
            columns.next_multiple_of(pass.lanes().max(64))
        };
        [columns.min(width), rows.next_multiple_of(pass.unit()).min(height)]
    }

    /// The bytes that a tile of this width reads again from row to row.
    fn footprint(&self, columns: usize) -> usize {
        let of_phase = |phase: &Phase| {
            let rows = phase.operands().iter().map(|operand| match operand.rows {
                RowSet::Line(line) if operand.is_written => {
                    self.pass.lines[line].rows * operand.layout.pixel_bytes()
                }
                RowSet::Image(_) | RowSet::Cached(_) => {
                    operand.pointers(phase.rows()).len() * operand.layout.element_bytes()
                }
                RowSet::Whole(_) if self.pass.image_bytes() > second_cache_bytes() => {
                    GATHERED_BYTES / phase.operands().len()
                }
                _ => 0,
            });
            (rows.sum::<usize>() + phase.column_bytes())
                * (columns + 2 * phase.margin).min(self.pass.size[0] + 2 * phase.outside)
        };
        self.pass.phases.iter().map(of_phase).sum()
    }

    /// The cycles for one tile, besides moving its images.
    pub fn cycles(&self, region: &Region) -> f64 {
        let (pass, [width, height]) = (self.pass, self.pass.size);
        let (each_byte, mut cycles) = (byte_cycles(self.footprint(region.columns.len())), START_CYCLES);
        for phase in &pass.phases {
            let columns = (region.columns.len() + 2 * phase.margin).min(width + 2 * phase.outside);
            // The calls at the ends of the rows overlap the middle.
            let pixels =
                (columns + if phase.margin > 0 || columns < width { pass.lanes() } else { 0 }) as f64;
            let bytes = phase.operands().iter().map(|it| match it.rows {
                RowSet::Whole(_) => phase.rows() * routines::processor::CACHE_LINE / 2,
                _ if it.rows.is_walked() => it.pointers(phase.rows()).len() * it.layout.element_bytes(),
                _ => 0,
            });
            let moving = (bytes.sum::<usize>() + phase.column_bytes() / 2) as f64 * each_byte;
            let call = CALL_CYCLES + POINTER_CYCLES * phase.pointer_count() as f64;
            let calls = (region.rows.len() + 2 * phase.lead).min(height).div_ceil(phase.rows()) as f64;
            cycles += calls * (call + pixels * (phase.cycles_per_pixel() * phase.rows() as f64 + moving));
        }
        let shuffled = pass.caches.iter().map(|cache| cache.storage().bytes() as usize).sum::<usize>()
            + pass.movement.as_ref().map_or(0, |_| pass.targets[0].pixel_bytes());
        cycles
            + (shuffled * region.columns.len() * (region.rows.len() + 2 * pass.lead())) as f64
                * SHUFFLED_BYTE_CYCLES
    }

    /// What a region of a source in memory costs more, if it has only pieces of rows. No prefetch foresees the next piece.
    pub fn cutting_cycles(&self, source: usize, read: &Region) -> f64 {
        let SourceImage { size: [width, height], layout, .. } = self.pass.sources[source];
        let is_cut = read.columns.len() < width && width * height * layout.pixel_bytes() > LAST_CACHE_BYTES;
        if is_cut { (read.area() * layout.element_bytes()) as f64 * BYTE_CYCLES[2] } else { 0.0 }
    }

    /// The cycles for writing all its targets and reading them again, if that happens among so many bytes.
    pub fn storing_cycles(&self, footprint: usize) -> f64 {
        2.0 * self.pass.target_bytes() as f64 * byte_cycles(footprint)
    }
}

/// The length of the strips that a side is cut into: at least `least` if each thread can have one, and a multiple of `unit`.
pub fn strip_length(side: usize, threads: usize, [least, unit]: [usize; 2]) -> usize {
    let turns = if threads == 1 { 1 } else { (side / (threads * least)).clamp(1, TILES_FOR_A_THREAD) };
    side.div_ceil(threads * turns).next_multiple_of(unit).min(side)
}
