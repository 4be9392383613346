//! S3-compatible object stores as storage for the rdd engine.
