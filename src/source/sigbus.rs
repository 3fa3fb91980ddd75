//! Survives a mapped file that shrinks.
//!
//! Touching a page that the file no longer has raises SIGBUS. The handler puts zeros in place of
//! the rest of that map and marks it, so the reader runs on and its caller can report the loss.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr};

use crate::model::InputId;

/// Two for each input that a trace can have.
const MAX_MAPS: usize = 2 * InputId::MAX_COUNT;

/// A handler may neither lock nor allocate, so the maps are listed in a fixed table.
static SLOTS: [Slot; MAX_MAPS] = [const { Slot::free() }; MAX_MAPS];
static HANDLER: OnceLock<Handler> = OnceLock::new();

struct Handler {
    previous: libc::sigaction,
    page_bytes: usize,
}

struct Slot {
    /// 0 while the slot is free.
    start: AtomicUsize,
    length: AtomicUsize,
    faulted: AtomicBool,
}

impl Slot {
    const fn free() -> Self {
        Self { start: AtomicUsize::new(0), length: AtomicUsize::new(0), faulted: AtomicBool::new(false) }
    }
}

/// Covers one map. It must be dropped before the map is.
pub struct SigbusGuard(&'static Slot);

impl SigbusGuard {
    pub fn new(map: &memmap2::Mmap) -> io::Result<Self> {
        HANDLER.get_or_init(install);
        let claim =
            |slot: &&Slot| slot.start.compare_exchange(0, map.as_ptr().addr(), SeqCst, SeqCst).is_ok();
        let slot = SLOTS
            .iter()
            .filter(|slot| slot.start.load(SeqCst) == 0)
            .find(claim)
            .ok_or_else(|| io::Error::other("too many files are open"))?;
        slot.faulted.store(false, SeqCst);
        slot.length.store(map.len(), SeqCst);
        Ok(Self(slot))
    }

    /// Whether some of the map now reads as zeros.
    pub fn has_faulted(&self) -> bool {
        self.0.faulted.load(SeqCst)
    }
}

impl Drop for SigbusGuard {
    fn drop(&mut self) {
        self.0.length.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

fn install() -> Handler {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let (mut ours, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &ours, &mut previous);
        Handler { previous, page_bytes: libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }
}

extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(handler) = HANDLER.get() else { return };
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let address = unsafe { (*info).si_addr() }.addr();
    if !replace_with_zeros(address, handler.page_bytes) {
        // SAFETY: this is the action that `sigaction` gave us. The access faults again, and it decides.
        unsafe { libc::sigaction(libc::SIGBUS, &handler.previous, ptr::null_mut()) };
    }
}

fn replace_with_zeros(address: usize, page_bytes: usize) -> bool {
    SLOTS.iter().any(|slot| {
        let (start, length) = (slot.start.load(SeqCst), slot.length.load(SeqCst));
        // The second look at `start` rules out a slot that changed hands between the two loads.
        if !(start..start + length).contains(&address) || slot.start.load(SeqCst) != start {
            return false;
        }
        slot.faulted.store(true, SeqCst);
        let page = address & !(page_bytes - 1);
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: the range lies in a read-only map of ours, which the faulting thread keeps alive.
        let zeros =
            unsafe { libc::mmap(page as *mut c_void, start + length - page, libc::PROT_READ, flags, -1, 0) };
        zeros != libc::MAP_FAILED
    })
}
