//! Generated code in memory. Its pages are first writable and then executable, and never both.

#![allow(unsafe_code)]

use memmap2::{Mmap, MmapMut};

use crate::Error;
use crate::rows::RowCall;

type EntryPoint = unsafe extern "sysv64" fn(*const *mut u8, *const u8, *mut u8, usize, *const bool);

pub struct Pages {
    /// The constants, and then the code.
    pages: Mmap,
    code_start: usize,
}

impl Pages {
    pub fn new(constants: &[u8], code: &[u8]) -> Result<Self, Error> {
        let refusal = |cause: std::io::Error| Error::NoCodePages(cause.to_string());
        let code_start = constants.len().next_multiple_of(64);
        let mut pages = MmapMut::map_anon(code_start + code.len()).map_err(refusal)?;
        pages[..constants.len()].copy_from_slice(constants);
        pages[code_start..].copy_from_slice(code);
        Ok(Self { pages: pages.make_exec().map_err(refusal)?, code_start })
    }

    /// # Safety
    ///
    /// As for [`RowKernel::call`](crate::rows::RowKernel::call). A function must start at `entry`.
    pub unsafe fn call(&self, entry: usize, call: &RowCall) {
        // SAFETY: the emitter made a function of this signature, from instructions that the processor was found to have.
        unsafe {
            let entry: EntryPoint = std::mem::transmute(self.pages[self.code_start + entry..].as_ptr());
            entry(
                call.pointers.as_ptr(),
                self.pages.as_ptr(),
                call.scratch,
                call.vectors,
                call.stop.as_ptr(),
            );
        }
    }
}

pub fn fence() {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { std::arch::x86_64::_mm_sfence() }
}
