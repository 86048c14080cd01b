//! Temporary files that do not outlive an interrupted command.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::{Builder, NamedTempFile};

/// The temporary names. An interruption waits for the lock, and never gives it back.
static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has `make` create a file under an unused name in `folder`.
pub fn create<T>(folder: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    static WATCH: Once = Once::new();
    // Without the watch the files can still be written, which matters more.
    WATCH.call_once(|| drop(watch_signals()));
    let mut paths = hold_interruptions();
    let file = Builder::new().prefix(".mmap-").make_in(folder, make)?;
    paths.retain(|path| path.exists());
    paths.push(file.path().to_owned());
    Ok(file)
}

/// An interruption takes effect only once the guard is dropped.
pub fn hold_interruptions() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a process that is about to end, while other threads may still be writing.
pub fn abandon() {
    let paths = hold_interruptions();
    paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    std::mem::forget(paths);
}

#[cfg(unix)]
fn watch_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    let watch = move || {
        // Once SIGXFSZ is caught, a write past the limit on file sizes fails as on a full disk.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            abandon();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

#[cfg(not(unix))]
fn watch_signals() -> io::Result<()> {
    Ok(())
}
