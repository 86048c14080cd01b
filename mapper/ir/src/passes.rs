//! The names of the optimisations, and which of them are switched on.

use std::fmt;

macro_rules! passes {
    ($($pass:ident $name:literal $description:literal,)*) => {
        /// An optimisation that can be switched off. The result is the same without it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Pass {
            $(#[doc = $description] $pass,)*
        }

        impl Pass {
            /// Every pass, roughly in the order in which they run.
            pub const ALL: &[Self] = &[$(Self::$pass,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$pass => $name,)*
                }
            }
        }
    };
}

passes! {
    Fold "fold" "Compute operations on constants",
    Algebra "algebra" "Apply algebraic rules",
    ValueNumbering "value-numbering" "Compute each repeated expression once",
    DeadCode "dead-code" "Drop values that a loop or a branch passes on and nothing needs",
    CopyPropagation "copy-propagation" "Use the source of a copy, also under a mask",
    Ranges "ranges" "Narrow values through loops and masks, and drop needless saturation",
    ExpandLoops "expand-loops" "Unroll short loops that have constant bounds",
    Hoist "hoist" "Move what does not change out of loops",
    RecoverTemplates "recover-templates" "Find templates in shifts and in chains of passes",
    RecoverRegions "recover-regions" "Find region growing in while loops",
    SparseTests "sparse-tests" "Run several steps of a cheap loop for each convergence test",
    Decimate "decimate" "Compute only the pixels that a crop or a strided read takes",
    Tabulate "tabulate" "Look up costly functions of one narrow image in a table",
    LongRows "long-rows" "Treat channels that do not mix as one long row of cells",
    RecoverLayers "recover-layers" "Find layers in weighted sums of many channels, and block them for registers",
    PlanTemplates "plan-templates" "Choose the cheapest form of each template",
    Fuse "fuse" "Compute pixel operations in the loops of their producers and consumers",
    FuseLoops "fuse-loops" "Run loops of pixel operations on registers, where images are streamed",
    TimeTile "time-tile" "Run several steps of a loop over templates for each transfer or halo exchange",
    Versions "versions" "Guard a fast form of a loop by a test on parameters or trip counts",
    DualMode "dual-mode" "Run serial and vector tasks side by side, where the units can uncouple",
    BitPlanes "bit-planes" "Keep bool images as one bit for each pixel",
    PackLanes "pack-lanes" "Work on several narrow pixels in one word",
    VectorFill "vector-fill" "Fill each vector from several short rows",
    BranchRegroup "branch-regroup" "Compute a costly branch on full vectors of the pixels that take it",
    ModuloAccess "modulo-access" "Reach strided and interleaved elements by modulo accesses and shuffles",
    Unroll "unroll" "Unroll the loops over pixels",
    ReuseMemory "reuse-memory" "Reuse the memory of dead images",
    Select "select" "Combine operations into single instructions",
    KeepVectors "keep-vectors" "Keep vectors and matrices in the components of registers, and merge scalars into them",
    BalanceSlots "balance-slots" "Move work into idle slots, and add up terms as they arrive",
    Schedule "schedule" "Fill the slots of each instruction word",
    Pipeline "pipeline" "Overlap the iterations of inner loops",
}

impl Pass {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|pass| pass.name() == name)
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The passes that are switched on. By default, all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Passes {
    disabled: u64,
    uses_generic_routines: bool,
}

impl Passes {
    pub fn all() -> Self {
        Self::default()
    }

    /// No optimisation, as for `-O0`.
    pub fn none() -> Self {
        Pass::ALL.iter().fold(Self::all(), |passes, &pass| passes.without(pass))
    }

    #[must_use]
    pub fn without(self, pass: Pass) -> Self {
        Self { disabled: self.disabled | 1 << pass as u32, ..self }
    }

    #[must_use]
    pub fn with(self, pass: Pass) -> Self {
        Self { disabled: self.disabled & !(1 << pass as u32), ..self }
    }

    /// Switches the targets' own routines off, to test the generic ones. It is no pass, since `-O0` would then be
    /// too slow to use.
    #[must_use]
    pub fn with_generic_routines(self) -> Self {
        Self { uses_generic_routines: true, ..self }
    }

    pub fn uses_generic_routines(self) -> bool {
        self.uses_generic_routines
    }

    pub fn enabled(self, pass: Pass) -> bool {
        self.disabled & 1 << pass as u32 == 0
    }
}
