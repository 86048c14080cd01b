//! Runs several passes together, a tile at a time, so that the images between them never leave the cache.
//!
//! Passes are *deferred* until something needs a whole image. By then the run knows its loops' counts and its shifts'
//! offsets, and which images nothing else will read. A pass that makes only such an image can join the *chain* of its
//! readers. Each tile then computes the region of it that it reads, with a halo that its neighbours compute too.
//!
//! ```text
//! for d in offsets { for each pixel { total += f(a@d) } }  →  for each tile { for d in offsets { total += f(a@d) } }
//! ```

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use routines::processor::CACHE_LINE;
use routines::threads;
use rustc_hash::FxHashMap;

use super::pass::{Bound, Raster, odd_pitch};
use super::region::Region;
use super::tile::Images;
use crate::Error;
use crate::lower::Tiles;
use crate::memory::{Lease, Pool};

/// With tiles that the user sets, a pass joins a chain unless it would compute this many times its share.
const MOST_RECOMPUTED: f64 = 16.0;
/// Each image of a tile starts so much further into its page, so that their rows meet in no set of the cache.
const COLOUR_BYTES: usize = 5 * CACHE_LINE;

/// The contents of a buffer, from one store to the next. A temporary has no memory until it is written as a whole.
pub struct Image<'a> {
    pub raster: Cell<Raster>,
    bytes: usize,
    memory: RefCell<Option<Lease<'a>>>,
}

impl<'a> Image<'a> {
    /// `start` is null for a temporary.
    pub fn new(start: *mut u8, pitch: usize, height: usize) -> Rc<Self> {
        Rc::new(Self {
            raster: Cell::new(Raster::new(start, pitch)),
            bytes: pitch * height,
            memory: RefCell::default(),
        })
    }

    /// The memory that it is about to be written to.
    pub fn allocate(&self, pool: &'a Pool) -> Result<Raster, Error> {
        if self.raster.get().start.is_null() {
            let memory = pool.take(self.bytes)?;
            self.raster.set(Raster::new(memory.start(), self.raster.get().pitch));
            self.memory.replace(Some(memory));
        }
        Ok(self.raster.get())
    }
}

pub struct Deferred<'a> {
    pub bound: Bound<'a>,
    pub sources: Vec<Rc<Image<'a>>>,
    pub targets: Vec<Rc<Image<'a>>>,
}

/// How a deferred pass is linked to the others.
#[derive(Default)]
struct Links {
    /// For each source, the pass that writes it and its position among that one's targets.
    writers: Vec<Option<(usize, usize)>>,
    readers: Vec<usize>,
    /// Whether a target is needed as a whole: by later commands, by a gather, or as an output.
    is_kept: bool,
}

struct Chain {
    /// The passes in their order. Only the last writes whole images.
    members: Vec<usize>,
    tile: [usize; 2],
    threads: usize,
}

/// A pass of a chain, as its threads see it.
struct Member<'m> {
    bound: &'m Bound<'m>,
    /// Each source is whole, or else is a target of an earlier member.
    sources: Vec<Result<Raster, (usize, usize)>>,
    /// The earlier members that no later one reads.
    frees: Vec<usize>,
}

/// Runs all the passes, and frees each image after its last reader.
pub fn run(deferred: Vec<Deferred>, tiles: Tiles) -> Result<(), Error> {
    let (links, mut chains, mut is_placed) = (link(&deferred), Vec::new(), vec![false; deferred.len()]);
    for last in (0..deferred.len()).rev() {
        if !is_placed[last] {
            let chain = Chooser { deferred: &deferred, links: &links, tiles }.best(last);
            chain.members.iter().for_each(|&member| is_placed[member] = true);
            chains.push(chain);
        }
    }
    let mut deferred = Vec::from_iter(deferred.into_iter().map(Some));
    for chain in chains.into_iter().rev() {
        let passes = Vec::from_iter(chain.members.iter().filter_map(|&member| deferred[member].take()));
        chain.run(&passes, &links)?;
    }
    Ok(())
}

