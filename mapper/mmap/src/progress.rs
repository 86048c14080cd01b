//! What long work reports as it goes.

/// How far a step of long work has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Such as `simulating`.
    pub step: &'static str,
    pub done: usize,
    pub total: usize,
}
