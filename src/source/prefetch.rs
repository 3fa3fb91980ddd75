//! Prefetch hints. The hardware prefetcher stops at the end of each page, since a mapped file's pages are not
//! contiguous in physical memory.
#![allow(unsafe_code)]

/// More than a parser reads during one cache miss.
const AHEAD_BYTES: usize = 2048;

/// The address need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
}

/// For a reader that is at `at`, and moves forward.
#[inline(always)]
pub fn prefetch_ahead(bytes: &[u8], at: usize) {
    prefetch(bytes.as_ptr().wrapping_add(at).wrapping_add(AHEAD_BYTES));
}
