//! Neighbouring lines of a block as the lanes of one word. One addition or one hop then serves them all.

use ir::{Axis, Kind, Storage};
use kernel::graph::{Addressing, WORD_BYTES};
use lir::{Builder, Place, Val};
use plan::Point;

/// The cells of a block in memory.
#[derive(Clone, Copy)]
pub struct Cells {
    pub layout: Addressing,
    pub storage: Storage,
}

impl Cells {
    /// Whether so many neighbours along `axis` are an aligned word.
    pub fn fill_words(self, axis: Axis, count: i32) -> bool {
        let (Addressing { offset, strides, .. }, bytes) = (self.layout, self.storage.bytes() as i32);
        bytes * count == WORD_BYTES
            && strides[axis] == bytes
            && (offset | strides[axis.other()]) % WORD_BYTES == 0
    }

    /// The storage that reads a cell's bits with no sign.
    pub fn unsigned(self) -> Storage {
        match self.storage.bytes() {
            1 => Storage::U8,
            2 => Storage::U16,
            _ => Storage::U32,
        }
    }
}

/// How the lines along `axis` share words. Lanes past the last line repeat it.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub axis: Axis,
    pub count: i32,
    /// The lines in a block.
    pub lines: i32,
}

/// The lines that share one word: where the first starts, counted in cells.
#[derive(Clone, Copy)]
pub struct Bundle {
    pub line: Val,
    pub start: Val,
}

impl Lanes {
    pub fn bundles(self) -> i32 {
        (self.lines + self.count - 1) / self.count
    }

    pub fn bits(self) -> i64 {
        i64::from(8 * WORD_BYTES / self.count)
    }

    /// A word with this value in each lane.
    pub fn spread(self, lir: &mut Builder, value: Val) -> Val {
        if self.count == 1 {
            return value;
        }
        let lane = (1 << self.bits()) - 1;
        let low = lir.and(value, lane);
        let word = lir.mul(low, i64::from(u32::MAX) / lane);
        lir.forget(word)
    }

    pub fn load(self, lir: &mut Builder, cells: Cells, bundle: Bundle, cell: i32) -> Val {
        let mut load = |lane: i32, storage: Storage| {
            let place = self.place(lir, cells, bundle, lane, cell);
            lir.load(place, storage)
        };
        if self.count == 1 {
            return load(0, cells.storage);
        }
        let parts: Vec<Val> = match self.is_whole(cells) {
            true => vec![load(0, Storage::U32)],
            false => (0..self.count.min(self.lines)).map(|lane| load(lane, cells.unsigned())).collect(),
        };
        let word = (1..).zip(&parts[1..]).fold(parts[0], |word, (lane, &part)| {
            let raised = lir.mul(part, 1 << (lane * self.bits()));
            lir.add(word, raised)
        });
        lir.forget(word)
    }

    pub fn store(self, lir: &mut Builder, cells: Cells, bundle: Bundle, cell: i32, word: Val) {
        if self.count == 1 || self.is_whole(cells) {
            let place = self.place(lir, cells, bundle, 0, cell);
            return lir.store(place, if self.count == 1 { cells.storage } else { Storage::U32 }, word, None);
        }
        for lane in (0..self.count.min(self.lines)).rev() {
            let (place, part) = (self.place(lir, cells, bundle, lane, cell), self.lane(lir, word, lane));
            lir.store(place, cells.storage, part, None);
        }
    }

    /// Whether `store_square` can write to these cells.
    pub fn makes_squares(self, cells: Cells) -> bool {
        self.count == 2 && self.lines % 2 == 0 && cells.fill_words(self.axis, 2)
    }

    /// Stores the words of an even cell and the next, whose lanes lie across the memory's words. Each is stored whole,
    /// which puts half its lanes in place, and the other two are swapped.
    pub fn store_square(
        self,
        lir: &mut Builder,
        cells: Cells,
        bundle: Bundle,
        cell: i32,
        words: [Val; 2],
        in_memory: bool,
    ) {
        let [first, second] = [0, 1].map(|lane| self.place(lir, cells, bundle, lane, cell));
        let beside = self.place(lir, cells, bundle, 0, cell + 1);
        lir.store(first, Storage::U32, words[0], None);
        lir.store(second, Storage::U32, words[1], None);
        let stray = if in_memory { lir.load(beside, Storage::U16) } else { self.lane(lir, words[0], 1) };
        lir.store(beside, Storage::U16, words[1], None);
        lir.store(second, Storage::U16, stray, None);
    }

    /// The accesses to load or store one word.
    pub fn accesses(self, cells: Cells) -> i32 {
        if self.is_whole(cells) { 1 } else { self.count }
    }

    fn is_whole(self, cells: Cells) -> bool {
        cells.storage.kind() == Kind::Int
            && self.lines % self.count == 0
            && cells.fill_words(self.axis.other(), self.count)
    }

    fn lane(self, lir: &mut Builder, word: Val, lane: i32) -> Val {
        let unsigned = lir.and(word, i64::from(u32::MAX));
        let lowered = lir.shr(unsigned, i64::from(lane) * self.bits());
        lir.and(lowered, (1 << self.bits()) - 1)
    }

    fn place(self, lir: &mut Builder, cells: Cells, bundle: Bundle, lane: i32, cell: i32) -> Place {
        let (strides, across) = (cells.layout.strides, self.axis.other());
        let is_always_there = lane <= (self.lines - 1) % self.count;
        let (line, lane) = if is_always_there {
            (bundle.line, lane)
        } else {
            let line = lir.add(bundle.line, i64::from(lane));
            (lir.min(line, i64::from(self.lines) - 1), 0)
        };
        let [line, start] = [(line, across), (bundle.start, self.axis)]
            .map(|(count, axis)| lir.mul(count, i64::from(strides[axis])));
        cells.layout.place(Point::oriented(self.axis, cell, lane), Some(lir.add(line, start)))
    }
}
