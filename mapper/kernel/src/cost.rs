//! The one cost interface. Template plans, tilings and a target's own routines all ask it.

use std::ops::{Add, AddAssign, Mul};

use ir::Storage;
use ir::{Elem, Kind, Range};

/// The part of any overlapped work that shows all the same, because no schedule is perfect. Of two plans that hide
/// their work equally well, it makes the one with less to hide win.
pub const IMPERFECTION: f64 = 0.05;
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
    /// The bytes in a vector register, where its lanes are neighbouring pixels. Otherwise each lane has pixels of its own.
    pub vector_bytes: Option<u32>,
    /// How many operations a division or a square root of a register of f32 counts for.
    pub division: f64,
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
        let bytes = Storage::holding(kind, range).bytes().min(4);
        self.vector_bytes.map_or(1.0, |register| (f64::from(lanes * bytes) / f64::from(register)).max(1.0))
    }

    /// The operations in one element-wise step whose widest operand or result takes `words` registers.
    pub fn elem(&self, elem: Elem, kind: Kind, words: f64) -> f64 {
        match elem {
            Elem::BoolToInt | Elem::ToBits | Elem::FromBits => 0.0,
            _ if words > 1.0 => elem.operations_on_two_words(),
            Elem::Div | Elem::Rem if kind == Kind::Int => 6.0,
            Elem::Div | Elem::Sqrt => self.division,
            _ => words,
        }
    }

    /// The most lanes that a vector has.
    pub fn lanes(&self) -> u32 {
        self.vector_bytes.unwrap_or(1)
    }

    /// The lanes of a vector of words, which is what an indexed access moves.
    pub fn word_lanes(&self) -> u32 {
        self.lanes().div_ceil(4)
    }

    /// How many rows of so many words fit into half the memory.
    pub fn buffered_rows(&self, width: i32) -> u64 {
        self.memory / 2 / (4 * width as u64)
    }

    /// How many operations the optimiser may add by unrolling.
    pub fn room_for_optimiser(&self) -> u64 {
        /// Other code needs the instruction memory too, and a loop's body stands in it several times.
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
