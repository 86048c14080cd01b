//! Tests of descriptions and the assembly syntax, through the crate's public interface.

mod description;
mod expansion;
mod header;
