//! The workloads on Parquet tables.

use std::path::Path;

use compact_str::CompactString;
use rdd::Result;
use rdd::prelude::*;
use serde::Deserialize;

use crate::Summary;
use crate::digest::spaced;

#[derive(Deserialize)]
struct Row {
    key: i64,
    value: i64,
}

#[derive(Deserialize)]
struct Customer {
    customer_id: i64,
    region: CompactString,
}

#[derive(Deserialize)]
struct Order {
    customer_id: i64,
    amount: i64,
}

fn pairs(ctx: &Context, data: &Path) -> Result<Rdd<(i64, i64)>> {
    Ok(ctx.parquet_file(data)?.map(|row: Row| (row.key, row.value)))
}

/// Sums the values of each key.
pub fn aggregate(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let sums = pairs(ctx, data)?.reduce_by_key(|a, b| a + b);
    Ok(sums.map(|(key, sum)| Summary::of(key, sum)).sum()?.to_string())
}

/// Finds the lower median of each key's values.
pub fn group(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let medians = pairs(ctx, data)?.group_by_key().map(|(key, mut values)| {
        let middle = (values.len() - 1) / 2;
        Summary::of(key, *values.select_nth_unstable(middle).1)
    });
    Ok(medians.sum()?.to_string())
}

/// Joins orders with their customers, and sums the amounts of each region.
pub fn join(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let customers = ctx
        .parquet_file(data.join("customers"))?
        .map(|row: Customer| (row.customer_id, row.region));
    let orders =
        ctx.parquet_file(data.join("orders"))?.map(|row: Order| (row.customer_id, row.amount));
    let totals = customers.join(&orders).values().reduce_by_key(|a, b| a + b);
    Ok(spaced(totals.sort_by_key_with(1).values().collect()?))
}
