//! Jobs that read or write one kind of file or column each.

use std::collections::HashMap;
use std::path::Path;

use chrono::{DateTime, NaiveDate, Timelike, Utc};
use rdd::Result;
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fields::count_and_total;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Paid,
    Shipped,
    Returned,
}

#[derive(Serialize, Deserialize)]
struct FlatOrder {
    id: Uuid,
    person: i64,
    time: DateTime<Utc>,
    day: NaiveDate,
    status: Status,
    amount: Decimal,
}

#[derive(Serialize, Deserialize)]
struct Order {
    id: Uuid,
    person: i64,
    time: DateTime<Utc>,
    day: NaiveDate,
    status: Status,
    amount: Decimal,
    tags: Vec<String>,
    labels: HashMap<String, String>,
}

/// Each person's name and country.
fn people(ctx: &Context, data: &Path) -> Result<Rdd<(i64, (String, String))>> {
    #[derive(Deserialize)]
    struct Person {
        person: i64,
        name: String,
        country: String,
    }
    let people = ctx.parquet_file::<Person>(data.join("people.parquet"))?;
    Ok(people.map(|it| (it.person, (it.name, it.country))))
}

fn written((): ()) -> String {
    "written".into()
}

/// Saves each order's labels with its person.
pub fn maps(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Labelled {
        id: Uuid,
        person: i64,
        labels: HashMap<String, String>,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Joined {
        id: Uuid,
        labels: HashMap<String, String>,
        name: String,
        country: String,
    }
    (ctx.parquet_file::<Labelled>(data.join("orders.parquet"))?)
        .map(|order| (order.person, (order.id, order.labels)))
        .join(&people(ctx, data)?)
        .map(|(_, ((id, labels), (name, country)))| Joined { id, labels, name, country })
        .save_as_parquet(out)
        .map(written)
}

/// Saves each person's embedding with their country.
pub fn embeddings(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Embedding {
        person: i64,
        vector: Vec<f32>,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Joined {
        person: i64,
        country: String,
        vector: Vec<f32>,
    }
    (ctx.parquet_file::<Embedding>(data.join("embeddings.parquet"))?)
        .map(|it| (it.person, it.vector))
        .join(&people(ctx, data)?)
        .map(|(person, (vector, (_, country)))| Joined { person, country, vector })
        .save_as_parquet(out)
        .map(written)
}

/// Saves the first copy of each text.
pub fn documents(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Document {
        id: i64,
        text: String,
    }
    (ctx.parquet_file::<Document>(data.join("documents.parquet"))?)
        .map(|document| (document.text, document.id))
        .reduce_by_key(Ord::min)
        .map(|(text, id)| Document { id, text })
        .save_as_parquet(out)
        .map(written)
}

/// Adds up the paid orders of the mornings of half a year.
pub fn csv_in(ctx: &Context, data: &Path) -> Result<String> {
    const JULY: NaiveDate = NaiveDate::from_ymd_opt(2024, 7, 1).unwrap();
    let orders = ctx.csv_file::<FlatOrder>(data.join("orders.csv"))?;
    let paid =
        orders.filter(|it| it.status == Status::Paid && it.day >= JULY && it.time.hour() < 12);
    count_and_total(paid.map(|order| order.amount))
}

pub fn csv_out(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    ctx.parquet_file::<FlatOrder>(data.join("orders.parquet"))?.save_as_csv(out).map(written)
}

pub fn json_out(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    ctx.parquet_file::<Order>(data.join("orders.parquet"))?.save_as_json(out).map(written)
}
