//! Replaces packed operations by equivalents in other slots, while that lowers a loop's resource bound.
//!
//! | Operation | Other form |
//! |---|---|
//! | A right shift by a constant | The high half of a product |
//! | A product with a power of two | A left shift |
//! | A maximum beside the minimum of the same values, or the reverse | Their sum less the other |
//! | A selection | A guarded move, after a copy unless it can overwrite an operand |
//! | A selection between a constant and zero | An expansion of the constant |

use cranelift_entity::EntitySet;
use ir::{Literal, Range};
use lir::{Function, Inst, Op, Packed, Sign, Type, Unit, Usage, Val, Width, Word};
use rustc_hash::FxHashMap;

use super::Selector;
use super::cover::{InstTile, InstTiles};
use crate::target::Tables;

#[derive(Clone, Copy)]
struct Alternative {
    value: Val,
    word: Word,
    /// The new second operand.
    constant: Option<i32>,
    from: u32,
    to: u32,
    /// Whether a copy or an addition comes with it.
    is_two: bool,
}

/// One loop's operations, counted by the slots that they can take.
#[derive(Clone, Default)]
struct SlotLoad(FxHashMap<u32, i32>);

impl SlotLoad {
    fn add(&mut self, slots: u32, count: i32) {
        *self.0.entry(slots).or_default() += count;
    }

    fn cycles(&self, tables: &Tables) -> f32 {
        let of = |&slots: &u32| {
            let confined: i32 =
                self.0.iter().filter(|(others, _)| *others & !slots == 0).map(|(_, count)| count).sum();
            confined as f32 / tables.places(slots) as f32
        };
        self.0.keys().chain(&tables.pools).map(of).fold(0.0, f32::max)
    }
}

/// Returns whether anything changed.
pub(super) fn rebalance(
    function: &mut Function,
    usage: &Usage,
    tiles: &InstTiles,
    selector: &Selector,
) -> bool {
    let tables = selector.target.tables();
    let copy = selector
        .info(Op::Word(Word::Packed(Packed::Move, Width::W32)), Unit::Vector)
        .map_or(0, |info| info.slots);
    let survey = LoopTiles::of(function, usage, tiles);
    let mut loops: FxHashMap<Val, (SlotLoad, Vec<Alternative>)> = FxHashMap::default();
    for (value, tile) in tiles.tiles.iter().filter(|(value, _)| survey.varies.contains(*value)) {
        let (Some(opcode), Some(marker)) = (tile.opcode, usage.parent[*value]) else { continue };
        let ((load, rewrites), from) = (loops.entry(marker).or_default(), tables.opcodes[opcode].slots);
        load.add(from, 1);
        load.add(copy, tile.otherwise.is_some_and(|old| !survey.dies(old)).into());
        for (word, constant, is_two) in survey.other_forms(*value, tile) {
            let Some(info) = selector.info(Op::Word(word), Unit::Vector) else { continue };
            if info.latency <= tables.opcodes[opcode].latency || !survey.may_recur(*value) {
                rewrites.push(Alternative { value: *value, word, constant, from, to: info.slots, is_two });
            }
        }
    }
    let mut chosen: Vec<Alternative> = Vec::new();
    let mut rewritten = EntitySet::new();
    for (mut load, mut rewrites) in loops.into_values() {
        rewrites.sort_by_key(|rewrite| rewrite.is_two);
        for rewrite in rewrites {
            let mut trial = load.clone();
            for (slots, count) in [(rewrite.from, -1), (rewrite.to, 1), (copy, rewrite.is_two.into())] {
                trial.add(slots, count);
            }
            if trial.cycles(tables) < load.cycles(tables) && rewritten.insert(rewrite.value) {
                load = trial;
                chosen.push(rewrite);
            }
        }
    }
    chosen.iter().for_each(|rewrite| apply(function, rewrite));
    !chosen.is_empty()
}

