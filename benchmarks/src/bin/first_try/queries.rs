//! Jobs that join several of the TPC-H tables.

use std::path::Path;

use chrono::NaiveDate;
use rdd::Result;
use rdd::prelude::*;
use serde::Deserialize;

use crate::spaced;
use crate::tpch::date;

#[derive(Deserialize)]
struct Region {
    r_regionkey: i64,
    r_name: String,
}

#[derive(Deserialize)]
struct Nation {
    n_nationkey: i64,
    n_regionkey: i64,
    n_name: String,
}

#[derive(Deserialize)]
struct Supplier {
    s_suppkey: i64,
    s_nationkey: i64,
}

#[derive(Deserialize)]
struct Customer {
    c_custkey: i64,
    c_nationkey: i64,
}

#[derive(Deserialize)]
struct Order {
    o_orderkey: i64,
    o_custkey: i64,
    o_totalprice: f64,
    o_orderdate: NaiveDate,
}

fn suppliers(ctx: &Context, data: &Path) -> Result<Rdd<(i64, i64)>> {
    let suppliers = ctx.parquet_file::<Supplier>(data.join("supplier.parquet"))?;
    Ok(suppliers.map(|s| (s.s_suppkey, s.s_nationkey)))
}

/// The revenue in 1994 from customers in Asia whose supplier is of their own nation.
pub fn q5(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Sale {
        l_orderkey: i64,
        l_suppkey: i64,
        l_extendedprice: f64,
        l_discount: f64,
    }

    let asia = ctx
        .parquet_file::<Region>(data.join("region.parquet"))?
        .filter(|r| r.r_name == "ASIA")
        .map(|r| (r.r_regionkey, ()));
    let nations = ctx
        .parquet_file::<Nation>(data.join("nation.parquet"))?
        .map(|n| (n.n_regionkey, (n.n_nationkey, n.n_name)))
        .join(&asia)
        .map(|(_, (nation, ()))| nation);
    let customers = ctx
        .parquet_file::<Customer>(data.join("customer.parquet"))?
        .map(|c| (c.c_nationkey, c.c_custkey))
        .join(&nations)
        .map(|(nation, (customer, name))| (customer, (nation, name)));
    let orders = ctx
        .parquet_file::<Order>(data.join("orders.parquet"))?
        .filter(|o| (date(1994, 1, 1)..date(1995, 1, 1)).contains(&o.o_orderdate))
        .map(|o| (o.o_custkey, o.o_orderkey))
        .join(&customers)
        .values();
    let revenue = ctx
        .parquet_file::<Sale>(data.join("lineitem.parquet"))?
        .map(|s| (s.l_orderkey, (s.l_suppkey, s.l_extendedprice * (1.0 - s.l_discount))))
        .join(&orders)
        .map(|(_, ((supplier, revenue), (nation, name)))| (supplier, (nation, name, revenue)))
        .join(&suppliers(ctx, data)?)
        .filter(|(_, ((ours, _, _), theirs))| ours == theirs)
        .map(|(_, ((_, name, revenue), _))| (name, revenue))
        .reduce_by_key(|a, b| a + b);
    let ranked = revenue.top_by(5, |a, b| a.1.total_cmp(&b.1))?;
    Ok(spaced(ranked.iter().map(|(name, revenue)| format!("{name} {revenue:.6}"))))
}

/// How many customers have each number of orders without special requests.
pub fn q13(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Remark {
        o_custkey: i64,
        o_comment: String,
    }

    let orders = ctx
        .parquet_file::<Remark>(data.join("orders.parquet"))?
        .filter(|o| !o.o_comment.split_once("special").is_some_and(|it| it.1.contains("requests")))
        .map(|o| (o.o_custkey, 1_u64));
    let customers = ctx.parquet_file::<Customer>(data.join("customer.parquet"))?;
    let counts = customers
        .map(|c| (c.c_custkey, ()))
        .left_outer_join(&orders)
        .map_values(|((), order)| order.unwrap_or(0))
        .reduce_by_key(|a, b| a + b)
        .map(|(_, orders)| (orders, 1_u64))
        .reduce_by_key(|a, b| a + b)
        .sort_by_key();
    Ok(spaced(counts.collect()?.into_iter().flat_map(<[u64; 2]>::from)))
}

/// The customers of the dearest orders of more than 300 pieces.
pub fn q18(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_quantity: f64,
    }

    #[derive(Deserialize)]
    struct Named {
        c_custkey: i64,
        c_name: String,
    }

    let large = ctx
        .parquet_file::<Line>(data.join("lineitem.parquet"))?
        .map(|l| (l.l_orderkey, l.l_quantity))
        .reduce_by_key(|a, b| a + b)
        .filter(|(_, quantity)| *quantity > 300.0);
    let customers = ctx.parquet_file::<Named>(data.join("customer.parquet"))?;
    let orders = ctx
        .parquet_file::<Order>(data.join("orders.parquet"))?
        .map(|o| (o.o_orderkey, (o.o_custkey, o.o_totalprice)))
        .join(&large)
        .map(|(order, ((customer, price), _))| (customer, (price, order)))
        .join(&customers.map(|c| (c.c_custkey, c.c_name)))
        .values();
    let dearest = orders.top_by(10, |(a, _), (b, _)| a.0.total_cmp(&b.0))?;
    Ok(spaced(dearest.iter().map(|((_, order), name)| format!("{name} {order}"))))
}

/// The pieces that each nation supplies, if one supplier gets all lines of up to 25.
pub fn skewed_join(ctx: &Context, data: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Line {
        l_suppkey: i64,
        l_quantity: f64,
    }

    let pieces = ctx
        .parquet_file::<Line>(data.join("lineitem.parquet"))?
        .map(|l| (if l.l_quantity <= 25.0 { 1 } else { l.l_suppkey }, l.l_quantity))
        .join(&suppliers(ctx, data)?)
        .map(|(_, (quantity, nation))| (nation, quantity))
        .reduce_by_key(|a, b| a + b);
    let mut pieces = pieces.collect()?;
    pieces.sort_by_key(|(nation, _)| *nation);
    Ok(spaced(pieces.iter().map(|(_, quantity)| quantity)))
}
