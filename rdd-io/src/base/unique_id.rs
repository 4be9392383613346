//! Sixteen hex digits that no other writer will choose, for the names of files and folders.

use rdd_core::{Error, Result};

pub(crate) fn new() -> Result<String> {
    let id =
        getrandom::u64().map_err(|error| Error::other(format!("no random source: {error}")))?;
    Ok(format!("{id:016x}"))
}

pub(crate) fn is_valid(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
