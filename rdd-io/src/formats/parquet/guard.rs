//! The errors for files that cannot be read. The Parquet and Arrow libraries panic on some input
//! that they do not expect.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rdd_core::{Error, Result};

pub(super) fn damaged(url: &str, fault: impl Display) -> Error {
    crate::base::damage::damaged(format_args!("{url} is damaged or is not a Parquet file: {fault}"))
}

/// For a file that is sound, and so must not be called damaged.
pub(super) fn unsupported(url: &str, why: &str) -> Error {
    Error::invalid_input(format!("{url} cannot be read: {why}"))
        .advice("write it again without that")
}

/// Runs a step of either library, and gives its error or its panic as invalid data.
pub fn guarded<T, E: Display>(step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(Error::invalid_data),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Err(Error::invalid_data(text.unwrap_or("unexpected data")))
        }
    }
}
