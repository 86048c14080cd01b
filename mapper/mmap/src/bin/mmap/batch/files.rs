//! Which files a batch reads, and where their results go.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf, is_separator};

use image::ImageFormat;
use mmap_compiler::{Element, Interface, Port};

use crate::binding::{self, Binding};
use crate::console;
use crate::failure::Failure;
use crate::files::Format;
use crate::run::RunFlags;

/// Whether the command line has a folder where a single run has a file.
pub fn names_a_folder(inputs: &[OsString], outputs: &[OsString], has_more_files: bool) -> bool {
    let is_folder = |word: &OsString| binding::possible_paths(word).any(Path::is_dir);
    let ends_as_folder = |word: &OsString| word.to_string_lossy().ends_with(is_separator);
    inputs.iter().any(is_folder)
        || outputs.iter().any(|word| ends_as_folder(word) || has_more_files && is_folder(word))
}

/// The input that changes from run to run, and its files.
pub struct Inputs {
    pub index: usize,
    pub paths: Vec<PathBuf>,
    /// The other inputs: each a file for all runs, or a folder with a file of the same name for each.
    pub others: Vec<Binding>,
}

impl Inputs {
    pub fn of(flags: &RunFlags, ports: &[Port]) -> Result<Inputs, Failure> {
        let (named, unnamed) = binding::split(&flags.job.inputs, ports);
        let is_free = |index: &usize| named.iter().all(|binding| binding.index != *index);
        let free: Vec<usize> = (0..ports.len()).filter(is_free).collect();
        let mut given: Vec<Vec<PathBuf>> = vec![Vec::new(); ports.len()];
        let mut last = named.last().map(|binding| binding.index);
        named.iter().for_each(|Binding { index, path }| given[*index].push(path.clone()));
        for (position, path) in unnamed.into_iter().chain(flags.more_files.iter().cloned()).enumerate() {
            last = free.get(position).copied().or(last);
            let no_input = || Failure::user(format!("no input is left for {}", path.display()));
            given[last.ok_or_else(no_input)?].push(path);
        }
        if let Some(missing) = given.iter().position(Vec::is_empty) {
            return Err(binding::no_file(&ports[missing]));
        }
        let several = given.iter().position(|paths| paths.len() > 1);
        let index = several.or(given.iter().position(|paths| paths[0].is_dir()));
        let index = index.or(ports.iter().position(|port| port.is_image));
        let index = index.ok_or_else(|| Failure::user("a batch needs a program with an input image"))?;
        let (mut paths, mut others) = (Vec::new(), Vec::new());
        for (position, mut files) in given.into_iter().enumerate() {
            if position == index {
                files.into_iter().try_for_each(|path| add_files(path, &mut paths))?;
            } else if files.len() == 1 {
                others.push(Binding { index: position, path: files.remove(0) });
            } else {
                return Err(Failure::user(
                    "only one input can take many files; give each of the others a file or a folder",
                ));
            }
        }
        Ok(Inputs { index, paths, others })
    }

    /// For the run on `path`: each input's index, its file, and whether that changes from run to run.
    pub fn of_run(&self, path: &Path) -> impl Iterator<Item = (usize, PathBuf, bool)> {
        let others = self.others.iter().map(|other| match other.path.is_dir() {
            true => (other.index, other.path.join(path.file_name().unwrap_or_default()), true),
            false => (other.index, other.path.clone(), false),
        });
        [(self.index, path.into(), true)].into_iter().chain(others)
    }
}

