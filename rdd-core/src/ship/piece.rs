//! The parts of a closure that can travel, and the trick that finds them: cloning a closure clones
//! what it captures, and a piece notes its own address when it is cloned.
#![allow(unsafe_code)]

use super::code::{Code, Shape};
use super::handle::{CLONED, Cloned, Handle, View};
use crate::{Error, Result};

/// A handle, and perhaps a view of its value in the words after it.
pub(super) struct ClosurePiece {
    pub handle: Handle,
    view: Option<&'static View>,
}

const WORD: usize = size_of::<Handle>();

impl ClosurePiece {
    /// On an executor. The value of a view is loaded now.
    pub fn arrived(handle: Handle, view: Option<&'static View>) -> Result<Self> {
        if let Some(view) = view
            && handle.load(&view.decode)?.type_id() != view.value_type
        {
            return Err(Error::other("a captured value has another type than its closure expects"));
        }
        Ok(Self { handle, view })
    }

    pub fn view(&self) -> Option<&'static View> {
        self.view
    }

    /// A copy is padded to a whole word.
    fn size(&self) -> usize {
        WORD + self.view.map_or(0, |view| view.copied.unwrap_or(WORD).next_multiple_of(WORD))
    }

    /// # Safety
    ///
    /// `to` must have room for [`size`](Self::size) bytes. If there is a view, the handle must hold
    /// a value of its type.
    unsafe fn write(self, to: *mut u8) {
        if let Some(view) = self.view {
            let value = self.handle.value().expect("a view's value has been loaded");
            let (value, to) = (std::ptr::from_ref(value).cast::<u8>(), to.wrapping_add(WORD));
            // SAFETY: there is room, and the value has the size that was measured for its type.
            unsafe {
                match view.copied {
                    None => to.cast::<*const u8>().write_unaligned(value),
                    Some(size) => value.copy_to_nonoverlapping(to, size),
                }
            }
        }
        // SAFETY: there is room.
        unsafe { to.cast::<Handle>().write_unaligned(self.handle) }
    }
}

/// Puts a closure together.
///
/// # Safety
///
/// `pieces` must stand for all that [`find`] found in a value of this shape, with no byte left over.
pub(super) unsafe fn rebuild(shape: &'static Shape, pieces: Vec<ClosurePiece>) -> Code {
    assert_eq!(pieces.iter().map(ClosurePiece::size).sum::<usize>(), shape.layout.size());
    let fill = |mut next: *mut u8| {
        for piece in pieces {
            let size = piece.size();
            // SAFETY: the sizes add up to that of the value, and `arrived` has checked the type.
            unsafe { piece.write(next) };
            next = next.wrapping_add(size);
        }
    };
    // SAFETY: the pieces cover the value.
    unsafe { Code::filled(shape, fill) }
}

/// The pieces of a closure in order, and the number of its bytes that lie in none of them.
pub(super) fn find(code: &Code) -> (Vec<ClosurePiece>, usize) {
    /// Puts an outer inspection back, also when a user's `Clone` panics.
    struct Restore(Option<Cloned>);
    impl Drop for Restore {
        fn drop(&mut self) {
            drop(CLONED.replace(self.0.take()));
        }
    }

    let _restore = Restore(CLONED.replace(Some(Cloned::new())));
    let start = code.bytes.addr().get();
    let addresses = start..start + code.shape.layout.size();
    code.clone_and_drop();
    let cloned = CLONED.take().into_iter().flatten();
    let mut found =
        Vec::from_iter(cloned.map(|(at, (handle, view))| (at, ClosurePiece { handle, view })));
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
