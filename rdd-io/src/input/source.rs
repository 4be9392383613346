//! Makes an RDD out of splits and a way to read one.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rdd_codec::push_within;
use rdd_core::plumbing::{
    AnyBatches, SourceFiles, erased, new_batch, reading_files, typed, with_provenance,
};
use rdd_core::storage::ObjectInfo;
use rdd_core::{
    Batches, Broadcast, CallSite, Data, Driver, Error, Partition, Rdd, Result, TaskContext,
};

use super::ahead::{Ahead, MOST_REQUESTS};
use super::cuts::Cut;
use super::{InputFile, RangedReader};
use crate::base::damage::is_damage;
use crate::tables::Readings;

/// A batch ends early once its records took this much input.
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// A task looks so many files further ahead with each that it reads, so that one which stops early
/// has fetched little.
const LOOK_AHEAD_GROWTH: usize = 8;

/// What a task reads in one go.
pub(crate) trait FileSplit: Data {
    /// Whether opening it takes only [`first_read`](Self::first_read), and tells what else to fetch.
    /// It is then opened as soon as that has arrived.
    const OPENS_EARLY: bool = false;

    /// The file that it is part of.
    fn file(&self) -> &InputFile;

    /// The range that its reader starts with, if that is known.
    fn first_read(&self) -> Option<Range<u64>>;

    /// The bytes that it stands for, if it also reads some of its neighbours'.
    fn own_bytes(&self) -> Option<Range<u64>> {
        None
    }
}

/// A split of a [`source`]. The methods are [`SourcePlan::new`] and [`read_in_turn`]. Written out for
/// each kind of split, they are compiled with the engine, and not in users' programs.
pub(crate) trait SourceSplit: FileSplit {
    fn plan(cut: Cut<Self>) -> SourcePlan<Self>;
    fn read(partitions: &Splits<Self>, partition: &Partition, open: Open<Self>) -> AnyBatches;
}

/// Those of each partition.
pub(crate) type Splits<Split> = Broadcast<Vec<Vec<Split>>>;

pub(crate) type Open<Split> = Box<dyn Fn(&Split, RangedReader) -> Result<AnyBatches>>;

pub(crate) struct SourcePlan<Split> {
    count: usize,
    partitions: Splits<Split>,
    files: SourceFiles,
    readings: Readings,
}

impl<Split: FileSplit> SourcePlan<Split> {
    pub fn new(Cut { partitions, name, readings }: Cut<Split>) -> Self {
        let (count, partitions) = (partitions.len(), Broadcast::new(partitions));
        let files = SourceFiles { list: versions(partitions.clone()), cut: Some(name) };
        Self { count, partitions, files, readings }
    }
}

/// An RDD whose partitions read their splits in turn. `open` may capture only handles.
pub(crate) fn source<T: Send + 'static, Split: SourceSplit>(
    driver: &Driver,
    site: CallSite,
    cut: Cut<Split>,
    open: impl Fn(&Split, RangedReader) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
) -> Rdd<T> {
    let SourcePlan { count, partitions, files, readings } = Split::plan(cut);
    let compute = move |partition: &Partition| {
        let open = open.clone();
        let open = Box::new(move |split: &Split, file| open(split, file).map(erased));
        Ok(typed(Split::read(&partitions, partition, open)))
    };
    with_provenance(reading_files(driver.define_fn(site, count, compute), files).build(), readings)
}

pub(crate) fn read_in_turn<Split: FileSplit>(
    partitions: &Splits<Split>,
    partition: &Partition,
    open: Open<Split>,
) -> AnyBatches {
    let task = partition.task().clone();
    let mut files = InTurn::new(&task, partitions[partition.index()].clone());
    AnyBatches::concat(Box::new(move || {
        task.check_cancelled()?;
        let Some((split, records)) = files.next(&open) else { return Ok(None) };
        match split.file() {
            file if file.skip_damaged => until_damage(&task, file, records).map(Some),
            _ => records.map(Some),
        }
    }))
}

fn versions<Split: FileSplit>(
    partitions: Splits<Split>,
) -> Box<dyn Fn() -> BTreeMap<String, String> + Send + Sync> {
    let version = |split: &Split| {
        let ObjectInfo { url, size, modified, version, .. } = &split.file().object;
        let time = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        (url.clone(), format!("{size} {time} {}", version.as_deref().unwrap_or_default()))
    };
    Box::new(move || partitions.iter().flatten().map(version).collect())
}

