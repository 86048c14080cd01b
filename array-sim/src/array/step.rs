//! Runs a batch of steps on one tile, with the widest vector instructions that the host has.

use multiversion::multiversion;

use super::tile::{GROUP, Geometry, Tile};
use crate::code::{Condition, Direction, Fault, Hop, MemoryAccess, Plane};
use crate::function::{Evaluator, Function};

/// Work on whole planes, with the controller's part already done.
#[derive(Clone, Copy)]
pub struct PlaneStep {
    pub destination: Plane,
    pub broadcast: u32,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub enum Work {
    Compute(Function, [Plane; 3]),
    Hop(Hop),
    /// An access that looks at each PE's address. It is an index into [`Batch::accesses`], to keep steps small.
    EachAddress(u32),
}

#[derive(Default)]
pub struct Batch {
    pub steps: Vec<PlaneStep>,
    pub accesses: Vec<(MemoryAccess, Option<Condition<Plane>>)>,
    /// For the batch's one hop north or south, the row that comes into each tile from the next.
    crossing_rows: Vec<u32>,
}

/// Orders as faults would happen on the machine.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct BadAddress {
    access: usize,
    element: usize,
    address: u32,
}

impl Batch {
    pub fn collect_crossing_rows(&mut self, tiles: &[Tile], hop: Hop) {
        self.crossing_rows.clear();
        let (from_north, last) = (hop.from == Direction::North, tiles.len() - 1);
        for (index, tile) in tiles.iter().enumerate() {
            let columns = tile.geometry.columns;
            let sender = if from_north { index.checked_sub(1) } else { (index < last).then_some(index + 1) };
            let sender = &tiles[sender.unwrap_or(last - index)];
            let first = if from_north { sender.elements - columns } else { 0 };
            self.crossing_rows.extend_from_slice(&sender.plane(hop.source)[first..][..columns]);
        }
    }

    pub fn describe(&self, bad: BadAddress, geometry: Geometry) -> Fault {
        let (MemoryAccess { access, origin, .. }, _) = self.accesses[bad.access];
        let (row, column) = (bad.element / geometry.columns, bad.element % geometry.columns);
        let cause = access.describe_fault(bad.address, geometry.memory_bytes, ".memory");
        Fault { origin, message: format!("the PE in row {row}, column {column} {cause}") }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2+lzcnt"))]
pub fn run(tile: &mut Tile, batch: &Batch) -> Result<(), BadAddress> {
    let groups = tile.geometry.stride / GROUP;
    for step in &batch.steps {
        match step.work {
            Work::Compute(function, sources) => {
                let words = tile.words_mut().as_chunks_mut().0;
                function.evaluate_with(Planewise { words, groups, step, sources });
            }
            Work::Hop(hop @ Hop { from: Direction::East | Direction::West, .. }) => {
                hop_along_rows(tile, step, hop)
            }
            Work::Hop(hop) => hop_across_rows(tile, step, hop, &batch.crossing_rows),
            Work::EachAddress(index) => access_each_address(tile, step, batch, index as usize)?,
        }
    }
    Ok(())
}

/// Applies a function to every PE of a tile.
struct Planewise<'a> {
    words: &'a mut [[u32; GROUP]],
    /// Groups in a plane.
    groups: usize,
    step: &'a PlaneStep,
    sources: [Plane; 3],
}

impl Evaluator for Planewise<'_> {
    type Output = ();

    #[inline(always)]
    fn evaluate<const ARITY: usize>(self, body: impl Fn(u32, u32, u32) -> u32) {
        let Planewise { words, groups, step, sources } = self;
        // The broadcast is one group that is read again and again, so one loop serves every kind of operand.
        words[Plane::BROADCAST.0 as usize] = [step.broadcast; GROUP];
        let destination = step.destination.0 as usize * groups;
        let mut next = sources.map(|source| source.0 as usize * groups);
        let advance = sources.map(|source| usize::from(source != Plane::BROADCAST));
        for group in destination..destination + groups {
            let (a, b, c) = (&words[next[0]], &words[next[1.min(ARITY - 1)]], &words[next[ARITY - 1]]);
            // A group is read whole before it is written, which lets the destination be a source.
            let mut result = [0; GROUP];
            for lane in 0..GROUP {
                result[lane] = body(a[lane], b[lane], c[lane]);
            }
            words[group] = result;
            for source in 0..ARITY {
                next[source] += advance[source];
            }
        }
    }
}

