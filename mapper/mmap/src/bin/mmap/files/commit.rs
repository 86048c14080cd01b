//! Writes all of a run's files, or none of them.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mmap_compiler::Array;
use tempfile::TempPath;

use super::{npy, temporaries};
use crate::failure::Failure;

/// A file's name and its complete new content.
pub struct NewFile {
    pub path: PathBuf,
    pub content: FileContent,
}

pub enum FileContent {
    Bytes(Vec<u8>),
    /// Encoded as it is written, so that a large image is in memory only once.
    Npy(Arc<Array>),
}

impl FileContent {
    fn write(&self, mut file: &File) -> io::Result<()> {
        match self {
            FileContent::Bytes(bytes) => file.write_all(bytes),
            FileContent::Npy(array) => npy::write(array, file),
        }
    }
}

/// Each file is written in full beside its destination, and only then are they all renamed into place.
pub fn commit(files: &[NewFile]) -> Result<(), Failure> {
    let (streams, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| is_stream(&file.path));
    let stage = |file: &&NewFile| Staged::new(file).map_err(|cause| Failure::unwritable(&file.path, cause));
    let staged = files.iter().map(stage).collect::<Result<Vec<_>, _>>()?;
    for stream in streams {
        match File::create(&stream.path).and_then(|file| stream.content.write(&file)) {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                return Err(Failure::unwritable(&stream.path, cause));
            }
            _ => {}
        }
    }
    let _all_or_none = temporaries::hold_interruptions();
    let mut replaced = Vec::new();
    for (file, Staged { new, destination }) in files.iter().zip(staged) {
        if let Err(cause) = new.persist(&destination.place) {
            replaced.into_iter().for_each(Replacement::restore);
            return Err(Failure::unwritable(&file.path, cause.error));
        }
        replaced.push(destination);
    }
    Ok(())
}

/// A device or a pipe must be written to: a rename would replace it.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// The file that `path` leads to through symbolic links. It need not exist, but its folder must.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        Ok(metadata) if !metadata.is_file() => Ok(path.to_owned()),
        Ok(metadata) if metadata.permissions().readonly() => Err(io::Error::other("it is read-only")),
        Ok(_) => path.canonicalize(),
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause),
        Err(cause) => {
            let path = std::path::absolute(path)?;
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Err(cause) };
            let folder = folder.canonicalize().map_err(|_| io::Error::other("its folder does not exist"))?;
            path.read_link().map_or(Ok(folder.join(name)), |target| resolve(&folder.join(target)))
        }
    }
}

struct Staged {
    new: TempPath,
    destination: Replacement,
}

struct Replacement {
    place: PathBuf,
    existed: bool,
    /// A second name for the old content, on file systems that have hard links.
    backup: Option<TempPath>,
}

impl Staged {
    fn new(file: &NewFile) -> io::Result<Staged> {
        let place = resolve(&file.path)?;
        let folder = place.parent().unwrap_or(&place);
        let old = place.metadata().ok();
        let new = temporaries::create(folder, |path| File::create_new(path))?;
        if let Some(permissions) = old.as_ref().map(Metadata::permissions) {
            new.as_file().set_permissions(permissions)?;
        }
        file.content.write(new.as_file())?;
        let backup =
            temporaries::create(folder, |path| fs::hard_link(&place, path)).map(|link| link.into_temp_path());
        let destination = Replacement { existed: old.is_some(), backup: backup.ok(), place };
        Ok(Staged { new: new.into_temp_path(), destination })
    }
}

impl Replacement {
    /// Undoes the rename as far as it can. The error that made this necessary is the one to report.
    fn restore(self) {
        if let Some(backup) = self.backup {
            backup.persist(&self.place).ok();
        } else if !self.existed {
            fs::remove_file(&self.place).ok();
        }
    }
}
