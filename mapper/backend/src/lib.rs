//! Internal to mmap, with no stable API: loop nests, selection, scheduling and allocation.

pub mod mir;
