//! The bytes of an input, which can be read in any order even if they come from a pipe.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;

use super::{MOST_SPOOLED_IN_MEMORY, is_standard};

/// Enough to tell a file's format.
const HEAD_BYTES: u64 = 512;

trait Stored: Read + Seek + Send {}

impl<T: Read + Seek + Send> Stored for T {}

/// A file of which only the first bytes have been read, so that an endless one in no known format can be refused.
pub struct Opened {
    pub head: Vec<u8>,
    rest: Rest,
}

enum Rest {
    File(File),
    Stream(Box<dyn Read>),
}

impl Opened {
    pub fn new(path: &Path) -> io::Result<Opened> {
        let mut rest = match is_standard(path) {
            true => Rest::Stream(Box::new(standard_input()?)),
            false if path.is_file() => Rest::File(File::open(path)?),
            false => Rest::Stream(Box::new(File::open(path)?)),
        };
        let reader: &mut dyn Read = match &mut rest {
            Rest::File(file) => file,
            Rest::Stream(stream) => stream,
        };
        let mut head = Vec::new();
        reader.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Opened { head, rest })
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.rest, Rest::Stream(_))
    }

    pub fn into_bytes(self) -> io::Result<Bytes> {
        let mut stored: Box<dyn Stored> = match self.rest {
            Rest::File(file) => Box::new(file),
            Rest::Stream(mut stream) => {
                let mut spool = SpooledTempFile::new(MOST_SPOOLED_IN_MEMORY);
                spool.write_all(&self.head)?;
                io::copy(&mut stream, &mut spool)?;
                Box::new(spool)
            }
        };
        let length = stored.seek(SeekFrom::End(0))?;
        Ok(Bytes { stored: Arc::new(Mutex::new(stored)), length, position: 0 })
    }
}

fn standard_input() -> io::Result<io::Stdin> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    match IS_TAKEN.swap(true, Ordering::Relaxed) {
        true => Err(io::Error::other("it is named twice; only one file can be `-`")),
        false => Ok(io::stdin()),
    }
}

/// Gives one byte more than `limit`, if there are as many.
pub fn read_standard_input(limit: usize) -> io::Result<String> {
    io::read_to_string(standard_input()?.take(limit as u64 + 1))
}

/// Each clone has a position of its own.
#[derive(Clone)]
pub struct Bytes {
    stored: Arc<Mutex<Box<dyn Stored>>>,
    pub length: u64,
    position: u64,
}

impl Bytes {
    pub fn at(&self, position: u64) -> Bytes {
        Bytes { position, ..self.clone() }
    }

    pub fn buffered(&self) -> BufReader<Bytes> {
        BufReader::with_capacity(1 << 16, self.clone())
    }

    /// So many bytes from `start`.
    pub fn part(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        if start.checked_add(length).is_none_or(|end| end > self.length) {
            return Err(io::Error::other("the file is cut short"));
        }
        let mut part = bytemuck::allocation::try_zeroed_vec(length as usize)
            .map_err(|()| io::Error::from(io::ErrorKind::OutOfMemory))?;
        self.at(start).read_exact(&mut part)?;
        Ok(part)
    }

    pub fn all(&self) -> io::Result<Vec<u8>> {
        self.part(0, self.length)
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stored = self.stored.lock().unwrap_or_else(PoisonError::into_inner);
        stored.seek(SeekFrom::Start(self.position))?;
        let count = stored.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Bytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
