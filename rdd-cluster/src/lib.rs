//! Executors in other processes and on other machines for the rdd engine.
