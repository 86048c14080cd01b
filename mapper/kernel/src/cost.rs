//! The one cost interface. Template plans, tilings and a target's own routines all ask it.

use std::ops::{Add, AddAssign, Mul};

use ir::{Elem, Kind, Range};

use crate::nest::{Grid, WORD_BYTES, storage_for};

/// The part of any overlapped work that shows all the same, because no schedule is perfect. Of two plans that hide
/// their work equally well, it makes the one with less to hide win.
const IMPERFECTION: f64 = 0.05;
/// A larger instruction memory gets no more loops written out, since mapping them would take too long.
const LARGEST_PLANNED_CODE: u64 = 1 << 14;

/// Operations, by the kind of slot that issues them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub arithmetic: f64,
    /// Additions and products, where further slots can do those too.
    pub sums: f64,
    pub memory: f64,
    pub links: f64,
}

impl Work {
    pub fn arithmetic(count: f64) -> Self {
        Self { arithmetic: count, ..Self::default() }
    }

    pub fn memory(count: f64) -> Self {
        Self { memory: count, ..Self::default() }
    }

    pub fn links(count: f64) -> Self {
        Self { links: count, ..Self::default() }
    }

    pub fn operations(self) -> f64 {
        self.arithmetic + self.sums + self.memory + self.links
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            arithmetic: self.arithmetic + other.arithmetic,
            sums: self.sums + other.sums,
            memory: self.memory + other.memory,
            links: self.links + other.links,
        }
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Work {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        Self {
            arithmetic: self.arithmetic * times,
            sums: self.sums * times,
            memory: self.memory * times,
            links: self.links * times,
        }
    }
}

/// What a machine's vector unit can do, as far as choosing between plans needs to know.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    /// What one cycle can issue.
    pub slots: Work,
    pub registers: u32,
    /// Whether `a * b + c` is one operation.
    pub multiply_add: bool,
    /// The cycles that it takes to fill and drain an inner loop.
    pub loop_overhead: f64,
    /// The bytes of memory that hold images.
    pub memory: u64,
    pub instruction_words: u64,
    /// Set where images lie in external memory and lanes are neighbouring pixels.
    pub streaming: Option<Streaming>,
}

#[derive(Clone, Copy, Debug)]
pub struct Streaming {
    /// The bytes in a vector register, and so the most lanes that a vector has.
    pub lanes: u32,
    /// What transfers move together.
    pub bytes_per_cycle: f64,
    /// The least cycles that a row of a transfer takes.
    pub row_cycles: f64,
    /// The cycles before a transfer's first byte.
    pub latency: f64,
    /// How many transfers can be unfinished at once.
    pub in_flight: u32,
}

/// A pass over an image, in equal tiles.
#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    pub count: f64,
    /// How many are asked for ahead of the one that is computed.
    pub ahead: f64,
    /// The cycles that each takes to come in, and to go out.
    pub inward: f64,
    pub outward: f64,
    /// The cycles that each takes to compute.
    pub computing: f64,
}

impl Streaming {
    /// The cycles in which a transfer moves its rows.
    pub fn transfer_cycles(self, row_bytes: f64, rows: f64) -> f64 {
        let bytes = row_bytes * rows;
        if bytes > 0.0 { (bytes / self.bytes_per_cycle).max(rows * self.row_cycles) } else { 0.0 }
    }

    /// A row of fewer bytes leaves bandwidth unused.
    pub fn full_row_bytes(self) -> i32 {
        (self.bytes_per_cycle * self.row_cycles) as i32
    }

    /// Transfers and computation overlap, but for those of the first and the last tile.
    pub fn pass_cycles(self, Tiles { count, ahead, inward, outward, computing }: Tiles) -> f64 {
        // From the end of a tile's arrival to the start of its departure, other transfers must fill the time.
        let turnaround = computing + self.latency;
        let each = (inward + outward).max((inward + outward + turnaround) / (ahead + 1.0));
        let idle = |filler: f64| (turnaround - ahead * filler).max(0.0);
        let gaps = if outward > 0.0 { idle(inward).max(idle(outward)) } else { computing };
        // Whenever a tile is late, the transfers stall for part of a tile, and less the further ahead they are.
        let stalls = IMPERFECTION * (inward + outward) / ahead.max(1.0);
        (count * each + gaps).max(inward + count * computing + outward) + stalls
    }

    /// The lanes of a vector of words, which is what an indexed access moves.
    pub fn indexed_lanes(self) -> u32 {
        self.lanes / 4
    }
}

impl CostModel {
    /// The cycles that the busiest slot takes, and what shows of the other slots' work.
    pub fn cycles(&self, work: Work) -> f64 {
        self.interval(work) + IMPERFECTION * work.operations()
    }

