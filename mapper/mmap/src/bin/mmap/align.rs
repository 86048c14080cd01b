//! Lines up the words of two listings.

use std::collections::HashMap;

use machine::assembly::{Listing, Operand, Operation, Register, Word};

use crate::failure::Failure;

/// Aligning takes quadratic time and memory, so longer listings are aligned stretch by stretch.
const STRETCH_WORDS: usize = 2048;

pub struct Alignment {
    listings: [Listing; 2],
}

impl Alignment {
    pub fn new([left, right]: [&str; 2]) -> Result<Alignment, Failure> {
        let parse = |text| Listing::parse(text, "listing").map_err(Failure::internal);
        Ok(Alignment { listings: [parse(left)?, parse(right)?] })
    }

    /// Whether a one-to-one renaming of registers turns one listing's words into the other's.
    pub fn is_same_up_to_register_names(&self) -> bool {
        let [left, right] = &self.listings;
        let loop_ends = |listing: &Listing| listing.loop_ends.iter().map(|end| end.word).collect::<Vec<_>>();
        loop_ends(left) == loop_ends(right) && canonical_words(left) == canonical_words(right)
    }

    /// Pairs of words, with `None` opposite a word that has no partner.
    pub fn rows(&self) -> Vec<[Option<String>; 2]> {
        let text = |side: usize, index: Option<usize>| Some(self.listings[side].words[index?].to_string());
        self.pairs().into_iter().map(|(left, right)| [text(0, left), text(1, right)]).collect()
    }

    /// `=` marks words with the same operations, `~` words that differ, and `<` or `>` a word on its own.
    pub fn to_text(&self) -> String {
        let cell = |side: usize, index: Option<usize>| {
            index.map(|index| format!("{index:>5}  {}", self.listings[side].words[index])).unwrap_or_default()
        };
        let pairs = self.pairs();
        let width = pairs.iter().map(|&(left, _)| cell(0, left).len()).max().unwrap_or(0);
        let row = |left: &str, mark: char, right: &str| {
            format!("{left:<width$} {mark} {right}").trim_end().to_owned() + "\n"
        };
        let mnemonics = |side: usize, index: usize| mnemonics(&self.listings[side].words[index]);
        let rows = pairs.iter().map(|&pair| {
            let mark = match pair {
                (Some(left), Some(right)) if mnemonics(0, left) == mnemonics(1, right) => '=',
                (Some(_), Some(_)) => '~',
                (Some(_), None) => '<',
                (None, _) => '>',
            };
            row(&cell(0, pair.0), mark, &cell(1, pair.1))
        });
        row("       generated", ' ', "       hand-written") + &rows.collect::<String>()
    }

    pub fn pairs(&self) -> Vec<Pair> {
        let [left, right] =
            self.listings.each_ref().map(|listing| listing.words.iter().map(mnemonics).collect::<Vec<_>>());
        let stretches = left.len().max(right.len()).div_ceil(STRETCH_WORDS);
        let stretch = |words: &[_], index: usize| {
            words.len() * index / stretches..words.len() * (index + 1) / stretches
        };
        let mut pairs = Vec::new();
        for index in 0..stretches {
            let (from_left, from_right) = (stretch(&left, index), stretch(&right, index));
            let aligned = align(&left[from_left.clone()], &right[from_right.clone()]).into_iter();
            pairs.extend(
                aligned.map(|(a, b)| (a.map(|a| a + from_left.start), b.map(|b| b + from_right.start))),
            );
        }
        pairs
    }
}

type Pair = (Option<usize>, Option<usize>);

fn mnemonics(word: &Word) -> Vec<&str> {
    let mut mnemonics: Vec<_> = word.operations.iter().map(|operation| operation.mnemonic.as_str()).collect();
    mnemonics.sort_unstable();
    mnemonics
}

/// The alignment with the fewest words changed, added or removed.
fn align<T: PartialEq>(left: &[T], right: &[T]) -> Vec<Pair> {
    let mut edits = vec![vec![0_u32; right.len() + 1]; left.len() + 1];
    let change = |i: usize, j: usize| u32::from(left[i] != right[j]);
    for i in (0..=left.len()).rev() {
        for j in (0..=right.len()).rev() {
            edits[i][j] = if i == left.len() || j == right.len() {
                (left.len() - i + right.len() - j) as u32
            } else {
                (edits[i + 1][j + 1] + change(i, j)).min(edits[i + 1][j].min(edits[i][j + 1]) + 1)
            };
        }
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while i < left.len() || j < right.len() {
        let is_paired =
            i < left.len() && j < right.len() && edits[i][j] == edits[i + 1][j + 1] + change(i, j);
        let takes_left = is_paired || i < left.len() && edits[i][j] == edits[i + 1][j] + 1;
        let takes_right = is_paired || !takes_left;
        pairs.push((takes_left.then_some(i), takes_right.then_some(j)));
        (i, j) = (i + usize::from(takes_left), j + usize::from(takes_right));
    }
    pairs
}

/// The words with their operations in a fixed order, and with registers numbered by first appearance.
fn canonical_words(listing: &Listing) -> Vec<Vec<Operation>> {
    let mut numbers = HashMap::new();
    let mut first_appearance = |register: Register| {
        let next = numbers.len() as u32;
        *numbers.entry(register).or_insert(next)
    };
    let canonical = |word: &Word| {
        let mut operations = word.operations.clone();
        operations.sort_by_cached_key(|operation| renumbered(operation, |_| 0).to_string());
        operations.iter().map(|operation| renumbered(operation, &mut first_appearance)).collect()
    };
    listing.words.iter().map(canonical).collect()
}

fn renumbered(operation: &Operation, mut number: impl FnMut(Register) -> u32) -> Operation {
    let mut operation = Operation { origin: Default::default(), ..operation.clone() };
    let operands = operation.operands.iter_mut().filter_map(|operand| match operand {
        Operand::Register(register) | Operand::Address { base: Some(register), .. } => Some(register),
        _ => None,
    });
    for register in operation.guard.iter_mut().map(|guard| &mut guard.register).chain(operands) {
        register.index = number(*register);
    }
    operation
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(left: &str, right: &str) -> bool {
        let [left, right] =
            [left, right].map(|words| format!(".format 1\n.machine mesh2\n.size 2x2\n{words}\n"));
        Alignment::new([&left, &right]).unwrap().is_same_up_to_register_names()
    }

    #[test]
    fn a_renaming_must_be_one_to_one() {
        let words = "mov r0, 1 | mov s0, 2\nadd r1, r0, s0";
        assert!(is_same(words, "mov s4, 2 | mov r7, 1\nadd r0, r7, s4"));
        assert!(!is_same(words, "mov r0, 1 | mov s0, 2\nadd r1, r1, s0"));
        assert!(!is_same(words, "mov r0, 3 | mov s0, 2\nadd r1, r0, s0"));
    }

    #[test]
    fn an_extra_word_stands_alone() {
        let pairs = [(Some(0), Some(0)), (Some(1), None), (Some(2), Some(1)), (Some(3), Some(2))];
        assert_eq!(align(b"abcd", b"acx"), pairs);
    }
}
