//! Benchmarks of the rdd engine.
