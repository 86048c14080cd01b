//! Generated code in memory. No thread can both write and execute its pages.

#![allow(unsafe_code)]

use std::io;

use crate::rows::RowCall;

#[cfg(target_arch = "x86_64")]
type EntryPoint = unsafe extern "sysv64" fn(*const *mut u8, *const u8, *mut u8, usize, *const bool);
#[cfg(not(target_arch = "x86_64"))]
type EntryPoint = unsafe extern "C" fn(*const *mut u8, *const u8, *mut u8, usize, *const bool);

pub struct Pages {
    memory: Executable,
    publication: Publication,
}

impl Pages {
    /// `bytes` starts with the constants.
    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        let memory = executable(bytes)?;
        Ok(Self { publication: Publication::new(memory.as_ptr(), bytes.len()), memory })
    }

    /// # Safety
    ///
    /// As for [`RowKernel::call`](crate::rows::RowKernel::call). A function must start at `entry`.
    pub unsafe fn call(&self, entry: usize, call: &RowCall) {
        self.publication.acquire();
        let start = self.memory.as_ptr();
        // SAFETY: the encoder made a function of this signature, from instructions that the processor was found to have.
        unsafe {
            let entry: EntryPoint = std::mem::transmute(start.add(entry));
            entry(call.pointers.as_ptr(), start, call.scratch, call.vectors, call.stop.as_ptr());
        }
    }
}

cfg_select! {
    all(target_os = "macos", target_arch = "aarch64") => {
        /// A mapping with `MAP_JIT`, which each thread sees as either writable or executable.
        struct Executable {
            start: usize,
            length: usize,
        }

        fn executable(bytes: &[u8]) -> io::Result<Executable> {
            let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT;
            // SAFETY: the mapping is new and as long as the bytes, and no generated code runs while it is written.
            unsafe {
                let start = libc::mmap(std::ptr::null_mut(), bytes.len(), access, flags, -1, 0);
                if start == libc::MAP_FAILED {
                    return Err(io::Error::last_os_error());
                }
                libc::pthread_jit_write_protect_np(0);
                start.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                libc::pthread_jit_write_protect_np(1);
                Ok(Executable { start: start.expose_provenance(), length: bytes.len() })
            }
        }

        impl Executable {
            fn as_ptr(&self) -> *const u8 {
                std::ptr::with_exposed_provenance(self.start)
            }
        }

        impl Drop for Executable {
            fn drop(&mut self) {
                // SAFETY: it owns the mapping, and a call borrows it.
                unsafe { libc::munmap(self.as_ptr().cast_mut().cast(), self.length) };
            }
        }
    }
    _ => {
        type Executable = memmap2::Mmap;

        fn executable(bytes: &[u8]) -> io::Result<Executable> {
            let mut pages = memmap2::MmapMut::map_anon(bytes.len())?;
            pages.copy_from_slice(bytes);
            pages.make_exec()
        }
    }
}

cfg_select! {
    target_arch = "aarch64" => {
        use std::cell::Cell;
        use std::sync::atomic::{AtomicU64, Ordering};

        /// On Arm, instructions are not fetched through the data cache. Their writer must flush both caches, and each
        /// thread that runs them must then discard what it had already fetched. Publications are numbered, so that a
        /// thread does that once.
        struct Publication(u64);

        static PUBLISHED: AtomicU64 = AtomicU64::new(0);

        impl Publication {
            fn new(start: *const u8, length: usize) -> Self {
                // SAFETY: the range is mapped.
                unsafe { flush(start, length) };
                Self(PUBLISHED.fetch_add(1, Ordering::Release) + 1)
            }

            fn acquire(&self) {
                thread_local!(static ACQUIRED: Cell<u64> = const { Cell::new(0) });
                if ACQUIRED.get() < self.0 {
                    ACQUIRED.set(PUBLISHED.load(Ordering::Acquire));
                    // SAFETY: a barrier changes no register and no memory.
                    unsafe { std::arch::asm!("isb", options(nostack, preserves_flags)) };
                }
            }
        }

        #[cfg(target_vendor = "apple")]
        unsafe extern "C" {
            #[link_name = "sys_icache_invalidate"]
            fn flush(start: *const u8, length: usize);
        }

        #[cfg(windows)]
        unsafe fn flush(start: *const u8, length: usize) {
            #[link(name = "kernel32")]
            unsafe extern "system" {
                fn GetCurrentProcess() -> isize;
                fn FlushInstructionCache(process: isize, start: *const u8, length: usize) -> i32;
            }
            // SAFETY: the caller's promise that the range is mapped.
            unsafe { FlushInstructionCache(GetCurrentProcess(), start, length) };
        }

        #[cfg(not(any(target_vendor = "apple", windows)))]
        unsafe fn flush(start: *const u8, length: usize) {
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            // SAFETY: the caller's promise that the range is mapped.
            unsafe { __clear_cache(start, start.add(length)) }
        }
    }
    _ => {
        /// x86 keeps its caches coherent.
        struct Publication;

        impl Publication {
            fn new(_: *const u8, _: usize) -> Self {
                Self
            }

            fn acquire(&self) {}
        }
    }
}
