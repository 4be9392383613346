//! Datasets, operators, the memory budget and the extension traits of the rdd engine.
