//! Makes an RDD out of splits and a way to read one.

use rdd_core::{Batches, Broadcast, CallSite, Data, Driver, Partition, Rdd, Result, TaskContext};

/// A batch ends early once its records took this much input.
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// An RDD whose partitions read their splits in turn. `open` may capture only handles.
pub(crate) fn source<T: Send + 'static, Split: Data>(
    driver: &Driver,
    site: CallSite,
    partitions: Vec<Vec<Split>>,
    open: impl Fn(&TaskContext, &Split) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
) -> Rdd<T> {
    let count = partitions.len();
    let partitions = Broadcast::new(partitions);
    driver.source(site, count, move |partition: &Partition| {
        let (task, open) = (partition.task().clone(), open.clone());
        let mut splits = partitions[partition.index()].clone().into_iter();
        Ok(Batches::concat(move || {
            task.check_cancelled()?;
            splits.next().map(|split| open(&task, &split)).transpose()
        }))
    })
}

/// The records of `next`, which gives each with the size of its input.
pub(crate) fn batches<T: 'static>(
    mut next: impl FnMut() -> Result<Option<(T, usize)>> + 'static,
) -> Batches<T> {
    Batches::from_fn(move |wanted| {
        let mut batch = Vec::with_capacity(wanted);
        let mut bytes = 0;
        while batch.len() < wanted && bytes < BATCH_BYTES {
            let Some((record, size)) = next()? else { break };
            batch.push(record);
            bytes += size;
        }
        Ok((!batch.is_empty()).then_some(batch))
    })
}
