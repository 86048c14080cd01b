//! End-to-end cases and the random-program tester.

#[cfg(test)]
mod cases;
pub mod random;
