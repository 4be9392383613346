//! Jobs on the TPC-H tables whose keys are strings.

use std::path::Path;

use rdd::Result;
use rdd::prelude::*;
use serde::Deserialize;

use crate::spaced;

fn by_key(totals: Rdd<(String, f64)>) -> Result<String> {
    let mut totals = totals.reduce_by_key(|a, b| a + b).collect()?;
    totals.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(spaced(totals.iter().map(|(_, total)| format!("{total:.6}"))))
}

/// The value of the orders of each priority, from JSON Lines.
pub fn json(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Order {
        o_orderpriority: String,
        o_totalprice: f64,
    }

    let orders = ctx.json_file::<Order>(data.join("orders.jsonl"))?;
    by_key(orders.map(|o| (o.o_orderpriority, o.o_totalprice)))
}

/// How many different comments the lines have.
pub fn distinct(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Line {
        l_comment: String,
    }

    let lines = ctx.parquet_file::<Line>(data.join("lineitem.parquet"))?;
    Ok(lines.map(|l| l.l_comment).distinct().count()?.to_string())
}

/// The value of the orders in each segment of the market, joined by the customer's name.
pub fn string_join(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Customer {
        c_name: String,
        c_mktsegment: String,
    }

    #[derive(Deserialize)]
    struct Order {
        o_custkey: i64,
        o_totalprice: f64,
    }

    let customers = ctx.parquet_file::<Customer>(data.join("customer.parquet"))?;
    let orders = ctx
        .parquet_file::<Order>(data.join("orders.parquet"))?
        .map(|o| (format!("Customer#{:09}", o.o_custkey), o.o_totalprice));
    by_key(customers.map(|c| (c.c_name, c.c_mktsegment)).join(&orders).values())
}