/// A folder gives its own files, in the order of their names, but for hidden ones and those of other formats.
fn add_files(path: PathBuf, paths: &mut Vec<PathBuf>) -> Result<(), Failure> {
    if !path.is_dir() {
        paths.push(path);
        return Ok(());
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.map_err(|cause| Failure::user(format!("cannot read {}: {cause}", path.display())))?;
    files.retain(|file| {
        !file.is_dir() && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    });
    files.sort();
    let is_readable = |extension: &OsStr| {
        extension.eq_ignore_ascii_case("npy") || ImageFormat::from_extension(extension).is_some()
    };
    let (images, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.extension().is_none_or(is_readable));
    if let Some(first) = others.first() {
        console::note(format_args!(
            "files whose names are not those of images are left out: {}, such as {}",
            others.len(),
            first.display()
        ));
    }
    if images.is_empty() {
        return Err(Failure::user(format!("the folder {} has no images", path.display())));
    }
    paths.extend(images);
    Ok(())
}

/// The folder of one output.
pub struct Destination {
    pub index: usize,
    pub format: Format,
    folder: PathBuf,
    extension: String,
}

pub struct Destinations {
    pub all: Vec<Destination>,
    /// The input that has taken each name.
    owners: HashMap<OsString, PathBuf>,
}

impl Destinations {
    /// Makes the folders, once all are known to be usable.
    pub fn new(flags: &RunFlags, interface: &Interface, inputs: &Inputs) -> Result<Destinations, Failure> {
        let folder_of = |path: &Path| {
            if path.is_dir() {
                path.canonicalize().ok()
            } else {
                Some(path.canonicalize().ok()?.parent()?.to_owned())
            }
        };
        let mut all: Vec<Destination> = Vec::new();
        for Binding { index, path: folder } in binding::outputs(&flags.results.outputs, &interface.outputs)? {
            let port = &interface.outputs[index];
            let extension = flags
                .results
                .format
                .clone()
                .unwrap_or_else(|| usual_extension(port, flags.results.normalise).into());
            let format = Format::of(&folder.join("FILE").with_added_extension(&extension), port)?;
            let paired = inputs.others.iter().map(|other| &other.path).filter(|path| path.is_dir());
            let mut read = inputs.paths.iter().chain(paired);
            if folder.is_dir() && read.any(|path| folder_of(path) == folder_of(&folder)) {
                return Err(Failure::unwritable(
                    &folder,
                    "it holds the inputs, which results must not replace or join; name another folder",
                ));
            }
            if !folder.is_dir() && ImageFormat::from_path(&folder).is_ok() || folder.is_file() {
                return Err(Failure::unwritable(&folder, "many inputs need a folder for their results"));
            }
            let place = |folder: &Path| folder.canonicalize().or_else(|_| std::path::absolute(folder)).ok();
            if all.iter().any(|other| place(&other.folder) == place(&folder) && other.extension == extension)
            {
                return Err(Failure::unwritable(&folder, "it is named for two outputs"));
            }
            all.push(Destination { index, format, folder, extension });
        }
        for Destination { folder, .. } in &all {
            fs::create_dir_all(folder).map_err(|cause| Failure::unwritable(folder, cause))?;
        }
        Ok(Destinations { all, owners: HashMap::new() })
    }

    /// Every file that the batch may write. Of inputs with one name, only the first writes results.
    pub fn paths(&self, inputs: &Inputs) -> Vec<PathBuf> {
        let mut names = HashSet::new();
        let inputs = inputs.paths.iter().filter(|input| names.insert(input.file_stem()));
        inputs.flat_map(|input| self.all.iter().map(|destination| destination.path_for(input))).collect()
    }

    /// Fails if the results of another input have the same names.
    pub fn claim(&mut self, input: &Path) -> Result<(), Failure> {
        let owner =
            self.owners.entry(input.file_stem().unwrap_or_default().into()).or_insert_with(|| input.into());
        if owner == input || self.all.is_empty() {
            return Ok(());
        }
        Err(Failure::user(format!(
            "the results of {} would replace those of {}",
            input.display(),
            owner.display()
        )))
    }
}

impl Destination {
    pub fn path_for(&self, input: &Path) -> PathBuf {
        self.folder.join(input.file_stem().unwrap_or_default()).with_added_extension(&self.extension)
    }
}

/// PNG where it holds every value of the type.
fn usual_extension(port: &Port, normalise: bool) -> &'static str {
    let fits = normalise || matches!(port.element, Element::Bool | Element::U8 | Element::U16);
    if fits && Format::of(Path::new("FILE.png"), port).is_ok() { "png" } else { "npy" }
}
