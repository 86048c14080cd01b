//! The kernel calls that a listing declares, and the words that serve each. They change nothing in a run.

use std::fmt;

use super::Checked;
use super::source::{check_name, split_list};

/// Bounds the work for each word that a run issues.
const MOST_SERVED: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelUnit {
    /// It needs only the scalar unit, or a mesh's controller.
    Scalar,
    Vector,
}

/// One call of a kernel. It prints as its directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub number: usize,
    pub name: String,
    pub unit: KernelUnit,
    /// The earlier kernel that calls it, and so is served whenever it is.
    pub caller: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernels {
    /// In the order of their numbers.
    pub declared: Vec<Kernel>,
    /// From which word on each set of kernels is served, in rising order.
    pub served: Vec<(usize, Vec<usize>)>,
}

impl KernelUnit {
    pub fn name(self) -> &'static str {
        ["scalar", "vector"][self as usize]
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ".kernel {}, {}, {}", self.number, self.name, self.unit.name())?;
        self.caller.map_or(Ok(()), |caller| write!(f, ", {caller}"))
    }
}

impl Kernels {
    /// Reads what follows `.kernel`.
    pub(super) fn declare(&mut self, text: &str) -> Checked<()> {
        let form =
            "expected `.kernel NUMBER, NAME, scalar` or `vector`, and perhaps the number of its caller";
        let parts: Vec<&str> = split_list(text, ',').collect();
        let ([given, name, unit], caller @ ([] | [_])) = parts.split_first_chunk().ok_or(form)? else {
            return Err(form.into());
        };
        let number = self.declared.len();
        if given.parse() != Ok(number) {
            return Err(format!("kernels are numbered in order, so this one is {number} and not `{given}`"));
        }
        let unit = [KernelUnit::Scalar, KernelUnit::Vector].into_iter().find(|known| known.name() == *unit);
        let caller = caller.first().map(|caller| self.number(caller)).transpose()?;
        self.declared.push(Kernel {
            number,
            name: check_name(name)?.into(),
            unit: unit.ok_or(form)?,
            caller,
        });
        Ok(())
    }

    /// Reads what follows `.serves`, which stands before `word`.
    pub(super) fn serve(&mut self, text: &str, word: usize) -> Checked<()> {
        if self.served.last().is_some_and(|&(last, _)| last > word) {
            return Err("`.serves` cannot stand before the word of an earlier one".into());
        }
        let mut kernels = Vec::new();
        for text in split_list(text, ',') {
            kernels.extend(std::iter::successors(Some(self.number(text)?), |&kernel| {
                self.declared[kernel].caller
            }));
            if kernels.len() > MOST_SERVED {
                return Err(format!("a word serves at most {MOST_SERVED} kernels, their callers included"));
            }
        }
        kernels.sort_unstable();
        kernels.dedup();
        self.served.push((word, kernels));
        Ok(())
    }

    fn number(&self, text: &str) -> Checked<usize> {
        let number = text.parse().ok().filter(|&number| number < self.declared.len());
        number.ok_or_else(|| format!("no `.kernel` before this line has the number `{text}`"))
    }
}
