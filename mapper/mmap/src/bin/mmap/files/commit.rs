//! Writes all of a run's files, or none of them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, SpooledTempFile, TempPath};

use super::{MOST_SPOOLED_IN_MEMORY, is_standard, temporaries};
use crate::failure::Failure;

/// New content for a path. It takes effect in [`commit`], and leaves no trace if it is dropped.
pub struct NewFile {
    path: PathBuf,
    content: Content,
}

enum Content {
    /// Beside the file that it is to replace, and where that lies.
    Beside(NamedTempFile, PathBuf),
    /// For a stream, which cannot take back what it has been given.
    Spooled(SpooledTempFile),
}

impl NewFile {
    pub fn of(path: &Path, bytes: &[u8]) -> Result<NewFile, Failure> {
        let file = NewFile::create(path).and_then(|mut file| file.write_all(bytes).map(|()| file));
        file.map_err(|cause| Failure::unwritable(path, cause))
    }

    pub(super) fn create(path: &Path) -> io::Result<NewFile> {
        if is_stream(path) {
            let content = Content::Spooled(SpooledTempFile::new(MOST_SPOOLED_IN_MEMORY));
            return Ok(NewFile { path: path.into(), content });
        }
        let place = resolve(path)?;
        let new = temporaries::create(place.parent().unwrap_or(&place), |path| File::create_new(path))?;
        if let Ok(old) = place.metadata() {
            new.as_file().set_permissions(old.permissions())?;
        }
        Ok(NewFile { path: path.into(), content: Content::Beside(new, place) })
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.content {
            Content::Beside(file, _) => file.as_file().write(bytes),
            Content::Spooled(spool) => spool.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for NewFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match &mut self.content {
            Content::Beside(file, _) => file.as_file().seek(to),
            Content::Spooled(spool) => spool.seek(to),
        }
    }
}

/// Streams come first, as they may fail or wait. Then the files are all renamed into place.
pub fn commit(files: Vec<NewFile>) -> Result<(), Failure> {
    let mut staged = Vec::new();
    for NewFile { path, content } in files {
        match content {
            Content::Beside(new, place) => staged.push((path, new, Replacement::of(place))),
            Content::Spooled(spool) => match send(spool, &path) {
                Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                    return Err(Failure::unwritable(&path, cause));
                }
                _ => {}
            },
        }
    }
    let _all_or_none = temporaries::hold_interruptions();
    let mut replaced = Vec::new();
    for (path, new, destination) in staged {
        if let Err(cause) = new.into_temp_path().persist(&destination.place) {
            replaced.into_iter().for_each(Replacement::restore);
            return Err(Failure::unwritable(&path, cause.error));
        }
        replaced.push(destination);
    }
    Ok(())
}

fn send(mut spool: SpooledTempFile, path: &Path) -> io::Result<()> {
    let mut stream: Box<dyn Write> =
        if is_standard(path) { Box::new(io::stdout()) } else { Box::new(File::create(path)?) };
    spool.rewind()?;
    io::copy(&mut spool, &mut stream)?;
    stream.flush()
}

/// A device or a pipe must be written to: a rename would replace it.
pub fn is_stream(path: &Path) -> bool {
    is_standard(path) || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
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

struct Replacement {
    place: PathBuf,
    existed: bool,
    /// A second name for the old content, on file systems that have hard links.
    backup: Option<TempPath>,
}

impl Replacement {
    fn of(place: PathBuf) -> Replacement {
        let backup =
            temporaries::create(place.parent().unwrap_or(&place), |path| fs::hard_link(&place, path));
        Replacement { existed: place.exists(), backup: backup.ok().map(NamedTempFile::into_temp_path), place }
    }

    /// Undoes the rename as far as it can. The error that made this necessary is the one to report.
    fn restore(self) {
        if let Some(backup) = self.backup {
            backup.persist(&self.place).ok();
        } else if !self.existed {
            fs::remove_file(&self.place).ok();
        }
    }
}
