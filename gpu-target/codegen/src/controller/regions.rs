//! `grow` and `label`, by hooking and pointer jumping, after Shiloach and Vishkin.
//!
//! Each pixel of the mask points to an earlier pixel of its region. In each round the pointers jump further along, and
//! a pixel whose neighbour points further back hooks the pixel that it points to there. That takes about a round for
//! each doubling of a region's length, and leaves every pixel pointing to the first of its region, the *root*.

use codegen::Error;
use ir::{Axis, Combine, Elem, Kind, Range, Storage, Value};
use lir::{Builder, Val};
use plan::{Direction, PerAxis, Point};

use super::Lowering;
use super::buffers::scratch;
use super::draws::Reads;
use super::scans::Terms;
use crate::fragment::{Fragment, Position, Stages};
use crate::view::View;

/// A pointer has the row in its high half and the column in its low one. This one stands for a pixel outside the mask.
const NONE: i64 = u32::MAX as i64;
const JUMPS: usize = 3;
/// For the prediction.
const USUAL_ROUNDS: f64 = 7.0;

fn pointer(lir: &mut Builder, at: Position) -> Val {
    let row = lir.shl(at.y, 16);
    lir.or(row, at.x)
}

fn position(lir: &mut Builder, pointer: Val) -> Position {
    PerAxis::new(lir.and(pointer, 0xFFFF), lir.shr(pointer, 16))
}

fn read(fragment: &mut Fragment, view: View, at: Position) -> Val {
    fragment.fetch(view, at, false, Range::FULL)
}

/// The word of a table with a bit for each pixel that holds a pixel's, and the place of that bit.
fn bit_of(lir: &mut Builder, at: Position, words_in_a_row: i32) -> (Position, Val) {
    let (row, word) = (lir.mul(at.y, i64::from(words_in_a_row)), lir.shr(at.x, 5));
    (PerAxis::new(lir.add(row, word), lir.int(0)), lir.and(at.x, 31))
}

/// Adds neighbouring fields of 1, 2 and 4 bits, and then the bytes by a product.
fn count_ones(lir: &mut Builder, word: Val) -> Val {
    let bytes = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0F0F_0F0F)].into_iter().fold(
        word,
        |fields, (bits, mask)| {
            let shifted = lir.shr(fields, bits);
            let (low, high) = (lir.and(fields, mask), lir.and(shifted, mask));
            lir.add(low, high)
        },
    );
    let product = lir.mul(bytes, 0x0101_0101);
    let word = lir.and(product, NONE);
    let count = lir.shr(word, 24);
    lir.assume(count, Range::new(0, 32))
}

