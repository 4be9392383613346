//! Asks the CPU to start loading memory, so that the cache misses of a batch overlap.
#![allow(unsafe_code)]

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address has no effect but on timing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Prefetches the first few cache lines. The CPU follows a longer run by itself.
#[inline(always)]
pub fn prefetch_bytes(bytes: *const [u8]) {
    const LINE: usize = 64;
    let last = bytes.len().saturating_sub(1);
    for offset in [0, last.min(LINE), last.min(2 * LINE)] {
        prefetch(bytes.cast::<u8>().wrapping_add(offset));
    }
}
