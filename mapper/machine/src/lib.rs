//! Internal to mmap, with no stable API: machine descriptions and assembly syntax.
