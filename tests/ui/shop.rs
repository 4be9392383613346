//! A small program with every problem that the page can name.

use std::thread;
use std::time::Duration;

use rdd::prelude::*;

const CUSTOMERS: i64 = 20_000;

/// Returns the RDD that it caches.
pub fn run(ctx: &Context) -> rdd::Result<Rdd<(i64, i64)>> {
    ctx.set_job_description("Load customers");
    let regions = ctx.range(0..CUSTOMERS, 4).map(|customer| (customer, customer % 50));
    // Whether the spilling job below takes its memory depends on how that job's tasks overlap.
    let regions =
        regions.partition_by(12).set_name("customers").persist(StorageLevel::MemoryAndDisk);
    regions.count()?;

    ctx.set_job_description("Revenue by region");
    // Customer 7 places every second order.
    let orders = ctx.range(0..600_000, 24).map(|n| (if n % 2 == 0 { 7 } else { n / 30 }, n % 90));
    let sales = orders.join(&regions);
    // After `map`, the hot key would be divided, and no problem.
    let by_region = sales.map_partitions(|sales| {
        sales.map(|(_, (price, region))| {
            if price == 0 {
                thread::sleep(Duration::from_micros(200));
            }
            (region, price)
        })
    });
    by_region.reduce_by_key(|a, b| a + b).collect()?;

    ctx.set_job_description("Group receipts");
    let receipts = ctx.range(0..100_000, 8).map(|n| (n, "item ".repeat(200)));
    receipts.group_by_key().count()?;

    ctx.set_job_description("Ask for exchange rates");
    let rates = ctx.range(0..2, 2).map(ask_slow_service);
    rates.count()?;
    rates.collect()?;

    ctx.set_job_description("Check refunds");
    let check = |order| assert!(order != 617, "order {order} has no payment");
    assert!(ctx.range(0..1000, 8).for_each(check).is_err());
    Ok(regions)
}

fn ask_slow_service(currency: i64) -> i64 {
    thread::sleep(Duration::from_millis(300));
    currency
}
