//! Turns interleaved channels on the chip into planes, and back.
//!
//! A lane for each pixel of 64 channels would ask one bank for everything. But a modulo access deals an array out to
//! 2, 3 or 4 arrays at full speed, and doing that once for each such factor of the channels sorts them all.
//!
//! ```text
//! a0 b0 c0 d0 a1 b1 c1 d1  →  a0 c0 a1 c1 b0 d0 b1 d1  →  a0 a1 b0 b1 c0 c1 d0 d1
//! ```

use ir::Storage;
use lir::{Builder, Place};

use super::planes::{in_blocks, stepping};

/// The channels of some pixels, which are at least as many as the builder has lanes.
#[derive(Clone, Copy)]
pub struct Channels {
    pub count: i32,
    pub pixels: i32,
    pub storage: Storage,
}

impl Channels {
    /// How many ways each round deals. What has no small factor left takes one round of indexed accesses.
    fn rounds(self) -> Vec<i32> {
        let (mut left, mut rounds) = (self.count, Vec::new());
        while left > 1 {
            rounds.push([4, 3, 2].into_iter().find(|ways| left % ways == 0).unwrap_or(left));
            left /= rounds[rounds.len() - 1];
        }
        rounds
    }

    /// An estimate for each pixel, on a machine that loads and stores so many bytes in a cycle.
    pub fn cycles(self, vector_bytes: u32) -> f64 {
        let bytes = self.storage.bytes();
        let each = |ways: &i32| if *ways > 4 { 8.max(bytes) } else { bytes };
        f64::from(self.rounds().iter().map(each).sum::<u32>()) * f64::from(self.count)
            / f64::from(vector_bytes)
    }

    /// Splits the channels at `places[0]`, using both places. Returns the one that then holds the planes.
    pub fn split(self, lir: &mut Builder, mut places: [Place; 2]) -> Place {
        for ways in self.rounds() {
            self.deal(lir, places, ways, true);
            places.reverse();
        }
        places[0]
    }

    /// Joins the planes at `places[0]` into `target`, using both places on the way.
    pub fn join(self, lir: &mut Builder, mut places: [Place; 2], target: Place) {
        let rounds = self.rounds();
        for &ways in rounds.iter().skip(1) {
            self.deal(lir, places, ways, false);
            places.reverse();
        }
        self.deal(lir, [places[0], target], rounds.first().copied().unwrap_or(1), false);
    }

    /// Splits or joins the channels at a place, by way of two spare ones.
    pub fn sort_in_place(self, lir: &mut Builder, place: Place, spares: [Place; 2], splits: bool) {
        let mut rounds = self.rounds();
        rounds.resize(rounds.len().max(2), 1);
        let after = |done: usize| if done.is_multiple_of(rounds.len()) { place } else { spares[done % 2] };
        for (done, &ways) in rounds.iter().enumerate() {
            self.deal(lir, [after(done), after(done + 1)], ways, splits);
        }
    }

    /// Deals an array out to some that follow each other, or collects it from them.
    fn deal(self, lir: &mut Builder, [from, to]: [Place; 2], ways: i32, outward: bool) {
        let (bytes, length) = (self.storage.bytes() as i32, self.count / ways * self.pixels);
        let widest = lir.lanes();
        let lanes = (widest / if ways > 4 { 4 } else { bytes.min(4) as u32 }) as i32;
        lir.set_lanes(lanes as u32);
        // Of each end: the elements between lanes, and between the arrays.
        let [source, target] = if outward { [(ways, 1), (1, length)] } else { [(1, length), (ways, 1)] };
        let [from_start, to_start] = [from, to].map(|place| place.index.unwrap_or_else(|| lir.int(0)));
        let together = if ways > 8 { 1 } else { ways };
        stepping(
            lir,
            ways / together,
            [(from_start, source.1 * bytes), (to_start, target.1 * bytes)],
            |lir, [read, written]| {
                in_blocks(
                    lir,
                    length,
                    lanes,
                    [(read, source.0 * bytes), (written, target.0 * bytes)],
                    |lir, [read, written]| {
                        let at = |place: Place, index, elements: i32| Place {
                            index: Some(index),
                            offset: place.offset + elements * bytes,
                            ..place
                        };
                        let load = |way| {
                            lir.load_strided(at(from, read, way * source.1), self.storage, source.0 as u32)
                        };
                        for (way, vector) in (0..).zip(Vec::from_iter((0..together).map(load))) {
                            lir.store_strided(
                                at(to, written, way * target.1),
                                self.storage,
                                target.0 as u32,
                                vector,
                                None,
                            );
                        }
                    },
                );
            },
        );
        lir.set_lanes(widest);
    }
}
