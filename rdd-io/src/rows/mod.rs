//! Between the fields of a record and the cells of a file, once for all formats.

pub(crate) mod matching;
pub(crate) mod shape;
pub(crate) mod values;
