//! Range analysis of a legalised function, with each word read as signed.

use cranelift_entity::SecondaryMap;
use ir::{Elem, Kind, Range, Storage};

use crate::{Function, Inst, Op, Sign, Val, Word};

const WORD: Range = Range::new(i32::MIN as i64, i32::MAX as i64);

pub(super) fn of(function: &Function) -> SecondaryMap<Val, Range> {
    let mut ranges = SecondaryMap::with_default(WORD);
    // A constant may come after its users.
    for value in function.insts.keys() {
        if let Some(constant) = function.word(value) {
            ranges[value] = Range::exactly(constant.into());
        }
    }
    for (value, inst) in function.insts.iter().filter(|(_, inst)| !matches!(inst.op, Op::Const(_))) {
        let operands = inst.args.map(|operand| operand.map_or(WORD, |operand| ranges[operand]));
        ranges[value] =
            Some(infer(function, inst, operands)).filter(|&range| WORD.contains(range)).unwrap_or(WORD);
    }
    ranges
}

/// The range as an operation with this sign sees it.
pub(super) fn read(sign: Sign, range: Range) -> Range {
    if sign == Sign::Unsigned && range.min < 0 { sign.range() } else { range }
}

fn infer(function: &Function, inst: &Inst, [a, b, c]: [Range; 3]) -> Range {
    match inst.op {
        _ if inst.ty.kind == Kind::Bool => Range::BOOL,
        Op::Word(word) => of_word(word, a, b, c),
        Op::Assume(range) if range.overlaps(a) => range.intersect(a),
        Op::Load(access) if access.storage != Storage::F32 => Range::of(access.storage),
        Op::Get(variable) => function.variables[variable].range,
        Op::EachLane(_) => inst.ty.range,
        Op::CountLanes => Range::new(0, inst.lanes.into()),
        Op::Shuffle(_) => a.union(b),
        Op::Assume(_) | Op::Lane(_) | Op::Compress | Op::Expand => a,
        Op::AnyLane if Range::BOOL.contains(a) => Range::BOOL,
        _ => WORD,
    }
}

fn of_word(word: Word, a: Range, b: Range, c: Range) -> Range {
    let as_read = |elem: Elem, sign| elem.range(&[read(sign, a), read(sign, b)]);
    match word {
        Word::Add => Elem::Add.range(&[a, b]),
        Word::Sub => Elem::Sub.range(&[a, b]),
        Word::Mul => Elem::Mul.range(&[a, b]),
        Word::And => Elem::And.range(&[a, b]),
        Word::Or => Elem::Or.range(&[a, b]),
        Word::Xor => Elem::Xor.range(&[a, b]),
        Word::Abs => Elem::Abs.range(&[a]),
        Word::AbsDiff(sign) => Elem::Abs.range(&[as_read(Elem::Sub, sign)]),
        Word::Min(sign) => as_read(Elem::Min, sign),
        Word::Max(sign) => as_read(Elem::Max, sign),
        Word::Shl if b.min >= 0 && b.max < 32 => Elem::Shl.range(&[a, b]),
        Word::Shr(sign) => Elem::Shr.range(&[read(sign, a), read(Sign::Unsigned, b)]),
        Word::Div => Range::new(0, read(Sign::Unsigned, a).max / b.min.max(1)),
        Word::MulHigh(sign) => {
            let ((a_min, a_max), (b_min, b_max)) = (read(sign, a).wide(), read(sign, b).wide());
            let corners = [a_min * b_min, a_min * b_max, a_max * b_min, a_max * b_max];
            corners
                .map(|product| Range::exactly((product >> 32) as i64))
                .into_iter()
                .reduce(Range::union)
                .unwrap_or(WORD)
        }
        Word::Select => b.union(c),
        Word::FromFlag => Range::BOOL,
        _ => WORD,
    }
}
