//! The two ways in which a run lets go of its earlier rounds.

use rdd_codec::{Compression, decode_block, encode_block};
use rdd_core::{Batches, Bytes, Data, Driver, Error, ErrorKind, Job, Rdd, Result};

use crate::parts::narrow;

/// Has the next job cut the lineage of an RDD whose partitions are all in the cache. If one of them
/// is lost, reading it is an error of the kind `Lost`.
pub(super) fn cut<T: Data>(rdd: &Rdd<T>) {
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
pub(super) fn can_store(ctx: &Driver) -> bool {
    cfg!(feature = "checkpoints") && ctx.checkpoint_dir().is_some()
}

/// The same records, from a reliable checkpoint that is written now. It holds them as bytes, so that
/// no program has to compile a Parquet writer for its states.
pub(super) fn store<T: Data>(job: &Job, rdd: &Rdd<T>) -> Result<Rdd<T>> {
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
