//! The exact record encoding and checksummed blocks of the rdd engine.
