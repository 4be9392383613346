//! The sort shuffle of the rdd engine: one data file and index per map task.
