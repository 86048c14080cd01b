//! Maps image algorithms in the M language onto processor arrays or this computer, and runs them.
//!
//! A [`Program`] is checked source. Compiling it for a [`Target`] and an image [`Size`] gives an
//! [`Executable`], which runs on [`Arguments`] in memory. Nothing here prints or writes a file.
//!
//! ```
//! use mmap_compiler::{Arguments, Array, Data, Options, Program, Size, Target};
//!
//! let source = "input img: image<u8>; param gain: u8 = 1; output total: i64; total = sum(img * gain);";
//! let program = Program::parse("total.m", source)?;
//! let executable = program.compile(&Options::new(Target::named("mesh4")?, Size::new(3, 2)?))?;
//!
//! let mut arguments = Arguments::default();
//! arguments.set("img", Array::new([2, 3], vec![1_u8, 2, 3, 4, 5, 6])?);
//! arguments.set("gain", Array::new([], vec![10_u8])?);
//! let run = executable.run(&arguments)?;
//!
//! assert_eq!(run.outputs[0].data(), &Data::I64(vec![210]));
//! assert!(run.statistics.is_some_and(|statistics| statistics.cycles > 0));
//! # Ok::<(), mmap_compiler::Error>(())
//! ```

mod array;
mod difference;
mod error;
mod executable;
mod interface;
mod interpreter;
mod mapping;
mod native;
mod options;
mod program;
mod scamp_kernel;
mod simulator;
mod source;
mod statistics;
mod tune;

pub use array::{Array, Data, Element, Number};
pub use difference::{Difference, Tolerance};
pub use error::{Error, ErrorKind, Location};
pub use executable::{Arguments, Executable, Run};
pub use interface::{Interface, Port};
pub use mapping::{Loop, Note, SourceLine, Stage};
pub use options::{Options, Passes, Size, Target};
pub use program::Program;
pub use scamp_kernel::{ScampKernel, ScampOptions, ScampSummary, ScampValidation};
pub use statistics::{DspStatistics, Share, Statistics};
pub use tune::{Progress, Trial, Tuning};
