//! The stores, and the traits for writing another.

use rdd_core::Result;
pub use rdd_core::storage::*;

/// The stores that a context has unless it is given others.
pub(crate) fn default_stores() -> Result<Stores> {
    Ok(Stores::default())
}
