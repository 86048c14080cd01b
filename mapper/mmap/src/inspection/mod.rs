//! Looks inside a run, for the `mmap` command's profiles, traces, dumps and pages. **It is no part of the stable API.**
//!
//! An [`Inspector`] follows a simulated machine, and [`watch`] follows the reference interpreter. Each makes a run
//! of its own, and what it keeps is bounded however large the image and however long the run.

mod activity;
mod defaults;
mod films;
mod inspector;
mod names;
mod preview;
mod profile;
mod timeline;
mod trace;
mod watch;

pub use activity::{Activity, Period};
pub use defaults::defaults;
pub use films::{Film, Growth};
pub use inspector::{Inspector, Operation};
pub use names::{Name, names, source_files};
pub use preview::{Preview, sampling_step};
pub use profile::{Cost, Profile};
pub use timeline::{Subject, Timeline, Track};
pub use trace::{Reading, Step};
pub use watch::{Local, Watched, watch};

pub use crate::provenance::Place;
