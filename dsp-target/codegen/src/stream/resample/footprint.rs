//! What the tiles of a pass read of a resampled image, and where that lies on the chip.

use std::mem::discriminant;
use std::ops::Range;

use codegen::target::DmaInfo;
use ir::{Axis, Storage};
use kernel::Work;
use kernel::graph::{Addressing, BorderRule, KernelBuilder, Node, NodeExpr};
use lir::{Builder, Val};
use plan::{Affine, PerAxis, Point, Reach};

use crate::stream::shape::{Band, TileShape, odd_words};

/// Reads that lie further apart than this many pixels, beyond one step of their map, get a footprint each.
const FURTHEST_SHARED: i64 = 16;
/// Margins up to this width are filled a column at a time, and wider ones a row at a time.
pub const NARROW_MARGIN: i64 = 8;
/// Past this width they take too much memory, and a gather applies the border rule.
const WIDEST_MARGIN: i64 = 1024;
/// A row that wraps round comes in as one transfer for each copy of it, up to this many.
const MOST_COPIES: i64 = 3;
/// The longest step of a strided access. The room for the lanes past a row's end grows with it.
const LONGEST_STEP: i64 = 16;
/// The most phases of an enlarged row that modulo stores can interleave.
const MOST_PHASES: i64 = 4;

/// The reads of one image whose maps differ only by short offsets.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub reads: Vec<Read>,
    /// Where the source's whole pixels lie, and its size.
    pub source: Addressing,
    pub size: Point,
    pub storage: Storage,
    /// The first read's. The others differ at most in their constants.
    pub border: BorderRule,
    pub columns: Line,
    /// These count only the rows that come in. Row `i` is the source's row `first_row + i * row_step`.
    pub rows: Line,
    pub first_row: i64,
    pub row_step: i64,
    /// Whether the footprint's columns continue past the source's sides, so that they lie as the map says. If not, it
    /// holds columns of the source only, and a gather applies the border rule.
    pub is_continued: bool,
    /// Whether a stage copies the pixels of each read to a buffer, over this reach.
    pub staged: Option<Reach>,
    /// The size of the result.
    image: Point,
    lanes: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub node: Node,
    /// The bytes from the start of a pixel to its channel.
    pub channel: i32,
    pub border: BorderRule,
    /// Its terms in the footprint's two lines.
    pub offsets: PerAxis<i64>,
    /// Where the pass reads it, and how far past the image those reads matter.
    reach: Reach,
    limits: Reach,
}

/// The positions `(scale * p + offset) / divisor` for a coordinate `p` of the result, and any offset in `low..=high`.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub along: Axis,
    pub scale: i64,
    pub divisor: i64,
    pub low: i64,
    pub high: i64,
    /// The first and the last position that the whole pass reads.
    pub extent: [i64; 2],
}

impl Line {
    fn of(along: Axis, [scale, divisor]: [i64; 2], axis: Axis, reads: &[Read], image: Point) -> Self {
        let hull = |cells: &dyn Fn(&Read) -> [i32; 2]| {
            let terms =
                reads.iter().flat_map(|it| cells(it).map(|p| scale * i64::from(p) + it.offsets[axis]));
            terms.fold([i64::MAX, i64::MIN], |[low, high], term| [low.min(term), high.max(term)])
        };
        let [low, high] = hull(&|read| [read.reach[along].low, read.reach[along].high]);
        // A stage stops at the image's sides, but not at its top, where running sums need defined values.
        let extent = hull(&|&Read { reach, limits, .. }| match along {
            Axis::X => [reach.x.low.max(limits.x.low), image.x - 1 + reach.x.high.min(limits.x.high)],
            Axis::Y => [reach.y.low, image.y - 1 + reach.y.high],
        });
        Self { along, scale, divisor, low, high, extent: extent.map(|term| term.div_euclid(divisor)) }
    }

    /// The first and the last position that `count` cells from `start` on read.
    pub fn span(self, start: i32, count: i32) -> [i64; 2] {
        let [a, b] = [start, start + count - 1].map(|cell| self.scale * i64::from(cell));
        [a.min(b) + self.low, a.max(b) + self.high].map(|term| term.div_euclid(self.divisor))
    }

    /// The first of those, for a tile whose corner is known only at run time.
    pub fn start(self, lir: &mut Builder, corner: PerAxis<Val>, tile: Point) -> Val {
        let lowest = (self.scale * i64::from(tile[self.along] - 1)).min(0) + self.low;
        self.position(lir, corner[self.along], lowest)
    }

    pub fn position(self, lir: &mut Builder, cell: Val, offset: i64) -> Val {
        let scaled = lir.mul(cell, self.scale);
        let term = lir.add(scaled, offset);
        lir.div(term, self.divisor)
    }

