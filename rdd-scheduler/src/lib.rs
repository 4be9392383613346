//! The DAG scheduler and the thread backend of the rdd engine.
