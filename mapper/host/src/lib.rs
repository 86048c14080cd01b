//! The host target: runs a program natively, on the computer that compiles it.
