//! Changes the rows and the files that a table has.
//!
//! `delete` and `upsert` first find an edit for each row that they concern, and `edits` sorts those
//! by the rows' places. Tasks then `rewrite` the files that have any. `compact` is a rewrite without
//! edits. `vacuum` alone deletes files.

mod compact;
mod delete;
mod edits;
mod key_filter;
mod rewrite;
mod upsert;
mod vacuum;

pub(crate) use compact::compact;
pub(crate) use delete::delete_where;
pub(crate) use upsert::upsert;
pub(crate) use vacuum::vacuum;
