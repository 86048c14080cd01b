//! The one check that a command replaces no file that it reads, and writes none twice.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use file_id::{FileId, get_file_id};

use super::commit::{is_stream, resolve};
use super::is_standard;
use crate::failure::Failure;

/// Why a file is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    Import,
    Description,
    Reference,
    /// The only kind of file that an output may replace: the input of a single run, read whole.
    Input,
    /// One with frames for which the outputs have none.
    InputWithMoreFrames,
    BatchInput,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Role::Program => "the program's own file",
            Role::Import => "a file that the program imports",
            Role::Description => "the machine's description",
            Role::Reference => "the reference of --expect",
            Role::Input => "an input",
            Role::InputWithMoreFrames => "an input whose further pages or frames would be lost",
            Role::BatchInput => "an input of the batch",
        })
    }
}

/// The files that a command reads. They are known by identity, so that no link or other spelling hides one.
#[derive(Default)]
pub struct ReadFiles(HashMap<FileId, (PathBuf, Role)>);

impl ReadFiles {
    /// A file that does not exist, or a stream, has no content to lose.
    pub fn add(&mut self, path: &Path, role: Role) {
        let Some(id) = get_file_id(path).ok().filter(|_| path.is_file() && !is_standard(path)) else {
            return;
        };
        if self.0.get(&id).is_none_or(|(_, known)| *known == Role::Input) {
            self.0.insert(id, (path.into(), role));
        }
    }

    /// Refuses, before any work is done, files that cannot all be written or that would replace one that is read.
    /// `outputs` are those of `-o`.
    pub fn check_writes<'a>(
        &self,
        outputs: impl IntoIterator<Item = &'a PathBuf>,
        others: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), Failure> {
        let outputs = outputs.into_iter().map(|path| (path, Some(Role::Input)));
        let mut taken = HashSet::new();
        for (path, replaceable) in outputs.chain(others.into_iter().map(|path| (path, None))) {
            if is_standard(path) {
                match taken.insert(path.clone()) {
                    true => continue,
                    false => return Err(Failure::unwritable(path, "it is named for two results")),
                }
            }
            let read = get_file_id(path).ok().and_then(|id| self.0.get(&id));
            if let Some((name, role)) = read.filter(|(_, role)| Some(*role) != replaceable) {
                let alias = if name == path { String::new() } else { format!("{}, ", name.display()) };
                return Err(Failure::unwritable(path, format!("it is {alias}{role}; name another file")));
            }
            let place = resolve(path).map_err(|cause| Failure::unwritable(path, cause))?;
            if !is_stream(&place) && !taken.insert(place) {
                return Err(Failure::unwritable(path, "it is named for two results"));
            }
        }
        Ok(())
    }
}
