//! What every format that is read offers: frames, one at a time.

use std::iter::once;

use mmap_compiler::Array;

use super::Fallible;
use super::picture::Picture;
use super::samples::Samples;

pub enum Frame {
    Picture(Picture),
    /// Plain numbers, with no meaning as colours.
    Samples(Samples),
    /// Numbers that already have the declared element type.
    Array(Array),
}

pub type Frames<'a> = Box<dyn Iterator<Item = Fallible<Frame>> + 'a>;

pub trait Container: Send + Sync {
    /// At least 1.
    fn count(&self) -> usize;

    /// Decodes each frame only when it is asked for.
    fn frames_from(&self, first: usize) -> Frames<'_>;
}

/// For a format in which each frame is drawn over the one before. An error in a frame that is skipped still counts.
pub fn in_turn<'a>(
    pictures: Fallible<impl Iterator<Item = Fallible<Picture>> + 'a>,
    first: usize,
) -> Frames<'a> {
    match pictures {
        Err(cause) => Box::new(once(Err(cause))),
        Ok(pictures) => {
            let wanted =
                pictures.enumerate().filter(move |(index, picture)| *index >= first || picture.is_err());
            Box::new(wanted.map(|(_, picture)| picture.map(Frame::Picture)))
        }
    }
}