/// Opens the splits of a task. Their readers start to fetch, and some are opened, before their turn.
pub(crate) struct InTurn<Split, Opened> {
    task: TaskContext,
    later: std::vec::IntoIter<Split>,
    near: VecDeque<(Split, Result<RangedReader>)>,
    opened: VecDeque<(Split, Result<Opened>)>,
    /// How many splits have had their turn, and how many have a reader.
    turns: usize,
    readers: usize,
    bytes: u64,
    /// Made for the first file that is not local.
    ahead: Option<Arc<Ahead>>,
}

impl<Split: FileSplit, Opened> InTurn<Split, Opened> {
    pub fn new(task: &TaskContext, splits: Vec<Split>) -> Self {
        let bytes = splits.iter().map(|split| split.file().object.size).sum();
        let (task, later) = (task.clone(), splits.into_iter());
        let (near, opened) = Default::default();
        Self { task, later, near, opened, turns: 0, readers: 0, bytes, ahead: None }
    }

    pub fn next(
        &mut self,
        mut open: impl FnMut(&Split, RangedReader) -> Result<Opened>,
    ) -> Option<(Split, Result<Opened>)> {
        self.move_on();
        while let Some((split, reader)) = self.next_to_open() {
            let opened = reader.and_then(|reader| open(&split, reader.owning(split.own_bytes())));
            self.opened.push_back((split, opened));
        }
        self.opened.pop_front()
    }

    /// Gives the next split its turn.
    fn move_on(&mut self) {
        self.ahead.iter().for_each(|ahead| ahead.move_to(self.turns));
        self.turns += 1;
        let end = self.turns + (self.turns * LOOK_AHEAD_GROWTH).min(2 * MOST_REQUESTS);
        for split in self.later.by_ref().take(end - self.readers) {
            let ahead = || {
                let new = || Arc::new(Ahead::new(&self.task, self.bytes));
                Arc::clone(self.ahead.get_or_insert_with(new))
            };
            let reader =
                RangedReader::among(&self.task, split.file().stored(), self.readers, ahead);
            if let (Ok(reader), Some(range)) = (&reader, split.first_read()) {
                reader.expect(&[vec![range]]);
            }
            self.near.push_back((split, reader));
            self.readers += 1;
        }
    }

    /// The next split to open, if it is due or that pays.
    fn next_to_open(&mut self) -> Option<(Split, Result<RangedReader>)> {
        self.near.pop_front_if(|(_, reader)| {
            self.opened.is_empty()
                || (Split::OPENS_EARLY && reader.as_ref().is_ok_and(RangedReader::may_open_early))
        })
    }
}

/// Ends a file where it turns out to be damaged.
fn until_damage(
    task: &TaskContext,
    file: &InputFile,
    records: Result<AnyBatches>,
) -> Result<AnyBatches> {
    let (task, url) = (task.clone(), file.object.url.clone());
    let skip = move |error: Error| {
        if !is_damage(&error) {
            return Err(error);
        }
        task.warn(format_args!("skipped the damaged rest of {url}: {error}"));
        Ok(())
    };
    match records {
        Err(error) => skip(error).map(|()| AnyBatches::empty()),
        Ok(records) => Ok(records.until_error(Box::new(skip))),
    }
}

/// The records of `next`, which gives each with the size of its input.
pub(crate) fn batches<T: 'static>(
    mut next: impl FnMut() -> Result<Option<(T, usize)>> + 'static,
) -> Batches<T> {
    // The records before a damaged place count, wherever the batch began.
    let mut damage = None;
    Batches::from_fn(move |wanted| {
        let mut batch = new_batch(wanted);
        let mut bytes = 0;
        while batch.len() < wanted && bytes < BATCH_BYTES && damage.is_none() {
            match next() {
                Ok(Some((record, size))) => {
                    push_within(&mut batch, record);
                    bytes += size;
                }
                Ok(None) => break,
                Err(error) if is_damage(&error) => damage = Some(error),
                Err(error) => return Err(error),
            }
        }
        if batch.is_empty() { damage.take().map_or(Ok(None), Err) } else { Ok(Some(batch)) }
    })
}
