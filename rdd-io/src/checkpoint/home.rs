//! The folder that holds the generations of one name, or all unnamed ones, and keeping it tidy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rdd_core::storage::{CheckpointStorage, Durability, ObjectInfo};
use rdd_core::{Driver, Error, ErrorKind, Result};

use super::lease::{self, Lease};
use super::manifest::Manifest;
use super::plan::Plan;
use crate::base::{unique_id, url};
use crate::input::cuts;

const MANIFEST: &str = "_manifest.jsonl";
const NAMED_PREFIX: &str = "generation-";
const UNNAMED_PREFIX: &str = "unnamed-";

#[derive(Clone)]
pub(super) struct Home {
    store: Arc<dyn CheckpointStorage>,
    /// The context's checkpoint folder, where all leases are.
    root: String,
    name: Option<String>,
}

impl Home {
    pub fn unnamed(driver: &Driver) -> Result<Self> {
        let folder = driver.checkpoint_dir().ok_or_else(|| {
            Error::invalid_input("the checkpoint directory has not been set")
                .advice("set RDD_CHECKPOINT_DIR, or call `checkpoint_dir` on the context's builder")
        })?;
        let root = url::resolve(folder)?;
        Ok(Self { store: driver.stores().get(&root)?, root, name: None })
    }

    pub fn named(driver: &Driver, name: &str) -> Result<Self> {
        if !is_valid_name(name) {
            return Err(Error::invalid_input(format!("{name:?} is not a valid checkpoint name")).advice(
                "use a relative path such as `ranks` or `job/step-3`, with no part that is empty or starts with `.` or `_`",
            ));
        }
        Ok(Self { name: Some(name.to_owned()), ..Self::unnamed(driver)? })
    }

    /// Every name that has a manifest or a generation, in order.
    pub fn all_named(driver: &Driver) -> Result<Vec<Self>> {
        let top = Self::unnamed(driver)?;
        let objects = top.store.list(&top.root, &|_| true)?.unwrap_or_default();
        let names: BTreeSet<_> = objects
            .iter()
            .filter_map(|object| {
                let (folder, file) = url::split(url::relative(&top.root, &object.url));
                let (parent, last) = url::split(folder);
                if generation_id(last, NAMED_PREFIX).is_some() {
                    Some(parent)
                } else {
                    (file == MANIFEST).then_some(folder)
                }
            })
            .filter(|name| is_valid_name(name))
            .collect();
        Ok(names
            .into_iter()
            .map(|name| Self { name: Some(name.to_owned()), ..top.clone() })
            .collect())
    }

    pub fn store(&self) -> &dyn CheckpointStorage {
        &*self.store
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn is_named(&self) -> bool {
        self.name.is_some()
    }

    pub fn generation_folder(&self, id: &str) -> String {
        url::join(&self.folder(), &format!("{}{id}", self.prefix()))
    }

    pub fn lease(&self, generation: &str) -> Result<Lease> {
        Lease::take(&self.store, &self.root, generation)
    }

    pub fn manifest_object(&self) -> Result<Option<ObjectInfo>> {
        self.store.head(&self.manifest_url())
    }

    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let url = self.manifest_url();
        let bytes = if self.is_named() { self.store.get(&url)? } else { None };
        let manifest = bytes.map(|bytes| Manifest::decode(&bytes)).transpose();
        manifest.map_err(|error| error.context(format_args!("cannot read the checkpoint {url}")))
    }

    pub fn commit(&self, manifest: &Manifest) -> Result<()> {
        self.store.put(&self.manifest_url(), &manifest.encode()?, Durability::Machine)
    }

    /// Commits unless there is a manifest already, and returns whether it did.
    pub fn commit_first(&self, manifest: &Manifest) -> Result<bool> {
        self.put_first(&self.manifest_url(), &manifest.encode()?)
    }

