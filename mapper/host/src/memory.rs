//! Memory for images and line buffers. It is kept once it is dead, for later passes and later runs.

use std::sync::Mutex;
use std::thread::{self, ThreadId};

use memmap2::MmapMut;

use crate::Error;

/// The size of a huge page.
const HUGE: usize = 2 << 20;
/// No system has larger ordinary pages.
const PAGE: usize = 64 << 10;
/// Spare bytes after every buffer, since a gather reads a whole word for a narrow element.
const SLACK: usize = 64;

/// Asks for huge pages under memory that has not been touched yet. Large images then miss the TLB far less.
#[allow(unsafe_code)]
pub fn prefer_huge_pages<T>(values: &[T]) {
    let (start, end) = (values.as_ptr_range().start.addr(), values.as_ptr_range().end.addr());
    let inside = start.next_multiple_of(HUGE)..end / HUGE * HUGE;
    if !inside.is_empty() {
        // SAFETY: the pages lie inside `values`, and this advice changes none of their contents.
        #[cfg(target_os = "linux")]
        unsafe {
            let first = values.as_ptr().with_addr(inside.start).cast_mut();
            libc::madvise(first.cast(), inside.len(), libc::MADV_HUGEPAGE);
        }
    }
}

/// Makes any access to a page fault, so that a stray one cannot go unnoticed.
#[allow(unsafe_code)]
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn guard(page: *mut u8) {
    // SAFETY: the page is the last of a mapping of the pool, and no buffer includes it.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::mprotect(page.cast(), PAGE, libc::PROT_NONE);
    }
}

/// The buffers that nothing uses at the moment, each with the thread that had it last.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<(MmapMut, ThreadId)>>);

/// Memory that starts on a cache line, is undefined at first, and goes back to its pool. A guard page follows its slack.
pub(crate) struct Lease<'a> {
    pages: Option<MmapMut>,
    start: *mut u8,
    pool: &'a Pool,
}

impl Pool {
    pub fn take(&self, bytes: usize) -> Result<Lease<'_>, Error> {
        let used = (bytes + SLACK).next_multiple_of(64);
        let wanted = used.next_multiple_of(PAGE) + PAGE;
        let mut idle = self.0.lock().expect("no thread panics with the lock");
        // This thread's latest comes first, as it is the most likely to be in its cache.
        let (own, fits) =
            (thread::current().id(), |pages: &MmapMut| (wanted..=2 * wanted).contains(&pages.len()));
        let latest = idle.iter().rposition(|(pages, user)| fits(pages) && *user == own);
        let mut pages = match latest.or_else(|| idle.iter().rposition(|(pages, _)| fits(pages))) {
            Some(position) => idle.remove(position).0,
            None => {
                let mut pages = MmapMut::map_anon(wanted).map_err(|_| Error::OutOfMemory { bytes })?;
                prefer_huge_pages(&pages);
                guard(pages.as_mut_ptr().wrapping_add(wanted - PAGE));
                pages
            }
        };
        let before = pages.len() - PAGE - used;
        Ok(Lease { start: pages.as_mut_ptr().wrapping_add(before), pages: Some(pages), pool: self })
    }
}

impl Lease<'_> {
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Ok(mut idle) = self.pool.0.lock() {
            idle.extend(self.pages.take().map(|pages| (pages, thread::current().id())));
        }
    }
}
