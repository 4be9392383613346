//! Local files as storage for the rdd engine.
