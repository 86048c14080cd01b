//! Runs a per-pixel loop on full vectors. The state of the pixels that are still in it lies in queues. Each round is
//! one iteration, after which the pixels that go on are compressed, and the others' results go to their places.

use ir::{Kind, Pass, Range, Storage, Value};

use super::branch::ACCESSES;
use super::loops::{Patch, Stage};
use super::{Pass as TilePass, Tile};
use crate::lir::{Val, Var};
use crate::mir::Unit;
use crate::nest::pointwise::{Run, Vals};
use crate::nest::{Nests, Node, Plane, Point, storage_for};

/// How many times the cost of regrouping an iteration must take. Less is lost if all pixels leave together than is
/// gained if some stay twice as long as most.
const LEAST_RATIO: f64 = 3.0;
/// The cycles of a scatter, for each word of a result.
const SCATTER_CYCLES: f64 = 2.0;
const OFFSETS: Range = Range::new(0, i32::MAX as i64);
/// Pixels from a tile's corner. Those of a halo come before it.
const POSITIONS: Range = Range::new(-(1 << 27), 1 << 27);

/// What a queue holds of each pixel.
#[derive(Clone, Copy, PartialEq)]
enum Item {
    Position,
    Input(usize),
    Carried(usize),
}

/// What regrouping a loop would take.
pub(super) struct Rounds {
    items: Vec<(Item, Kind, Range)>,
    /// The cycles for a vector, of one iteration and of regrouping.
    cost: f64,
    overhead: f64,
}

impl Rounds {
    pub fn pays(&self) -> bool {
        self.cost >= LEAST_RATIO * self.overhead
    }

    pub fn describe(&self) -> String {
        let verdict = match self.pays() {
            true => "only the pixels that are still in the loop are computed",
            false => "pixels wait for their neighbours",
        };
        format!(
            "an iteration takes {:.1} times as long as regrouping its lanes, so {verdict}",
            self.cost / self.overhead
        )
    }

    /// There are two queues for each item: one that a round reads, and one that it fills.
    pub fn queues(&self) -> impl Iterator<Item = Storage> {
        self.items.iter().flat_map(|&(_, kind, range)| [storage_for(kind, range); 2])
    }
}

impl Nests<'_> {
    /// `None` for a loop that all pixels leave together.
    pub(super) fn rounds(&self, node: Node) -> Option<Rounds> {
        let (looped, operands) = self.graph.looped(node);
        let mask = looped.mask().filter(|_| self.passes.enabled(Pass::BranchRegroup))?;
        let mut items = vec![(Item::Position, Kind::Int, POSITIONS)];
        for (place, &operand) in operands.iter().enumerate() {
            if self.as_uniform(operand).is_none() && looped.reads_again(looped.inputs[place]) {
                items.push((Item::Input(place), self.graph[operand].kind, self.graph[operand].range));
            }
        }
        for (place, carried) in looped.body.carried.iter().enumerate().filter(|&(place, _)| place != mask) {
            let ty = looped.types[&carried.current];
            items.push((Item::Carried(place), ty.kind, ty.range));
        }
        let lanes = self.streaming().indexed_lanes();
        let words = |&(_, kind, range): &(Item, Kind, Range)| self.costs.words(kind, range);
        let results = items.iter().filter(|item| matches!(item.0, Item::Carried(_)));
        let overhead = ACCESSES * items.iter().map(words).sum::<f64>() / self.costs.slots.memory
            + SCATTER_CYCLES * results.map(words).fold(0.0, f64::max);
        Some(Rounds { items, cost: self.costs.cycles(self.iteration_work(&looped, lanes)), overhead })
    }
}

impl TilePass<'_, '_, '_> {
    pub(super) fn run_in_rounds(&mut self, tile: Tile, stage: &Stage, rounds: &Rounds, queues: &[Plane]) {
        let lanes = self.nests.streaming().indexed_lanes();
        let outer_lanes = self.nests.lir.set_lanes(lanes);
        let most = (self.shape.tile + stage.halo + stage.halo).area();
        let count = self.nests.lir.variable(Kind::Int, Unit::Scalar, Range::new(0, most));
        let queues = Queues { stage, rounds, planes: queues, count };
        queues.clear(self.nests);
        let pitch = self.shape.pitch;
        self.for_each_patch(tile, stage.halo, Patch { lanes, rows: 1 }, |nests, spot| {
            let inputs = nests.loop_inputs(&stage.operands, &spot.places);
            let (at, lir) = (spot.places[0], &mut nests.lir);
            let (lane, row) = (lir.each_lane(|lane| lane), lir.mul(at.y, i64::from(pitch)));
            let first = lir.add(row, at.x);
            let (position, is_new) = (lir.add(first, lane), lir.le(spot.repeated, lane));
            let is_new = spot.occupied.map_or(is_new, |occupied| lir.and(is_new, occupied));
            let run = Run::new(nests, &stage.looped, 1, inputs.clone(), None);
            let state: Vec<Val> =
                stage.looped.body.carried.iter().map(|carried| run.value(carried.init, 0)).collect();
            for &(result, plane) in &stage.results {
                let pointer = run.nests.pointer_to(plane, at);
                run.nests.write_cell(
                    plane,
                    Point::ZERO,
                    Some(pointer),
                    state[queues.place_of(result)],
                    spot.occupied,
                );
            }
            let enters = nests.lir.and(state[queues.mask()], is_new);
            queues.append(nests, position, &inputs, &state, enters);
        });

        self.nests.lir.begin_loop();
        let waiting = self.nests.lir.get(count);
        let is_empty = self.nests.lir.eq(waiting, 0);
        self.nests.lir.break_if(is_empty);
        queues.turn_over(self.nests, waiting);
        queues.clear(self.nests);
        queues.round(self.nests, waiting);
        self.nests.lir.end();
        self.nests.lir.set_lanes(outer_lanes);
    }
}

