//! The cost model. Stencil plans, tilings and the targets' own routines are all priced with it.

use std::ops::{Add, AddAssign, Mul};

use ir::{Elem, Kind, Range, Storage};

/// The share of overlapped work that still costs time, because no schedule is perfect. It mainly breaks ties in favour
/// of the plan with fewer operations. The value is an estimate, not derived.
pub const IMPERFECTION: f64 = 0.05;
/// Unrolling uses at most this many instruction words, however large the memory, to bound the mapping time.
const LARGEST_PLANNED_CODE: u64 = 1 << 14;

/// Operations, by the kind of slot that issues them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub arithmetic: f64,
    /// Additions and products, on a machine with extra slots that can issue only those.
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

/// The properties of a vector unit that decide between plans.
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
    /// The size of a SIMD register whose lanes are neighbouring pixels. `None` if each lane has its own block.
    pub vector_bytes: Option<u32>,
    /// The cost of an f32 division or square root on one register, in operations.
    pub division: f64,
}

impl CostModel {
    /// The cycles of the busiest slot, plus the share of all work that fails to overlap.
    pub fn cycles(&self, work: Work) -> f64 {
        self.interval(work) + IMPERFECTION * work.operations()
    }

    /// The cycles of the busiest slot: the resource bound on the initiation interval of a loop that does this work.
    pub fn interval(&self, work: Work) -> f64 {
        (work.arithmetic / self.slots.arithmetic)
            .max((work.arithmetic + work.sums) / (self.slots.arithmetic + self.slots.sums))
            .max(work.memory / self.slots.memory)
            .max(work.links / self.slots.links)
    }

    /// The work of `count` additions or products.
    pub fn sums(&self, count: f64) -> Work {
        if self.slots.sums > 0.0 { Work { sums: count, ..Work::default() } } else { Work::arithmetic(count) }
    }

    /// How many 32-bit words a value takes.
    pub fn words(&self, kind: Kind, range: Range) -> f64 {
        if kind == Kind::Int && range.bits() > 32 { 2.0 } else { 1.0 }
    }

    /// How many registers each word of a value takes, in a vector of `lanes` lanes.
    pub fn registers_per_word(&self, kind: Kind, range: Range, lanes: u32) -> f64 {
        let bytes = Storage::holding(kind, range).bytes().min(4);
        self.vector_bytes.map_or(1.0, |register| (f64::from(lanes * bytes) / f64::from(register)).max(1.0))
    }

    /// The operations in one element-wise step whose widest operand or result takes `words` registers.
    pub fn elem(&self, elem: Elem, kind: Kind, words: f64) -> f64 {
        match elem {
            Elem::BoolToInt | Elem::ToBits | Elem::FromBits => 0.0,
            _ if words > 1.0 => elem.operations_on_two_words(),
            // An estimate: the unsigned quotient, and the corrections that make it floor division.
            Elem::Div | Elem::Rem if kind == Kind::Int => 6.0,
            Elem::Div | Elem::Sqrt => self.division,
            _ => words,
        }
    }

    /// The most lanes that a vector has.
    pub fn lanes(&self) -> u32 {
        self.vector_bytes.unwrap_or(1)
    }

    /// How many 32-bit lanes a vector has. An indexed access moves that many.
    pub fn word_lanes(&self) -> u32 {
        self.lanes().div_ceil(4)
    }

    /// How many rows of `width` words fit into half the memory.
    pub fn buffered_rows(&self, width: i32) -> u64 {
        self.memory / 2 / (4 * width as u64)
    }

    /// How many operations the optimiser may add by unrolling.
    pub fn room_for_optimiser(&self) -> u64 {
        /// An estimate: other code needs the instruction memory too, and pipelining copies a loop's body.
        const SHARE_OF_WORDS: u64 = 5;
        self.instruction_words.min(LARGEST_PLANNED_CODE) / SHARE_OF_WORDS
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
