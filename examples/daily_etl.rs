//! The daily care of a table of sales: JSON events in, a Delta table partitioned by date out.
//!
//! ```sh
//! alias etl='cargo run --release --features delta --example daily_etl --'
//! etl sales load examples/data/events.jsonl
//! etl sales load examples/data/events.jsonl 2024-03-02
//! etl sales correct examples/data/corrections.jsonl
//! etl sales forget grace
//! etl sales tidy
//! ```
//!
//! The paths may be on S3. Each step is one commit, and is safe to run again, also after a kill.
//! Each ends by printing the count and the sum of every date.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};
use rdd::prelude::*;
use rdd::{Error, Result, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

const USAGE: &str =
    "usage: daily_etl TABLE (load EVENTS [DATE ..] | correct EVENTS | forget USER | tidy)";
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Deserialize)]
struct Event {
    id: i64,
    at: DateTime<Utc>,
    user: String,
    /// Only a sale has one.
    amount: Option<Decimal>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    id: i64,
    date: NaiveDate,
    at: DateTime<Utc>,
    user: String,
    amount: Decimal,
}

fn main() -> Result<()> {
    let ctx = Context::from_env()?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    match arguments[..] {
        [table, "load", events, ref dates @ ..] => load(&sales(&ctx, events)?, table, dates)?,
        // A correction may move its sale to another date, or bring one that was missing.
        [table, "correct", events] => {
            ctx.delta(table)?.upsert(&sales(&ctx, events)?, |sale| sale.id)?
        }
        [table, "forget", user] => forget(&ctx, table, user.to_owned())?,
        [table, "tidy"] => {
            ctx.delta(table)?.compact()?;
            ctx.delta(table)?.vacuum(WEEK)?;
        }
        _ => return Err(Error::other(USAGE)),
    }
    report(&ctx, arguments[0])
}

fn sales(ctx: &Context, events: &str) -> Result<Rdd<Sale>> {
    Ok(ctx.json_file::<Event>(events)?.filter_map(|Event { id, at, user, amount }| {
        Some(Sale { id, date: at.date_naive(), at, user, amount: amount? })
    }))
}

/// Replaces the given dates, even if they have no sales any more, or else all that have sales.
fn load(sales: &Rdd<Sale>, table: &str, dates: &[&str]) -> Result<()> {
    let options = SaveOptions::default().partition_by(["date"]).decimal("amount", 12, 2);
    if dates.is_empty() {
        return sales.save_as_delta_with(table, options.overwrite_partitions(true));
    }
    let dates = dates.iter().map(|date| parse_date(date)).collect::<Result<Vec<_>>>()?;
    let wanted = sales.filter(rdd::capture!([dates] move |sale| dates.contains(&sale.date)));
    wanted.save_as_delta_with(table, options.replace_partitions("date", dates))
}

/// Earlier versions keep the rows until a `tidy` a week from now.
fn forget(ctx: &Context, table: &str, user: String) -> Result<()> {
    /// Only this column is read to find the rows.
    #[derive(Deserialize)]
    struct Buyer {
        user: String,
    }
    let deleted = ctx
        .delta(table)?
        .delete_where(rdd::capture!([user] move |row: &Buyer| row.user == *user))?;
    println!("deleted {deleted}");
    Ok(())
}

fn report(ctx: &Context, table: &str) -> Result<()> {
    let totals = (ctx.delta(table)?.records::<Sale>()?)
        .map(|sale| (sale.date, (1_u64, sale.amount)))
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1));
    for (date, (count, sum)) in totals.sort_by_key().collect()? {
        println!("{date} {count} {sum}");
    }
    Ok(())
}

fn parse_date(text: &str) -> Result<NaiveDate> {
    text.parse().map_err(|_| Error::other(format!("{text:?} is no date like 2024-03-01")))
}
