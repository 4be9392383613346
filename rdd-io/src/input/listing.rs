//! Finds the files that a path stands for.

use std::collections::{BTreeSet, HashSet};

use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Driver, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use super::partition_filters::PartitionFilters;
use super::selection::Selection;
use super::{FileInfo, Files};
use crate::base::url;
use crate::rows::matching::{FolderColumn, Matching};
use crate::tables::{
    self, Contents, Reading, Readings, Route, StoredFile, hive, identity, lakes, names,
};

/// A file to read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InputFile {
    pub object: ObjectInfo,
    /// As [`StoredFile::staged`].
    pub staged: Option<String>,
    /// The `key=value` folders between the path that was asked for and the file.
    pub columns: Vec<FolderColumn>,
    /// Those of that path itself, from the inside out. They only fill a struct's spare fields.
    pub path_columns: Vec<FolderColumn>,
    /// Whether the path named this very file.
    pub is_named: bool,
    pub skip_damaged: bool,
}

impl InputFile {
    pub(crate) fn stored(&self) -> StoredFile {
        StoredFile { object: self.object.clone(), staged: self.staged.clone() }
    }

    /// The `key=value` folders that a record has a place for, under its names for them.
    pub(crate) fn columns_for(&self, matching: Matching) -> Vec<FolderColumn> {
        let mut columns = matching.folder_columns(&self.columns);
        if let Matching::Fields(_) = matching {
            for column in matching.folder_columns(&self.path_columns) {
                if columns.iter().all(|(field, _)| *field != column.0) {
                    columns.push(column);
                }
            }
        }
        columns
    }
}

/// The files to read.
pub(crate) struct Listed {
    pub files: Vec<InputFile>,
    /// What was seen on the way, also of the files that were left out.
    pub(super) readings: Readings,
}

/// The data files of each path in turn, in name order.
pub(crate) fn list(driver: &Driver, files: &Files) -> Result<Listed> {
    let filters = PartitionFilters::new(files);
    let (found, hidden, readings) = (Vec::new(), BTreeSet::new(), Vec::new());
    let mut search = Search { files, filters: &filters, found, hidden, readings };
    for path in &files.paths {
        let url = url::resolve(path)?;
        search
            .add_path(&*driver.stores().get(&url)?, &url)
            .map_err(|error| search.explain(error))?;
    }
    let Search { mut found, mut hidden, readings, .. } = search;
    found.iter().for_each(|file| _ = hidden.remove(&file.object.url));
    if let Some(hidden) = describe_hidden(&hidden) {
        driver.warn(hidden);
    }
    filters.check_keys(found.iter().map(|file| url::split(&file.object.url).0))?;

    let mut seen = HashSet::new();
    found.retain(|file| {
        let ObjectInfo { ref url, size, modified, .. } = file.object;
        (files.paths.len() == 1 || seen.insert(identity(url)))
            && filters.accept_missing(url::split(url).0)
            && files.filters.iter().all(|keep| keep(&FileInfo { url: url.clone(), size, modified }))
    });
    Ok(Listed { files: found, readings: readings.into() })
}

struct Search<'a> {
    files: &'a Files<'a>,
    filters: &'a PartitionFilters<'a>,
    found: Vec<InputFile>,
    /// The files and folders that were left out for their names, and that a user may miss.
    hidden: BTreeSet<String>,
    readings: Vec<Reading>,
}

impl Search<'_> {
    fn add_path(&mut self, store: &dyn CheckpointStorage, url: &str) -> Result<()> {
        let missing = |what| Error::new(ErrorKind::NotFound, format!("{url} {what}"));
        if let Some(object) = store.head(url)? {
            if url::file_name(url) == names::SUCCESS {
                let error = missing("marks a finished job and holds no data");
                return Err(error.advice("read its folder"));
            }
            self.readings.push(Reading::of_file(&object));
            self.add_files(url::split(url).0, vec![object.into()], true);
            return Ok(());
        }
        let glob = Glob::parse(store, url)?;
        let base = glob.as_ref().map_or(url, Glob::base);
        let (filters, include_hidden) = (self.filters, self.files.include_hidden);
        let selection = Selection { base, glob: glob.as_ref(), filters, include_hidden };
        let contents = tables::contents(store, base, &selection)?;
        let files = self.select(&selection, &contents);
        lakes::refuse(store, &contents, files.iter().map(|file| &*file.object.url))?;

        if files.is_empty() {
            if glob.is_some() && !filters.have_refused() && !contents.has_placeholder {
                return Err(missing("matches no files"));
            } else if !contents.exists {
                return Err(missing("does not exist"));
            } else if contents.has_unfinished_write && !tables::holds_data(store, base)? {
                return Err(missing(
                    "holds no data: the job that writes it failed or is still running",
                ));
            }
        }
        self.readings.push(Reading::of_folder(base, selection.name_prefix(), &contents));
        self.add_files(base, files, false);
        Ok(())
    }

    /// Gives the files to read, and notes those that are hidden.
    fn select(&mut self, selection: &Selection, contents: &Contents) -> Vec<StoredFile> {
        let relative = |url| url::relative(selection.base, url);
        let covered =
            contents.files.iter().filter(|file| selection.covers(relative(&file.object.url)));
        let (hidden, mut files): (Vec<_>, Vec<_>) =
            covered.partition(|file| selection.hides(relative(&file.object.url)));
        let folders = (contents.passed_over.iter()).filter(|url| {
            url::is_below(selection.base, url) && selection.hides_folder(relative(url))
        });
        let hidden = hidden.into_iter().map(|file| &file.object.url).chain(folders);
        self.hidden
            .extend(hidden.filter(|url| !names::is_known_marker(url::file_name(url))).cloned());
        files.sort_by(|a, b| a.object.url.split('/').cmp(b.object.url.split('/')));
        files.into_iter().cloned().collect()
    }

    fn add_files(&mut self, base: &str, files: Vec<StoredFile>, is_named: bool) {
        if !self.filters.accept(base) {
            return;
        }
        let path_columns = Vec::from_iter(hive::columns(base).into_iter().rev());
        self.found.extend(files.into_iter().map(|StoredFile { object, staged }| {
            let columns = hive::columns(url::split(url::relative(base, &object.url)).0);
            let (path_columns, skip_damaged) = (path_columns.clone(), self.files.skip_damaged);
            InputFile { object, staged, columns, path_columns, is_named, skip_damaged }
        }));
    }

    /// A pattern that matches nothing may have been meant for hidden names.
    fn explain(&self, error: Error) -> Error {
        match describe_hidden(&self.hidden) {
            Some(hidden) if error.kind() == ErrorKind::NotFound => error.advice(hidden),
            _ => error,
        }
    }
}

fn describe_hidden(hidden: &BTreeSet<String>) -> Option<String> {
    let (example, count) = (hidden.first()?, hidden.len());
    let what = if count == 1 { "file or folder was" } else { "files or folders were" };
    Some(format!(
        "{count} hidden or unfinished {what} left out, such as {example}; to read names that start \
         with `_` or `.`, spell that out in the pattern or use `Files::include_hidden`"
    ))
}
