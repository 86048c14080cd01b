//! The host target: runs a program natively, on the computer that compiles it.

mod error;
mod memory;

pub use error::Error;
pub use memory::prefer_huge_pages;
