//! Prints what a record costs to encode and decode, checksum included.
//!
//! `cargo run --release -p rdd-codec --example speed`

use std::hint::black_box;
use std::time::Instant;

use chrono::DateTime;
use compact_str::{CompactString, format_compact};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd_codec::{Compression, Result, decode_block, encode_block};
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const RECORDS: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
    price: f64,
    discount: Option<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Event {
    Paid { id: u64, cents: u32 },
}

fn main() -> Result<()> {
    println!("{:<24} {:>9} {:>9} {:>7}", "record", "encode ns", "decode ns", "bytes");
    measure("(i64, i64)", |n| ((n >> 40) as i64, (n % 1000) as i64))?;
    measure("(u32, f64)", |n| (n as u32, n as f64))?;
    measure("[f64; 10]", |n| std::array::from_fn::<_, 10, _>(|i| n as f64 / (i as f64 + 1.1)))?;
    measure("struct with an Option", |id| Order {
        id,
        price: id as f64,
        discount: (id % 8 == 0).then_some(0.1),
    })?;
    measure("(String, u64)", |n| (format!("word{}", n % 50_000), n))?;
    measure::<(CompactString, _)>("(CompactString, u64)", |n| {
        (format_compact!("word{}", n % 50_000), n)
    })?;
    measure("Vec<u8> of 100", |n| (0..100).map(|i| n.rotate_left(i) as u8).collect::<Vec<_>>())?;
    measure("Vec<u32> of 20", |n| (0..20).map(|i| (n >> i) as u32).collect::<Vec<_>>())?;
    measure("(Decimal, DateTime)", |n| {
        (Decimal::new((n >> 40) as i64, 2), DateTime::from_timestamp_nanos(n as i64))
    })?;
    measure("Vec<f32> of 384", |n| (0..384).map(|i| n.rotate_left(i) as f32).collect::<Vec<_>>())?;
    measure("enum with a tag", |id| Event::Paid { id, cents: id as u32 })?;
    measure("repetitive String", |n| format!("{n:>100}"))?;
    measure("serde_json::Value", |n| serde_json::json!({"id": n, "tags": ["a", "b"]}))
}

fn measure<T: Serialize + DeserializeOwned>(name: &str, record: impl Fn(u64) -> T) -> Result<()> {
    let mut random = Pcg64::seed_from_u64(1);
    let records: Vec<T> = (0..RECORDS).map(|_| record(random.random())).collect();
    let block = encode_block(&records, Compression::IfItPays)?;
    let encode = least_nanoseconds(|| encode_block(black_box(&records), Compression::IfItPays))?;
    let decode = least_nanoseconds(|| decode_block::<T>(black_box(&block)))?;
    let bytes = block.len() as f64 / RECORDS as f64;
    println!("{name:<24} {encode:>9.1} {decode:>9.1} {bytes:>7.1}");
    Ok(())
}

/// For each record, in the best of many runs.
fn least_nanoseconds<R>(run: impl Fn() -> Result<R>) -> Result<f64> {
    let mut least = f64::INFINITY;
    for _ in 0..200 {
        let start = Instant::now();
        let result = black_box(run()?);
        least = least.min(start.elapsed().as_secs_f64());
        drop(result);
    }
    Ok(least * 1e9 / RECORDS as f64)
}
