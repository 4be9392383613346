//! What all parts share: errors, URLs, and the casting of columns.

pub(crate) mod error;
pub(crate) mod json;
pub(crate) mod location;
pub(crate) mod mapping;
pub(crate) mod sealed;
