//! The words of a simulated machine's listing, with the slot and the source line of each operation.

use std::sync::Arc;

use machine::Machine;
use machine::assembly::Listing;
use machine::simulation::Observer;

use crate::provenance::Place;
use crate::simulator::Simulator;
use crate::{Arguments, Error, ErrorKind, Executable, Run};

pub struct Operation {
    pub text: String,
    pub slot: &'static str,
    pub place: Option<Place>,
    /// In a listing, the line of the outermost macro call that it comes from.
    pub called_from: Option<usize>,
}

/// Profiles and traces the runs of one listing.
pub struct Inspector<'a> {
    executable: &'a Executable,
    simulator: &'a Simulator,
    pub(super) listing: Listing,
    /// A `nop` has no operations.
    pub words: Vec<Vec<Operation>>,
}

impl<'a> Inspector<'a> {
    /// `None` unless the target is a simulated machine.
    pub fn of(executable: &'a Executable) -> Result<Option<Inspector<'a>>, Error> {
        let Some(simulator) = executable.simulator() else { return Ok(None) };
        let (listing, provenance) = (simulator.listing(), executable.provenance.as_ref());
        if provenance.is_some_and(|provenance| !provenance.fits(&listing)) {
            return Err(Error::new(
                ErrorKind::Internal,
                "the listing's operations and their source lines disagree",
            ));
        }
        let file: Arc<str> = listing.file.as_str().into();
        let word = |(index, word): (usize, &machine::assembly::Word)| {
            let operations = word.operations.iter().zip(simulator.slots(index)).enumerate();
            let operations = operations.map(|(position, (operation, slot))| {
                let place = match provenance {
                    Some(provenance) => provenance.place(index, position),
                    None => Some(Place { file: file.clone(), line: operation.origin.line as usize }),
                };
                let called_from = operation.origin.called_from.map(|line| line as usize);
                Operation { text: operation.to_string(), slot, place, called_from }
            });
            operations.collect()
        };
        let words = listing.words.iter().enumerate().map(word).collect();
        Ok(Some(Inspector { executable, simulator, listing, words }))
    }

    /// The columns and rows of PEs, if the machine is a mesh.
    pub fn mesh(&self) -> Option<[usize; 2]> {
        match self.simulator.machine() {
            Machine::Mesh(mesh) => Some([mesh.columns as usize, mesh.rows as usize]),
            Machine::Dsp(_) | Machine::Gpu(_) => None,
        }
    }

    pub fn is_gpu(&self) -> bool {
        matches!(self.simulator.machine(), Machine::Gpu(_))
    }

    /// The name and the text of a listing that has no program behind it.
    pub fn own_source(&self) -> Option<(&str, &str)> {
        self.executable.provenance.is_none().then_some((&self.listing.file, &self.simulator.text))
    }

    pub(super) fn observe(&self, arguments: &Arguments, observer: &mut dyn Observer) -> Result<Run, Error> {
        arguments.check(self.executable.interface(), self.executable.sizes())?;
        self.simulator.run(self.executable.sizes(), arguments, Some(observer))
    }
}
