//! The levels of the compiler that can be printed.

/// A form that a program takes on its way to assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// The image IR before optimisation.
    Lowered,
    /// The optimised image IR.
    Ir,
    /// The planned loop nests, with their buffers.
    Nests,
    /// Scalar operations in loops, before instruction selection.
    Lir,
    /// Machine operations, before scheduling and register allocation.
    Mir,
    /// The listing.
    Asm,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: &[Stage] = &[Stage::Lowered, Stage::Ir, Stage::Nests, Stage::Lir, Stage::Mir, Stage::Asm];

    /// The name that `--emit` takes.
    pub fn name(self) -> &'static str {
        ["lowered", "ir", "nests", "lir", "mir", "asm"][self as usize]
    }
}
