//! Turns panics into errors that name the line that panicked.
//!
//! Only a panic hook is told that line. Ours notes it for its own thread and then calls the hook
//! that was there before, so a program's own hook keeps working, whenever it was set.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Error, ErrorKind, Result};

static IS_HOOKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The message and the place of this thread's last panic.
    static LAST: Cell<Option<(String, String)>> = const { Cell::new(None) };
}

/// Turns a panic in `f` into an error.
pub(crate) fn catch<R>(f: impl FnOnce() -> Result<R>) -> Result<R> {
    hook();
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(|panic| Err(panic_error(panic)))
}

/// Lives in our hook, and so is dropped if the program replaces that.
struct Watcher;

impl Watcher {
    fn note(&self, panic: &PanicHookInfo) {
        let last = panic.location().map(|place| (text(panic.payload()).into(), place.to_string()));
        let _ = LAST.try_with(|cell| cell.set(last));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        IS_HOOKED.store(false, Ordering::Relaxed);
    }
}

fn hook() {
    if IS_HOOKED.load(Ordering::Relaxed)
        || std::thread::panicking()
        || IS_HOOKED.swap(true, Ordering::Relaxed)
    {
        return;
    }
    let (watcher, earlier) = (Watcher, panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        watcher.note(panic);
        earlier(panic);
    }));
}

fn text(payload: &dyn Any) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)")
}

fn panic_error(payload: Box<dyn Any + Send>) -> Error {
    let payload = match payload.downcast::<Error>() {
        Ok(error) => return *error,
        Err(payload) => payload,
    };
    let text = text(&*payload);
    let error = Error::new(ErrorKind::Panicked, format!("panicked: {text}"));
    // The note is of another panic if this one was passed on from another thread.
    match LAST.try_with(Cell::take).ok().flatten() {
        Some((noted, place)) if noted == text => error.within(format!("the code at {place}")),
        _ => error,
    }
}
