//! Lends parts of one slice to several threads at once. A thread waits only while another holds some of its part.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Condvar, Mutex, PoisonError};

pub(crate) struct Claims<'a, T> {
    start: *mut T,
    length: usize,
    held: Mutex<Vec<Range<usize>>>,
    released: Condvar,
    borrowed: PhantomData<&'a mut [T]>,
}

// SAFETY: no two threads hold the same element at once.
unsafe impl<T: Send> Sync for Claims<'_, T> {}

/// Gives its part back when it is dropped, even by a panic.
struct Claim<'c, 'a, T>(&'c Claims<'a, T>, Range<usize>);

impl<'a, T> Claims<'a, T> {
    pub fn new(elements: &'a mut [T]) -> Self {
        let (held, released, borrowed) = Default::default();
        Self { start: elements.as_mut_ptr(), length: elements.len(), held, released, borrowed }
    }

    pub fn with(&self, part: Range<usize>, work: impl FnOnce(&mut [T])) {
        assert!(part.start <= part.end && part.end <= self.length, "the part lies in the slice");
        let is_taken =
            |held: &mut Vec<Range<usize>>| held.iter().any(|it| it.start < part.end && part.start < it.end);
        let held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        self.released.wait_while(held, is_taken).unwrap_or_else(PoisonError::into_inner).push(part.clone());
        let _claim = Claim(self, part.clone());
        // SAFETY: the part lies in the slice, and no other thread gets any of it until the claim is dropped.
        work(unsafe { std::slice::from_raw_parts_mut(self.start.add(part.start), part.len()) });
    }
}

impl<T> Drop for Claim<'_, '_, T> {
    fn drop(&mut self) {
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner).retain(|part| *part != self.1);
        self.0.released.notify_all();
    }
}
