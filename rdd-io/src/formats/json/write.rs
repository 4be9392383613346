//! Writes records as JSON Lines.

use std::path::Path;

use rdd_core::{CallSite, Error, Rdd, Result};
use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};

use crate::{SaveOptions, output};

pub(crate) fn save<T: Serialize + Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
) -> Result<()> {
    output::save_lines(site, rdd, path, options, ".json", |options| {
        let keys = options.partition_by.clone();
        move |record: &T, buffer: &mut Vec<u8>| {
            let start = buffer.len();
            (serde_json::to_writer(&mut *buffer, record))
                .and_then(
                    |()| if keys.is_empty() { Ok(()) } else { leave_out(&keys, buffer, start) },
                )
                .map_err(|error| {
                    Error::invalid_data(format!("cannot write a record as JSON: {error}"))
                })?;
            buffer.push(b'\n');
            Ok(0)
        }
    })
}

/// Takes entries out of the object, without spaces, that lies in `buffer` from `start` on.
fn leave_out(keys: &[String], buffer: &mut Vec<u8>, start: usize) -> serde_json::Result<()> {
    let mut entry = start + 1;
    while entry + 1 < buffer.len() {
        let (name, colon) = value_at::<String>(buffer, entry)?;
        let (IgnoredAny, end) = value_at(buffer, colon + 1)?;
        if !keys.contains(&name) {
            entry = end + 1;
        } else if buffer[end] == b',' {
            buffer.drain(entry..=end);
        } else {
            buffer.drain((entry - 1).max(start + 1)..end);
        }
    }
    Ok(())
}

/// The value that starts at `start`, and where it ends.
fn value_at<T: DeserializeOwned>(json: &[u8], start: usize) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(&json[start..]).into_iter();
    let value = values.next().ok_or_else(|| serde_json::Error::custom("it is no object"))??;
    Ok((value, start + values.byte_offset()))
}
