//! Spark's RDD engine in Rust.
