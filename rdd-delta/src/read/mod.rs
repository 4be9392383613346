//! Reads the rows of a table in tasks: the driver's `selection` of files is dealt out as `splits`,
//! a `reader` gives their live rows the table's columns, and `sources` makes RDDs of those.

mod reader;
mod selection;
mod sources;
mod splits;

pub(crate) use reader::{Reader, Rows};
pub(crate) use selection::Selection;
pub(crate) use sources::{Seen, View};
pub(crate) use splits::{RowPlace, Split, deal};
