//! TIFF and BigTIFF, through `tiff-reader` and `tiff-writer`.

mod blocks;
mod features;
mod pages;
mod read;
mod write;

pub use self::pages::{is_tiff, open};
pub use self::write::Pages;
