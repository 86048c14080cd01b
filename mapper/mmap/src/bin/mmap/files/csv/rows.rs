//! Finds the block of numbers in a text, among what spreadsheets and people put around it.

use std::fmt;
use std::ops::Range;

use super::numbers::is_number;

/// A fault at a place in the text. Columns count cells, from 1.
#[derive(Debug)]
pub struct Misplaced {
    pub line: usize,
    pub column: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Misplaced {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = self.column.map(|column| format!(", column {column}")).unwrap_or_default();
        write!(formatter, "line {}{column}: {}", self.line, self.cause)
    }
}

impl std::error::Error for Misplaced {}

/// Whether a file that starts with `head` may be text.
pub fn is_text(head: &[u8]) -> bool {
    !encoding_rs::UTF_8
        .decode(head)
        .0
        .contains(|letter: char| letter.is_control() && !"\t\n\r\x1a".contains(letter))
}

/// The text of a file, with LF at the ends of its lines.
pub fn text_of(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n").replace('\x1a', "")
}

/// The one that Excel's line `sep=` names, or else the one that the last line of numbers has.
pub fn delimiter(text: &str) -> u8 {
    if let Some(&[named]) = text.lines().next().and_then(|line| line.strip_prefix("sep=")).map(str::as_bytes)
    {
        return named;
    }
    let has_numbers =
        |line: &&str| !line.starts_with('#') && line.contains(|letter: char| letter.is_ascii_digit());
    let line = text.lines().rfind(has_numbers).or(text.lines().last()).unwrap_or_default();
    let unquoted: String = line.split('"').step_by(2).collect::<Vec<_>>().join("0");
    let is_between_cells = |delimiter: &u8| unquoted.trim().contains(char::from(*delimiter));
    b";\t|, ".iter().copied().find(is_between_cells).unwrap_or(b',')
}

pub struct Row {
    pub line: usize,
    /// The empty cells at its end are left out.
    cells: csv::StringRecord,
}

/// Rows of equal length, which should hold only numbers.
pub struct Block {
    pub rows: Vec<Row>,
    /// Those of the numbers. The others are empty, or label the rows.
    pub columns: Range<usize>,
    /// The lines before the numbers that are neither empty nor comments.
    pub headings: usize,
}

impl Block {
    pub fn of(text: &str, delimiter: u8) -> Result<Block, Box<dyn std::error::Error>> {
        let mut rows = rows(text, delimiter)?;
        let is_data = |row: &Row| row.cells.iter().any(is_number) && !is_index_heading(row);
        let first = rows.iter().position(is_data).ok_or("it has no numbers")?;
        let headings: Vec<_> = rows.drain(..first).collect();
        let is_label = |&column: &usize| {
            rows.iter().all(|row| row.cells.get(column).is_some_and(|cell| !is_number(cell)))
        };
        let length = rows[0].cells.len();
        let labels =
            [(0..length).take_while(is_label).count(), (0..length).rev().take_while(is_label).count()];
        let mut columns = labels[0]..length - labels[1];
        // One row cannot tell a label from a mistyped number.
        if rows.len() == 1 && headings.is_empty() {
            columns = rows[0].cells.iter().take_while(|cell| cell.is_empty()).count()..length;
        }
        // pandas and R number the rows, under an empty heading.
        let has_index = headings
            .last()
            .is_some_and(|row| row.cells.len() == rows[0].cells.len() && row.cells[0].is_empty());
        let counts_from =
            |start: usize| rows.iter().zip(start..).all(|(row, index)| row.cells[0].parse() == Ok(index));
        if has_index && columns.len() > 1 && (counts_from(0) || counts_from(1)) {
            columns.start = 1;
        }
        if let Some(odd) = rows.iter().find(|row| row.cells.len() != rows[0].cells.len()) {
            let [found, wanted] = [odd, &rows[0]].map(|row| row.cells.len());
            let (found, first) = (counted(found, "cell"), rows[0].line);
            let cause =
                format!("it has {found}, but line {first} has {wanted}; give every row the same length");
            return Err(Misplaced { line: odd.line, column: None, cause }.into());
        }
        Ok(Block { rows, columns, headings: headings.len() })
    }

    /// What lies around and between the numbers, if anything does. An image has no shape that would show a mistake here.
    pub fn left_out(&self) -> Option<String> {
        let lines = self.rows[self.rows.len() - 1].line + 1 - self.rows[0].line;
        let counts = [
            (self.headings, "line", "of headings"),
            (self.rows[0].cells.len() - self.columns.len(), "column", "beside the numbers"),
            (lines - self.rows.len(), "line", "between the rows"),
        ];
        let parts = counts.iter().filter(|(count, ..)| *count > 0);
        let parts: Vec<_> =
            parts.map(|&(count, noun, place)| format!("{} {place}", counted(count, noun))).collect();
        (!parts.is_empty()).then(|| format!("left out: {}", parts.join(", ")))
    }

    /// Whether the first row is 0, 1, 2 and so on, as pandas heads columns that have no names.
    pub fn starts_with_column_numbers(&self) -> bool {
        counts_up(self.rows[0].cells.iter().take(self.columns.end).skip(self.columns.start))
    }

    /// Each with its line and its column.
    pub fn cells(&self) -> impl Iterator<Item = (&str, usize, usize)> + Clone {
        self.rows.iter().flat_map(|row| {
            row.cells
                .iter()
                .zip(1..=self.columns.end)
                .skip(self.columns.start)
                .map(|(cell, column)| (cell, row.line, column))
        })
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn counts_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.zip(0_usize..).all(|(cell, index)| cell.parse() == Ok(index))
}

/// The heading `,0,1,2` that pandas writes.
fn is_index_heading(row: &Row) -> bool {
    row.line == 1 && row.cells[0].is_empty() && counts_up(row.cells.iter().skip(1))
}

/// Without empty rows and comments.
fn rows(text: &str, delimiter: u8) -> Result<Vec<Row>, csv::Error> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let (mut rows, mut line, mut counted) = (Vec::new(), 1, 0);
    for record in reader.into_records() {
        let record = record?;
        // The reader's position is that of any empty lines before the record.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = text.len() - text[start..].trim_start_matches('\n').len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let cells = record
            .iter()
            .map(|cell| cell.trim().trim_matches('"'))
            .filter(|cell| delimiter != b' ' || !cell.is_empty());
        let mut cells: csv::StringRecord = cells.collect();
        cells.truncate(cells.len() - cells.iter().rev().take_while(|cell| cell.is_empty()).count());
        // A spreadsheet's errors, such as #N/A, are cells.
        let is_comment =
            |cell: &str| cell.strip_prefix('#').is_some_and(|rest| !rest.starts_with(char::is_uppercase));
        if cells.get(0).is_some_and(|first| !is_comment(first) && !first.starts_with("sep=")) {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
}
