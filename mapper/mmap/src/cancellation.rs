//! Stops runs from another thread.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use machine::simulation::{Issued, Observer, State};

use crate::{Error, ErrorKind};

/// Ends the runs that were given it, or a clone of it. They fail with [`ErrorKind::Cancelled`].
///
/// ```
/// use mmap_compiler::{Arguments, Cancellation, ErrorKind, Options, Program, Size, Target};
///
/// let program = Program::parse("endless.m", "output n: i64; while true { n = 1 - n; }")?;
/// let executable = program.compile(&Options::new(Target::named("host")?, Size::new(1, 1)?))?;
/// let (mut arguments, cancellation) = (Arguments::default(), Cancellation::default());
/// arguments.cancellation = Some(cancellation.clone());
/// std::thread::spawn(move || cancellation.cancel());
/// assert_eq!(executable.run(&arguments).unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), mmap_compiler::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancellation {
    flag: Arc<AtomicBool>,
    /// Generated code polls one flag. So a run that also has a deadline has its own, which both can set.
    followers: Arc<Mutex<Vec<Weak<AtomicBool>>>>,
}

impl Cancellation {
    /// This cannot be undone.
    pub fn cancel(&self) {
        let followers = self.followers.lock().unwrap_or_else(PoisonError::into_inner);
        self.flag.store(true, Ordering::Relaxed);
        followers.iter().filter_map(Weak::upgrade).for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }

    fn lead(&self, flag: &Arc<AtomicBool>) {
        let mut followers = self.followers.lock().unwrap_or_else(PoisonError::into_inner);
        followers.retain(|follower| follower.strong_count() > 0);
        followers.push(Arc::downgrade(flag));
        flag.fetch_or(self.is_cancelled(), Ordering::Relaxed);
    }
}

/// A flag that is set once the deadline passes or the run is cancelled.
pub fn stop_flag(deadline: Option<Instant>, cancellation: Option<&Cancellation>) -> Arc<AtomicBool> {
    let flag = deadline.map(host::stop_at).unwrap_or_default();
    cancellation.into_iter().for_each(|cancellation| cancellation.lead(&flag));
    flag
}

/// The engines report every early end as a timeout.
pub fn explain(error: Error, cancellation: Option<&Cancellation>) -> Error {
    match error.kind() {
        ErrorKind::Timeout if cancellation.is_some_and(Cancellation::is_cancelled) => {
            Error::new(ErrorKind::Cancelled, "the run was cancelled")
        }
        _ => error,
    }
}

/// Watches a run of the interpreter or of a simulator, only to end it.
pub struct Watchdog<'a>(pub Option<&'a Cancellation>);

impl Watchdog<'_> {
    /// A simulator is a little faster with no observer.
    pub fn if_needed(&mut self) -> Option<&mut dyn Observer> {
        if self.0.is_some() { Some(self) } else { None }
    }
}

impl mlang::Observer for Watchdog<'_> {
    fn stop_flag(&self) -> Option<Arc<AtomicBool>> {
        self.0.map(|cancellation| cancellation.flag.clone())
    }
}

impl Observer for Watchdog<'_> {
    fn before(&mut self, _: usize, _: &mut dyn State) {}

    fn after(&mut self, _: &Issued, _: &mut dyn State) -> ControlFlow<()> {
        match self.0.is_some_and(Cancellation::is_cancelled) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}
