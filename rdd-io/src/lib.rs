//! Text, CSV, JSON Lines and Parquet files, and checkpoints, for the rdd engine.
