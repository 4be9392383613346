//! Jobs that shuffle one kind of field each.

use std::collections::HashSet;
use std::path::Path;

use bigdecimal::BigDecimal;
use rdd::Result;
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::files::Status;

/// Saves each person's last action.
pub fn values(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    ctx.json_file::<Value>(data.join("actions.jsonl"))?
        .key_by(|line| line["person"].as_i64())
        .reduce_by_key(|a, b| if a["number"].as_i64() > b["number"].as_i64() { a } else { b })
        .values()
        .save_as_json(out)?;
    Ok("written".into())
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Action {
    View { page: String, seconds: u32 },
    Search { text: String },
    Buy { amount: Decimal },
}

/// Counts those who searched before they first bought, and what they spent.
pub fn enums(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Line {
        person: i64,
        number: i64,
        action: Action,
    }
    let lines = ctx.json_file::<Line>(data.join("actions.jsonl"))?;
    let histories = lines.map(|line| (line.person, (line.number, line.action))).group_by_key();
    let spent = histories.values().filter_map(|mut history| {
        history.sort_by_key(|(number, _)| *number);
        let (mut has_searched, mut spent) = (false, None);
        for (_, action) in history {
            match action {
                Action::View { .. } => {}
                Action::Search { .. } => has_searched = true,
                Action::Buy { amount } if has_searched => *spent.get_or_insert_default() += amount,
                Action::Buy { .. } => return None,
            }
        }
        spent
    });
    count_and_total(spent)
}

pub fn count_and_total(amounts: Rdd<Decimal>) -> Result<String> {
    let each = amounts.map(|amount| (1_u64, amount));
    let (count, total) = each.fold((0, Decimal::ZERO), |a, b| (a.0 + b.0, a.1 + b.1))?;
    Ok(format!("{count} {total:.2}"))
}

/// Finds what is still owed on orders that were paid in part.
pub fn uuids(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Order {
        id: Uuid,
        status: Status,
        amount: Decimal,
    }
    #[derive(Deserialize)]
    struct Payment {
        order_id: Uuid,
        paid: Decimal,
    }
    let orders = (ctx.parquet_file::<Order>(data.join("orders.parquet"))?)
        .filter(|order| order.status != Status::Returned)
        .map(|order| (order.id, order.amount));
    let payments = ctx.parquet_file(data.join("payments.parquet"))?;
    let payments = payments.map(|it: Payment| (it.order_id, it.paid));
    count_and_total(orders.join(&payments).map(|(_, (amount, paid))| amount - paid))
}

/// Finds each person's last order of each day.
pub fn jiff(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Order {
        person: i64,
        day: jiff::civil::Date,
        time: jiff::Timestamp,
    }
    let (count, seconds) = (ctx.parquet_file::<Order>(data.join("orders.parquet"))?)
        .map(|order| ((order.person, order.day), order.time))
        .reduce_by_key(Ord::max)
        .map(|(_, time)| (1_u64, time.as_second()))
        .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))?;
    Ok(format!("{count} {seconds}"))
}

/// Adds up the time from each person's first order to the last.
pub fn time(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Order {
        person: i64,
        time: time::OffsetDateTime,
    }
    let spans = (ctx.parquet_file::<Order>(data.join("orders.parquet"))?)
        .map(|order| (order.person, (order.time, order.time)))
        .reduce_by_key(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    Ok(spans.map(|(_, (first, last))| (last - first).whole_seconds()).sum()?.to_string())
}

#[derive(Deserialize)]
struct Spending<D> {
    person: i64,
    amount: D,
}

/// Finds the most that a person has spent.
pub fn big_decimal(ctx: &Context, data: &Path) -> Result<String> {
    let totals = (ctx.parquet_file::<Spending<BigDecimal>>(data.join("orders.parquet"))?)
        .map(|order| (order.person, order.amount))
        .reduce_by_key(|a, b| a + b);
    Ok(format!("{:.2}", totals.values().max()?.unwrap_or_default()))
}

/// Counts each person's different tags.
pub fn sets(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Order {
        person: i64,
        tags: Vec<String>,
    }
    let orders = ctx.parquet_file::<Order>(data.join("orders.parquet"))?;
    let sets = orders.map(|order| (order.person, order.tags)).aggregate_by_key(
        HashSet::new(),
        |mut set, tags| {
            set.extend(tags);
            set
        },
        |mut set, other| {
            set.extend(other);
            set
        },
    );
    Ok(sets.map(|(_, set)| set.len() as u64).sum()?.to_string())
}

/// Adds up each person's three largest orders.
pub fn top_three(ctx: &Context, data: &Path) -> Result<String> {
    let orders = ctx.parquet_file::<Spending<Decimal>>(data.join("orders.parquet"))?;
    let amounts = orders.map(|order| (order.person, order.amount)).group_by_key().values();
    let largest = amounts.flat_map(|mut amounts| {
        amounts.sort();
        amounts.into_iter().rev().take(3)
    });
    Ok(format!("{:.2}", largest.fold(Decimal::ZERO, |a, b| a + b)?))
}
