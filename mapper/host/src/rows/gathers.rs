//! Finds the gathers that read neighbouring pixels of one row, as the taps of a bilinear read do. One load of a word or
//! of two then serves them all.
//!
//! ```text
//! at(a, i, j), at(a, i + 1, j)  →  w = the word at (i, j); w & 255, w >> 8 * (clamp(i + 1) - clamp(i)) & 255
//! ```

use ir::{Elem, Storage, Value};
use kernel::lower::stages::Stages;
use plan::{Affine, Expr, Index};
use rustc_hash::FxHashMap;

/// For each gather that has such neighbours, the leftmost of those that share its load.
pub fn leftmost(stages: &Stages) -> FxHashMap<Value, Value> {
    let mut groups: Vec<(_, Vec<(i64, Value)>)> = Vec::new();
    for stage in stages.nest.stages.iter().filter(|stage| stage.expr.gathered().is_some()) {
        let Expr::Read(source, at) = &stage.expr else { continue };
        let (base, offset) = base_and_offset(stages, &at.x);
        let key = (source.value, base, &at.y);
        match groups.iter_mut().find(|group| group.0 == key) {
            Some((_, reads)) => reads.push((offset, stage.value)),
            None => groups.push((key, vec![(offset, stage.value)])),
        }
    }
    let mut found = FxHashMap::default();
    for ((source, ..), mut reads) in groups {
        let storage = stages.buffer(source).map(|buffer| stages.program.buffers[buffer].storage);
        let together = match storage {
            None | Some(Storage::Bool | Storage::I64) => continue,
            Some(storage) => (4 / i64::from(storage.bytes())).max(2),
        };
        reads.sort_unstable();
        let mut rest = &reads[..];
        while let Some(&(first, leftmost)) = rest.first() {
            let shared;
            (shared, rest) = rest.split_at(rest.partition_point(|&(offset, _)| offset < first + together));
            found.extend(shared.iter().map(|&(_, read)| (read, leftmost)).filter(|_| shared.len() > 1));
        }
    }
    found
}

/// A position as another plus a constant. The sum does not wrap.
fn base_and_offset(stages: &Stages, position: &Index) -> (Index, i64) {
    let program = stages.program;
    match *position {
        Index::Affine(map @ Affine { offset, divisor, .. }) => (
            Index::Affine(Affine { offset: offset.rem_euclid(divisor), ..map }),
            offset.div_euclid(divisor).into(),
        ),
        Index::Computed(sum)
            if let Some(Expr::Elem(Elem::Add, terms)) = stages.get(sum).map(|stage| &stage.expr)
                && let Some(offset) = program.constants[terms[1]].and_then(|it| it.integer())
                && program.ranges[sum].bits() < 62 =>
        {
            (Index::Computed(terms[0]), offset)
        }
        _ => (position.clone(), 0),
    }
}
