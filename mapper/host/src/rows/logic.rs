//! Pairs of logical operations that AVX-512's ternary logic does in one instruction.

use codegen::select::{A, Apply, B, C, Term};
use lir::{Packed, Width, Word};

/// The truth tables of the three operands themselves.
pub const OPERANDS: [u8; 3] = [0xF0, 0xCC, 0xAA];

#[derive(Clone)]
pub struct Formula {
    pub pattern: Term,
    pub table: u8,
}

/// Each formula that joins `A` and `B`, and then `C`: of masks, and of the bits of lanes of each width.
pub fn triples() -> impl Iterator<Item = Formula> {
    let [a, b, c] = [(A, 0), (B, 1), (C, 2)].map(|(pattern, at)| Formula { pattern, table: OPERANDS[at] });
    let of_bits = |width| [Packed::And, Packed::Or, Packed::Xor].map(|logic| Word::Packed(logic, width));
    let mut triples = Vec::new();
    for words in Width::ALL.map(of_bits) {
        triples.extend(joined(words, &a, &b).iter().flat_map(|inner| joined(words, inner, &c)));
    }
    let of_masks = [Word::FlagAnd, Word::FlagOr, Word::FlagXor];
    let not = |of: &Formula| Formula { pattern: Word::FlagNot.of([of.pattern.clone()]), table: !of.table };
    // The first rule that matches is taken, so those that absorb a negation come first.
    for inner in [joined(of_masks, &not(&a), &b), joined(of_masks, &a, &b)].iter().flatten() {
        for (inner, last) in [(inner, &not(&c)), (&not(inner), &c), (inner, &c)] {
            triples.extend(joined(of_masks, inner, last));
        }
    }
    triples.into_iter()
}

fn joined(words: [Word; 3], a: &Formula, b: &Formula) -> [Formula; 3] {
    let tables = [a.table & b.table, a.table | b.table, a.table ^ b.table];
    let pattern = |word: Word| word.of([a.pattern.clone(), b.pattern.clone()]);
    std::array::from_fn(|at| Formula { pattern: pattern(words[at]), table: tables[at] })
}
