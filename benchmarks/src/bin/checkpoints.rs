//! Stores and reads a checkpoint, or shuffles, in a folder or a bucket: `checkpoints JOB PLACE`.

use std::time::Instant;

use rdd::prelude::*;
use rdd::shuffle::StorageShuffle;
use rdd::{Error, Result};

const PARTITIONS: usize = 16;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [job, place] = &arguments[..] else {
        return Err(Error::invalid_input("usage: checkpoints checkpoint|shuffle PLACE"));
    };
    let ctx = Context::builder().shuffle(StorageShuffle::new(place)).build()?;
    ctx.set_checkpoint_dir(place)?;
    let start = Instant::now();
    let pairs =
        ctx.range(0..4_000_000, PARTITIONS).map(|n| (n.wrapping_mul(2_654_435_761) % 1_000_003, n));
    let stored = match &**job {
        "checkpoint" => pairs.checkpoint()?,
        _ => pairs.reduce_by_key_with(PARTITIONS, i64::max),
    };
    let digest = stored.map(|(key, value)| key ^ value).sum()?;
    println!("digest {digest}\nseconds {}", start.elapsed().as_secs_f64());
    Ok(())
}
