//! Reductions. Each PE folds its block, groups of PEs combine over the links, and the controller reads one
//! PE of each group through the global OR. The size of the groups balances the last two.

use backend::lir::{Builder, Val};
use backend::mir::Unit;
use backend::nest::{Grid, Nests, Node, PerAxis, Point, identity};
use ir::{Axis, Combine, Elem, Kind, Range};

use crate::geometry::Geometry;

/// More groups than this would make long code for little gain.
const MOST_GROUPS: i64 = 32;
/// Longer chains of hops are loops.
const LONGEST_UNROLLED_CHAIN: i32 = 64;

/// Hops that carry each PE's value past others, which combine it with their own.
#[derive(Clone, Copy)]
pub struct Chain {
    pub combine: Combine,
    pub axis: Axis,
    /// Whether values come from the higher PEs.
    pub higher: bool,
    pub hops: i32,
    /// What comes in at the array's edge.
    pub edge: Option<Val>,
}

impl Chain {
    /// Combines `start` with the values of the next `hops` PEs.
    pub fn run(self, nests: &mut Nests, start: Val, value: Val) -> Val {
        let (compact, lir) = (nests.style.compact, &mut nests.lir);
        let (kind, elem) = (lir.kind(value), self.combine.elem(lir.kind(value)));
        let step = |lir: &mut Builder, [total, moving]: [Val; 2]| {
            let moving = lir.neighbour(moving, self.axis, self.higher, self.edge);
            [lir.elem(elem, &[total, moving]), moving]
        };
        if self.hops <= if compact { 2 } else { LONGEST_UNROLLED_CHAIN } {
            return (0..self.hops).fold([start, value], |state, _| step(lir, state))[0];
        }
        let moving = self.edge.map_or(lir.range(value), |edge| lir.range(edge).union(lir.range(value)));
        let total = match self.combine {
            Combine::Sum => Elem::Add.range(&[lir.range(start), moving.sum_of(0, self.hops as u64)]),
            _ => moving.union(lir.range(start)),
        };
        let variables = [total, moving].map(|range| lir.variable(kind, Unit::Vector, range));
        let set = |lir: &mut Builder, state: [Val; 2]| {
            (0..2).for_each(|index| lir.set(variables[index], state[index]))
        };
        set(lir, [start, value]);
        let count = lir.int(self.hops.into());
        lir.begin_repeat(count, true);
        let state = variables.map(|variable| lir.get(variable));
        let state = step(lir, state);
        set(lir, state);
        lir.end();
        lir.get(variables[0])
    }
}

impl Geometry {
    pub fn reduce(&self, nests: &mut Nests, grid: Grid, combine: Combine, source: Node) -> Val {
        let (kind, range) = (nests.graph[source].kind, nests.graph[source].range);
        let inside = self.inside(nests, grid);
        let (grid, counted) = match combine {
            Combine::Sum if grid.is_packed() => {
                let bits = nests.and(source, inside);
                (grid, count_bits(nests, bits, grid))
            }
            _ if grid.is_packed() || kind == Kind::Bool => {
                return truth(nests, grid, combine, source, inside);
            }
            _ if !nests.has_junk() => (grid, source),
            _ => {
                let neutral = nests.constant(identity(combine, kind, range));
                (grid, nests.select(inside, source, neutral))
            }
        };
        let own = nests.fold(grid, combine, counted);
        self.across_array(nests, combine, own)
    }

    /// Combines one value from each PE. Those that hold no pixels must have a neutral one.
    pub fn across_array(&self, nests: &mut Nests, combine: Combine, own: Val) -> Val {
        let (kind, used) = (nests.lir.kind(own), Point::from_fn(|axis| self.used(axis)));
        let group = if nests.style.compact { used } else { best_group(used) };
        let groups = Point::from_fn(|axis| (used[axis] + group[axis] - 1) / group[axis]);
        let mut total = own;
        for axis in Axis::BOTH {
            let neutral = identity(combine, kind, nests.lir.range(total));
            let edge = (groups[axis] * group[axis] > self.array[axis]).then(|| nests.lir.constant(neutral));
            total =
                Chain { combine, axis, higher: true, hops: group[axis] - 1, edge }.run(nests, total, total);
        }
        nests.note(format!(
            "a reduction over groups of {} x {} PEs, then {} read by the global OR",
            group.x,
            group.y,
            groups.area()
        ));
        let lir = &mut nests.lir;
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

/// `any` or `all`, which need no hops.
fn truth(nests: &mut Nests, grid: Grid, combine: Combine, source: Node, inside: Node) -> Val {
    let wanted = match combine {
        Combine::Min if grid.is_packed() => nests.xor(source, grid.all_lanes()),
        Combine::Min => nests.elem(Elem::Not, &[source]),
        _ => source,
    };
    let wanted = nests.and(wanted, inside);
    let own = nests.fold(grid, Combine::Max, wanted);
    let found = nests.lir.any_lane(own, None);
    if combine == Combine::Min { nests.lir.eq(found, 0) } else { nests.lir.ne(found, 0) }
}

/// The group that takes the fewest hops and reads together. Both use the same slot.
fn best_group(used: Point) -> Point {
    let counts = Point::new(used.x.min(MOST_GROUPS as i32), used.y.min(MOST_GROUPS as i32)).points();
    let counts = counts.map(|counts| counts + Point::ONE).filter(|counts| counts.area() <= MOST_GROUPS);
    let group = |counts: Point| Point::from_fn(|axis| (used[axis] + counts[axis] - 1) / counts[axis]);
    let best = counts.min_by_key(|&counts| i64::from(group(counts).x + group(counts).y) + counts.area());
    group(best.expect("one group is possible"))
}

/// How many bits of each word are set: the counts of pairs, then of nibbles, then of bytes, added.
fn count_bits(nests: &mut Nests, bits: Node, grid: Grid) -> Node {
    let odd = nests.shr(bits, 1);
    let odd = nests.and(odd, 0x5555_5555);
    let pairs = nests.sub(bits, odd);
    let pairs = nests.crop(pairs, Range::new(0, grid.all_lanes()));
    let high = nests.shr(pairs, 2);
    let [low, high] = [pairs, high].map(|half| nests.and(half, 0x3333_3333));
    let nibbles = nests.add(low, high);
    let high = nests.shr(nibbles, 4);
    let bytes = nests.add(nibbles, high);
    let bytes = nests.and(bytes, 0x0F0F_0F0F);
    let totals = nests.mul(bytes, 0x0101_0101);
    let totals = nests.and(totals, i64::from(u32::MAX));
    let count = nests.shr(totals, 24);
    nests.crop(count, Range::new(0, grid.lanes.area()))
}
