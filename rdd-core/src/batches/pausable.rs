//! Runs a closure that pushes records on a stack of its own, so that it can be paused while the
//! operators after it take what it has pushed so far.
//!
//! # Safety argument
//!
//! [`pause`] needs the running coroutine's yielder, and finds it in a thread-local. That is set
//! only while the coroutine runs on this thread: it sets it as it starts and after each pause, and
//! [`Pausable::resume`] puts the outer value back however the coroutine stops. A yielder lives as
//! long as its coroutine. `Pausable` is not `Send`, so a coroutine never changes threads, and
//! dropping one unwinds its stack, so nothing that it has lent out is freed early.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::thread::LocalKey;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Batch;
use crate::Result;

/// As much as a task's thread has.
const STACK_BYTES: usize = 8 << 20;

/// The running coroutine's yielder, and the address of the one emitter that may pause it.
type Running = Option<(*const Yielder<Resume, Pause>, usize)>;

thread_local! {
    static RUNNING: Cell<Running> = const { Cell::new(None) };
}

/// Why the closure has paused.
pub(super) enum Pause {
    Output(Batch),
    NeedsInput,
}

/// What it goes on with: how many records are wanted, and input if it has asked and there is more.
pub(super) type Resume = (usize, Option<Batch>);

/// Pauses the running coroutine, if it belongs to the emitter at `owner`.
pub(super) fn pause(owner: usize, why: &mut dyn FnMut() -> Pause) -> Option<Resume> {
    let (yielder, _) = RUNNING.get().filter(|&(_, running)| running == owner)?;
    // SAFETY: see the module.
    let resume = unsafe { &*yielder }.suspend(why());
    RUNNING.set(Some((yielder, owner)));
    Some(resume)
}

/// Makes the emitter at this address the one that may pause.
pub(super) type Own<'a> = &'a dyn Fn(usize);

pub(super) struct Pausable {
    /// `None` only during the drop.
    coroutine: Option<Coroutine<Resume, Pause, ()>>,
    /// That of the copy of this crate that the closure was compiled with.
    running: &'static LocalKey<Cell<Running>>,
}

impl Pausable {
    pub fn new(body: Box<dyn FnOnce(Own)>) -> Result<Self> {
        let start = move |yielder: &Yielder<Resume, Pause>, _| {
            body(&|owner| RUNNING.set(Some((yielder, owner))));
        };
        let coroutine = Coroutine::with_stack(DefaultStack::new(STACK_BYTES)?, start);
        Ok(Self { coroutine: Some(coroutine), running: &RUNNING })
    }

    /// Runs the closure up to its next pause; `None` at its end.
    pub fn resume(&mut self, with: Resume) -> Option<Pause> {
        let _outer = Restore(self.running, self.running.take());
        match self.coroutine.as_mut().filter(|it| !it.done())?.resume(with) {
            CoroutineResult::Yield(why) => Some(why),
            CoroutineResult::Return(()) => None,
        }
    }
}

struct Restore(&'static LocalKey<Cell<Running>>, Running);

impl Drop for Restore {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Drop for Pausable {
    fn drop(&mut self) {
        // A build that cannot unwind has to let the closure finish.
        while cfg!(panic = "abort") && self.resume((0, None)).is_some() {}
        let _outer = Restore(self.running, self.running.take());
        self.coroutine = None;
    }
}
