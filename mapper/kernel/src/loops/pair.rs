//! Packs cells into the 16-bit halves of a word, and unpacks them.
//!
//! A pair is a cell and the one two further along its row. So a word of bytes `w` is almost the pair of its even bytes:
//! that pair is `w - 256 * odds`, where `odds` is the pair of the other two.

use ir::{Axis, Storage};
use lir::{Place, Role, Val};
use plan::Point;

use super::cell::Cells;
use super::key::{Grouping, Key, Partial, is_beyond};
use super::lanes;
use super::lanes::{HIGH_LANE, QUAD};
use super::sum::WeightedKeys;
use crate::graph::{Node, NodeExpr, Shifted, View, WORD_BYTES};

const TO_HIGH_LANE: Point = Point::new(2, 0);

impl Cells<'_, '_> {
    /// The pair that holds a single cell, and whether the cell is its high lane.
    pub fn pair_of(&self, key: Key) -> Option<(Key, bool)> {
        let is_high = key.cell.x.rem_euclid(QUAD) >= 2;
        let pair = Key {
            form: Grouping::Pair,
            cell: if is_high { key.cell - TO_HIGH_LANE } else { key.cell },
            ..key
        };
        (key.part == Partial::Whole && self.is_computed_as_pair(pair)).then_some((pair, is_high))
    }

    /// Whether a pair is computed from its operands' pairs. It must not reach past the cells that are needed.
    pub fn is_computed_as_pair(&self, Key { node, cell, .. }: Key) -> bool {
        let Some(used) = self.survey.find(node).filter(|used| used.paired && !is_beyond(cell)) else {
            return false;
        };
        let (start, span) = (self.strip.start.x, used.reach.x);
        let needed = start + span.low.max(0)..start + self.strip.extent.x + span.high.min(0);
        cell.x.rem_euclid(QUAD) < 2 && needed.contains(&cell.x) && needed.contains(&(cell.x + 2))
    }

    /// Assembles a pair from single cells, or from other pairs.
    pub fn pack(&mut self, key: Key) -> Val {
        let mut operands = WeightedKeys::new();
        match lanes::is_bytes(self.builder, key.node) && key.cell.x.rem_euclid(QUAD) == 0 {
            true => self.byte_operands(&[(1, key.node.into())], key.cell, &mut operands),
            false => self.lane_operands(1, key, &mut operands),
        }
        let zero = self.builder.lir.int(0);
        self.add_up(zero, operands)
    }

    /// The operands of a sum of pairs, with weights that are right modulo 2³².
    pub fn pair_operands(&self, terms: &[(i64, Shifted)], cell: Point) -> WeightedKeys {
        let (mut operands, (_, first)) = (WeightedKeys::new(), terms[0]);
        let is_one_row =
            terms.iter().all(|(_, read)| read.node == first.node && read.offset.y == first.offset.y);
        if is_one_row && terms.len() > 1 && lanes::is_bytes(self.builder, first.node) {
            self.byte_operands(terms, cell, &mut operands);
            return operands;
        }
        for &(weight, read) in terms {
            let key = Key { form: Grouping::Pair, ..self.key(read, cell) };
            match self.survey.is_paired(key.node) && !self.is_computed_as_pair(key) {
                true => self.lane_operands(weight, key, &mut operands),
                false => add(&mut operands, weight, key),
            }
        }
        operands
    }

    /// The lanes of a pair as two operands. Scaling by 2¹⁶ drops the high lane, so a pair can serve as its low one.
    fn lane_operands(&self, weight: i64, key: Key, operands: &mut WeightedKeys) {
        let [low, high] = [key.cell, key.cell + TO_HIGH_LANE].map(|cell| self.key(key.node.into(), cell));
        let next = Key { form: Grouping::Pair, ..high };
        add(operands, weight, low);
        add(
            operands,
            weight.wrapping_mul(HIGH_LANE),
            if self.is_computed_as_pair(next) { next } else { high },
        );
    }

