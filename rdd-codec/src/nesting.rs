//! Keeps deeply nested values from overflowing the stack.

use crate::error::MAX_DEPTH;
use crate::{Error, Result};

/// The levels that any thread's own stack is trusted with.
const SHALLOW_DEPTH: usize = 64;

/// Address space only: a page costs memory once it is touched.
const DEEP_STACK_BYTES: usize = MAX_DEPTH * 32 * 1024;

/// How many more levels a walk may descend.
#[derive(Clone, Copy)]
pub(crate) struct Depth(usize);

impl Depth {
    pub const SHALLOW: Self = Self(SHALLOW_DEPTH);

    #[inline]
    pub fn descend(&mut self) -> Result<()> {
        self.0 = self.0.checked_sub(1).ok_or(Error::TOO_DEEP)?;
        Ok(())
    }

    #[inline]
    pub fn ascend(&mut self) {
        self.0 += 1;
    }
}

/// Runs `walk` on this stack, and again on a large one if the value turns out to be deep.
///
/// Growing the stack level by level would not do: serde buffers an `untagged` value and then
/// recurses through the buffer without calling us.
pub(crate) fn with_enough_stack<R>(mut walk: impl FnMut(Depth) -> Result<R>) -> Result<R> {
    let mut result = walk(Depth::SHALLOW);
    if result.as_ref().is_err_and(Error::is_too_deep) {
        on_deep_stack(&mut || result = walk(Depth(MAX_DEPTH)));
    }
    result
}

fn on_deep_stack(walk: &mut dyn FnMut()) {
    stacker::grow(DEEP_STACK_BYTES, walk);
}
