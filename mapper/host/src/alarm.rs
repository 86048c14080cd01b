//! Tells runs that their time is up, since generated code cannot look at a clock.
//!
//! Starting a thread takes longer than a small image does, so one thread serves all the runs of the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError, Weak};
use std::time::Instant;

/// A flag that is set at the deadline.
pub fn stop_at(deadline: Instant) -> Arc<AtomicBool> {
    static ALARM: LazyLock<Alarm> = LazyLock::new(Alarm::default);
    ALARM.set(deadline)
}

#[derive(Default)]
struct Alarm {
    waiting: Arc<Mutex<Waiting>>,
    /// Wakes the thread.
    bell: OnceLock<Sender<()>>,
}

#[derive(Default)]
struct Waiting {
    /// The deadline and the flag of each run.
    runs: Vec<(Instant, Weak<AtomicBool>)>,
    /// When the thread will next look at them by itself.
    wakes: Option<Instant>,
}

impl Alarm {
    fn set(&self, deadline: Instant) -> Arc<AtomicBool> {
        let stop = Arc::new(AtomicBool::new(deadline <= Instant::now()));
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.runs.retain(|(_, flag)| flag.strong_count() > 0);
        waiting.runs.push((deadline, Arc::downgrade(&stop)));
        if waiting.wakes.is_none_or(|wakes| deadline < wakes) {
            waiting.wakes = Some(deadline);
            self.bell.get_or_init(|| self.start()).send(()).expect("the thread lives as long as the bell");
        }
        stop
    }

    fn start(&self) -> Sender<()> {
        let ((bell, rung), waiting) = (mpsc::channel(), self.waiting.clone());
        std::thread::spawn(move || {
            loop {
                let wakes = waiting.lock().unwrap_or_else(PoisonError::into_inner).ring();
                let woken = match wakes {
                    Some(wakes) => rung.recv_timeout(wakes.saturating_duration_since(Instant::now())),
                    None => rung.recv().map_err(RecvTimeoutError::from),
                };
                if woken == Err(RecvTimeoutError::Disconnected) {
                    return;
                }
            }
        });
        bell
    }
}

impl Waiting {
    /// Stops the runs that are due, and gives the next deadline.
    fn ring(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let due = self.runs.extract_if(.., |&mut (deadline, _)| deadline <= now);
        due.filter_map(|(_, flag)| flag.upgrade()).for_each(|flag| flag.store(true, Ordering::Relaxed));
        self.wakes = self.runs.iter().map(|&(deadline, _)| deadline).min();
        self.wakes
    }
}
