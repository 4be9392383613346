use rdd::SaveOptions;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    date: String,
    city: String,
    cents: u64,
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let shop = std::env::var("SHOP").unwrap_or(".".into());

    let orders = ctx.csv_file::<Order>(format!("{shop}/orders.csv"))?;
    println!("{} orders", orders.count()?);

    let smallest = ctx.broadcast(100);
    let totals = orders
        .filter(move |order| order.cents >= *smallest)
        .map(|order| ((order.date, order.city), order.cents))
        .reduce_by_key(|a, b| a + b)
        .map(|((date, city), cents)| Order { date, city, cents });

    let table = format!("{shop}/sales");
    let by_date = SaveOptions::default().partition_by(["date"]).overwrite_partitions(true);
    totals.save_as_parquet_with(&table, by_date)?;

    let one_day = Files::new(&table).partition_filter("date", |date| date == Some("2024-03-01"));
    for total in ctx.parquet_file::<Order>(one_day)?.sort_by(|total| total.cents).collect()? {
        println!("{} {} {}", total.date, total.city, total.cents);
    }

    Ok(())
}
