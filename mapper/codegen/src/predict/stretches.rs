//! What each straight stretch of code should take, from bounds that need no schedule.

use ir::{Pass, Passes};
use rustc_hash::FxHashMap;

use super::sketch;
use crate::Error;
use crate::finish::Program;
use crate::finish::analysis::{
    Direction, Edge, Graph, Lives, Outlook, Pace, Usage, can_be_loosened, dependences, lower_bound,
    of_resources, spill,
};
use crate::mir::{Op, Reg};
use crate::target::{Effect, Tables};

/// The share of a sketch's waits, beyond the bound, that the scheduler's search leaves. Measured on the samples.
const SEARCHED_WAITS: f64 = 0.7;
/// The same where it may also spill to make room, and what each cycle of a load's latency adds to that.
const LOOSENED_WAITS: f64 = 0.35;
const WAITS_PER_LATENCY: f64 = 0.025;
/// Values live this much longer in a kernel than in the order of the text.
const CROWDING: f64 = 1.5;

/// A block. Times count from its start.
#[derive(Default)]
pub struct Stretch {
    pub length: f64,
    /// The part of the length in which the busiest slot idles, and that a neighbour could fill.
    pub idle: f64,
    /// How much longer it is if spills make no room.
    pub doubt: f64,
    /// The latest time at which each operand from an earlier block may arrive.
    pub needs: FxHashMap<Reg, f64>,
    /// The results that arrive after the block's end, and how long after.
    pub late: Vec<(Reg, f64)>,
    /// The position and the time of each start or await of a transfer.
    pub fences: Vec<(usize, f64)>,
    /// For the body of a loop whose iterations can overlap.
    pub overlap: Option<Pace>,
}

/// The program with the spills that its registers force, and a stretch for each of its blocks.
pub fn estimate(mut program: Program, passes: Passes) -> Result<(Program, Vec<Stretch>), Error> {
    let (_, lives) = spill(&mut program, 0)?;
    let is_packed = passes.enabled(Pass::Schedule);
    let mut stretches: Vec<Stretch> =
        (0..program.blocks.len()).map(|index| stretch(&program, &lives, index, is_packed)).collect();
    for index in (0..program.loops.len()).filter(|_| is_packed && passes.enabled(Pass::Pipeline)) {
        let first = program.loops[index].first;
        stretches[first].overlap = overlap(&mut program, &lives, index, &stretches[first], passes);
    }
    Ok((program, stretches))
}

/// The doubtful cycles of all blocks, as a share of the others.
pub fn doubt(program: &Program, stretches: &[Stretch]) -> f64 {
    let (mut doubtful, mut expected) = (0.0, 1.0);
    for (index, Stretch { length, doubt, overlap, .. }) in stretches.iter().enumerate() {
        let times = program.frequency(index) as f64;
        doubtful += times * overlap.map_or(*doubt, |_| 0.0);
        expected += times * overlap.map_or(*length, |pace| pace.interval.into());
    }
    doubtful / expected
}

