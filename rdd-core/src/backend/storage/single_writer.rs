//! For stores that cannot create an object only if it is absent.

use super::{CheckpointStorage, Durability};
use crate::{Error, Result};

/// [`CheckpointStorage::put_if_absent`] in two steps, for a store that has a single writer.
pub fn put_as_single_writer<S: CheckpointStorage + ?Sized>(
    store: &S,
    url: &str,
    bytes: &[u8],
) -> Result<bool> {
    match store.get(url)? {
        Some(found) => Ok(found == bytes),
        None => store.put(url, bytes, Durability::Machine).map(|()| true),
    }
}

/// The error of a store that lacks [`CheckpointStorage::put_if_absent`]. `declare` says how its
/// user declares a single writer.
pub fn not_conditional(url: &str, declare: &str) -> Error {
    Error::invalid_input(format!(
        "the store of {url} cannot create an object only if it is absent (`put_if_absent`), which \
         keeps jobs that save to one folder from losing each other's rows"
    ))
    .advice(format_args!("if only one job at a time saves to each folder, {declare}"))
}
