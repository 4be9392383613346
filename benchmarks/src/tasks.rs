//! Many tiny tasks and many tiny jobs: what scheduling costs.

use std::path::Path;

use rdd::Result;
use rdd::prelude::*;

use crate::digest::mix;

/// One job of 10,000 tasks, and then 200 jobs of two stages.
pub fn run(ctx: &Context, _data: &Path, _out: &Path) -> Result<String> {
    let squares = ctx.range(0..10_000, 10_000).map(|i| i * i).sum()?;
    let mut checksum = 0;
    for job in 0..200_i64 {
        let job = ctx.broadcast(job);
        let pairs = ctx.range(0..1000, 8).map(move |i| (i % 16, i + *job));
        let sums = pairs.reduce_by_key_with(8, |a, b| a + b).collect()?;
        checksum += sums.into_iter().map(|(key, sum)| mix(key + 1, sum)).sum::<i64>();
    }
    Ok(format!("{squares} {checksum}"))
}
