//! One job on a Delta table. `benchmarks/delta/run` makes the table, and times delta-rs beside it.
//!
//! The arguments are `JOB TABLE INPUT`. It prints the job's seconds, its count and its peak memory.

use std::time::Instant;

use chrono::{DateTime, NaiveDate, Utc};
use compact_str::CompactString;
use rdd::prelude::*;
use rdd::{Error, Result, SaveOptions};
use rdd_benchmarks::process::{peak_mib, report};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    id: i64,
    date: NaiveDate,
    at: DateTime<Utc>,
    user: CompactString,
    country: CompactString,
    product: i32,
    amount: f64,
}

#[derive(Deserialize)]
struct Buyer {
    user: CompactString,
}

fn main() -> Result<()> {
    let ctx = Context::from_env()?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [job, table, input] = &arguments[..] else {
        return Err(Error::other("usage: delta JOB TABLE INPUT"));
    };
    let start = Instant::now();
    let count = match job.as_str() {
        "scan" => ctx.delta(table)?.batches()?.map(|batch| batch.num_rows() as u64).sum()?,
        "records" => ctx.delta(table)?.records::<Sale>()?.map(std::hint::black_box).count()?,
        "open" => ctx.delta(table)?.records::<Sale>()?.num_partitions() as u64,
        "append" => {
            let options = SaveOptions::default().append(true);
            ctx.parquet_file::<Sale>(input)?.save_as_delta_with(table, options).map(|()| 0)?
        }
        "delete" => ctx
            .delta(table)?
            .delete_where(rdd::capture!([input] move |row: &Buyer| row.user == input))?,
        "upsert" => ctx
            .delta(table)?
            .upsert(&ctx.parquet_file::<Sale>(input)?, |sale| sale.id)
            .map(|()| 0)?,
        other => return Err(Error::other(format!("there is no job {other}"))),
    };
    report(&(start.elapsed().as_secs_f64(), count, peak_mib()?))
}
