//! Internal to mmap, with no stable API: the mesh's assembler and cycle-level simulator.
