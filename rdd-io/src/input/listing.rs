//! Finds the files that a path stands for.

use std::path::Path;

use percent_encoding::percent_decode_str;
use rdd_core::storage::{CheckpointStorage, ObjectInfo, Stores};
use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use crate::output::markers::{self, Contents};
use crate::url;

/// How Hive, Spark and pyarrow spell a null in the name of a folder. DuckDB's `NULL` is left as
/// text, since the others write that word for itself.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The key and the value of a `key=value` folder.
pub(crate) type FolderColumn = (String, Option<String>);

/// A file to read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InputFile {
    pub object: ObjectInfo,
    /// The `key=value` folders between the path that was asked for and the file.
    pub columns: Vec<FolderColumn>,
}

/// The data files of a file, a folder or a glob, in name order.
pub(crate) fn list(stores: &Stores, path: &Path) -> Result<Vec<InputFile>> {
    let url = url::resolve(path)?;
    let store = stores.get(&url)?;
    let missing = |what| Error::new(ErrorKind::NotFound, format!("{url} {what}"));

    if let Some(object) = store.head(&url)? {
        if url::file_name(&url) == markers::SUCCESS {
            return Err(missing("marks a finished job and holds no data").advice("read its folder"));
        }
        return Ok(vec![InputFile { object, columns: Vec::new() }]);
    }
    if let Some(contents) = contents_of(&*store, &url, &|_| true)? {
        if contents.files.is_empty()
            && contents.has_unfinished_write
            && !contents.has_finished_write
        {
            return Err(missing(
                "holds no data: the job that writes it failed or is still running",
            ));
        }
        return Ok(input_files(&url, contents, |_| true));
    }
    let Some(glob) = Glob::parse(&*store, &url)? else {
        return Err(missing("does not exist"));
    };
    contents_of(&*store, glob.base(), &|folder| glob.may_match_below(folder))?
        .map(|contents| input_files(glob.base(), contents, |file| glob.matches(file)))
        .filter(|files| !files.is_empty())
        .ok_or_else(|| missing("matches no files"))
}

fn contents_of(
    store: &dyn CheckpointStorage,
    folder: &str,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Option<Contents>> {
    markers::contents(store, folder, &|url| {
        let relative = url::relative(folder, url);
        !url::is_hidden(relative) && wanted(relative)
    })
}

fn input_files(base: &str, contents: Contents, wanted: impl Fn(&str) -> bool) -> Vec<InputFile> {
    let mut files = contents.files;
    files.retain(|(url, _)| wanted(url::relative(base, url)));
    files.sort_by(|(a, _), (b, _)| a.split('/').cmp(b.split('/')));
    (files.into_iter())
        .map(|(url, object)| InputFile { object, columns: columns(url::relative(base, &url)) })
        .collect()
}

fn columns(relative: &str) -> Vec<FolderColumn> {
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (url::split(relative).0.split('/'))
        .filter_map(|folder| folder.split_once('=').filter(|(key, _)| !key.is_empty()))
        .map(|(key, value)| (unescape(key), (value != NULL_FOLDER).then(|| unescape(value))))
        .collect()
}
