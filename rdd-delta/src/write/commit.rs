//! Makes the files of a job part of the table, in one step.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use delta_kernel::KernelError;
use rdd_core::{Broadcast, Driver, Error, ErrorKind, Result};
use rdd_io::SaveOptions;
use uuid::Uuid;

use super::transaction::{self, Actions, Operation};
use super::{NewFile, Target};
use crate::base::error::ours;
use crate::base::json::Json;
use crate::base::location::Location;
use crate::engine::{Engine, Outcome};
use crate::log::{Action, DataFile, TableLayout, Version};

const DEFAULT_FILE_BYTES: u64 = 128 << 20;

/// A vacuum leaves the files that no commit names for so long, since their job may still run.
pub(crate) const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

/// What a job has made of the table.
pub(crate) struct Change<'a> {
    pub added: Vec<NewFile>,
    /// Chooses the files that go, among those of the version that the write began with.
    pub removes: &'a dyn Fn(&DataFile) -> Result<bool>,
    /// Whether the job would have come out otherwise with these files, which others have added.
    pub is_upset_by: &'a dyn Fn(&[Action]) -> Result<bool>,
}

/// One change of a table, from before its job to its commit.
pub(crate) struct Write {
    driver: Driver,
    operation: Operation,
    /// `None` for a new table.
    base: Option<Version>,
    started: Instant,
    target: Broadcast<Target>,
}

impl Write {
    /// Fails if the table does not allow it.
    pub fn new(
        driver: &Driver,
        operation: Operation,
        base: Option<&Version>,
        layout: TableLayout,
        mut options: SaveOptions,
        allowed: Option<(usize, HashSet<Option<String>>)>,
    ) -> Result<Self> {
        let described =
            transaction::describe(&Engine::new(driver.stores()), base, &layout, operation);
        let (state, statistics) = described.map_err(|error| refusal(&layout.location, error))?;
        if operation != Operation::Compact {
            options.max_file_bytes.get_or_insert(base.map_or(DEFAULT_FILE_BYTES, Self::file_bytes));
        }
        let (id, state, statistics) = (Uuid::new_v4().to_string(), Json(state), Json(statistics));
        let target = Broadcast::new(Target { layout, id, state, statistics, options, allowed });
        Ok(Self {
            driver: driver.clone(),
            operation,
            base: base.cloned(),
            started: Instant::now(),
            target,
        })
    }

    /// For changing the rows that a table has.
    pub fn on(driver: &Driver, operation: Operation, base: &Version) -> Result<Self> {
        Self::new(driver, operation, Some(base), base.layout.clone(), SaveOptions::default(), None)
    }

    pub fn layout(&self) -> &TableLayout {
        &self.target.layout
    }

    pub fn base(&self) -> Option<&Version> {
        self.base.as_ref()
    }

    /// The size that the table wants its files to have.
    pub fn file_bytes(version: &Version) -> u64 {
        version.snapshot.table_properties().target_file_size.map_or(DEFAULT_FILE_BYTES, u64::from)
    }

    /// Runs a job that writes files, and deletes them if it fails.
    pub fn run(
        &self,
        job: impl FnOnce(Broadcast<Target>) -> Result<Vec<Vec<NewFile>>>,
    ) -> Result<Vec<NewFile>> {
        let files = job(self.target.clone()).inspect_err(|_| self.delete_files())?;
        Ok(files.into_iter().flatten().collect())
    }

    pub fn commit(&self, change: &Change) -> Result<()> {
        let mut outcome = Outcome::NotCommitted;
        let result = self.try_commits(change, &mut outcome);
        match outcome {
            Outcome::Committed => {
                if let Err(error) = result {
                    self.driver.warn(format_args!("a commit stands, but has no checkpoint: {error}"));
                }
                Ok(())
            }
            Outcome::Unknown => result.map_err(|error| {
                error.advice(
                    "it is not known whether the store took the commit, so look at the table before \
                     running the job again, or save with `once`",
                )
            }),
            Outcome::NotCommitted => {
                if !change.added.is_empty() {
                    self.delete_files();
                }
                result
            }
        }
    }

