//! Lets SIGTERM and Ctrl-C end a program that is process 1, as it is in a container.
//!
//! Linux drops a signal for that process unless it has a handler. So a job that was deleted would
//! run on, and might still commit its output.
#![allow(unsafe_code)]

use std::{mem, process, ptr};

use libc::{SIG_DFL, SIGINT, SIGTERM, c_int, sighandler_t};

/// Shells and container runtimes add this to the number of the signal that ended a process.
const SIGNALLED: c_int = 128;

/// A signal that the program handles or ignores, now or later, is left to it.
pub fn obey_signals() {
    for signal in [SIGINT, SIGTERM] {
        if process::id() == 1 && handler_of(signal) == SIG_DFL {
            // SAFETY: the handler calls only `sigaction` and `_exit`, which a handler may.
            unsafe { libc::signal(signal, own_handler()) };
        }
    }
}

fn own_handler() -> sighandler_t {
    // One address, whichever copies of the function the compiler makes.
    static HANDLER: extern "C" fn(c_int) = exit;
    *std::hint::black_box(&HANDLER) as sighandler_t
}

extern "C" fn exit(signal: c_int) {
    // Handlers such as tokio's also call the one that they have replaced.
    if handler_of(signal) == own_handler() {
        // SAFETY: it has no precondition.
        unsafe { libc::_exit(SIGNALLED + signal) }
    }
}

fn handler_of(signal: c_int) -> sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}
