//! How data lies in a folder, which sources and sinks agree on.
//!
//! [`walk`] lists a folder as far as a [`Route`] leads, and [`contents`] gives those of its files
//! that the markers of writes allow. `docs/formats.md` describes the markers.

mod contents;
pub(crate) mod hive;
pub(crate) mod lakes;
mod ledger;
pub(crate) mod manifest;
pub(crate) mod names;
mod walk;

pub(crate) use contents::{Contents, StoredFile, contents, glance, holds_data, outer_folders};
pub(crate) use walk::{Route, underscored, walk};
