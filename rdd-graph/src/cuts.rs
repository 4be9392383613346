//! The two ways in which a run lets go of its earlier rounds, and what follows a loss.

use rdd_codec::{Compression, decode_block, encode_block};
use rdd_core::{Batches, Bytes, Data, Driver, Error, ErrorKind, Job, Rdd, Result, StorageLevel};

use crate::parts::{fill, narrow};

/// How often a run goes back to the same checkpoint, or to its start, before it gives up.
pub(crate) const MAX_SETBACKS: usize = 10;

/// The result of a whole algorithm, which `run` must [`settle`]. Unless there are checkpoints to go
/// back to, `run` starts again after a loss, be that now or in a later job.
pub(crate) fn detach<T: Data>(
    job: &Job,
    run: impl Fn(&Job) -> Result<Rdd<T>> + Send + Sync + 'static,
) -> Result<Rdd<T>> {
    let can_store = can_store(job.context());
    let complete = move |job: &Job| {
        let mut setbacks = if can_store { 0..0 } else { 0..MAX_SETBACKS };
        loop {
            match run(job) {
                Err(error) if error.kind() == ErrorKind::Lost && setbacks.next().is_some() => {}
                results => return results,
            }
        }
    };
    let results = complete(job)?;
    // Either way it is a new RDD, so that `unpersist` cannot reach the only copy.
    if job.context().is_local() || can_store {
        return Ok(narrow(&results, |records| records).partitioned_as(&results).build());
    }
    Ok(results.restored_by(complete))
}

/// Computes an RDD, and lets go of all that it was made from.
pub(crate) fn settle<T: Data>(job: &Job, rdd: Rdd<T>) -> Result<Rdd<T>> {
    if can_store(job.context()) {
        return store(job, &rdd);
    }
    fill(job, &rdd.persist(StorageLevel::MemoryAndDisk))?;
    cut(&rdd);
    job.run(&rdd, |_, _| Ok(()))?;
    Ok(rdd)
}

/// Has the next job cut the lineage of an RDD whose partitions are all in the cache. If one of them
/// is lost, reading it is an error of the kind `Lost`.
pub(crate) fn cut<T: Data>(rdd: &Rdd<T>) {
    rdd.checkpoint_with(|job, rdd| {
        let site = rdd.call_site().clone();
        Ok(job.context().define_fn(site, rdd.num_partitions(), |_| Err(lost())).build())
    });
}

fn lost() -> Error {
    Error::new(ErrorKind::Lost, "the states of some vertices were lost with an executor or a file")
        .advice("give the context a checkpoint folder")
}

/// Whether [`store`] has a place to store in.
pub(crate) fn can_store(ctx: &Driver) -> bool {
    cfg!(feature = "checkpoints") && ctx.checkpoint_dir().is_some()
}

/// The same records, from a reliable checkpoint that is written now. It holds them as bytes, so that
/// no program has to compile a Parquet writer for its states.
pub(crate) fn store<T: Data>(job: &Job, rdd: &Rdd<T>) -> Result<Rdd<T>> {
    let encoded = narrow(rdd, |mut records| {
        Batches::from_fn(move |_| {
            let Some(batch) = records.next() else { return Ok(None) };
            Ok(Some(vec![encode_block(&batch?, Compression::Never)?]))
        })
    });
    let stored = encoded.build();
    store_bytes(job, &stored)?;
    let decoded = narrow(&stored, |blocks| {
        let mut blocks = blocks.records();
        Batches::from_fn(move |_| Ok(blocks.next().map(|it| decode_block(&it)).transpose()?))
    });
    Ok(decoded.partitioned_as(rdd).build())
}

fn store_bytes(job: &Job, bytes: &Rdd<Bytes>) -> Result<()> {
    #[cfg(feature = "checkpoints")]
    rdd_io::Checkpointing::checkpoint(bytes)?;
    job.run(bytes, |_, _| Ok(())).map(drop)
}
