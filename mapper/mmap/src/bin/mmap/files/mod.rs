//! Images, tables and listings on disk.

mod commit;
mod decode;
mod encode;
mod npy;
mod read;
mod samples;
mod temporaries;
mod tiff;

pub use commit::{Content, NewFile, check_destinations, commit};
pub use encode::Format;
pub use read::{read_input, read_reference};
pub use temporaries::abandon;

/// Fails with a cause, to which the caller adds the file's name.
type Fallible<T> = Result<T, Box<dyn std::error::Error>>;
