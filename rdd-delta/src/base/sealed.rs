//! Keeps other crates from implementing the extension traits, so that those may gain methods.

/// Only a `T` is one.
pub trait Sealed<T> {}

impl<T> Sealed<T> for T {}
