//! The loops over the queued pixels of a regrouped loop.

use ir::{Range, Value};
use kernel::graph::{KernelBuilder, Node, OFFSETS, View};
use kernel::loops::pointwise::{LoopEmitter, Vals};
use lir::{Val, Var};
use plan::Point;

use super::patches::{LoopStage, Patch};
use super::rounds::{Item, POSITIONS, Rounds};

pub(super) struct Queues<'q> {
    pub stage: &'q LoopStage,
    pub rounds: &'q Rounds,
    pub views: &'q [View],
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

    pub fn clear(&self, builder: &mut KernelBuilder) {
        let zero = builder.lir.int(0);
        builder.lir.set(self.count, zero);
    }

    pub fn append(
        &self,
        builder: &mut KernelBuilder,
        position: Val,
        inputs: &[Vals],
        state: &[Val],
        chosen: Val,
    ) {
        let before = builder.lir.get(self.count);
        for (&(item, ..), pair) in self.rounds.items.iter().zip(self.views.chunks(2)) {
            let value = match item {
                Item::Position => position,
                Item::Input(place) => inputs[place][0],
                Item::Carried(place) => state[place],
            };
            let (value, end) = (builder.lir.compress(value, chosen), builder.bytes_into(pair[1], before));
            builder.write_cell(pair[1], Point::ZERO, Some(end), value, None);
        }
        let added = builder.lir.count_lanes(chosen);
        let after = builder.lir.add(before, added);
        builder.lir.set(self.count, after);
    }

    /// Opens a loop over the vectors of `pixels` pixels. Returns its pointer into each pair of queues.
    fn open(&self, builder: &mut KernelBuilder, pixels: Val, independent: bool) -> Vec<Val> {
        let (lanes, zero) = (builder.lir.lanes(), builder.lir.int(0));
        let rounded_up = builder.lir.add(pixels, i64::from(lanes) - 1);
        let vectors = builder.lir.div(rounded_up, i64::from(lanes));
        builder.lir.begin_repeat(vectors, independent);
        let steps = self.rounds.queues().step_by(2).map(|storage| (lanes * storage.bytes()) as i32);
        steps.map(|step| builder.lir.induction(zero, step, OFFSETS)).collect()
    }

    /// Each item, with the queue that a round reads and the one that is filled.
    fn items(&self) -> impl Iterator<Item = (Item, Range, [View; 2])> {
        let pairs = self.rounds.items.iter().zip(self.views.chunks(2));
        pairs.map(|(&(item, _, range), pair)| (item, range, [pair[0], pair[1]]))
    }

    fn uniform_inputs(&self, builder: &KernelBuilder, vectors: usize) -> Vec<Vals> {
        let values = |&node: &Node| {
            builder.as_uniform(node).map_or_else(Vals::new, |value| Vals::from_elem(value, vectors))
        };
        self.stage.operands.iter().map(values).collect()
    }

    /// Runs a gated loop for the queued pixels, and leaves its results in the other queues.
    pub fn whole_loop(&self, builder: &mut KernelBuilder, pixels: Val, Patch { lanes, rows }: Patch) {
        let (looped, lir) = (&self.stage.looped, &mut builder.lir);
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
        let mut inputs = self.uniform_inputs(builder, starts.len());
        for (item, range, [_, filled]) in self.items() {
            let place = match item {
                Item::Position => continue,
                Item::Input(place) => place,
                Item::Carried(place) => {
                    looped.inputs.binary_search(&looped.body.carried[place].init).expect("it is read")
                }
            };
            for &start in &starts[inputs[place].len()..] {
                let pointer = builder.bytes_into(filled, start);
                let value = builder.read_cell(filled, Point::ZERO, Some(pointer));
                let own_range = builder.graph[self.stage.operands[place]].range;
                inputs[place].push(builder.lir.assume(value, range.intersect(own_range)));
            }
        }
        let mut run = LoopEmitter::new(builder, looped, starts.len(), inputs, Some(occupied));
        run.whole_loop();
        for &(result, _) in &self.stage.results {
            let done = self.views[2 * self.item_of(result)];
            for (vector, &start) in starts.iter().enumerate() {
                let (value, pointer) = (run.value(result, vector), run.builder.bytes_into(done, start));
                run.builder.write_cell(done, Point::ZERO, Some(pointer), value, None);
            }
        }
        builder.lir.end();
        builder.lir.set_lanes(outer_lanes);
    }

    fn item_of(&self, result: Value) -> usize {
        self.items()
            .position(|item| item.0 == Item::Carried(self.place_of(result)))
            .expect("a result is queued")
    }

    pub fn scatter(&self, builder: &mut KernelBuilder, pixels: Val) {
        let pointers = self.open(builder, pixels, true);
        let occupied = occupied_lanes(builder, pixels);
        let position = builder.read_cell(self.views[1], Point::ZERO, Some(pointers[0]));
        let position = builder.lir.assume(position, POSITIONS);
        for &(result, view) in &self.stage.results {
            let item = self.item_of(result);
            let value = builder.read_cell(self.views[2 * item], Point::ZERO, Some(pointers[item]));
            let place = builder.bytes_into(view, position);
            builder.write_cell(view, Point::ZERO, Some(place), value, Some(occupied));
        }
        builder.lir.end();
    }

    pub fn rounds(&self, builder: &mut KernelBuilder) {
        builder.lir.begin_loop();
        let waiting = builder.lir.get(self.count);
        let is_empty = builder.lir.eq(waiting, 0);
        builder.lir.break_if(is_empty);
        self.turn_over(builder, waiting);
        self.clear(builder);
        self.round(builder, waiting);
        builder.lir.end();
    }

    /// Copies what has been queued, so that no iteration of a round waits for the stores of the one before.
    fn turn_over(&self, builder: &mut KernelBuilder, pixels: Val) {
        for (pointer, pair) in self.open(builder, pixels, true).into_iter().zip(self.views.chunks(2)) {
            let value = builder.read_cell(pair[1], Point::ZERO, Some(pointer));
            builder.write_cell(pair[0], Point::ZERO, Some(pointer), value, None);
        }
        builder.lir.end();
    }

    fn round(&self, builder: &mut KernelBuilder, pixels: Val) {
        let LoopStage { looped, results, .. } = self.stage;
        let pointers = self.open(builder, pixels, false);
        let (occupied, mut inputs) = (occupied_lanes(builder, pixels), self.uniform_inputs(builder, 1));
        let (mut position, mut state) = (pixels, vec![occupied; looped.body.carried.len()]);
        for ((item, range, [waiting, _]), pointer) in self.items().zip(pointers) {
            let value = builder.read_cell(waiting, Point::ZERO, Some(pointer));
            let value = builder.lir.assume(value, range);
            match item {
                Item::Position => position = value,
                Item::Input(place) => inputs[place].push(value),
                Item::Carried(place) => state[place] = value,
            }
        }
        let next = LoopEmitter::new(builder, looped, 1, inputs.clone(), Some(occupied)).iteration(&state);
        let goes_on = builder.lir.and(next[self.mask()], occupied);
        let leaves = builder.lir.xor(occupied, goes_on);
        for &(result, view) in results {
            let place = builder.bytes_into(view, position);
            builder.write_cell(view, Point::ZERO, Some(place), next[self.place_of(result)], Some(leaves));
        }
        self.append(builder, position, &inputs, &next, goes_on);
        builder.lir.end();
    }
}

/// The lanes that hold one of `pixels` pixels, in the loop over their vectors that has just been opened.
fn occupied_lanes(KernelBuilder { lir, .. }: &mut KernelBuilder, pixels: Val) -> Val {
    let left = lir.induction(pixels, -(lir.lanes() as i32), lir.range(pixels));
    let lane = lir.each_lane(|lane| lane);
    lir.lt(lane, left)
}
