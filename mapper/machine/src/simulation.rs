//! What the simulators share: the arguments of a run, its failures, and the time that each kernel takes.

mod observer;

use std::ops::Range;
use std::time::Instant;

pub use self::observer::{Activity, Event, Issued, Observer, State};
use crate::assembly::{AssemblyError, Header, Kernel, Kernels, Origin, Port, Role};

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// When to give up.
    pub deadline: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run<Statistics> {
    /// The bytes of each of [`Header::outputs`].
    pub outputs: Vec<Vec<u8>>,
    pub statistics: Statistics,
    /// One for each kernel that the listing declares.
    pub kernels: Vec<KernelTime>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    /// Such as a bad address, or a deadlock.
    #[error(transparent)]
    Fault(AssemblyError),
    #[error("the timeout was reached after {cycles} simulated cycles")]
    Timeout { cycles: u64 },
    #[error("the input `{0}` has no value")]
    MissingInput(String),
    #[error("the listing has no input or parameter called `{0}`")]
    UnknownInput(String),
    #[error("`{name}` needs {expected} bytes, but {given} were given")]
    WrongSize { name: String, expected: u64, given: usize },
    /// The simulated machine takes more memory than the computer that simulates it can give.
    #[error("{0}")]
    OutOfMemory(String),
}

/// Something illegal that an operation did when it ran.
#[derive(Debug)]
pub struct Fault {
    pub origin: Origin,
    pub message: String,
}

/// Why a run ended early.
pub enum Stop {
    Fault(Fault),
    Deadline { cycles: u64 },
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Fault(fault)
    }
}

impl Stop {
    /// `file` is the listing's name.
    pub fn into_error(self, file: &str) -> RunError {
        match self {
            Stop::Fault(Fault { origin, message }) => {
                RunError::Fault(AssemblyError::new(file, origin, message))
            }
            Stop::Deadline { cycles } => RunError::Timeout { cycles },
        }
    }
}

/// Each input and parameter with its bytes: those that `values` give it by name, or else its default.
pub fn initial_values<'a>(
    header: &'a Header,
    values: &[(&str, &'a [u8])],
) -> Result<Vec<(&'a Port, &'a [u8])>, RunError> {
    let ports = || header.ports.iter().filter(|port| port.role != Role::Output);
    if let Some((name, _)) = values.iter().find(|(name, _)| ports().all(|port| port.name != *name)) {
        return Err(RunError::UnknownInput(name.to_string()));
    }
    let with_value = |port: &'a Port| {
        let bytes = match (values.iter().find(|(name, _)| *name == port.name), &port.role) {
            (Some(&(_, bytes)), _) => bytes,
            (None, Role::Param { default }) => default,
            (None, _) => return Err(RunError::MissingInput(port.name.clone())),
        };
        let pixels = if port.ty.image { u64::from(header.width) * u64::from(header.height) } else { 1 };
        match pixels * port.ty.bytes() as u64 {
            expected if expected == bytes.len() as u64 => Ok((port, bytes)),
            expected => Err(RunError::WrongSize { name: port.name.clone(), expected, given: bytes.len() }),
        }
    };
    ports().map(with_value).collect()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelTime {
    pub kernel: Kernel,
    /// The first of `cycles`, if it has any.
    pub start: Option<u64>,
    /// The cycles in which a word that serves it issued or waited to.
    pub cycles: u64,
    /// Those of them in which the units were loosely coupled.
    pub loose_cycles: u64,
}

/// Adds up the time of each kernel, word by word.
pub struct Stopwatch<'a> {
    /// The kernels that each word serves. Empty if the listing has none.
    served: Vec<&'a [usize]>,
    times: Vec<KernelTime>,
    /// How far each kernel's time is counted, so that a cycle counts once even if both units serve it.
    counted_until: Vec<u64>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(kernels: &'a Kernels, words: usize) -> Self {
        let (mut served, mut current) = (Vec::new(), &[][..]);
        for (word, next) in &kernels.served {
            served.resize(words.min(*word), std::mem::replace(&mut current, next));
        }
        served.resize(if kernels.served.is_empty() { 0 } else { words }, current);
        let unstarted =
            |kernel: &Kernel| KernelTime { kernel: kernel.clone(), start: None, cycles: 0, loose_cycles: 0 };
        let times: Vec<_> = kernels.declared.iter().map(unstarted).collect();
        Self { served, counted_until: vec![0; times.len()], times }
    }

    #[inline]
    pub fn record(&mut self, word: usize, cycles: Range<u64>, is_loose: bool) {
        for &kernel in self.served_by(word) {
            let (time, until) = (&mut self.times[kernel], &mut self.counted_until[kernel]);
            let new = cycles.end.saturating_sub(cycles.start.max(*until));
            *until = cycles.end.max(*until);
            time.start.get_or_insert(cycles.start);
            time.cycles += new;
            time.loose_cycles += if is_loose { new } else { 0 };
        }
    }

    /// The kernels that a word serves.
    #[inline]
    pub fn served_by(&self, word: usize) -> &'a [usize] {
        self.served.get(word).copied().unwrap_or_default()
    }

    pub fn times(&self) -> Vec<KernelTime> {
        self.times.clone()
    }
}
