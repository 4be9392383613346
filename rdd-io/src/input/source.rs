//! Makes an RDD out of splits and a way to read one.

use rdd_codec::push_within;
use rdd_core::{
    Batches, Broadcast, CallSite, Data, Driver, Error, Partition, Rdd, RddBuilder, Result,
    TaskContext,
};

use super::InputFile;
use crate::base::damage::is_damage;

/// A batch ends early once its records took this much input.
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// What a task reads in one go.
pub(crate) trait FileSplit: Data {
    /// The user's file that it is part of.
    fn file(&self) -> Option<&InputFile> {
        None
    }
}

/// An RDD whose partitions read their splits in turn. `open` may capture only handles.
pub(crate) fn source<T: Send + 'static, Split: FileSplit>(
    driver: &Driver,
    site: CallSite,
    partitions: Vec<Vec<Split>>,
    open: impl Fn(&Partition, &Split) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
) -> Rdd<T> {
    define_source(driver, site, partitions, open).build()
}

/// As [`source`], for an RDD that has more to say about itself.
pub(crate) fn define_source<T: Send + 'static, Split: FileSplit>(
    driver: &Driver,
    site: CallSite,
    partitions: Vec<Vec<Split>>,
    open: impl Fn(&Partition, &Split) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
) -> RddBuilder<T> {
    let count = partitions.len();
    let partitions = Broadcast::new(partitions);
    driver.define_fn(site, count, move |partition: &Partition| {
        let (partition, open) = (partition.clone(), open.clone());
        let mut splits = partitions[partition.index()].clone().into_iter();
        Ok(Batches::concat(move || {
            partition.task().check_cancelled()?;
            let Some(split) = splits.next() else { return Ok(None) };
            let records = open(&partition, &split);
            match split.file().filter(|file| file.skip_damaged) {
                Some(file) => until_damage(partition.task(), file, records).map(Some),
                None => records.map(Some),
            }
        }))
    })
}

/// Ends a file where it turns out to be damaged.
fn until_damage<T: 'static>(
    task: &TaskContext,
    file: &InputFile,
    records: Result<Batches<T>>,
) -> Result<Batches<T>> {
    let (task, url) = (task.clone(), file.object.url.clone());
    let skip = move |error: Error| {
        if !is_damage(&error) {
            return Err(error);
        }
        task.warn(format_args!("skipped the damaged rest of {url}: {error}"));
        Ok(())
    };
    match records {
        Err(error) => skip(error).map(|()| Batches::empty()),
        Ok(mut records) => Ok(Batches::from_fn(move |_| {
            records.next().transpose().or_else(|error| skip(error).map(|()| None))
        })),
    }
}

/// The records of `next`, which gives each with the size of its input.
pub(crate) fn batches<T: 'static>(
    mut next: impl FnMut() -> Result<Option<(T, usize)>> + 'static,
) -> Batches<T> {
    // The records before a damaged place count, wherever the batch began.
    let mut damage = None;
    Batches::from_fn(move |wanted| {
        let mut batch = Batches::new_batch(wanted);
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
