//! One complete set of files: writing it with a job, and reading it as an RDD.

use std::collections::HashMap;
use std::sync::Arc;

use rdd_core::plumbing::{as_checkpoint, on_stop};
use rdd_core::storage::Durability;
use rdd_core::{
    Batches, Broadcast, CallSite, Data, Driver, Job, Partition, Rdd, RddBuilder, Result,
    TaskContext,
};

use super::data_file;
use super::home::Home;
use super::lease::Lease;
use super::manifest::{DataFile, Encoding, Manifest};
use crate::base::{unique_id, url};
use crate::rows::shape::Shape;

/// Files that stay in place for as long as this value, or the RDD made from it, lives.
pub(super) struct Generation {
    pub id: String,
    pub files: Vec<DataFile>,
    hold: Hold,
}

/// Gives up its lease when it is dropped, and deletes what is then unused.
struct Hold {
    home: Home,
    lease: Option<Lease>,
}

impl Hold {
    fn release(&self) {
        // Whatever a failure leaves behind is debris, which a later sweep removes.
        if self.lease.as_ref().is_some_and(Lease::release) {
            let _ = self.home.sweep();
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.release();
    }
}

impl Generation {
    /// Computes `rdd` once, and stores it.
    pub fn write<T: Data>(job: &Job, rdd: &Rdd<T>, home: &Home, site: &CallSite) -> Result<Self> {
        let id = unique_id::new()?;
        let hold = Hold { lease: Some(home.lease(&id)?), home: home.clone() };
        let folder = home.generation_folder(&id);
        // Nobody looks for an unnamed checkpoint after a power cut.
        let durability = if home.is_named() { Durability::Machine } else { Durability::Process };
        let run = |rdd: &Rdd<T>, encoding: Encoding| {
            let target = Broadcast::new((folder.clone(), encoding, durability));
            job.run(rdd, move |task: &TaskContext, records: Batches<T>| {
                let (folder, encoding, durability) = &*target;
                data_file::write(task, folder, *encoding, *durability, records)
            })
        };
        let mut partitions = run(rdd, data_file::best_encoding(&Shape::plain::<T>()))?;
        if partitions.iter().any(|files| files.len() > 1) {
            // All files are to have one schema, and the lineage is not to be computed again.
            partitions = run(
                &source(rdd.context(), site.clone(), &folder, partitions).build(),
                Encoding::Binary,
            )?;
        }
        let generation = Self { id, files: partitions.into_iter().flatten().collect(), hold };
        let strays = generation.check_files().map_err(|error| {
            error.advice(
                "the driver and all executors must see the checkpoint folder: use shared storage or S3",
            )
        })?;
        strays.iter().try_for_each(|url| home.store().delete(url))?;
        Ok(generation)
    }

    /// The committed generation of a named checkpoint, if there is one.
    pub fn load(home: &Home) -> Result<Option<(Self, Manifest)>> {
        let mut found = home.manifest()?;
        while let Some(manifest) = found {
            // A reader that may not write does without a lease.
            let hold = Hold { lease: home.lease(&manifest.generation).ok(), home: home.clone() };
            // The lease protects only a generation that was still the committed one after it.
            found = home.manifest()?;
            if found.as_ref() == Some(&manifest) {
                let generation =
                    Self { id: manifest.generation.clone(), files: manifest.files.clone(), hold };
                generation.check_files()?;
                return Ok(Some((generation, manifest)));
            }
        }
        Ok(None)
    }

    pub fn into_rdd<T: Data>(self, driver: &Driver, site: CallSite) -> RddBuilder<T> {
        let folder = self.folder();
        let Self { files, hold, .. } = self;
        let release: Arc<dyn Fn() + Send + Sync> = Arc::new(move || hold.release());
        on_stop(driver, Arc::downgrade(&release));
        let partitions = files.into_iter().map(|file| vec![file]).collect();
        as_checkpoint(source(driver, site, &folder, partitions).keeping(release))
    }

    fn folder(&self) -> String {
        self.hold.home.generation_folder(&self.id)
    }

    /// Fails if a file is missing or cut. Returns the URLs of the folder's other files, which
    /// attempts that did not count left there.
    fn check_files(&self) -> Result<Vec<String>> {
        let folder = self.folder();
        let listed = self.hold.home.store().list(&folder, &|_| true)?.unwrap_or_default();
        let mut found: HashMap<_, _> =
            listed.into_iter().map(|object| (object.url.clone(), object)).collect();
        for file in &self.files {
            let url = url::join(&folder, &file.name);
            data_file::check_size(&url, file, found.remove(&url))?;
        }
        Ok(found.into_keys().collect())
    }
}

fn source<T: Data>(
    driver: &Driver,
    site: CallSite,
    folder: &str,
    partitions: Vec<Vec<DataFile>>,
) -> RddBuilder<T> {
    let count = partitions.len();
    let stored = Broadcast::new((folder.to_owned(), partitions));
    driver.define_fn(site, count, move |partition: &Partition| {
        let (task, folder) = (partition.task().clone(), stored.0.clone());
        let mut files = stored.1[partition.index()].clone().into_iter();
        Ok(Batches::concat(move || {
            files.next().map(|file| data_file::read(&task, &folder, &file)).transpose()
        }))
    })
}
