//! Peak memory under a small budget, with large records, wide tables and wide shuffles.

use std::array::from_fn;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use rdd::arrow::array::{ArrayRef, RecordBatch, StringArray};
use rdd::prelude::*;
use rdd::{Error, Result};
use rdd_benchmarks::process::{in_child, peak_mib, report};

use crate::{expect, find, scrambled};

const BUDGET_MIB: u64 = 32;
const HASH_SHUFFLE: &str = "the hash shuffle, 100 by 5,000, with 8 MiB";
const MANY_THREADS: &str = "sort 1 GB on 16 threads, with 128 MiB";

const LARGE: usize = 1_000_000;
const WIDE_ROWS: i64 = 20_000;
const FOREIGN_ROWS: i64 = 60_000;

type Job = fn(&Context, &Path) -> Result<()>;

const CASES: [(&str, Job); 11] = [
    ("cache 3,000 records of 1 MB", |ctx, _| {
        let cached = records(ctx, 3000, |_| LARGE).cache();
        expect(cached.count()? + cached.count()?, 6000)
    }),
    ("sort runs of small and large records", |ctx, _| {
        expect(runs(ctx).sort_by_key().count()?, 13_200)
    }),
    ("group them", |ctx, _| expect(runs(ctx).group_by_key().count()?, 13_200)),
    ("sort records of which one in 500 is large", |ctx, _| {
        expect(rarely_large(ctx).sort_by_key().count()?, 500_000)
    }),
    ("group those", |ctx, _| expect(rarely_large(ctx).group_by_key().count()?, 500_000)),
    (MANY_THREADS, |ctx, _| {
        let records = ctx.range(0..10_000_000, 32).map(|n| (scrambled(n), vec![n as u8; 92]));
        expect(records.sort_by_key().count()?, 10_000_000)
    }),
    ("`flat_map` from one record to 50,000,000", |ctx, _| {
        let many = ctx.range(0..1, 1).flat_map(|_| (0..50_000_000_i64).map(|n| (n, n)));
        expect(many.count()?, 50_000_000)
    }),
    (HASH_SHUFFLE, |ctx, _| {
        expect(ctx.range(0..3_000_000, 100).repartition(5000).count()?, 3_000_000)
    }),
    ("write 500 text columns", |ctx, path| {
        let row = |n: i64| -> Wide {
            from_fn(|a| from_fn(|b| format!("{:032x}", scrambled(n * 500 + (a * 25 + b) as i64))))
        };
        ctx.range(0..WIDE_ROWS, 2).map(row).save_as_parquet(path)
    }),
    ("read those columns", |ctx, path| expect(ctx.parquet_file::<Wide>(path)?.count()?, WIDE_ROWS)),
    ("read 1 GB of 500 text columns in one row group", |ctx, path| {
        let batches = ctx.parquet_batches(path.with_extension("parquet"))?;
        expect(batches.map(|batch| batch.num_rows() as u64).sum()?, FOREIGN_ROWS)
    }),
];

type Wide = [[String; 25]; 20];

fn records(
    ctx: &Context,
    count: i64,
    size: impl Fn(i64) -> usize + Clone + Send + Sync + 'static,
) -> Rdd<(i64, Vec<u8>)> {
    ctx.range(0..count, 4).map(move |n| (scrambled(n), vec![n as u8 | 1; size(n)]))
}

fn runs(ctx: &Context) -> Rdd<(i64, Vec<u8>)> {
    records(ctx, 13_200, |n| if n % 3300 < 3000 { 10 } else { LARGE })
}

fn rarely_large(ctx: &Context) -> Rdd<(i64, Vec<u8>)> {
    records(ctx, 500_000, |n| if n % 500 == 499 { LARGE } else { 10 })
}

/// As other tools write a table by default: a dictionary and pages of 1 MiB for each column.
fn write_foreign_table(path: &Path) -> Result<()> {
    let column = |at: i64| -> (String, ArrayRef) {
        let texts = (0..FOREIGN_ROWS).map(|n| format!("{:032x}", scrambled(n * 500 + at)));
        (format!("c{at}"), Arc::new(StringArray::from_iter_values(texts)))
    };
    let table = RecordBatch::try_from_iter((0..500).map(column)).map_err(Error::other)?;
    let writer = ArrowWriter::try_new(File::create(path)?, table.schema(), None);
    let written = writer.and_then(|mut writer| writer.write(&table).and_then(|()| writer.close()));
    written.map(drop).map_err(Error::other)
}

/// Each job stays within the limit.
pub fn check() -> Result<bool> {
    let (folder, mut all_met) = (tempfile::tempdir()?, true);
    let path = folder.path().join("wide").display().to_string();
    write_foreign_table(&folder.path().join("wide.parquet"))?;
    println!("| With {BUDGET_MIB} MiB | Peak RSS |\n|---|--:|");
    for (case, _) in CASES {
        let budget = match case {
            HASH_SHUFFLE => 8,
            MANY_THREADS => 128,
            _ => BUDGET_MIB,
        };
        let peak: u64 = in_child(&["memory", case, &path], &format!("{budget}MiB"))?;
        println!("| {case} | {peak} MiB |");
        all_met &= peak <= 2 * budget + 64;
    }
    Ok(all_met)
}

pub fn measure(case: &str, path: &Path) -> Result<()> {
    let master = if case == MANY_THREADS { "local[16]" } else { "local[2]" };
    let mut builder = Context::builder().master(master);
    if case == HASH_SHUFFLE {
        builder = builder.shuffle(rdd::shuffle::HashShuffle::new());
    }
    find(&CASES, case)?(&builder.build()?, path)?;
    report(&peak_mib()?)
}
