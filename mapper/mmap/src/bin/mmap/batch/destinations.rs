//! Where a batch's results go: to a folder, with a file for each input, or to one file that gathers every frame.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf, is_separator};

use mmap_compiler::{Element, Interface, Port};

use super::sources::Sources;
use crate::binding::{self, Binding};
use crate::failure::Failure;
use crate::files::{Family, Format, Writer, is_standard};
use crate::run::{ResultFlags, RunFlags};

/// Whether the command line has a folder where a single run has a file, or many files for outputs that take them.
pub fn is_batch(inputs: &[OsString], outputs: &[OsString], has_more_files: bool) -> bool {
    let is_folder = |word: &OsString| binding::possible_paths(word).any(Path::is_dir);
    let holds_frames = |word: &OsString| {
        binding::possible_paths(word)
            .any(|path| Format::of(path, None, &Port::new("", Element::U8, &[], true), true).is_ok())
    };
    inputs.iter().any(is_folder)
        || outputs.iter().any(|word| ends_as_folder(Path::new(word)))
        || has_more_files
            && !inputs.is_empty()
            && outputs.iter().any(|word| is_folder(word) || holds_frames(word))
}

fn ends_as_folder(path: &Path) -> bool {
    path.to_string_lossy().ends_with(is_separator)
}

/// The folder of one output.
pub struct Folder<'a> {
    pub index: usize,
    port: &'a Port,
    path: PathBuf,
    flags: &'a ResultFlags,
}

pub struct Destinations<'a> {
    pub folders: Vec<Folder<'a>>,
    /// Each with the index of its output.
    pub gathered: Vec<(usize, Writer)>,
    /// The input that has taken each name.
    owners: HashMap<OsString, PathBuf>,
}

impl<'a> Destinations<'a> {
    /// Makes the folders, once all are known to be usable.
    pub fn new(flags: &'a RunFlags, interface: &'a Interface, sources: &Sources) -> Result<Self, Failure> {
        let (mut folders, mut gathered) = (Vec::<Folder>::new(), Vec::new());
        for Binding { index, path } in binding::outputs(&flags.results.outputs, &interface.outputs)? {
            let port = &interface.outputs[index];
            if is_standard(&path) || !path.is_dir() && !ends_as_folder(&path) && Family::of(&path).is_some() {
                gathered.push((index, gather(flags, port, &path, sources)?));
                continue;
            }
            let folder = Folder { index, port, path, flags: &flags.results };
            folder.check(sources)?;
            let place = |it: &Folder| {
                (
                    it.path.canonicalize().or_else(|_| std::path::absolute(&it.path)).ok(),
                    it.extension(false).to_owned(),
                )
            };
            if folders.iter().any(|other| place(other) == place(&folder)) {
                return Err(Failure::unwritable(&folder.path, "it is named for two outputs"));
            }
            folders.push(folder);
        }
        for Folder { path, .. } in &folders {
            fs::create_dir_all(path).map_err(|cause| Failure::unwritable(path, cause))?;
        }
        Ok(Destinations { folders, gathered, owners: HashMap::new() })
    }

    /// Every file that the batch writes, if each input has one frame. Of inputs with one name, only the first has results.
    pub fn paths(&self, sources: &Sources) -> Vec<PathBuf> {
        let mut names = HashSet::new();
        let inputs = sources.paths.iter().filter(|input| names.insert(input.file_stem()));
        let paths = inputs.flat_map(|input| self.folders.iter().map(|folder| folder.path_for(input, false)));
        paths.chain(self.gathered.iter().map(|(_, writer)| writer.path().clone())).collect()
    }

    /// A writer in each folder, with the index of its output. Fails if the results of another input have the same names.
    pub fn claim(&mut self, input: &Path, is_stack: bool) -> Result<Vec<(usize, Writer)>, Failure> {
        let owner =
            self.owners.entry(input.file_stem().unwrap_or_default().into()).or_insert_with(|| input.into());
        if owner != input && !self.folders.is_empty() {
            let (input, owner) = (input.display(), owner.display());
            return Err(Failure::user(format!("the results of {input} would replace those of {owner}")));
        }
        let writer = |it: &Folder| {
            Ok((it.index, Writer::new(&it.path_for(input, is_stack), it.port, it.flags.style(is_stack))?))
        };
        self.folders.iter().map(writer).collect()
    }
}

fn gather(flags: &RunFlags, port: &Port, path: &Path, sources: &Sources) -> Result<Writer, Failure> {
    if let Some(stray) = flags.more_files.first().filter(|_| sources.paths.len() == 1) {
        return Err(Failure::user(format!(
            "unexpected `{}`; give each input with a -i of its own",
            stray.display()
        )));
    }
    let single = Writer::new(path, port, flags.results.style(false))?;
    if flags.job.frames.frame.is_some() {
        return Ok(single);
    }
    Writer::new(path, port, flags.results.style(true)).map_err(|_| {
        let remedy = "many inputs need a folder for their results, or .tif, .gif, .npy or .csv, or --frame N to pick one";
        Failure::unwritable(path, format!("this format holds one frame; {remedy}"))
    })
}

impl Folder<'_> {
    fn check(&self, sources: &Sources) -> Result<(), Failure> {
        let folder_of = |path: &Path| {
            let whole = path.canonicalize().ok()?;
            if path.is_dir() { Some(whole) } else { Some(whole.parent()?.to_owned()) }
        };
        Format::of(&self.path_for(Path::new("FILE"), false), None, self.port, false)?;
        let paired = sources.others.iter().map(|other| &other.path).filter(|path| path.is_dir());
        if self.path.is_dir()
            && sources.paths.iter().chain(paired).any(|path| folder_of(path) == folder_of(&self.path))
        {
            let cause = "it holds the inputs, which results must not replace or join; name another folder";
            return Err(Failure::unwritable(&self.path, cause));
        }
        match self.path.is_file() {
            true => Err(Failure::unwritable(&self.path, "many inputs need a folder for their results")),
            false => Ok(()),
        }
    }

    fn extension(&self, is_stack: bool) -> &str {
        self.flags.format.as_deref().unwrap_or(Format::usual_extension(
            self.port,
            self.flags.normalise,
            is_stack,
        ))
    }

    fn path_for(&self, input: &Path, is_stack: bool) -> PathBuf {
        self.path.join(input.file_stem().unwrap_or_default()).with_added_extension(self.extension(is_stack))
    }
}
