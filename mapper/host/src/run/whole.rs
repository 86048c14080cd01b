//! The steps that need the whole image: calls of the routines, single pixels, and shifts by any offset.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use ir::{Border, Literal, Storage, Value};

use super::Run;
use super::borders::{self, copy_pixel};
use super::pass::{Bound, View, for_each_strip};
use super::tables::Cells;
use crate::Error;
use crate::plan::{Image, Routine, Source};
use crate::routines::{self, Plane, PlaneMut, Routines};

impl Run<'_> {
    pub(super) fn whole(
        &mut self,
        routine: Routine,
        source: &Source,
        scalar: Option<Value>,
        image: Option<Image>,
    ) -> Result<(), Error> {
        let target =
            image.map(|image| self.allocate(image).map(|view| (view, self.storage(image)))).transpose()?;
        let result = match (routine, source, target) {
            (Routine::Pixel { x, y }, ..) => Some(self.pixel(source, [x, y])?.into()),
            (Routine::Shift { dx, dy, border }, Source::Stored(images), Some(target)) => {
                self.shift(self.view(images[0]), [dx, dy], border, target)?;
                None
            }
            (_, Source::Stored(images), _) => {
                let plane = |&image: &Image| {
                    let View { start, pitch } = self.view(image);
                    // SAFETY: the image has so many rows, and is not the one that is written.
                    Plane {
                        bytes: unsafe { from_raw_parts(start, pitch * self.size()[1]) },
                        stride: pitch,
                        storage: self.storage(image),
                    }
                };
                self.call(
                    routine,
                    routines::Source::Planes(&images.iter().map(plane).collect::<Vec<_>>()),
                    scalar,
                    target,
                )?
            }
            (_, Source::Computed(pass), _) => {
                let (bound, failure) = (Bound::new(self, pass), OnceLock::new());
                let fill = |rows: Range<usize>, planes: &mut [PlaneMut]| {
                    let view = |plane: &mut PlaneMut| View {
                        start: plane.bytes.as_mut_ptr().wrapping_sub(rows.start * plane.stride),
                        pitch: plane.stride,
                    };
                    let targets: Vec<View> = planes.iter_mut().map(view).collect();
                    bound.strip(rows, &targets).unwrap_or_else(|error| _ = failure.set(error));
                };
                let storages: Vec<Storage> = pass.targets.iter().map(|layout| layout.storage).collect();
                let result = self.call(
                    routine,
                    routines::Source::Producer { storages: &storages, fill: &fill },
                    scalar,
                    target,
                );
                failure.into_inner().map_or(result, Err)?
            }
        };
        scalar.into_iter().for_each(|scalar| self.scalars[scalar] = result.clone());
        Ok(())
    }

    fn storage(&self, image: Image) -> Storage {
        self.program.plan.images[image].layout.storage
    }

    fn call(
        &self,
        routine: Routine,
        source: routines::Source,
        scalar: Option<Value>,
        target: Option<(View, Storage)>,
    ) -> Result<Option<Cells>, Error> {
        let ([width, height], stop) = (self.size(), self.stop);
        // Another run of the same program may have the memory that is kept.
        let (mut kept, mut own) = (self.program.scratch.try_lock().ok(), Default::default());
        let scratch = kept.as_deref_mut().unwrap_or(&mut own);
        let must_stop = || stop.load(Ordering::Relaxed);
        let mut routines =
            Routines { width, height, vectors: self.program.vectors, scratch, must_stop: &must_stop };
        let out = || {
            let (View { start, pitch }, storage) = target.expect("the routine gives an image");
            // SAFETY: the image has so many rows, nothing else touches it now, and a routine writes a bool as 0 or 1.
            PlaneMut { bytes: unsafe { from_raw_parts_mut(start, pitch * height) }, stride: pitch, storage }
        };
        let result = match routine {
            Routine::Reduce(combine) => routines.reduce(combine, source).map(|result| {
                let kind = self.program.module.values[scalar.expect("a reduction gives a scalar")].ty.kind;
                Some(result.integer().map_or(result, |integer| Literal::of_kind(kind, integer)).into())
            }),
            Routine::Scan(scan) => routines.scan(scan, source, out()).map(|()| None),
            Routine::Histogram { bins, storage } => {
                let (mut words, bytes) = (vec![0_u64; bins], storage.bytes() as usize);
                let table = &mut bytemuck::cast_slice_mut(&mut words)[..bins * bytes];
                let counted = routines.histogram(
                    source,
                    bins,
                    PlaneMut { bytes: table, stride: bins * bytes, storage },
                );
                counted.map(|()| Some(table.chunks(bytes).map(|count| storage.decode(count)).collect()))
            }
            Routine::Grow { diagonal } => {
                routines.grow(source, diagonal, out()).map(|area| Some(Literal::Int(area as i64).into()))
            }
            Routine::Label { diagonal } => {
                routines.label(source, diagonal, out()).map(|count| Some(Literal::Int(count.into()).into()))
            }
            Routine::Pixel { .. } | Routine::Shift { .. } => unreachable!("they need no routine"),
        };
        result.map_err(|_| Error::Timeout)
    }

    /// Of an image that is not stored, only the pixel's row is computed.
    fn pixel(&self, source: &Source, at: [Value; 2]) -> Result<Literal, Error> {
        let [x, y] =
            [0, 1].map(|axis| self.integer(at[axis]).clamp(0, self.size()[axis] as i64 - 1) as usize);
        let buffer;
        let (view, storage) = match source {
            Source::Stored(images) => (self.view(images[0]), self.storage(images[0])),
            Source::Computed(pass) => {
                let pitch = self.size()[0] * pass.targets[0].pixel_bytes();
                buffer = self.program.pool.take(pitch)?;
                let view = View { start: buffer.start().wrapping_sub(y * pitch), pitch };
                Bound::new(self, pass).strip(y..y + 1, &[view])?;
                (view, pass.targets[0].storage)
            }
        };
        let bytes = storage.bytes() as usize;
        // SAFETY: the pixel lies inside the image.
        Ok(storage.decode(unsafe { from_raw_parts(view.row(y).add(x * bytes), bytes) }))
    }

    fn shift(
        &self,
        source: View,
        offsets: [Value; 2],
        border: Border,
        (target, storage): (View, Storage),
    ) -> Result<(), Error> {
        let ([width, height], bytes, mut fill) = (self.size(), storage.bytes() as usize, [0; 8]);
        let [dx, dy] =
            [0, 1].map(|axis| borders::reduced(border, self.integer(offsets[axis]), self.size()[axis]));
        border.constant().into_iter().for_each(|constant| storage.encode(self.cells(constant), &mut fill));
        let column = |x: i32| x.clamp(0, width as i32) as usize;
        let moved = column(-dx)..column(width as i32 - dx);
        let outside: Vec<_> = (0..moved.start)
            .chain(moved.end..width)
            .map(|x| (x, borders::source(border, x as i32 + dx, width)))
            .collect();
        let (source, target) = (&source, &target);
        for_each_strip([width, height], 16, |rows| {
            for y in rows {
                let (from, to) = (
                    borders::source(border, y as i32 + dy, height).map(|row| source.row(row)),
                    target.row(y),
                );
                // SAFETY: both images have this size and this storage, and each column lies inside them.
                unsafe {
                    let Some(from) = from else {
                        (0..width).for_each(|x| copy_pixel(fill.as_ptr(), to.add(x * bytes), bytes));
                        continue;
                    };
                    to.add(moved.start * bytes)
                        .copy_from_nonoverlapping(from.add(column(dx) * bytes), moved.len() * bytes);
                    for &(x, column) in &outside {
                        copy_pixel(
                            column.map_or(fill.as_ptr(), |column| from.add(column * bytes)),
                            to.add(x * bytes),
                            bytes,
                        );
                    }
                }
            }
            Ok(())
        })
    }
}
