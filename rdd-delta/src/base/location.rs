//! Translates between the URLs of stores, which are plain text, and the kernel's escaped ones.

use std::fmt;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

/// Stands for `file://`, with which the kernel would go to the disk itself and pass our stores by.
pub(super) const LOCAL: &str = "rdd-local://";

/// What the name of a folder may not have. Hive has escaped `%` and `=` in its value already.
const UNUSUAL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'=').remove(b'%');
/// File systems take 255.
const MOST_NAME_BYTES: usize = 240;

/// The folder of a table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Location {
    /// As stores take it.
    pub folder: String,
    /// As the kernel takes it.
    pub root: Url,
}

impl Location {
    pub fn new(folder: String) -> Result<Self> {
        let (origin, path) = match folder.split_once("://") {
            Some((scheme, rest)) if !Path::new(&folder).is_absolute() => {
                let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
                (format!("{scheme}://{host}/"), path)
            }
            _ => (format!("{LOCAL}/"), folder.trim_start_matches('/')),
        };
        let unusable = || Error::invalid_input(format!("{folder} cannot be a Delta table's URL"));
        let mut root = Url::parse(&origin).map_err(|_| unusable())?;
        let mut names = root.path_segments_mut().map_err(|()| unusable())?;
        for name in path.split('/') {
            match name {
                ".." => names.pop(),
                name => names.pop_if_empty().push(name),
            };
        }
        names.pop_if_empty().push("");
        drop(names);
        Ok(Self { folder: unescaped(&root).trim_end_matches('/').to_owned(), root })
    }

    /// The URL in its store of a file that the log names.
    pub fn resolve(&self, path: &str) -> Result<String> {
        let unusable = |error| Error::invalid_data(format!("the log names a file {path}: {error}"));
        Ok(unescaped(&self.root.join(path).map_err(unusable)?))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.folder)
    }
}

/// A partition's folders as the log spells them, with names that every store and reader takes:
/// Polars finds none on S3 that has a space or is not ASCII. Only the log tells a file's partition,
/// so a name may be cut short.
pub(crate) fn plain_folders(folders: &str) -> String {
    let plain = |name: &str| {
        let name = percent_decode_str(name).decode_utf8_lossy();
        let mut name = utf8_percent_encode(&name, UNUSUAL).to_string();
        if name.len() > MOST_NAME_BYTES {
            let split_escape = name[MOST_NAME_BYTES - 2..MOST_NAME_BYTES].find('%');
            name.truncate(split_escape.map_or(MOST_NAME_BYTES, |at| MOST_NAME_BYTES - 2 + at));
        }
        name.replace('%', "%25") + "/"
    };
    folders.split('/').filter(|name| !name.is_empty()).map(plain).collect()
}

/// The URL that a store takes.
pub(crate) fn unescaped(url: &Url) -> String {
    let path = percent_decode_str(&url[Position::BeforePath..]).decode_utf8_lossy();
    match &url[..Position::BeforePath] {
        // On Windows, `/C:/data` is `C:/data`.
        LOCAL | "file://" if cfg!(windows) => path.trim_start_matches('/').to_owned(),
        LOCAL | "file://" => path.into_owned(),
        origin => format!("{origin}{path}"),
    }
}
