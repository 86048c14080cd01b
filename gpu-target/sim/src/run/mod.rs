//! Runs a decoded listing.
//!
//! No pixel of a draw can see what another does, so values and time are worked out apart. `pixels` runs a shader on a
//! batch of groups at once, and leaves a `trace` of the words that each group issued and the memory that it touched.
//! `cores` replays those traces cycle by cycle, against the scoreboards, the caches and the `bus`.

mod bus;
mod controller;
mod cores;
mod draw;
mod image;
mod masks;
mod pixels;
mod texture;
mod trace;

pub use controller::Controller;
