//! The names in a folder that are no data, and those that tell which write made a file.

use std::fmt::Display;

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

/// With the hash of a key, the empty file which says that a write with that key was committed. The
/// dot keeps these, which stay, out of the listing of markers.
const ONCE: &str = ".rdd-once-";

/// What writes keep in their folder. Each name ends with a key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marker {
    /// Files with this key are no data. It is the id of a write, or `ID-TASK` for one attempt.
    Started,
    /// The folder in which the write with this id keeps what it has not yet published.
    Staging,
    /// `NUMBER-ID`: that write is committing, so the commits from that number on have to stay.
    Watch,
    /// Holds the manifest of the commit with this number.
    Commit,
    /// Describes the folder after its last finished commit.
    Version,
    /// Left under manifests of version 1 and 2. As `Started`.
    LegacyAborted,
    /// Likewise. It means nothing to a reader.
    LegacyClaimed,
    /// Likewise. It holds the manifest of the write with this id.
    LegacyCommitted,
}

impl Marker {
    const ALL: [Self; 8] = [
        Self::Started,
        Self::Staging,
        Self::Watch,
        Self::Commit,
        Self::Version,
        Self::LegacyAborted,
        Self::LegacyClaimed,
        Self::LegacyCommitted,
    ];

    fn prefix(self) -> &'static str {
        match self {
            Self::Started => "_rdd-started-",
            Self::Staging => "_rdd-staging-",
            Self::Watch => "_rdd-watch-",
            Self::Commit => "_rdd-commit-",
            Self::Version => "_rdd-version-",
            Self::LegacyAborted => "_rdd-aborted-",
            Self::LegacyClaimed => "_rdd-claimed-",
            Self::LegacyCommitted => "_rdd-committed-",
        }
    }

    pub(crate) fn name(self, key: impl Display) -> String {
        format!("{}{key}", self.prefix())
    }

    pub(crate) fn url(self, folder: &str, key: impl Display) -> String {
        url::join(folder, &self.name(key))
    }

    /// The kind and the key, if `url` is that of a marker.
    pub(crate) fn of(url: &str) -> Option<(Self, &str)> {
        let name = url::file_name(url);
        Self::ALL.into_iter().find_map(|kind| Some((kind, name.strip_prefix(kind.prefix())?)))
    }
}

/// The id of the write that a key belongs to.
pub(crate) fn write_id(key: &str) -> &str {
    key.split('-').next().unwrap_or(key)
}

/// The name of the file that records a key of `once`.
pub(crate) fn once(key: &str) -> String {
    format!("{ONCE}{}", &blake3::hash(key.as_bytes()).to_hex()[..32])
}

pub(super) fn is_once(name: &str) -> bool {
    name.starts_with(ONCE)
}

/// What the name `part-NUMBER-rddID-TASK-BASE*` tells of a file. No such name is used twice.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub number: &'a str,
    pub id: &'a str,
    /// `ID-TASK`.
    pub attempt: &'a str,
    rest: &'a str,
}

impl<'a> Origin<'a> {
    pub(crate) fn of(url: &'a str) -> Option<Self> {
        let (number, key) = url::file_name(url).strip_prefix("part-")?.split_once("-rdd")?;
        let (id, task) = key.split_once('-')?;
        let rest = task.trim_start_matches(|c: char| c.is_ascii_digit());
        Some(Self { number, id, attempt: &key[..key.len() - rest.len()], rest })
    }

    /// The start of the name. `base` is `EPOCHvNUMBER`.
    pub(crate) fn stem(number: &str, attempt: &str, base: &str) -> String {
        format!("part-{number}-rdd{attempt}-{base}")
    }

    /// The epoch and the number of the folder's version when the write began.
    pub(super) fn base(self) -> Option<(&'a str, u64)> {
        let (epoch, rest) = self.rest.strip_prefix('-')?.split_once('v')?;
        Some((epoch, rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?))
    }

    pub(crate) fn has_key(self, is_key: impl Fn(&str) -> bool) -> bool {
        is_key(self.id) || is_key(self.attempt)
    }
}

/// Whether a later write may give a file of its own this name, as it may `part-00000`.
pub(super) fn is_reusable(path: &str) -> bool {
    url::file_name(path).starts_with("part-") && Origin::of(path).is_none()
}

/// Where the write `id` keeps something out of sight. Other tools look for `*.parquet` in hidden
/// folders too, so it has another extension there.
pub(crate) fn staged(id: &str, name: &str) -> String {
    format!("{}/{name}.tmp", Marker::Staging.name(id))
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
        || is_once(name)
        || Marker::of(name).is_some()
        || is_being_written(name)
        || name.ends_with("_$folder$")
}

pub(crate) fn is_placeholder(name: &str) -> bool {
    let extension = name.strip_prefix(PLACEHOLDER).unwrap_or_default();
    extension.starts_with(".csv") || extension.starts_with(".json")
}

/// Whether a name shows that something writes to its folder, or has failed to.
pub(super) fn is_unfinished(name: &str) -> bool {
    let is_running = Marker::of(name).is_some_and(|(kind, _)| kind != Marker::Version);
    name == HADOOP_STAGING || is_running || is_being_written(name)
}

fn is_being_written(name: &str) -> bool {
    name.ends_with(COPYING) || is_temporary(name)
}

/// Whether a store has made the file on the way to a small write.
pub(super) fn is_temporary(name: &str) -> bool {
    name.starts_with(".tmp") && name.ends_with(".tmp")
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
