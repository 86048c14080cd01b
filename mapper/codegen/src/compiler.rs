//! Takes one function of the low-level IR through selection, scheduling and allocation.

use cranelift_entity::PrimaryMap;
use ir::{Note, Origin, Passes, SourceLine};

use crate::cfg::Cfg;
use crate::code::Code;
use crate::error::Error;
use crate::mir;
use crate::passes::{generate_prepared, prepare};
use crate::predict::{ParameterDefaults, Predictor};
use crate::select::{Instructions, Selector};

/// A legalised function, with the notes of the rewrites that made it.
#[derive(Clone)]
pub struct Legalised {
    pub function: lir::Function,
    pub notes: Vec<Note>,
}

/// A legalised function, and its operations before they are scheduled.
pub(crate) struct Selected<'a> {
    legalised: Legalised,
    /// Kept only for a target whose units can uncouple, since that needs structured control flow.
    pub operations: Option<mir::Function>,
    pub program: Cfg<'a>,
}

/// A legalised function and its code.
pub struct Version<'a> {
    pub legalised: Legalised,
    operations: Option<mir::Function>,
    pub code: Code,
    pub(crate) schedule: Cfg<'a>,
}

impl Version<'_> {
    /// The function's objects, and after them those that legalisation has added.
    pub fn objects(&self) -> &PrimaryMap<mir::Object, mir::ObjectInfo> {
        &self.legalised.function.objects
    }

    /// What the rewrites did.
    pub fn notes(&self) -> &[Note] {
        &self.legalised.notes
    }

    /// Estimated cycles plus half the spill stores. Spills occupy the memory slot, so they leave a [`Tuner`] less to
    /// gain.
    pub fn ranking_cost(&self) -> u64 {
        self.code.estimated_cycles.saturating_add(self.code.spills.saves / 2)
    }
}

/// A target's own search among rewrites of compiled versions. It gets the most promising version first, and replaces
/// each by the fastest that it finds.
pub type Tuner = for<'a> fn(&Compiler<'a>, &mut [&mut Version<'a>]) -> Result<(), Error>;

/// Finds the tasks that the scalar and the vector unit can run side by side, on a target that has a [`Coupling`].
///
/// [`Coupling`]: crate::target::Coupling
pub trait Uncoupler: Sync {
    /// The same function with forks, if any are predicted to be faster. `notes` gets the reasons either way.
    fn uncouple(
        &self,
        function: &mir::Function,
        predictor: &Predictor,
        defaults: &ParameterDefaults,
        notes: &mut Vec<Note>,
    ) -> Option<mir::Function>;
}

/// Compiles the versions of one program.
pub struct Compiler<'a> {
    pub selector: Selector<'a>,
    origins: &'a PrimaryMap<Origin, SourceLine>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        target: &'a dyn Instructions,
        passes: &Passes,
        origins: &'a PrimaryMap<Origin, SourceLine>,
    ) -> Self {
        Self { selector: Selector::new(target, passes), origins }
    }

    /// Legalises, selects, schedules and allocates a function as it stands.
    pub fn compile(&self, function: &lir::Function) -> Result<Version<'a>, Error> {
        self.schedule(self.select(function)?)
    }

    /// Selects, schedules and allocates a function that is already legal.
    pub fn compile_legalised(&self, legalised: Legalised) -> Result<Version<'a>, Error> {
        self.schedule(self.select_legalised(legalised)?)
    }

    pub(crate) fn select(&self, function: &lir::Function) -> Result<Selected<'a>, Error> {
        self.select_legalised(Legalised { function: self.selector.legalise(function), notes: Vec::new() })
    }

    /// The same function with other machine operations.
    pub(crate) fn rewritten(&self, selected: &Selected, operations: mir::Function) -> Selected<'a> {
        self.prepare(selected.legalised.clone(), operations)
    }

    /// Selects a version's instructions again, to get its form before scheduling.
    pub(crate) fn unscheduled(&self, version: &Version) -> Result<Selected<'a>, Error> {
        self.select_legalised(version.legalised.clone())
    }

    pub(crate) fn schedule(
        &self,
        Selected { legalised, operations, program }: Selected<'a>,
    ) -> Result<Version<'a>, Error> {
        let (code, schedule) = generate_prepared(&program, self.selector.passes, self.origins)?;
        Ok(Version { legalised, operations, code, schedule })
    }

    /// The machine operations from which a version's code was made.
    pub fn operations(&self, version: &Version) -> Result<mir::Function, Error> {
        version
            .operations
            .clone()
            .map_or_else(|| self.selector.select(version.legalised.function.clone()), Ok)
    }

    fn select_legalised(&self, legalised: Legalised) -> Result<Selected<'a>, Error> {
        let operations = self.selector.select(legalised.function.clone())?;
        Ok(self.prepare(legalised, operations))
    }

    fn prepare(&self, legalised: Legalised, operations: mir::Function) -> Selected<'a> {
        let Selector { target, passes, .. } = self.selector;
        let kept = target.coupling().map(|_| operations.clone());
        Selected { legalised, operations: kept, program: prepare(operations, target, passes) }
    }
}
