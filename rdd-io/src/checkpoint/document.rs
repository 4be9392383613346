//! The form of a checkpoint's small files: a line with a version and a checksum, and a line of JSON.

use rdd_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// The first line. Later versions keep `format` and `version` as they are.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    /// Of all that follows the line.
    crc32: Option<u32>,
}

pub(super) fn encode(format: &str, value: &impl Serialize) -> Result<Vec<u8>> {
    with_header(format, line(value)?)
}

pub(super) fn with_header(format: &str, body: Vec<u8>) -> Result<Vec<u8>> {
    let crc32 = Some(crc32fast::hash(&body));
    Ok([line(&Header { format: format.into(), version: VERSION, crc32 })?, body].concat())
}

pub(super) fn decode<T: DeserializeOwned>(format: &str, bytes: &[u8]) -> Result<T> {
    let end = memchr::memchr(b'\n', bytes).ok_or_else(|| damaged("it is cut short"))?;
    let (header, body) = bytes.split_at(end + 1);
    let header: Header = serde_json::from_slice(header).map_err(damaged)?;
    if header.format != format || header.version == 0 {
        return Err(damaged("it is of an unknown format"));
    }
    if header.version > VERSION {
        let newer = format!(
            "it has format version {}, but this program reads only up to version {VERSION}",
            header.version
        );
        return Err(Error::invalid_data(newer).advice("upgrade rdd"));
    }
    if header.crc32 != Some(crc32fast::hash(body)) {
        return Err(damaged("its checksum does not match"));
    }
    serde_json::from_slice(body).map_err(damaged)
}

pub(super) fn line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).map_err(Error::other)?;
    line.push(b'\n');
    Ok(line)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid_data(format!("the manifest is damaged: {cause}"))
}
