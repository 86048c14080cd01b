//! Past one of these limits a shader is refused, and the message names it.

use mlang::{Fault, Span};

/// Depth of brackets, blocks and chains of operators; and of macros within macros' arguments.
pub const NESTING: usize = 1000;
/// The same after inlining.
pub const INLINED_NESTING: usize = 4000;
/// Depth of loops after inlining, and of structures.
pub const LEVELS: usize = 64;
/// Tokens that expanding macros may handle.
pub const EXPANDED_TOKENS: usize = 2_000_000;
/// Scalars, vectors, matrices and samplers in one variable.
pub const MEMBERS: usize = 4096;
/// Steps of inlining and unrolling.
pub const STEPS: usize = 2_000_000;

pub fn too_deep(span: Span, limit: usize) -> Fault {
    Fault::new(span, format!("this nests past the limit of {limit}"))
        .remedy("give the inner parts variables or functions of their own")
}
