//! The Parquet and Arrow libraries panic on some input that they do not expect.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rdd_core::{Error, Result};

/// Runs a step of either library, and gives its error or its panic as invalid data.
pub(super) fn guarded<T, E: Display>(step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(Error::invalid_data),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Err(Error::invalid_data(text.unwrap_or("unexpected data")))
        }
    }
}
