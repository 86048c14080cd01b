//! Generated code: what an encoder is given and gives back, and how that is run.

mod pages;

use ir::Origin;
use machine::host::Isa;

use self::pages::Pages;
use super::code::RowCode;
use super::{KernelSpec, RowCall, RowOperand, VectorUnit};
use crate::Error;

/// Turns allocated operations into the instructions of one architecture.
pub trait Encoder {
    /// What this processor lacks to run the code.
    fn lack(&self, isa: Isa) -> Option<String>;

    fn encode(&self, kernel: &AllocatedKernel) -> MachineCode;
}

pub struct AllocatedKernel<'a> {
    pub code: &'a RowCode,
    pub operands: &'a [RowOperand],
    pub rows: usize,
    pub unit: &'a VectorUnit,
    pub task: &'a KernelSpec<'a>,
}

/// Functions of five arguments: the address of the rows' pointers, that of the constants, that of the scratch memory,
/// the number of vectors, and the address of the flag that stops a loop.
pub struct MachineCode {
    pub constants: Vec<u8>,
    /// One for each [`RowPart`](super::RowPart), in order. The last also serves the parts after it.
    pub versions: Vec<Vec<u8>>,
    /// Prints the last version, which does most of the work.
    pub listing: Box<dyn Fn() -> Vec<ListedLine> + Send + Sync>,
}

pub type ListedLine = (Option<Origin>, String);

/// A comment on a register's worth of constants.
pub fn listed_constant(address: &str, bytes: &[u8]) -> ListedLine {
    let words: Vec<_> =
        bytes.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_le_bytes(word))).collect();
    let is_even = words.iter().all(|word| *word == words[0]);
    let shown = if is_even { format!("each word {}", words[0]) } else { words.join(" ") };
    (None, format!("; {address} holds {shown}"))
}

pub struct Native {
    /// The constants, and then the versions. Code for another processor is only listed.
    pages: Option<Pages>,
    entries: Vec<usize>,
    listing: Box<dyn Fn() -> Vec<ListedLine> + Send + Sync>,
}

impl Native {
    pub fn new(encoder: &dyn Encoder, kernel: &AllocatedKernel) -> Result<Self, Error> {
        let MachineCode { constants: mut bytes, versions, listing } = encoder.encode(kernel);
        let mut entries = Vec::new();
        for version in versions {
            bytes.resize(bytes.len().next_multiple_of(routines::processor::CACHE_LINE), 0);
            entries.push(bytes.len());
            bytes.extend(version);
        }
        let pages = encoder.lack(kernel.unit.isa).is_none().then(|| Pages::new(&bytes));
        let pages = pages.transpose().map_err(|cause| Error::NoCodePages(cause.to_string()))?;
        Ok(Self { pages, entries, listing })
    }

    /// # Safety
    ///
    /// As for [`RowKernel::call`](super::RowKernel::call).
    #[allow(unsafe_code)]
    pub unsafe fn call(&self, call: &RowCall) {
        let pages = self.pages.as_ref().expect("a program for another processor refuses to run");
        // SAFETY: the caller's promise, and a version starts at each entry.
        unsafe { pages.call(self.entries[(call.part as usize).min(self.entries.len() - 1)], call) }
    }

    pub fn listing(&self) -> Vec<ListedLine> {
        (self.listing)()
    }
}
