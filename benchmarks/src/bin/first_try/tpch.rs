//! Everyday jobs on the TPC-H tables: records with strings, dates and decimals.

use std::path::Path;

use chrono::NaiveDate;
use rdd::Result;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::spaced;

pub fn date(year: i32, month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(year, month, day).unwrap()
}

#[derive(Deserialize)]
pub struct Shipment {
    l_quantity: f64,
    l_extendedprice: f64,
    l_discount: f64,
    l_tax: f64,
    l_returnflag: String,
    l_linestatus: String,
    l_shipdate: NaiveDate,
}

pub fn q1(shipments: Rdd<Shipment>) -> Result<String> {
    let groups = shipments
        .filter(|s| s.l_shipdate <= date(1998, 9, 2))
        .map(|s| {
            let charge = s.l_extendedprice * (1.0 - s.l_discount) * (1.0 + s.l_tax);
            ((s.l_returnflag, s.l_linestatus), (s.l_quantity, charge, 1_u64))
        })
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2))
        .sort_by_key()
        .collect()?;
    Ok(spaced(groups.iter().map(|(_, (quantity, charge, count))| {
        format!("{quantity:.0} {:.0} {count}", charge / 1e3)
    })))
}

#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    c_custkey: i64,
    c_name: String,
    c_mktsegment: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    o_orderkey: i64,
    o_custkey: i64,
    o_totalprice: f64,
    o_orderdate: NaiveDate,
}

#[derive(Deserialize)]
struct Sale {
    l_orderkey: i64,
    l_extendedprice: f64,
    l_discount: f64,
    l_shipdate: NaiveDate,
}

pub fn q3(ctx: &Context, data: &Path) -> Result<String> {
    let customers = ctx
        .parquet_file::<Customer>(data.join("customer.parquet"))?
        .filter(|c| c.c_mktsegment == "BUILDING");
    let orders = ctx
        .parquet_file::<Order>(data.join("orders.parquet"))?
        .filter(|o| o.o_orderdate < date(1995, 3, 15));
    let sales = ctx
        .parquet_file::<Sale>(data.join("lineitem.parquet"))?
        .filter(|s| s.l_shipdate > date(1995, 3, 15));
    let theirs = orders
        .key_by(|o| o.o_custkey)
        .join(&customers.key_by(|c| c.c_custkey))
        .map(|(_, (o, _))| (o.o_orderkey, o.o_orderdate));
    let revenue = sales
        .map(|s| (s.l_orderkey, s.l_extendedprice * (1.0 - s.l_discount)))
        .join(&theirs)
        .map(|(order, (revenue, date))| ((order, date), revenue))
        .reduce_by_key(|a, b| a + b);
    Ok(spaced(revenue.top_by(10, |a, b| a.1.total_cmp(&b.1))?.iter().map(|((order, _), _)| order)))
}

#[derive(Clone, Serialize, Deserialize)]
struct Item {
    l_orderkey: i64,
    l_partkey: i64,
    l_suppkey: i64,
    l_linenumber: i32,
    l_quantity: f64,
    l_extendedprice: f64,
    l_discount: f64,
    l_tax: f64,
    l_returnflag: String,
    l_linestatus: String,
    l_shipdate: NaiveDate,
    l_commitdate: NaiveDate,
    l_receiptdate: NaiveDate,
    l_shipinstruct: String,
    l_shipmode: String,
    l_comment: String,
}

/// Sorts whole rows by date, and writes them back.
pub fn rewrite(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    let items = ctx.parquet_file::<Item>(data.join("lineitem.parquet"))?;
    items.sort_by(|l| (l.l_shipdate, l.l_orderkey)).save_as_parquet(out)?;
    Ok("written".into())
}
