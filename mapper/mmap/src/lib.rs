//! Maps image algorithms in the M language onto processor arrays, simulates and validates them.
