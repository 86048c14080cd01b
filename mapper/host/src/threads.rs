//! Shares work between the calling thread and those of the current `rayon` pool.

use machine::ieee;

/// A smaller image is done before another thread would be awake, unless its arithmetic takes so many cycles.
const SHARED_PIXELS: usize = 1 << 15;
const SHARED_CYCLES: f64 = 250_000.0;

/// How many threads an image is worth.
pub fn count([width, height]: [usize; 2], cycles_per_pixel: f64) -> usize {
    let pixels = width * height;
    let is_small = pixels < SHARED_PIXELS && pixels as f64 * cycles_per_pixel < SHARED_CYCLES;
    if is_small { 1 } else { rayon::current_num_threads() }
}

/// Runs `work` for each of `workers` at once. The calling thread takes the first, since it is awake.
pub fn side_by_side<W: Send>(workers: &mut [W], work: impl Fn(&mut W) + Sync) {
    match workers {
        [] => {}
        [only] => work(only),
        [first, others @ ..] => rayon::in_place_scope(|scope| {
            others.iter_mut().for_each(|worker| scope.spawn(|_| ieee::strictly(|| work(worker))));
            work(first);
        }),
    }
}
