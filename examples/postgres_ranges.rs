//! Reads a PostgreSQL table by ranges of its key, and writes a result for each row to another table.
//! Any task may run twice, and the job may be run again, without a lost or a doubled row.
//!
//! ```sh
//! cargo run --release --example postgres_ranges -- postgres://USER@127.0.0.1/DATABASE
//! ```
//!
//! It reads `documents (id bigint PRIMARY KEY, body text)`, and fills `word_counts`.
//!
//! - All tasks read one snapshot, which the driver keeps open. So a task that runs again gets the
//!   same rows, whatever is written meanwhile.
//! - A task replaces its own range of the results in one transaction. So it does not matter how
//!   often it runs, or where it dies.
//!
//! Other programs see the ranges change one by one. If they must not, write to a new table and
//! rename it at the end.

use std::error::Error;

use clap::Parser;
use postgres::binary_copy::BinaryCopyInWriter;
use postgres::types::Type;
use postgres::{Client, NoTls};
use rdd::prelude::*;
use rdd::{Batches, CallSite, Partition, Records};

/// Counts the words of each row of `documents` into `word_counts`.
#[derive(Parser)]
struct Arguments {
    /// The database, as a URL or as `host=... user=...`
    database: String,
    /// The number of key ranges, each of which is one task
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(i32).range(1..=100_000))]
    ranges: i32,
}

/// The first and the last key.
type KeyRange = (i64, i64);

type Failure = Box<dyn Error + Send + Sync>;

const ROWS_PER_FETCH: usize = 1000;

/// Ranges with about equally many rows, which together cover every possible key.
fn key_ranges(client: &mut Client, count: i32) -> Result<Vec<KeyRange>, postgres::Error> {
    let query = "SELECT min(id) FROM (SELECT id, ntile($1) OVER (ORDER BY id) FROM documents) tiles
                 WHERE ntile > 1 GROUP BY ntile ORDER BY 1";
    let starts = Vec::from_iter(client.query(query, &[&count])?.iter().map(|row| row.get(0)));
    let ends = starts.iter().map(|start: &i64| start - 1).chain([i64::MAX]);
    Ok([i64::MIN].into_iter().chain(starts.iter().copied()).zip(ends).collect())
}

/// The rows of one range. A cursor keeps all but one fetch of them on the server.
fn read(
    database: &str,
    snapshot: &str,
    (first, last): KeyRange,
) -> Result<Batches<(i64, Option<String>)>, postgres::Error> {
    let mut client = Client::connect(database, NoTls)?;
    // The server has made up the snapshot's name, and this statement takes no parameters.
    client.batch_execute(&format!(
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '{snapshot}'"
    ))?;
    client.execute(
        "DECLARE found CURSOR FOR SELECT id, body FROM documents WHERE id BETWEEN $1 AND $2 ORDER BY id",
        &[&first, &last],
    )?;
    let fetch = client.prepare(&format!("FETCH {ROWS_PER_FETCH} FROM found"))?;
    Ok(Batches::from_fn(move |_| {
        let rows = client.query(&fetch, &[]).map_err(rdd::Error::other)?;
        let records = rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
        let records: Result<Vec<_>, postgres::Error> = records.collect();
        Ok(Some(records.map_err(rdd::Error::other)?).filter(|records| !records.is_empty()))
    }))
}

/// Makes `counts` the only rows of their range.
fn replace(
    database: &str,
    (first, last): KeyRange,
    counts: Records<(i64, i64)>,
) -> Result<(), postgres::Error> {
    let mut client = Client::connect(database, NoTls)?;
    let mut transaction = client.transaction()?;
    // An attempt that was given up for lost may still be writing this range.
    transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&first])?;
    transaction.execute("DELETE FROM word_counts WHERE id BETWEEN $1 AND $2", &[&first, &last])?;
    let copy = transaction.copy_in("COPY word_counts (id, words) FROM STDIN BINARY")?;
    let mut copy = BinaryCopyInWriter::new(copy, &[Type::INT8, Type::INT8]);
    for (id, words) in counts {
        copy.write(&[&id, &words])?;
    }
    copy.finish()?;
    transaction.commit()
}

fn count_words(ctx: &Context, Arguments { database, ranges }: Arguments) -> Result<(), Failure> {
    let mut client = Client::connect(&database, NoTls)?;
    client.batch_execute(
        "CREATE TABLE IF NOT EXISTS word_counts (id bigint PRIMARY KEY, words bigint NOT NULL)",
    )?;
    client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
    let snapshot: String = client.query_one("SELECT pg_export_snapshot()", &[])?.get(0);
    let ranges = key_ranges(&mut client, ranges)?;

    let compute = rdd::capture!([database, snapshot, ranges] move |partition: &Partition| {
        read(database, snapshot, ranges[partition.index()]).map_err(rdd::Error::other)
    });
    let documents = ctx.define_fn(CallSite::here("documents"), ranges.len(), compute).build();
    // With no shuffle in between, each partition still has the keys of its range.
    documents
        .map(|(id, body)| (id, body.unwrap_or_default().split_whitespace().count() as i64))
        .try_for_each_partition(rdd::capture!([database, ranges] move |counts| {
            let partition = TaskContext::get().expect("this runs in a task").partition_id();
            replace(database, ranges[partition], counts).map_err(rdd::Error::other)
        }))?;
    println!("replaced {} ranges", ranges.len());
    Ok(())
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    count_words(&ctx, Arguments::parse()).map_err(rdd::Error::other)
}
