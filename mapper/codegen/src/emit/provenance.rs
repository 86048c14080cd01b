//! The source line of each operation of a listing, for a profile.

use ir::Origin;

use crate::cfg::Cfg;

/// For each word, in the order in which its operations are printed: by slot.
pub fn word_origins(cfg: &Cfg) -> Vec<Vec<Origin>> {
    let mut words = Vec::new();
    for block in &cfg.blocks {
        for word in block.words().filter(|word| !word.is_empty()) {
            let mut positions: Vec<usize> = word.collect();
            positions.sort_by_key(|&position| block.issues[position].slot);
            words.push(positions.into_iter().map(|position| block.ops[position].origin).collect());
        }
    }
    words
}
