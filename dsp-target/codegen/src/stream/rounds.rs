//! Runs a loop on full vectors of the pixels that need it, with their state in queues.
//!
//! A per-pixel loop runs in rounds of one iteration. After each, the pixels that continue are compressed, and the
//! others' results are scattered to their places. Any other loop takes one round, for the pixels under its gate.

use ir::{Kind, Pass, Range, Storage};
use kernel::graph::{KernelBuilder, Node, View};
use kernel::loops::pointwise;
use kernel::loops::pointwise::LoopEmitter;
use lir::{Unit, Val};
use plan::Point;

use super::branch::ACCESSES;
use super::patches::{LoopStage, Patch};
use super::queues::Queues;
use super::{Tile, TilePass, patches};

/// An iteration must cost this many times its regrouping. At most a third is then lost if all pixels exit together,
/// which is less than is gained if some stay twice as long as most.
const LEAST_RATIO: f64 = 3.0;
/// An estimate of the cycles of a scatter, for each word of a result.
const SCATTER_CYCLES: f64 = 2.0;
/// The range of a pixel's offset from a tile's corner. It is negative in the halo before the corner.
pub(super) const POSITIONS: Range = Range::new(-(1 << 27), 1 << 27);

/// What a queue holds of each pixel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    Position,
    Input(usize),
    Carried(usize),
}

/// What regrouping a loop would take.
pub(super) struct Rounds {
    pub items: Vec<(Item, Kind, Range)>,
    is_gated: bool,
    /// The cycles for a vector, of one round and of regrouping.
    cost: f64,
    overhead: f64,
}

impl Rounds {
    pub fn pays(&self) -> bool {
        self.cost >= LEAST_RATIO * self.overhead
    }

    pub fn describe(&self) -> String {
        let (round, verdict) = match (self.is_gated, self.pays()) {
            (false, true) => ("an iteration", "only the pixels that are still in the loop are computed"),
            (false, false) => ("an iteration", "pixels wait for their neighbours"),
            (true, true) => ("a loop under a mask", "only the pixels under it are computed"),
            (true, false) => ("a loop under a mask", "every pixel is computed"),
        };
        format!(
            "{round} takes {:.1} times as long as regrouping its lanes, so {verdict}",
            self.cost / self.overhead
        )
    }

    /// There are two queues for each item: one that a round reads, and one that it fills.
    pub fn queues(&self) -> impl Iterator<Item = Storage> {
        self.items.iter().flat_map(|&(_, kind, range)| [Storage::holding(kind, range); 2])
    }
}

/// `None` for a loop that needs every pixel to the end.
pub(super) fn of(builder: &KernelBuilder, node: Node) -> Option<Rounds> {
    let (looped, operands) = builder.graph.looped(node);
    let (mask, is_gated) = (looped.mask(), looped.gate.is_some());
    if !builder.passes.enabled(Pass::BranchRegroup) || mask.is_none() && !is_gated {
        return None;
    }
    let mut items = vec![(Item::Position, Kind::Int, POSITIONS)];
    for (place, &operand) in operands.iter().enumerate() {
        if builder.as_uniform(operand).is_none() && looped.reads_again(looped.inputs[place]) {
            items.push((Item::Input(place), builder.graph[operand].kind, builder.graph[operand].range));
        }
    }
    for (place, carried) in looped.body.carried.iter().enumerate().filter(|&(place, _)| Some(place) != mask) {
        items.extend(looped.image(carried.current).map(|ty| (Item::Carried(place), ty.kind, ty.range)));
    }
    let lanes = builder.costs.word_lanes();
    let words = |&(_, kind, range): &(Item, Kind, Range)| builder.costs.words(kind, range);
    let results = items.iter().filter(|item| matches!(item.0, Item::Carried(_)));
    let overhead = ACCESSES * items.iter().map(words).sum::<f64>() / builder.costs.slots.memory
        + SCATTER_CYCLES * results.map(words).fold(0.0, f64::max);
    // A gated loop runs with as many lanes as its values allow.
    let work = match is_gated {
        true => {
            pointwise::loop_work(builder, &looped, builder.costs.lanes())
                * (f64::from(lanes) / f64::from(builder.costs.lanes()))
        }
        false => pointwise::iteration_work(builder, &looped, lanes),
    };
    Some(Rounds { items, is_gated, cost: builder.costs.cycles(work), overhead })
}

impl TilePass<'_, '_, '_> {
    pub(super) fn run_in_rounds(
        &mut self,
        tile: Tile,
        stage: &LoopStage,
        rounds: &Rounds,
        queues: &[View],
        patch: Patch,
    ) {
        let lanes = self.builder.costs.word_lanes();
        let outer_lanes = self.builder.lir.set_lanes(lanes);
        let most = (self.shape.tile + stage.halo + stage.halo).area();
        let count = self.builder.lir.variable(Kind::Int, Unit::Scalar, Range::new(0, most));
        let queues = Queues { stage, rounds, views: queues, count };
        queues.clear(self.builder);
        let pitch = self.shape.pitch;
        self.for_each_patch(tile, stage.halo, Patch { lanes, rows: 1 }, |builder, spot| {
            let inputs = patches::loop_inputs(builder, &stage.operands, &spot.places);
            let (at, lir) = (spot.places[0], &mut builder.lir);
            let (lane, row) = (lir.each_lane(|lane| lane), lir.mul(at.y, i64::from(pitch)));
            let first = lir.add(row, at.x);
            let (position, is_new) = (lir.add(first, lane), lir.le(spot.repeated, lane));
            let is_new = spot.occupied.map_or(is_new, |occupied| lir.and(is_new, occupied));
            let run = LoopEmitter::new(builder, &stage.looped, 1, inputs.clone(), None);
            let state: Vec<Val> =
                stage.looped.body.carried.iter().map(|carried| run.value(carried.init, 0)).collect();
            for &(result, view) in &stage.results {
                let pointer = patches::pointer_to(run.builder, view, at);
                run.builder.write_cell(
                    view,
                    Point::ZERO,
                    Some(pointer),
                    state[queues.place_of(result)],
                    spot.occupied,
                );
            }
            let wanted = stage.looped.gate.map_or_else(|| state[queues.mask()], |gate| run.value(gate, 0));
            let enters = builder.lir.and(wanted, is_new);
            queues.append(builder, position, &inputs, &state, enters);
        });

        if rounds.is_gated {
            let waiting = self.builder.lir.get(count);
            queues.whole_loop(self.builder, waiting, patch);
            queues.scatter(self.builder, waiting);
        } else {
            queues.rounds(self.builder);
        }
        self.builder.lir.set_lanes(outer_lanes);
    }
}
