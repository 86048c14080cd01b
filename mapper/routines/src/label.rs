//! Connected regions, by union-find over the runs of a bit plane.
//!
//! Each strip finds its own regions, and those that meet at a seam are then joined. Runs are never listed: a run's
//! number is the count of the starts before it. A set's root is its lowest member, so regions come out numbered in
//! the reading order of their first pixels.

use crate::bits::{BitRows, from_left, run_starts};
use crate::element::store;
use crate::strips::{Worker, share};
use crate::vectors::PAINT_SLACK;
use crate::writer::PIECE_BYTES;
use crate::{PlaneMut, RoutineSource, Routines, Scratch, Stopped};

/// The regions of one strip.
#[derive(Default)]
pub(crate) struct Regions {
    of_runs: Vec<u32>,
    /// The number of the first run in the strip's last row.
    last_row: u32,
    count: u32,
    /// How many the strips above have.
    above: u32,
}

impl Routines<'_> {
    /// The operand is bytes that are true unless 0. Gives the number of regions.
    pub fn label(&mut self, source: RoutineSource, diagonal: bool, out: PlaneMut) -> Result<u32, Stopped> {
        let (strips, writer) = (self.prepare(source), self.writer(&out));
        let Self { width, height, vectors, must_stop, .. } = *self;
        let layout = BitRows::new(width);
        let Scratch { workers, bit_planes: [mask, labels], regions } = self.scratch;
        mask.resize(height * layout.stride, 0);
        regions.resize_with(strips.iter().len(), Regions::default);
        let strip_words = strips.rows * layout.stride;

        let parts = strips.iter().zip(mask.chunks_mut(strip_words).zip(regions.iter_mut()));
        share(workers, must_stop, parts, |worker, (rows, (mask, regions))| {
            layout.pack(vectors, &worker.reader.read(source, width, rows)[0], mask);
            vectors.run(
                #[inline(always)]
                || regions.find(mask, layout.stride, diagonal),
            );
        })?;

        let mut total = 0;
        for strip in regions.iter_mut() {
            strip.above = total;
            total += strip.count;
        }
        labels.resize(labels.len().max(total.div_ceil(2) as usize), 0);
        let labels: &mut [u32] = &mut bytemuck::cast_slice_mut(labels)[..total as usize];
        labels.iter_mut().zip(0..).for_each(|(parent, region)| *parent = region);
        for (seam, [upper, lower]) in (strip_words..).step_by(strip_words).zip(regions.array_windows()) {
            let rows = [seam - layout.stride, seam].map(|start| &mask[start..][..layout.stride]);
            vectors.run(
                #[inline(always)]
                || {
                    for_each_contact(rows, [upper.last_row, 0], diagonal, |a, b| {
                        join(labels, upper.region_of(a), lower.region_of(b));
                    });
                },
            );
        }
        let count = number_sets(labels);

        let parts = strips.of(out).zip(mask.chunks(strip_words).zip(regions.iter()));
        share(workers, must_stop, parts, |Worker { words, .. }, ((rows, out), (mask, regions))| {
            let of_runs = regions.label_runs(labels, words);
            let (storage, mut started) = (out.storage, 0);
            let mut painted = [0; PIECE_BYTES];
            writer.write(out, 0..rows.len(), |y, piece, bytes| {
                let words = &mask[layout.index(piece.start, y) - 1..];
                if storage.bytes() == 4 {
                    started += vectors.paint(words, &of_runs[started..], bytemuck::cast_slice_mut(bytes));
                } else {
                    started += vectors.paint(words, &of_runs[started..], &mut painted[..piece.len()]);
                    store(&painted, storage, bytes);
                }
            });
        })?;
        Ok(count)
    }
}

impl Regions {
    #[inline(always)]
    fn find(&mut self, mask: &[u64], stride: usize, diagonal: bool) {
        let parents = &mut self.of_runs;
        parents.clear();
        let mut above = None;
        for row in mask.chunks_exact(stride) {
            let first = parents.len() as u32;
            let mut runs = 0;
            for &[before, word] in row.array_windows() {
                runs += run_starts(before, word).count_ones();
            }
            parents.extend(first..first + runs);
            if let Some(above) = above.replace(row) {
                for_each_contact([above, row], [self.last_row, first], diagonal, |a, b| join(parents, a, b));
            }
            self.last_row = first;
        }
        self.count = number_sets(parents);
    }

    /// A run's region, among those of all strips.
    #[inline(always)]
    fn region_of(&self, run: u32) -> u32 {
        self.above + self.of_runs[run as usize]
    }

    /// The label of each run, as `paint` wants them. `numbers` is for the regions of all strips, and counts from 0.
    fn label_runs<'a>(&self, numbers: &[u32], memory: &'a mut Vec<u64>) -> &'a [i32] {
        memory.resize((1 + self.of_runs.len() + PAINT_SLACK).div_ceil(2), 0);
        let labels: &mut [i32] = bytemuck::cast_slice_mut(memory);
        let numbers = &numbers[self.above as usize..];
        for (label, &region) in labels[1..].iter_mut().zip(&self.of_runs) {
            *label = numbers[region as usize] as i32 + 1;
        }
        labels
    }
}

/// Visits each pair of runs that touch, one from either row, whose runs are numbered from `firsts`.
#[inline(always)]
fn for_each_contact(rows: [&[u64]; 2], firsts: [u32; 2], diagonal: bool, mut visit: impl FnMut(u32, u32)) {
    let diagonals = if diagonal { u64::MAX } else { 0 };
    let [mut next_upper, mut next_lower] = firsts;
    for (&[before_upper, upper], &[before_lower, lower]) in
        rows[0].array_windows().zip(rows[1].array_windows())
    {
        let (upper_starts, lower_starts) = (run_starts(before_upper, upper), run_starts(before_lower, lower));
        // Two runs touch if the one that starts later does so beside the other.
        let mut contacts = upper_starts & (lower | from_left(before_lower, lower) & diagonals)
            | lower_starts & (upper | from_left(before_upper, upper) & diagonals);
        while contacts != 0 {
            let so_far = contacts ^ (contacts - 1);
            visit(
                next_upper + (upper_starts & so_far).count_ones() - 1,
                next_lower + (lower_starts & so_far).count_ones() - 1,
            );
            contacts &= contacts - 1;
        }
        next_upper += upper_starts.count_ones();
        next_lower += lower_starts.count_ones();
    }
}

/// Rem's union with splicing: the member with the higher parent climbs, and is hung under the other's on the way.
#[inline(always)]
fn join(parents: &mut [u32], mut low: u32, mut high: u32) {
    loop {
        let (mut low_parent, mut high_parent) = (parents[low as usize], parents[high as usize]);
        if low_parent == high_parent {
            return;
        }
        if low_parent > high_parent {
            (low, high, low_parent, high_parent) = (high, low, high_parent, low_parent);
        }
        parents[high as usize] = low_parent;
        if high == high_parent {
            return;
        }
        high = high_parent;
    }
}

/// Replaces each member's parent by the number of its set, in the order of the roots, and counts the sets.
fn number_sets(parents: &mut [u32]) -> u32 {
    let mut count = 0;
    for member in 0..parents.len() {
        let parent = parents[member] as usize;
        // A root reads this back, which saves a branch that noise would make unpredictable.
        parents[member] = count;
        parents[member] = parents[parent];
        count += u32::from(parent == member);
    }
    count
}
