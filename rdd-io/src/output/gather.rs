//! Keeps a partitioned save from writing a tiny file for each task in each folder.
//!
//! A task writes only the folders for which it has much. It sets the rest aside in one object of
//! the staging folder, or on a [`Shelf`]. A second round gathers what neighbouring tasks have set
//! aside for a folder into one file, so the records keep their order.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use rdd_core::plumbing::scratch_folder;
use rdd_core::storage::{CheckpointStorage, Durability, ObjectWriter, Stores};
use rdd_core::{Data, Error, ErrorKind, Result, TaskContext};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::attempt::Written;
use super::pieces::{Pieces, flatten};
use crate::base::{parallel, url};

/// With fewer, a folder gets few files anyway.
pub(super) const LEAST_TASKS: usize = 4;
/// A task sets a folder's records aside if they take less memory than this.
pub(super) const SMALL_BYTES: usize = 8 << 20;
/// What one task of the second round fetches.
const GATHERED_BYTES: u64 = 32 << 20;

/// What one task has set aside for one folder.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Leftover {
    pub folder: String,
    /// Equal for pieces that may share a file.
    layout: u64,
    /// The task's partition, and its portion of that.
    pub place: (usize, Option<usize>),
    object: String,
    range: Range<u64>,
}

impl Leftover {
    fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// The leftovers that make one file, in order.
pub(super) type LeftoverRun = Vec<Leftover>;

/// All tasks go through their folders in this order, so that a later one finds its part of an
/// object in one range.
pub(super) fn rank(folder: &str) -> u32 {
    crc32fast::hash(folder.as_bytes())
}

/// Spares a distant store what tasks set aside, if they all run in the driver's process. It is a
/// scratch folder, which goes with the last clone.
#[derive(Clone, Default)]
pub(super) struct Shelf(Option<Arc<OnceLock<Option<TempDir>>>>);

impl Shelf {
    pub(super) fn beside(folder: &str) -> Self {
        Self((!url::is_local(folder)).then(Arc::default))
    }

    /// `None` also if there is no local store, or no scratch folder can be made.
    pub(super) fn folder(&self, task: &TaskContext) -> Option<String> {
        let make = || tempfile::tempdir_in(scratch_folder(task).ok()?).ok();
        let folder = url::resolve(self.0.as_ref()?.get_or_init(make).as_ref()?.path()).ok()?;
        task.stores().get(&folder).is_ok().then_some(folder)
    }
}

/// The object that a task sets records aside in.
pub(super) struct Aside {
    writer: Box<dyn ObjectWriter>,
    url: String,
    size: u64,
}

impl Aside {
    pub(super) fn create(store: &dyn CheckpointStorage, url: String) -> Result<Self> {
        Ok(Self { writer: store.create(&url)?, url, size: 0 })
    }

    pub(super) fn add<P: Data>(
        &mut self,
        folder: &str,
        layout: u64,
        place: (usize, Option<usize>),
        pieces: &[P],
    ) -> Result<Leftover> {
        let start = self.size;
        let block = lz4_flex::compress_prepend_size(&rdd_codec::to_vec(pieces)?);
        self.writer.write_all(&crc32fast::hash(&block).to_le_bytes())?;
        self.writer.write_all(&block)?;
        self.size += (size_of::<u32>() + block.len()) as u64;
        let (folder, object) = (folder.to_owned(), self.url.clone());
        Ok(Leftover { folder, layout, place, object, range: start..self.size })
    }

    pub(super) fn finish(self) -> Result<()> {
        self.writer.commit(Durability::Process)
    }
}

/// The runs of each task of the second round, given what each of the first has reported.
pub(super) fn plan(reports: &[Written], cores: usize) -> Vec<Vec<LeftoverRun>> {
    let mut folders = BTreeMap::<_, Vec<LeftoverRun>>::new();
    for report in reports {
        for leftover in &report.leftovers {
            let runs = folders.entry((rank(&leftover.folder), &*leftover.folder)).or_default();
            let has_room = |run: &&mut LeftoverRun| {
                run.first().is_none_or(|first| first.layout == leftover.layout)
                    && bytes_of(run) + leftover.bytes() <= GATHERED_BYTES
            };
            match runs.last_mut().filter(has_room) {
                Some(run) => run.push(leftover.clone()),
                None => runs.push(vec![leftover.clone()]),
            }
        }
        // A file of the first round stands between what comes before it and after.
        for folder in report.parts.iter().map(|part| url::split(&part.name).0) {
            folders.entry((rank(folder), folder)).or_default().push(LeftoverRun::new());
        }
    }
    let runs = Vec::from_iter(folders.into_values().flatten().filter(|run| !run.is_empty()));
    let total: u64 = runs.iter().map(|run| bytes_of(run)).sum();
    let share = total.div_ceil(cores.max(1) as u64).min(GATHERED_BYTES);
    let (mut tasks, mut taken) = (Vec::<Vec<LeftoverRun>>::new(), 0);
    for run in runs {
        let bytes = bytes_of(&run);
        match tasks.last_mut().filter(|_| taken < share && taken + bytes <= GATHERED_BYTES) {
            Some(task) => task.push(run),
            None => {
                tasks.push(vec![run]);
                taken = 0;
            }
        }
        taken += bytes;
    }
    tasks
}

fn bytes_of(run: &[Leftover]) -> u64 {
    run.iter().map(Leftover::bytes).sum()
}

/// Fetches the leftovers of some runs, with one request for each object that has any.
pub(super) fn fetch<P: Data>(stores: &Stores, runs: &[LeftoverRun]) -> Result<Vec<Pieces<P>>> {
    let mut spans = BTreeMap::<&str, Range<u64>>::new();
    for Leftover { object, range, .. } in runs.iter().flatten() {
        let span = spans.entry(object).or_insert(range.clone());
        *span = span.start.min(range.start)..span.end.max(range.end);
    }
    let Some(store) = spans.keys().next().map(|url| stores.get(url)).transpose()? else {
        return Ok(Vec::new());
    };
    let fetched = parallel::map(&*store, &Vec::from_iter(&spans), |&(&url, span)| {
        let missing = || Error::new(ErrorKind::NotFound, format!("{url} is missing"));
        Ok((url, store.read(&store.head(url)?.ok_or_else(missing)?, span.clone())?))
    })?;
    let fetched = BTreeMap::from_iter(fetched);
    let block = |Leftover { object, range, .. }: &Leftover| {
        let offset = |position: u64| (position - spans[&**object].start) as usize;
        (object.clone(), fetched[&**object].slice(offset(range.start)..offset(range.end)))
    };
    let pieces = |run: &LeftoverRun| -> Pieces<P> {
        let blocks = Vec::from_iter(run.iter().map(block)).into_iter();
        flatten(blocks.map(|(url, block)| decode(block).map_err(|error| error.context(url))))
    };
    Ok(runs.iter().map(pieces).collect())
}

fn decode<P: Data>(mut block: Bytes) -> Result<Vec<P>> {
    if block.try_get_u32_le().ok() != Some(crc32fast::hash(&block)) {
        return Err(Error::invalid_data("it is damaged"));
    }
    let bytes = lz4_flex::decompress_size_prepended(&block).map_err(Error::invalid_data)?;
    Ok(rdd_codec::from_slice(&bytes)?)
}
