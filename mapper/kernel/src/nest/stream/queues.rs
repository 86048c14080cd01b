//! The loops over the queued pixels of a regrouped loop.

use ir::{Range, Value};

use super::loops::{Patch, Stage};
use super::rounds::{Item, POSITIONS, Rounds};
use crate::lir::{Val, Var};
use crate::nest::pointwise::{Run, Vals};
use crate::nest::{Nests, Node, OFFSETS, Plane, Point};

pub(super) struct Queues<'q> {
    pub stage: &'q Stage,
    pub rounds: &'q Rounds,
    pub planes: &'q [Plane],
    /// The pixels in the queues that are being filled.
    pub count: Var,
}

impl Queues<'_> {
    pub fn mask(&self) -> usize {
        self.stage.looped.mask().expect("the loop is per pixel")
    }

    pub fn place_of(&self, result: Value) -> usize {
        self.stage
            .looped
            .body
            .carried
            .iter()
            .position(|carried| carried.result == result)
            .expect("it is carried")
    }

    pub fn clear(&self, nests: &mut Nests) {
        let zero = nests.lir.int(0);
        nests.lir.set(self.count, zero);
    }

    pub fn append(&self, nests: &mut Nests, position: Val, inputs: &[Vals], state: &[Val], chosen: Val) {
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

    /// Each item, with the queue that a round reads and the one that is filled.
    fn items(&self) -> impl Iterator<Item = (Item, Range, [Plane; 2])> {
        let pairs = self.rounds.items.iter().zip(self.planes.chunks(2));
        pairs.map(|(&(item, _, range), pair)| (item, range, [pair[0], pair[1]]))
    }

    fn uniform_inputs(&self, nests: &Nests, vectors: usize) -> Vec<Vals> {
        let values = |&node: &Node| {
            nests.as_uniform(node).map_or_else(Vals::new, |value| Vals::from_elem(value, vectors))
        };
        self.stage.operands.iter().map(values).collect()
    }

    /// Runs a gated loop for the queued pixels, and leaves its results in the other queues.
    pub fn whole_loop(&self, nests: &mut Nests, pixels: Val, Patch { lanes, rows }: Patch) {
        let (looped, lir) = (&self.stage.looped, &mut nests.lir);
        let (outer_lanes, step, zero) = (lir.set_lanes(lanes), lanes as i32 * rows, lir.int(0));
        let (rounded_up, lane) = (lir.add(pixels, i64::from(step) - 1), lir.each_lane(|lane| lane));
        let (patches, occupied) = (lir.div(rounded_up, i64::from(step)), lir.lt(lane, pixels));
        let last = lir.sub(pixels, i64::from(lanes));
        let last = lir.max(last, 0);
        lir.begin_repeat(patches, false);
        let first = lir.induction(zero, step, lir.range(pixels));
        let start = |row: i32| {
            let start = lir.add(first, i64::from(row) * i64::from(lanes));
            lir.min(start, last)
        };
        let starts: Vec<Val> = (0..rows).map(start).collect();
        let mut inputs = self.uniform_inputs(nests, starts.len());
        for (item, range, [_, filled]) in self.items() {
            let place = match item {
                Item::Position => continue,
                Item::Input(place) => place,
                Item::Carried(place) => {
                    looped.inputs.binary_search(&looped.body.carried[place].init).expect("it is read")
                }
            };
            for &start in &starts[inputs[place].len()..] {
                let pointer = bytes_into(nests, filled, start);
                let value = nests.read_cell(filled, Point::ZERO, Some(pointer));
                let own_range = nests.graph[self.stage.operands[place]].range;
                inputs[place].push(nests.lir.assume(value, range.intersect(own_range)));
            }
        }
        let mut run = Run::new(nests, looped, starts.len(), inputs, Some(occupied));
        run.whole_loop();
        for &(result, _) in &self.stage.results {
            let done = self.planes[2 * self.item_of(result)];
            for (vector, &start) in starts.iter().enumerate() {
                let (value, pointer) = (run.value(result, vector), bytes_into(run.nests, done, start));
                run.nests.write_cell(done, Point::ZERO, Some(pointer), value, None);
            }
        }
        nests.lir.end();
        nests.lir.set_lanes(outer_lanes);
    }

    fn item_of(&self, result: Value) -> usize {
        self.items()
            .position(|item| item.0 == Item::Carried(self.place_of(result)))
            .expect("a result is queued")
    }

    pub fn scatter(&self, nests: &mut Nests, pixels: Val) {
        let pointers = self.open(nests, pixels, true);
        let occupied = occupied_lanes(nests, pixels);
        let position = nests.read_cell(self.planes[1], Point::ZERO, Some(pointers[0]));
        let position = nests.lir.assume(position, POSITIONS);
        for &(result, plane) in &self.stage.results {
            let item = self.item_of(result);
            let value = nests.read_cell(self.planes[2 * item], Point::ZERO, Some(pointers[item]));
            let place = bytes_into(nests, plane, position);
            nests.write_cell(plane, Point::ZERO, Some(place), value, Some(occupied));
        }
        nests.lir.end();
    }

    pub fn rounds(&self, nests: &mut Nests) {
        nests.lir.begin_loop();
        let waiting = nests.lir.get(self.count);
        let is_empty = nests.lir.eq(waiting, 0);
        nests.lir.break_if(is_empty);
        self.turn_over(nests, waiting);
        self.clear(nests);
        self.round(nests, waiting);
        nests.lir.end();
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
        let Stage { looped, results, .. } = self.stage;
        let pointers = self.open(nests, pixels, false);
        let (occupied, mut inputs) = (occupied_lanes(nests, pixels), self.uniform_inputs(nests, 1));
        let (mut position, mut state) = (pixels, vec![occupied; looped.body.carried.len()]);
        for ((item, range, [waiting, _]), pointer) in self.items().zip(pointers) {
            let value = nests.read_cell(waiting, Point::ZERO, Some(pointer));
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

/// The lanes that hold one of so many pixels, in the loop over their vectors that has just been opened.
fn occupied_lanes(Nests { lir, .. }: &mut Nests, pixels: Val) -> Val {
    let left = lir.induction(pixels, -(lir.lanes() as i32), lir.range(pixels));
    let lane = lir.each_lane(|lane| lane);
    lir.lt(lane, left)
}
