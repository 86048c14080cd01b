//! Arrays that lie against a page on which any access faults.

#![allow(unsafe_code)]

use std::slice::from_raw_parts_mut;

use ir::{Literal, Storage};
use memmap2::MmapMut;
use mmap_host::{Input, Output};

const PAGE: usize = 64 << 10;

/// The end of an array that touches the guard page.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    End,
}

pub struct Guarded {
    pages: MmapMut,
    start: usize,
    length: usize,
    storage: Storage,
}

/// Applies `$body` to the elements, in their own type.
macro_rules! with_elements {
    ($array:expr, $elements:ident => $body:expr) => {
        with_elements!($array, $elements, $body, Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, I64 i64, F32 f32)
    };
    ($array:expr, $elements:ident, $body:expr, $($storage:ident $type:ty),*) => {
        match $array.storage {
            $(Storage::$storage => {
                let start = $array.pages.as_mut_ptr().wrapping_add($array.start).cast::<$type>();
                // SAFETY: the elements lie between the guard pages, are aligned, and hold values of their type.
                let $elements = unsafe { from_raw_parts_mut(start, $array.length) };
                $body
            })*
        }
    };
}

impl Guarded {
    pub fn zeroed(length: usize, storage: Storage, edge: Edge) -> Self {
        let bytes = length * storage.bytes() as usize;
        let end = PAGE + bytes.next_multiple_of(PAGE);
        let mut pages = MmapMut::map_anon(end + PAGE).unwrap();
        for guard in [0, end] {
            // SAFETY: the page lies in the mapping, and no reference to it is made.
            assert_eq!(
                unsafe { libc::mprotect(pages.as_mut_ptr().add(guard).cast(), PAGE, libc::PROT_NONE) },
                0
            );
        }
        let start = if let Edge::Start = edge { PAGE } else { end - bytes };
        Self { pages, start, length, storage }
    }

    pub fn holding(values: &[Literal], storage: Storage, edge: Edge) -> Self {
        let mut array = Self::zeroed(values.len(), storage, edge);
        for (element, &value) in array.elements().zip(values) {
            element.copy_from_slice(&bits(value).to_le_bytes()[..element.len()]);
        }
        array
    }

    pub fn input(&mut self) -> Input<'_> {
        with_elements!(self, elements => Input::new(elements))
    }

    pub fn output(&mut self) -> Output<'_> {
        with_elements!(self, elements => Output::new(elements))
    }

    /// The position of the first element that is not the expected one.
    pub fn difference(&mut self, expected: &[Literal]) -> Option<usize> {
        self.elements()
            .zip(expected)
            .position(|(element, &value)| *element != bits(value).to_le_bytes()[..element.len()])
    }

    fn elements(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let size = self.storage.bytes() as usize;
        self.pages[self.start..][..self.length * size].chunks_mut(size)
    }
}

fn bits(value: Literal) -> i64 {
    if let Literal::Float(bits) = value { bits.into() } else { value.integer().unwrap() }
}
