//! Cuts an image into strips, and shares them among the threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::processor::CACHE_LINE;
use crate::threads;
use crate::{Plane, PlaneMut, RoutineSource, Routines, Stopped};

/// A strip's operands take about this much, so that they stay in the second-level cache.
const STRIP_BYTES: usize = 256 << 10;
/// A producer computes the rows around a strip again, which thinner strips would not repay.
const LEAST_ROWS: usize = 16;
/// Enough that a thread which starts late does not hold the others up.
const STRIPS_PER_THREAD: usize = 4;

/// About what the quickest routines take.
const PIXEL_CYCLES: f64 = 0.25;

/// How many of `elements` come before the first that starts a cache line.
pub(crate) fn to_cache_line<T>(elements: &[T]) -> usize {
    (elements.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>()).min(elements.len())
}

/// What one thread keeps from strip to strip.
#[derive(Default)]
pub(crate) struct Worker {
    pub reader: StripReader,
    /// For the routine's own use. It is empty when the routine starts.
    pub words: Vec<u64>,
    /// Where a scatter sends each pixel of the strip.
    pub places: Vec<u32>,
}

/// Holds the operands that are produced for a strip.
#[derive(Default)]
pub(crate) struct StripReader(Vec<u8>);

impl StripReader {
    /// The operands, as planes that start at the first of `rows`.
    pub fn read<'a>(
        &'a mut self,
        source: RoutineSource<'a>,
        width: usize,
        rows: Range<usize>,
    ) -> Vec<Plane<'a>> {
        let (storages, fill) = match source {
            RoutineSource::Producer { storages, fill } => (storages, fill),
            RoutineSource::Planes(planes) => {
                let below =
                    |plane: &Plane<'a>| Plane { bytes: &plane.bytes[rows.start * plane.stride..], ..*plane };
                return planes.iter().map(below).collect();
            }
        };
        let strides =
            storages.iter().map(|storage| (width * storage.bytes() as usize).next_multiple_of(CACHE_LINE));
        let length = strides.clone().sum::<usize>() * rows.len() + CACHE_LINE;
        self.0.resize(self.0.len().max(length), 0);
        let start = to_cache_line(&self.0);
        let mut free = &mut self.0[start..];
        let mut planes = Vec::with_capacity(storages.len());
        for (stride, &storage) in strides.zip(storages) {
            let (bytes, rest) = free.split_at_mut(stride * rows.len());
            planes.push(PlaneMut { bytes, stride, storage });
            free = rest;
        }
        fill(rows, &mut planes);
        planes
            .into_iter()
            .map(|PlaneMut { bytes, stride, storage }| Plane { bytes, stride, storage })
            .collect()
    }
}

/// How an image is cut.
#[derive(Clone, Copy)]
pub(crate) struct Strips {
    /// Of every strip but the last.
    pub rows: usize,
    height: usize,
}

impl Strips {
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
        (0..self.height).step_by(self.rows).map(move |top| top..self.height.min(top + self.rows))
    }

    /// Each strip's rows, and its part of `plane`.
    pub fn of(self, plane: PlaneMut<'_>) -> impl DoubleEndedIterator<Item = (Range<usize>, PlaneMut<'_>)> {
        self.iter().zip(plane.strips(self.rows, self.height))
    }
}

impl Routines<'_> {
    /// Cuts the image for `source`, and readies a worker for each thread that will have a strip.
    pub(crate) fn prepare(&mut self, source: RoutineSource) -> Strips {
        // The tests share even their smallest images.
        let threads = if cfg!(test) {
            rayon::current_num_threads()
        } else {
            threads::count((self.width * self.height) as f64 * PIXEL_CYCLES)
        };
        let pixel_bytes: u32 = source.storages().iter().map(|storage| storage.bytes()).sum();
        let cached = STRIP_BYTES / (self.width * pixel_bytes as usize);
        let rows = cached.min(self.height.div_ceil(threads * STRIPS_PER_THREAD)).max(LEAST_ROWS);
        self.scratch.workers.resize_with(threads.min(self.height.div_ceil(rows)), Worker::default);
        self.scratch.workers.iter_mut().for_each(|worker| worker.words.clear());
        Strips { rows, height: self.height }
    }
}

/// Works through strips in any order. Each thread starts with those that it had in a pass.
pub(crate) fn for_each_strip(
    workers: &mut [Worker],
    must_stop: &(dyn Fn() -> bool + Sync),
    Strips { rows, height }: Strips,
    work: impl Fn(&mut Worker, Range<usize>) + Sync,
) -> Result<(), Stopped> {
    threads::for_each_part(height.div_ceil(rows), workers, |worker, strip| {
        (!must_stop()).then(|| work(worker, strip * rows..height.min((strip + 1) * rows))).ok_or(Stopped)
    })
}

/// Works through `items`. They are started in order and, once started, finished, so one may wait for an earlier one.
pub(crate) fn share<T>(
    workers: &mut [Worker],
    must_stop: &(dyn Fn() -> bool + Sync),
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut Worker, T) + Sync,
) -> Result<(), Stopped> {
    let items = Mutex::new(items.fuse());
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    threads::side_by_side(workers, |worker| {
        while !must_stop()
            && let Some(item) = next()
        {
            work(worker, item);
        }
    });
    next().map_or(Ok(()), |_| Err(Stopped))
}