fn link(deferred: &[Deferred]) -> Vec<Links> {
    let (mut links, mut written) = (Vec::<Links>::new(), FxHashMap::default());
    let mut references = FxHashMap::<_, usize>::default();
    for (position, Deferred { bound, sources, targets }) in deferred.iter().enumerate() {
        let writers =
            Vec::from_iter(sources.iter().map(|source| written.get(&Rc::as_ptr(source).addr()).copied()));
        for (writer, source) in writers.iter().zip(&bound.pass.sources) {
            let Some((writer, _)): Option<(usize, usize)> = *writer else { continue };
            links[writer].readers.push(position);
            links[writer].is_kept |= source.is_indexed;
        }
        links.push(Links { writers, ..Links::default() });
        written.extend(
            targets.iter().enumerate().map(|(place, target)| (Rc::as_ptr(target).addr(), (position, place))),
        );
        sources
            .iter()
            .chain(targets)
            .for_each(|image| *references.entry(Rc::as_ptr(image).addr()).or_default() += 1);
    }
    let is_kept = |image: &Rc<Image>| {
        Rc::strong_count(image) > references[&Rc::as_ptr(image).addr()] || !image.raster.get().start.is_null()
    };
    links
        .iter_mut()
        .zip(deferred)
        .for_each(|(links, pass)| links.is_kept |= pass.targets.iter().any(is_kept));
    links
}

struct Chooser<'c, 'a> {
    deferred: &'c [Deferred<'a>],
    links: &'c [Links],
    tiles: Tiles,
}

impl Chooser<'_, '_> {
    /// The chain and the tile that the model of the caches finds fastest, for a pass and what it reads.
    fn best(&self, last: usize) -> Chain {
        let (bound, threads) = (&self.deferred[last].bound, self.deferred[last].bound.threads());
        let is_alone = !self.links[last].writers.iter().flatten().any(|&(writer, _)| self.can_join(writer));
        let shapes = match self.tiles.shape {
            Some(shape) => vec![bound.fitted(shape)],
            None => bound.shapes(threads, is_alone),
        };
        if let ([tile], true) = (&shapes[..], is_alone || self.tiles.shape.is_none() && bound.pass.has_loop())
        {
            return Chain { members: vec![last], tile: *tile, threads };
        }
        let priced = shapes.into_iter().map(|tile| (self.grow(last, tile), tile));
        let ((_, members), tile) =
            priced.min_by(|a, b| a.0.0.total_cmp(&b.0.0)).expect("a strip always serves");
        Chain { members, tile, threads }
    }

    /// A loop might never end on the undefined pixels around a region.
    fn can_join(&self, pass: usize) -> bool {
        self.tiles.has_chains && !self.links[pass].is_kept && !self.deferred[pass].bound.pass.has_loop()
    }

    /// Adds the passes that gain by it, judged by a tile in the middle. Gives the cycles of the last less those gains.
    fn grow(&self, last: usize, tile: [usize; 2]) -> (f64, Vec<usize>) {
        let (root, size) = (&self.deferred[last].bound, self.deferred[last].bound.pass.size);
        let [columns, rows] = [0, 1].map(|axis| (size[axis] - tile[axis]) / 2..(size[axis] + tile[axis]) / 2);
        let (region, count) =
            (Region { columns, rows }, Region::whole(size).area() as f64 / (tile[0] * tile[1]) as f64);
        let (mut cycles, mut members, mut wanted) =
            (count * root.cycles(&region), vec![last], BTreeMap::new());
        let ask = |pass: usize, region: &Region, wanted: &mut BTreeMap<usize, Option<Region>>| {
            let (mut bytes, mut cutting) = (0, 0.0);
            let mut regions = vec![None; self.links[pass].writers.len()];
            self.deferred[pass].bound.reads(region, |source, read| read.add_to(&mut regions[source]));
            for (source, read) in
                regions.into_iter().enumerate().filter_map(|(source, read)| Some((source, read?)))
            {
                bytes += read.area() * self.deferred[pass].bound.pass.sources[source].layout.element_bytes();
                match self.links[pass].writers[source] {
                    Some((writer, _)) => read.add_to(wanted.entry(writer).or_default()),
                    None => cutting += count * self.deferred[pass].bound.cutting_cycles(source, &read),
                }
            }
            (bytes, cutting)
        };
        let mut paid = if root.pass.has_loop() { 0.0 } else { ask(last, &region, &mut wanted).1 };
        cycles += paid;
        while let Some((pass, Some(region))) = wanted.pop_last() {
            let is_member = |reader: &usize| members.binary_search_by(|member| reader.cmp(member)).is_ok();
            if !self.can_join(pass) || !self.links[pass].readers.iter().all(is_member) {
                continue;
            }
            let (bound, mut further) = (&self.deferred[pass].bound, BTreeMap::new());
            let (whole, bytes) = (Region::whole(bound.pass.size), bound.pass.target_bytes());
            let (read, cutting) = ask(pass, &region, &mut further);
            // A source that several passes read is fetched by only one.
            let cutting = (cutting - paid).max(0.0);
            let held = read + bytes / whole.area() * region.area();
            let recomputed = count * region.area() as f64 / whole.area() as f64;
            let alone =
                bound.cycles(&whole) + bound.storing_cycles(bound.pass.image_bytes() / bound.threads());
            let gain =
                alone - cutting - count * bound.cycles(&region) - recomputed * bound.storing_cycles(held);
            if if self.tiles.shape.is_some() { recomputed <= MOST_RECOMPUTED } else { gain > 0.0 } {
                (cycles, paid) = (cycles - gain, paid + cutting);
                members.push(pass);
                for (writer, read) in further {
                    read.into_iter().for_each(|read| read.add_to(wanted.entry(writer).or_default()));
                }
            }
        }
        members.reverse();
        (cycles, members)
    }
}

