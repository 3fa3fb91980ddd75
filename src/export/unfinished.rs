//! The temporary files of outputs in the making, listed so that a signal leaves none behind.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempPath;

use crate::source::is_signal_ignored;

static LISTED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A temporary name, which is removed on drop.
pub(super) struct Unfinished(PathBuf);

impl Unfinished {
    pub fn create(folder: &Path, mode: u32) -> io::Result<(Self, File)> {
        let mut listed = LISTED.lock();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tracedive-").suffix(".part").permissions(Permissions::from_mode(mode));
        let (file, path) = builder.tempfile_in(folder)?.keep()?;
        listed.push(path.clone());
        Ok((Self(path), file))
    }

    /// Unless it may `replace` what has that name, it fails with [`io::ErrorKind::AlreadyExists`].
    pub fn rename(&self, to: &Path, replace: bool) -> io::Result<()> {
        let _no_removal_meanwhile = LISTED.lock();
        let mut path = TempPath::try_from_path(&self.0)?;
        path.disable_cleanup(true);
        Ok(if replace { path.persist(to) } else { path.persist_noclobber(to) }?)
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let mut listed = LISTED.lock();
        let _ = std::fs::remove_file(&self.0);
        listed.retain(|path| *path != self.0);
    }
}

/// For a process that is about to end without unwinding. No output can be begun or finished afterwards.
pub fn remove_unfinished() {
    let listed = LISTED.lock();
    for path in listed.iter() {
        let _ = std::fs::remove_file(path);
    }
    std::mem::forget(listed);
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
