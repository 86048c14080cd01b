//! Reductions. Each PE folds its block, groups of PEs combine over the links, and the controller reads one
//! PE of each group through the global OR. The size of the groups balances the last two.

use ir::{Axis, Combine, Elem, Kind, Pass, Range, Storage};
use kernel::graph::{Addressing, Grid, KernelBuilder, Node, WORD_BYTES};
use lir::{Builder, Val};
use plan::{PerAxis, Point};

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// More groups than this would lengthen the code for little gain.
const MOST_GROUPS: i64 = 32;
/// The bytes of this many words add up to less than 2¹⁶: 64 × 4 × 255 = 65,280.
const MOST_WORDS_SUMMED: i32 = 64;

impl Geometry {
    pub fn reduce(&self, builder: &mut KernelBuilder, grid: Grid, combine: Combine, source: Node) -> Val {
        let (kind, range) = (builder.graph[source].kind, builder.graph[source].range);
        let inside = self.inside(builder, grid);
        let counted = match combine {
            Combine::Sum if grid.is_packed() => {
                let bits = builder.and(source, inside);
                count_bits(builder, bits, grid)
            }
            _ if grid.is_packed() || kind == Kind::Bool => {
                return truth(builder, grid, combine, source, inside);
            }
            _ if !builder.has_undefined_cells(grid) => source,
            _ => {
                let neutral = builder.constant(combine.identity(kind, range));
                builder.select(inside, source, neutral)
            }
        };
        let in_words = (combine == Combine::Sum).then(|| sum_in_words(builder, grid, counted)).flatten();
        let own = in_words.unwrap_or_else(|| builder.fold(grid, combine, counted));
        self.across_array(builder, combine, own)
    }

    /// Combines one value from each PE. Those that hold no pixels must have a neutral one.
    fn across_array(&self, builder: &mut KernelBuilder, combine: Combine, own: Val) -> Val {
        let (kind, used) = (builder.lir.kind(own), Point::from_fn(|axis| self.used(axis)));
        let group = if builder.style.compact { used } else { best_group(used) };
        let groups = Point::from_fn(|axis| (used[axis] + group[axis] - 1) / group[axis]);
        let mut total = own;
        for axis in Axis::BOTH {
            let neutral = combine.identity(kind, builder.lir.range(total));
            let edge = (groups[axis] * group[axis] > self.array[axis]).then(|| builder.lir.constant(neutral));
            total = Link { axis, higher: true, edge }.chain(group[axis] - 1).combine(builder, combine, total);
        }
        builder.note(format!(
            "a reduction over groups of {} x {} PEs, then {} read by the global OR",
            group.x,
            group.y,
            groups.area()
        ));
        let lir = &mut builder.lir;
        let parts: Vec<Val> = (groups.points())
            .map(|leader| {
                let place = PerAxis::from_fn(|axis| lir.int((leader[axis] * group[axis]).into()));
                self.read(lir, total, place)
            })
            .collect();
        parts[1..].iter().fold(parts[0], |all, &part| lir.elem(combine.elem(kind), &[all, part]))
    }

    /// One PE's value, in the controller.
    pub fn read(&self, lir: &mut Builder, value: Val, place: PerAxis<Val>) -> Val {
        let is_there = self.is_at(lir, place);
        let read = lir.any_lane(value, Some(is_there));
        lir.assume(read, lir.range(value))
    }
}

/// The address of `node`, if it is stored as contiguous bytes from a word boundary and so can be read in words.
pub fn run_of_bytes(builder: &mut KernelBuilder, grid: Grid, node: Node) -> Option<Addressing> {
    let view = &builder.views[builder.graph[builder.stored(node)?].expr.view()?];
    let layout = view
        .layout()
        .filter(|layout| layout.strides == Point::new(1, grid.extent.x) && layout.offset % WORD_BYTES == 0)?;
    let is_wanted = view.storage == Storage::U8 && builder.passes.enabled(Pass::PackLanes);
    is_wanted.then(|| builder.flush()).map(|()| layout)
}

