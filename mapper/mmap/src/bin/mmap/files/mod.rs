//! Images, tables and listings on disk.
//!
//! A picture file is decoded (`decode`) to a `Picture`, which is fitted to the declared channels (`channels`) and
//! then to the declared element type (`convert`). `read` takes these steps.

mod channels;
mod commit;
mod convert;
mod decode;
mod encode;
mod indices;
mod npy;
mod overwriting;
mod picture;
mod pnm;
mod read;
mod samples;
mod temporaries;
mod tiff;

pub use commit::{FileContent, NewFile, commit};
pub use encode::Format;
pub use overwriting::{ReadFiles, Role};
pub use read::{Reading, read_input, read_reference};
pub use temporaries::abandon;

/// Fails with a cause, to which the caller adds the file's name.
type Fallible<T> = Result<T, Box<dyn std::error::Error>>;
