//! Tells the errors about damaged contents from all others, which `skip_damaged` must not hide.

use std::error::Error as _;
use std::{fmt, io};

use rdd_core::Error;

#[derive(Debug)]
struct Damage(String);

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Damage {}

/// The error for bytes that the store gave as it should, but that break the rules of their format.
pub(crate) fn damaged(message: impl fmt::Display) -> Error {
    io::Error::new(io::ErrorKind::InvalidData, Damage(message.to_string())).into()
}

pub(crate) fn is_damage(error: &Error) -> bool {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    cause.and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<Damage>())
}
