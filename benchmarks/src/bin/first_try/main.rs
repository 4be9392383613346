//! Jobs as someone who comes from Spark first writes them: `String`s, structs and `map`. They are
//! never tuned, since it is the engine that has to make them fast.

mod queries;
mod strings;
mod tpch;
mod yardstick;

use std::process::ExitCode;

use rdd::prelude::*;
use rdd_benchmarks::{serve, spaced, tasks};

fn main() -> ExitCode {
    serve(&[
        ("wordcount", |ctx, data, _| yardstick::wordcount(ctx, data)),
        ("sort", yardstick::sort),
        ("aggregate", |ctx, data, _| yardstick::aggregate(ctx, data)),
        ("group", |ctx, data, _| yardstick::group(ctx, data)),
        ("join", |ctx, data, _| yardstick::join(ctx, data)),
        ("pagerank", |ctx, data, _| yardstick::pagerank(ctx, data)),
        ("kmeans", |ctx, data, _| yardstick::kmeans(ctx, data)),
        ("tasks", tasks::run),
        ("q1", |ctx, data, _| tpch::q1(ctx.parquet_file(data.join("lineitem.parquet"))?)),
        ("q1-csv", |ctx, data, _| tpch::q1(ctx.csv_file(data.join("lineitem.csv"))?)),
        ("q3", |ctx, data, _| tpch::q3(ctx, data)),
        ("q5", |ctx, data, _| queries::q5(ctx, data)),
        ("q13", |ctx, data, _| queries::q13(ctx, data)),
        ("q18", |ctx, data, _| queries::q18(ctx, data)),
        ("skewed-join", |ctx, data, _| queries::skewed_join(ctx, data)),
        ("json", |ctx, data, _| strings::json(ctx, data)),
        ("distinct", |ctx, data, _| strings::distinct(ctx, data)),
        ("string-join", |ctx, data, _| strings::string_join(ctx, data)),
        ("rewrite", tpch::rewrite),
    ])
}
