//! The hash shuffle of the rdd engine: one file per map task and reducer.