    /// The operands of a sum of pairs along a row of bytes, with as few as possible from each word.
    fn byte_operands(&self, terms: &[(i64, Shifted)], cell: Point, operands: &mut WeightedKeys) {
        let mut bytes = WeightedKeys::new();
        for &(weight, read) in terms {
            add(&mut bytes, weight, self.key(read, cell));
            add(&mut bytes, weight.wrapping_mul(HIGH_LANE), self.key(read, cell + TO_HIGH_LANE));
        }
        bytes.sort_by_key(|(_, key)| key.cell.x);
        for word in bytes.chunk_by(|a, b| a.1.cell.x.div_euclid(QUAD) == b.1.cell.x.div_euclid(QUAD)) {
            let first = word[0].1;
            let at =
                |byte: i32| Key { cell: first.cell.with(Axis::X, (first.cell.x & -QUAD) + byte), ..first };
            if self.view_of_bytes(at(0)).is_none() {
                operands.extend_from_slice(word);
                continue;
            }
            let weights: [i64; 4] = std::array::from_fn(|byte| {
                word.iter().find(|&&(_, key)| key == at(byte as i32)).map_or(0, |&(weight, _)| weight)
            });
            let spellings =
                [(true, true), (true, false), (false, true), (false, false)].map(|(whole, odds)| {
                    let mut spelling = WeightedKeys::new();
                    let whole = if whole { weights[0] } else { 0 };
                    let odds = if odds { weights[1] - (whole << 8) } else { 0 };
                    add(&mut spelling, whole, Key { form: Grouping::Quad, ..at(0) });
                    add(&mut spelling, odds, Key { form: Grouping::Pair, ..at(1) });
                    for (byte, in_odds) in [(0, 0), (1, odds), (2, 0), (3, odds.wrapping_mul(HIGH_LANE))] {
                        let rest = weights[byte].wrapping_sub(whole << (8 * byte)).wrapping_sub(in_odds);
                        add(&mut spelling, rest, at(byte as i32));
                    }
                    spelling
                });
            operands
                .extend(spellings.into_iter().min_by_key(WeightedKeys::len).expect("there are spellings"));
        }
    }

    /// The word that holds four cells from `key`'s on.
    pub fn quad(&mut self, key: Key) -> Val {
        let view = self.view_of_bytes(key).expect("the cells lie in a word");
        let place = self.builder.layout(view).place(key.cell, self.pointer(view));
        self.builder.lir.load(place, Storage::U32)
    }

    fn view_of_bytes(&self, Key { mut node, cell, .. }: Key) -> Option<View> {
        loop {
            match self.builder.graph[node].expr {
                _ if is_beyond(cell) => return None,
                NodeExpr::Pad(padding, source) => {
                    let axis = padding.axis;
                    let mut positions = cell[axis]..cell[axis] + if axis == Axis::X { QUAD } else { 1 };
                    let is_stored = |position| {
                        (0..self.grid.extent[axis]).contains(&position)
                            && !self.builder.target.overhangs(self.grid, padding, position)
                    };
                    node = positions.all(is_stored).then(|| self.builder.resolve(source))?;
                }
                ref load => return load.view(),
            }
        }
    }

    /// One lane of a pair, or that lane's high byte.
    pub fn lane(&mut self, pair: Key, is_high: bool, high_byte: bool) -> Val {
        let (word, byte) = (self.value(pair), 2 * i32::from(is_high) + i32::from(high_byte));
        let storage = if high_byte { Storage::U8 } else { Storage::U16 };
        let lir = &mut self.builder.lir;
        if self.is_trial || !self.tiling.unpacks_in_memory(pair.cell.y - self.strip.start.y) {
            let unsigned = lir.and(word, i64::from(u32::MAX));
            let shifted = lir.shr(unsigned, 8 * i64::from(byte));
            return lir.and(shifted, ir::Range::of(storage).max);
        }
        let object = *self.unpacked.entry(word).or_insert_with(|| {
            let object = lir.object(self.grid.unit, WORD_BYTES as u64, Role::Scratch);
            lir.store(Place { object, index: None, offset: 0 }, Storage::U32, word, None);
            object
        });
        lir.load(Place { object, index: None, offset: byte }, storage)
    }

    /// Stores a cell's high byte. In the odd cells of a quad it is already in place, so their word is stored whole.
    pub fn store_high_byte(&mut self, view: View, value: Node, cell: Point) {
        let (pointer, start) = (self.pointer(view), cell.with(Axis::X, cell.x & -QUAD));
        let [evens, odds] =
            [0, 1].map(|x| Key { form: Grouping::Pair, ..self.key(value.into(), start + Point::new(x, 0)) });
        if !self.is_computed_as_pair(evens) || !self.is_computed_as_pair(odds) {
            let whole = self.read(value.into(), cell);
            let byte = self.builder.lir.shr(whole, 8);
            return self.builder.write_cell(view, cell, pointer, byte, None);
        }
        if cell == start {
            let [_, word] = [evens, odds].map(|pair| self.value(pair));
            let place = self.builder.layout(view).place(cell, pointer);
            self.builder.lir.store(place, Storage::U32, word, None);
            for (cell, is_high) in [(cell, false), (cell + TO_HIGH_LANE, true)] {
                let byte = self.lane(evens, is_high, true);
                self.builder.write_cell(view, cell, pointer, byte, None);
            }
        }
    }
}

/// Adds to the weight of an operand, and drops the operand if the weight becomes zero.
fn add(operands: &mut WeightedKeys, weight: i64, key: Key) {
    let known =
        operands.iter().position(|&(_, other)| other == key).map_or(0, |index| operands.remove(index).0);
    let weight = known.wrapping_add(weight) as i32;
    if weight != 0 {
        operands.push((weight.into(), key));
    }
}
