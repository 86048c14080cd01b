//! The limits of the language. Past one of them the compiler refuses, and names it.

/// Bytes of source, with imports.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Depth of blocks, brackets and calls.
pub const NESTING: usize = 200;
/// Elements in a scalar array.
pub const ARRAY_ELEMENTS: usize = 65_536;
/// Elements per pixel in an image.
pub const PIXEL_ELEMENTS: usize = 256;
/// Rows or columns of a template.
pub const TEMPLATE_SIDE: usize = 127;
/// Operations after inlining.
pub const OPERATIONS: usize = 1_000_000;
/// Steps spent on inlining and on evaluating constants, which can be many and leave no operation.
pub const EVALUATION_STEPS: usize = 10_000_000;
/// Width or height of an image.
pub const IMAGE_SIDE: usize = 65_535;
/// Pixels in an image.
pub const IMAGE_PIXELS: usize = 1 << 30;

/// Whether M allows images of this size.
pub fn allows_image(width: usize, height: usize) -> bool {
    [width, height].iter().all(|side| (1..=IMAGE_SIDE).contains(side)) && width * height <= IMAGE_PIXELS
}