#[inline(always)]
fn hop_along_rows(tile: &mut Tile, step: &PlaneStep, hop: Hop) {
    let (rows, columns, elements) = (tile.rows, tile.geometry.columns, tile.elements);
    let (source, destination) = (tile.range(hop.source).start, tile.range(step.destination).start);
    let last = columns - 1;
    let (from, to, edge_column) = if hop.from == Direction::East { (1, 0, last) } else { (0, 1, 0) };
    let edges = hop.edge.map_or(source + last - edge_column, |edge| tile.range(edge).start + edge_column);
    let words = tile.words_mut();
    // The broadcast's plane is free to hold what the edge PEs take, while the shift overwrites it.
    for row in 0..rows {
        words[row] =
            if hop.edge == Some(Plane::BROADCAST) { step.broadcast } else { words[edges + row * columns] };
    }
    words.copy_within(source + from..source + from + elements - 1, destination + to);
    for row in 0..rows {
        words[destination + row * columns + edge_column] = words[row];
    }
}

#[inline(always)]
fn hop_across_rows(tile: &mut Tile, step: &PlaneStep, hop: Hop, crossing_rows: &[u32]) {
    let (columns, index) = (tile.geometry.columns, tile.index);
    let (source, destination) = (tile.range(hop.source).start, tile.range(step.destination).start);
    let inner = tile.elements - columns;
    let (from, to, outer_row, at_edge) = match hop.from {
        Direction::North => (0, columns, 0, index == 0),
        _ => (columns, 0, inner, index * tile.geometry.tile_rows + tile.rows == tile.geometry.rows),
    };
    let edge = hop.edge.filter(|_| at_edge).map(|edge| (edge, tile.range(edge).start + outer_row));
    let words = tile.words_mut();
    words.copy_within(source + from..source + from + inner, destination + to);
    let outer = destination + outer_row..destination + outer_row + columns;
    match edge {
        None => words[outer].copy_from_slice(&crossing_rows[index * columns..][..columns]),
        Some((Plane::BROADCAST, _)) => words[outer].fill(step.broadcast),
        Some((_, own)) => words.copy_within(own..own + columns, outer.start),
    }
}

#[inline(never)]
fn access_each_address(
    tile: &mut Tile,
    step: &PlaneStep,
    batch: &Batch,
    index: usize,
) -> Result<(), BadAddress> {
    let (memory, mask) = batch.accesses[index];
    tile.plane_mut(Plane::BROADCAST).fill(step.broadcast);
    let first_element = tile.first_element();
    let outcome =
        memory.access.function.evaluate_with(Lanewise { tile, destination: step.destination, memory, mask });
    outcome.map_err(|(lane, address)| BadAddress { access: index, element: first_element + lane, address })
}

/// Loads or stores in each enabled PE of a tile, one by one.
struct Lanewise<'a> {
    tile: &'a mut Tile,
    destination: Plane,
    memory: MemoryAccess,
    mask: Option<Condition<Plane>>,
}

impl Evaluator for Lanewise<'_> {
    /// The first lane with a bad address, and that address.
    type Output = Result<(), (usize, u32)>;

    fn evaluate<const ARITY: usize>(self, body: impl Fn(u32, u32, u32) -> u32) -> Self::Output {
        let Lanewise { tile, destination, memory, mask } = self;
        let (geometry, elements) = (tile.geometry, tile.elements);
        let [base, value, destination] =
            [memory.base, memory.value, destination].map(|plane| tile.range(plane).start);
        let mask = mask.map(|mask| (tile.range(mask.on).start, u32::from(mask.negated)));
        let words = tile.words_mut();
        for lane in 0..elements {
            if mask.is_some_and(|(predicate, disabled)| words[predicate + lane] == disabled) {
                continue;
            }
            let address = words[base + lane].wrapping_add(memory.offset);
            let (word, shift) =
                memory.access.locate(address, geometry.memory_bytes).ok_or((lane, address))?;
            let cell = geometry.memory_plane(word).0 as usize * geometry.stride + lane;
            let result = body(words[cell], shift, words[value + lane]);
            words[if memory.access.is_store { cell } else { destination + lane }] = result;
        }
        Ok(())
    }
}
