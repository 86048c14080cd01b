//! Maps image algorithms in the M language onto processor arrays or this computer, and runs them.
//!
//! A [`Program`] is checked source. Compiling it for a [`Target`] and an image [`Size`] gives an
//! [`Executable`], which runs on [`Arguments`] in memory. Nothing here prints or writes a file.
//!
//! Compile once, and run as often as you like:
//!
//! ```
//! use mmap_compiler::ndarray::{arr0, array, s};
//! use mmap_compiler::{Arguments, Options, Program, Size, Target};
//!
//! let source = "input img: image<u8>; param gain: u8 = 1; output out: image<u16>; out = img * gain;";
//! let program = Program::parse("gain.m", source)?;
//! let executable = program.compile(&Options::new(Target::named("mesh4")?, Size::new(2, 2)?))?;
//!
//! let photo = array![[1_u8, 2, 3], [4, 5, 6]];
//! let mut arguments = Arguments::default();
//! arguments.set("gain", arr0(100_u8).into());
//! for left in 0..2 {
//!     let window = photo.slice(s![.., left..left + 2]);
//!     arguments.set("img", window.into());
//!     let run = executable.run(&arguments)?;
//!     assert_eq!(run.output("out")?.view::<u16>()?, window.mapv(|pixel| u16::from(pixel) * 100).into_dyn());
//!     assert!(run.statistics.is_some_and(|statistics| statistics.cycles > 0));
//! }
//! # Ok::<(), mmap_compiler::Error>(())
//! ```
//!
//! Images may differ in size, and a `state` lasts from one frame to the next:
//!
//! ```
//! use mmap_compiler::ndarray::array;
//! use mmap_compiler::{Arguments, Options, Program, Size, Target};
//!
//! let source = "input img: image<u8>; output left: image<u8>; const PARTS = 2;
//!               state most: image<u8> = 0; most = max(most, img);
//!               left = crop(most, 0, 0, WIDTH / PARTS, HEIGHT);";
//! let program = Program::parse_with("most.m", source, &[("PARTS", "3")])?;
//! let executable = program.compile(&Options::new(Target::named("host")?, Size::new(3, 1)?))?;
//! assert_eq!(executable.sizes().get("left"), Some(Size::new(1, 1)?));
//!
//! let mut arguments = Arguments::default();
//! for (frame, most) in [(array![[5_u8, 0, 0]], 5), (array![[2, 0, 0]], 5), (array![[9, 0, 0]], 9)] {
//!     arguments.set("img", frame.into());
//!     let run = executable.run_frame(&mut arguments)?;
//!     assert_eq!(run.output("left")?.view::<u8>()?[[0, 0]], most);
//! }
//! # Ok::<(), mmap_compiler::Error>(())
//! ```
//!
//! [`Buffers`] run a program in your own memory, and a [`Cancellation`] stops it from another thread.
//!
//! An [`Error`] displays as a complete message, and has a kind and, in a program or a listing, a place:
//!
//! ```
//! use mmap_compiler::{ErrorKind, Program};
//!
//! let error = Program::parse("typo.m", "input img: image<u8>;\noutput n: i64;\nn = sum(imh);").unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::Program);
//! assert_eq!(error.location().map(|place| place.line), Some(3));
//! ```

mod array;
mod budgets;
mod buffers;
mod cancellation;
mod difference;
mod error;
mod executable;
mod exported;
mod figures;
#[doc(hidden)]
pub mod inspection;
mod interface;
mod interpreter;
mod language;
mod mapping;
mod native;
mod options;
mod pipeline;
mod program;
mod progress;
mod provenance;
mod run;
mod saturation;
mod scamp_kernel;
mod simulator;
mod sizes;
mod slices;
mod source;
mod stage;
mod statistics;
mod tune;
mod versions;
mod views;

pub use array::{Array, Data, Element, Number};
pub use buffers::Buffers;
pub use cancellation::Cancellation;
pub use difference::{Difference, Tolerance};
pub use error::{Error, ErrorKind, Location};
pub use executable::Executable;
pub use exported::{Export, ExportOptions};
pub use interface::{Interface, Port};
pub use language::Language;
pub use mapping::{Loop, Note, Shortage, SourceLine};
/// The version of `ndarray` that [`Array`] converts to and from.
pub use ndarray;
pub use options::{Options, Passes, ScampOptions, Size, Target};
pub use program::Program;
pub use progress::Progress;
pub use run::{Arguments, Run};
pub use saturation::{Saturation, SaturationCheck};
pub use scamp_kernel::ScampKernel;
pub use sizes::Sizes;
pub use slices::{Slice, SliceMut};
pub use stage::Stage;
pub use statistics::{DspStatistics, GpuStatistics, KernelStatistics, Mode, Share, Statistics, Unit};
pub use tune::{Trial, Tuning};
pub use views::Sample;
