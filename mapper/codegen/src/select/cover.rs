//! Covers a legalised function with instructions by maximal munch (Cattell), from its end to its start.
//!
//! A *tile* is one instruction together with the operations that it computes.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use lir::{Access, Compared, Function, Inst, Op, Packed, Relation, Usage, Val, Word};
use smallvec::SmallVec;

use super::matcher::{Matcher, RuleMatch};
use super::rule::RuleTable;
use super::{Instructions, memory};
use crate::error::Error;
use crate::mir::{Opcode, Unit};

#[derive(Clone, Copy, Debug)]
pub(super) enum TileSource {
    Value(Val),
    Int(i32),
}

/// A flag as a guard or a branch tests it.
#[derive(Clone, Copy, Debug)]
pub(super) struct FlagTest {
    pub value: Val,
    pub negated: bool,
}

impl FlagTest {
    /// Looks through what the test does itself: negation, and a scalar's comparison with zero.
    pub fn of(function: &Function, mut value: Val) -> Self {
        let mut negated = false;
        loop {
            let inst = &function.insts[value];
            match inst.op {
                Op::Word(Word::FlagNot) => negated = !negated,
                Op::Word(Word::Compare(relation @ (Relation::Eq | Relation::Ne), Compared::Int(_)))
                    if inst.ty.unit == Unit::Scalar && function.word(inst.arg(1)) == Some(0) =>
                {
                    negated ^= relation == Relation::Eq;
                }
                _ => return Self { value, negated },
            }
            value = inst.arg(0);
        }
    }
}

/// The instruction that computes a value or has an effect. Markers and copies have no opcode.
#[derive(Clone, Debug, Default)]
pub(super) struct InstTile {
    pub opcode: Option<Opcode>,
    pub sources: SmallVec<[TileSource; 3]>,
    pub access: Option<Access>,
    pub index: Option<Val>,
    pub guard: Option<FlagTest>,
    /// The result where the guard fails.
    pub otherwise: Option<Val>,
    /// The instruction has another result before this one.
    pub has_twin: bool,
    /// The value that the other result is, if the function has it.
    pub twin: Option<Val>,
}

impl InstTile {
    pub fn new(opcode: Opcode, sources: SmallVec<[TileSource; 3]>) -> Self {
        Self { opcode: Some(opcode), sources, ..Self::default() }
    }

    pub fn leaves(&self) -> impl Iterator<Item = Val> + '_ {
        let sources = self.sources.iter().filter_map(|source| match *source {
            TileSource::Value(value) => Some(value),
            TileSource::Int(_) => None,
        });
        sources.chain(self.index).chain(self.guard.map(|guard| guard.value)).chain(self.otherwise)
    }
}

pub(super) struct InstTiles {
    /// In program order.
    pub tiles: Vec<(Val, InstTile)>,
    /// How often the tiles read each value.
    pub reads: SecondaryMap<Val, u32>,
}

pub(super) fn cover(
    function: &Function,
    usage: &Usage,
    table: &RuleTable,
    target: &dyn Instructions,
    combine: bool,
) -> Result<InstTiles, Error> {
    let (reads, kept) = (SecondaryMap::new(), EntitySet::new());
    let mut cover =
        Cover { function, usage, table, target, combine, reads, kept, absorbed: EntitySet::new() };
    // An operation with several users disappears only if every user absorbs it. If the first pass finds that it must
    // be computed anyway, the second lets all its users read it.
    let mut tiles = cover.run()?;
    for value in std::mem::take(&mut cover.absorbed).iter() {
        if cover.reads[value] > 0 {
            cover.kept.insert(value);
        }
    }
    if !cover.kept.is_empty() {
        cover.reads.clear();
        tiles = cover.run()?;
    }
    Ok(InstTiles { tiles, reads: cover.reads })
}

