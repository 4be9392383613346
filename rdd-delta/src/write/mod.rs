//! Adds rows to a table. An `encoder` gives records the table's columns, tasks write `files` with
//! their `statistics`, and the driver makes one `commit` of them, in one `transaction` or more.

mod commit;
mod encoder;
mod files;
mod save;
mod statistics;
mod transaction;

pub(crate) use commit::{Change, GRACE, Write};
pub(crate) use encoder::{Encoder, Fit};
pub(crate) use files::{NewFile, Target, write_files};
pub(crate) use save::save;
pub(crate) use transaction::Operation;
