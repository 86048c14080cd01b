//! The state of a few whole rows of PEs: one plane for each register and each word of memory.

use std::ops::Range;

use machine::MeshMachine;
use multiversion::multiversion;

use super::LEAST_PARALLEL_WORK;
use crate::code::{Code, Plane};
use crate::undefined::undefined_word;

/// The PEs that arithmetic takes at once: a few of the host's vectors. Planes are padded to a multiple.
pub const GROUP: usize = 32;
/// The PEs in a tile, if rows are short enough. Fewer spend more time between steps; more spill the cache.
const TILE_ELEMENTS: usize = 512;
const CACHE_LINE_BYTES: usize = 64;

/// How the array is cut into tiles, and what each holds.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub rows: usize,
    pub columns: usize,
    pub tile_rows: usize,
    /// Words from one plane to the next.
    pub stride: usize,
    pub planes: usize,
    first_memory_plane: u32,
    pub memory_bytes: u32,
}

impl Geometry {
    pub fn new(machine: &MeshMachine, code: &Code, memory_bytes: u32) -> Geometry {
        let (rows, columns) = (machine.rows as usize, machine.columns as usize);
        let tile_rows = (TILE_ELEMENTS / columns).clamp(1, rows);
        Geometry {
            rows,
            columns,
            tile_rows,
            stride: (tile_rows * columns).next_multiple_of(GROUP),
            planes: (code.planes + memory_bytes.div_ceil(4)) as usize,
            first_memory_plane: code.planes,
            memory_bytes,
        }
    }

    pub fn tiles(&self) -> usize {
        self.rows.div_ceil(self.tile_rows)
    }

    pub fn tile_words(&self) -> usize {
        self.planes * self.stride
    }

    pub fn memory_plane(&self, word: u32) -> Plane {
        Plane(self.first_memory_plane + word)
    }

    /// The fewest tiles worth a thread of their own, if each PE has this many operations to do.
    pub fn tiles_for_a_thread(&self, operations: usize) -> usize {
        (LEAST_PARALLEL_WORK / 2).div_ceil(operations.max(1) * self.stride)
    }
}

pub struct Tile {
    pub geometry: Geometry,
    pub index: usize,
    pub rows: usize,
    /// The PEs in this tile. The rest of each plane is padding.
    pub elements: usize,
    storage: Vec<u32>,
    /// Where in `storage` the planes start: at a cache line.
    start: usize,
}

impl Tile {
    pub fn new(geometry: Geometry, index: usize, predicates: &[Plane]) -> Tile {
        let Geometry { rows, columns, tile_rows, stride, .. } = geometry;
        let storage = vec![0u32; geometry.tile_words() + CACHE_LINE_BYTES / 4];
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES / 4;
        let rows = tile_rows.min(rows - index * tile_rows);
        let elements = rows * columns;
        let mut tile = Tile { geometry, index, rows, elements, storage, start };
        let first = tile.first_element();
        fill_undefined(tile.words_mut(), stride, first as u32);
        for &predicate in predicates {
            tile.plane_mut(predicate).iter_mut().for_each(|value| *value &= 1);
        }
        for lane in 0..elements {
            tile.plane_mut(Plane::ROW)[lane] = ((first + lane) / columns) as u32;
            tile.plane_mut(Plane::COLUMN)[lane] = (lane % columns) as u32;
        }
        tile
    }

    /// The number of this tile's first PE, in reading order.
    pub fn first_element(&self) -> usize {
        self.index * self.geometry.tile_rows * self.geometry.columns
    }

    /// All planes, one after the other.
    #[inline(always)]
    pub fn words_mut(&mut self) -> &mut [u32] {
        &mut self.storage[self.start..][..self.geometry.tile_words()]
    }

    /// Where a plane's PEs lie in [`Tile::words_mut`].
    #[inline(always)]
    pub fn range(&self, plane: Plane) -> Range<usize> {
        let start = plane.0 as usize * self.geometry.stride;
        start..start + self.elements
    }

    #[inline(always)]
    pub fn plane(&self, plane: Plane) -> &[u32] {
        &self.storage[self.start..][self.range(plane)]
    }

    #[inline(always)]
    pub fn plane_mut(&mut self, plane: Plane) -> &mut [u32] {
        let range = self.range(plane);
        &mut self.words_mut()[range]
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn fill_undefined(words: &mut [u32], stride: usize, first_element: u32) {
    for (plane, values) in words.chunks_mut(stride).enumerate() {
        for (lane, value) in values.iter_mut().enumerate() {
            *value = undefined_word(first_element + lane as u32, plane as u32);
        }
    }
}
