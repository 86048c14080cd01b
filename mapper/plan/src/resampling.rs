//! Groups the affine reads of a nest. Those whose maps differ by whole steps of the nest are shifts of one image.
//!
//! ```text
//! a[2x - 2], a[2x], a[2x + 2], a[2x + 1]  →  even[x - 1], even[x], even[x + 1], odd[x]
//! ```

use ir::{Affine, Axis, Value};
use rustc_hash::FxHashMap;

use crate::nest::{Expr, Nest, Source};
use crate::program::Program;
use crate::space::{PerAxis, Point, Reach};

/// The furthest apart that the reads of one group lie, in steps of the nest.
const WIDEST: i32 = 32;

/// An image of the nest's size, whose pixels are a source's at the positions that a map gives. The map also holds
/// outside the nest's domain, as far as `reach`.
#[derive(Clone, Debug)]
pub struct Resampling {
    pub source: Source,
    /// For the `x` and the `y` of the source. One follows each axis of the nest.
    pub map: PerAxis<Affine>,
    /// It includes the offset 0.
    pub reach: Reach,
    /// The stages that read it, and their offsets.
    pub reads: Vec<(Value, Point)>,
}

/// Each [`Expr::Resample`] of the nest is in one group.
pub fn resamplings(program: &Program, nest: &Nest) -> Vec<Resampling> {
    let reads = nest.stages.iter().filter_map(|stage| match stage.expr {
        Expr::Resample(source, map) => Some((stage.value, source, map)),
        _ => None,
    });
    // A group starts from its least offsets, which are the likeliest to line up with a block or a vector.
    let (mut reads, mut groups) = (Vec::from_iter(reads), Vec::<Resampling>::new());
    share_borders(program, &mut reads);
    reads.sort_by_key(|(.., map)| (map.x.offset.abs() + map.y.offset.abs(), -map.x.offset - map.y.offset));
    for (stage, source, map) in reads {
        if groups.iter_mut().find_map(|group| group.join(stage, source, map)).is_none() {
            groups.push(Resampling {
                source,
                map,
                reach: Reach::default(),
                reads: vec![(stage, Point::ZERO)],
            });
        }
    }
    groups
}

/// A read that stays inside its source suits any border rule, so it takes that of the source's other reads.
fn share_borders(program: &Program, reads: &mut [(Value, Source, PerAxis<Affine>)]) {
    let size = |image: Value| program.module.values[image].ty.size().expect("it is an image");
    let is_inside = |&(stage, source, map): &(Value, Source, PerAxis<Affine>)| {
        Axis::BOTH
            .into_iter()
            .all(|axis| size(source.value)[axis].inside().contains(map[axis].over(size(stage))))
    };
    let outside = reads.iter().rev().filter(|read| !is_inside(read));
    let rules: FxHashMap<Value, Source> = outside.map(|&(_, source, _)| (source.value, source)).collect();
    for read in reads.iter_mut().filter(|read| is_inside(read)) {
        read.1 = rules.get(&read.1.value).copied().unwrap_or(read.1);
    }
}

impl Resampling {
    fn join(&mut self, stage: Value, source: Source, map: PerAxis<Affine>) -> Option<()> {
        let mut offset = Point::ZERO;
        for (own, other) in Axis::BOTH.map(|axis| (self.map[axis], map[axis])) {
            offset[own.axis] = (other.offset - own.offset).checked_div(own.scale).unwrap_or(0);
            (other == Affine { offset: own.offset + own.scale * offset[own.axis], ..own }).then_some(())?;
        }
        let reach = self.reach.union(Reach::at(offset));
        (source == self.source && reach.growth().x.max(reach.growth().y) <= WIDEST).then(|| {
            self.reach = reach;
            self.reads.push((stage, offset));
        })
    }
}
