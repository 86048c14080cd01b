//! Replaces a select and a store by two stores, if the arithmetic slot is busier than the memory slot.
//!
//! ```text
//! t = select c, a, b; store t    =>    store b; (c) store a
//! ```

use lir::{Function, Op, Val, Word};
use rustc_hash::FxHashMap;

use super::cover::{FlagTest, InstTile, InstTiles, TileSource};
use crate::target::Tables;

pub(super) fn split_selects(function: &Function, tables: &Tables, tiles: &mut InstTiles) {
    let slots = |tile: &InstTile| tile.opcode.map_or(0, |opcode| tables.opcodes[opcode].slots);
    let last = tiles.tiles.last().map(|&(value, _)| value);
    // By store, the condition and the two values. The choices themselves go.
    let mut splits: FxHashMap<Val, Option<[Val; 3]>> = FxHashMap::default();
    for block in tiles.tiles.split(|&(value, _)| function.insts[value].op.is_marker()) {
        let mut work: FxHashMap<u32, u32> = FxHashMap::default();
        block.iter().for_each(|(_, tile)| *work.entry(slots(tile)).or_default() += 1);
        for (store, tile) in block {
            let (Op::Store(_), None, &[TileSource::Value(choice)]) =
                (function.insts[*store].op, tile.guard, &tile.sources[..])
            else {
                continue;
            };
            let Ok(position) = block.binary_search_by_key(&choice, |&(value, _)| value) else { continue };
            let (inst, chooser) = (&function.insts[choice], &block[position].1);
            if inst.op != Op::Word(Word::Select) || chooser.guard.is_some() || tiles.reads[choice] > 1 {
                continue;
            }
            let (computing, storing) = (slots(chooser), slots(tile));
            let (computed, stored) =
                (work[&computing] * tables.places(storing), work[&storing] * tables.places(computing));
            // Spills may want the free slots too. At the program's end nothing overlaps with the choice.
            let pays = if Some(*store) == last { stored <= computed } else { 3 * stored < 2 * computed };
            if pays && computing != storing {
                splits.extend([(*store, Some([0, 1, 2].map(|position| inst.arg(position)))), (choice, None)]);
                work.extend([(computing, work[&computing] - 1), (storing, work[&storing] + 1)]);
            }
        }
    }
    if splits.is_empty() {
        return;
    }
    for (value, tile) in std::mem::take(&mut tiles.tiles) {
        match splits.get(&value) {
            None => tiles.tiles.push((value, tile)),
            Some(None) => {}
            Some(&Some([flag, if_set, if_clear])) => {
                let store = |source, guard| InstTile {
                    sources: [TileSource::Value(source)][..].into(),
                    guard,
                    ..tile.clone()
                };
                // The value that is ready first is stored first.
                let rank = |value| (function.word(value).is_none(), value);
                let negated = rank(if_set) < rank(if_clear);
                let (first, second) = if negated { (if_set, if_clear) } else { (if_clear, if_set) };
                let guard = Some(FlagTest { value: flag, negated });
                tiles.tiles.extend([(value, store(first, None)), (value, store(second, guard))]);
                tile.index.into_iter().for_each(|index| tiles.reads[index] += 1);
            }
        }
    }
}
