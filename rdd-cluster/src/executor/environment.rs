//! Takes the ticket out of the executor's variables, so that no program which a closure starts
//! inherits the secret, or becomes an executor itself.
#![allow(unsafe_code)]

use std::env;
use std::ffi::OsString;

use crate::variables::TICKET;

/// Returns what it has removed. Call it before the executor has started a thread.
pub fn withdraw_ticket() -> Vec<(&'static str, OsString)> {
    let withdraw = |name| {
        let value = env::var_os(name)?;
        // SAFETY: Rust's own uses of the variables take a lock, as this call does. That leaves
        // `getenv` in C code, and the engine calls none before it joins. Nor does a program that
        // builds its context first, as one for a cluster must. Pointers that C code already holds
        // stay valid, since the variables that a process was started with are never freed.
        unsafe { env::remove_var(name) };
        Some((name, value))
    };
    TICKET.into_iter().filter_map(withdraw).collect()
}
