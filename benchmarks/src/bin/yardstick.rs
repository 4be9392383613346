//! The yardstick's workloads on this engine. `benchmarks/yardstick/README.md` defines them.

use std::process::ExitCode;

use rdd_benchmarks::{kmeans, pagerank, relational, serve, tasks, text};

fn main() -> ExitCode {
    serve(&[
        ("wordcount", text::wordcount),
        ("sort", text::sort),
        ("aggregate", relational::aggregate),
        ("group", relational::group),
        ("join", relational::join),
        ("pagerank", pagerank::run),
        ("kmeans", kmeans::run),
        ("tasks", tasks::run),
    ])
}
