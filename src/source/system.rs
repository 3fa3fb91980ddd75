//! The system calls that the standard library has no wrapper for.
#![allow(unsafe_code)]

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::time::Duration;

/// Whether a read would return now, after waiting at most `timeout` for that.
pub fn wait_readable(file: &File, timeout: Duration) -> bool {
    let mut watched = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`.
    unsafe { libc::poll(&mut watched, 1, timeout.as_millis() as libc::c_int) > 0 }
}

/// The file system that holds a file.
pub struct FileSystem {
    pub free_bytes: u64,
    pub is_in_memory: bool,
}

impl FileSystem {
    /// `None` if it does not tell its size.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn of(file: &File) -> Option<Self> {
        const TMPFS: u32 = 0x0102_1994;
        let mut stats = MaybeUninit::<libc::statfs>::uninit();
        // SAFETY: `fstatfs` fills in the whole structure when it returns 0.
        let stats = unsafe {
            (libc::fstatfs(file.as_raw_fd(), stats.as_mut_ptr()) == 0).then(|| stats.assume_init())
        }?;
        let free_bytes = (stats.f_bavail as u64).saturating_mul(stats.f_bsize as u64);
        (stats.f_blocks > 0).then_some(Self { free_bytes, is_in_memory: stats.f_type as u32 == TMPFS })
    }
}

fn page_bytes() -> usize {
    // SAFETY: `sysconf` touches no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// In bytes.
pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` touches no memory.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    (pages as u64).saturating_mul(page_bytes() as u64)
}

/// Asks Linux to drop from its cache those pages of `bytes` that this process has touched.
pub fn evict(bytes: &[u8]) {
    const MADV_PAGEOUT: libc::c_int = 21;
    let before = bytes.as_ptr().addr() % page_bytes();
    if cfg!(target_os = "linux") {
        let first_page = bytes.as_ptr().wrapping_sub(before).cast_mut().cast();
        // SAFETY: the pages are mapped, and read the same when they are next touched.
        unsafe { libc::madvise(first_page, before + bytes.len(), MADV_PAGEOUT) };
    }
}

/// Makes the calling thread give way to the host's own work. Only Linux has a nice value for each
/// thread; elsewhere it would slow the keyboard too, so this does nothing.
pub fn lower_thread_priority() {
    if cfg!(target_os = "linux") {
        // SAFETY: `nice` touches no memory. If it fails, the priority stays as it was.
        unsafe { libc::nice(5) };
    }
}

/// Makes a write past `ulimit -f` fail like any other, instead of ending the process.
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Whether the caller, `nohup` for one, wants the process to outlive this signal.
pub fn is_signal_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
