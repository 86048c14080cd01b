//! Internal to mmap, with no stable API: the M front end and reference interpreter.