    fn try_commits(&self, change: &Change, outcome: &mut Outcome) -> Result<()> {
        let Target { layout, options, .. } = &*self.target;
        let (mut paths, mut removed) = (HashSet::new(), Vec::new());
        if let Some(base) = self.base.as_ref().filter(|_| self.operation != Operation::Append) {
            removed = base.to_remove(|file| {
                let goes = (change.removes)(file)?;
                paths.extend(goes.then(|| file.path.clone()));
                Ok(goes)
            })?;
        }
        let is_idle = change.added.is_empty() && removed.is_empty();
        let is_save =
            matches!(self.operation, Operation::Create | Operation::Append | Operation::Overwrite);
        let actions = Actions {
            target: &self.target,
            operation: self.operation,
            added: &change.added,
            removed: &removed,
        };
        // The first version that has not been checked, and then the one that we try to make.
        let mut next = self.base.as_ref().map_or(0, |base| base.number() + 1);
        let mut is_taken = false;
        loop {
            let latest = match &self.base {
                Some(base) => Some(base.refreshed()?),
                None => Version::latest(self.driver.stores(), &layout.location)?,
            };
            let unchecked = next..latest.as_ref().map_or(0, |latest| latest.number() + 1);
            if unchecked.end < next + u64::from(is_taken) {
                let message = format!("the store does not list all commits of {}", layout.location);
                return Err(Error::new(ErrorKind::Io, message));
            }
            if let Some(latest) = latest.as_ref().filter(|_| !unchecked.is_empty()) {
                if options.once.as_ref().map_or(Ok(false), |key| latest.has_write(key))? {
                    return Ok(());
                }
                self.check(latest, next, &paths, change)?;
            }
            if is_idle && !is_save {
                return Ok(());
            }
            self.check_age(&change.added)?;
            (next, is_taken) = (unchecked.end, true);
            let engine = latest
                .as_ref()
                .map_or_else(|| Engine::new(self.driver.stores()), |it| it.engine.clone());
            let result = actions.commit(&engine, latest.as_ref());
            *outcome = engine.outcome();
            if let Some(snapshot) = result.map_err(|error| refusal(&layout.location, error))? {
                return transaction::checkpoint_if_due(&engine, &snapshot).map_err(ours);
            }
        }
    }

    /// Fails if the commits from `first` to `latest` conflict with the change.
    fn check(
        &self,
        latest: &Version,
        first: u64,
        removed: &HashSet<String>,
        change: &Change,
    ) -> Result<()> {
        let location = &self.target.layout.location;
        if self.operation == Operation::Create {
            return Err(exists(location));
        }
        if latest.layout != self.target.layout {
            return Err(conflict(location, "changed its columns"));
        }
        if self.operation == Operation::Append {
            return Ok(());
        }
        let mut added = Vec::new();
        latest.for_each_action_in(first..=latest.number(), |action| {
            if action.is_removal && removed.contains(&action.file.path) {
                return Err(conflict(location, "replaced files that this one replaces too"));
            }
            added.extend(Some(action).filter(|action| !action.is_removal));
            Ok(())
        })?;
        match !added.is_empty() && (change.is_upset_by)(&added)? {
            true => Err(conflict(location, "added rows that this one would have replaced")),
            false => Ok(()),
        }
    }

    /// The files of a job that ran for very long may have met a vacuum.
    fn check_age(&self, files: &[NewFile]) -> Result<()> {
        let location = &self.target.layout.location;
        for file in files.iter().filter(|_| self.started.elapsed() > GRACE / 2) {
            let url = location.resolve(&file.path)?;
            if self.driver.stores().get(&url)?.head(&url)?.is_none() {
                return Err(conflict(location, "vacuumed the files of this one"));
            }
        }
        Ok(())
    }

    /// Finds them by name, since a job that fails reports none. The rest is left to a vacuum.
    pub fn delete_files(&self) {
        let Target { layout: TableLayout { location: Location { folder, .. }, .. }, id, .. } =
            &*self.target;
        let _ = self.driver.stores().get(folder).and_then(|store| {
            let objects = store.list(folder, &|url| !url.ends_with("/_delta_log"))?;
            let urls = objects.into_iter().flatten().map(|object| object.url);
            store.delete_all(&Vec::from_iter(urls.filter(|url| url.contains(id))))
        });
    }
}

fn refusal(location: &Location, error: KernelError) -> Error {
    ours(error).context(format_args!("cannot write to the Delta table {location}"))
}

pub(super) fn exists(location: &Location) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("the Delta table {location} already exists"))
        .advice(
            "add to it with `SaveOptions::default().append(true)`, or replace it with `overwrite`",
        )
}

pub(super) fn conflict(location: &Location, what: &str) -> Error {
    Error::other(format!("there is a conflict in {location}: another job has {what}"))
        .advice("nothing was changed, so open the table again and repeat the job")
}
