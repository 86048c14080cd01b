//! Gathers: reads at computed positions anywhere in the image. There is no router, so a copy of every block tours the
//! PEs that may need it. Each PE buffers a batch of the passing blocks, and its pixels then load from the batch.

use codegen::mir::{Role, Unit};
use ir::{Axis, Kind, Range, Storage};
use kernel::graph::{Action, Addressing, KernelBuilder, Node, View, WORD_BYTES, confine, when_expected};
use kernel::lower::Gather;
use lir::{Expected, Place, Val, Var};
use plan::{PerAxis, Point, Reach};
use rustc_hash::FxHashMap;

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::tour::BlockWords;
use crate::warp::Warp;

/// A batch of blocks takes at most `1 / SHARE_OF_MEMORY` of a PE's memory.
const SHARE_OF_MEMORY: i64 = 8;

impl Geometry {
    pub fn pixel(&self, builder: &mut KernelBuilder, source: Node, at: PerAxis<Val>) -> Val {
        let (grid, range) = (self.pixels(), builder.graph[source].range);
        let lir = &mut builder.lir;
        let at = PerAxis::from_fn(|axis| confine(lir, at[axis], i64::from(self.size[axis]) - 1));
        let owner = PerAxis::from_fn(|axis| lir.div(at[axis], i64::from(self.block[axis])));
        let cell = PerAxis::from_fn(|axis| lir.rem(at[axis], i64::from(self.block[axis])));
        let value =
            if let [Some(x), Some(y)] = [cell.x, cell.y].map(|position| lir.function().integer(position)) {
                let stored = builder.store(grid, source);
                builder.flush();
                let view = builder.graph[stored].expr.view().expect("a stored node is a load");
                builder.read_cell(view, Point::new(x as i32, y as i32), None)
            } else {
                let view = builder.in_memory(grid, source);
                let strides = builder.layout(view).strides;
                let [x, y] = Axis::BOTH.map(|axis| builder.lir.mul(cell[axis], i64::from(strides[axis])));
                let bytes = builder.lir.add(x, y);
                builder.read_cell(view, Point::ZERO, Some(bytes))
            };
        let value = self.read(&mut builder.lir, value, owner);
        builder.lir.assume(value, range)
    }

    /// Gathers share a tour if they have a source or their coordinates in common, as the taps of an interpolation
    /// and the channels of an image do.
    pub fn gather(&self, builder: &mut KernelBuilder, gathers: &[Gather]) -> Vec<Node> {
        let courses: Vec<_> =
            gathers.iter().map(|gather| (gather.from, self.moves(builder, gather))).collect();
        let (mut results, mut left) = (vec![None; gathers.len()], Vec::from_iter(0..gathers.len()));
        while !left.is_empty() {
            let mut party = vec![left.remove(0)];
            let cells = self.block.area() + gathers[party[0]].from.extent.area();
            let most = builder.costs.memory as i64 / SHARE_OF_MEMORY / (cells * i64::from(WORD_BYTES));
            let is_related = |a: usize, b: usize| {
                courses[a] == courses[b]
                    && (gathers[a].source == gathers[b].source || gathers[a].at == gathers[b].at)
            };
            while (party.len() as i64) < most
                && let Some(place) =
                    left.iter().position(|&other| party.iter().any(|&it| is_related(it, other)))
            {
                party.push(left.remove(place));
            }
            let nodes = self.tour(builder, &party.iter().map(|&it| gathers[it]).collect::<Vec<_>>());
            party.into_iter().zip(nodes).for_each(|(it, node)| results[it] = Some(node));
        }
        results.into_iter().flatten().collect()
    }

    fn moves(&self, builder: &mut KernelBuilder, gather: &Gather) -> PerAxis<bool> {
        PerAxis::from_fn(|axis| !self.stays(builder, &self.sized(gather.from.image), gather.at[axis], axis))
    }

