//! Internal to mmap, with no stable API: the image IR and its optimiser.