impl Chain {
    fn run(&self, passes: &[Deferred], links: &[Links]) -> Result<(), Error> {
        let root = passes.last().expect("a chain has a pass");
        let targets = root
            .targets
            .iter()
            .map(|image| image.allocate(root.bound.pool))
            .collect::<Result<Vec<_>, _>>()?;
        let place = |pass: usize| self.members.binary_search(&pass).ok();
        let member = |(pass, &position): (&'_ Deferred, &usize)| {
            let source = |(image, writer): (&Rc<Image>, &Option<(usize, usize)>)| {
                writer
                    .and_then(|(writer, target)| Some((place(writer)?, target)))
                    .map_or(Ok(image.raster.get()), Err)
            };
            let sources = Vec::from_iter(pass.sources.iter().zip(&links[position].writers).map(source));
            let is_last = |&writer: &usize| links[self.members[writer]].readers.last() == Some(&position);
            let frees = sources.iter().filter_map(|source| Some(source.err()?.0)).filter(is_last).collect();
            (sources, frees)
        };
        let members = passes.iter().zip(&self.members).map(member).zip(passes);
        let members = Vec::from_iter(members.map(|((sources, frees), pass)| Member {
            bound: &pass.bound,
            sources,
            frees,
        }));
        let (size, tile) = (root.bound.pass.size, self.tile);
        let across = size[0].div_ceil(tile[0]);
        threads::for_each_part(
            across * size[1].div_ceil(tile[1]),
            &mut vec![(); self.threads],
            |(), number| {
                let [columns, rows] = [(0, number % across), (1, number / across)]
                    .map(|(axis, place)| place * tile[axis]..size[axis].min((place + 1) * tile[axis]));
                run_tile(&members, Region { columns, rows }, &targets)
            },
        )
    }
}

fn run_tile(members: &[Member], tile: Region, results: &[Raster]) -> Result<(), Error> {
    let (last, mut regions) = (members.len() - 1, vec![None; members.len()]);
    regions[last] = Some(tile);
    for (position, member) in members.iter().enumerate().skip(1).rev() {
        let Some(region) = regions[position].clone() else { continue };
        member.bound.reads(&region, |source, read| {
            member.sources[source]
                .err()
                .into_iter()
                .for_each(|(writer, _)| read.clone().add_to(&mut regions[writer]));
        });
    }
    // The rows of a region are whole, so that a stray read stays inside them. Only the columns that are used take cache.
    let (mut made, mut colour) = (Vec::<(Vec<Raster>, Vec<Lease>)>::new(), 0);
    for (position, (Member { bound, sources, frees }, region)) in members.iter().zip(regions).enumerate() {
        let (region, mut targets, mut memory) =
            (region.expect("each member has a reader"), Vec::new(), Vec::new());
        for layout in bound.pass.targets.iter().filter(|_| position < last) {
            let pitch = odd_pitch(bound.pass.size[0] * layout.pixel_bytes());
            colour = (colour + COLOUR_BYTES) % 4096;
            let lease = bound.pool.take(pitch * region.rows.len() + colour)?;
            targets.push(Raster::new(lease.start(), pitch).holding(&region.rows));
            memory.push(lease);
        }
        let sources = Vec::from_iter(
            sources.iter().map(|source| source.unwrap_or_else(|(writer, target)| made[writer].0[target])),
        );
        let images = Images {
            sources: &sources,
            targets: if position < last { &targets } else { results },
            stay_in_cache: position < last,
        };
        bound.tile(region, images)?;
        frees.iter().for_each(|&writer| made[writer].1.clear());
        made.push((targets, memory));
    }
    Ok(())
}
