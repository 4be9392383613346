//! A closure as plain memory, which can be taken apart here and put together in another process.
//!
//! # Safety argument
//!
//! [`rebuild`](super::piece::rebuild) makes a value of a type that it does not know. That is sound because:
//!
//! 1. **It is the same type.** The [`Shape`] is named by its [`Offset`](super::executable::Offset),
//!    which is the same in every process of one executable. Shared libraries are refused.
//! 2. **The bytes were made by this executable.** Nothing here can check that, so it is the one
//!    promise that the caller of [`Closure::unpack`](super::Closure::unpack) makes.
//! 3. **Every byte is accounted for.** A closure travels only if its [pieces](super::piece) lie end
//!    to end over all of it. A piece is known by the address at which it was cloned, never by what
//!    its bytes look like. So padding, an enum's tag, a `None` and a handle behind a pointer all
//!    leave a gap, and are refused.
//! 4. **Each piece is replaced by a valid one of its own type, in its own place.** An enum that
//!    hides its tag in a piece, as `Some(handle)` does, is therefore the same variant afterwards.
//! 5. **A handle checks the type of its value** on each use, and so does a view when it is made.
//! 6. **What has no size has no state.** It is made from nothing, as its `Clone` would make it.
//!    This is the one gap: a type without size that stands for a fact about its process, such as
//!    "this CPU has AVX2", arrives where the fact may not hold. Rust cannot tell a closure that
//!    captures one from a closure that captures nothing, so the manual states this as a limit.
//! 7. **The closure is `Clone + Send + Sync + 'static`**: it borrows nothing, any thread may call
//!    or drop it, and it expects to have copies. A type that keeps a promise about *which* handles
//!    it holds, such as that two are the same, still can: one id is one handle in each process.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::mem::needs_drop;
use std::ptr::NonNull;

/// All that is compiled for each type of closure. One that captures nothing has only its `call`.
pub(super) struct Shape {
    pub layout: Layout,
    /// `None` if it holds nothing to drop, and so no handle.
    contents: Option<Contents>,
    /// The type of `call`.
    pub signature: TypeId,
    pub call: *const (),
}

struct Contents {
    clone_and_drop: unsafe fn(*const u8),
    drop: unsafe fn(*mut u8),
}

impl Shape {
    pub const fn of<T: Clone + Send + Sync + 'static>(signature: TypeId, call: *const ()) -> Self {
        let contents = Contents {
            // SAFETY: `Code` passes only its own bytes, which hold a `T`.
            clone_and_drop: |value| drop(unsafe { &*value.cast::<T>() }.clone()),
            // SAFETY: as above, and only once.
            drop: |value| unsafe { value.cast::<T>().drop_in_place() },
        };
        let contents = if needs_drop::<T>() { Some(contents) } else { None };
        Self { layout: Layout::new::<T>(), contents, signature, call }
    }
}

/// A value on the heap, of the type that `shape` describes.
pub(super) struct Code {
    pub shape: &'static Shape,
    pub bytes: NonNull<u8>,
}

// SAFETY: `Shape::of` asks for `Send`, and a shape holds only constants.
unsafe impl Send for Code {}
// SAFETY: `Shape::of` asks for `Sync`.
unsafe impl Sync for Code {}

impl Code {
    /// # Safety
    ///
    /// `value` must be of the type of `shape`. It is moved, so the caller must not drop it.
    pub unsafe fn take(shape: &'static Shape, value: *const u8) -> Self {
        let bytes = allocate(shape.layout);
        // SAFETY: both have the size of the type, and `bytes` is new.
        unsafe { value.copy_to_nonoverlapping(bytes.as_ptr(), shape.layout.size()) };
        Self { shape, bytes }
    }

    /// # Safety
    ///
    /// `fill` must write a value of the type of `shape`.
    pub unsafe fn filled(shape: &'static Shape, fill: impl FnOnce(*mut u8)) -> Self {
        let bytes = allocate(shape.layout);
        fill(bytes.as_ptr());
        Self { shape, bytes }
    }

    /// Clones the value and drops the clone, if it can hold a handle.
    pub fn clone_and_drop(&self) {
        if let Some(Contents { clone_and_drop, .. }) = self.shape.contents {
            // SAFETY: the bytes are of the shape's type.
            unsafe { clone_and_drop(self.bytes.as_ptr()) }
        }
    }
}

fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: the layout is not empty.
    let bytes = unsafe { alloc::alloc(not_empty(layout)) };
    NonNull::new(bytes).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

fn not_empty(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(1), layout.align()).unwrap_or(layout)
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(Contents { drop, .. }) = self.shape.contents {
            // SAFETY: the bytes are of the shape's type, and are not used again.
            unsafe { drop(self.bytes.as_ptr()) };
        }
        // SAFETY: `allocate` gave these bytes for this layout.
        unsafe { alloc::dealloc(self.bytes.as_ptr(), not_empty(self.shape.layout)) };
    }
}
