//! Reads of an image through an affine map: crops, pads, flips, decimation, zoom and swapped axes.
//!
//! The rectangle of the source that a tile reads is its *footprint*. It comes in by DMA with the tile, and all the
//! channels and phases of the source share it.
//!
//! ```text
//!   a[2x - 1], a[2x], a[2x + 1]    footprint   m 0 1 2 3 4 5 6 7      m: a margin, filled by the border rule
//!                                  a[2x]         0   2   4   6        a view with a stride of 2
//!                                  a[2x ± 1]   m   1   3   5   7      another, read at two offsets
//! ```
//!
//! The DMA picks the rows, reverses them and applies the border rule to them, all by its pitches. A map with whole
//! steps is then only a view of the footprint. Any other gets a stage that copies its pixels to a buffer.
//!
//! | Step | Module |
//! |---|---|
//! | Group the reads, and find what a tile reads of the source | `footprint` |
//! | Bring the rows in, and fill the margins | `fetch` |
//! | Make the views, or run the stage | `read`, `words` |

mod fetch;
mod footprint;
mod read;
mod words;

pub(super) use self::footprint::{Footprint, footprints, split_band};
