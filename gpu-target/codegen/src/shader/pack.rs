//! Joins operations into instructions, from the results back to the reads: bottom-up superword-level parallelism, after
//! Larsen and Amarasinghe, and Rosen, Nuzman and Zaks.
//!
//! The channels of a target are computed by one instruction if they can be. Each of its operands is then a tuple that
//! must lie in one register, and the operations that give that tuple are tried next. A sum of products becomes a dot
//! product if it has more terms than it finds lanes beside it. So a matrix product takes whichever form its operands'
//! registers favour, and never a move.

use std::collections::VecDeque;

use ir::{Pass, Passes};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::bundles::Bundles;
use super::code::{Code, Dest, Kind, Op, Place, Source, Temp, Tuple, operands};
use super::simplify::Mentions;
use super::spell::{self, family, nearness};

/// The places of an instruction's lanes among the operations.
pub type Pack = SmallVec<[usize; 4]>;

/// Bounds the search for a dependence between two lanes. `order` splits the packs in which it has missed one.
const MOST_SEARCHED: usize = 48;

struct Packer<'a> {
    code: &'a mut Code,
    mentions: Mentions,
    bundles: Bundles,
    packs: Vec<Pack>,
    /// Whether each operation is in an instruction of several lanes or a read, or has been absorbed.
    is_taken: Vec<bool>,
    /// Operations whose results are wanted in one register.
    wanted: VecDeque<Pack>,
    /// By block, the copies that have been made of each coordinate.
    copies: FxHashMap<(usize, Source), Vec<Temp>>,
    keeps_vectors: bool,
    finds_dots: bool,
}

/// Where packing starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seeds {
    Results,
    /// The channels of each read, and what is computed from those alike. This keeps vectors that are only taken apart
    /// at the end, where the results would pack the same component of different vectors.
    Reads,
}

/// Every operation that is left is in one pack.
pub fn pack(code: &mut Code, passes: &Passes, seeds: Seeds) -> (Vec<Pack>, Bundles) {
    let (count, keeps_vectors) = (code.ops.len(), passes.enabled(Pass::KeepVectors));
    let (bundles, packs, wanted, copies) = Default::default();
    let (mentions, is_taken, finds_dots) =
        (Mentions::of(code), vec![false; count], passes.enabled(Pass::Select));
    let mut packer =
        Packer { code, mentions, bundles, packs, is_taken, wanted, copies, keeps_vectors, finds_dots };
    let reads = packer.pack_reads();
    if keeps_vectors {
        if seeds == Seeds::Reads {
            packer.follow_readers();
        }
        for seed in packer.seeds() {
            packer.grow(seed);
        }
        for place in (0..count).rev() {
            packer.grow(smallvec![place]);
            packer.leaves_and_halves(place).into_iter().flatten().for_each(|seed| packer.grow(seed));
        }
    }
    let scatters = (0..count)
        .filter(|&place| packer.code.ops[place].kind == Kind::Scatter)
        .map(|place| smallvec![place]);
    for access in reads.into_iter().chain(Vec::from_iter(scatters)) {
        packer.gather_coordinates(&access);
    }
    let Packer { code, mut packs, bundles, is_taken, .. } = packer;
    packs.extend((0..code.ops.len()).filter(|&place| !is_taken[place]).map(|place| smallvec![place]));
    (packs, bundles)
}

