//! The commits and the running writes of a folder, as the names of its markers tell them.

use std::collections::HashSet;
use std::fmt;
use std::iter::successors;

use rdd_core::storage::{CheckpointStorage, Listing, ObjectInfo};
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::names::{self, Marker, Origin};
use super::{hive, write_id};
use crate::base::url;

/// How often a folder is listed before giving up on finding it between two replacements.
pub(super) const MAX_LISTINGS: usize = 100;

/// A folder after a commit. All of it is in the name of an empty file, which other tools ignore.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Version {
    /// Counts the commits.
    pub number: u64,
    /// The number of the last commit that did more than add files under new names.
    pub last_removal: u64,
    /// Random, from the second commit on. It tells this folder's files from any that were copied in.
    pub epoch: String,
    /// Hashes of the format and of the columns that were last found to fit the table.
    pub format: String,
    pub columns: String,
}

impl Version {
    /// That of a folder which has `_SUCCESS` and no marker of a version. So a folder that is saved
    /// once, as most are, looks just as if Spark had written it.
    pub(super) fn first() -> Self {
        Self { number: 1, last_removal: 1, ..Self::default() }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, last_removal, epoch, format, columns } = self;
        write!(f, "{number}-{last_removal}-{epoch}-{format}-{columns}")
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for Version {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let words = Vec::from_iter(text.split('-'));
            let is_hex = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
            let &[number, last_removal, epoch, format, columns] = &words[..] else { return None };
            let number = number.parse().ok().filter(|&number| number < u64::MAX / 2)?;
            let [epoch, format, columns] = [epoch, format, columns].map(str::to_owned);
            let last_removal = last_removal.parse().ok().filter(|_| words.iter().all(is_hex))?;
            Some(Self { number, last_removal, epoch, format, columns })
        };
        parse().ok_or("is damaged, or from a newer version of rdd")
    }
}

/// One listing of the entries of a folder that start with `_`.
pub(super) struct Log {
    pub folder: String,
    /// The highest that the listing shows. Its commit, and all before it, are finished.
    pub version: Version,
    pub entries: Listing,
}

impl Log {
    pub(super) fn list(store: &dyn CheckpointStorage, folder: &str) -> Result<Self> {
        Self::of(folder, store.list_level(folder, "_")?.unwrap_or_default())
    }

    /// As [`list`](Self::list), but empty if that is denied. Access may be granted to a part of a
    /// table alone, and that part must still be of use.
    pub(super) fn list_if_allowed(store: &dyn CheckpointStorage, folder: &str) -> Result<Self> {
        match Self::list(store, folder) {
            Err(error) if error.is_access_denied() => Self::of(folder, Listing::default()),
            log => log,
        }
    }

    /// As [`list`](Self::list), for a writer. A listing can miss both `_SUCCESS` and the marker that
    /// takes its place, but the next one finds that marker.
    pub(super) fn list_surely(store: &dyn CheckpointStorage, folder: &str) -> Result<Self> {
        let log = Self::list(store, folder)?;
        if log.version.number == 0 { Self::list(store, folder) } else { Ok(log) }
    }

    fn of(folder: &str, entries: Listing) -> Result<Self> {
        let mut log = Self { folder: folder.to_owned(), version: Version::default(), entries };
        let parse = |(key, marker): (&str, &ObjectInfo)| {
            let version = Version::try_from(key.to_owned());
            version.map_err(|problem| Error::invalid_data(format!("{} {problem}", marker.url)))
        };
        let versions = log.markers(Marker::Version).map(parse).collect::<Result<Vec<_>>>()?;
        let is_success = |object: &ObjectInfo| url::file_name(&object.url) == names::SUCCESS;
        let first = log.entries.objects.iter().any(is_success).then(Version::first);
        let versions = versions.into_iter().chain(first);
        log.version = versions.max_by_key(|it| it.number).unwrap_or_default();
        Ok(log)
    }

    /// The log with the commit that is made but not finished, if there is one. A commit that comes
    /// during this call may be left out, provided that it only adds files.
    pub(super) fn confirmed(
        mut self,
        store: &dyn CheckpointStorage,
    ) -> Result<(Self, Option<Manifest>)> {
        for _ in 0..MAX_LISTINGS {
            if !self.is_busy() {
                return Ok((self, None));
            }
            let next = self.pending().map(|url| Manifest::load(store, &url)).transpose()?;
            // A listing is no snapshot, and a request of a killed writer can fill a commit's place
            // long after its time. So what was found counts only if the version still stands.
            let later = Self::list(store, &self.folder)?;
            if later.version == self.version && next.as_ref().is_none_or(Option::is_some) {
                return Ok((later, next.flatten()));
            } else if later.version.number > self.version.number
                && later.version.last_removal <= self.version.number
            {
                return Ok((later, None));
            }
            self = later;
        }
        Err(too_busy(&self.folder))
    }

    /// The keys and the objects of the markers of one kind.
    pub(super) fn markers(&self, kind: Marker) -> impl Iterator<Item = (&str, &ObjectInfo)> {
        self.entries.objects.iter().filter_map(move |object| {
            Marker::of(&object.url).filter(|found| found.0 == kind).map(|(_, key)| (key, object))
        })
    }

    pub(super) fn has(&self, kind: Marker, key: &str) -> bool {
        self.markers(kind).any(|(other, _)| other == key)
    }

    /// The URL of the commit that follows the version, if there is one.
    pub(super) fn pending(&self) -> Option<String> {
        let next = (self.version.number + 1).to_string();
        self.has(Marker::Commit, &next).then(|| Marker::Commit.url(&self.folder, next))
    }

    fn is_busy(&self) -> bool {
        self.pending().is_some() || self.markers(Marker::Started).next().is_some()
    }

    /// The keys of the writes and the attempts whose files a listing does not make data.
    pub(super) fn void_keys(&self) -> VoidKeys {
        let kinds = [Marker::Started, Marker::LegacyAborted, Marker::LegacyCommitted];
        let markers = kinds.into_iter().flat_map(|kind| self.markers(kind));
        VoidKeys(markers.map(|(key, _)| key.to_owned()).collect())
    }

    /// The markers that writes under manifests of version 1 and 2 have left.
    pub(super) fn legacy_markers(&self) -> impl Iterator<Item = &str> {
        let urls = self.entries.objects.iter().map(|object| &*object.url);
        urls.filter(|url| match Marker::of(url) {
            None | Some((Marker::Watch | Marker::Commit | Marker::Version, _)) => false,
            Some((_, key)) => write_id::is_legacy(key),
        })
    }
}

#[derive(Default)]
pub(super) struct VoidKeys(pub HashSet<String>);

impl VoidKeys {
    pub(super) fn cover(&self, file: &str) -> bool {
        Origin::of(file).is_some_and(|origin| origin.has_key(|key| self.0.contains(key)))
    }
}

/// Whether a file shows that some of what lies in its folder may be no data.
pub(super) fn is_sign_of_writing(file: &str) -> bool {
    names::is_unfinished(url::file_name(file)) && Marker::of(file).is_some()
}

/// The folders that `folder` is a partition of, from the inside out.
pub(super) fn outer_folders(folder: &str) -> impl Iterator<Item = &str> {
    let outer = |inner| {
        let (outer, name) = url::split(inner);
        (hive::is_column(name) && !outer.is_empty()).then_some(outer)
    };
    successors(outer(folder), move |inner| outer(inner))
}

pub(super) fn too_busy(folder: &str) -> Error {
    Error::other(format!("files of {folder} were replaced each time that it was listed"))
        .advice("read fewer of its partitions, or replace them less often")
}
