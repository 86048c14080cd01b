//! The number in a cell, with a decimal point or a decimal comma.

use std::borrow::Cow;

use mmap_compiler::{Element, Number};

/// Whether a cell is meant as a number, though it may be a mistaken one.
pub fn is_number(cell: &str) -> bool {
    let plain = cell.replace([',', '.', ' ', '\'', '\u{a0}', '\u{202f}'], "");
    parse(&plain, Element::F32, '.').is_some()
}

/// The decimal mark of a file's cells. The mark in `1,234` or `1.234` may also group thousands, so such a cell is
/// only trusted if it has the mark that goes with the `delimiter`.
pub fn decimal_mark<'a>(mut cells: impl Iterator<Item = &'a str>, delimiter: u8) -> char {
    let shown = |cell: &str| {
        let at = cell.rfind([',', '.'])?;
        let (whole, fraction) = (cell[..at].trim_start_matches(['-', '+', '−']), &cell[at + 1..]);
        let is_group = fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit());
        let may_group = is_group && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        cell[at..].chars().next().filter(|_| !may_group)
    };
    cells.find_map(shown).unwrap_or(if delimiter == b';' { ',' } else { '.' })
}

/// For an f32, rounds once, straight from the digits.
pub fn parse(cell: &str, element: Element, mark: char) -> Option<Number> {
    if let Some(truth) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(Number::Integer(truth as i64));
    }
    let text: Cow<str> = match cell.contains([',', '−']) {
        _ if cell.contains(if mark == '.' { ',' } else { '.' }) => return None,
        true => cell.replace(',', ".").replace('−', "-").into(),
        false => cell.into(),
    };
    if element == Element::F32 {
        let rounded: f32 = text.parse().ok()?;
        return Some(Number::Float(if rounded.is_finite() { rounded.into() } else { text.parse().ok()? }));
    }
    let whole = text
        .split_once('.')
        .filter(|(_, zeros)| zeros.bytes().all(|byte| byte == b'0'))
        .map_or(&*text, |it| it.0);
    whole.parse().map(Number::Integer).or_else(|_| text.parse().map(Number::Float)).ok()
}