struct Cover<'a> {
    function: &'a Function,
    usage: &'a Usage,
    table: &'a RuleTable,
    target: &'a dyn Instructions,
    combine: bool,
    /// By the tiles chosen so far, which are the later ones.
    reads: SecondaryMap<Val, u32>,
    absorbed: EntitySet<Val>,
    kept: EntitySet<Val>,
}

impl Cover<'_> {
    fn run(&mut self) -> Result<Vec<(Val, InstTile)>, Error> {
        let mut tiles: Vec<(Val, InstTile)> = Vec::new();
        for (value, inst) in self.function.insts.iter().rev() {
            let is_wanted = match inst.op {
                Op::Const(_) | Op::LaneIndex(_) => false,
                op if op.gives_value() => self.reads[value] > 0,
                _ => self.usage.is_live(value),
            };
            if is_wanted && tiles.last().is_none_or(|(_, last)| last.twin != Some(value)) {
                let tile = self.tile(value, inst)?;
                tile.leaves().for_each(|leaf| self.reads[leaf] += 1);
                tiles.push((value, tile));
            }
        }
        tiles.reverse();
        Ok(tiles)
    }

    fn tile(&mut self, value: Val, inst: &Inst) -> Result<InstTile, Error> {
        let values =
            |operands: &[Option<Val>]| operands.iter().flatten().copied().map(TileSource::Value).collect();
        let condition = |flag: Option<Val>| flag.map(|flag| FlagTest::of(self.function, flag));
        let transfer = |unit, sources| {
            InstTile::new(self.target.instruction(self.target.transfer(inst.op), unit), sources)
        };
        if let Some(tile) = self.target.packing().and_then(|_| memory::tile(self.function, self.target, inst))
        {
            return Ok(tile);
        }
        let [first, second, third] = inst.args;
        Ok(match inst.op {
            Op::Word(word) => {
                let guarded = match word {
                    _ if !self.target.has_guards() => None,
                    _ if self
                        .target
                        .packing()
                        .is_some_and(|packing| !packing.abilities().has_mask_registers) =>
                    {
                        None
                    }
                    Word::FlagAnd | Word::FlagOr => self.logic_as_guard(value, inst)?,
                    _ => self.select_as_guard(value, inst)?,
                };
                return guarded.map_or_else(|| self.by_rule(value, word), Ok);
            }
            Op::Load(access) | Op::Store(access) => {
                let tile = transfer(self.function.objects[access.object].unit, values(&[second]));
                InstTile { access: Some(access), index: first, guard: condition(third), ..tile }
            }
            Op::Intrinsic(number) | Op::Effect(number) => {
                let mut tile = transfer(inst.ty.unit, values(&inst.args));
                tile.sources.push(TileSource::Int(number as i32));
                tile
            }
            Op::Neighbour { .. } => transfer(Unit::Vector, values(&inst.args)),
            Op::AnyLane => InstTile { guard: condition(second), ..transfer(Unit::Vector, values(&[first])) },
            Op::If | Op::BreakIf => InstTile { guard: condition(first), ..InstTile::default() },
            _ => InstTile { sources: values(&inst.args), ..InstTile::default() },
        })
    }

    /// `select(c, f(…), old)` as `f` under a guard, if nothing later needs `old`, so that `f` can overwrite it.
    fn select_as_guard(&mut self, root: Val, select: &Inst) -> Result<Option<InstTile>, Error> {
        if !self.combine || !matches!(select.op, Op::Word(word) if word.is_choice()) {
            return Ok(None);
        }
        let mut guard = FlagTest::of(self.function, select.arg(0));
        for (new, old) in [(select.arg(1), select.arg(2)), (select.arg(2), select.arg(1))] {
            let inst = &self.function.insts[new];
            let can_move = match inst.op {
                Op::Word(word) => !word.is_choice(),
                Op::Load(_) => new.index() + 1 == root.index(),
                op => matches!(op, Op::Neighbour { .. }),
            };
            let can_be_guarded = can_move && self.usage.uses[new] == 1 && self.is_beside(new, root);
            if can_be_guarded && self.dies_at(old, root) {
                let tile = self.tile(new, inst)?;
                if tile.guard.is_none() {
                    return Ok(Some(InstTile { guard: Some(guard), otherwise: Some(old), ..tile }));
                }
            }
            guard.negated = !guard.negated;
        }
        Ok(None)
    }

    /// Logic on a mask and a packed comparison, as that comparison in the lanes that the mask leaves open.
    fn logic_as_guard(&mut self, root: Val, logic: &Inst) -> Result<Option<InstTile>, Error> {
        let op = |value: Val| self.function.insts[value].op;
        let is_comparison = |value| matches!(op(value), Op::Word(Word::Packed(Packed::Compare(..), _)));
        let pairs = [(logic.arg(1), logic.arg(0)), (logic.arg(0), logic.arg(1))];
        let Some((new, old)) = pairs.into_iter().find(|&(new, old)| {
            self.combine
                && is_comparison(new)
                && self.usage.uses[new] == 1
                && self.is_beside(new, root)
                && op(old) != Op::Word(Word::FlagNot)
                && self.dies_at(old, root)
        }) else {
            return Ok(None);
        };
        let guard = Some(FlagTest { value: old, negated: logic.op == Op::Word(Word::FlagOr) });
        Ok(Some(InstTile { guard, otherwise: Some(old), ..self.tile(new, &self.function.insts[new])? }))
    }

    fn by_rule(&mut self, root: Val, word: Word) -> Result<InstTile, Error> {
        let inst = &self.function.insts[root];
        let rules = self.table.rules(word, inst.ty.unit);
        let is_shared = |value: Val| self.usage.uses[value] > 1;
        let first_match = |may_share: &dyn Fn(Val) -> bool| {
            let may_absorb = |value| {
                self.is_beside(value, root)
                    && !self.kept.contains(value)
                    && (!is_shared(value) || may_share(value))
            };
            let matcher = Matcher { function: self.function, root, may_absorb: &may_absorb };
            rules.iter().find_map(|(rule, opcode)| matcher.apply(rule, *opcode))
        };
        // Absorbing an operation with no other user is a sure gain, so that comes first. Next come those that may
        // still disappear, and among them those that other users have absorbed.
        let may_vanish = |value: Val| self.reads[value] == 0;
        let preferences: [&dyn Fn(Val) -> bool; 3] =
            [&|_| false, &|value| may_vanish(value) && self.absorbed.contains(value), &may_vanish];
        let found = match first_match(&|_| true) {
            Some(found) if found.inner.iter().copied().any(is_shared) => preferences
                .into_iter()
                .filter_map(first_match)
                .find(|other| !other.inner.is_empty())
                .or(Some(found)),
            found => found,
        };
        let RuleMatch { mut tile, inner, twin } =
            found.ok_or_else(|| Error::Internal(format!("the target has no rule for {word:?}")))?;
        inner.into_iter().for_each(|value| _ = self.absorbed.insert(value));
        if let (Word::Packed(Packed::Overwrite, _), Some(guard)) = (word, &mut tile.guard)
            && !self.dies_at(inst.arg(2), root)
            && self.dies_at(inst.arg(1), root)
        {
            guard.negated = !guard.negated;
            (tile.sources[0], tile.otherwise) = (TileSource::Value(inst.arg(2)), Some(inst.arg(1)));
        }
        // Legalisation puts a sum just before its carry.
        tile.twin = twin.and_then(|twin| {
            let before = Val::new(root.index() - 1);
            let other = &self.function.insts[before];
            (other.op == Op::Word(twin) && other.args == inst.args).then_some(before)
        });
        Ok(tile)
    }

    fn is_beside(&self, value: Val, root: Val) -> bool {
        self.usage.are_side_by_side(self.function, value, root)
    }

    fn dies_at(&self, value: Val, root: Val) -> bool {
        let is_in_register = !matches!(self.function.insts[value].op, Op::Const(_) | Op::LaneIndex(_));
        is_in_register && self.reads[value] == 0 && self.is_beside(value, root)
    }
}