impl Lowering<'_> {
    pub(super) fn grow(
        &mut self,
        reads: &Reads,
        [seed, allowed]: [Value; 2],
        diagonal: bool,
        into: View,
    ) -> Result<(), Error> {
        let roots = self.roots(reads, allowed, diagonal)?;
        let seeded = self.zeros(reads, into.extent)?;
        self.for_each_pixel(reads, &|stages, at| {
            let (is_seed, fragment) = (stages.value(seed, at), &mut stages.fragment);
            fragment.lir.begin_if(is_seed);
            let root = read(fragment, roots, at);
            let (root, one) = (position(&mut fragment.lir, root), fragment.lir.int(1));
            fragment.scatter("scatter.maxu", seeded.binding(0, 1), root, one);
            fragment.lir.end();
        })?;
        self.fill(reads, &[into], &|Stages { fragment, .. }, at, _| {
            let root = read(fragment, roots, at);
            let place = position(&mut fragment.lir, root);
            let has_seed = read(fragment, seeded, place);
            let (is_allowed, has_seed) = (fragment.lir.ne(root, NONE), fragment.lir.ne(has_seed, 0));
            vec![fragment.lir.and(is_allowed, has_seed)]
        })
    }

    /// The roots become bits in a table, and a region's label is the number of those up to its own.
    pub(super) fn label(
        &mut self,
        reads: &Reads,
        mask: Value,
        diagonal: bool,
        into: View,
    ) -> Result<(), Error> {
        let (roots, words_in_a_row) = (self.roots(reads, mask, diagonal)?, (into.extent.x + 31) / 32);
        let bits = self.zeros(reads, Point::new(words_in_a_row * into.extent.y, 1))?;
        self.for_each_pixel(reads, &|Stages { fragment, .. }, at| {
            let (root, lir) = (read(fragment, roots, at), &mut fragment.lir);
            let own = pointer(lir, at);
            let is_root = lir.eq(root, own);
            lir.begin_if(is_root);
            let (word, place) = bit_of(lir, at, words_in_a_row);
            let bit = lir.shl(1, place);
            fragment.scatter("scatter.add", bits.binding(0, 1), word, bit);
            fragment.lir.end();
        })?;
        let in_word = |Stages { fragment, .. }: &mut Stages, at| {
            let word = read(fragment, bits, at);
            count_ones(&mut fragment.lir, word)
        };
        let (totals, way) =
            (scratch(&mut self.lir, Storage::I32, bits.extent), Direction { axis: Axis::X, backward: false });
        self.scan(
            reads,
            Combine::Sum,
            way,
            Terms { kind: Kind::Int, range: Range::new(0, 32), at: &in_word },
            totals,
        )?;
        self.fill(reads, &[into], &|Stages { fragment, .. }, at, _| {
            let root = read(fragment, roots, at);
            let place = position(&mut fragment.lir, root);
            let (word, place) = bit_of(&mut fragment.lir, place, words_in_a_row);
            let word = word.map(|index| fragment.lir.forget(index));
            let (total, marks, lir) =
                (read(fragment, totals, word), read(fragment, bits, word), &mut fragment.lir);
            let beyond = lir.add(place, 1);
            let later = lir.shr(marks, beyond);
            let later = count_ones(lir, later);
            let (is_inside, label) = (lir.ne(root, NONE), lir.sub(total, later));
            vec![lir.select(is_inside, label, 0)]
        })
    }

    /// The pointer to each pixel's root.
    fn roots(&mut self, reads: &Reads, mask: Value, diagonal: bool) -> Result<View, Error> {
        let extent = self.program.extent(reads.nest.domain);
        // One more row has room for the word that says whether any pixel has hooked.
        let hooked = scratch(&mut self.lir, Storage::U32, extent + Point::new(0, 1));
        let (pointers, jumped) = (View { extent, ..hooked }, scratch(&mut self.lir, Storage::U32, extent));
        self.fill(reads, &[pointers, jumped], &|stages, at, chosen| {
            let (is_inside, lir) = (stages.value(mask, at), &mut stages.fragment.lir);
            let own = pointer(lir, at);
            vec![lir.select(is_inside, own, NONE); chosen.len()]
        })?;
        let flag = PerAxis::new(0, extent.y).map(i64::from);
        let offsets = Point::new(3, 3).points().map(|corner| corner - Point::ONE);
        let offsets = Vec::from_iter(
            offsets.filter(|&offset| offset != Point::ZERO && (diagonal || offset.x * offset.y == 0)),
        );
        self.prediction.depends_on_data = true;
        self.lir.begin_loop();
        self.repeated(USUAL_ROUNDS, |this| {
            let (at, one) = (flag.map(|coordinate| this.lir.int(coordinate)), this.lir.int(1));
            let place = this.place(hooked, at);
            this.lir.store(place, Storage::U32, one, None);
            this.for_each_pixel(reads, &|Stages { fragment, .. }, at| {
                let own = read(fragment, jumped, at);
                let is_inside = fragment.lir.ne(own, NONE);
                let neighbours = Vec::from_iter(offsets.iter().map(|&offset| fragment.moved(at, offset)));
                fragment.lir.begin_if(is_inside);
                let least = neighbours.into_iter().fold(own, |least, at| {
                    let neighbour = read(fragment, jumped, at);
                    fragment.lir.elem(Elem::Min, &[least, neighbour])
                });
                let target = hooked.binding(0, 1);
                fragment.scatter("scatter.minu", target, at, least);
                let hooks = fragment.lir.lt(least, own);
                fragment.lir.begin_if(hooks);
                let (parent, flag, zero) = (
                    position(&mut fragment.lir, own),
                    flag.map(|it| fragment.lir.int(it)),
                    fragment.lir.int(0),
                );
                fragment.scatter("scatter.minu", target, parent, least);
                fragment.scatter("scatter.minu", target, flag, zero);
                (0..2).for_each(|_| fragment.lir.end());
            })?;
            let is_settled = this.lir.load(place, Storage::U32);
            let is_settled = this.lir.ne(is_settled, 0);
            this.lir.break_if(is_settled);
            this.fill(reads, &[jumped], &|Stages { fragment, .. }, at, _| {
                let first = read(fragment, pointers, at);
                let last = (0..JUMPS).fold(first, |pointer, _| {
                    let at = position(&mut fragment.lir, pointer);
                    read(fragment, pointers, at)
                });
                let is_inside = fragment.lir.ne(first, NONE);
                vec![fragment.lir.select(is_inside, last, NONE)]
            })
        })?;
        self.lir.end();
        Ok(jumped)
    }

    fn zeros(&mut self, reads: &Reads, extent: Point) -> Result<View, Error> {
        let view = scratch(&mut self.lir, Storage::U32, extent);
        self.fill(reads, &[view], &|stages, _, _| vec![stages.fragment.lir.int(0)]).map(|()| view)
    }

    /// A draw over the nest's domain whose shader only scatters.
    fn for_each_pixel(&mut self, reads: &Reads, build: &dyn Fn(&mut Stages, Position)) -> Result<(), Error> {
        let draws = self.draws(reads, self.program.extent(reads.nest.domain), 1, &|stages| {
            let at = stages.lane(0);
            build(stages, at)
        })?;
        draws.into_iter().for_each(|draw| self.start(draw));
        Ok(())
    }
}
