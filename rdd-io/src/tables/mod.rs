//! How data lies in a folder, and how a save changes it. `docs/formats.md` tells the protocol.
//!
//! A folder's [`log`] is read off the names of a few markers. [`contents`] gives a reader the files
//! that are data at one point of that log, and [`commit`] adds to it.

pub(crate) mod columns;
pub(crate) mod commit;
mod contents;
mod foreign;
pub(crate) mod hive;
pub(crate) mod lakes;
pub(crate) mod layout;
mod ledger;
mod log;
pub(crate) mod manifest;
pub(crate) mod names;
pub(crate) mod partitions;
mod reading;
mod survey;
mod walk;
mod write_id;

pub(crate) use contents::{Contents, contents, holds_data};
pub(crate) use ledger::StoredFile;
pub(crate) use reading::{Reading, Readings, identity};
pub(crate) use survey::Scope;
pub(crate) use walk::Route;
