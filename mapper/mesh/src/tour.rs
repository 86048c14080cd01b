//! What gathers and scatters share: how far their pixels must go, which is found at run time, and the moving of whole
//! blocks by such distances.
//!
//! A *distance* is in PEs, round the ring of a row or a column. It counts from half-way back, so it is never negative.

use ir::{Axis, Combine, Kind, Range, Storage};
use kernel::graph::{KernelBuilder, Node, View, WORD_BYTES};
use lir::{Builder, Expected, Place, Val};

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// The operations charged for copying a word. It is high so that only very short copies are unrolled.
const WEIGHT_OF_A_WORD: i32 = 200;
/// The words in flight take at most `1 / SHARE_OF_REGISTERS` of a PE's registers.
const SHARE_OF_REGISTERS: i32 = 4;

/// The distances from `first` to `last`, which the controller holds.
#[derive(Clone, Copy)]
pub struct Leg {
    pub first: Val,
    pub last: Val,
    /// What they are likely to be, and whether that depends on the data.
    pub likely: Option<(Range, bool)>,
}

impl Leg {
    /// A count that follows from the likely distances.
    pub fn expect(self, count: impl Fn(Range) -> f64) -> Option<Expected> {
        self.likely.map(|(distances, depends_on_data)| Expected::new(count(distances), depends_on_data))
    }

    /// How many distances a batch of at most `most` has, on average.
    pub fn expect_batch(self, most: i64) -> Option<Expected> {
        self.expect(|it| (it.max - it.min + 1) as f64 / ((it.max - it.min) / most + 1) as f64)
    }
}

impl Geometry {
    /// The distance of a pixel that stays in its PE.
    pub fn no_distance(&self, axis: Axis) -> i64 {
        i64::from(self.array[axis] / 2)
    }

    /// For each pixel, the distance to the pixel of `other` at `coordinate`, and that one's place in its block.
    pub fn locate(
        &self,
        builder: &mut KernelBuilder,
        other: &Self,
        coordinate: Node,
        axis: Axis,
    ) -> (Node, Node) {
        if self.stays(builder, other, coordinate, axis) {
            return (builder.term(self.no_distance(axis)), builder.position(self.pixels(), axis));
        }
        let samples = builder.samples(coordinate);
        let (length, count) = (i64::from(other.block[axis]), i64::from(self.array[axis]));
        let coordinate = builder.confine(coordinate, i64::from(other.size[axis]) - 1);
        let index = self.index(&mut builder.lir, axis);
        let bias = builder.lir.sub(count + self.no_distance(axis), index);
        let (owner, bias) = (builder.div(coordinate, length), builder.uniform(bias));
        let distance = builder.add(owner, bias);
        let (distance, block) = (builder.rem(distance, count), i64::from(self.block[axis]));
        let between =
            |to: i64, from: i64| (to / length - from / block + self.no_distance(axis)).rem_euclid(count);
        builder.sampled(distance, samples.map(|it| it.zip(&it.coordinate(axis), between)));
        (distance, builder.rem(coordinate, length))
    }

    /// Whether `coordinate` is each pixel's own, and `other` has that in the same PE.
    pub fn stays(&self, builder: &mut KernelBuilder, other: &Self, coordinate: Node, axis: Axis) -> bool {
        self.block[axis] == other.block[axis] && coordinate == self.coordinate(builder, self.pixels(), axis)
    }

    /// From the least to the greatest of some images of distances.
    pub fn leg(&self, builder: &mut KernelBuilder, images: Vec<Node>) -> Leg {
        let samples = images.iter().filter_map(|&image| builder.samples(image));
        let likely =
            samples.map(|it| (it.range(), it.depend_on_data)).reduce(|a, b| (a.0.union(b.0), a.1 || b.1));
        let [first, last] = self.extremes(builder, images);
        Leg { first, last, likely }
    }

    fn extremes(&self, builder: &mut KernelBuilder, mut images: Vec<Node>) -> [Val; 2] {
        images.sort_unstable();
        images.dedup();
        let range = images.iter().map(|&image| builder.graph[image].range).reduce(Range::union);
        if let Some(only) = range.and_then(Range::single) {
            return [builder.lir.int(only); 2];
        }
        let combines = [Combine::Min, Combine::Max].map(|combine| {
            let elem = combine.elem(Kind::Int);
            let image = images[1..].iter().fold(images[0], |all, &image| builder.elem(elem, &[all, image]));
            (combine, builder.store(self.pixels(), image))
        });
        combines.map(|(combine, image)| self.reduce(builder, self.pixels(), combine, image))
    }