    /// The tour has an outer and an inner leg, and none along an axis on which no pixel moves.
    fn tour(&self, builder: &mut KernelBuilder, gathers: &[Gather]) -> Vec<Node> {
        let (grid, from, moves) =
            (self.pixels(), self.sized(gathers[0].from.image), self.moves(builder, &gathers[0]));
        let (start, views) = copy_sources(builder, gathers);
        let (inner, outer) = if moves.x { (Axis::X, Axis::Y) } else { (Axis::Y, Axis::X) };
        let (longest_leg, bytes) = (i64::from(self.array[inner]), start.bytes);
        let batch = (builder.costs.memory as i64 / SHARE_OF_MEMORY / bytes).clamp(1, longest_leg);
        let object = builder.lir.object(Unit::Vector, ((batch + 1) * bytes) as u64, Role::Scratch);
        let kept = BlockWords { place: Place { object, index: None, offset: 0 }, bytes };

        // A pixel's key is its position in the tour: the block that it needs, and the byte within that block.
        let per_hop = PerAxis::oriented(inner, bytes, (longest_leg + batch) * bytes);
        let (mut keys, mut distances) = (Vec::new(), PerAxis::<Vec<Node>>::default());
        for (gather, &view) in gathers.iter().zip(&views) {
            let wanted = PerAxis::from_fn(|axis| self.locate(builder, &from, gather.at[axis], axis));
            let strides = builder.layout(view).strides;
            let terms = Axis::BOTH.map(|axis| {
                distances[axis].push(wanted[axis].0);
                [(per_hop[axis], wanted[axis].0.into()), (strides[axis].into(), wanted[axis].1.into())]
            });
            let key = builder.weighted_sum(terms.as_flattened()).node;
            keys.push(builder.store(grid, key));
        }
        let legs = distances.map(|distances| self.leg(builder, distances));
        builder.flush();
        let with_result = |view: View| {
            [view, builder.allocate_in_memory(grid, builder.views[view].storage, Reach::default())]
        };
        let views = &Vec::from_iter(views.into_iter().map(with_result));
        let (is_done, likely) = match moves.x && moves.y {
            true => self.try_warp(builder, &Warp { gathers, block: start, views, legs }),
            false => (builder.lir.bool(false), None),
        };
        let is_left = builder.lir.not(is_done);
        let expected = likely.map(|it| Expected::new(1.0 - it.mean(), it.depends_on_data));
        when_expected(builder, is_left, expected, |builder| {
            for axis in Axis::BOTH.into_iter().filter(|&axis| moves[axis]) {
                start.travel(builder, axis, legs[axis], self.no_distance(axis), 1);
            }

            let line = self.begin_leg(builder, outer, legs[outer], 1);
            start.copy(builder, kept, None);
            let first = self.begin_leg(builder, inner, legs[inner], batch);
            let further = builder.lir.sub(legs[inner].last, first);
            collect(builder, kept, inner, further, batch, legs[inner].expect_batch(batch));
            let [line, first] =
                [(line, outer), (first, inner)].map(|(hops, axis)| builder.lir.mul(hops, per_hop[axis]));
            let passed = builder.lir.add(line, first);
            let passed = builder.uniform(passed);
            let mut actions = Vec::new();
            for ((gather, &[view, result]), key) in gathers.iter().zip(views).zip(keys) {
                let (storage, range) = (builder.views[view].storage, builder.graph[gather.source].range);
                let offset = builder.sub(key, passed);
                let near = builder.confine(offset, batch * bytes - i64::from(storage.bytes()));
                let blocks = builder
                    .view_of(Addressing { object, strides: Point::ZERO, ..builder.layout(view) }, storage);
                let value = builder.lookup(grid, blocks, near, range).into();
                let guard = (moves[outer] || batch < longest_leg).then(|| builder.eq(near, offset));
                actions.push(Action::Store { view: result, offset: Point::ZERO, value, guard });
            }
            builder.overwrite(grid, &actions);
            if batch < longest_leg {
                kept.after(batch).copy(builder, kept, None);
            }
            builder.lir.end();
            if moves[outer] {
                start.copy(builder, start, Some(Link::ring(outer)));
            }
            builder.lir.end();
        });
        let count = if gathers.len() == 1 { "a gather".into() } else { format!("{} gathers", gathers.len()) };
        builder
            .note(format!("{count}: blocks tour as far as the displacements reach, kept {batch} at a time"));
        let load = |(gather, &[_, result]): (&Gather, &[View; 2])| {
            builder.load(grid, result, builder.graph[gather.source].range)
        };
        gathers.iter().zip(views).map(load).collect()
    }
}

/// One block that holds a copy of each source, and the view of each gather's source in it.
fn copy_sources(builder: &mut KernelBuilder, gathers: &[Gather]) -> (BlockWords, Vec<View>) {
    let (grid, mut sources) = (gathers[0].from, Vec::from_iter(gathers.iter().map(|gather| gather.source)));
    sources.sort_unstable();
    sources.dedup();
    let storage = |source: Node| Storage::holding(builder.graph[source].kind, builder.graph[source].range);
    let storages: Vec<Storage> = sources.iter().map(|&source| storage(source)).collect();
    let bytes = |storage: &Storage| {
        (grid.extent.area() as u64 * u64::from(storage.bytes())).next_multiple_of(WORD_BYTES as u64)
    };
    let total = storages.iter().map(bytes).sum();
    let (object, mut views) = (builder.lir.object(Unit::Vector, total, Role::Scratch), FxHashMap::default());
    sources.into_iter().zip(storages).fold(0, |offset, (source, storage)| {
        let layout = Addressing::dense(object, grid.extent.x, storage.bytes() as i32);
        let view = builder.view_of(Addressing { offset: offset as i32, ..layout }, storage);
        builder.copy(grid, source, view);
        views.insert(source, view);
        offset + bytes(&storage)
    });
    let block = BlockWords { place: Place { object, index: None, offset: 0 }, bytes: total as i64 };
    (block, gathers.iter().map(|gather| views[&gather.source]).collect())
}

/// Fills the memory after a block with the blocks of the next `further + 1` PEs, but at most `batch`. A few words at a
/// time go all that way in registers.
fn collect(
    builder: &mut KernelBuilder,
    kept: BlockWords,
    axis: Axis,
    further: Val,
    batch: i64,
    expected: Option<Expected>,
) {
    let count = builder.lir.add(further, 1);
    let count = builder.lir.min(count, batch);
    kept.in_groups(builder, |builder, first, group| {
        let lir = &mut builder.lir;
        let words = kept.load(lir, first, group);
        let start = |own: Val| {
            let rider = lir.variable(Kind::Int, Unit::Vector, Range::of(Storage::U32));
            lir.set(rider, own);
            rider
        };
        let riders: Vec<Var> = words.into_iter().map(start).collect();
        let next = lir.add(first, kept.bytes);
        lir.begin_expected_repeat(count, true, expected);
        let index = lir.induction(next, kept.bytes as i32, Range::new(0, (batch + 1) * kept.bytes));
        let hop = |rider: Var| {
            let own = lir.get(rider);
            let arrived = Link::ring(axis).hop(lir, own, 1);
            lir.set(rider, arrived);
            arrived
        };
        let arrived: Vec<Val> = riders.into_iter().map(hop).collect();
        kept.store(lir, index, &arrived, None);
        lir.end();
    });
}
