//! Times each source, sink and operator once, on few and on many records with dates, money and
//! nested fields. One that costs far more than its neighbours has a slow path.
//!
//! An argument chooses those whose names contain it. The records come from the cache, so the row of
//! `map` is what all but the sources pay for reading them.

use std::path::Path;
use std::time::Instant;

use chrono::{DateTime, NaiveDate, Utc};
use rdd::prelude::*;
use rdd::{Error, Result, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

const FEW: i64 = 1000;
const MANY: i64 = 1_000_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Event {
    id: String,
    person: i64,
    time: DateTime<Utc>,
    day: NaiveDate,
    amount: Option<Decimal>,
    tags: Vec<String>,
}

/// What CSV can hold of an event.
#[derive(Serialize, Deserialize)]
struct Row {
    id: String,
    time: DateTime<Utc>,
    amount: Option<Decimal>,
}

fn event(number: i64) -> Event {
    let mixed = (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let time =
        DateTime::from_timestamp(1_704_067_200 + (mixed >> 42) as i64, 0).unwrap_or_default();
    Event {
        id: format!("{mixed:016x}"),
        person: (mixed >> 47) as i64,
        time,
        day: time.date_naive(),
        amount: (number % 4 > 0).then(|| Decimal::new(number % 100_000, 2)),
        tags: (0..number % 3).map(|tag| format!("tag-{tag}")).collect(),
    }
}

struct Input<'a> {
    ctx: &'a Context,
    events: Rdd<Event>,
    pairs: Rdd<(i64, Event)>,
    /// Every other person.
    people: Rdd<(i64, Decimal)>,
    folder: &'a Path,
}

/// Makes every record, which `count` need not.
fn all<T: Send + 'static>(records: Rdd<T>) -> Result<()> {
    records.for_each(|record| drop(std::hint::black_box(record)))
}

fn later(a: Event, b: Event) -> Event {
    if a.time > b.time { a } else { b }
}

fn add(total: Decimal, event: Event) -> Decimal {
    total + event.amount.unwrap_or_default()
}