    /// Opens a loop over the distances `first..=last`, and returns the current distance.
    pub fn begin_leg(
        &self,
        builder: &mut KernelBuilder,
        axis: Axis,
        leg @ Leg { first, last, .. }: Leg,
        step: i64,
    ) -> Val {
        let (lir, distances) = (&mut builder.lir, Range::new(0, i64::from(self.array[axis]) - 1));
        let further = lir.sub(last, first);
        let further = lir.assume(further, distances);
        let steps = lir.div(further, step);
        let count = lir.add(steps, 1);
        lir.begin_expected_repeat(count, false, leg.expect(|it| ((it.max - it.min) / step + 1) as f64));
        lir.induction(first, step as i32, distances)
    }
}

/// A block in memory, as whole words.
#[derive(Clone, Copy)]
pub struct BlockWords {
    pub place: Place,
    pub bytes: i64,
}

impl BlockWords {
    /// A view that has an object to itself.
    pub fn of(builder: &KernelBuilder, view: View) -> Self {
        let object = builder.layout(view).object;
        Self {
            place: Place { object, index: None, offset: 0 },
            bytes: builder.lir.function().objects[object].bytes as i64,
        }
    }

    /// The block that lies `blocks` blocks further on in memory.
    pub fn after(self, blocks: i64) -> Self {
        Self { place: Place { offset: (blocks * self.bytes) as i32, ..self.place }, ..self }
    }

    pub fn words(self) -> i32 {
        (self.bytes / i64::from(WORD_BYTES)) as i32
    }

    /// Runs `body` for each group of words that can travel in registers, with its first byte and its size. The last
    /// group may overlap the one before.
    pub fn in_groups(self, builder: &mut KernelBuilder, mut body: impl FnMut(&mut KernelBuilder, Val, i32)) {
        let words = self.words();
        let groups = (words - 1) / (builder.costs.registers as i32 / SHARE_OF_REGISTERS).max(1) + 1;
        let group = (words - 1) / groups + 1;
        Repetition::new(groups, i32::MAX).step(group * WORD_BYTES).in_order().each(
            builder,
            |builder, first| {
                let first = builder.lir.min(first, i64::from((words - group) * WORD_BYTES));
                body(builder, first, group);
            },
        );
    }

    /// So many words, from `index` bytes in.
    pub fn load(self, lir: &mut Builder, index: Val, count: i32) -> Vec<Val> {
        (0..count).map(|word| lir.load(self.word(index, word), Storage::U32)).collect()
    }

    pub fn store(self, lir: &mut Builder, index: Val, words: &[Val], guard: Option<Val>) {
        (0..)
            .zip(words)
            .for_each(|(word, &value)| lir.store(self.word(index, word), Storage::U32, value, guard));
    }

    fn word(self, index: Val, word: i32) -> Place {
        Place { index: Some(index), offset: word * WORD_BYTES, ..self.place }
    }

    /// Copies the block, or that of the next PE along `link`.
    pub fn copy(self, builder: &mut KernelBuilder, to: Self, link: Option<Link>) {
        Repetition::new(self.words(), WEIGHT_OF_A_WORD).step(WORD_BYTES).each(builder, |builder, word| {
            let lir = &mut builder.lir;
            let [from, to] = [self.place, to.place].map(|place| Place {
                index: Some(place.index.map_or(word, |index| lir.add(index, word))),
                ..place
            });
            let word = lir.load(from, Storage::U32);
            let word = link.map_or(word, |link| link.hop(lir, word, 1));
            lir.store(to, Storage::U32, word, None);
        });
    }

    /// Replaces each block by the one that lies as far on as the start of a leg does from `zero`, or with a `sign` of -1
    /// as far back.
    pub fn travel(self, builder: &mut KernelBuilder, axis: Axis, leg: Leg, zero: i64, sign: i64) {
        let offset = builder.lir.sub(leg.first, zero);
        for (higher, sign) in [(true, sign), (false, -sign)] {
            let forward = builder.lir.mul(offset, sign);
            let count = builder.lir.max(forward, 0);
            builder.lir.begin_expected_repeat(
                count,
                false,
                leg.expect(|it| (sign * (it.min - zero)).max(0) as f64),
            );
            self.copy(builder, self, Some(Link { axis, higher, edge: None }));
            builder.lir.end();
        }
    }
}
