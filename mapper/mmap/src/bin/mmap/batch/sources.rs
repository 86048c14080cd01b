//! Which files a batch reads.

use std::path::{Path, PathBuf};

use mmap_compiler::Port;

use crate::binding::{self, Binding};
use crate::console;
use crate::failure::Failure;
use crate::files::Family;
use crate::run::RunFlags;

/// The input that changes from run to run, and its files.
pub struct Sources {
    pub index: usize,
    pub paths: Vec<PathBuf>,
    /// The other inputs: each a file for all runs, or a folder with a file of the same name for each.
    pub others: Vec<Binding>,
}

impl Sources {
    pub fn of(flags: &RunFlags, ports: &[Port]) -> Result<Sources, Failure> {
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
                files
                    .into_iter()
                    .try_for_each(|path| add_files(path, !flags.job.raw.is_empty(), &mut paths))?;
            } else if files.len() == 1 {
                others.push(Binding { index: position, path: files.remove(0) });
            } else {
                return Err(Failure::user(
                    "only one input can take many files; give each of the others a file or a folder",
                ));
            }
        }
        Ok(Sources { index, paths, others })
    }

    /// For the run on `path`: each input's index, its file, and whether that changes from run to run.
    pub fn of_run(&self, path: &Path) -> impl Iterator<Item = (usize, PathBuf, bool)> {
        let others = self.others.iter().map(|other| match other.path.is_dir() {
            true => (other.index, other.path.join(path.file_name().unwrap_or_default()), true),
            false => (other.index, other.path.clone(), self.paths.len() == 1),
        });
        [(self.index, path.into(), true)].into_iter().chain(others)
    }
}

/// A folder gives its own files in the order of their names, but for hidden ones and those of other formats.
fn add_files(path: PathBuf, is_raw: bool, paths: &mut Vec<PathBuf>) -> Result<(), Failure> {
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
    files.sort_by_cached_key(|file| (natural_order(file), file.clone()));
    // A table beside pictures is mostly their results or their notes, so only the likeliest kind of file is taken.
    let doubt = |file: &PathBuf| match (Family::of(file), is_raw) {
        (Some(Family::Raw), true) | (Some(Family::Described), false) => Some(0),
        (None, _) if file.extension().is_none() => Some(0),
        (None, true) => Some(1),
        (Some(Family::Text), false) if !file.extension()?.eq_ignore_ascii_case("txt") => Some(1),
        (Some(Family::Raw), false) | (Some(Family::Described), true) => Some(2),
        _ => None,
    };
    let least = files.iter().filter_map(doubt).min();
    let (images, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| least.is_some() && doubt(file) == least);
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

/// Compares runs of digits as numbers, so that `frame2` comes before `frame10`.
fn natural_order(file: &Path) -> Vec<(u8, usize, Vec<u8>)> {
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let part = |run: &[u8]| match run[0].is_ascii_digit() {
        true => {
            let digits: Vec<u8> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
            (b'0', digits.len(), digits)
        }
        false => (run[0], 0, Vec::new()),
    };
    name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(part).collect()
}
