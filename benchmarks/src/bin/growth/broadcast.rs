//! What the driver sends when all executors read a large broadcast.

use rdd::Result;
use rdd::prelude::*;
use rdd_benchmarks::process::{bytes_sent, in_child, peak_mib, report};

use crate::{expect, scrambled};

const VALUE_MIB: u64 = 32;
const MOST_COPIES: u64 = 3;

pub fn check() -> Result<bool> {
    let mut all_met = true;
    println!("| Executors that read {VALUE_MIB} MiB | The driver sends | Its peak RSS |");
    println!("|--:|--:|--:|");
    for executors in ["4", "32"] {
        let (sent, peak): (u64, u64) = in_child(&["broadcast", executors], "256MiB")?;
        println!("| {executors} | {sent} MiB | {peak} MiB |");
        all_met &= (VALUE_MIB..MOST_COPIES * VALUE_MIB).contains(&sent);
    }
    Ok(all_met)
}

pub fn measure(executors: &str) -> Result<()> {
    let ctx = Context::builder().master(&format!("local-cluster[{executors},1]")).build()?;
    // Scrambled, so that compression does not shrink it.
    let value =
        ctx.broadcast(Vec::from_iter((0..(VALUE_MIB as i64) << 20).step_by(8).map(scrambled)));
    let (tasks, before) = (ctx.default_parallelism(), bytes_sent()?);
    let everywhere = ctx.range(0..0, tasks).barrier();
    let lengths = everywhere.map_partitions(move |_| [size_of_val(&value[..]) as u64 >> 20]);
    expect(lengths.sum()?, tasks as i64 * VALUE_MIB as i64)?;
    report(&((bytes_sent()? - before) >> 20, peak_mib()?))
}