struct Queues<'q> {
    stage: &'q Stage,
    rounds: &'q Rounds,
    planes: &'q [Plane],
    /// The pixels in the queues that are being filled.
    count: Var,
}

impl Queues<'_> {
    fn mask(&self) -> usize {
        self.stage.looped.mask().expect("the loop is per pixel")
    }

    fn place_of(&self, result: Value) -> usize {
        self.stage
            .looped
            .body
            .carried
            .iter()
            .position(|carried| carried.result == result)
            .expect("it is carried")
    }

    fn clear(&self, nests: &mut Nests) {
        let zero = nests.lir.int(0);
        nests.lir.set(self.count, zero);
    }

    fn append(&self, nests: &mut Nests, position: Val, inputs: &[Vals], state: &[Val], chosen: Val) {
        let before = nests.lir.get(self.count);
        for (&(item, ..), pair) in self.rounds.items.iter().zip(self.planes.chunks(2)) {
            let value = match item {
                Item::Position => position,
                Item::Input(place) => inputs[place][0],
                Item::Carried(place) => state[place],
            };
            let (value, end) = (nests.lir.compress(value, chosen), bytes_into(nests, pair[1], before));
            nests.write_cell(pair[1], Point::ZERO, Some(end), value, None);
        }
        let added = nests.lir.count_lanes(chosen);
        let after = nests.lir.add(before, added);
        nests.lir.set(self.count, after);
    }

    /// Opens a loop over the vectors of so many pixels. Gives its pointer into each pair of queues.
    fn open(&self, nests: &mut Nests, pixels: Val, independent: bool) -> Vec<Val> {
        let (lanes, zero) = (nests.lir.lanes(), nests.lir.int(0));
        let rounded_up = nests.lir.add(pixels, i64::from(lanes) - 1);
        let vectors = nests.lir.div(rounded_up, i64::from(lanes));
        nests.lir.begin_repeat(vectors, independent);
        let steps = self.rounds.queues().step_by(2).map(|storage| (lanes * storage.bytes()) as i32);
        steps.map(|step| nests.lir.induction(zero, step, OFFSETS)).collect()
    }

    /// Copies what has been queued, so that no iteration of a round waits for the stores of the one before.
    fn turn_over(&self, nests: &mut Nests, pixels: Val) {
        for (pointer, pair) in self.open(nests, pixels, true).into_iter().zip(self.planes.chunks(2)) {
            let value = nests.read_cell(pair[1], Point::ZERO, Some(pointer));
            nests.write_cell(pair[0], Point::ZERO, Some(pointer), value, None);
        }
        nests.lir.end();
    }

    fn round(&self, nests: &mut Nests, pixels: Val) {
        let Stage { looped, operands, results, .. } = self.stage;
        let pointers = self.open(nests, pixels, false);
        let lir = &mut nests.lir;
        let (left, lane) =
            (lir.induction(pixels, -(lir.lanes() as i32), lir.range(pixels)), lir.each_lane(|lane| lane));
        let occupied = lir.lt(lane, left);
        let mut inputs: Vec<Vals> =
            operands.iter().map(|&node| nests.as_uniform(node).into_iter().collect()).collect();
        let (mut position, mut state) = (lane, vec![occupied; looped.body.carried.len()]);
        for ((&(item, _, range), pair), pointer) in
            self.rounds.items.iter().zip(self.planes.chunks(2)).zip(pointers)
        {
            let value = nests.read_cell(pair[0], Point::ZERO, Some(pointer));
            let value = nests.lir.assume(value, range);
            match item {
                Item::Position => position = value,
                Item::Input(place) => inputs[place].push(value),
                Item::Carried(place) => state[place] = value,
            }
        }
        let next = Run::new(nests, looped, 1, inputs.clone(), Some(occupied)).iteration(&state);
        let goes_on = nests.lir.and(next[self.mask()], occupied);
        let leaves = nests.lir.xor(occupied, goes_on);
        for &(result, plane) in results {
            let place = bytes_into(nests, plane, position);
            nests.write_cell(plane, Point::ZERO, Some(place), next[self.place_of(result)], Some(leaves));
        }
        self.append(nests, position, &inputs, &next, goes_on);
        nests.lir.end();
    }
}

fn bytes_into(nests: &mut Nests, plane: Plane, cells: Val) -> Val {
    nests.lir.mul(cells, i64::from(nests.planes[plane].storage.bytes()))
}
