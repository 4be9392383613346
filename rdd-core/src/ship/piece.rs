//! The parts of a closure that can travel, and the trick that finds them: cloning a closure clones
//! what it captures, and a piece notes its own address when it is cloned.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::handle::{Decode, Handle};

/// A handle, and perhaps a view of its value in the words after it.
pub(super) struct Piece {
    pub handle: Handle,
    pub view: Option<(View, Decode)>,
}

/// How a closure reads a value without going through its handle.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) enum View {
    Pointer,
    /// The value itself, which is `Copy`, in this many bytes and then padding up to a whole word.
    Copy(usize),
}

const WORD: usize = size_of::<Handle>();

impl Piece {
    pub fn size(&self) -> usize {
        match self.view {
            None => WORD,
            Some((View::Pointer, _)) => 2 * WORD,
            Some((View::Copy(size), _)) => WORD + size.next_multiple_of(WORD),
        }
    }

    /// # Safety
    ///
    /// `to` must have room for [`size`](Self::size) bytes. If there is a view, the handle must hold
    /// a value that its decoder made.
    pub unsafe fn write(self, to: *mut u8) {
        if let Some((view, _)) = self.view {
            let value = self.handle.value().expect("a view's value has been loaded");
            let (value, to) = (std::ptr::from_ref(value).cast::<u8>(), to.wrapping_add(WORD));
            // SAFETY: there is room, and the value has the size that was measured for its type.
            unsafe {
                match view {
                    View::Pointer => to.cast::<*const u8>().write_unaligned(value),
                    View::Copy(size) => value.copy_to_nonoverlapping(to, size),
                }
            }
        }
        // SAFETY: there is room.
        unsafe { to.cast::<Handle>().write_unaligned(self.handle) }
    }
}

thread_local! {
    /// The pieces that were cloned on this thread, by address, while [`find`] looks at a closure.
    static CLONED: RefCell<Option<HashMap<usize, Piece>>> = const { RefCell::new(None) };
}

/// Says that the piece which starts with `handle` is being cloned. The last word on it stands.
pub(super) fn note(handle: &Handle, view: Option<(View, Decode)>) {
    // Nothing is being inspected on a thread that is shutting down.
    let _replaced = CLONED.try_with(|cloned| {
        let address = std::ptr::from_ref(handle).addr();
        let mut cloned = cloned.borrow_mut();
        cloned.as_mut()?.insert(address, Piece { handle: Handle(handle.0.clone()), view })
    });
}

/// The pieces that `clone` shows to lie at `addresses`, and how many bytes they leave over.
pub(super) fn find(addresses: Range<usize>, clone: &dyn Fn()) -> (Vec<Piece>, usize) {
    /// Puts an outer inspection back, also when a user's `Clone` panics.
    struct Restore(Option<HashMap<usize, Piece>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            drop(CLONED.replace(self.0.take()));
        }
    }

    let _restore = Restore(CLONED.replace(Some(HashMap::new())));
    clone();
    let mut found = Vec::from_iter(CLONED.take().into_iter().flatten());
    found.retain(|(address, _)| addresses.contains(address));
    found.sort_unstable_by_key(|(address, _)| *address);

    // Two pieces overlap only if a user's `Clone` moved them about, and then neither is trusted.
    let ends = found.iter().map(|(address, piece)| address + piece.size());
    let limits = found.iter().skip(1).map(|(address, _)| *address).chain([addresses.end]);
    if ends.zip(limits).any(|(end, limit)| end > limit) {
        found.clear();
    }
    let covered: usize = found.iter().map(|(_, piece)| piece.size()).sum();
    (found.into_iter().map(|(_, piece)| piece).collect(), addresses.len() - covered)
}
