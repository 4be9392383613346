//! A daily job: JSON events in, a Parquet table with a folder for each date out.
//!
//! ```sh
//! cargo run --release --example daily_etl -- examples/data/events.jsonl sales
//! cargo run --release --example daily_etl -- examples/data/events.jsonl sales 2024-03-02
//! ```
//!
//! The arguments are `EVENTS TABLE [DATE ..]`; the paths may be on S3. The job replaces the given
//! dates, or else all that have events, and leaves the others alone. So it is safe to run again,
//! also after a kill. Then it reads those dates back, and prints the count and the sum of each.

use chrono::{DateTime, NaiveDate, Utc};
use rdd::prelude::*;
use rdd::{Error, Files, SaveOptions, TimeUnit};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Event {
    at: DateTime<Utc>,
    user: String,
    /// Only a sale has one.
    amount: Option<Decimal>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    date: NaiveDate,
    at: DateTime<Utc>,
    user: String,
    amount: Decimal,
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [events, table, dates @ ..] = &arguments[..] else {
        return Err(Error::other("usage: daily_etl EVENTS TABLE [DATE ..]"));
    };
    let dates = dates.iter().map(|date| parse_date(date)).collect::<rdd::Result<Vec<_>>>()?;

    let sales = ctx.json_file::<Event>(events)?.filter_map(|Event { at, user, amount }| {
        Some(Sale { date: at.date_naive(), at, user, amount: amount? })
    });
    let wanted = sales.filter(rdd::capture!([dates] | sale | is_wanted(dates, sale.date)));
    let options = SaveOptions::default()
        .partition_by(["date"])
        .overwrite_partitions(true)
        .timestamp_unit(TimeUnit::Micros)
        .decimal("amount", 12, 2);
    wanted.save_as_parquet_with(table, options)?;

    // The folders of other dates are not even listed.
    let written = Files::new(table).partition_filter("date", |date| {
        date.and_then(|date| date.parse().ok()).is_some_and(|date| is_wanted(&dates, date))
    });
    let totals = (ctx.parquet_file::<Sale>(written)?)
        .map(|sale| (sale.date, (1_u64, sale.amount)))
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1));
    for (date, (count, sum)) in totals.sort_by_key().collect()? {
        println!("{date} {count} {sum}");
    }
    Ok(())
}

fn is_wanted(dates: &[NaiveDate], date: NaiveDate) -> bool {
    dates.is_empty() || dates.contains(&date)
}

fn parse_date(text: &str) -> rdd::Result<NaiveDate> {
    text.parse().map_err(|_| Error::other(format!("{text:?} is no date like 2024-03-01")))
}
