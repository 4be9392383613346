//! `key=value` folders, spelled as Hive spells them.

use std::fmt::Write as _;

use percent_encoding::percent_decode_str;
use rdd_core::{Error, Result};

use crate::base::bad_record::excerpt;
use crate::rows::matching::FolderColumn;

/// How Hive, Spark and pyarrow spell a null in the name of a folder. DuckDB's `NULL` is left as
/// text, since the others write that word for itself.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &str = "\"#%'*/:=?[\\]^{";
/// What file systems allow. It holds on S3 too, so that any table can be copied to a disk.
const MAX_NAME_BYTES: usize = 255;

pub(crate) fn is_column(name: &str) -> bool {
    name.find('=').is_some_and(|at| at > 0)
}

pub(crate) fn column(name: &str) -> Option<FolderColumn> {
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = name.split_once('=').filter(|_| is_column(name))?;
    Some((unescape(key), (value != NULL).then(|| unescape(value))))
}

/// The columns that the folders of a path give, from the outside in.
pub(crate) fn columns(folders: &str) -> Vec<FolderColumn> {
    folders.split('/').filter_map(column).collect()
}

/// The name of the folder for a value.
pub(crate) fn name(key: &str, value: Option<&str>) -> Result<String> {
    let name = format!("{}={}", escape(key), value.map_or(NULL.to_owned(), escape));
    let problem = match value {
        Some("" | NULL) => "readers would take it for a null".to_owned(),
        _ if name.len() > MAX_NAME_BYTES => format!("a name has at most {MAX_NAME_BYTES} bytes"),
        _ => return Ok(name),
    };
    let value = excerpt(value.unwrap_or(NULL));
    let message = format!("the value {value} of `{key}` cannot name a folder: {problem}");
    Err(Error::invalid_data(message).advice("map it to `None` or to another value first"))
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_control() || ESCAPED.contains(character) {
            let _ = write!(escaped, "%{:02X}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
