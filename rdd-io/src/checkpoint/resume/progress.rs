//! The job of one run: it finds the partitions that earlier runs have finished, and computes the rest.
//!
//! A task stores its partition's files, and then a *receipt* that lists them. The receipt's name has
//! the basis that the task read, so partitions of different bases never meet.

use std::collections::{BTreeSet, HashMap};

use rdd_core::plumbing::{run_on_some, settle_basis};
use rdd_core::storage::{Durability, ObjectInfo};
use rdd_core::{Batches, Broadcast, Data, Error, Job, Rdd, Result, TaskContext};

use crate::base::{parallel, url};
use crate::checkpoint::generation::SHARE_THE_FOLDER;
use crate::checkpoint::home::Home;
use crate::checkpoint::manifest::DataFile;
use crate::checkpoint::plan::Plan;
use crate::checkpoint::{data_file, document};
use crate::rows::shape::Shape;

const RECEIPT_FORMAT: &str = "rdd-resume-receipt";
const RECEIPT_PREFIX: &str = "_finished-";

/// The files of one partition.
type Receipt = Vec<DataFile>;

pub(super) struct RunProgress<'a> {
    pub home: &'a Home,
    pub plan: &'a Plan,
}

impl RunProgress<'_> {
    /// The files of each partition.
    pub fn complete<T: Data>(&self, job: &Job, rdd: &Rdd<T>) -> Result<Vec<Receipt>> {
        let basis = settle_basis(job, rdd)?.unwrap_or_else(|| self.plan.run.clone());
        let mut receipts = self.receipts(job, &basis, rdd.num_partitions())?;
        let missing = Vec::from_iter((0..receipts.len()).filter(|&at| receipts[at].is_none()));

        let encoding = data_file::best_encoding(&Shape::plain::<T>());
        let target = Broadcast::new((self.folder(), basis, self.plan.url(self.home), encoding));
        let store = move |task: &TaskContext, records: Batches<T>| {
            let (folder, basis, plan, encoding) = &*target;
            let store = task.stores().get(folder)?;
            if store.head(plan)?.is_none() {
                return Err(lost_name().advice(format_args!("if not, {SHARE_THE_FOLDER}")));
            }
            let files = data_file::write(task, folder, *encoding, Durability::Machine, records)?;
            let receipt = url::join(folder, &receipt_name(task.partition_id(), basis));
            store.put(&receipt, &document::encode(RECEIPT_FORMAT, &files)?, Durability::Machine)?;
            Ok(files)
        };
        for (at, files) in missing.clone().into_iter().zip(run_on_some(job, rdd, missing, store)?) {
            receipts[at] = Some(files);
        }
        Ok(receipts.into_iter().flatten().collect())
    }

    fn folder(&self) -> String {
        self.home.generation_folder(&self.plan.generation)
    }

    /// The receipt of each partition that is finished on this basis. Tells the user of others.
    fn receipts(&self, job: &Job, basis: &str, partitions: usize) -> Result<Vec<Option<Receipt>>> {
        let (store, name) = (self.home.store(), self.home.name());
        let listed = store.list(&self.folder(), &|_| true)?.unwrap_or_default();
        let objects: HashMap<&str, &ObjectInfo> =
            listed.iter().map(|object| (url::file_name(&object.url), object)).collect();
        let is_whole = |file: &DataFile| {
            file.is_valid() && objects.get(&*file.name).is_some_and(|it| it.size == file.bytes)
        };
        let urls = Vec::from_iter(
            (0..partitions).map(|at| objects.get(&*receipt_name(at, basis)).map(|it| &it.url)),
        );
        let receipts = parallel::map(store, &urls, |url| {
            let bytes = url.map(|url| store.get(url)).transpose()?.flatten();
            let receipt = bytes.and_then(|it| document::decode(RECEIPT_FORMAT, &it).ok());
            Ok(receipt.filter(|files: &Receipt| !files.is_empty() && files.iter().all(is_whole)))
        })?;

        let found = urls.iter().flatten().count();
        let damaged = found - receipts.iter().flatten().count();
        if damaged > 0 {
            job.context().warn(format_args!(
                "the checkpoint {name:?}: the files of {damaged} finished partitions are missing or \
                 damaged, so those are computed again"
            ));
        }
        let finished = objects.keys().filter_map(|it| it.strip_prefix(RECEIPT_PREFIX));
        let finished = BTreeSet::from_iter(finished.filter_map(|it| Some(it.split_once('-')?.0)));
        if finished.len() > found {
            job.context().warn(format_args!(
                "the checkpoint {name:?}: {} finished partitions are computed again, as a shuffle or \
                 another step before them came out differently in this run; make the closures \
                 before it deterministic, or make its input resumable too",
                finished.len() - found
            ));
        }
        Ok(receipts)
    }
}

fn receipt_name(partition: usize, basis: &str) -> String {
    format!("{RECEIPT_PREFIX}{partition:05}-{basis}")
}

pub(super) fn lost_name() -> Error {
    Error::other("another program has taken over the checkpoint or deleted it")
}