    /// Stores a file unless there is one. Checkpoints also work in a store that cannot do that in
    /// one step: a run that has been overwritten there finds that its plan is another's.
    pub fn put_first(&self, url: &str, bytes: &[u8]) -> Result<bool> {
        match self.store.put_if_absent(url, bytes) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => match self.store.head(url)? {
                Some(_) => Ok(false),
                None => self.store.put(url, bytes, Durability::Machine).map(|()| true),
            },
            outcome => outcome,
        }
    }

    /// Has later runs cut their input as these [cuts](cuts) say, and no longer as earlier ones did.
    pub fn keep_cuts(&self, cuts: &[String]) -> Result<()> {
        cuts::keep(self.store(), &self.root, self.name(), cuts)
    }

    /// Deletes all that `resumable` keeps beside a generation, and returns whether it had a plan.
    pub fn stop_resuming(&self) -> Result<bool> {
        let had_plan = Plan::withdraw(self)?;
        self.keep_cuts(&[])?;
        Ok(had_plan)
    }

    pub fn withdraw(&self) -> Result<()> {
        self.store.delete(&self.manifest_url())
    }

    /// Deletes the generations that are neither committed, leased nor planned, and returns their bytes.
    pub fn sweep(&self) -> Result<u64> {
        self.sweep_with_expiry(Duration::MAX)
    }

    /// As [`sweep`](Self::sweep), where leases from other machines end at the age `expiry`.
    ///
    /// The order of the steps makes this safe beside any writer and reader. The writer of a listed
    /// generation leased it earlier, so if the first look finds no lease, it has committed or given
    /// up. If the manifest then names another generation, no reader can take this one up any more,
    /// and the second look finds all who did. A plan outlasts its commit, and is stored before any
    /// file of its generation.
    pub fn sweep_with_expiry(&self, expiry: Duration) -> Result<u64> {
        let mut generations = self.generations()?;
        let mut in_use = lease::leased(self.store(), &self.root, expiry)?;
        let manifest = self.manifest()?;
        in_use.extend(lease::leased(self.store(), &self.root, expiry)?);
        if self.is_named() && manifest.is_none() {
            in_use.extend(Plan::latest(self)?.map(|plan| plan.generation));
        }

        let mut strays = Vec::new();
        if let Some(manifest) = manifest {
            let names: BTreeSet<_> = manifest.files.iter().map(|file| file.name.as_str()).collect();
            strays = generations.remove(&manifest.generation).unwrap_or_default();
            strays.retain(|object| !names.contains(url::file_name(&object.url)));
        }
        generations.retain(|id, _| !in_use.contains(id));
        strays.iter().try_for_each(|object| self.store.delete(&object.url))?;
        generations
            .keys()
            .try_for_each(|id| self.store.delete_folder(&self.generation_folder(id)))?;
        Ok(generations.values().flatten().chain(&strays).map(|object| object.size).sum())
    }

    fn generations(&self) -> Result<BTreeMap<String, Vec<ObjectInfo>>> {
        let folder = self.folder();
        let id_of = |url: &str| {
            let first = url::relative(&folder, url).split('/').next()?;
            generation_id(first, self.prefix()).map(str::to_owned)
        };
        let mut generations = BTreeMap::<_, Vec<_>>::new();
        for object in self.store.list(&folder, &|url| id_of(url).is_some())?.unwrap_or_default() {
            if let Some(id) = id_of(&object.url) {
                generations.entry(id).or_default().push(object);
            }
        }
        Ok(generations)
    }

    pub fn folder(&self) -> String {
        self.name.as_ref().map_or_else(|| self.root.clone(), |name| url::join(&self.root, name))
    }

    fn prefix(&self) -> &'static str {
        if self.is_named() { NAMED_PREFIX } else { UNNAMED_PREFIX }
    }

    fn manifest_url(&self) -> String {
        url::join(&self.folder(), MANIFEST)
    }
}

fn generation_id<'a>(folder: &'a str, prefix: &str) -> Option<&'a str> {
    folder.strip_prefix(prefix).filter(|id| unique_id::is_valid(id))
}

/// A name stays below the checkpoint folder, and clear of the files and folders that are ours.
fn is_valid_name(name: &str) -> bool {
    let is_reserved = |part| {
        [NAMED_PREFIX, UNNAMED_PREFIX].iter().any(|prefix| generation_id(part, prefix).is_some())
    };
    !name.split('/').any(|part| part.starts_with(['_', '.']))
        && !name.contains(|c: char| c == '\\' || c.is_control())
        && !name.split('/').any(|part| part.is_empty() || is_reserved(part))
}