impl Packer<'_> {
    /// The channels that are read at one place.
    fn pack_reads(&mut self) -> Vec<Pack> {
        let (mut reads, mut known) = (Vec::<Pack>::new(), FxHashMap::default());
        for (place, op) in self.code.ops.iter().enumerate() {
            let Kind::Read { texture, .. } = op.kind else { continue };
            let key = (texture, op.mnemonic, &op.sources, op.block, op.temp().is_some());
            let is_fixed = !op.sources.iter().any(|&source| self.code.is_variable(source));
            let mut joins = |&read: &usize| match (self.code.ops[reads[read][0]].dests[0], op.dests[0]) {
                (Dest::Temp(first), Dest::Temp(own)) => self.bundles.join(first, own),
                (Dest::Output(first, _), Dest::Output(own, _)) => first == own,
                _ => false,
            };
            match known.get(&key).copied().filter(|read| is_fixed && joins(read)) {
                Some(read) => reads[read].push(place),
                None => {
                    known.insert(key, reads.len());
                    reads.push(smallvec![place]);
                }
            }
            self.is_taken[place] = true;
        }
        self.packs.extend(reads.iter().cloned());
        reads
    }

    /// The writes of each target, and then those of each block's variables.
    fn seeds(&self) -> Vec<Pack> {
        let mut writes = std::collections::BTreeMap::<_, Vec<usize>>::new();
        for (place, op) in self.code.ops.iter().enumerate().filter(|(_, op)| op.kind != Kind::Scatter) {
            match op.dests[0] {
                Dest::Output(target, _) => writes.entry((0, usize::from(target))).or_default().push(place),
                Dest::Temp(temp) if self.code.temps[temp] => {
                    writes.entry((1, usize::MAX - op.block)).or_default().push(place)
                }
                Dest::Temp(_) => {}
            }
        }
        writes.values().flat_map(|places| places.chunks(4)).map(Pack::from).collect()
    }

    /// For each pack, also those that this makes: packs the readers of its results that are alike.
    fn follow_readers(&mut self) {
        let mut next = 0;
        while let Some(pack) = self.packs.get(next) {
            next += 1;
            let results = Vec::from_iter(pack.iter().filter_map(|&place| self.code.ops[place].temp()));
            let [first, _, ..] = results[..] else { continue };
            for leader in self.mentions.reads[first].clone().into_iter().take(MOST_SEARCHED) {
                let (ops, mut seed) = (&self.code.ops, Pack::new());
                for &result in &results {
                    let is_alike = |&&other: &&usize| {
                        !self.is_taken[other]
                            && ops[other].mnemonic == ops[leader].mnemonic
                            && !seed.contains(&other)
                    };
                    let readers = self.mentions.reads[result].iter().take(MOST_SEARCHED).filter(is_alike);
                    let other = readers
                        .copied()
                        .find(|&other| seed.iter().all(|&lane| !self.are_dependent(lane, other)));
                    seed.extend(other);
                }
                if seed.len() == results.len() {
                    self.grow(seed);
                }
            }
        }
    }

    /// For the root of a tree such as `(a + b) + (c + d)`, the operations that give its four leaves, and its two halves.
    fn leaves_and_halves(&self, root: usize) -> Option<[Pack; 2]> {
        let (code, op) = (&*self.code, &self.code.ops[root]);
        let children = |place: usize| {
            let parent = Some(&code.ops[place])
                .filter(|it| !self.is_taken[place] && it.mnemonic == op.mnemonic && it.sources.len() == 2)?;
            parent
                .sources
                .iter()
                .map(|&source| self.mentions.private(code, parent, source))
                .collect::<Option<Pack>>()
        };
        let halves = children(root)?;
        let leaves = Pack::from_iter(children(halves[0])?.into_iter().chain(children(halves[1])?));
        leaves
            .iter()
            .all(|&leaf| family(&code.ops[leaf]) == family(&code.ops[leaves[0]]))
            .then_some([leaves, halves])
    }

    fn grow(&mut self, seed: Pack) {
        self.wanted.push_back(seed);
        while let Some(mut rest) = self.wanted.pop_front() {
            rest.retain(|place| !self.is_taken[*place]);
            while !rest.is_empty() {
                let pack = self.instruction(&rest);
                rest.retain(|place| !pack.contains(place));
                let lanes = Vec::from_iter(pack.iter().map(|&place| self.code.ops[place].clone()));
                if lanes.len() > 1 || lanes[0].kind == Kind::Dot {
                    operands(&lanes).iter().for_each(|tuple| self.want(tuple));
                    pack.iter().for_each(|&place| self.is_taken[place] = true);
                    self.packs.push(pack);
                }
            }
        }
    }

    /// The instruction of the first of some operations.
    fn instruction(&mut self, places: &[usize]) -> Pack {
        let mut independent = Pack::new();
        for &place in places {
            let is_apart = |&other: &usize| {
                self.code.ops[other].block == self.code.ops[place].block && !self.are_dependent(place, other)
            };
            if independent.iter().all(is_apart) && !self.is_taken[place] {
                independent.push(place);
            }
        }
        let (code, mentions, mark) = (&*self.code, &self.mentions, self.bundles.mark());
        let candidates = Vec::from_iter(independent.iter().map(|&place| &code.ops[place]));
        let lanes = spell::instruction(&candidates, &mut self.bundles, &|bundles, a, b| {
            affinity(code, mentions, bundles, a, b)
        });
        let pack = Pack::from_iter(lanes.iter().map(|&(candidate, _)| independent[candidate]));
        if let Some(chain) =
            self.products(places[0]).filter(|chain| self.finds_dots && chain.len() > lanes.len())
        {
            let spelt = self.bundles.unions_since(mark);
            self.bundles.undo(mark);
            if self.make_dot(&chain) {
                return smallvec![places[0]];
            }
            spelt.into_iter().for_each(|(a, b)| _ = self.bundles.join(a, b));
        }
        lanes.into_iter().zip(&pack).for_each(|((_, lane), &place)| self.code.ops[place] = lane);
        pack
    }

    fn want(&mut self, tuple: &Tuple) {
        let mut places = Pack::new();
        for place in tuple.iter().filter_map(|source| self.mentions.definition(self.code, source.temp()?)) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
        if places.len() > 1 {
            self.wanted.push_back(places);
        }
    }

    fn are_dependent(&self, a: usize, b: usize) -> bool {
        let (earlier, later) =
            if self.code.ops[a].position < self.code.ops[b].position { (a, b) } else { (b, a) };
        let (mut pending, mut searched): (SmallVec<[usize; 16]>, _) = (smallvec![later], 0);
        while let Some(&place) = pending.get(searched).filter(|_| searched < MOST_SEARCHED) {
            for source in
                self.code.ops[place].reads().filter_map(|temp| self.mentions.definition(self.code, temp))
            {
                if source == earlier {
                    return true;
                }
                if self.code.ops[source].position > self.code.ops[earlier].position
                    && !pending.contains(&source)
                {
                    pending.push(source);
                }
            }
            searched += 1;
        }
        false
    }

    /// The multiply and the multiply-adds of a sum of two to four products that ends at `last`, in their order.
    fn products(&self, last: usize) -> Option<Pack> {
        let mut chain: Pack = smallvec![last];
        while self.code.ops[chain[0]].mnemonic == "fmad" && chain.len() < 4 {
            let op = &self.code.ops[chain[0]];
            let earlier = self.mentions.private(self.code, op, op.sources[2])?;
            chain.insert(0, Some(earlier).filter(|&it| !self.is_taken[it] && !self.code.ops[it].saturates)?);
        }
        let is_changed = |&place: &usize| {
            self.code.ops[place].reads().any(|temp| self.mentions.is_written_between(temp, place, last))
        };
        (chain.len() > 1 && self.code.ops[chain[0]].mnemonic == "fmul" && !chain.iter().any(is_changed))
            .then_some(chain)
    }

    /// Fails unless the factors can be arranged as two operands.
    fn make_dot(&mut self, chain: &[usize]) -> bool {
        let (code, mentions) = (&*self.code, &self.mentions);
        let arranged = |swaps: usize| -> [Tuple; 2] {
            [0, 1].map(|side| {
                chain
                    .iter()
                    .zip(0..)
                    .map(|(&place, term)| code.ops[place].sources[side ^ (swaps >> term & 1)])
                    .collect()
            })
        };
        let join = |bundles: &mut Bundles, vectors: &[Tuple; 2]| {
            bundles.attempt(|bundles| {
                vectors.iter().all(|vector| vector.iter().all(|&it| bundles.join_sources(vector[0], it)))
            })
        };
        let mut ways = Vec::from_iter((0..1 << (chain.len() - 1)).map(arranged));
        ways.sort_by_key(|vectors| {
            let pairs = vectors.iter().flat_map(|vector| vector.array_windows());
            std::cmp::Reverse(pairs.map(|&[a, b]| affinity(code, mentions, &self.bundles, a, b)).sum::<u32>())
        });
        let Some(vectors) = ways.into_iter().find(|vectors| join(&mut self.bundles, vectors)) else {
            return false;
        };
        let (&last, absorbed) = chain.split_last().expect("it has terms");
        let dot = self.code.ops[last].respelt(
            ["fdot2", "fdot3", "fdot4"][chain.len() - 2],
            &vectors.into_iter().flatten().collect::<Vec<_>>(),
        );
        self.code.ops[last] = Op { kind: Kind::Dot, ..dot };
        absorbed.iter().for_each(|&place| self.is_taken[place] = true);
        true
    }

    /// Brings the two coordinates of a read or a scatter into one register. This is the one place that may need moves.
    fn gather_coordinates(&mut self, access: &[usize]) {
        let reader = self.code.ops[access[0]].clone();
        let [x, y] = [reader.sources[0], reader.sources[1]];
        let has_room = |source: Source| {
            source.temp().filter(|&temp| self.bundles.has_room(temp) && !self.code.temps[temp])
        };
        let coordinates = match (has_room(x), has_room(y)) {
            _ if self.bundles.join_sources(x, y) => [x, y],
            _ if let Some(copy) = self.copy_beside(&reader, y, x) => [x, copy],
            _ if let Some(copy) = self.copy_beside(&reader, x, y) => [copy, y],
            (Some(kept), _) => [x, self.copy(&reader, y, Some(kept))],
            (_, Some(kept)) => [self.copy(&reader, x, Some(kept)), y],
            _ => {
                let x = self.copy(&reader, x, None);
                [x, self.copy(&reader, y, x.temp())]
            }
        };
        access.iter().for_each(|&place| self.code.ops[place].sources[..2].copy_from_slice(&coordinates));
        if self.keeps_vectors {
            self.want(&coordinates[..].into());
            self.grow(Pack::new());
        }
    }

    /// A copy of `source` that already lies in the register of `other`.
    fn copy_beside(&self, reader: &Op, source: Source, other: Source) -> Option<Source> {
        let root = self.bundles.root(other.temp()?);
        let is_usable = |&&copy: &&Temp| {
            self.bundles.root(copy) == root
                && self.code.ops[self.mentions.writes[copy][0]].position < reader.position
        };
        Some(
            Place::Temp(*self.copies.get(&(reader.block, source))?.iter().rev().take(8).find(is_usable)?)
                .into(),
        )
    }

    /// A value that follows from free operands is computed again, since that costs no more than a move.
    fn copy(&mut self, reader: &Op, source: Source, beside: Option<Temp>) -> Source {
        let definition = source
            .temp()
            .and_then(|temp| self.mentions.definition(self.code, temp))
            .map(|it| &self.code.ops[it]);
        let moved =
            reader.respelt(if reader.mnemonic.starts_with("sample") { "fmov" } else { "mov" }, &[source]);
        let moved = Op { kind: Kind::Lanes, ..moved };
        let way = definition
            .filter(|op| op.kind == Kind::Lanes && op.reads().next().is_none())
            .map_or(moved, Op::clone);
        let temp = self.code.temps.push(false);
        beside.into_iter().for_each(|other| _ = self.bundles.join(other, temp));
        if !self.code.is_variable(source) {
            self.copies.entry((reader.block, source)).or_default().push(temp);
        }
        self.mentions.writes[temp].push(self.code.ops.len());
        self.is_taken.push(false);
        self.code.ops.push(Op {
            dests: smallvec![Dest::Temp(temp)],
            block: reader.block,
            position: reader.position - 1,
            ..way
        });
        Place::Temp(temp).into()
    }
}

/// Two sources that are not yet in one register go together better if one instruction could give both.
fn affinity(code: &Code, mentions: &Mentions, bundles: &Bundles, a: Source, b: Source) -> u32 {
    let writer = |source: Source| Some(&code.ops[mentions.definition(code, source.temp()?)?]);
    match (nearness(bundles, a, b), writer(a).zip(writer(b))) {
        (0, Some((a, b))) => {
            let near = a.sources.iter().filter(|&&own| {
                b.sources.iter().any(|&other| own.temp().is_some() && nearness(bundles, own, other) > 0)
            });
            u32::from(family(a) == family(b))
                + u32::from(a.mnemonic == b.mnemonic)
                + u32::from(near.count() > 0)
        }
        (score, _) => score,
    }
}
