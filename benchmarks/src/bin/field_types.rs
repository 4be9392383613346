//! What each type of field adds to a shuffle.
//!
//! It repartitions records of an id and one field, and then as many records that take the same
//! bytes as integers: in an array or, if the field owns memory, in a `Vec`. Both are made before the
//! clock starts. The time to clone each record and drop it stands beside them, since a type costs
//! that without any engine.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::needs_drop;
use std::time::Instant;

use chrono::DateTime;
use rdd::Result;
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

const BYTES: usize = 64 << 20;
const MOST_RECORDS: usize = 2_000_000;

#[derive(Clone, Serialize, Deserialize)]
enum Plain {
    Open,
    Paid(i64),
    Shipped { parcel: u32, days: u8 },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Open,
    Shipped { parcel: u32, days: u8 },
}

/// Nanoseconds for each record: of a shuffle, and of a pass without one.
fn cost<T: Data>(ctx: &Context, count: usize, field: impl Fn(i64) -> T) -> Result<[f64; 2]> {
    let number = |id: i64| (id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 >> 33;
    let records = ctx.parallelize((0..count as i64).map(|id| (id, field(number(id).abs()))), 4);
    let least = |records: Rdd<(i64, T)>, shuffles: bool| {
        (0..5).try_fold(f64::INFINITY, |least, _| -> Result<f64> {
            let start = Instant::now();
            let records = if shuffles { records.repartition(4) } else { records.clone() };
            records.for_each(|record| drop(std::hint::black_box(record)))?;
            Ok(least.min(start.elapsed().as_secs_f64() * 1e9 / count as f64))
        })
    };
    Ok([least(records.clone(), true)?, least(records, false)?])
}

/// `words` is the size of the field's values, in 64-bit integers.
fn compare<T: Data>(ctx: &Context, name: &str, words: usize, field: fn(i64) -> T) -> Result<()> {
    if std::env::args().nth(1).is_some_and(|only| !name.contains(&only)) {
        return Ok(());
    }
    let count = MOST_RECORDS.min(BYTES / (size_of::<T>() + 8 * words));
    let spread = |n: i64, at: usize| n.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(at as u32);
    let [integers, _] = match words {
        _ if needs_drop::<T>() => {
            cost(ctx, count, |n| Vec::from_iter((0..words).map(|at| spread(n, at))))?
        }
        1 => cost(ctx, count, |n| spread(n, 0))?,
        _ => cost(ctx, count, |n| [spread(n, 0), spread(n, 1)])?,
    };
    let [shuffle, copy] = cost(ctx, count, field)?;
    println!("| {name} | {shuffle:.0} | {copy:.0} | {integers:.0} | {:.2} |", shuffle / integers);
    Ok(())
}

fn main() -> Result<()> {
    let ctx = &Context::from_env()?;
    println!("| Field | ns to shuffle | ns only to clone and drop | ns as integers | Ratio |");
    println!("|---|--:|--:|--:|--:|");
    compare(ctx, "Decimal", 2, |n| Decimal::new(n, 2))?;
    compare(ctx, "BigDecimal", 2, |n| bigdecimal::BigDecimal::new(n.into(), 2))?;
    compare(ctx, "chrono's DateTime", 2, |n| DateTime::from_timestamp(n, 0))?;
    compare(ctx, "chrono's NaiveDate", 1, |n| Some(DateTime::from_timestamp(n, 0)?.date_naive()))?;
    compare(ctx, "jiff's Timestamp", 2, |n| jiff::Timestamp::from_second(n).ok())?;
    compare(ctx, "jiff's Date", 1, |n| jiff::civil::date(2000 + (n % 30) as i16, 2, 28))?;
    compare(ctx, "time's OffsetDateTime", 2, |n| {
        time::OffsetDateTime::from_unix_timestamp(n).ok()
    })?;
    compare(ctx, "Uuid", 2, |n| uuid::Uuid::from_u128((n as u128).wrapping_pow(5)))?;
    compare(ctx, "an enum", 1, |n| match n % 3 {
        0 => Plain::Open,
        1 => Plain::Paid(n),
        _ => Plain::Shipped { parcel: n as u32, days: 3 },
    })?;
    compare(ctx, "an enum with `tag`", 1, |n| match n % 3 {
        0 => Tagged::Open,
        _ => Tagged::Shipped { parcel: n as u32, days: 3 },
    })?;
    compare(ctx, "Value", 4, |n| serde_json::json!({"id": n, "tags": ["a", "b"]}))?;
    compare(ctx, "HashSet of 4 integers", 4, |n| HashSet::from([n, n / 2, n / 3, n / 5]))?;
    compare(ctx, "HashMap of 2 strings", 4, |n| {
        HashMap::from([("channel".to_owned(), (n % 9).to_string()), ("id".into(), n.to_string())])
    })?;
    compare(ctx, "BTreeMap of 2 integers", 4, |n| BTreeMap::from([(n, n / 2), (n / 3, n / 5)]))?;
    compare(ctx, "an embedding of 384", 192, |n| {
        Vec::from_iter((0..384).map(|at| (n as f32 + at as f32).sin()))
    })
}
