//! Finds the dependences between instructions, and an order for each block that keeps few values live.

use std::collections::BTreeSet;

use machine::GpuMachine;
use rustc_hash::FxHashMap;

use super::code::{Code, Op, Temp};
use super::pack::Pack;

pub struct Node {
    pub lanes: Vec<Op>,
    /// Earlier instructions, and how many cycles after each it can issue.
    pub after: Vec<(usize, u32)>,
}

/// For each operation, those that it follows and by how many cycles.
type Edges = FxHashMap<usize, Vec<(usize, u32)>>;

/// For each block, its instructions in order.
pub fn order(code: &Code, packs: Vec<Pack>, machine: &GpuMachine) -> Vec<Vec<Node>> {
    let mut blocks = vec![Vec::new(); code.controls.len() + 1];
    packs.into_iter().for_each(|pack| blocks[code.ops[pack[0]].block].push(pack));
    let block = |packs: Vec<Pack>| {
        let mut places = Vec::from_iter(packs.iter().flatten().copied());
        places.sort_by_key(|&place| (code.ops[place].position, place));
        let edges = dependences(code, &places, machine);
        depth_first(code, without_cycles(packs, &places, &edges), &edges)
    };
    blocks.into_iter().map(block).collect()
}

fn dependences(code: &Code, places: &[usize], machine: &GpuMachine) -> Edges {
    let (mut edges, mut writers) = (Edges::default(), FxHashMap::<Temp, usize>::default());
    let mut readers = FxHashMap::<Temp, Vec<usize>>::default();
    for &place in places {
        let (op, mut after) = (&code.ops[place], Vec::new());
        let result = |&writer: &usize| (writer, code.ops[writer].kind.latency(machine));
        for temp in op.reads() {
            after.extend(writers.get(&temp).map(result));
            if code.temps[temp] {
                readers.entry(temp).or_default().push(place);
            }
        }
        if let Some(temp) = op.temp() {
            after.extend(writers.insert(temp, place).as_ref().map(result));
            after.extend(
                readers
                    .remove(&temp)
                    .into_iter()
                    .flatten()
                    .filter(|&it| it != place)
                    .map(|reader| (reader, 0)),
            );
        }
        edges.insert(place, after);
    }
    edges
}

/// The packs in a topological order. Where they wait for each other, the one with the earliest operation is split.
fn without_cycles(mut packs: Vec<Pack>, places: &[usize], edges: &Edges) -> Vec<Pack> {
    let mut pack_of = FxHashMap::from_iter(
        packs.iter().zip(0..).flat_map(|(pack, number)| pack.iter().map(move |&it| (it, number))),
    );
    let mut followers = FxHashMap::<usize, Vec<usize>>::default();
    for &place in places {
        edges[&place].iter().for_each(|&(earlier, _)| followers.entry(earlier).or_default().push(place));
    }
    let (mut sorted, mut unsorted) = (Vec::new(), places.iter());
    let mut ready = BTreeSet::from_iter(0..packs.len());
    loop {
        // An operation leaves `pack_of` when it is sorted. A lane may overwrite what another lane reads.
        let is_free = |place: &usize, own: usize| {
            edges[place]
                .iter()
                .all(|(earlier, cycles)| pack_of.get(earlier).is_none_or(|&pack| pack == own && *cycles == 0))
        };
        let lanes = match ready.pop_first() {
            Some(pack) if !packs[pack].is_empty() && packs[pack].iter().all(|place| is_free(place, pack)) => {
                std::mem::take(&mut packs[pack])
            }
            Some(_) => continue,
            None => {
                let Some(&pack) = unsorted.find_map(|place| pack_of.get(place)) else { return sorted };
                let free;
                (free, packs[pack]) =
                    packs[pack].iter().copied().partition(|place| is_free(place, usize::MAX));
                ready.insert(pack);
                free
            }
        };
        lanes.iter().for_each(|place| _ = pack_of.remove(place));
        ready.extend(
            lanes.iter().filter_map(|place| followers.get(place)).flatten().filter_map(|it| pack_of.get(it)),
        );
        sorted.push(lanes);
    }
}

/// Computes each result just before its first reader, and the deeper of two operands first, as Sethi and Ullman do.
fn depth_first(code: &Code, packs: Vec<Pack>, edges: &Edges) -> Vec<Node> {
    let pack_of = FxHashMap::from_iter(
        packs.iter().zip(0..).flat_map(|(pack, number)| pack.iter().map(move |&it| (it, number))),
    );
    let position = |pack: usize| packs[pack].iter().map(|&place| code.ops[place].position).min();
    let (mut after, mut depths, mut is_read) = (Vec::new(), Vec::<u32>::new(), vec![false; packs.len()]);
    for (number, pack) in packs.iter().enumerate() {
        let earlier =
            pack.iter().flat_map(|place| &edges[place]).map(|&(place, cycles)| (pack_of[&place], cycles));
        let mut earlier: Vec<(usize, u32)> = earlier.filter(|&(pack, _)| pack != number).collect();
        earlier.sort_by_key(|&(pack, cycles)| {
            (std::cmp::Reverse(depths[pack]), position(pack), std::cmp::Reverse(cycles))
        });
        earlier.dedup_by_key(|edge| edge.0);
        earlier.iter().for_each(|&(pack, _)| is_read[pack] = true);
        depths.push(earlier.first().map_or(0, |&(pack, _)| depths[pack] + 1));
        after.push(earlier);
    }
    let mut results = Vec::from_iter((0..packs.len()).filter(|&pack| !is_read[pack]));
    results.sort_by_key(|&pack| std::cmp::Reverse(position(pack)));
    let (mut nodes, mut numbers) = (Vec::new(), vec![None; packs.len()]);
    let mut stack = Vec::from_iter(results.into_iter().map(|pack| (pack, 0)));
    while let Some((pack, next)) = stack.pop() {
        match after[pack].get(next) {
            _ if numbers[pack].is_some() => {}
            Some(&(earlier, _)) => stack.extend([(pack, next + 1), (earlier, 0)]),
            None => {
                numbers[pack] = Some(nodes.len());
                let after = after[pack]
                    .iter()
                    .map(|&(it, cycles)| (numbers[it].expect("it has been visited"), cycles))
                    .collect();
                nodes.push(Node {
                    lanes: packs[pack].iter().map(|&place| code.ops[place].clone()).collect(),
                    after,
                });
            }
        }
    }
    nodes
}
