//! Where the routines find their operands and put their results.

use std::ops::Range;

use bytemuck::Pod;
use ir::Storage;

/// Rows of elements that start `stride` bytes apart, aligned to their size. The last needs no padding.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
    pub storage: Storage,
}

/// A [`Plane`] to write to.
pub struct PlaneMut<'a> {
    pub bytes: &'a mut [u8],
    pub stride: usize,
    pub storage: Storage,
}

/// Writes the given rows of each operand to the top of its plane, whose rows are whole cache lines.
/// It is called once for each strip, from any thread, and must not wait for the thread pool.
pub type Fill<'a> = dyn Fn(Range<usize>, &mut [PlaneMut<'_>]) + Sync + 'a;

/// The operands of a routine.
#[derive(Clone, Copy)]
pub enum RoutineSource<'a> {
    Planes(&'a [Plane<'a>]),
    Producer { storages: &'a [Storage], fill: &'a Fill<'a> },
}

impl<'a> Plane<'a> {
    /// Some elements of a row. `T` has the size of the storage.
    #[inline(always)]
    pub(crate) fn row<T: Pod>(&self, y: usize, columns: Range<usize>) -> &'a [T] {
        let start = y * self.stride + columns.start * size_of::<T>();
        bytemuck::cast_slice(&self.bytes[start..][..columns.len() * size_of::<T>()])
    }
}

impl<'a> PlaneMut<'a> {
    /// The plane in strips of `rows` rows.
    pub(crate) fn strips(
        self,
        rows: usize,
        height: usize,
    ) -> impl DoubleEndedIterator<Item = PlaneMut<'a>> + ExactSizeIterator {
        let Self { bytes, stride, storage } = self;
        let strips = bytes.chunks_mut(rows * stride).take(height.div_ceil(rows));
        strips.map(move |bytes| PlaneMut { bytes, stride, storage })
    }
}

impl RoutineSource<'_> {
    pub(crate) fn storages(&self) -> Vec<Storage> {
        match self {
            Self::Planes(planes) => planes.iter().map(|plane| plane.storage).collect(),
            Self::Producer { storages, .. } => storages.to_vec(),
        }
    }
}

/// The rows of a transposition's result.
#[derive(Clone, Copy)]
pub struct Transposed {
    pub start: *mut u8,
    pub pitch: usize,
}
