//! Works without the GIL, and stays open to Ctrl-C.
//!
//! Python runs a signal's handler only when its main thread asks. So long work goes to a thread of its own, while the
//! caller waits and asks. Starting that thread takes longer than a small image does, so a run that is expected to be
//! short stays on the caller's thread, under a deadline.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use mmap_compiler::{Cancellation, Error};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::{exception, raise};

/// The compiler recurses over a program's nesting. Only the pages that it touches cost memory.
const STACK_BYTES: usize = 256 << 20;
const BETWEEN_SIGNALS: Duration = Duration::from_millis(20);

/// Only a thread that has the GIL locks it, so it is never locked across a `fork`.
static THREADS: Mutex<Threads> = Mutex::new(Threads { count: 0, pool: Pool::Unstarted });

struct Threads {
    /// As rayon takes it: 0 is one for each core.
    count: usize,
    pool: Pool,
}

enum Pool {
    Unstarted,
    /// Rayon's own, which any thread can offer work to. It can be started only once.
    Global,
    /// Started when it is first needed.
    Replacement(Option<Arc<ThreadPool>>),
}

fn threads(_: Python) -> MutexGuard<'static, Threads> {
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyfunction]
pub fn set_threads(py: Python, count: usize) {
    let mut threads = threads(py);
    if threads.count != count && !matches!(threads.pool, Pool::Unstarted) {
        threads.pool = Pool::Replacement(None);
    }
    threads.count = count;
}

/// A forked child has its parent's pools, but none of their threads.
#[pyfunction]
pub fn forget_threads(py: Python) {
    let mut threads = threads(py);
    if !matches!(threads.pool, Pool::Unstarted) {
        std::mem::forget(std::mem::replace(&mut threads.pool, Pool::Replacement(None)));
    }
}

/// The pool to work in, unless that is the global one.
fn pool(py: Python) -> PyResult<Option<Arc<ThreadPool>>> {
    let mut threads = threads(py);
    let builder = ThreadPoolBuilder::new().num_threads(threads.count);
    let failure = |cause| PyOSError::new_err(format!("cannot start threads: {cause}"));
    match threads.pool {
        Pool::Unstarted => {
            threads.pool = Pool::Replacement(None);
            builder.build_global().map_err(failure)?;
            threads.pool = Pool::Global;
        }
        Pool::Replacement(None) => {
            let pool = builder.stack_size(STACK_BYTES).build().map_err(failure)?;
            threads.pool = Pool::Replacement(Some(Arc::new(pool)));
        }
        Pool::Global | Pool::Replacement(Some(_)) => {}
    }
    Ok(if let Pool::Replacement(pool) = &threads.pool { pool.clone() } else { None })
}

/// The time that a call may take.
#[derive(Clone, Copy)]
pub struct Timeout {
    seconds: f64,
    pub deadline: Option<Instant>,
}

impl Timeout {
    pub fn starting_now(seconds: Option<f64>) -> Timeout {
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let deadline = duration.and_then(|duration| Instant::now().checked_add(duration));
        Timeout { seconds: seconds.unwrap_or(f64::INFINITY), deadline }
    }
}

/// The result of some work, or its panic.
type Outcome<T> = thread::Result<Result<T, Error>>;

fn attempt<T: Send>(
    pool: Option<Arc<ThreadPool>>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(|| match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }))
}

fn deliver<T>(py: Python, outcome: Outcome<T>) -> PyResult<T> {
    let result = outcome.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let cause = text.unwrap_or("a panic");
        exception(py, "InternalError", &format!("internal error: {cause}; please report this fault in mmap"))
    });
    result?.map_err(|error| raise(py, error))
}

/// Whether [`here`] can be used. The caller's thread belongs to no pool, so it would use the global one.
pub fn can_work_here(py: Python) -> bool {
    matches!(threads(py).pool, Pool::Global)
}

/// Does short work on the caller's thread.
pub fn here<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    deliver(py, py.detach(|| attempt(None, work)))
}

/// Does work on another thread. An interruption cancels it, and waits for its end.
pub fn cancellable<T: Send>(
    py: Python,
    timeout: Timeout,
    work: impl FnOnce(Cancellation) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let (pool, cancellation, (sender, mut receiver)) = (pool(py)?, Cancellation::default(), mpsc::channel());
    thread::scope(|scope| {
        let given = cancellation.clone();
        worker().spawn_scoped(scope, move || sender.send(attempt(pool, || work(given))).is_ok())?;
        let result = wait(py, &mut receiver, timeout);
        if result.is_err() {
            cancellation.cancel();
            py.detach(move || receiver.recv().is_ok());
        }
        result
    })
}

/// Does work that cannot be cancelled, but always ends. An interruption leaves it to finish unseen.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    timeout: Timeout,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let (pool, (sender, mut receiver)) = (pool(py)?, mpsc::channel());
    worker().spawn(move || sender.send(attempt(pool, work)).is_ok())?;
    wait(py, &mut receiver, timeout)
}

fn worker() -> thread::Builder {
    thread::Builder::new().name("mmap".into()).stack_size(STACK_BYTES)
}

fn wait<T: Send>(py: Python, receiver: &mut Receiver<Outcome<T>>, timeout: Timeout) -> PyResult<T> {
    loop {
        let left = timeout.deadline.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            let message = format!("out of time: the timeout of {} s was reached", timeout.seconds);
            return Err(exception(py, "Timeout", &message));
        }
        let receiver = &mut *receiver;
        match py.detach(move || receiver.recv_timeout(left.min(BETWEEN_SIGNALS))) {
            Ok(outcome) => return deliver(py, outcome),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => unreachable!("the worker sends even its panic"),
        }
    }
}
