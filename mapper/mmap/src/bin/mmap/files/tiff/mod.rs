//! TIFF and BigTIFF, through `tiff-reader` and `tiff-writer`.

mod blocks;
mod features;
mod read;
mod write;

pub use self::read::{is_tiff, read};
pub use self::write::write;