    /// How far the positions move from one tile to the next, if that is always the same.
    fn advance(self, tile: Point) -> Option<i64> {
        let terms = self.scale * i64::from(tile[self.along]);
        (terms % self.divisor == 0).then_some(terms / self.divisor)
    }

    /// The most positions that a tile reads.
    pub fn count(self, tile: Point) -> i64 {
        let [first, last] = self.span(0, tile[self.along]);
        last - first + 1 + i64::from(self.advance(tile).is_none())
    }
}

/// The columns of a continued footprint, for one band.
#[derive(Default, PartialEq)]
pub struct BandColumns {
    /// Each comes in by a transfer of its own.
    pub pieces: Vec<Piece>,
    /// The columns past the source's sides that are filled on the chip, and the source's column at the footprint's start.
    pub margins: Option<([Range<i32>; 2], i32)>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Piece {
    /// Its first column in the footprint, and in the source less what the band's position adds.
    pub to: i64,
    pub from: i64,
    pub count: i64,
}

/// Reads that can share a footprint, with the first one's map.
#[derive(Clone)]
struct Group {
    source: Addressing,
    storage: Storage,
    size: Point,
    map: PerAxis<Affine>,
    reads: Vec<Read>,
}

/// The footprints of the resampled images among some nodes, each of which is read over its reach.
pub fn footprints(builder: &KernelBuilder, image: Point, nodes: &[(Node, Reach)]) -> Vec<Footprint> {
    let mut groups: Vec<Group> = Vec::new();
    for &(node, reach) in nodes.iter().rev() {
        let NodeExpr::Resampled(view, ref resampling) = builder.graph[node].expr else { continue };
        let (layout, map, border) = (builder.layout(view), resampling.map, resampling.border);
        let channel = layout.offset % layout.strides.x;
        let source = Addressing { offset: layout.offset - channel, ..layout };
        let offsets = map.map(|index| i64::from(index.offset));
        let read = Read { node, channel, border, offsets, reach, limits: resampling.reach };
        let is_near = |a: Affine, b: Affine| {
            let furthest = FURTHEST_SHARED * i64::from(a.divisor) + i64::from(a.scale).abs();
            Affine { offset: b.offset, ..a } == b && i64::from(a.offset.abs_diff(b.offset)) <= furthest
        };
        // Phases that share a footprint bring in all the rows between them.
        let is_sparse = |index: Affine| index.divisor == 1 && i64::from(index.scale).abs() > LONGEST_STEP;
        let shared = groups.iter_mut().find(|Group { source: known, map: first, reads, .. }| {
            *known == source
                && discriminant(&reads[0].border) == discriminant(&border)
                && Axis::BOTH.into_iter().all(|axis| is_near(first[axis], map[axis]))
                && (!is_sparse(map.y)
                    || (i64::from(first.y.offset) - offsets.y) % i64::from(map.y.scale) == 0)
        });
        match shared {
            Some(group) => group.reads.push(read),
            None => {
                let (storage, size) = (builder.views[view].storage, resampling.size);
                groups.push(Group { source, storage, size, map, reads: vec![read] });
            }
        }
    }
    let lanes = i64::from(builder.costs.lanes());
    let footprint = |mut group: Group| {
        let exact = Footprint::new(group.clone(), image, lanes);
        if exact.has_views() {
            return exact;
        }
        // One loop copies all the reads, and so over the same cells.
        let [reach, limits] = [|read: &Read| read.reach, |read: &Read| read.limits]
            .map(|of| group.reads.iter().map(of).reduce(Reach::union).expect("a group has a read"));
        group.reads.iter_mut().for_each(|read| (read.reach, read.limits) = (reach, limits));
        Footprint { staged: Some(reach), ..Footprint::new(group, image, lanes) }
    };
    groups.into_iter().map(footprint).collect()
}

/// Cuts a band into those whose tiles have the same transfers and margins.
pub fn split_band(footprints: &[&Footprint], shape: TileShape, band: Band) -> Vec<Band> {
    let columns = |band: Band| Vec::from_iter(footprints.iter().map(|it| it.band_columns(shape, band)));
    let mut bands: Vec<Band> = Vec::new();
    for number in 0..band.count {
        let next = Band { start: band.start + number * band.width, count: 1, ..band };
        match bands.last_mut() {
            Some(last) if columns(*last) == columns(next) => last.count += 1,
            _ => bands.push(next),
        }
    }
    bands
}

impl Footprint {
    fn new(Group { source, storage, size, map, mut reads }: Group, image: Point, lanes: i64) -> Self {
        let is_swapped = Axis::BOTH.into_iter().any(|axis| map[axis].scale != 0 && map[axis].axis != axis);
        let across = if is_swapped { Axis::Y } else { Axis::X };
        let [x, [scale, divisor]] =
            Axis::BOTH.map(|axis| [map[axis].scale, map[axis].divisor].map(i64::from));
        let columns = Line::of(across, x, Axis::X, &reads, image);

        // The rows are numbered in the order of the result's, and without those that every read steps over.
        let first_row = if divisor == 1 { reads[0].offsets.y } else { 0 };
        let apart = reads.iter().map(|read| read.offsets.y - first_row);
        let spacing = if divisor == 1 { apart.fold(scale, gcd).max(1) } else { 1 };
        let row_step = if scale < 0 { -spacing } else { spacing };
        for read in &mut reads {
            read.offsets.y =
                (read.offsets.y - first_row) / row_step + if scale < 0 { divisor - 1 } else { 0 };
        }
        let rows = Line::of(across.other(), [scale / row_step, divisor], Axis::Y, &reads, image);

        let (border, is_continued, staged) = (reads[0].border, false, None);
        let mut footprint = Self {
            reads,
            source,
            size,
            storage,
            border,
            columns,
            rows,
            first_row,
            row_step,
            is_continued,
            staged,
            image,
            lanes,
        };
        let [first, last] = columns.extent.map(|column| column.div_euclid(size.x.into()));
        let overhang = footprint.overhang(Axis::X);
        let has_room = match border {
            BorderRule::Wrap => last - first < MOST_COPIES,
            BorderRule::Constant(_) => overhang <= i64::from(size.x),
            _ if overhang <= NARROW_MARGIN => true,
            // A gather of whole words fills its lanes, and so is as fast as a load.
            _ if storage.bytes() >= 4 => false,
            BorderRule::Nearest => overhang <= WIDEST_MARGIN,
            _ => overhang <= WIDEST_MARGIN.min(i64::from(size.x) - 1),
        };
        footprint.is_continued =
            !is_swapped && has_room && columns.scale.abs() <= LONGEST_STEP && columns.divisor <= MOST_PHASES;
        footprint
    }

