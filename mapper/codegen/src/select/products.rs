//! Reassociates sums so that each product can fuse with an addition.
//!
//! `a * b + c * d + e` takes a multiply, a multiply-add and an add, but `e + a * b + c * d` two multiply-adds.

use ir::{Literal, Range};
use lir::{Function, Inst, Op, Type, Usage, Val, Word, to_args};
use smallvec::SmallVec;

/// Longer chains are left alone, so that the work stays linear.
const LONGEST_CHAIN: usize = 64;

pub(super) fn chain(function: &mut Function, usage: &Usage) {
    // The one use of a product must be the operation that is rewritten, which a dead one is not.
    for root in function.insts.keys().filter(|&root| usage.is_live(root)) {
        add_instead_of_subtracting(function, usage, root);
        let inst = function.insts[root];
        if inst.op != Op::Word(Word::Add) {
            continue;
        }
        for (sum, mut addend) in [(inst.arg(0), inst.arg(1)), (inst.arg(1), inst.arg(0))] {
            let Some((first, links)) = sum_of_products(function, usage, root, sum, addend) else { continue };
            // The addend comes first, and each product moves up to the next addition.
            let mut total = first;
            for (addition, product) in links.into_iter().rev() {
                function.insts[addition].args = to_args(&[total, addend]);
                (total, addend) = (addition, product);
            }
            function.insts[root].args = to_args(&[total, addend]);
            break;
        }
    }
}

/// `a - x * k` as `a + x * -k`, which can be a link of a chain.
fn add_instead_of_subtracting(function: &mut Function, usage: &Usage, root: Val) {
    let inst = function.insts[root];
    if inst.op != Op::Word(Word::Sub) || !belongs_to(function, usage, root, Word::Mul, inst.arg(1)) {
        return;
    }
    let (product, factor) = (inst.arg(1), function.insts[inst.arg(1)].arg(1));
    if let (Some(constant), None) = (function.word(factor), function.word(inst.arg(0))) {
        let negated = Literal::Int(constant.wrapping_neg().into());
        let ty = Type { range: Range::of_literal(negated), ..function.insts[factor].ty };
        let negated = function.insts.push(Inst { op: Op::Const(negated), ty, ..function.insts[factor] });
        function.insts[product].args[1] = Some(negated);
        function.insts[root].op = Op::Word(Word::Add);
    }
}

/// Whether `value` is a `word` that is used once, beside `root`.
fn belongs_to(function: &Function, usage: &Usage, root: Val, word: Word, value: Val) -> bool {
    function.insts[value].op == Op::Word(word)
        && usage.uses[value] == 1
        && usage.are_side_by_side(function, value, root)
}

type ChainLinks = SmallVec<[(Val, Val); 8]>;

/// The first product of `sum`, and from the last to the first, its additions and their other products.
fn sum_of_products(
    function: &Function,
    usage: &Usage,
    root: Val,
    mut sum: Val,
    addend: Val,
) -> Option<(Val, ChainLinks)> {
    let is_own = |word, value| belongs_to(function, usage, root, word, value);
    // A flag is better absorbed by its addition as a carry.
    if is_own(Word::Mul, addend) || is_own(Word::FromFlag, addend) {
        return None;
    }
    let mut links = ChainLinks::new();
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
