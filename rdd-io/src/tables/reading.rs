//! What a source saw of a folder, so that a save can tell whether it replaces anything else.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::MAIN_SEPARATOR;
use std::sync::Arc;

use rdd_core::storage::ObjectInfo;

use super::Contents;
use super::names::{self, Origin};
use crate::base::url;

/// The provenance of a source: one listing for each of its paths.
pub(crate) type Readings = Arc<[Reading]>;

/// One listing. Paths are relative to `base`.
#[derive(Debug)]
pub(crate) struct Reading {
    base: String,
    files: HashMap<String, ObjectInfo>,
    passed_over: BTreeSet<String>,
    /// What the paths that were listed start with; `None` if one file was named.
    prefix: Option<String>,
}

impl Reading {
    pub(crate) fn of_folder(base: &str, prefix: &str, contents: &Contents) -> Self {
        let relative = |url| url::relative(base, url).to_owned();
        let files = contents.files.iter().map(|file| &file.object);
        let files = files.filter(|object| !names::is_never_data(url::file_name(&object.url)));
        Self {
            base: identity(base),
            files: files.map(|object| (relative(&object.url), object.clone())).collect(),
            passed_over: contents.passed_over.iter().map(|url| relative(url)).collect(),
            prefix: Some(prefix.to_owned()),
        }
    }

    pub(crate) fn of_file(object: &ObjectInfo) -> Self {
        let (base, name) = url::split(&object.url);
        let files = [(name.to_owned(), object.clone())].into();
        Self { base: identity(base), files, passed_over: BTreeSet::new(), prefix: None }
    }

    /// A file by which the part of `table` that a job `replaces` differs from what it read of it.
    /// `now` has the files of that part. Those that a commit has just added have no description.
    pub(super) fn difference(
        &self,
        table: &str,
        replaces: &dyn Fn(&str) -> bool,
        now: &HashMap<String, Option<ObjectInfo>>,
    ) -> Option<String> {
        let within = |outer, url| url::is_below(outer, url).then(|| url::relative(outer, url));
        let changed = self.files.iter().find_map(|(path, read)| {
            let url = url::join(&self.base, path);
            let path = url::is_below(table, &url).then(|| url::relative(table, &url))?;
            let is_same = now.get(path).and_then(Option::as_ref).is_some_and(|it| same(read, it));
            (names::is_data(path, false) && replaces(path) && !is_same).then(|| path.to_owned())
        });
        let urls = Vec::from_iter(now.keys().map(|path| url::join(table, path)));
        let is_new = |path: &str| !self.files.contains_key(path) && self.would_have_listed(path);
        let added = urls.iter().find(|url| within(&self.base, url).is_some_and(is_new));
        changed.or(added.map(|url| url::relative(table, url).to_owned()))
    }

    /// A folder that is new may be one that a filter would have turned down. That cannot be known.
    fn would_have_listed(&self, path: &str) -> bool {
        let is_open = |step: &str| {
            names::is_data(step, step.len() < path.len()) && !self.passed_over.contains(step)
        };
        self.prefix.as_ref().is_some_and(|prefix| path.starts_with(prefix))
            && url::steps(path).all(is_open)
    }
}

/// A listing and a look at one object may give times of different precision.
fn same(read: &ObjectInfo, now: &ObjectInfo) -> bool {
    match (&read.version, &now.version) {
        _ if Origin::of(&read.url).is_some() => true,
        (Some(read), Some(now)) => read == now,
        _ => (read.size, read.modified) == (now.size, now.modified),
    }
}

/// The same for two spellings of one file or folder.
pub(crate) fn identity(url: &str) -> String {
    let real = url::is_local(url).then(|| fs::canonicalize(url).ok()).flatten();
    let real = real.and_then(|path| Some(path.to_str()?.replace(MAIN_SEPARATOR, "/")));
    real.unwrap_or_else(|| url.replacen("s3a://", "s3://", 1))
}
