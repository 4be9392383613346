//! Finds the files that a write replaces, and opens no folder that it leaves alone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result};

use super::log::Log;
use super::manifest::{Manifest, Part};
use super::names::{self, Marker, SUCCESS};
use super::partitions::Partitions;
use super::walk::{Tree, walk};
use super::{Readings, Route, identity, lakes};
use crate::base::url;

/// What a write replaces.
pub(crate) enum Scope {
    Nothing,
    Partitions(Partitions),
    Everything,
}

impl Scope {
    pub(super) fn has(&self, path: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Partitions(partitions) => partitions.contain(url::split(path).0),
            Self::Everything => {
                let top = path.split('/').next().unwrap_or(path);
                top != SUCCESS && Marker::of(top).is_none() && !names::is_once(top)
            }
        }
    }
}

impl Route for Scope {
    fn enters(&self, folder: &str) -> bool {
        match self {
            Self::Partitions(partitions) => partitions.lead_through(folder),
            _ => self.has(folder),
        }
    }

    /// Only a listing of one level shows the folders that hold no files.
    fn prunes_below(&self, _: &str) -> bool {
        true
    }

    /// What lies behind a link is not the table's to delete, unless the link is a partition.
    fn follows(&self, link: &str) -> bool {
        matches!(self, Self::Partitions(partitions) if !partitions.contain(url::split(link).0))
    }
}

/// What lies in a scope. Paths are relative to the table's folder.
pub(super) struct ScopeSurvey {
    scope: Scope,
    /// Links end with `/`. They, and the files of commits that came later, have no description.
    files: HashMap<String, Option<ObjectInfo>>,
    folders: BTreeSet<String>,
}

impl ScopeSurvey {
    pub(super) fn make(
        store: &dyn CheckpointStorage,
        table: &str,
        mut scope: Scope,
    ) -> Result<Self> {
        let mut tree = match scope {
            Scope::Nothing => Tree::default(),
            _ => walk(store, table, &scope)?,
        };
        while let Scope::Partitions(partitions) = &mut scope
            && partitions.learn_from(store, table, &tree)?
        {
            tree = walk(store, table, &scope)?;
        }
        if !tree.objects.is_empty() && !store.can_rename() && !store.can_hold() {
            // The files of running writes lie among the data. They are their writers' to remove.
            let void = Log::list(store, table)?.void_keys();
            tree.objects.retain(|object| !void.cover(&object.url));
        }
        let relative = |url: &str| url::relative(table, url).to_owned();
        let folders = tree.folders.iter().map(|url| relative(url)).collect();
        let links = tree.links.iter().map(|link| (relative(link) + "/", None));
        let files = tree.objects.iter().map(|object| (relative(&object.url), Some(object.clone())));
        let files: HashMap<_, _> = files.chain(links).filter(|(path, _)| scope.has(path)).collect();
        let urls = Vec::from_iter(files.keys().map(|path| url::join(table, path)));
        lakes::refuse_to_change(store, table, urls.iter().map(String::as_str))?;
        Ok(Self { scope, files, folders })
    }

    /// Takes in a commit that came during or after the survey.
    pub(super) fn follow(&mut self, rival: &Manifest) {
        self.files.retain(|path, _| !rival.removes_file(path));
        for Part { name, .. } in rival.parts.iter().filter(|part| self.scope.has(&part.name)) {
            self.files.insert(name.clone(), None);
            self.folders.extend(url::steps(url::split(name).0).map(str::to_owned));
        }
    }

    /// Fails if the job has read some of what it replaces, and that has changed or been added to.
    pub(super) fn check(&self, table: &str, readings: &[Arc<Readings>]) -> Result<()> {
        let (real, replaces) = (identity(table), |path: &str| self.scope.has(path));
        match readings
            .iter()
            .flat_map(|it| it.iter())
            .find_map(|read| read.difference(&real, &replaces, &self.files))
        {
            None => Ok(()),
            Some(path) => Err(Error::new(
                ErrorKind::AlreadyExists,
                format!(
                    "{} was added, changed or removed after this job had listed its input, so \
                     replacing it would undo another job's work",
                    url::join(table, &path)
                ),
            )
            .advice("nothing was saved; read the table anew, and run the job again")),
        }
    }

    /// The manifest that puts `parts` in the place of what was found.
    pub(super) fn manifest(&self, id: &str, parts: &[Part]) -> Manifest {
        let names: HashSet<_> = parts.iter().map(|part| &*part.name).collect();
        let kept: HashSet<_> =
            names.iter().flat_map(|name| url::steps(url::split(name).0)).collect();
        let removes = self.files.keys().filter(|path| !names.contains(path.as_str()));
        let mut manifest = Manifest::new(id, parts.to_vec(), removes.cloned().collect());
        let empties = self.folders.iter().filter(|folder| !kept.contains(folder.as_str()));
        manifest.empties = empties.cloned().collect();
        manifest
    }
}