    /// The cycles that the busiest slot takes, and so the least initiation interval of a loop that does the work.
    pub fn interval(&self, work: Work) -> f64 {
        (work.arithmetic / self.slots.arithmetic)
            .max((work.arithmetic + work.sums) / (self.slots.arithmetic + self.slots.sums))
            .max(work.memory / self.slots.memory)
            .max(work.links / self.slots.links)
    }

    /// Computation beside the transfers of so many tiles. One tile's worth of those has nothing to hide behind.
    pub fn overlapped(&self, computing: f64, moving: f64, tiles: f64) -> f64 {
        let exposed = moving / tiles;
        exposed + computing.max(moving - exposed) + IMPERFECTION * moving
    }

    /// So many additions or products.
    pub fn sums(&self, count: f64) -> Work {
        if self.slots.sums > 0.0 { Work { sums: count, ..Work::default() } } else { Work::arithmetic(count) }
    }

    /// The registers that a value takes.
    pub fn words(&self, kind: Kind, range: Range) -> f64 {
        if kind == Kind::Int && range.bits() > 32 { 2.0 } else { 1.0 }
    }

    /// The registers that each word of a value takes in a vector of so many lanes.
    pub fn registers_per_word(&self, kind: Kind, range: Range, lanes: u32) -> f64 {
        let bytes = storage_for(kind, range).bytes().min(4);
        self.streaming
            .map_or(1.0, |streaming| (f64::from(lanes * bytes) / f64::from(streaming.lanes)).max(1.0))
    }

    /// The operations in one element-wise step whose widest operand or result takes `words` registers.
    pub fn elem(&self, elem: Elem, kind: Kind, words: f64) -> f64 {
        match elem {
            Elem::BoolToInt | Elem::ToBits | Elem::FromBits => 0.0,
            _ if words > 1.0 => elem.operations_on_two_words(),
            Elem::Div | Elem::Rem if kind == Kind::Int => 6.0,
            // A vector unit's divider takes one register at a time.
            Elem::Div | Elem::Sqrt if self.streaming.is_some() => 16.0,
            _ => words,
        }
    }

    /// Whether hops of this latency can take longer than the loops that each step of a time tile adds: two for the
    /// border rule, and two for the strips of a frame.
    pub fn may_share_halos(&self, hop_latency: u32) -> bool {
        f64::from(hop_latency) >= 4.0 * self.loop_overhead
    }

    /// The same figures for the optimiser, given an image's grid and the latencies of a division and of a test.
    pub fn for_optimiser(&self, grid: Grid, division: u32, test: u32) -> ir::Costs {
        /// Other code needs the instruction memory too, and a loop's body stands in it several times.
        const SHARE_OF_WORDS: u64 = 5;
        /// Wider rows are cut, if they do not fit.
        const WIDEST_TILE: i32 = 512;
        let (operation, access) = (self.interval(Work::arithmetic(1.0)), self.interval(Work::memory(1.0)));
        let lanes = self.streaming.map_or(1, Streaming::indexed_lanes);
        let kept_byte = match self.streaming {
            Some(streaming) => 2.0 * f64::from(lanes) / streaming.bytes_per_cycle,
            None if grid.fits_registers() => 0.0,
            None => 2.0 * access / f64::from(WORD_BYTES),
        };
        ir::Costs {
            pixels: f64::from((grid.extent.x as u32).div_ceil(lanes)) * f64::from(grid.extent.y),
            operation,
            narrowest_bytes: if self.streaming.is_some() { 1 } else { WORD_BYTES as u32 },
            division: division.into(),
            // The index is clamped and scaled. Lanes that share a memory then take turns in its banks.
            look_up: self
                .streaming
                .map_or(3.0 * operation + access, |_| operation + f64::from(lanes).log2() - 1.0),
            kept_byte,
            test: test.into(),
            has_idle_slots: true,
            buffered_rows: self.memory / 2 / (WORD_BYTES as u64 * grid.extent.x.min(WIDEST_TILE) as u64),
            room: self.instruction_words.min(LARGEST_PLANNED_CODE) / SHARE_OF_WORDS,
        }
    }

    /// The operations in a sum with these weights.
    pub fn weighted_sum(&self, weights: impl Iterator<Item = i64>) -> f64 {
        let weights: Vec<i64> = weights.collect();
        let mut scales: Vec<u64> = weights.iter().map(|weight| weight.unsigned_abs()).collect();
        scales.sort_unstable();
        scales.dedup();
        let products = match self.multiply_add {
            true => usize::from(!weights.contains(&1)),
            false => scales.iter().filter(|&&scale| scale != 1).count(),
        };
        (weights.len() - 1 + products) as f64
    }
}
