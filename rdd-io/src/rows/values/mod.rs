//! Single values, as all formats read them: text as any type, and the dates, decimals and UUIDs of
//! well-known crates.

mod advice;
mod digits;
mod error;
mod fractions;
mod iso;
mod known;
mod moment;
mod plain;
mod row;
mod spelling;
mod text_cell;

pub(crate) use digits::{Digits, exact_float, float_word, whole};
pub(crate) use error::{Fault, Result, SOME_NULL, ValueError};
pub(crate) use fractions::Fractions;
pub(crate) use iso::Iso;
pub(crate) use known::{Known, KnownKind};
pub(crate) use moment::Moment;
pub(crate) use plain::Plain;
pub(crate) use row::{Content, Row, RowCell};
pub(crate) use spelling::Doubt;
pub(crate) use text_cell::{Style, TextCell};
