//! The arrays that a run reads and writes, as they lie in the caller's memory.

use std::marker::PhantomData;

use bytemuck::NoUninit;
use ir::{Literal, Storage};

/// The Rust type of one of M's storage types.
pub trait Element: NoUninit {
    const STORAGE: Storage;
}

macro_rules! elements {
    ($($type:ty: $storage:ident),*) => {$(
        impl Element for $type {
            const STORAGE: Storage = Storage::$storage;
        }
    )*};
}
elements!(bool: Bool, u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, i64: I64, f32: F32);

/// An input or a parameter, in reading order.
pub struct Input<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) storage: Storage,
}

/// The room for an output.
pub struct Output<'a> {
    pub(crate) start: *mut u8,
    pub(crate) bytes: usize,
    pub(crate) storage: Storage,
    borrowed: PhantomData<&'a mut [u8]>,
}

impl<'a> Input<'a> {
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        Self { bytes: bytemuck::cast_slice(elements), storage: T::STORAGE }
    }

    pub(crate) fn literals(&self) -> impl Iterator<Item = Literal> {
        self.bytes.chunks(self.storage.bytes() as usize).map(|bytes| self.storage.decode(bytes))
    }
}

impl<'a> Output<'a> {
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        Self {
            bytes: size_of_val(elements),
            start: elements.as_mut_ptr().cast(),
            storage: T::STORAGE,
            borrowed: PhantomData,
        }
    }

    /// Writes a scalar or a table.
    #[allow(unsafe_code)]
    pub(crate) fn fill(&self, cells: &[Literal]) {
        // SAFETY: the memory is borrowed mutably, no kernel runs, and a bool is encoded as 0 or 1.
        self.storage.encode(cells, unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) });
    }
}
