//! Moves images between reading order and the blocks in the PEs' memories.

use machine::Machine;
use machine::assembly::{Header, Port};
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
    in_word: usize,
    length: usize,
}

impl ImageLayout {
    pub fn new(header: &Header, port: &Port) -> ImageLayout {
        let Machine::Mesh(mesh) = &header.machine;
        let (block_width, block_height) = mesh.block_size(header.width, header.height);
        ImageLayout {
            address: port.place.address() as usize,
            height: header.height as usize,
            line_bytes: header.width as usize * port.ty.bytes(),
            block_height: block_height as usize,
            block_line_bytes: block_width as usize * port.ty.bytes(),
        }
    }

    /// The pieces of line `line` of the band of the image that a tile holds.
    fn pieces(&self, line: usize, geometry: Geometry) -> impl Iterator<Item = Piece> {
        let lane = line / self.block_height * geometry.columns;
        let start = self.address + line % self.block_height * self.block_line_bytes;
        let end = start + self.block_line_bytes;
        (start / 4..end.div_ceil(4)).map(move |word| {
            let (first, last) = (start.max(4 * word), end.min(4 * word + 4));
            let plane = geometry.memory_plane(word as u32);
            Piece { plane, lane, offset: first - start, in_word: first % 4, length: last - first }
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
                    let blocks = line[piece.offset..].chunks(layout.block_line_bytes);
                    let words = &mut tile.plane_mut(piece.plane)[piece.lane..];
                    words.iter_mut().zip(blocks).for_each(|(word, bytes)| piece.pack(word, bytes));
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
                    let blocks = line[piece.offset..].chunks_mut(layout.block_line_bytes);
                    let words = &tile.plane(piece.plane)[piece.lane..];
                    words.iter().zip(blocks).for_each(|(&word, bytes)| piece.unpack(word, bytes));
                }
            }
        });
        bytes
    }
}

// `bytes` start with the piece, and end early where the image does.
impl Piece {
    #[inline(always)]
    fn pack(&self, word: &mut u32, bytes: &[u8]) {
        if let (4, Some(whole)) = (self.length, bytes.first_chunk()) {
            *word = u32::from_le_bytes(*whole);
            return;
        }
        for (position, &byte) in (self.in_word..self.in_word + self.length).zip(bytes) {
            *word = *word & !(0xFF << (8 * position)) | u32::from(byte) << (8 * position);
        }
    }

    #[inline(always)]
    fn unpack(&self, word: u32, bytes: &mut [u8]) {
        if let (4, Some(whole)) = (self.length, bytes.first_chunk_mut()) {
            *whole = word.to_le_bytes();
            return;
        }
        for (position, byte) in (self.in_word..self.in_word + self.length).zip(bytes) {
            *byte = (word >> (8 * position)) as u8;
        }
    }
}