    /// Whether each read is a strided view of the footprint.
    fn has_views(&self) -> bool {
        let has_fill = self.border.constant().is_some() && Axis::BOTH.iter().any(|&it| self.overhang(it) > 0);
        self.is_continued && self.columns.divisor == 1 && self.rows.divisor == 1 && !has_fill
    }

    /// How far the pass reads past the source's edges along one of its axes.
    pub fn overhang(&self, axis: Axis) -> i64 {
        let ends = match axis {
            Axis::X => self.columns.extent,
            Axis::Y => self.rows.extent.map(|row| self.first_row + row * self.row_step),
        };
        ends.into_iter().map(|end| (-end).max(end + 1 - i64::from(self.size[axis]))).fold(0, i64::max)
    }

    pub fn is_swapped(&self) -> bool {
        self.columns.along == Axis::Y
    }

    /// A stage stores this many interleaved phases of a row. Each band must start at a multiple of it.
    pub fn phases(&self) -> i32 {
        if self.is_continued { self.columns.divisor as i32 } else { 1 }
    }

    /// The halo of a stage's buffers, which has room for whole groups of phases.
    pub fn halo(&self) -> Option<Point> {
        let halo = self.staged?.map(|span| span.furthest().max(0));
        Some(halo + Point::new(self.phases() - 1, 0))
    }

    /// The fewest rows for which a tile's transfers have rows that are long enough.
    pub fn wanted_rows(&self, dma: DmaInfo) -> i32 {
        let pixels = dma.bytes_per_cycle * dma.row_cycles / f64::from(self.source.strides.x);
        if self.is_swapped() { pixels.min(self.lanes as f64) as i32 } else { 1 }
    }

    /// The columns on each side of those that are read, where the sources of mirrored margins may lie.
    fn slack(&self, tile: Point) -> i64 {
        let [first, last] = self.columns.span(0, tile.x);
        match self.border {
            BorderRule::Wrap | BorderRule::Constant(_) => 0,
            _ if tile.x == self.image.x && first <= 0 && last >= i64::from(self.size.x) - 1 => 0,
            BorderRule::Nearest => self.overhang(Axis::X),
            _ => 2 * self.overhang(Axis::X),
        }
    }

    /// The source's column at the start of a continued footprint, for the first band.
    pub fn origin(&self, tile: Point) -> i64 {
        self.columns.span(0, tile.x)[0] - self.slack(tile)
    }

    /// Whether a footprint that is not continued wraps round, and so is followed by the source's first columns.
    pub fn is_doubled(&self, tile: Point) -> bool {
        let wraps = !self.is_continued && self.border == BorderRule::Wrap && self.overhang(Axis::X) > 0;
        wraps && 2 * self.columns.count(tile) < i64::from(self.size.x)
    }

