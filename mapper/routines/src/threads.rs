//! Shares work between the calling thread and those of the current `rayon` pool.
//!
//! Waking a thread can take longer than a small image does. So the caller only *offers* work to the others and starts
//! at once, and it withdraws each offer that nobody has taken by the time that it is done.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};

use machine::ieee;

/// Less work than this is done before another thread could join in.
const SHARED_CYCLES: f64 = 30_000.0;
/// How often the caller looks for a helper's end before it sleeps. That lasts about as long as waking it would.
const SPINS: u32 = 4000;

/// How many threads so much work is worth.
pub fn count(cycles: f64) -> usize {
    if cycles < SHARED_CYCLES { 1 } else { rayon::current_num_threads() }
}

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

struct Offer {
    task: Mutex<Option<Task<'static>>>,
    is_done: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    caller: Thread,
}

/// Dropping them withdraws each offer, or else waits for its end.
struct Offers(Vec<Arc<Offer>>);

impl Offer {
    fn take(&self) -> Option<Task<'static>> {
        self.task.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn help(&self) {
        let Some(task) = self.take() else { return };
        *self.panic.lock().unwrap_or_else(PoisonError::into_inner) =
            catch_unwind(AssertUnwindSafe(|| ieee::strictly(task))).err();
        self.is_done.store(true, Ordering::Release);
        self.caller.unpark();
    }
}

impl Drop for Offers {
    fn drop(&mut self) {
        for offer in self.0.iter().filter(|offer| offer.take().is_none()) {
            for spins in (0..).take_while(|_| !offer.is_done.load(Ordering::Acquire)) {
                if spins < SPINS { std::hint::spin_loop() } else { thread::park() }
            }
        }
    }
}

/// Runs `work` for the first of `workers`, and at the same time for each other one that a thread is found for.
pub fn side_by_side<W: Send>(workers: &mut [W], work: impl Fn(&mut W) + Sync) {
    let [first, others @ ..] = workers else { return };
    let mut offers = Offers(Vec::new());
    for worker in others {
        let task: Task = Box::new(|| work(worker));
        // SAFETY: `offers` is dropped before what the task borrows, also in a panic. By then the task has been dropped
        // or has ended.
        let task = Mutex::new(Some(unsafe { std::mem::transmute::<Task, Task<'static>>(task) }));
        let (is_done, panic) = Default::default();
        let offer = Arc::new(Offer { task, is_done, panic, caller: thread::current() });
        offers.0.push(offer.clone());
        rayon::spawn(move || offer.help());
    }
    work(first);
    let made = offers.0.clone();
    drop(offers);
    let panic = made.iter().find_map(|it| it.panic.lock().unwrap_or_else(PoisonError::into_inner).take());
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

/// Runs `work` on each of `parts`, until one fails. A thread starts with a range of its own, whose memory its caches
/// may still hold, and then helps with those of the others.
pub fn for_each_part<W: Send, E: Send + Sync>(
    parts: usize,
    workers: &mut [W],
    work: impl Fn(&mut W, usize) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let threads = workers.len().min(parts);
    let start = |thread: usize| parts * thread / threads;
    let (next, failure) =
        (Vec::from_iter((0..threads).map(|it| AtomicUsize::new(start(it)))), OnceLock::new());
    side_by_side(&mut Vec::from_iter((0..threads).zip(workers)), |&mut (own, ref mut worker)| {
        let left = |owner: usize| {
            let next = &next[owner];
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(move |&it| it < start(owner + 1))
        };
        let failed = (own..threads).chain(0..own).flat_map(left).find_map(|part| work(worker, part).err());
        failed.into_iter().for_each(|error| _ = failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn pool() -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap()
    }

    #[test]
    fn each_part_is_done_once() {
        let pool = pool();
        for parts in 0..200 {
            let counts = Vec::from_iter((0..parts).map(|_| AtomicUsize::new(0)));
            let count =
                |_: &mut (), part: usize| Ok::<_, ()>(_ = counts[part].fetch_add(1, Ordering::Relaxed));
            pool.install(|| for_each_part(parts, &mut [(); 3], count)).unwrap();
            assert!(counts.into_iter().all(|count| count.into_inner() == 1));
        }
    }

    #[test]
    #[should_panic(expected = "in a helper")]
    fn a_helpers_panic_reaches_the_caller() {
        let both = Barrier::new(2);
        pool().install(|| {
            side_by_side(&mut [false, true], |&mut is_helper| {
                both.wait();
                assert!(!is_helper, "in a helper");
            });
        });
    }
}
