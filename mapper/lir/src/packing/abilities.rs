//! What packing needs to know of a vector unit.

/// How vector units differ, where that decides which packed operations are made.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub register_bytes: u32,
    /// Whether one instruction looks up a byte for each byte of a vector, in a table in memory.
    pub looks_up_bytes: bool,
    /// Whether masks are bits in registers of their own, which can guard any operation. If not, a mask is a
    /// vector whose lanes are all ones or all zeros.
    pub has_mask_registers: bool,
    /// Whether sums and products take narrow operands.
    pub widens_in_arithmetic: bool,
    /// Whether a load can widen its elements, and an access can have any stride, a load also that of zero.
    pub has_flexible_accesses: bool,
    /// Whether narrow lanes can be divided and shifted by varying counts, bytes have a high product, and an
    /// unsigned comparison is as cheap as a signed one.
    pub is_orthogonal: bool,
    /// Whether lanes are narrowed faster by saturation than by picking every other one.
    pub prefers_saturation: bool,
    /// Whether it has `DotPairs` and `SaturateInterleaved`.
    pub multiplies_pairs: bool,
    /// Whether one instruction gives the greater of two values minus the lesser.
    pub has_distance: bool,
    /// The most registers of a table from which shuffles pick.
    pub table_registers: u32,
    /// If the processor reorders operations itself, the registers that independent chains may fill. If not, 0.
    pub overlapped_registers: u32,
}
