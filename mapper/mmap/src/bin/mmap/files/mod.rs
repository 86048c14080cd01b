//! Images, tables and listings on disk.
//!
//! Each format that is read is a `Container` of frames. A `Sequence` finds the container for a file, and `fit` gives
//! each frame the declared channels (`channels`) and element type (`convert`).
//!
//! A `Writer` takes frames in a `Format`, and gives a `NewFile`. Nothing is in place until `commit` has them all.

mod animation;
mod bytes;
mod channels;
mod commit;
mod container;
mod convert;
mod csv;
mod decode;
mod encode;
mod fit;
mod format;
mod indices;
mod npy;
mod overwriting;
mod packed;
mod picture;
mod pnm;
mod raw;
mod samples;
mod sequence;
mod temporaries;
mod tiff;
mod write;

use std::path::Path;

pub use bytes::read_standard_input;
pub use commit::{NewFile, commit};
pub use fit::Reading;
pub use format::{Family, Format};
pub use overwriting::{ReadFiles, Role};
pub use raw::RawLayout;
pub use sequence::Sequence;
pub use temporaries::abandon;
pub use write::{Style, Writer};

/// Fails with a cause, to which the caller adds the file's name.
type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// A pipe's bytes wait in memory up to this many, and in a temporary file beyond.
const MOST_SPOOLED_IN_MEMORY: usize = 4 << 20;

/// Whether `path` stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}
