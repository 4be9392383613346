//! A daily load, written from the manual and never tuned.
//!
//! It reads a week of gzipped JSON events, two thirds of them one person's, and sets bad lines
//! aside. It joins a small table, keeps the latest event of each id, numbers each person's sessions,
//! and saves all by date in the order of time.

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use rdd::prelude::*;
use rdd::{HashPartitioner, Result, SaveOptions, TimeUnit};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// A longer pause starts a new session.
const PAUSE: TimeDelta = TimeDelta::minutes(30);

#[derive(Clone, Serialize, Deserialize)]
struct Device {
    os: String,
    version: i32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Event {
    id: String,
    person: String,
    time: DateTime<Utc>,
    product: i32,
    amount: Option<Decimal>,
    discount: Option<Decimal>,
    device: Device,
    labels: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Product {
    product: i32,
    category: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Visit {
    id: String,
    person: String,
    time: DateTime<Utc>,
    date: NaiveDate,
    category: String,
    amount: Option<Decimal>,
    discount: Option<Decimal>,
    device: Device,
    labels: HashMap<String, String>,
    session: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ByPerson(HashPartitioner);

impl Partitioner<(String, DateTime<Utc>)> for ByPerson {
    fn num_partitions(&self) -> usize {
        Partitioner::<String>::num_partitions(&self.0)
    }

    fn partition(&self, (person, _): &(String, DateTime<Utc>)) -> usize {
        self.0.partition(person)
    }
}

fn load(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    let lines = ctx.try_json_file::<Event>(data.join("events/*/*.json.gz"))?.cache();
    lines.filter_map(|line| Some(line.err()?.text)).save_as_text_file(out.join("bad"))?;

    let products = ctx.csv_file(data.join("products.csv"))?;
    let categories = products.map(|it: Product| (it.product, it.category));
    let latest = (lines.filter_map(|line| line.ok()).key_by(|event| event.product))
        .broadcast_join(&categories)
        .map(|(_, (event, category))| (event.id.clone(), (event, category)))
        .reduce_by_key(|a, b| if a.0.time > b.0.time { a } else { b });

    let by_person = ByPerson(HashPartitioner::new(latest.num_partitions()));
    let visits = (latest.values().key_by(|(event, _)| (event.person.clone(), event.time)))
        .repartition_and_sort_within_partitions(by_person)
        .map_partitions(|events| {
            let (mut previous, mut session) = (None::<(String, DateTime<Utc>)>, 0);
            events.map(move |(key, (event, category))| {
                session = match &previous {
                    Some((person, time)) if *person == key.0 => {
                        session + i64::from(key.1 - *time > PAUSE)
                    }
                    _ => 1,
                };
                previous = Some(key);
                let Event { id, person, time, amount, discount, device, labels, .. } = event;
                let date = time.date_naive();
                Visit {
                    id,
                    person,
                    time,
                    date,
                    category,
                    amount,
                    discount,
                    device,
                    labels,
                    session,
                }
            })
        });

    let options = SaveOptions::default()
        .partition_by(["date"])
        .timestamp_unit(TimeUnit::Micros)
        .decimal("amount", 12, 2)
        .decimal("discount", 12, 2);
    let sorted = visits.sort_by(|visit| (visit.date, visit.time));
    sorted.save_as_parquet_with(out.join("visits"), options)?;
    Ok("written".into())
}

fn main() -> ExitCode {
    rdd_benchmarks::serve(&[("load", load)])
}
