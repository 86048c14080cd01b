//! Threads: those that share out the seeds, and the pools on which one trial runs.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The sizes of pool that a trial may ask for.
pub const THREADS: [usize; 4] = [1, 2, 3, 7];
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` with so many threads, which must be one of [`THREADS`].
pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    thread_local! {
        // A set for each caller, or trials would queue for the pool of one thread.
        static POOLS: [OnceCell<ThreadPool>; THREADS.len()] = Default::default();
    }
    let index = THREADS.iter().position(|&size| size == threads).expect("there is a pool of this size");
    let start = || ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can start");
    POOLS.with(|pools| pools[index].get_or_init(start).install(work))
}

/// Hands each seed to `trial` on one of `jobs` threads, until it returns false. They are not `rayon`'s threads,
/// which would take up further seeds while they wait for a trial's pool.
pub fn for_each_seed(seeds: Range<u64>, jobs: usize, trial: impl Fn(u64) -> bool + Sync) {
    let left = Mutex::new(seeds);
    let next = || left.lock().expect("no thread panics while it takes a seed").next();
    thread::scope(|scope| {
        for _ in 0..jobs {
            let job = || while next().is_some_and(&trial) {};
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, job)
                .expect("threads can start");
        }
    });
}