    pub fn width(&self, tile: Point) -> i64 {
        match self.border {
            _ if self.is_continued => self.columns.count(tile) + 2 * self.slack(tile),
            _ if self.is_doubled(tile) => 2 * self.columns.count(tile),
            BorderRule::Wrap if self.overhang(Axis::X) > 0 => self.size.x.into(),
            _ => self.columns.count(tile).min(self.size.x.into()),
        }
    }

    /// The bytes from row to row. They are an odd number of words, so that a column lies in different banks.
    pub fn pitch(&self, tile: Point) -> i64 {
        odd_words((self.width(tile) * i64::from(self.source.strides.x)) as u64) as i64
    }

    /// The bytes before the first row and after the last, for the lanes that run past a row's end. It also keeps a slot
    /// from being taken for a short table, which would be loaded whole.
    pub fn padding(&self) -> i64 {
        let step = if self.is_continued { self.columns.scale.abs().max(1) } else { 0 };
        (3 * step + 2) * self.lanes * i64::from(self.source.strides.x)
    }

    pub fn slot_bytes(&self, tile: Point) -> u64 {
        let rows = self.rows.count(tile).saturating_mul(self.pitch(tile));
        (rows as u64 + 2 * self.padding() as u64).next_multiple_of(self.lanes as u64)
    }

    /// The rows that each tile hands on to the next.
    pub fn shared_rows(&self, tile: Point) -> i64 {
        let advance = self.rows.advance(tile).filter(|_| !self.is_swapped());
        advance.map_or(0, |advance| (self.rows.count(tile) - advance).max(0))
    }

    pub fn transfer_cycles(&self, dma: DmaInfo, tile: Point) -> f64 {
        let columns = if self.is_continued { self.columns.count(tile) } else { self.width(tile) };
        let rows = self.rows.count(tile) - self.shared_rows(tile);
        dma.transfer_cycles(columns as f64 * f64::from(self.source.strides.x), rows as f64)
    }

    /// Estimates the work on the chip for one tile, and counts its loops.
    pub fn work(&self, tile: Point) -> (Work, f64) {
        let has_margins = self.is_continued && self.overhang(Axis::X) > 0;
        // The arithmetic for its transfers takes about as long as starting a loop, and so does each copy.
        let loops = 1.0 + f64::from(has_margins) + f64::from(self.shared_rows(tile) > 0);
        let Some(reach) = self.staged else { return (Work::default(), loops) };
        let (cells, lanes) = (tile + reach.growth(), self.lanes as f64);
        let registers = f64::from(self.storage.bytes()) / lanes;
        // A gather has 32-bit lanes, and takes the memory for a whole cycle.
        let accesses = 2.0 * registers
            + match self.pixels_in_words() {
                Some(_) => 4.0 * registers,
                None if self.is_continued => 0.0,
                None => 8.0 / lanes,
            };
        let work = Work::memory(accesses * cells.area() as f64 * self.reads.len() as f64);
        (work, loops + (f64::from(cells.x) / lanes / f64::from(self.phases())).ceil())
    }

    pub fn band_columns(&self, shape: TileShape, band: Band) -> BandColumns {
        if !self.is_continued {
            return BandColumns::default();
        }
        let (line, width) = (self.columns, i64::from(self.size.x));
        let moved = line.scale * i64::from(band.start) / line.divisor;
        let origin = moved + self.origin(shape.tile);
        let [first, last] = line.span(band.start, band.width);
        let (first, end) = (first.max(line.extent[0]), last.min(line.extent[1]) + 1);
        let piece = |columns: Range<i64>, shift: i64| {
            let count = columns.end - columns.start;
            (count > 0).then_some(Piece {
                to: columns.start - origin,
                from: columns.start - shift - moved,
                count,
            })
        };
        if let BorderRule::Wrap | BorderRule::Constant(_) = self.border {
            let copies = match self.border {
                BorderRule::Wrap => first.div_euclid(width)..=(end - 1).div_euclid(width),
                _ => 0..=0,
            };
            let starts = copies.map(|copy| copy * width);
            let pieces = starts.filter_map(|start| piece(first.max(start)..end.min(start + width), start));
            return BandColumns { pieces: pieces.collect(), margins: None };
        }
        let sides = [first..end.min(0), first.max(width)..end].map(|it| it.start as i32..it.end as i32);
        let filled =
            sides.iter().cloned().flatten().filter_map(|it| self.border.source(it, self.size.x).ok());
        let inside = Some([first.max(0), end.min(width) - 1]).filter(|[first, last]| first <= last);
        let wanted = filled.map(i64::from).chain(inside.into_iter().flatten());
        let [first, last] = wanted.fold([width, -1], |[first, last], it| [first.min(it), last.max(it)]);
        BandColumns {
            pieces: piece(first..last + 1, 0).into_iter().collect(),
            margins: sides.iter().any(|side| !side.is_empty()).then_some((sides, origin as i32)),
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
