//! Tables and one-channel images as text, with a line for each row.

mod numbers;
mod read;
mod rows;

use std::io::{self, Write};

use mmap_compiler::{Array, Number};

pub use self::read::read;
pub use self::rows::{Misplaced, is_text};

/// Writes rows of so many `columns`. An f32 has the fewest digits that read back to it, and a bool is 0 or 1.
pub fn write(array: &Array, columns: usize, file: &mut impl Write) -> io::Result<()> {
    for (number, place) in array.numbers().zip(1_usize..) {
        let number = if let Number::Bool(value) = number { Number::Integer(value.into()) } else { number };
        write!(file, "{number}{}", if place.is_multiple_of(columns) { '\n' } else { ',' })?;
    }
    Ok(())
}