fn stretch(program: &Program, lives: &Lives, index: usize, is_packed: bool) -> Stretch {
    let (ops, tables) = (&program.blocks[index].ops, program.tables);
    let mut edges = dependences(program, ops);
    let last = ops.len().saturating_sub(1) as u32;
    if !is_packed {
        edges.extend((0..last).map(|from| Edge { from, to: from + 1, latency: 1 }));
    } else if ops.last().is_some_and(|op| tables.effect(op) == Effect::Control) {
        let latency = program.switches(&program.blocks[index]).into();
        edges.extend((0..last).map(|from| Edge { from, to: last, latency }));
    }
    let graph = Graph::new(tables, ops, &edges);
    let [depths, heights] = [Direction::Forward, Direction::Backward].map(|way| graph.longest_paths(way));
    let busy = busy(tables, ops.iter());
    let least = f64::from(lower_bound(&graph, &heights)).max(busy);
    let usage = Usage::of_block(program, lives, index);
    let sketched = sketch::length(&graph, &heights, &usage, least);
    let (is_cramped, waits) = (can_be_loosened(tables, &usage, ops.len()), (sketched - least).max(0.0));
    let share = if is_cramped { loosened_waits(tables) } else { SEARCHED_WAITS };
    let (length, doubt) = (least + waits * share, if is_cramped { waits * (1.0 - share) } else { 0.0 });
    let latest = |position: usize| length - f64::from(heights[position]);
    // An operation issues about as far into the block as it stands in the text.
    let likely = |position: usize| {
        (length * position as f64 / ops.len() as f64).min(latest(position)).max(depths[position].into())
    };
    let mut stretch = Stretch { length, doubt, idle: least - busy, ..Stretch::default() };
    for (position, op) in ops.iter().enumerate() {
        for reg in op.reads().filter(|&reg| lives.of[reg].enters(index)) {
            let need = stretch.needs.entry(reg).or_insert(length);
            *need = need.min(latest(position));
        }
        let delay = f64::from(depths[position] + tables.latency(op)) - length;
        let leaving = op.dests.iter().filter(|&&dest| delay > 0.0 && lives.of[dest].leaves(index));
        stretch.late.extend(leaving.map(|&dest| (dest, delay)));
        if tables.effect(op) == Effect::Fence {
            stretch.fences.push((position, likely(position)));
        }
    }
    stretch
}

/// Spills help less the longer it takes to load them back.
fn loosened_waits(tables: &Tables) -> f64 {
    let loads = tables.opcodes.values().filter(|info| matches!(info.effect, Effect::Load { .. }));
    let latency = loads.map(|info| info.latency).max().unwrap_or(0);
    (LOOSENED_WAITS + WAITS_PER_LATENCY * f64::from(latency)).min(SEARCHED_WAITS)
}

/// The cycles of the busiest slots or unit. Indexed accesses take turns, whichever slots they are in.
fn busy<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op> + Clone) -> f64 {
    let ops = ops.filter(|op| tables.effect(op) != Effect::Keep);
    indexed_accesses(tables, ops.clone()).max(of_resources(tables, ops).cycles).into()
}

fn indexed_accesses<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op>) -> u32 {
    ops.filter(|op| tables.effect(op).is_indexed()).count() as u32
}

fn overlap(
    program: &mut Program,
    lives: &Lives,
    index: usize,
    body: &Stretch,
    passes: Passes,
) -> Option<Pace> {
    let this = &program.loops[index];
    let (block, trips) = (this.first, program.trips(this));
    let is_spill =
        |op: &Op| op.address.is_some_and(|at| at.object.as_u32() as usize >= program.first_spill_slot);
    let ops = &program.blocks[block].ops;
    if block != this.last || !program.can_split_count(this) || program.blocks[block].jump.is_some() {
        return None;
    }
    if ops.is_empty() || ops.iter().any(|op| is_spill(op) || program.tables.effect(op) == Effect::Fence) {
        return None;
    }
    let indexed = indexed_accesses(program.tables, ops.iter());
    let peaks = Usage::of_block(program, lives, block).peaks();
    let outlook = Outlook::new(program, lives, index, passes.enabled(Pass::Unroll));
    let unhindered = outlook.unhindered(trips.is_some());
    let stages = (body.length / f64::from(unhindered.interval)).ceil() as u32;
    // Each iteration under way has values of its own.
    let is_crowded = program.tables.files.iter().zip(peaks).any(|((file, info), peak)| {
        let fixed = lives.crossing_in(block, file);
        f64::from(fixed) + CROWDING * f64::from(peak - fixed) * f64::from(stages.max(2))
            > info.registers.size as f64
    });
    let pace = if is_crowded { outlook.trial(program, trips.is_some())? } else { unhindered };
    Some(Pace { interval: pace.interval.max(indexed), ..pace })
}
