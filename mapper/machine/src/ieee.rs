//! Puts a thread's floating-point unit in the mode that M's arithmetic assumes.
//!
//! A process can set another rounding or flush subnormals to zero, and a library built with `-ffast-math` does so
//! when it is loaded. Threads inherit the mode, so those of a pool need this as much as the caller's does.

#![allow(unsafe_code)]

/// Runs `work` with subnormals, rounding to nearest and no traps. The thread then gets its own mode back, also after
/// a panic.
pub fn strictly<T>(work: impl FnOnce() -> T) -> T {
    /// The compiler takes arithmetic to be independent of the mode. A call keeps it between the two changes.
    #[inline(never)]
    fn apart<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let _restore = Restore(exchange(STRICT));
    apart(std::hint::black_box(work))
}

struct Restore(Mode);

impl Drop for Restore {
    fn drop(&mut self) {
        exchange(self.0);
    }
}

cfg_select! {
    target_arch = "x86_64" => {
        /// MXCSR.
        type Mode = u32;
        const STRICT: Mode = 0x1F80;

        fn exchange(mode: Mode) -> Mode {
            let mut previous = 0;
            // SAFETY: both pointers are to live words, and the mode is the one that Rust assumes or the caller's own.
            unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut previous, in(reg) &mode) };
            previous
        }
    }
    target_arch = "aarch64" => {
        /// FPCR.
        type Mode = u64;
        const STRICT: Mode = 0;

        fn exchange(mode: Mode) -> Mode {
            let previous;
            // SAFETY: the mode is the one that Rust assumes, or the caller's own.
            unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) previous, in(reg) mode) };
            previous
        }
    }
    _ => {
        type Mode = u32;
        const STRICT: Mode = 0;

        fn exchange(mode: Mode) -> Mode {
            mode
        }
    }
}
