//! More everyday jobs, each on another kind of field or file. They are never tuned.

mod fields;
mod files;

use std::process::ExitCode;

fn main() -> ExitCode {
    rdd_benchmarks::serve(&[
        ("values", fields::values),
        ("enums", |ctx, data, _| fields::enums(ctx, data)),
        ("uuids", |ctx, data, _| fields::uuids(ctx, data)),
        ("jiff", |ctx, data, _| fields::jiff(ctx, data)),
        ("time", |ctx, data, _| fields::time(ctx, data)),
        ("big-decimal", |ctx, data, _| fields::big_decimal(ctx, data)),
        ("sets", |ctx, data, _| fields::sets(ctx, data)),
        ("top-three", |ctx, data, _| fields::top_three(ctx, data)),
        ("maps", files::maps),
        ("embeddings", files::embeddings),
        ("documents", files::documents),
        ("csv-in", |ctx, data, _| files::csv_in(ctx, data)),
        ("csv-out", files::csv_out),
        ("json-out", files::json_out),
    ])
}
