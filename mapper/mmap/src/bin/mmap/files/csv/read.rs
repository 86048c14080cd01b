//! Fits the numbers in a text to a port.

use mmap_compiler::{Data, Element, Number, Port, Size};

use super::numbers;
use super::rows::{self, Block, Misplaced, counted};
use crate::files::Fallible;
use crate::files::container::{Container, Frame, Frames};
use crate::files::fit::Purpose;
use crate::files::samples::{Encoding, Kind, Samples};

const MOST_SHOWN_CHARACTERS: usize = 24;

pub struct Table {
    /// Of one frame.
    shape: Vec<usize>,
    count: usize,
    encoding: Encoding,
    bytes: Vec<u8>,
}

impl Container for Table {
    fn count(&self) -> usize {
        self.count
    }

    fn frames_from(&self, first: usize) -> Frames<'_> {
        let frame = |bytes: &[u8]| Samples {
            shape: self.shape.clone(),
            encoding: self.encoding,
            bytes: bytes.into(),
        };
        let frames = self.bytes.chunks(self.bytes.len() / self.count).skip(first);
        Box::new(frames.map(move |bytes| Ok(Frame::Samples(frame(bytes)))))
    }
}

/// An input is one frame. A reference may have several, as they are written; `size` is that of its image.
pub fn read(
    bytes: &[u8],
    port: &Port,
    purpose: Purpose,
    size: Option<Size>,
    notes: &mut Vec<String>,
) -> Fallible<Table> {
    if port.is_image && port.shape.iter().product::<usize>() > 1 {
        return Err(
            format!("a CSV file has one channel, and `{port}` has more; use .npy or a picture").into()
        );
    }
    let text = rows::text_of(bytes);
    let read = |delimiter| -> Fallible<_> {
        let mut block = Block::of(&text, delimiter)?;
        let mut frames = frames(&block, port, purpose, size);
        if frames.is_err()
            && block.rows.len() > 1
            && block.starts_with_column_numbers()
            && block.columns.len() > 1
        {
            block.rows.remove(0);
            block.headings += 1;
            frames = self::frames(&block, port, purpose, size).or(frames);
        }
        let (count, shape) = frames?;
        let (encoding, bytes) = values(&block, delimiter, port, purpose)?;
        Ok((Table { shape, count, encoding, bytes }, block.left_out()))
    };
    let delimiter = rows::delimiter(&text);
    // One column with decimal commas has no semicolon to show it, but a table's shape does.
    let may_be_one_column = delimiter == b',' && !port.is_image && port.element == Element::F32;
    let (table, left_out) = read(delimiter)
        .or_else(|cause| if may_be_one_column { read(b';').or(Err(cause)) } else { Err(cause) })?;
    notes.extend(left_out.filter(|_| port.is_image && purpose == Purpose::Input));
    Ok(table)
}

/// How many frames the block holds, and the shape of each.
fn frames(block: &Block, port: &Port, purpose: Purpose, size: Option<Size>) -> Fallible<(usize, Vec<usize>)> {
    let (rows, columns) = (block.rows.len(), block.columns.len());
    if port.is_image {
        let height = size.map(Size::height).filter(|&height| rows.is_multiple_of(height)).unwrap_or(rows);
        return Ok((rows / height, vec![height, columns]));
    }
    let elements: usize = port.shape.iter().product();
    let count = rows * columns / elements;
    // A row holds the last axis, or several of the last axes. A list may also be a column.
    let is_row =
        (0..port.shape.len().max(1)).any(|axis| port.shape[axis..].iter().product::<usize>() == columns);
    let is_column = columns == 1 && count == 1 && port.shape.iter().filter(|&&side| side > 1).count() <= 1;
    if (is_row || is_column)
        && (rows * columns).is_multiple_of(elements)
        && (count == 1 || purpose == Purpose::Reference)
    {
        return Ok((count, port.shape.clone()));
    }
    let wanted = match port.shape[..] {
        [] | [_] => format!("one row or one column of {elements}"),
        [.., last] => format!("{} of {last}", counted(elements / last, "row")),
    };
    Err(format!(
        "it has {} of {}, but `{port}` takes {wanted}",
        counted(rows, "row"),
        counted(columns, "number")
    )
    .into())
}

/// As integers, or as doubles if any is no integer.
fn values(block: &Block, delimiter: u8, port: &Port, purpose: Purpose) -> Fallible<(Encoding, Vec<u8>)> {
    let (mark, element) =
        (numbers::decimal_mark(block.cells().map(|(cell, ..)| cell), delimiter), port.element);
    let value = |(cell, line, column): (&str, usize, usize)| {
        let shown =
            || cell.chars().take(MOST_SHOWN_CHARACTERS).collect::<String>().replace(char::is_control, " ");
        let cause = match numbers::parse(cell, element, mark) {
            Some(number) if purpose == Purpose::Reference || holds(element, number) => return Ok(number),
            Some(_) => {
                format!("{element} does not hold {}; correct the cell, or the type in `{port}`", shown())
            }
            None if cell.is_empty() => "the cell is empty; write a number in it".into(),
            None if numbers::is_number(cell) => {
                format!(
                    "`{}` is ambiguous; write it with no thousands separator, and with `{mark}` before a fraction",
                    shown()
                )
            }
            None => format!("`{}` is not a number; correct the cell", shown()),
        };
        Err(Misplaced { line, column: Some(column), cause })
    };
    let numbers = block.cells().map(value).collect::<Result<Vec<_>, _>>()?;
    let is_whole = element != Element::F32 && numbers.iter().all(|&number| holds(Element::I64, number));
    let bytes = |number: &Number| {
        if is_whole { number.to_i64().to_ne_bytes() } else { number.to_f64().to_ne_bytes() }
    };
    Ok((
        Encoding::native(if is_whole { Kind::Signed } else { Kind::Float }, 8),
        numbers.iter().flat_map(bytes).collect(),
    ))
}

fn holds(element: Element, number: Number) -> bool {
    let stored = Data::convert(if element == Element::Bool { Element::I64 } else { element }, [number]);
    mmap_compiler::Array::new([], stored).is_ok_and(|stored| stored.number(0).distance(number) == 0.0)
}
