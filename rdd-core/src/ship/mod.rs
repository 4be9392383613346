//! Sends closures, and what they capture, to other processes of the same executable.
//!
//! Code travels as an offset into the executable ([`Closure`]). State travels only inside
//! handles ([`Handle`]): an executor is told a handle's id, and fetches its value from the driver
//! when it first needs it. On threads none of this happens, and a closure may capture anything.

mod broadcast;
mod closure;
mod handle;
mod values;

pub use broadcast::{Broadcast, Shared};
pub(crate) use broadcast::{Deferred, Slices};
pub use closure::executable_id;
pub(crate) use closure::{Closure, Packed};
pub(crate) use handle::{Handle, ValueOps, downcast};
pub(crate) use values::{DriverValues, ExecutorValues};