/// The sum of a block of stored bytes, in three loads and three additions for every four of them.
///
/// The words, and their bytes 1 and 3, are summed separately. Taking the last two sums out of the first leaves those of
/// bytes 0 and 2, in 16 bits each. The factors do that, and add all four in the upper half of a word.
fn sum_in_words(builder: &mut KernelBuilder, grid: Grid, source: Node) -> Option<Val> {
    const BOTH_HALVES: i64 = (1 << 16) + 1;
    const FIELDS: [(Storage, i32, i64); 3] = [
        (Storage::U32, 0, BOTH_HALVES),
        (Storage::U8, 1, (1 << 16) - (BOTH_HALVES << 8)),
        (Storage::U8, 3, (1 << 16) - (1 << 24)),
    ];
    let (layout, bytes) = (run_of_bytes(builder, grid, source)?, grid.extent.area() as i32);
    // With fewer words, the multiplications cost more than is saved.
    let words = (3..=MOST_WORDS_SUMMED).rev().find(|words| bytes % (words * WORD_BYTES) == 0)?;
    let parts = Repetition::new(bytes / (words * WORD_BYTES), 6 * words).step(words * WORD_BYTES);
    let (zero, range) = (builder.lir.int(0), builder.graph[source].range.sum_of(0, bytes as u64));
    let [total] = parts.fold(builder, [zero], range, |builder, start, [total]| {
        let lir = &mut builder.lir;
        let scaled = FIELDS.iter().fold(zero, |scaled, &(storage, offset, factor)| {
            let sum = (0..words).fold(zero, |sum, word| {
                let field =
                    lir.load(layout.place(Point::new(word * WORD_BYTES + offset, 0), Some(start)), storage);
                lir.add(sum, field)
            });
            let product = lir.mul(sum, factor);
            lir.add(scaled, product)
        });
        let word = lir.and(scaled, i64::from(u32::MAX));
        let part = lir.shr(word, 16);
        *total = lir.add(*total, part);
    });
    builder.note("the bytes of a block are summed in words");
    Some(total)
}

/// `any` or `all`, which need no hops.
fn truth(builder: &mut KernelBuilder, grid: Grid, combine: Combine, source: Node, inside: Node) -> Val {
    let wanted = match combine {
        Combine::Min if grid.is_packed() => builder.xor(source, grid.all_lanes()),
        Combine::Min => builder.elem(Elem::Not, &[source]),
        _ => source,
    };
    let wanted = builder.and(wanted, inside);
    let own = builder.fold(grid, Combine::Max, wanted);
    let found = builder.lir.any_lane(own, None);
    if combine == Combine::Min { builder.lir.eq(found, 0) } else { builder.lir.ne(found, 0) }
}

/// The group size that needs the fewest hops and reads in total. Both use the same slot.
fn best_group(used: Point) -> Point {
    let counts = Point::new(used.x.min(MOST_GROUPS as i32), used.y.min(MOST_GROUPS as i32)).points();
    let counts = counts.map(|counts| counts + Point::ONE).filter(|counts| counts.area() <= MOST_GROUPS);
    let group = |counts: Point| Point::from_fn(|axis| (used[axis] + counts[axis] - 1) / counts[axis]);
    let best = counts.min_by_key(|&counts| i64::from(group(counts).x + group(counts).y) + counts.area());
    group(best.expect("one group is possible"))
}

/// The population count of each word: sums of pairs of bits, then of nibbles, then of bytes.
fn count_bits(builder: &mut KernelBuilder, bits: Node, grid: Grid) -> Node {
    let odd = builder.shr(bits, 1);
    let odd = builder.and(odd, 0x5555_5555);
    let pairs = builder.sub(bits, odd);
    let pairs = builder.crop(pairs, Range::new(0, grid.all_lanes()));
    let high = builder.shr(pairs, 2);
    let [low, high] = [pairs, high].map(|half| builder.and(half, 0x3333_3333));
    let nibbles = builder.add(low, high);
    let high = builder.shr(nibbles, 4);
    let bytes = builder.add(nibbles, high);
    let bytes = builder.and(bytes, 0x0F0F_0F0F);
    let totals = builder.mul(bytes, 0x0101_0101);
    let totals = builder.and(totals, i64::from(u32::MAX));
    let count = builder.shr(totals, 24);
    builder.crop(count, Range::new(0, grid.lanes.area()))
}
