//! Reorders sums so that each product has an addition to join.
//!
//! `a * b + c * d + e` takes a multiply, a multiply-add and an add, but `e + a * b + c * d` two multiply-adds.

use smallvec::SmallVec;

use super::usage::Usage;
use crate::lir::{Function, Op, Val, Word, pack};

/// Longer chains are left alone, so that the work stays linear.
const LONGEST_CHAIN: usize = 64;

pub(super) fn chain(function: &mut Function, usage: &Usage) {
    for root in function.insts.keys() {
        let inst = function.insts[root];
        if inst.op != Op::Word(Word::Add) || !usage.is_live(root) {
            continue;
        }
        for (sum, mut addend) in [(inst.arg(0), inst.arg(1)), (inst.arg(1), inst.arg(0))] {
            let Some((first, links)) = sum_of_products(function, usage, root, sum, addend) else { continue };
            // The addend goes in first, and each product moves up to the next addition.
            let mut total = first;
            for (addition, product) in links.into_iter().rev() {
                function.insts[addition].args = pack(&[total, addend]);
                (total, addend) = (addition, product);
            }
            function.insts[root].args = pack(&[total, addend]);
            break;
        }
    }
}

type Links = SmallVec<[(Val, Val); 8]>;

/// The first product of `sum`, and from the last to the first, its additions and their other products.
fn sum_of_products(
    function: &Function,
    usage: &Usage,
    root: Val,
    mut sum: Val,
    addend: Val,
) -> Option<(Val, Links)> {
    let is_own = |word, value: Val| {
        let inst = &function.insts[value];
        inst.op == Op::Word(word)
            && usage.uses[value] == 1
            && usage.parent[value] == usage.parent[root]
            && inst.ty.unit == function.insts[root].ty.unit
    };
    // A flag would sooner join its addition as a carry.
    if is_own(Word::Mul, addend) || is_own(Word::FromFlag, addend) {
        return None;
    }
    let mut links = Links::new();
    while links.len() < LONGEST_CHAIN
        && is_own(Word::Add, sum)
        && (addend < sum || function.word(addend).is_some())
    {
        let (a, b) = (function.insts[sum].arg(0), function.insts[sum].arg(1));
        let (rest, product) =
            [(a, b), (b, a)].into_iter().find(|&(_, product)| is_own(Word::Mul, product))?;
        links.push((sum, product));
        if is_own(Word::Mul, rest) {
            return Some((rest, links));
        }
        sum = rest;
    }
    None
}