type Case = (&'static str, fn(&Input) -> Result<()>);

/// Each source follows the sink that writes its files, and both have one name.
const CASES: &[Case] = &[
    ("map", |it| all(it.events.map(|event| event))),
    ("parquet: save", |it| it.events.save_as_parquet(it.folder.join("parquet"))),
    ("parquet: read", |it| all(it.ctx.parquet_file::<Event>(it.folder.join("parquet"))?)),
    ("table: save", |it| {
        let by_day = SaveOptions::default().partition_by(["day"]);
        it.events.save_as_parquet_with(it.folder.join("table"), by_day)
    }),
    ("table: read", |it| all(it.ctx.parquet_file::<Event>(it.folder.join("table"))?)),
    ("json: save", |it| it.events.save_as_json(it.folder.join("json"))),
    ("json: read", |it| all(it.ctx.json_file::<Event>(it.folder.join("json"))?)),
    ("csv: save", |it| {
        let rows = it.events.map(|Event { id, time, amount, .. }| Row { id, time, amount });
        rows.save_as_csv(it.folder.join("csv"))
    }),
    ("csv: read", |it| all(it.ctx.csv_file::<Row>(it.folder.join("csv"))?)),
    ("text: save", |it| it.events.map(|event| event.id).save_as_text_file(it.folder.join("text"))),
    ("text: read", |it| all(it.ctx.text_file(it.folder.join("text"))?)),
    ("objects: save", |it| it.events.save_as_object_file(it.folder.join("objects"))),
    ("objects: read", |it| all(it.ctx.object_file::<Event>(it.folder.join("objects"))?)),
    ("checkpoint: save", |it| it.events.map(|event| event).checkpoint_as("events").map(drop)),
    ("checkpoint: read", |it| {
        all(it.ctx.load_checkpoint::<Event>("events")?.ok_or_else(|| Error::other("none"))?)
    }),
    ("cache", |it| all(it.events.map(|event| event).cache())),
    ("local_checkpoint", |it| all(it.events.map(|event| event).local_checkpoint())),
    ("collect", |it| it.events.collect().map(drop)),
    ("to_local_iterator", |it| it.events.to_local_iterator()?.try_for_each(|it| it.map(drop))),
    ("top", |it| it.events.top(100).map(drop)),
    ("take_sample", |it| it.events.take_sample(false, 100, 1).map(drop)),
    ("sample", |it| all(it.events.sample(true, 0.5, 1))),
    ("random_split", |it| all(it.events.random_split([1.0, 1.0], 1).swap_remove(0))),
    ("count_approx_distinct", |it| it.events.count_approx_distinct(0.05).map(drop)),
    ("glom", |it| all(it.events.glom())),
    ("zip", |it| all(it.events.zip(&it.events))),
    ("zip_with_index", |it| all(it.events.map(|event| event).zip_with_index())),
    ("repartition", |it| all(it.events.repartition(4))),
    ("distinct", |it| all(it.events.distinct())),
    ("intersection", |it| all(it.events.intersection(&it.events))),
    ("subtract", |it| all(it.events.subtract(&it.events.filter(|event| event.person % 2 == 0)))),
    ("sort_by a date and an amount", |it| all(it.events.sort_by(|it| (it.day, it.amount)))),
    ("sort_by tags and a time", |it| all(it.events.sort_by(|it| (it.tags.concat(), it.time)))),
    ("partition_by", |it| all(it.pairs.partition_by(4))),
    ("sort_by_key", |it| all(it.pairs.sort_by_key())),
    ("repartition_and_sort", |it| all(it.pairs.repartition_and_sort_within_partitions(4))),
    ("count_by_key", |it| it.pairs.count_by_key().map(drop)),
    ("reduce_by_key", |it| all(it.pairs.reduce_by_key(later))),
    ("aggregate_by_key", |it| all(it.pairs.aggregate_by_key(Decimal::ZERO, add, |a, b| a + b))),
    ("group_by_key", |it| all(it.pairs.group_by_key())),
    ("group_by_key_streaming", |it| all(it.pairs.group_by_key_streaming(|_, all| all.count()))),
    ("cogroup", |it| all(it.pairs.cogroup(&it.people))),
    ("join", |it| all(it.pairs.join(&it.people))),
    ("full_outer_join", |it| all(it.pairs.full_outer_join(&it.people))),
    ("join, then zip", |it| all(it.pairs.join(&it.people).zip_with_unique_id())),
    ("broadcast_join", |it| all(it.pairs.broadcast_join(&it.people))),
    ("subtract_by_key", |it| all(it.pairs.subtract_by_key(&it.people))),
];

fn seconds(cases: &[&Case], count: i64) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let ctx = &Context::builder().checkpoint_dir(folder.path().join("checkpoints")).build()?;
    let events = ctx.range(0..count, 4).map(event).cache();
    events.count()?;
    let people = ctx.range(0..count / 16, 4).map(|half| (2 * half, Decimal::from(half)));
    let pairs = events.key_by(|event| event.person);
    let input = Input { ctx, events, pairs, people, folder: folder.path() };
    let time = |(_, run): &&Case| {
        let start = Instant::now();
        run(&input).map(|()| start.elapsed().as_secs_f64())
    };
    cases.iter().map(time).collect()
}

fn main() -> Result<()> {
    let only = std::env::args().nth(1).unwrap_or_default();
    let cases = Vec::from_iter(CASES.iter().filter(|(name, _)| name.contains(&only)));
    let times = seconds(&cases, FEW)?.into_iter().zip(seconds(&cases, MANY)?);
    println!("| | ms for {FEW} records | ms for {MANY} |\n|---|--:|--:|");
    for ((name, _), (few, many)) in cases.iter().zip(times) {
        println!("| {name} | {:.1} | {:.0} |", few * 1e3, many * 1e3);
    }
    Ok(())
}