fn apply(function: &mut Function, rewrite: &Alternative) {
    let mut inst = Inst { op: Op::Word(rewrite.word), ..function.insts[rewrite.value] };
    if let (Word::Packed(Packed::Sub, _), Some(other_means)) = (rewrite.word, inst.args[2]) {
        inst.args = function.insts[other_means].args;
    }
    if let Some(constant) = rewrite.constant {
        let literal = Literal::Int(constant.into());
        let ty = Type { unit: Unit::Scalar, range: Range::of_literal(literal), ..inst.ty };
        let constant = function.insts.push(Inst { op: Op::Const(literal), args: [None; 3], ty, ..inst });
        inst.args = [inst.args[0], Some(constant), None];
    }
    function.insts[rewrite.value] = inst;
}

struct LoopTiles<'a> {
    function: &'a Function,
    tiles: &'a InstTiles,
    /// The tiles that stay in an innermost loop.
    varies: EntitySet<Val>,
    reads_variable: EntitySet<Val>,
    feeds_variable: EntitySet<Val>,
}

impl<'a> LoopTiles<'a> {
    fn of(function: &'a Function, usage: &Usage, tiles: &'a InstTiles) -> Self {
        let [mut varies, mut reads_variable, mut feeds_variable] = [(); 3].map(|()| EntitySet::new());
        for &(value, ref tile) in &tiles.tiles {
            let op = function.insts[value].op;
            let is_in_loop = usage.parent[value].is_some_and(|marker| usage.is_innermost_loop(marker));
            if is_in_loop && (!matches!(op, Op::Word(_)) || tile.leaves().any(|leaf| varies.contains(leaf))) {
                varies.insert(value);
                if matches!(op, Op::Get(_)) || tile.leaves().any(|leaf| reads_variable.contains(leaf)) {
                    reads_variable.insert(value);
                }
            }
        }
        for &(value, ref tile) in tiles.tiles.iter().rev() {
            if matches!(function.insts[value].op, Op::Set(_)) || feeds_variable.contains(value) {
                feeds_variable.extend(tile.leaves());
            }
        }
        Self { function, tiles, varies, reads_variable, feeds_variable }
    }

    fn may_recur(&self, value: Val) -> bool {
        self.reads_variable.contains(value) && self.feeds_variable.contains(value)
    }

    fn dies(&self, value: Val) -> bool {
        self.varies.contains(value) && self.tiles.reads[value] == 1
    }

    /// Each as its operation, its new second operand, and whether it needs a second operation.
    fn other_forms(&self, value: Val, tile: &InstTile) -> Vec<(Word, Option<i32>, bool)> {
        let inst = &self.function.insts[value];
        let Op::Word(Word::Packed(packed, width)) = inst.op else { return Vec::new() };
        let lane = |position: usize| {
            Some(self.function.word(inst.args[position]?)? & (u32::MAX >> (32 - width.bits())) as i32)
        };
        let with = |packed, constant| (Word::Packed(packed, width), Some(width.repeated(constant)), false);
        let bits = width.bits() as i32;
        match (packed, lane(1)) {
            // A signed factor must stay below one half.
            (Packed::Shr(sign), Some(count))
                if (1 + i32::from(sign == Sign::Signed)..bits).contains(&count) =>
            {
                vec![with(Packed::MulHigh(sign), 1 << (bits - count))]
            }
            (Packed::Mul, Some(factor @ 3..)) if factor.count_ones() == 1 => {
                vec![with(Packed::Shl, factor.ilog2() as i32)]
            }
            (Packed::Min(_) | Packed::Max(_), _) if inst.args[2].is_some() => {
                vec![(Word::Packed(Packed::Sub, width), None, true)]
            }
            (Packed::Select, constant) if tile.guard.is_none() => {
                let is_two = !self.dies(inst.arg(1)) && !self.dies(inst.arg(2));
                let expansion =
                    constant.filter(|_| lane(2) == Some(0)).map(|constant| with(Packed::Expand, constant));
                expansion
                    .into_iter()
                    .chain([(Word::Packed(Packed::Overwrite, width), None, is_two)])
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}
