//! Moves images between reading order and the blocks in the PEs' memories.

use machine::MeshMachine;
use machine::assembly::Port;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::Array;
use super::tile::Geometry;
use crate::code::Plane;

/// Where an image lies in the array.
pub struct ImageLayout {
    address: usize,
    height: usize,
    line_bytes: usize,
    block_height: usize,
    block_line_bytes: usize,
}

/// The bytes of a block's line that share one word of memory. They lie alike in every PE of a row.
struct Piece {
    plane: Plane,
    /// The first of the row's PEs in the tile.
    lane: usize,
    /// Counted from the start of the block's line.
    offset: usize,
    block_line_bytes: usize,
    in_word: usize,
    length: usize,
}

impl ImageLayout {
    pub fn new(mesh: &MeshMachine, port: &Port) -> ImageLayout {
        let [width, height] = port.size;
        let (block_width, block_height) = mesh.block_size(width, height);
        ImageLayout {
            address: port.place.address() as usize,
            height: height as usize,
            line_bytes: width as usize * port.ty.bytes(),
            block_height: block_height as usize,
            block_line_bytes: block_width as usize * port.ty.bytes(),
        }
    }

    /// The pieces of line `line` of the band of the image that a tile holds.
    fn pieces(&self, line: usize, geometry: Geometry) -> impl Iterator<Item = Piece> {
        let lane = line / self.block_height * geometry.columns;
        let start = self.address + line % self.block_height * self.block_line_bytes;
        let (block_line_bytes, end) = (self.block_line_bytes, start + self.block_line_bytes);
        (start / 4..end.div_ceil(4)).map(move |word| {
            let (first, last) = (start.max(4 * word), end.min(4 * word + 4));
            let plane = geometry.memory_plane(word as u32);
            Piece {
                plane,
                lane,
                offset: first - start,
                block_line_bytes,
                in_word: first % 4,
                length: last - first,
            }
        })
    }

    fn tiles_for_a_thread(&self, geometry: Geometry) -> usize {
        geometry.tiles_for_a_thread(self.block_height * self.block_line_bytes)
    }
}

const IN_READING_ORDER: &str = "an image is its lines, one after the other";

impl Array {
    pub fn load_image(&mut self, layout: &ImageLayout, bytes: &[u8]) {
        let geometry = self.geometry;
        let image =
            ArrayView2::from_shape((layout.height, layout.line_bytes), bytes).expect(IN_READING_ORDER);
        let bands: Vec<_> =
            image.axis_chunks_iter(Axis(0), geometry.tile_rows * layout.block_height).collect();
        let tiles = self.tiles.par_iter_mut().zip(bands).with_min_len(layout.tiles_for_a_thread(geometry));
        tiles.for_each(|(tile, band)| {
            for (index, line) in band.outer_iter().enumerate() {
                let line = line.to_slice().expect(IN_READING_ORDER);
                for piece in layout.pieces(index, geometry) {
                    piece.pack(line, &mut tile.plane_mut(piece.plane)[piece.lane..]);
                }
            }
        });
    }

    pub fn unload_image(&self, layout: &ImageLayout) -> Vec<u8> {
        let geometry = self.geometry;
        let mut bytes = vec![0; layout.height * layout.line_bytes];
        let shape = (layout.height, layout.line_bytes);
        let mut image = ArrayViewMut2::from_shape(shape, &mut bytes).expect(IN_READING_ORDER);
        let bands: Vec<_> =
            image.axis_chunks_iter_mut(Axis(0), geometry.tile_rows * layout.block_height).collect();
        let tiles = self.tiles.par_iter().zip(bands).with_min_len(layout.tiles_for_a_thread(geometry));
        tiles.for_each(|(tile, mut band)| {
            for (index, line) in band.outer_iter_mut().enumerate() {
                let line = line.into_slice().expect(IN_READING_ORDER);
                for piece in layout.pieces(index, geometry) {
                    piece.unpack(line, &tile.plane(piece.plane)[piece.lane..]);
                }
            }
        });
        bytes
    }
}

impl Piece {
    /// How many of a line's blocks move this piece as a whole word. The others move it byte by byte.
    fn whole_words(&self, line: &[u8]) -> usize {
        if self.length == 4 { line.len() / self.block_line_bytes } else { 0 }
    }

    /// For each of the other blocks' bytes that is in the image: its PE, its first bit there, and its place in the line.
    fn single_bytes(
        &self,
        first_block: usize,
        line_bytes: usize,
    ) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.length).flat_map(move |byte| {
            let first = first_block * self.block_line_bytes + self.offset + byte;
            let places = (first..line_bytes).step_by(self.block_line_bytes).zip(first_block..);
            places.map(move |(place, block)| (block, 8 * (self.in_word + byte), place))
        })
    }

    fn pack(&self, line: &[u8], words: &mut [u32]) {
        let whole = self.whole_words(line);
        for (word, block) in words[..whole].iter_mut().zip(line.chunks_exact(self.block_line_bytes)) {
            *word = u32::from_le_bytes(block[self.offset..].as_chunks().0[0]);
        }
        self.single_bytes(whole, line.len()).for_each(|(block, bit, place)| {
            words[block] = words[block] & !(0xFF << bit) | u32::from(line[place]) << bit;
        });
    }

    fn unpack(&self, line: &mut [u8], words: &[u32]) {
        let whole = self.whole_words(line);
        for (word, block) in words[..whole].iter().zip(line.chunks_exact_mut(self.block_line_bytes)) {
            block[self.offset..].as_chunks_mut().0[0] = word.to_le_bytes();
        }
        self.single_bytes(whole, line.len())
            .for_each(|(block, bit, place)| line[place] = (words[block] >> bit) as u8);
    }
}
