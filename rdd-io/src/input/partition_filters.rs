//! Applies the partition filters of one source, and finds those that name no folder.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use rdd_core::{Error, Result};

use super::Files;
use crate::rows::matching::FolderColumn;
use crate::tables::hive;

pub(super) struct PartitionFilters<'a> {
    files: &'a Files<'a>,
    /// So that a filter is asked about each value once.
    verdicts: RefCell<HashMap<FolderColumn, bool>>,
}

impl<'a> PartitionFilters<'a> {
    pub(super) fn new(files: &'a Files<'a>) -> Self {
        Self { files, verdicts: RefCell::default() }
    }

    /// Whether every filter accepts the `key=value` folders of a path.
    pub(super) fn accept(&self, folders: &str) -> bool {
        self.files.partition_filters.is_empty()
            || hive::columns(folders).into_iter().all(|column| self.verdict(column))
    }

    /// Whether a filter may turn down a folder below these.
    pub(super) fn look_below(&self, folders: &str) -> bool {
        self.keys_missing_from(folders).next().is_some()
    }

    /// Whether the filters whose keys the folders lack accept a null.
    pub(super) fn accept_missing(&self, folders: &str) -> bool {
        self.keys_missing_from(folders).all(|key| self.takes_null(key))
    }

    pub(super) fn have_refused(&self) -> bool {
        self.verdicts.borrow().values().any(|accepted| !accepted)
    }

    /// Fails if a filter's key was not met, unless it may lie within the folders that were refused.
    /// `found` gives the folders of the files that were found.
    pub(super) fn check_keys<'f>(&self, mut found: impl Iterator<Item = &'f str>) -> Result<()> {
        let met: BTreeSet<_> = self.verdicts.borrow().keys().map(|(key, _)| key.clone()).collect();
        let is_met = |key: &&str| met.iter().any(|met| met.eq_ignore_ascii_case(key));
        let Some(key) = self.keys().find(|key| !is_met(key)) else {
            return Ok(());
        };
        let passes_the_others = |folders| {
            self.keys_missing_from(folders).filter(is_met).all(|key| self.takes_null(key))
        };
        if self.have_refused() && !found.any(passes_the_others) {
            return Ok(());
        }
        let paths = self.files.paths.iter().map(|path| path.display().to_string());
        let error = Error::invalid_input(format!(
            "there is a partition filter on `{key}`, but no folder `{key}=..` in {}",
            Vec::from_iter(paths).join(", ")
        ));
        Err(match Vec::from_iter(met).join("`, `") {
            met if met.is_empty() => error.advice("filter the records instead"),
            met => error.advice(format_args!("the folders have the keys `{met}`")),
        })
    }

    fn takes_null(&self, key: &str) -> bool {
        self.verdict((key.to_owned(), None))
    }

    fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.files.partition_filters.iter().map(|(key, _)| &**key)
    }

    fn keys_missing_from(&self, folders: &str) -> impl Iterator<Item = &'a str> {
        self.keys().filter(move |key| {
            !hive::columns(folders).iter().any(|(other, _)| other.eq_ignore_ascii_case(key))
        })
    }

    fn verdict(&self, column: FolderColumn) -> bool {
        *self.verdicts.borrow_mut().entry(column).or_insert_with_key(|(key, value)| {
            let filters = self.files.partition_filters.iter();
            (filters.filter(|(other, _)| other.eq_ignore_ascii_case(key)))
                .all(|(_, keep)| keep(value.as_deref()))
        })
    }
}
