//! The names in a folder that are no data, and those that tell which write made a file.

use rdd_core::storage::ObjectInfo;

use super::hive;
use crate::base::url;

/// An empty file, written last. Version 0.1 put the manifest in it, in stores that cannot rename.
pub(crate) const SUCCESS: &str = "_SUCCESS";
/// With an extension, the file that stands for a result without records.
pub(crate) const PLACEHOLDER: &str = "_empty";
/// What `hdfs dfs -put` appends to the name of a file until it is whole.
const COPYING: &str = "._COPYING_";
/// Where Hadoop and Spark keep the files of a running job.
const HADOOP_STAGING: &str = "_temporary";

/// What a write keeps in its folder while it runs. The name ends with a key: the id of the write,
/// or `ID-TASK` for one attempt at a task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marker {
    /// Files with this key may be added, and none of them is data.
    Started,
    /// Files with this key will never be data.
    Aborted,
    /// Holds the manifest that the write is about to commit, for its rivals to see.
    Claimed,
    /// Holds the manifest, which readers heed.
    Committed,
    /// The folder that tasks write to, in a store that can rename.
    Staging,
}

impl Marker {
    const ALL: [Self; 5] =
        [Self::Started, Self::Aborted, Self::Claimed, Self::Committed, Self::Staging];

    fn prefix(self) -> &'static str {
        match self {
            Self::Started => "_rdd-started-",
            Self::Aborted => "_rdd-aborted-",
            Self::Claimed => "_rdd-claimed-",
            Self::Committed => "_rdd-committed-",
            Self::Staging => "_rdd-staging-",
        }
    }

    pub(crate) fn url(self, folder: &str, key: &str) -> String {
        url::join(folder, &format!("{}{key}", self.prefix()))
    }

    /// The key, if `url` is that of a marker of this kind.
    pub(crate) fn key(self, url: &str) -> Option<&str> {
        url::file_name(url).strip_prefix(self.prefix())
    }

    /// The key of a marker of any kind.
    pub(crate) fn any_key(url: &str) -> Option<&str> {
        Self::ALL.into_iter().find_map(|kind| kind.key(url))
    }

    /// The keys of the markers of this kind.
    pub(crate) fn keys(self, objects: &[ObjectInfo]) -> impl Iterator<Item = &str> {
        objects.iter().filter_map(move |object| self.key(&object.url))
    }
}

/// The id of the write that a key belongs to.
pub(crate) fn write_id(key: &str) -> &str {
    key.split('-').next().unwrap_or(key)
}

/// What the name `part-NUMBER-rddID-TASK*` tells of a file.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub number: &'a str,
    pub id: &'a str,
    /// `ID-TASK`.
    pub attempt: &'a str,
}

impl<'a> Origin<'a> {
    pub(crate) fn of(url: &'a str) -> Option<Self> {
        let (number, rest) = url::file_name(url).strip_prefix("part-")?.split_once("-rdd")?;
        let (id, task) = rest.split_once('-')?;
        let after = task.trim_start_matches(|c: char| c.is_ascii_digit());
        Some(Self { number, id, attempt: &rest[..rest.len() - after.len()] })
    }

    /// The start of the name.
    pub(crate) fn stem(number: &str, attempt: &str) -> String {
        format!("part-{number}-rdd{attempt}")
    }

    pub(crate) fn has_key(self, is_key: impl Fn(&str) -> bool) -> bool {
        is_key(self.id) || is_key(self.attempt)
    }
}

/// Where, in a store that can rename, the file `path` waits for its commit. Other tools look for
/// `*.parquet` in hidden folders too, so it has another extension there.
pub(crate) fn staged(id: &str, path: &str) -> String {
    format!("{}{id}/{path}.tmp", Marker::Staging.prefix())
}

/// The reverse of [`staged`], for a path below the staging folder.
pub(crate) fn unstaged(path: &str) -> Option<&str> {
    path.strip_suffix(".tmp").filter(|path| Origin::of(path).is_some())
}

/// Whether sources take the last name in a path without being asked for it.
pub(crate) fn is_data(path: &str, is_folder: bool) -> bool {
    let name = url::file_name(path);
    !is_hidden(name, is_folder) && !is_never_data(name)
}

/// Whether sources pass a name over unless they are asked for it.
pub(crate) fn is_hidden(name: &str, is_folder: bool) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !(is_folder && hive::is_column(name)))
}

/// Whether no option or pattern makes a name data.
pub(crate) fn is_never_data(name: &str) -> bool {
    name == SUCCESS
        || is_placeholder(name)
        || Marker::any_key(name).is_some()
        || is_being_written(name)
        || name.ends_with("_$folder$")
}

pub(crate) fn is_placeholder(name: &str) -> bool {
    let extension = name.strip_prefix(PLACEHOLDER).unwrap_or_default();
    extension.starts_with(".csv") || extension.starts_with(".json")
}

/// Whether a name shows that something writes to its folder, or has failed to.
pub(super) fn is_unfinished(name: &str) -> bool {
    name == HADOOP_STAGING || Marker::any_key(name).is_some() || is_being_written(name)
}

fn is_being_written(name: &str) -> bool {
    name.ends_with(COPYING) || (name.starts_with(".tmp") && name.ends_with(".tmp"))
}

/// Whether a name is one that tools leave beside data, which nobody will miss.
pub(crate) fn is_known_marker(name: &str) -> bool {
    const NAMES: [&str; 8] = [
        HADOOP_STAGING,
        "_manifest.jsonl",
        "_metadata",
        "_common_metadata",
        "_spark_metadata",
        ".DS_Store",
        ".gitkeep",
        ".keep",
    ];
    const PREFIXES: [&str; 5] =
        ["_lease.", "_started_", "_committed_", ".spark-staging", ".hive-staging"];
    (is_never_data(name) && !name.ends_with(COPYING))
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (name.starts_with('.') && name.ends_with(".crc"))
}
