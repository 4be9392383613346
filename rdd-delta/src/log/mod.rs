//! The log of a table, as the driver reads it: its versions, their columns and their files.

mod features;
mod file;
mod layout;
mod version;

pub(crate) use file::{Action, DataFile};
pub(crate) use layout::{Partition, TableLayout, parse_value, spell_value};
pub(crate) use version::Version;
