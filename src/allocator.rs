//! Sets mimalloc as the program's allocator.
//!
//! The `mimalloc` crate always asks for an alignment, which sends sizes such as 80 bytes down a slow
//! path. Every block of mimalloc is aligned to a word, so this asks only for more than that.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::{
    mi_free, mi_malloc, mi_malloc_aligned, mi_realloc, mi_realloc_aligned, mi_zalloc_aligned,
};

const WORD: usize = size_of::<usize>();

struct Mimalloc;

#[global_allocator]
static ALLOCATOR: Mimalloc = Mimalloc;

// SAFETY: each method gives null, or a block of at least the size and alignment of the layout.
// None of them unwinds.
unsafe impl GlobalAlloc for Mimalloc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        unsafe {
            match layout.align() {
                ..=WORD => mi_malloc(layout.size()).cast(),
                align => mi_malloc_aligned(layout.size(), align).cast(),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { mi_zalloc_aligned(layout.size(), layout.align()).cast() }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller got the block from this allocator, with this layout.
        unsafe {
            match layout.align() {
                ..=WORD => mi_realloc(block.cast(), size).cast(),
                align => mi_realloc_aligned(block.cast(), size, align).cast(),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller got the block from this allocator.
        unsafe { mi_free(block.cast()) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_are_aligned_as_they_grow() {
        #[derive(Clone, Copy)]
        #[repr(align(64))]
        struct Line(#[allow(dead_code)] u8);

        fn check<T: Copy>(value: T) {
            let mut values = Vec::new();
            for _ in 0..300 {
                values.reserve_exact(1);
                values.push(value);
                assert!(values.as_ptr().is_aligned());
            }
        }
        check(1_u64);
        check(1_u128);
        check(Line(1));
    }
}
