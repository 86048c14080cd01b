//! What the simulators share: the arguments of a run, its failures, and the time that each kernel takes.

mod observer;

use std::borrow::Cow;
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
    /// The bytes of each of [`Header::states`], for the next frame.
    pub states: Vec<Vec<u8>>,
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
    #[error("the listing has no input, parameter or state called `{0}`")]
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

/// One of the [parts](Port::parts) of a port, and the bytes that it starts with.
pub type InitialValue<'a> = (Port, Cow<'a, [u8]>);

/// Each port but the outputs, with its bytes: those that `values` give it by name, or else its default.
/// The frame is the first if `values` name no state.
pub fn initial_values<'a>(
    header: &'a Header,
    values: &[(&str, &'a [u8])],
) -> Result<Vec<InitialValue<'a>>, RunError> {
    let ports = || header.ports.iter().filter(|port| port.role != Role::Output);
    if let Some((name, _)) = values.iter().find(|(name, _)| ports().all(|port| port.name != *name)) {
        return Err(RunError::UnknownInput(name.to_string()));
    }
    let given = |port: &Port| values.iter().find(|(name, _)| *name == port.name).map(|&(_, bytes)| bytes);
    let is_first = header.states().all(|state| given(state).is_none());
    let with_value = |port: &'a Port| {
        let bytes: Cow<[u8]> = match (given(port), &port.role) {
            (Some(bytes), _) => bytes.into(),
            (None, Role::Param { default }) => default.into(),
            (None, Role::FirstFrame) => vec![u8::from(is_first)].into(),
            (None, Role::State) if is_first => zeros(port)?.into(),
            (None, _) => return Err(RunError::MissingInput(port.name.clone())),
        };
        match port.bytes() {
            expected if expected == bytes.len() as u64 => Ok(split(port, bytes)),
            expected => Err(RunError::WrongSize { name: port.name.clone(), expected, given: bytes.len() }),
        }
    };
    Ok(ports().map(with_value).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn split<'a>(port: &Port, bytes: Cow<'a, [u8]>) -> Vec<InitialValue<'a>> {
    if port.planes.is_empty() {
        return vec![(port.clone(), bytes)];
    }
    let elements = || bytes.chunks(port.ty.storage.bytes());
    let plane = |channel| elements().skip(channel).step_by(port.ty.elements()).flatten().copied().collect();
    port.parts().enumerate().map(|(channel, part)| (part, plane(channel))).collect()
}

/// The bytes of a port after a run, from those that `read` gives for each of its [parts](Port::parts).
pub fn final_value(port: &Port, read: impl Fn(&Port) -> Vec<u8>) -> Vec<u8> {
    if port.planes.is_empty() {
        return read(port);
    }
    let (planes, width): (Vec<_>, _) =
        (port.parts().map(|part| read(&part)).collect(), port.ty.storage.bytes());
    let pixel = |start: usize| planes.iter().flat_map(move |plane| &plane[start..start + width]);
    (0..planes[0].len()).step_by(width).flat_map(pixel).copied().collect()
}

fn zeros(port: &Port) -> Result<Vec<u8>, RunError> {
    let (mut bytes, length) = (Vec::new(), port.bytes() as usize);
    bytes.try_reserve_exact(length).map_err(|_| {
        RunError::OutOfMemory(format!("this computer has no memory left for the state `{}`", port.name))
    })?;
    bytes.resize(length, 0);
    Ok(bytes)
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
