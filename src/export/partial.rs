//! The temporary files of outputs that are being written. They are listed so that a signal leaves none behind.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempPath;

use crate::source::is_signal_ignored;

static PARTIAL_FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The path of a temporary file, which is removed on drop.
pub(super) struct PartialFile(PathBuf);

impl PartialFile {
    pub fn create(folder: &Path, mode: u32) -> io::Result<(Self, File)> {
        let mut paths = PARTIAL_FILES.lock();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tracedive-").suffix(".part").permissions(Permissions::from_mode(mode));
        let (file, path) = builder.tempfile_in(folder)?.keep()?;
        paths.push(path.clone());
        Ok((Self(path), file))
    }

    /// Gives the file its final name. If that exists and `replace` is false, it fails with
    /// [`io::ErrorKind::AlreadyExists`].
    pub fn rename(&self, to: &Path, replace: bool) -> io::Result<()> {
        let _no_removal_meanwhile = PARTIAL_FILES.lock();
        let mut path = TempPath::try_from_path(&self.0)?;
        path.disable_cleanup(true);
        Ok(if replace { path.persist(to) } else { path.persist_noclobber(to) }?)
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        let mut paths = PARTIAL_FILES.lock();
        let _ = std::fs::remove_file(&self.0);
        paths.retain(|path| *path != self.0);
    }
}

/// Removes all temporary files, for a process that is about to end without unwinding. It keeps the lock, so
/// no output can be begun or finished afterwards.
pub fn remove_unfinished() {
    let paths = PARTIAL_FILES.lock();
    for path in paths.iter() {
        let _ = std::fs::remove_file(path);
    }
    std::mem::forget(paths);
}

/// Makes the signals that end a process remove its unfinished outputs first.
pub fn remove_unfinished_on_signals() -> io::Result<()> {
    let fatal = [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_signal_ignored(signal));
    let mut signals = Signals::new(fatal)?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        if let Some(signal) = signals.forever().next() {
            remove_unfinished();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
