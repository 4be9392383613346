//! Sends closures, and what they capture, to other processes of the same executable.
//!
//! Code travels as an offset into the executable ([`Closure`]). State travels only inside
//! handles ([`Handle`]): a small value goes along with the closure, and an executor fetches a large
//! one from the driver, once. On threads none of this happens, and a closure may capture anything.
//!
//! This folder uses nothing of the crate but its errors, ids and call sites. [`code`] has the
//! safety argument.

mod broadcast;
pub mod capture;
mod closure;
mod code;
mod digest;
mod executable;
mod handle;
mod home;
mod piece;
mod refusal;
#[cfg(test)]
mod tests;
mod values;

pub use broadcast::Broadcast;
pub(crate) use broadcast::Deferred;
pub(crate) use closure::{Closure, Packed, State};
pub(crate) use digest::{ClosureDigester, Digests};
pub use executable::executable_id;
pub(crate) use handle::{Handle, Value, downcast};
pub(crate) use home::{Role, ValueOps};
pub(crate) use refusal::Refusal;
pub(crate) use values::{DriverValues, ExecutorValues};
