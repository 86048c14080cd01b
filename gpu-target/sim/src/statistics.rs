//! What a run counts.

/// The slots of a shader's word.
pub const SLOTS: [&str; 4] = ["vector", "special", "texture", "control"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub cycles: u64,
    pub stalls: Stalls,
    pub draws: u64,
    /// Moved to and from external memory by draws.
    pub traffic_bytes: u64,
    /// The lines that reads looked for in the texture caches, and those that they did not find.
    pub cache_reads: u64,
    pub cache_misses: u64,
    /// For each of [`SLOTS`], by all cores together.
    pub issued: [u64; 4],
    pub controller_issued: u64,
    /// The most that one shader uses.
    pub registers: u32,
    pub controller_registers: u32,
    /// The cycles of work in the busiest slot or in memory, and which that is.
    pub bound_cycles: u64,
    pub bottleneck: &'static str,
}

/// Cycles in which nothing issued. Those within a draw are means over the cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stalls {
    /// The controller waited for a result, or every resident group did.
    pub operand: u64,
    /// No group was ready, and some waited for texels or for their writes.
    pub memory: u64,
    /// A draw was starting, or a core had no more work in it.
    pub draw: u64,
}

impl Stalls {
    pub fn by_cause(self) -> [(&'static str, u64); 3] {
        [("operand", self.operand), ("memory", self.memory), ("draw", self.draw)]
    }

    pub fn total(self) -> u64 {
        self.operand + self.memory + self.draw
    }
}
