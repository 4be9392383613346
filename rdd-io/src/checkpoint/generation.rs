//! One complete set of files: writing it with a job, and reading it as an RDD.

use std::collections::HashMap;
use std::sync::Arc;

use rdd_core::plumbing::{SourceFiles, as_checkpoint, on_stop, reading_files, run_in_portions};
use rdd_core::storage::{Durability, ObjectInfo};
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

pub(super) const SHARE_THE_FOLDER: &str =
    "the driver and all executors must see the checkpoint folder: use shared storage or S3";

/// Files that stay in place for as long as this value, or the RDD made from it, lives.
pub(super) struct Generation {
    pub id: String,
    pub files: Vec<DataFile>,
    /// As the store has described each, once they are checked.
    objects: Vec<ObjectInfo>,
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
    /// Leases a generation that is still to be filled.
    pub fn begin(home: &Home, id: String) -> Result<Self> {
        let hold = Hold { lease: Some(home.lease(&id)?), home: home.clone() };
        Ok(Self { id, files: Vec::new(), objects: Vec::new(), hold })
    }

    /// Computes `rdd` once, and stores it.
    pub fn write<T: Data>(job: &Job, rdd: &Rdd<T>, home: &Home, site: &CallSite) -> Result<Self> {
        let mut generation = Self::begin(home, unique_id::new()?)?;
        let partitions =
            generation.store(job, (rdd, site), data_file::best_encoding(&Shape::plain::<T>()))?;
        let strays = generation.take_files::<T>(job, site, partitions)?;
        strays.iter().try_for_each(|url| home.store().delete(url))?;
        Ok(generation)
    }

    fn store<T: Data>(
        &self,
        job: &Job,
        (rdd, site): (&Rdd<T>, &CallSite),
        encoding: Encoding,
    ) -> Result<Vec<Vec<DataFile>>> {
        // Nobody looks for an unnamed checkpoint after a power cut.
        let durability =
            if self.hold.home.is_named() { Durability::Machine } else { Durability::Process };
        let target = Broadcast::new((self.folder(), encoding, durability));
        let tasks = run_in_portions(job, rdd, move |task: &TaskContext, records: Batches<T>| {
            let (folder, encoding, durability) = &*target;
            let durability = task.portion().map_or(*durability, |_| Durability::Process);
            Ok((
                task.partition_id(),
                data_file::write(task, folder, *encoding, durability, records)?,
            ))
        })?;
        let mut partitions = vec![Vec::new(); rdd.num_partitions()];
        tasks.into_iter().for_each(|(partition, files)| partitions[partition].extend(files));
        self.join_portions(job, site, partitions, durability)
    }

    /// Makes one file of the files of each divided partition, if they have one encoding.
    fn join_portions(
        &self,
        job: &Job,
        site: &CallSite,
        mut partitions: Vec<Vec<DataFile>>,
        durability: Durability,
    ) -> Result<Vec<Vec<DataFile>>> {
        let is_divided = |(_, files): &(usize, Vec<DataFile>)| {
            files.len() > 1 && files.iter().all(|file| file.encoding == files[0].encoding)
        };
        let divided = Vec::from_iter(partitions.iter().cloned().enumerate().filter(is_divided));
        if divided.is_empty() {
            return Ok(partitions);
        }
        let tasks = job.context().define_fn(site.clone(), divided.len(), |_| Ok(Batches::empty()));
        let work = Broadcast::new((self.folder(), divided, durability));
        let join = move |task: &TaskContext, _: Batches<()>| {
            let (folder, divided, durability) = &*work;
            let (partition, files) = &divided[task.partition_id()];
            Ok((*partition, data_file::join(task, folder, *partition, files, *durability)?))
        };
        for (partition, file) in job.run(&tasks.build().set_name("gather small files"), join)? {
            partitions[partition] = vec![file];
        }
        Ok(partitions)
    }

    /// Makes what the tasks have written its files. Returns the URLs of the folder's others.
    pub fn take_files<T: Data>(
        &mut self,
        job: &Job,
        site: &CallSite,
        mut partitions: Vec<Vec<DataFile>>,
    ) -> Result<Vec<String>> {
        if partitions.iter().any(|files| files.len() > 1) {
            // All files are to have one schema, and the lineage is not to be computed again.
            let unlisted = |files: Vec<_>| files.into_iter().map(|file| (file, None)).collect();
            let written = partitions.into_iter().map(unlisted).collect();
            let written = source::<T>(job.context(), site.clone(), &self.folder(), written);
            partitions = self.store(job, (&written.build(), site), Encoding::Binary)?;
        }
        self.files = partitions.into_iter().flatten().collect();
        self.check_files().map_err(|error| error.advice(SHARE_THE_FOLDER))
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
                let (id, files) = (manifest.generation.clone(), manifest.files.clone());
                let mut generation = Self { id, files, objects: Vec::new(), hold };
                generation.check_files()?;
                return Ok(Some((generation, manifest)));
            }
        }
        Ok(None)
    }

    pub fn into_rdd<T: Data>(self, driver: &Driver, site: CallSite) -> RddBuilder<T> {
        let folder = self.folder();
        let Self { files, objects, hold, .. } = self;
        let release: Arc<dyn Fn() + Send + Sync> = Arc::new(move || hold.release());
        on_stop(driver, Arc::downgrade(&release));
        let mut objects = objects.into_iter();
        let partitions = files.into_iter().map(|file| vec![(file, objects.next())]).collect();
        as_checkpoint(source(driver, site, &folder, partitions).keeping(release))
    }

    fn folder(&self) -> String {
        self.hold.home.generation_folder(&self.id)
    }

    /// Fails if a file is missing or cut. Returns the URLs of the folder's other files, which
    /// attempts that did not count left there.
    fn check_files(&mut self) -> Result<Vec<String>> {
        let folder = self.folder();
        let listed = self.hold.home.store().list(&folder, &|_| true)?.unwrap_or_default();
        let mut found: HashMap<_, _> =
            listed.into_iter().map(|object| (object.url.clone(), object)).collect();
        let check = |file: &DataFile| {
            let url = url::join(&folder, &file.name);
            data_file::check_size(&url, file, found.remove(&url))
        };
        self.objects = self.files.iter().map(check).collect::<Result<_>>()?;
        Ok(found.into_keys().collect())
    }
}

fn source<T: Data>(
    driver: &Driver,
    site: CallSite,
    folder: &str,
    partitions: Vec<Vec<(DataFile, Option<ObjectInfo>)>>,
) -> RddBuilder<T> {
    let count = partitions.len();
    let stored = Broadcast::new((folder.to_owned(), partitions));
    // By their contents alone, since storing the same records again gives other names.
    let listed = stored.clone();
    let list = move || {
        let describe = |(at, files): (_, &Vec<(DataFile, _)>)| {
            let sums =
                Vec::from_iter(files.iter().map(|(file, _)| (file.rows, file.bytes, &file.crc32)));
            let digest = blake3::hash(format!("{sums:?}").as_bytes());
            (format!("of partition {at} of a checkpoint"), digest.to_hex().to_string())
        };
        listed.1.iter().enumerate().map(describe).collect()
    };
    let source = driver.define_fn(site, count, move |partition: &Partition| {
        let (task, folder) = (partition.task().clone(), stored.0.clone());
        let mut files = stored.1[partition.index()].clone().into_iter();
        Ok(Batches::concat(move || {
            let read = |(file, listed)| data_file::read(&task, &folder, &file, listed);
            files.next().map(read).transpose()
        }))
    });
    reading_files(source, SourceFiles { list: Box::new(list), cut: None })
}
