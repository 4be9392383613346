//! The yardstick's workloads, line for line as Spark's own examples would have them.

use std::path::Path;

use rdd::Result;
use rdd::prelude::*;
use serde::Deserialize;

use crate::spaced;

const PRIME: i64 = 1_000_000_007;

fn summary(pairs: Rdd<(i64, i64)>) -> Result<String> {
    let each = pairs.map(|(key, value)| (1, value, (key % PRIME) * (value % PRIME) % PRIME));
    let (count, total, mixed) = each.fold((0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2))?;
    Ok(spaced([count, total, mixed]))
}

pub fn wordcount(ctx: &Context, data: &Path) -> Result<String> {
    let counts = ctx
        .text_file(data)?
        .flat_map(|line| line.split_whitespace().map(String::from).collect::<Vec<_>>())
        .map(|word| (word, 1))
        .reduce_by_key(|a, b| a + b);
    summary(counts.map(|(word, count)| (count * word.len() as i64, count)))
}

pub fn sort(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    let written = ctx.accumulator(0_u64);
    let counter = written.clone();
    let sorted = ctx.text_file(data)?.sort_by(|line| line[..10].to_string());
    sorted
        .map(move |line| {
            counter.add(1);
            line
        })
        .save_as_text_file(out)?;
    Ok(written.value().to_string())
}

#[derive(Deserialize)]
struct Row {
    key: i64,
    value: i64,
}

fn pairs(ctx: &Context, data: &Path) -> Result<Rdd<(i64, i64)>> {
    Ok(ctx.parquet_file(data)?.map(|row: Row| (row.key, row.value)))
}

pub fn aggregate(ctx: &Context, data: &Path) -> Result<String> {
    summary(pairs(ctx, data)?.reduce_by_key(|a, b| a + b))
}

pub fn group(ctx: &Context, data: &Path) -> Result<String> {
    summary(pairs(ctx, data)?.group_by_key().map_values(|mut values| {
        values.sort_unstable();
        values[(values.len() - 1) / 2]
    }))
}

#[derive(Deserialize)]
struct Customer {
    customer_id: i64,
    region: String,
}

#[derive(Deserialize)]
struct Order {
    customer_id: i64,
    amount: i64,
}

pub fn join(ctx: &Context, data: &Path) -> Result<String> {
    let customers =
        ctx.parquet_file(data.join("customers"))?.map(|c: Customer| (c.customer_id, c.region));
    let orders = ctx.parquet_file(data.join("orders"))?.map(|o: Order| (o.customer_id, o.amount));
    let mut totals = orders
        .join(&customers)
        .map(|(_, (amount, region))| (region, amount))
        .reduce_by_key(|a, b| a + b)
        .collect()?;
    totals.sort();
    Ok(spaced(totals.iter().map(|total| total.1)))
}

pub fn pagerank(ctx: &Context, data: &Path) -> Result<String> {
    let links = ctx
        .text_file(data)?
        .map(|line| {
            let fields: Vec<u64> = line.split(' ').map(|field| field.parse().unwrap()).collect();
            (fields[0], fields[1])
        })
        .group_by_key()
        .cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..10 {
        let shares = links.join(&ranks).values().flat_map(|(targets, rank)| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(|received| 0.15 + 0.85 * received);
    }
    let each = ranks.map(|(vertex, rank)| (1_u64, rank, rank * (vertex % 100) as f64));
    let (count, highest, weighted) =
        each.fold((0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1.max(b.1), a.2 + b.2))?;
    Ok(format!("{count} {highest:.6} {weighted:.6}"))
}

pub fn kmeans(ctx: &Context, data: &Path) -> Result<String> {
    let points = ctx.parquet_file::<[f64; 10]>(data)?.map(|point| point.to_vec()).cache();
    let mut centres = points.take(10)?;
    let mut sizes = [0_u64; 10];
    for _ in 0..10 {
        let current = ctx.broadcast(centres.clone());
        let nearest = move |point: &[f64]| {
            let distance = |centre: &Vec<f64>| {
                centre.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>()
            };
            current.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
        };
        let totals = points.map(move |point| (nearest(&point), (point, 1_u64))).reduce_by_key(
            |(mut a, m), (b, n)| {
                a.iter_mut().zip(b).for_each(|(a, b)| *a += b);
                (a, m + n)
            },
        );
        sizes = [0; 10];
        for (cluster, (sum, size)) in totals.collect()? {
            centres[cluster] = sum.iter().map(|x| x / size as f64).collect();
            sizes[cluster] = size;
        }
    }
    Ok(format!("{} {:.6}", spaced(sizes), centres.iter().flatten().sum::<f64>()))
}
