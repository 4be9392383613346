//! What every other folder builds on: options, paths, compression and kinds of errors.

pub(crate) mod bad_record;
pub(crate) mod compression;
pub(crate) mod damage;
pub(crate) mod key_value;
pub(crate) mod limit;
pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod process;
pub(crate) mod sealed;
pub(crate) mod unique_id;
pub(crate) mod url;
